package casefmt

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/casefmt/internal/dates"
	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// holdsDates is false for plain numbers, which may be anything.
func holdsDates(c *frame.Column) bool {
	first := c.Cell(0)
	compact := len(first) == len("20230131") && numbers.AllDigits(first)
	if isNumber(first) && !compact || !dates.Looks(first) {
		return false
	}
	return allCells(c, dates.Looks)
}

func isNumber(cell string) bool {
	_, _, err := numbers.Parse(cell, numbers.Point)
	return err == nil
}

func allCells(c *frame.Column, is func(cell string) bool) bool {
	cells, _ := c.Labels()
	return !slices.ContainsFunc(cells, func(cell string) bool { return !is(cell) })
}

func holdsMostlyDates(c *frame.Column) bool {
	if !mayHoldText(c) {
		return false
	}
	cells, _ := c.Labels()
	dated := 0
	for _, cell := range cells {
		if !isNumber(cell) && dates.Looks(cell) {
			dated++
		}
	}
	return 2*dated > len(cells)
}

// findTimes sets the result's times and origins, as far as the columns say them.
func (l *layout) findTimes() {
	if l.hub != nil && !l.nameHubDates() {
		return
	}
	target := l.take("the time", l.opts.Time, timeNames, nil)
	origin := l.take("the origin", l.opts.Origin, originNames, func(c *frame.Column) bool { return holdsOrigins(c, target) })
	if target == nil {
		target = l.guessTime()
	}
	l.readTimes(target, origin)
	if l.failed() {
		return
	}
	if origin != nil && l.opts.OriginIsFirstStep {
		l.moveOriginsBack(origin)
		return
	}
	fold := l.take("the fold, as an origin", l.opts.Fold, slices.Concat(foldNames, columnNames{fableFold}), func(c *frame.Column) bool {
		isFold := c.Name == fableFold || foldNames.matches(c.Name)
		return origin == nil && isFold && (!isAmbiguous(c) || isText(c) || isCounter(c))
	})
	if origin == nil && fold != nil {
		l.foldsAsOrigins(fold)
	} else if origin == nil && target != nil {
		l.findOrigins(target)
	}
	horizon := l.take("the horizon", "", horizonName, func(*frame.Column) bool { return l.origin.Codes != nil })
	followsHubverse := l.hub != nil || columnNamed(l.Frame, outputTypeNames...) != nil || origin != nil && referenceDateName.matches(origin.Name)
	if target != nil && origin != nil && followsHubverse {
		l.setDelay(horizon)
	}
}

// fableFold is a fold only with its dot. Without, it is any id.
const fableFold = ".id"

// moveOriginsBack puts each origin one step earlier.
func (l *layout) moveOriginsBack(c *frame.Column) {
	if l.time.Codes == nil {
		return
	}
	back := l.stepsBack()
	for i, first := range l.result.Origin.Values {
		l.result.Origin.Values[i] = back(first, 1)
	}
	l.roles[c] = "the first time forecast, a step after the origin"
}

// holdsOrigins confirms a column that is named like one of origins.
func holdsOrigins(c, target *frame.Column) bool {
	if cutoffName.matches(c.Name) || holdsDates(c) {
		return true
	}
	if isAmbiguous(c) {
		return target != nil && areOrigins(c, target)
	}
	return c.IsWhole()
}

// guessTime takes the only column of dates or of steps, and doubts any other that may be the time.
func (l *layout) guessTime() *frame.Column {
	dated := l.free(holdsDates)
	stepped := l.free(func(c *frame.Column) bool {
		return stepNames.matches(c.Name) && c.IsWhole() && (!isAmbiguous(c) || isCounter(c))
	})
	if len(dated) == 0 && len(stepped) == 1 {
		dated = stepped
	}
	if len(dated) == 1 {
		l.roles[dated[0]], l.guessedTime = "the time", true
		return dated[0]
	}
	if len(dated) > 1 {
		l.doubt("%s could each be the time: name one with TableOptions.Time", wording.Quoted(namesOf(dated)))
	}
	for _, c := range l.free(holdsMostlyDates) {
		l.doubt("%q may be the time, but not all of its cells are dates: name it with TableOptions.Time or TableOptions.Ignore", c.Name)
	}
	for _, c := range l.free(l.mayBeSteps) {
		l.doubt("%q may be the time, as it holds evenly spaced whole numbers: "+
			"name it with TableOptions.Time or TableOptions.Ignore, or as a model with TableOptions.Only", c.Name)
	}
	return nil
}

// mayBeSteps is false for a row index, and for forecasts of counts, which fill a range but unevenly.
func (l *layout) mayBeSteps(c *frame.Column) bool {
	hasOtherRole := slices.Concat(forecastNames, likelySeriesNames, l.opts.By).matches(c.Name) || l.isNamedModel(c) || c.Name == l.opts.Forecast
	if l.actual == nil || hasOtherRole || !c.IsWhole() {
		return false
	}
	values, groups := wholeNumbers(c)
	slices.Sort(values)
	for i := 2; i < len(values); i++ {
		if values[i]-values[i-1] != values[1]-values[0] {
			return false
		}
	}
	sizes := groups.Sizes(l.Rows)
	repeats, balanced := len(values) < l.Rows, slices.Min(sizes) == slices.Max(sizes)
	return len(values) >= fewestToCount && repeats && (balanced || !l.actual.IsWhole())
}

// isAmbiguous reports whether a column's name suits a model as well as a role.
func isAmbiguous(c *frame.Column) bool {
	return ambiguousNames.matches(c.Name)
}

// areOrigins reports whether each number in a column is one less than the first step that it stands beside.
func areOrigins(c, steps *frame.Column) bool {
	if !c.IsWhole() || !steps.IsWhole() {
		return false
	}
	origins, groups := wholeNumbers(c)
	times, timeGroups := wholeNumbers(steps)
	leads := slices.Repeat([]int{math.MaxInt}, len(origins))
	for row, group := range groups.Codes {
		leads[group] = min(leads[group], times[timeGroups.At(row)]-origins[group])
	}
	return slices.Min(leads) == 1 && slices.Max(leads) == 1
}

// wholeNumbers returns the distinct values of a column, with 0 for any other cell.
func wholeNumbers(c *frame.Column) ([]int, frame.Groups) {
	cells, groups := c.Labels()
	values := make([]int, len(cells))
	for i, cell := range cells {
		values[i], _ = strconv.Atoi(numbers.WholeText(cell))
	}
	return values, groups
}

// readTimes reads the columns together, so that they get one date order and one clock.
func (l *layout) readTimes(target, origin *frame.Column) {
	var targetCells, originCells []string
	if target != nil {
		targetCells, l.time = target.Labels()
	}
	if origin != nil {
		originCells, l.origin = origin.Labels()
	}
	cells, n := slices.Concat(targetCells, originCells), len(targetCells)
	times, areSteps := stepTimes(cells)
	if areSteps {
		l.result.Steps = forecast.UndeclaredSteps
		if times[0].Unix() >= 10000 {
			l.warn(stepNumbers, cmp.Or(target, origin).Name)
		}
	} else {
		times = l.times(cells, nil, func(i int, err error) bool {
			if i < n {
				return l.failGroup(l.time, i, target, err)
			}
			return l.failGroup(l.origin, i-n, origin, err)
		})
	}
	if target != nil {
		l.alignMonths(times[:n], l.time)
		l.result.Time.Name = target.Name
		l.result.Time.Values, l.time = frame.Merge(l.time, times[:n:n])
	}
	if origin != nil {
		l.alignMonths(times[n:], l.origin)
		l.setOrigins(origin, l.origin, times[n:])
	}
}

// alignMonths dates each month by its first day, if some models use that and the others its last.
func (l *layout) alignMonths(times []time.Time, groups frame.Groups) {
	isLast := func(t time.Time) bool { return t.AddDate(0, 0, 1).Day() == 1 }
	isOther := func(t time.Time) bool { return t.Day() != 1 && !isLast(t) || !t.Equal(t.Truncate(24*time.Hour)) }
	if l.model == nil || l.result.Steps != "" || slices.ContainsFunc(times, isOther) {
		return
	}
	_, styles := frame.Merge(groups, mapped(times, isLast))
	if styles.N < 2 || !l.models.Determines(styles) {
		return
	}
	for i, t := range times {
		times[i] = t.AddDate(0, 0, 1-t.Day())
	}
	l.reading = append(slices.Clip(l.reading), "the first and the last day of a month: that month")
}

// stepTimes reads cells that are all whole numbers, unless they are all dates such as 20230131.
func stepTimes(cells []string) ([]time.Time, bool) {
	var times []time.Time
	allDates := true
	for _, cell := range cells {
		step, err := strconv.ParseInt(numbers.WholeText(cell), 10, 40)
		if err != nil {
			return nil, false
		}
		// Steps may well run from 1500 to 1600, and as years they keep their order.
		allDates = allDates && dates.Looks(cell)
		times = append(times, forecast.Step(step))
	}
	return times, !allDates
}

func (l *layout) timeAt(row int) time.Time { return l.result.Time.Values[l.time.At(row)] }

// stepsBack returns the time that lies some steps before another, among the table's own times.
func (l *layout) stepsBack() func(from time.Time, steps int) time.Time {
	sorted := slices.SortedFunc(slices.Values(l.result.Time.Values), time.Time.Compare)
	step := time.Second
	if len(sorted) > 1 {
		step = sorted[1].Sub(sorted[0])
	}
	return func(from time.Time, steps int) time.Time {
		at, _ := slices.BinarySearchFunc(sorted, from, time.Time.Compare)
		return sorted[max(0, at-steps)].Add(-step * time.Duration(max(0, steps-at)))
	}
}

// setOrigins takes an origin for each group of rows.
func (l *layout) setOrigins(c *frame.Column, groups frame.Groups, origins []time.Time) {
	if groups.Codes == nil {
		groups = frame.Groups{Codes: make([]int32, l.Rows), N: 1}
	}
	l.result.Origin.Name = c.Name
	l.result.Origin.Values, l.origin = frame.Merge(groups, origins)
}

// foldsAsOrigins puts each fold's origin one step before its first time, or earlier if its horizons say so.
func (l *layout) foldsAsOrigins(c *frame.Column) {
	if l.time.Codes == nil {
		l.doubt("the folds of %q have no times: name the column of times with TableOptions.Time", c.Name)
		return
	}
	_, folds := l.labels(c)
	folds = frame.Cross(folds, l.series)
	back, rowsOf := l.stepsBack(), folds.Rows(l.Rows)
	origins := mapped(rowsOf, func(rows []int32) time.Time {
		times := frame.Pick(l.result.Time.Values, frame.Pick(l.time.Codes, rows))
		return back(slices.MinFunc(times, time.Time.Compare), 1)
	})
	if horizon := l.takeHorizon(); horizon != nil {
		steps, groups := wholeNumbers(horizon)
		counted := func(row int32) time.Time { return back(l.timeAt(int(row)), steps[groups.Codes[row]]) }
		for fold, rows := range rowsOf {
			// The latest of them is right also where the column only gives the fold's length.
			if latest := slices.MaxFunc(mapped(rows, counted), time.Time.Compare); latest.Before(origins[fold]) {
				origins[fold] = latest
			}
		}
	}
	l.setOrigins(c, folds, origins)
}

// takeHorizon finds the column of steps ahead, counted from 1.
func (l *layout) takeHorizon() *frame.Column {
	return l.take("the horizon", "", horizonNames, func(c *frame.Column) bool {
		steps, _ := wholeNumbers(c)
		inRange := !l.horizonsFromZero && slices.Min(steps) >= 1 && slices.Max(steps) <= 1e5
		constant := len(steps) == 1 && steps[0] <= l.time.N
		return inRange && (!isAmbiguous(c) || constant || isCounter(c))
	})
}

// findOrigins takes the origins from a column of horizons, and doubts any other column that may give them.
func (l *layout) findOrigins(target *frame.Column) {
	if horizon := l.takeHorizon(); horizon != nil {
		steps, horizons := wholeNumbers(horizon)
		groups, back := frame.Cross(l.time, horizons), l.stepsBack()
		counted := func(row int32) time.Time { return back(l.timeAt(int(row)), steps[horizons.Codes[row]]) }
		l.setOrigins(horizon, groups, mapped(groups.Firsts(), counted))
		return
	}
	for _, c := range l.free(holdsDates) {
		cells, groups := c.Labels()
		times, earlier := l.times(cells, nil, func(int, error) bool { return true }), true
		for row := 0; row < l.Rows && earlier; row++ {
			earlier = times[groups.At(row)].Before(l.timeAt(row))
		}
		if earlier {
			l.doubt("the dates of %q lie before the targets, and may be their origins: "+nameOrigin, c.Name)
		}
	}
	for _, c := range l.free(func(c *frame.Column) bool { return foldLabel.MatchString(c.Cell(0)) }) {
		l.doubt("%q may name folds: "+nameFold, c.Name)
	}
	for _, c := range l.free((*frame.Column).IsWhole) {
		switch {
		case c.Groups().N == 1, c.Groups().N >= l.time.N, l.isNamedModel(c):
		case areOrigins(c, target):
			l.doubt("the steps of %q lie just before the targets, and may be their origins: "+nameOrigin, c.Name)
		case !calendarNames.matches(c.Name) && l.counts(c) && l.followsTime(c):
			l.doubt("%q may count folds or horizons: "+nameFold+", or rename it horizon and count from 1", c.Name)
		}
	}
}

const (
	nameOrigin = "name it with TableOptions.Origin or TableOptions.Ignore"
	nameFold   = "name it with TableOptions.Fold or TableOptions.Ignore"
	// fewestToCount is the fewest numbers whose pattern is taken for more than chance.
	fewestToCount = 8
)

// followsTime reports whether a column changes within a series, and only from one time to another.
func (l *layout) followsTime(c *frame.Column) bool {
	groups := c.Groups()
	return frame.Cross(l.series, l.time).Determines(groups) && !l.series.Determines(groups)
}

// counts is isCounter, unless a few whole forecasts of whole numbers could be so balanced by chance.
func (l *layout) counts(c *frame.Column) bool {
	if !isCounter(c) {
		return false
	}
	if l.actual == nil || !l.actual.IsWhole() {
		return true
	}
	groups, cycles := c.Groups(), true
	for row, code := range groups.Codes {
		cycles = cycles && int(code) == row%groups.N
	}
	return !isCounter(l.actual) && (groups.N >= fewestToCount || cycles || slices.IsSorted(groups.Codes))
}

// isCounter reports whether a column counts from 0 or 1, with each number on
// equally many rows but perhaps the last. No forecast does that.
func isCounter(c *frame.Column) bool {
	if !c.IsWhole() {
		return false
	}
	values, groups := wholeNumbers(c)
	sizes := groups.Sizes(c.Len())
	byValue := make([]int32, len(values)+1)
	for group, n := range values {
		if n < 0 || n > len(values) {
			return false
		}
		byValue[n] = sizes[group]
	}
	if byValue[0] == 0 {
		byValue = byValue[1:]
	}
	last := len(values) - 1
	if c.Len() < fewestToCount || last < 1 {
		return false
	}
	balanced := slices.Min(byValue[:last]) == slices.Max(byValue[:last])
	lastFits := byValue[last] > 0 && byValue[last] <= byValue[0]
	return balanced && lastFits && (last >= 2 || slices.IsSorted(groups.Codes))
}

// setDelay follows the hubverse, where horizon 0 is the reference date itself, and
// has not been observed. Nor has horizon −1, if it is forecast.
func (l *layout) setDelay(horizon *frame.Column) {
	step, least := 7*24*time.Hour, time.Duration(0)
	for _, row := range frame.Cross(l.time, l.origin).Firsts() {
		lead := l.timeAt(int(row)).Sub(l.result.Origin.Values[l.origin.At(int(row))])
		least = min(least, lead)
		if horizon != nil && lead != 0 {
			if steps, err := strconv.ParseFloat(horizon.Cell(int(row)), 64); err == nil && math.Abs(steps) >= 1 {
				step = time.Duration(math.Abs(float64(lead) / steps))
			}
		}
	}
	l.result.Delay = cmp.Or(timeUnits[l.tasks.timeUnit()], step) - least
}

// refuseSeparateOrigins finds a model that forecasts over the same stretch as the model with the most origins, and
// from none of them, as when teams file on different days.
func (l *layout) refuseSeparateOrigins(names []string, kept []int32) {
	if l.origin.Codes == nil || len(kept) < 2 {
		return
	}
	origins := make([][]time.Time, len(names))
	for _, row := range frame.Cross(l.models, l.origin).Firsts() {
		m := l.models.At(int(row))
		origins[m] = append(origins[m], l.result.Origin.Values[l.origin.At(int(row))])
	}
	fullest := slices.MaxFunc(kept, func(a, b int32) int {
		return cmp.Or(len(origins[a])-len(origins[b]), strings.Compare(names[b], names[a]))
	})
	usual := slices.SortedFunc(slices.Values(origins[fullest]), time.Time.Compare)
	for _, m := range kept {
		shared, between := 0, 0
		for _, origin := range origins[m] {
			if i, found := slices.BinarySearchFunc(usual, origin, time.Time.Compare); found {
				shared++
			} else if i > 0 && i < len(usual) {
				between++
			}
		}
		if shared == 0 && 2*between > len(origins[m]) {
			cause := fmt.Sprintf("%q and %q have no origin in common, as when teams file on different days", names[fullest], names[m])
			l.fail(0, l.result.Origin.Name, "", invalid.New(cause,
				"give each round one origin, or pair the forecasts by their horizons with TableOptions.Ignore "+l.result.Origin.Name))
			return
		}
	}
}
