package casefmt

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/casefmt/internal/dates"
	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/wording"
)

// holdsDates is false for plain numbers, which may be anything.
func holdsDates(c *frame.Column) bool {
	first := c.Cell(0)
	if _, _, err := numbers.Parse(first, numbers.Point); err == nil && !(len(first) == 8 && numbers.AllDigits(first)) || !dates.Looks(first) {
		return false
	}
	cells, _ := c.Labels()
	return !slices.ContainsFunc(cells, func(cell string) bool { return !dates.Looks(cell) })
}

func holdsMostlyDates(c *frame.Column) bool {
	if !mayHoldText(c) {
		return false
	}
	cells, _ := c.Labels()
	dated := 0
	for _, cell := range cells {
		if _, _, notNumber := numbers.Parse(cell, numbers.Point); notNumber != nil && dates.Looks(cell) {
			dated++
		}
	}
	return 2*dated > len(cells)
}

func holdsWholeNumbers(c *frame.Column) bool {
	whole := func(cell string) bool { return numbers.AllDigits(strings.TrimPrefix(numbers.WholeText(cell), "-")) }
	for row := range 3 {
		if cell := c.Cell(min(row, c.Len()-1)); !whole(cell) {
			return false
		}
	}
	cells, _ := c.Labels()
	return !slices.ContainsFunc(cells, func(cell string) bool { return !whole(cell) })
}

// findTimes sets the result's times and origins, as far as the columns say them.
func (l *layout) findTimes() {
	o := l.opts
	usual := timeNames
	if l.hub != nil {
		usual = l.hub.dateNames
	}
	target := l.take("the time", o.Time, usual, nil)
	origin := l.take("the origin", o.Origin, originNames, func(c *frame.Column) bool {
		return originNames[:1].matches(c.Name) || holdsDates(c) || holdsWholeNumbers(c) && (!isAmbiguous(c) || target != nil && areOrigins(c, target))
	})
	if target == nil {
		candidates := l.free(holdsDates)
		if len(candidates) == 0 {
			candidates = l.free(func(c *frame.Column) bool {
				return stepNames.matches(c.Name) && holdsWholeNumbers(c) && (!isAmbiguous(c) || isCounter(c))
			})
			candidates = slices.DeleteFunc(candidates, func(*frame.Column) bool { return len(candidates) > 1 })
		}
		if len(candidates) == 1 {
			target, l.roles[candidates[0]] = candidates[0], "the time"
			l.guessedTime = true
		} else if len(candidates) > 1 {
			l.doubt("%s could each be the time: name one with TableOptions.Time", wording.Quoted(namesOf(candidates)))
		}
	}
	if target == nil {
		for _, c := range l.free(holdsMostlyDates) {
			l.doubt("%q may be the time, but not all of its cells are dates: name it with TableOptions.Time or TableOptions.Ignore", c.Name)
		}
		for _, c := range l.free(l.mayBeSteps) {
			l.doubt("%q may be the time, as it holds evenly spaced whole numbers: name it with TableOptions.Time or TableOptions.Ignore, or as a model with TableOptions.Only", c.Name)
		}
	}
	l.readTimes(target, origin)
	if l.failed() {
		return
	}
	isFold := func(c *frame.Column) bool { return origin == nil && (!isAmbiguous(c) || isText(c) || isCounter(c)) }
	if fold := l.take("the fold, as an origin", o.Fold, foldNames, isFold); fold != nil && origin == nil {
		l.foldsAsOrigins(fold)
	} else if target != nil && origin == nil {
		l.findOrigins(target)
	}
	if horizon := l.take("the horizon", "", horizonNames[:1], func(*frame.Column) bool { return l.origin.Codes != nil }); target != nil && origin != nil && (l.hub != nil || originNames[1:2].matches(origin.Name)) {
		l.setDelay(horizon)
	}
}

// mayBeSteps is false for a row index, and for forecasts of counts, which fill a range but unevenly.
func (l *layout) mayBeSteps(c *frame.Column) bool {
	if l.actual == nil || !holdsWholeNumbers(c) || slices.Concat(forecastNames, likelySeriesNames, l.opts.Only, l.opts.By).matches(c.Name) || c.Name == l.opts.Forecast {
		return false
	}
	values, groups := wholeNumbers(c)
	slices.Sort(values)
	for i := 2; i < len(values); i++ {
		if values[i]-values[i-1] != values[1]-values[0] {
			return false
		}
	}
	_, sizes := groups.Occurrences(l.Rows)
	return len(values) >= 8 && len(values) < l.Rows && (!holdsWholeNumbers(l.actual) || slices.Min(sizes) == slices.Max(sizes))
}

// isAmbiguous reports whether a column's name suits a model as well as a role.
func isAmbiguous(c *frame.Column) bool {
	return columnNames{"origin", "window", "h", "lead", "t"}.matches(c.Name)
}

// areOrigins reports whether each number in a column is one less than the first step that it stands beside.
func areOrigins(c, steps *frame.Column) bool {
	if !holdsWholeNumbers(c) || !holdsWholeNumbers(steps) {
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
	columns := slices.DeleteFunc([]*frame.Column{target, origin}, func(c *frame.Column) bool { return c == nil })
	times, groups := l.parseTimes(columns...)
	for i, c := range columns {
		factor, grouped := &l.result.Time, &l.time
		if c == origin {
			factor, grouped = &l.result.Origin, &l.origin
		}
		merged, firsts := frame.Merge(groups[i], func(group int) time.Time { return times[i][group] })
		*factor, *grouped = forecast.Factor[time.Time]{Name: c.Name, Values: frame.Pick(times[i], firsts)}, merged
	}
}

// parseTimes returns the time of each distinct cell of each column.
func (l *layout) parseTimes(columns ...*frame.Column) (times [][]time.Time, groups []frame.Groups) {
	var cells []string
	for _, c := range columns {
		labels, grouped := c.Labels()
		cells, groups = append(cells, labels...), append(groups, grouped)
	}
	all, ok := stepTimes(cells)
	l.result.Steps = ok && len(columns) > 0
	if ok && all[0].Unix() >= 10000 {
		l.warn(stepNumbers, columns[0].Name)
	} else if !ok {
		all = l.times(cells, nil, func(i int, err error) bool {
			k := 0
			for ; i >= groups[k].N; k++ {
				i -= groups[k].N
			}
			return l.failCell(int(groups[k].Firsts()[i]), columns[k], err)
		})
	}
	for _, grouped := range groups {
		times, all = append(times, all[:grouped.N]), all[grouped.N:]
	}
	return times, groups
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
	merged, firsts := frame.Merge(groups, func(group int) time.Time { return origins[group] })
	l.origin, l.result.Origin = merged, forecast.Factor[time.Time]{Name: c.Name, Values: frame.Pick(origins, firsts)}
}

// foldsAsOrigins puts each fold's origin one step before its first time.
func (l *layout) foldsAsOrigins(c *frame.Column) {
	if l.time.Codes == nil {
		l.doubt("the folds of %q have no times: name the column of times with TableOptions.Time", c.Name)
		return
	}
	_, folds := l.labels(c)
	folds = frame.Cross(folds, l.series)
	origins, back := make([]time.Time, folds.Len()), l.stepsBack()
	for row := range l.Rows {
		if first := &origins[folds.At(row)]; first.IsZero() || l.timeAt(row).Before(*first) {
			*first = l.timeAt(row)
		}
	}
	for fold, first := range origins {
		origins[fold] = back(first, 1)
	}
	l.setOrigins(c, folds, origins)
}

// findOrigins takes the origins from a column of horizons, and doubts any other column that may give them.
func (l *layout) findOrigins(target *frame.Column) {
	horizon := l.take("the horizon", "", horizonNames, func(c *frame.Column) bool {
		steps, _ := wholeNumbers(c)
		return slices.Min(steps) >= 1 && slices.Max(steps) <= 1e5 && (!isAmbiguous(c) || len(steps) == 1 && steps[0] <= l.time.N || isCounter(c))
	})
	if horizon != nil {
		groups, back := frame.Cross(l.time, groupsOf(horizon)), l.stepsBack()
		var origins []time.Time
		for _, row := range groups.Firsts() {
			steps, _ := strconv.Atoi(numbers.WholeText(horizon.Cell(int(row))))
			origins = append(origins, back(l.timeAt(int(row)), steps))
		}
		l.setOrigins(horizon, groups, origins)
		return
	}
	for _, c := range l.free(holdsDates) {
		cells, groups := c.Labels()
		times, earlier := l.times(cells, nil, func(int, error) bool { return true }), true
		for row := 0; row < l.Rows && earlier; row++ {
			earlier = times[groups.At(row)].Before(l.timeAt(row))
		}
		if earlier {
			l.doubt("the dates of %q lie before the targets, and may be their origins: name it with TableOptions.Origin or TableOptions.Ignore", c.Name)
		}
	}
	for _, c := range l.free(func(c *frame.Column) bool { return foldLabel.MatchString(c.Cell(0)) }) {
		l.doubt("%q may name folds: name it with TableOptions.Fold or TableOptions.Ignore", c.Name)
	}
	for _, c := range l.free(holdsWholeNumbers) {
		switch groups := groupsOf(c); {
		case groups.N < l.time.N && areOrigins(c, target):
			l.doubt("the steps of %q lie just before the targets, and may be their origins: name it with TableOptions.Origin or TableOptions.Ignore", c.Name)
		case groups.N < l.time.N && !calendarNames.matches(c.Name) && l.counts(c) && frame.Cross(l.series, l.time).Determines(groups) && !l.series.Determines(groups):
			l.doubt("%q may count folds or horizons: name it with TableOptions.Fold or TableOptions.Ignore, or rename it horizon and count from 1", c.Name)
		}
	}
}

// counts is isCounter, unless a few whole forecasts of whole numbers could be so balanced by chance.
func (l *layout) counts(c *frame.Column) bool {
	if !isCounter(c) {
		return false
	}
	if l.actual == nil || !holdsWholeNumbers(l.actual) {
		return true
	}
	groups, cycles := groupsOf(c), true
	for row, code := range groups.Codes {
		cycles = cycles && int(code) == row%groups.N
	}
	return !isCounter(l.actual) && (groups.N >= 8 || cycles || slices.IsSorted(groups.Codes))
}

// isCounter reports whether a column counts from 0 or 1, with each number on
// equally many rows but perhaps the last. No forecast does that.
func isCounter(c *frame.Column) bool {
	if !holdsWholeNumbers(c) {
		return false
	}
	cells, groups := c.Labels()
	_, sizes := groups.Occurrences(c.Len())
	byValue := make([]int32, len(cells)+1)
	for group, cell := range cells {
		n, _ := strconv.Atoi(numbers.WholeText(cell))
		if n < 0 || n > len(cells) {
			return false
		}
		byValue[n] = sizes[group]
	}
	if byValue[0] == 0 {
		byValue = byValue[1:]
	}
	last := len(cells) - 1
	return c.Len() >= 8 && last >= 1 && slices.Min(byValue[:last]) == slices.Max(byValue[:last]) && byValue[last] > 0 && byValue[last] <= byValue[0] && (last >= 2 || slices.IsSorted(groups.Codes))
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
	l.result.Delay = step - least
}
