package casefmt

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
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

// The usual names of columns in Nixtla's libraries, scoringutils, fev and the hubverse.
var (
	actualNames   = columnNames{"y", "actual", "actuals", "observed", "observation", "true_value", "truth", "y_true", "oracle_value"}
	seriesNames   = columnNames{"unique_id"}
	timeNames     = columnNames{"target_end_date", "target_date", "ds", "date", "datetime", "timestamp", "time"}
	originNames   = columnNames{"cutoff", "reference_date", "origin_date", "forecast_date", "cutoff_date", "forecast_origin", "origin"}
	foldNames     = columnNames{"fold", "fold_id", "cv_fold", "window"}
	horizonNames  = columnNames{"horizon", "h", "lead", "lead_time"}
	modelNames    = columnNames{"model_id", "model", "model_name", "method", "forecaster"}
	forecastNames = columnNames{"predicted", "prediction", "forecast", "yhat", "y_pred", "pred", "probability", "value"}
	quantileNames = columnNames{"quantile_level", "quantile"}
	sampleNames   = columnNames{"sample_id", "sample", "draw"}
	categoryNames = columnNames{"predicted_label"}

	targetNames     = columnNames{"target", "target_type", "target_variable"}
	outputTypeNames = columnNames{"output_type"}
	outputIDNames   = columnNames{"output_type_id"}

	// likelySeriesNames count as the series if nothing else tells the rows apart.
	likelySeriesNames = columnNames{"series", "series_id", "item_id", "location", "task", "task_name", "dataset", "dataset_name"}
	stepNames         = columnNames{"step", "period", "t", "time_idx", "day", "week", "month", "quarter", "year"}
	counterNames      = columnNames{"id", "index", "level_0", "row", "row_id"}

	summaryLabel = regexp.MustCompile(`(?i)^((grand )?totals?|sum|mean|average):?$`)
	errTotals    = invalid.New("the last row looks like a row of totals", "delete it")
)

// A layout works out what the columns and the rows of a frame are.
type layout struct {
	*tableSource
	*frame.Frame
	// roles says how each column is read. One without is still free.
	roles  map[*frame.Column]string
	result *forecast.Table

	// model and item are nil in a table with a column for each model. An item is a level, a sample or a category.
	actual, model, item *frame.Column
	actuals             []float64
	seriesColumns       []*frame.Column
	// These group the frame's rows, and index the values of the result's factors.
	series, time, origin, models, items frame.Groups
	// extra tells apart rows whose roles do not: the events of one time, or those of an unclear table.
	extra []frame.Groups
}

func (s *tableSource) newLayout(f *frame.Frame) *layout {
	return &layout{tableSource: s, Frame: f, roles: map[*frame.Column]string{}, result: &forecast.Table{Kind: forecast.Points}}
}

// build returns nothing of use after a problem.
func (l *layout) build() *forecast.Table {
	for _, step := range []func(){l.findValues, l.findTimes, l.findRows, l.fill, l.account} {
		if step(); l.failed() {
			break
		}
	}
	return l.result
}

func (l *layout) free(keep func(*frame.Column) bool) []*frame.Column {
	return slices.DeleteFunc(slices.Clone(l.Columns), func(c *frame.Column) bool { return l.roles[c] != "" || !keep(c) })
}

func namesOf(columns []*frame.Column) (names []string) {
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return names
}

// take gives a role to the column that was named, or else to a free one with a usual name that suits.
func (l *layout) take(role, given string, usual columnNames, suits func(*frame.Column) bool) *frame.Column {
	o := l.opts
	named := slices.Concat(columnNames{o.Actual, o.Time, o.Origin, o.Fold, o.Model, o.Forecast, o.Quantile, o.Sample, o.Score}, o.Series)
	candidates := l.free(func(c *frame.Column) bool {
		return given != "" || usual.matches(c.Name) && !named.matches(c.Name) && (suits == nil || suits(c))
	})
	switch found := orNames(given, usual).in(namesOf(candidates)); {
	case len(found) > 1:
		l.fail(l.HeaderLine, candidates[found[0]].Name, "", sameName(slices.Index(l.Columns, candidates[found[0]]), slices.Index(l.Columns, candidates[found[1]])))
	case len(found) == 1:
		l.roles[candidates[found[0]]] = role
		return candidates[found[0]]
	case given != "":
		l.fail(l.HeaderLine, "", "", noColumn(given, namesOf(candidates)))
	}
	return nil
}

func (l *layout) failCell(row int, c *frame.Column, err error) bool {
	path, line := l.Places.At(row)
	return l.failIn(path, line, cmp.Or(c.Name, "column "+strconv.Itoa(slices.Index(l.Columns, c)+1)), c.Cell(row), err)
}

func (l *layout) place(row int) forecast.Position {
	path, line := l.Places.At(row)
	return forecast.Position{File: path, Line: line}
}

// doubt records the first reason for giving no verdict.
func (l *layout) doubt(format string, args ...any) {
	l.result.Unclear = cmp.Or(l.result.Unclear, fmt.Sprintf(format, args...))
}

// labels groups the rows by a column of ids, none of which may be empty.
func (l *layout) labels(c *frame.Column) ([]string, frame.Groups) {
	cells, groups := c.Labels()
	merged, firsts := frame.Merge(groups, func(group int) string { return label(cells[group]) })
	labels := make([]string, len(firsts))
	for i, group := range firsts {
		labels[i] = label(cells[group])
		if labels[i] == "" {
			l.failCell(int(merged.Firsts()[i]), c, errNoValue)
		}
	}
	return labels, merged
}

func groupsOf(c *frame.Column) frame.Groups {
	_, groups := c.Labels()
	return groups
}

// numbers reads a column in which each bad cell is a problem.
func (l *layout) numbers(c *frame.Column) []float64 {
	if last := l.Rows - 1; l.Unterminated && c == l.Columns[len(l.Columns)-1] && last >= 3 && c.Decimals(last) < c.Decimals(0) {
		row := 1
		for row < last && c.Decimals(row) == c.Decimals(0) {
			row++
		}
		if row == last {
			l.warn(maybeCutShort, fmt.Sprintf("line %d", l.place(last).Line))
		}
	}
	ambiguous := false
	return c.Numbers(func(cell string) byte { return l.decimalMark(c, cell) }, func(row int, err error) {
		if !l.problems.full() && !(ambiguous && err == numbers.ErrAmbiguous) {
			l.failCell(row, c, err)
		}
		ambiguous = ambiguous || err == numbers.ErrAmbiguous
	})
}

func (l *layout) decimalMark(c *frame.Column, cell string) byte {
	return l.settleMark(c.Evidence(), l.Separator, cell, func() (all numbers.Evidence) {
		for _, other := range l.Columns {
			if !slices.Contains(l.seriesColumns, other) && other != l.model {
				all.Join(other.Evidence())
			}
		}
		return all
	})
}

// findValues finds the columns that say what a row's numbers are.
func (l *layout) findValues() {
	o := l.opts
	for _, name := range o.Ignore {
		l.take("ignored", name, nil, nil)
	}
	for _, name := range o.Series {
		l.addSeries(l.take("the series", name, nil, nil))
	}
	if len(o.Series) == 0 {
		l.addSeries(l.take("the series", "", seriesNames, nil))
	}
	for _, c := range l.Columns {
		last := l.Rows - 1
		if cell := c.Cell(last); l.roles[c] == "" && summaryLabel.MatchString(cell) && int(slices.Max(groupsOf(c).Firsts())) == last {
			l.failCell(last, c, errTotals)
		}
	}
	for target := l.take("the target", "", targetNames, isText); target != nil; target = l.take("the target", "", targetNames, isText) {
		l.result.Name = strings.TrimSpace(l.result.Name + " " + target.Cell(0))
	}
	if l.hub == nil {
		l.actual = l.take("the actual values", o.Actual, actualNames, nil)
	}
	l.model = l.take("the model", o.Model, modelNames, func(c *frame.Column) bool { return l.hub != nil || isText(c) && groupsOf(c).N > 1 })
	if l.actual == nil && l.model == nil {
		l.fail(l.HeaderLine, "", "", invalid.New("no column holds the actual values or names several models, among "+wording.Quoted(namesOf(l.Columns)), nameActual))
	}
	if l.model == nil {
		return
	}
	if outputType := l.take("the output type", "", outputTypeNames, nil); outputType != nil {
		kinds := map[string]forecast.Kind{"quantile": forecast.Quantiles, "sample": forecast.Samples, "pmf": forecast.CategoryProbabilities, "mean": forecast.Points, "median": forecast.Points}
		l.result.Kind = kinds[strings.ToLower(outputType.Cell(0))]
		if l.result.Kind == "" {
			l.failCell(0, outputType, invalid.New("this output type cannot be scored", "choose quantile, sample, pmf, mean or median with TableOptions.Where"))
		}
		l.item = l.take("the level, sample or category", "", outputIDNames, nil)
	} else if l.item = l.take("the quantile level", o.Quantile, quantileNames, nil); l.item != nil {
		l.result.Kind = forecast.Quantiles
	} else if l.item = l.take("the sample", o.Sample, sampleNames, nil); l.item != nil {
		l.result.Kind = forecast.Samples
	} else if l.item = l.take("the category", "", categoryNames, nil); l.item != nil {
		l.result.Kind = forecast.CategoryProbabilities
	}
	if l.item == nil && l.result.Kind != forecast.Points {
		l.fail(l.HeaderLine, "", "", noColumn(outputIDNames[0], namesOf(l.Columns)))
	} else if l.result.Kind == forecast.Points {
		l.item = nil
	}
	if l.item != nil {
		l.items = groupsOf(l.item)
	}
	_, l.models = l.labels(l.model)
	if l.actual == nil && l.hub == nil || o.Score != "" {
		l.result.Kind = forecast.ComputedLosses
	}
}

const nameActual = "say which column holds the actual values with TableOptions.Actual, or name it y"

func (l *layout) addSeries(c *frame.Column) {
	if c != nil {
		_, groups := l.labels(c)
		l.roles[c], l.seriesColumns, l.series = "the series", append(l.seriesColumns, c), frame.Cross(l.series, groups)
	}
}

// holdsDates is false for plain numbers, which may be anything.
func holdsDates(c *frame.Column) bool {
	first := c.Cell(0)
	if _, _, err := numbers.Parse(first, numbers.Point); err == nil && !(len(first) == 8 && numbers.AllDigits(first)) || !dates.Looks(first) {
		return false
	}
	cells, _ := c.Labels()
	return !slices.ContainsFunc(cells, func(cell string) bool { return !dates.Looks(cell) })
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
	origin := l.take("the origin", o.Origin, originNames, func(c *frame.Column) bool {
		return originNames[:1].matches(c.Name) || holdsDates(c) || holdsWholeNumbers(c)
	})
	target := l.take("the time", o.Time, timeNames, nil)
	if target == nil {
		candidates := l.free(holdsDates)
		if len(candidates) == 0 {
			candidates = l.free(func(c *frame.Column) bool { return stepNames.matches(c.Name) && holdsWholeNumbers(c) })
			candidates = slices.DeleteFunc(candidates, func(*frame.Column) bool { return len(candidates) > 1 })
		}
		if len(candidates) == 1 {
			target, l.roles[candidates[0]] = candidates[0], "the time"
		} else if len(candidates) > 1 {
			l.doubt("%s could each be the time: name one with TableOptions.Time", wording.Quoted(namesOf(candidates)))
		}
	}
	l.readTimes(target, origin)
	if l.failed() {
		return
	}
	if fold := l.take("the fold, as an origin", o.Fold, foldNames, func(*frame.Column) bool { return origin == nil }); fold != nil && origin == nil {
		l.foldsAsOrigins(fold)
	} else if target != nil && origin == nil {
		l.findOrigins()
	}
	if horizon := l.take("the horizon", "", horizonNames[:1], func(*frame.Column) bool { return l.origin.Codes != nil }); target != nil && origin != nil && (l.hub != nil || originNames[1:2].matches(origin.Name)) {
		l.setDelay(horizon)
	}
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
		times = append(times, time.Unix(step, 0).UTC())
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
func (l *layout) findOrigins() {
	horizon := l.take("the horizon", "", horizonNames, func(c *frame.Column) bool {
		cells, _ := c.Labels()
		return !slices.ContainsFunc(cells, func(cell string) bool {
			n, err := strconv.Atoi(numbers.WholeText(cell))
			return err != nil || n < 1 || n > 1e5
		})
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
	for _, c := range l.free(func(c *frame.Column) bool { return !stepNames.matches(c.Name) && isCounter(c) }) {
		if groups := groupsOf(c); groups.N < l.time.N && l.time.Determines(groups) && slices.IsSorted(codesInTimeOrder(l, c)) {
			l.doubt("%q counts blocks of time, which may be folds: name it with TableOptions.Fold or TableOptions.Ignore", c.Name)
		}
	}
}

// codesInTimeOrder returns a counter's value at each time.
func codesInTimeOrder(l *layout, c *frame.Column) (values []int) {
	firsts := l.time.Firsts()
	slices.SortFunc(firsts, func(a, b int32) int { return l.timeAt(int(a)).Compare(l.timeAt(int(b))) })
	for _, row := range firsts {
		n, _ := strconv.Atoi(numbers.WholeText(c.Cell(int(row))))
		values = append(values, n)
	}
	return values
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

func (l *layout) key(more ...frame.Groups) frame.Groups {
	return frame.Cross(slices.Concat([]frame.Groups{l.series, l.time, l.origin}, l.extra, more)...)
}

// findRows settles what tells the rows apart, or says what is left open.
func (l *layout) findRows() {
	t := l.result
	if l.actual != nil && t.Kind != forecast.CategoryProbabilities {
		l.actuals = l.numbers(l.actual)
	}
	if l.hub != nil {
		for _, c := range l.free(func(c *frame.Column) bool { return !forecastNames.matches(c.Name) }) {
			l.addSeries(c)
		}
		return
	}
	dated := l.time.Codes != nil
	candidates := l.free(func(c *frame.Column) bool {
		if l.model != nil && slices.Concat(forecastNames, columnNames{l.opts.Forecast, l.opts.Score}).matches(c.Name) || !c.IsText && !(holdsWholeNumbers(c) && 2*groupsOf(c).N <= l.Rows) {
			return false
		}
		groups := groupsOf(c)
		_, bad := c.Count()
		return groups.N > 1 && (l.model == nil || !l.models.Determines(groups)) && (bad > 0 || likelySeriesNames.matches(c.Name) || dated)
	})
	t.Events = l.opts.Events
	if !dated {
		l.findUndatedSeries(candidates)
		return
	}
	outcomes := len(l.actuals) > 0 && !slices.ContainsFunc(l.actuals, func(y float64) bool { return y != 0 && y != 1 && !math.IsNaN(y) })
	mayBeEvents := outcomes && l.series.Codes == nil && l.origin.Codes == nil
	if len(candidates) == 0 && !mayBeEvents && !t.Events {
		return
	}
	known := l.key(l.models, l.items)
	if known.Len() == l.Rows {
		return
	}
	texts := slices.DeleteFunc(slices.Clone(candidates), func(c *frame.Column) bool { return !isText(c) })
	if t.Events || mayBeEvents {
		t.Events = true
		l.tellApart(texts)
		return
	}
	// Exact repeats of a row are no sign of another series.
	if slices.ContainsFunc(candidates, func(c *frame.Column) bool {
		return 2*groupsOf(c).N <= l.Rows && frame.Cross(known, groupsOf(c)).Len() == l.Rows
	}) {
		l.findSeries(known, l.Rows, candidates, texts)
		return
	}
	distinct := known
	for _, c := range l.free(func(c *frame.Column) bool {
		return !isUnnamed(c.Name) && groupsOf(c).N < l.Rows || !c.IsText && !holdsWholeNumbers(c)
	}) {
		distinct = frame.Cross(distinct, groupsOf(c))
	}
	if distinct.Len() > known.Len() {
		l.findSeries(known, distinct.Len(), candidates, texts)
	}
}

// findSeries looks for the one column that divides the known groups of rows into all the distinct rows.
func (l *layout) findSeries(known frame.Groups, distinct int, candidates, texts []*frame.Column) {
	_, sizes := known.Occurrences(l.Rows)
	var found []*frame.Column
	for _, c := range candidates {
		groups := groupsOf(c)
		same := func(other *frame.Column) bool {
			return groups.N == groupsOf(other).N && groups.Determines(groupsOf(other))
		}
		if 2*groups.N > l.Rows && groups.N > int(slices.Max(sizes)) || !isText(c) && groups.N > 2*int(slices.Max(sizes)) || frame.Cross(known, groups).Len() < distinct {
			continue
		}
		if slices.ContainsFunc(found, same) {
			l.roles[c] = "another name for the series"
		} else {
			found = append(found, c)
		}
	}
	switch {
	case len(found) == 1 && l.hasOneActual():
		l.doubt("the rows of one time differ in %q but have the same actual value: name it with TableOptions.Model, TableOptions.Fold or TableOptions.Series", found[0].Name)
	case len(found) == 1 && l.series.Codes == nil && !holdsDates(found[0]):
		l.addSeries(found[0])
		return
	case len(found) > 0:
		l.doubt("times repeat, and %s could tell the rows apart: name the series with TableOptions.Series", wording.Quoted(namesOf(found)))
	case len(texts) > 0:
		for row, first := range frame.Repeats(l.Rows, known, frame.Groups{}) {
			l.doubt("%s has the time of %s, and no one column tells such rows apart: name those that do with TableOptions.Series, once for each of %s",
				l.place(row), l.place(first), wording.Quoted(namesOf(texts)))
			break
		}
	}
	if l.result.Unclear != "" {
		l.tellApart(slices.Concat(found, texts))
	}
}

// hasOneActual reports whether the actual value is the same on all rows of a time, as it would not be for several series.
func (l *layout) hasOneActual() bool {
	if l.actuals == nil {
		return l.actual != nil && frame.Cross(l.series, l.time).Determines(groupsOf(l.actual))
	}
	targets := frame.Cross(l.series, l.time)
	firsts := targets.Firsts()
	for row, y := range l.actuals {
		if cmp.Compare(y, l.actuals[firsts[targets.At(row)]]) != 0 {
			return false
		}
	}
	return true
}

func (l *layout) findUndatedSeries(candidates []*frame.Column) {
	candidates = slices.DeleteFunc(candidates, func(c *frame.Column) bool {
		return l.model == nil && 2*groupsOf(c).N > l.Rows && !likelySeriesNames.matches(c.Name) || holdsDates(c)
	})
	named := likelySeriesNames.in(namesOf(candidates))
	switch {
	case l.series.Codes != nil || l.result.Events || len(candidates) == 0:
	case named != nil:
		l.addSeries(candidates[named[0]])
	case len(candidates) == 1 && l.result.Kind == forecast.ComputedLosses:
		l.addSeries(candidates[0])
	default:
		l.doubt("there are no times, and %s may name series: say so with TableOptions.Series, or TableOptions.Ignore it", wording.Quoted(namesOf(candidates)))
	}
	l.tellApart(slices.DeleteFunc(candidates, func(c *frame.Column) bool { return l.roles[c] != "" }))
}

// tellApart pairs up the models' rows by some further columns, and then by their order.
func (l *layout) tellApart(columns []*frame.Column) {
	if l.model == nil {
		return
	}
	for _, c := range columns {
		if groups := groupsOf(c); groups.N < l.Rows {
			l.extra = append(l.extra, groups)
		}
	}
	order, _ := l.key(l.models, l.items).Occurrences(l.Rows)
	l.extra = append(l.extra, order)
}

// account says how each column was read, and warns of those that were left out.
func (l *layout) account() {
	var roles []string
	names := map[string][]string{}
	for i, c := range l.Columns {
		role := l.roles[c]
		switch {
		case role != "":
		case slices.ContainsFunc(l.opts.Where, func(f Filter) bool { return columnNames{f.Column}.matches(c.Name) }):
			continue
		case columnNames(l.opts.By).matches(c.Name):
			role = "a breakdown"
		case isUnnamed(c.Name):
			role = rowIndexRole
		default:
			role = l.leaveOut(c, "nothing that the comparison uses")
		}
		if names[role] == nil {
			roles = append(roles, role)
		}
		names[role] = append(names[role], cmp.Or(shorten(c.Name), "column "+strconv.Itoa(i+1)))
	}
	for _, role := range roles {
		l.result.Reading = append(l.result.Reading, wording.Quoted(names[role])+": "+role)
	}
	if l.result.Events {
		l.result.Reading = append(l.result.Reading, "rows that share a time: separate events of one period")
	}
	l.result.Reading = append(l.result.Reading, l.reading...)
}

const rowIndexRole = "left out, as a row index"

func (l *layout) leaveOut(c *frame.Column, holds string) string {
	l.warn(skippedColumn, fmt.Sprintf("%q holds %s", shorten(c.Name), holds))
	l.roles[c] = "left out, as " + holds
	return l.roles[c]
}
