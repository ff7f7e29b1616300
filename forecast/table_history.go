package forecast

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/wording"
)

// A history is all that is known of one series: its training values and the table's actual values.
type history struct {
	// points are in time order, one for each time.
	points []observed
	// rows are the table's rows of the series. The next two have an entry for each.
	rows []int
	// times are in seconds or in steps, and origins are the last times seen, or nil.
	times, origins []float64
	// trainEnd is the time of the last training value, or +Inf without one.
	trainEnd float64
	// spacing is the usual time from one step to the next.
	spacing float64
	// filtered is as in the [Table].
	filtered bool
}

// An observed is the value of a series at one time, or NaN.
type observed struct {
	time, value float64
	// step counts the steps since the first point, those without a point included.
	step float64
	// row is the table's, or −1 for a training value.
	row int
}

// checkHistory refuses a table of which it is not known what came before each forecast.
func (t *Table) checkHistory(opts CompareOptions) error {
	const needs = "MASE and added baselines use the values up to each forecast's origin"
	dated := !t.Time.At(0).IsZero()
	switch {
	case t.Kind == ComputedLosses || t.Kind == CategoryProbabilities || t.Events:
		return invalid.Errorf("%s, and a table of losses, categories or events has no such series: "+
			"leave out CompareOptions.Train, CompareOptions.Season and CompareOptions.AddBaseline", needs)
	case t.Filtered && len(opts.Train) == 0:
		return invalid.Errorf("%s, and the filters left rows out: give all values as CompareOptions.Train, for which the same file may do", needs)
	case !dated && t.Unclear != "":
		return invalid.Errorf("%s, but %s", needs, t.Unclear)
	case !dated && len(opts.Train) > 0:
		return invalid.Errorf("%s, and the table has no times to line up with CompareOptions.Train: give each row its date or step", needs)
	case t.Origin.At(0).IsZero() && opts.Horizon == 0 && !opts.SingleOrigin:
		return invalid.Errorf("%s, which is not known: "+
			"give each one's cutoff and date, or CompareOptions.Horizon, or CompareOptions.SingleOrigin for a train/test split", needs)
	}
	return nil
}

// eachHistory visits the series in order of id.
func (t *Table) eachHistory(ctx context.Context, opts CompareOptions, visit func(*history) error) error {
	if err := t.checkHistory(opts); err != nil {
		return err
	}
	seriesOf, count := t.Series.ranks(cmp.Compare[string])
	rowsOf := make([][]int, count)
	for row := range t.Len() {
		s := seriesOf(int32(row))
		rowsOf[s] = append(rowsOf[s], row)
	}
	rowsOf = slices.DeleteFunc(rowsOf, func(rows []int) bool { return len(rows) == 0 })
	training := map[string]Series{}
	for _, c := range opts.Train {
		if _, repeated := training[c.ID]; repeated {
			return invalid.Errorf("two series of CompareOptions.Train have the id %q: give each its own", c.ID)
		}
		training[c.ID] = c.Series
	}
	// One series needs no id.
	if id := t.Series.At(0); len(rowsOf) == 1 && len(opts.Train) == 1 && (id == "" || opts.Train[0].ID == "") {
		training[id] = opts.Train[0].Series
	}
	isTrained := func(rows []int) bool { return len(training[t.Series.At(rows[0])].Values) > 0 }
	if len(opts.Train) > 0 && !slices.ContainsFunc(rowsOf, isTrained) {
		return invalid.Errorf("CompareOptions.Train has none of the table's series: it has %q where the table has %q, so spell the ids alike",
			opts.Train[0].ID, t.Series.At(0))
	}
	return parallel.For(ctx, len(rowsOf), 1, func(_, s int) error {
		h, err := t.historyOf(rowsOf[s], training[t.Series.At(rowsOf[s][0])], opts)
		if err != nil {
			return err
		}
		return visit(h)
	})
}

func (t *Table) historyOf(rows []int, train Series, opts CompareOptions) (*history, error) {
	id := t.Series.At(rows[0])
	if len(train.Dates) != len(train.Values) {
		return nil, invalid.Errorf("series %q of CompareOptions.Train has %s for %s: give each value its date or step",
			id, wording.Count(len(train.Dates), "time"), wording.Count(len(train.Values), "value"))
	}
	dated, inSteps := !t.Time.At(0).IsZero(), t.Steps != ""
	tableClock, trainClock := seconds, seconds
	// A file whose steps all have four digits is read as years.
	switch mixed := len(train.Dates) > 0 && train.Steps != inSteps; {
	case mixed && inSteps && areYears(train.Dates):
		trainClock = year
	case mixed && !inSteps && areYears(t.Time.Values):
		tableClock = year
	case mixed:
		return nil, invalid.Errorf("of the table and CompareOptions.Train, one has dates and the other step numbers: write the times of both alike")
	}
	if !inSteps && !train.Steps && len(train.Dates) > 1 && !onOneCalendar(train.Dates, t.Time.At(rows[0])) {
		return nil, invalid.Errorf("%s does not fall on the steps of CompareOptions.Train, such as %s: date the periods of both by the same day",
			t.describe(rows[0]), wording.Date(train.Dates[0]))
	}
	h := &history{rows: rows, filtered: t.Filtered, trainEnd: math.Inf(1), points: make([]observed, 0, len(train.Values)+len(rows))}
	for i, value := range train.Values {
		if math.IsInf(value, 0) || opts.Log && value <= -1 {
			return nil, fmt.Errorf("CompareOptions.Train, %s: %w", t.targetName(Target{Series: id, Time: train.Dates[i]}), unusable(value))
		}
		h.points = append(h.points, observed{time: trainClock(train.Dates[i]), value: value, row: -1})
	}
	if len(train.Dates) > 0 {
		h.trainEnd = trainClock(slices.MaxFunc(train.Dates, time.Time.Compare))
	}
	for i, row := range rows {
		point := observed{time: float64(i), value: t.Actual[row], row: row}
		if dated {
			point.time = tableClock(t.Time.At(row))
		}
		if opts.Revised || t.Filtered {
			point.value = math.NaN() // a revision may have come after a later origin
		}
		h.points, h.times = append(h.points, point), append(h.times, point.time)
		if !t.Origin.At(0).IsZero() {
			h.origins = append(h.origins, tableClock(t.Origin.At(row).Add(-t.Delay)))
		}
	}
	if err := h.merge(t); err != nil {
		return nil, err
	}
	h.countSteps(dated && !inSteps)
	return h, nil
}

// onOneCalendar is false if the training dates keep to a rule that another date breaks,
// as when months are dated by their first day or their last, or weeks by Monday or Sunday.
func onOneCalendar(training []time.Time, other time.Time) bool {
	// The hours of one day keep to such rules by chance.
	if training[len(training)-1].Sub(training[0]).Abs() < 14*24*time.Hour {
		return true
	}
	weekday := training[0].Weekday()
	for _, breaksRule := range []func(time.Time) bool{
		func(date time.Time) bool { return date.Day() != 1 },
		func(date time.Time) bool { return date.AddDate(0, 0, 1).Day() != 1 },
		func(date time.Time) bool { return date.Weekday() != weekday },
	} {
		if !slices.ContainsFunc(training, breaksRule) {
			return !breaksRule(other)
		}
	}
	return true
}

func year(date time.Time) float64 { return float64(date.Year()) }

func areYears(dates []time.Time) bool {
	return !slices.ContainsFunc(dates, func(date time.Time) bool { return date.YearDay() != 1 })
}

// merge sorts the points, and keeps one for each time.
func (h *history) merge(t *Table) error {
	slices.SortFunc(h.points, func(a, b observed) int { return cmp.Or(cmp.Compare(a.time, b.time), a.row-b.row) })
	kept := h.points[:1]
	for _, point := range h.points[1:] {
		last := &kept[len(kept)-1]
		switch differs := math.Abs(point.value-last.value) > 1e-6*math.Abs(last.value); {
		case point.time != last.time:
			kept = append(kept, point)
		case math.IsNaN(last.value):
			*last = point
		case differs && point.row < 0:
			return invalid.Errorf("series %q of CompareOptions.Train has both %v and %v for one time: keep one",
				t.Series.At(h.rows[0]), last.value, point.value)
		case differs:
			other := "CompareOptions.Train"
			if last.row >= 0 {
				other = t.place(last.row)
			}
			return invalid.Errorf("%s has the actual value %v, where %s has %v: make the times and values agree, "+
				"or say with CompareOptions.Revised that the values were revised", t.describe(point.row), point.value, other, last.value)
		}
	}
	h.points = kept
	return nil
}

const secondsPerDay = 24 * 60 * 60

// countSteps numbers the points by the time between them, so that a missing row does not shift the seasons.
func (h *history) countSteps(areDates bool) {
	if len(h.points) < 2 {
		return
	}
	intervals := make([]float64, len(h.points)-1)
	for i := range intervals {
		intervals[i] = h.points[i+1].time - h.points[i].time
	}
	h.spacing = slices.Sorted(slices.Values(intervals))[(len(intervals)-1)/4]
	var closed []int
	if areDates && h.spacing == secondsPerDay {
		closed = h.closedDays()
	}
	for i, interval := range intervals {
		elapsed := math.Round(interval / h.spacing)
		steps := elapsed
		for _, day := range closed {
			since := (weekday(h.points[i].time) - day + 7) % 7
			steps -= math.Floor((float64(since) + elapsed) / 7)
		}
		h.points[i+1].step = h.points[i].step + max(1, steps)
	}
}

// closedDays returns the one or two days of the week that a daily series never has, such as weekends.
func (h *history) closedDays() (closed []int) {
	var open [7]bool
	for _, point := range h.points {
		open[weekday(point.time)] = true
	}
	for _, origin := range h.origins {
		open[weekday(origin)] = true
	}
	for day, isOpen := range open {
		if !isOpen {
			closed = append(closed, day)
		}
	}
	if len(closed) > 2 || len(h.points) < 10 {
		return nil
	}
	return closed
}

func weekday(seconds float64) int { return int(time.Unix(int64(seconds), 0).UTC().Weekday()) }

// upTo counts the points at or before a time.
func (h *history) upTo(time float64) int {
	return sort.Search(len(h.points), func(k int) bool { return h.points[k].time > time })
}

// valueAt returns the value at a step, or NaN.
func (h *history) valueAt(step float64) float64 {
	k, found := slices.BinarySearchFunc(h.points, step, func(point observed, step float64) int { return cmp.Compare(point.step, step) })
	if !found {
		return math.NaN()
	}
	return h.points[k].value
}

// eachOrigin visits the rows that were forecast and have a point at or before their origin, with the indices of the last
// such point and of their own. A history that lacks the origin itself is stale: the models may have seen more.
func (h *history) eachOrigin(opts CompareOptions, isForecast []bool, visit func(row, last, own int, stale bool)) error {
	first := math.Inf(1)
	for i, row := range h.rows {
		if isForecast[row] {
			first = min(first, h.times[i])
		}
	}
	beforeFirst := h.upTo(first) - 2
	followsDroppedRow := h.filtered && beforeFirst >= 0 && !slices.Contains(h.times, h.points[beforeFirst].time)
	if opts.SingleOrigin && h.origins == nil && followsDroppedRow && h.trainEnd >= first && !math.IsInf(h.trainEnd, 1) {
		return invalid.Errorf("the filters may have left out the first forecasts, so that their one origin is not known: " +
			"end CompareOptions.Train at the origin, or give each forecast's cutoff")
	}
	for i, row := range h.rows {
		own := h.upTo(h.times[i]) - 1
		var last int
		switch {
		case h.origins != nil:
			last = min(h.upTo(h.origins[i]), own) - 1
		case opts.SingleOrigin:
			last = min(beforeFirst, h.upTo(h.trainEnd)-1)
		default:
			last = own - opts.Horizon
		}
		if last < 0 || !isForecast[row] {
			continue
		}
		var stale bool
		switch point := h.points[last]; {
		case h.origins != nil:
			// A short month is 0.9 of the usual one.
			stale = h.points[last+1].step > point.step+1 && h.origins[i]-point.time > 0.9*h.spacing
		case opts.SingleOrigin:
			// Rows between the training values and the first forecast may be history, or targets that were skipped.
			stale = last < beforeFirst
		default:
			stale = h.points[own].step-point.step > float64(opts.Horizon)
		}
		visit(row, last, own, stale)
	}
	return nil
}

// scales returns, for each point, the mean absolute change over a season up to it. It is NaN if that is 0 or unknown.
func (h *history) scales(season int, log bool) []float64 {
	scales := gaps(len(h.points))
	var total, count float64
	for k, point := range h.points {
		now, before := point.value, h.valueAt(point.step-float64(season))
		if log {
			now, before = math.Log1p(now), math.Log1p(before)
		}
		if change := math.Abs(now - before); !math.IsNaN(change) {
			total += change
			count++
		}
		if total > 0 {
			scales[k] = total / count
		}
	}
	return scales
}

// seasonalNaive forecasts the point own by the latest step of the same season, up to the point last.
func (h *history) seasonalNaive(season, last, own int) float64 {
	target, period := h.points[own].step, float64(season)
	return h.valueAt(target - period*math.Ceil((target-h.points[last].step)/period))
}
