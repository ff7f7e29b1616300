package casefmt

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/internal/invalid"
)

var asOfName = columnNames{"as_of"}

// observations returns the rows of the hub's target data that suit the target and
// output type of some forecasts, without the columns that those rows leave empty.
func (h *hub) observations(forecasts *frame.Frame) *frame.Frame {
	if f, known := h.truthOf[forecasts]; known {
		return f
	}
	isCategory, isOther := outputTypeOf(forecasts) == "pmf", make([]bool, h.truth.Rows)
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
		wanted := mapped(cells, suits)
		for row := range isOther {
			isOther[row] = isOther[row] || !wanted[groups.At(row)]
		}
	}
	f := new(*h.truth)
	if slices.Contains(isOther, true) {
		f = f.Select(func(row int) bool { return !isOther[row] })
	}
	f.Columns = slices.DeleteFunc(slices.Clone(f.Columns), func(c *frame.Column) bool {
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
		l.failIn(path, 0, "", "", invalid.New(fmt.Sprintf("it has no observations of %q for %s forecasts", l.result.Name, outputTypeOf(l.Frame)),
			"add them to target-data/oracle-output, with an output_type_id for categories, or choose another target with TableOptions.Where"))
		return nil
	}
	truth := (&tableSource{inputFile: l.inputFile}).newLayout(f)
	truth.actual, truth.item = truth.take("value", "", truthNames, nil), truth.take("category", "", outputIDNames, nil)
	asOf := truth.take("version", "", asOfName, nil)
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
	shared := l.sharedTaskIDs(truth, rows)
	if date != nil {
		own := l.result.Time.Values
		if l.time.Codes == nil {
			own = make([]time.Time, 1)
		}
		theirs, groups := truth.datesOf(date)
		shared = append(shared, stack(theirs, groups, own, l.time, rows))
	}
	truth.result.Categories = l.result.Categories
	actual := truth.outcomes(frame.Cross(shared...), len(rows), asOf)
	if l.failed() {
		return nil
	}
	if !slices.ContainsFunc(actual, func(y float64) bool { return !math.IsNaN(y) }) {
		l.failIn(path, 0, "", "", invalid.New(fmt.Sprintf("no observation has the date and task ids of any forecast, such as that at %s", l.place(0)),
			"write them alike in both, or wait until a target is observed"))
	}
	return actual
}

// outcomes returns what the observations say of some targets, at their latest version.
// The keys group the rows of the observations, and then those targets.
func (l *layout) outcomes(keys frame.Groups, targets int, asOf *frame.Column) []float64 {
	values, categories := l.numbers(l.actual), l.result.Categories
	dates, versions := l.datesOf(asOf)
	// newest has the version of each key that some target has, or none.
	const none, unwanted = -1, -2
	newest := slices.Repeat([]int32{unwanted}, keys.Len())
	for i := range targets {
		newest[keys.At(l.Rows+i)] = none
	}
	counts := func(row int) bool { return newest[keys.At(row)] != unwanted && (categories == nil || values[row] == 1) }
	for row := range l.Rows {
		if version := &newest[keys.At(row)]; counts(row) && (*version == none || dates[versions.At(row)].After(dates[*version])) {
			*version = versions.At(row)
		}
	}
	known, sources := slices.Repeat([]float64{math.NaN()}, keys.Len()), make([]int32, keys.Len())
	for row, y := range values {
		key := keys.At(row)
		if !counts(row) || !dates[versions.At(row)].Equal(dates[newest[key]]) {
			continue
		}
		if categories != nil {
			y = float64(slices.Index(categories, l.item.Cell(row)))
		}
		switch {
		case categories != nil && y < 0:
			l.failCell(row, l.item, invalid.New("this is none of the categories that were forecast", "spell it as the forecasts do"))
			return nil
		case math.IsNaN(known[key]):
			known[key], sources[key] = y, int32(row)
		case math.Abs(y-known[key]) > 0:
			l.failCell(row, l.actual, invalid.New(fmt.Sprintf("%s has another value for the same target", l.place(int(sources[key]))),
				"keep one, or tell them apart by as_of"))
			return nil
		}
	}
	actual := make([]float64, targets)
	for i := range actual {
		actual[i] = known[keys.At(l.Rows+i)]
	}
	return actual
}

// stack groups the rows of one column, and then some rows of another, by the values of their groups.
func stack[T comparable](upper []T, upperGroups frame.Groups, lower []T, lowerGroups frame.Groups, rows []int32) frame.Groups {
	codes, values := slices.Grow(slices.Clip(upperGroups.Codes), len(rows)), slices.Concat(upper, lower)
	for _, row := range rows {
		codes = append(codes, int32(len(upper))+lowerGroups.At(int(row)))
	}
	_, merged := frame.Merge(frame.Groups{Codes: codes, N: len(values)}, values)
	return merged
}

// sharedTaskIDs stacks each column of the observations on the forecasts' own, and doubts a match that may be wrong.
func (l *layout) sharedTaskIDs(truth *layout, rows []int32) (shared []frame.Groups) {
	for _, c := range l.Columns {
		if forecastNames.matches(c.Name) {
			continue
		}
		isSeries, isTarget := slices.Contains(l.seriesColumns, c), l.hub.targetNames().matches(c.Name)
		cells, groups := c.Labels()
		if match := truth.take("key", "", columnNames{c.Name}, nil); match != nil {
			observed, theirs := match.Labels()
			shared = append(shared, stack(observed, theirs, cells, groups, rows))
			cells = slices.Concat(cells, observed)
		} else if isSeries && len(cells) > 1 || isTarget && l.wasChosen(c) {
			l.doubt("the observations have no column %q, so that each of its values gets the same ones: add it to them", c.Name)
		}
		if isSeries {
			l.doubtSpellings(c.Name, cells)
		}
	}
	return shared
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
