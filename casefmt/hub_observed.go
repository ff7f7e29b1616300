package casefmt

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
)

var asOfName = columnNames{"as_of"}

// observations returns the rows of the hub's target data that suit the target and
// output type of some forecasts, without the columns that those rows leave empty.
func (h *hub) observations(forecasts *frame.Frame) *frame.Frame {
	if f, known := h.truthOf[forecasts]; known {
		return f
	}
	isCategory, isOther := outputTypeOf(forecasts, 0) == "pmf", make([]bool, h.truth.Rows)
	for _, c := range h.truth.Columns {
		suits := func(cell string) bool {
			return !strings.EqualFold(cell, "cdf") && strings.EqualFold(cell, "pmf") == isCategory
		}
		if own := columnNamed(forecasts, c.Name); own != nil && h.targetNames().matches(c.Name) {
			suits = func(cell string) bool { return hasLabel(own, cell) }
		} else if !outputTypeNames.matches(c.Name) {
			continue
		}
		cells, groups := c.Labels()
		wanted := make([]bool, len(cells))
		for i, cell := range cells {
			wanted[i] = suits(cell)
		}
		for row := range isOther {
			isOther[row] = isOther[row] || !wanted[groups.At(row)]
		}
	}
	f := h.truth.Select(func(row int) bool { return !isOther[row] })
	f.Columns = slices.DeleteFunc(f.Columns, func(c *frame.Column) bool {
		return isUnnamed(c.Name) || !truthNames.matches(c.Name) && allCells(c, isNull)
	})
	if f.Rows == 0 || isCategory && columnNamed(f, outputIDNames...) == nil {
		f = nil
	}
	h.truthOf[forecasts] = f
	return f
}

// observed returns the actual value for each of some rows of a hub's forecasts, or NaN.
// The two are matched on the time and on every other column that both have.
func (l *layout) observed(rows []int32) []float64 {
	f := l.hub.observations(l.Frame)
	path, _ := l.hub.truth.Places.At(0)
	if f == nil {
		l.failIn(path, 0, "", "", invalid.New(fmt.Sprintf("it has no observations of %q for %s forecasts", l.result.Name, outputTypeOf(l.Frame, 0)),
			"add them to target-data/oracle-output, with an output_type_id for categories, or choose another target with TableOptions.Where"))
		return nil
	}
	truth := (&tableSource{inputFile: l.inputFile}).newLayout(f)
	value, asOf := truth.take("value", "", truthNames, nil), truth.take("version", "", asOfName, nil)
	category := truth.take("category", "", outputIDNames, nil)
	truth.take("type", "", outputTypeNames, nil)
	// An origin and a horizon stand for a date.
	byRound := columnNamed(f, l.opts.Origin) != nil && columnNamed(f, horizonName...) != nil
	date := truth.take("time", "", slices.Concat(columnNames{l.opts.Time}, l.hub.dateNames), func(c *frame.Column) bool {
		return !byRound || c != columnNamed(f, l.opts.Origin)
	})
	if date == nil && !byRound && l.time.Codes != nil {
		l.failIn(path, f.HeaderLine, "", "", invalid.New("the observations have no dates", "name their column as date_col in target-data.json"))
		return nil
	}
	own, theirs := l.sharedTaskIDs(truth)
	keyOf := func(at time.Time, columns []*frame.Column, row int) string {
		key := strconv.FormatInt(at.UnixMicro(), 10)
		for _, c := range columns {
			key += "\x00" + c.Cell(row)
		}
		return key
	}
	isCategory := l.result.Kind == forecast.CategoryProbabilities
	values, dateOf, versionOf := truth.numbers(value), truth.datesOf(date), truth.datesOf(asOf)
	// latest has each target's rows of its latest version.
	latest := map[string][]int{}
	for row, y := range values {
		if isCategory && y != 1 {
			continue
		}
		key := keyOf(dateOf(row), theirs, row)
		if rows := latest[key]; rows == nil || versionOf(row).After(versionOf(rows[0])) {
			latest[key] = []int{row}
		} else if versionOf(row).Equal(versionOf(rows[0])) {
			latest[key] = append(rows, row)
		}
	}
	// outcome returns what a row of the observations says happened.
	outcome := func(row int) float64 {
		if !isCategory {
			return values[row]
		}
		k := slices.Index(l.result.Categories, category.Cell(row))
		if k < 0 {
			truth.failCell(row, category, invalid.New("this is none of the categories that were forecast", "spell it as the forecasts do"))
		}
		return float64(k)
	}
	actual := make([]float64, len(rows))
	for i, row := range rows {
		var at time.Time
		if date != nil && l.time.Codes != nil {
			at = l.timeAt(int(row))
		}
		actual[i] = truth.agreed(latest[keyOf(at, own, int(row))], value, outcome)
		if l.failed() {
			return nil
		}
	}
	if !slices.ContainsFunc(actual, func(y float64) bool { return !math.IsNaN(y) }) {
		l.failIn(path, 0, "", "", invalid.New(fmt.Sprintf("no observation has the date and task ids of any forecast, such as that at %s", l.place(0)),
			"write them alike in both, or wait until a target is observed"))
	}
	return actual
}

// agreed returns the one outcome that some rows of observations give, or NaN.
func (l *layout) agreed(rows []int, value *frame.Column, outcome func(row int) float64) float64 {
	known, source := math.NaN(), 0
	for _, row := range rows {
		if y := outcome(row); math.IsNaN(known) {
			known, source = y, row
		} else if math.Abs(y-known) > 0 {
			l.failCell(row, value, invalid.New(fmt.Sprintf("%s has another value for the same target", l.place(source)),
				"keep one, or tell them apart by as_of"))
			break
		}
	}
	return known
}

// sharedTaskIDs pairs the forecasts' columns with the observations', and doubts a match that may be wrong.
func (l *layout) sharedTaskIDs(truth *layout) (own, theirs []*frame.Column) {
	for _, c := range l.Columns {
		if forecastNames.matches(c.Name) {
			continue
		}
		isSeries, isTarget := slices.Contains(l.seriesColumns, c), l.hub.targetNames().matches(c.Name)
		cells, _ := c.Labels()
		if match := truth.take("key", "", columnNames{c.Name}, nil); match != nil {
			own, theirs = append(own, c), append(theirs, match)
			observed, _ := match.Labels()
			cells = slices.Concat(cells, observed)
		} else if isSeries && len(cells) > 1 || isTarget && l.wasChosen(c) {
			l.doubt("the observations have no column %q, so that each of its values gets the same ones: add it to them", c.Name)
		}
		if isSeries {
			l.doubtSpellings(c.Name, cells)
		}
	}
	return own, theirs
}

// doubtSpellings gives no verdict if two cells may be one id, unless tasks.json lists both.
func (l *layout) doubtSpellings(name string, cells []string) {
	first := map[string]string{}
	for _, cell := range slices.Sorted(slices.Values(cells)) {
		key := idKey(cell)
		listed := l.hub.spellings[anySpelling{nameKey(name), key}]
		if other, seen := first[key]; !seen {
			first[key] = cell
		} else if other != cell && !(slices.Contains(listed, cell) && slices.Contains(listed, other)) {
			l.doubt("%q and %q may be the same %s: list its values in tasks.json, or write it one way", other, cell, name)
		}
	}
}
