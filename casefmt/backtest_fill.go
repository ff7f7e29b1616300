package casefmt

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// fill puts the forecasts and the targets into the result.
func (l *layout) fill() {
	t := l.result
	// firsts has a row of the frame for each of the table's, or is nil if they are the same.
	var firsts []int32
	if l.model == nil {
		t.Actual, t.Loss = l.actuals, l.metric
		l.fillWide()
		firsts = l.joinFiles()
	} else {
		firsts = l.fillLong()
	}
	if l.failed() {
		return
	}
	l.orientLosses()
	codes := func(g frame.Groups) []int32 {
		if firsts == nil || g.Codes == nil {
			return g.Codes
		}
		return frame.Pick(g.Codes, firsts)
	}
	t.Filtered = l.Filtered > 0
	t.Time.Codes, t.Origin.Codes = codes(l.time), codes(l.origin)
	if len(l.seriesColumns) > 0 {
		t.Series.Name, t.Series.Codes = strings.Join(namesOf(l.seriesColumns), ", "), codes(l.series)
		t.Series.Values = mapped(l.series.Firsts(), l.seriesName)
		if t.Series.Codes == nil {
			t.Series.Codes = make([]int32, t.Len())
		}
	}
	for _, c := range l.Columns {
		if columnNames(l.opts.By).matches(c.Name) {
			values, groups := c.Labels()
			if l.model != nil && !l.key().Determines(groups) {
				l.fail(0, c.Name, "", invalid.New("it differs among the rows of one target",
					"break the comparison down by a column that describes the targets"))
			}
			t.Groups = append(t.Groups, forecast.Factor[string]{Name: c.Name, Values: values, Codes: codes(groups)})
		}
	}
	places := l.Places
	t.Position = func(row int) forecast.Position {
		if firsts != nil {
			row = int(firsts[row])
		}
		path, line := places.At(row)
		return forecast.Position{File: path, Line: line}
	}
	if t.Kind == forecast.Points && areProbabilities(t) {
		t.Kind = forecast.Probabilities
	}
}

var similarSeries = &warningKind{"similar_series", "Ids that look alike count as different series; if they are one, spell them alike (%s)."}

// checkSpellings refuses two spellings of one model, which show in that they share no target.
// Series that look alike may well be two, as generated ids tell letter case apart.
func (l *layout) checkSpellings() {
	t := l.result
	names := mapped(t.Models, func(c forecast.Column) string { return c.Name })
	for _, pair := range wording.Lookalikes(names) {
		if !shareTarget(t, pair[0], pair[1]) {
			l.report(invalid.New(fmt.Sprintf("the models %q and %q look alike, and share no target", names[pair[0]], names[pair[1]]),
				"spell them alike if they are one, or else give them clearly different names"))
		}
	}
	if ids, pairs := t.Series.Values, wording.Lookalikes(t.Series.Values); pairs != nil {
		l.warn(similarSeries, fmt.Sprintf("%s, such as %q and %q", wording.Count(len(pairs), "pair"), ids[pairs[0][0]], ids[pairs[0][1]]))
	}
}

func shareTarget(t *forecast.Table, first, second int) bool {
	isGiven := func(value float64) bool { return !math.IsNaN(value) }
	for row := range t.Len() {
		if slices.ContainsFunc(t.Forecast(first, row), isGiven) && slices.ContainsFunc(t.Forecast(second, row), isGiven) {
			return true
		}
	}
	return false
}

// reserve counts the memory that a comparison will take, by figures that were measured. A unit is a series or a period.
func (l *layout) reserve(targets, models, width int) {
	const perTarget, perValue, perUnit, perUnitAndModel = 60, 18, 250, 40
	units := l.series.N + max(l.time.N, l.origin.N)
	if l.time.Codes == nil {
		units = targets
	}
	for _, c := range l.Columns {
		if columnNames(l.opts.By).matches(c.Name) {
			units += c.Groups().N
		}
	}
	m := float64(models)
	l.reserved += float64(targets)*(perTarget+perValue*m*float64(width)) + float64(units)*(perUnit+perUnitAndModel*m)
	if l.reserved > float64(l.memoryBytes.Max) {
		l.report(l.memoryBytes.Exceeded(0, frame.TooLarge))
	}
}

func (l *layout) seriesName(row int32) string {
	return strings.Join(mapped(l.seriesColumns, func(c *frame.Column) string { return label(c.Cell(int(row))) }), " / ")
}

func areProbabilities(t *forecast.Table) bool {
	outside := func(model forecast.Column) bool {
		return slices.ContainsFunc(model.Values, func(p float64) bool { return p < 0 || p > 1 })
	}
	bothHappen := slices.Contains(t.Actual, 1) && slices.Contains(t.Actual, 0)
	return bothHappen && areOutcomes(t.Actual) && !slices.ContainsFunc(t.Models, outside)
}

// choose returns the indices of the models to keep.
func (l *layout) choose(names []string) (kept []int32) {
	for _, name := range l.opts.Only {
		if !slices.Contains(names, label(name)) {
			l.report(invalid.New(fmt.Sprintf("there are no forecasts of the model %q, only of %s", name, wording.Quoted(names)),
				"check its spelling in TableOptions.Only"))
		}
	}
	for m, name := range names {
		if len(l.opts.Only) == 0 || slices.ContainsFunc(l.opts.Only, func(only string) bool { return label(only) == name }) {
			kept = append(kept, int32(m))
		}
	}
	if len(kept) < len(names) {
		l.reading = append(slices.Clip(l.reading), wording.Count(len(names)-len(kept), "model")+": left out, as not among those chosen")
	}
	if int64(len(kept)) > l.maxModels.Max {
		l.report(l.maxModels.Exceeded(0, "the table has more than %d models"))
	}
	return kept
}

// valueColumns finds the numbers of a table with a row for each model: one column of forecasts
// or losses, or a column for each quantile in order of level.
func (l *layout) valueColumns() []*frame.Column {
	o, t := l.opts, l.result
	role, given, usual, remedy := "the forecasts", o.Forecast, forecastNames, "name one with TableOptions.Forecast"
	if t.Kind == forecast.ComputedLosses {
		role, given, usual = "the losses", o.Score, nil
		remedy = "if they are forecasts and actual values, name TableOptions.Actual and TableOptions.Forecast; " +
			"if they are losses, name one with TableOptions.Score"
		hasForecasts := o.Forecast != "" || l.item != nil || predictionNames.in(namesOf(l.Columns)) != nil
		if hasForecasts && o.Score == "" {
			l.failHeader(invalid.New("the table has forecasts but no actual values", nameActual))
			return nil
		}
	}
	point := l.take(role, given, usual, nil)
	if t.Kind == forecast.Points && (o.Bounds || point == nil) {
		if quantiles := l.quantileColumns(point); quantiles != nil {
			return quantiles
		}
	}
	if point != nil {
		return []*frame.Column{point}
	}
	candidates := l.free(l.isForecast)
	if len(candidates) == 1 {
		l.roles[candidates[0]] = role
		return candidates
	}
	if !l.failed() {
		cause := fmt.Sprintf("%q names the models, and %s could hold %s: %s",
			l.model.Name, wording.Count(len(candidates), "column"), role, wording.Quoted(namesOf(candidates)))
		l.failHeader(invalid.New(cause, remedy+"; or leave out that of the models with TableOptions.Ignore"))
	}
	return nil
}

// quantileColumns takes the columns that are named for levels, as 0.1, q0.9 and p50 are, if there
// are several. The point forecast, which may be nil, stands in for a median that has none.
func (l *layout) quantileColumns(point *frame.Column) (columns []*frame.Column) {
	free := l.free(hasNumbers)
	parts, byLevel := partsAmong(namesOf(free)), map[float64]*frame.Column{}
	for _, c := range free {
		level := parts[c.Name].level
		if !(level > 0 && level < 1) {
			continue
		}
		if byLevel[level] != nil {
			l.failSameName(byLevel[level], c)
		}
		byLevel[level] = c
	}
	if len(byLevel) < 2 {
		return nil
	}
	if byLevel[0.5] == nil && point != nil {
		byLevel[0.5] = point
	}
	l.result.Kind, l.result.Levels = forecast.Quantiles, slices.Sorted(maps.Keys(byLevel))
	if point != nil {
		delete(l.roles, point)
	}
	for _, level := range l.result.Levels {
		l.roles[byLevel[level]] = "the quantiles"
		columns = append(columns, byLevel[level])
	}
	return columns
}

// fillLong gathers each model's rows of a target, and returns each target's first row.
func (l *layout) fillLong() (firsts []int32) {
	t := l.result
	sources := l.valueColumns()
	if l.failed() {
		return nil
	}
	if t.Kind == forecast.ComputedLosses {
		t.Loss = cmp.Or(l.metric, sources[0].Name)
	}
	targets := l.key()
	names, _ := l.labels(l.model)
	kept := l.choose(names)
	l.refuseSeparateOrigins(names, kept)
	long, forecasts := l.unfolded(), func() frame.Groups { return l.Spread(frame.Cross(targets, l.models)) }
	slots, width := long.slots(forecasts)
	l.reading = long.reading
	width *= len(sources)
	firsts = targets.Firsts()
	if l.reserve(len(firsts), len(kept), width); l.failed() {
		return nil
	}
	// A cell that no row has filled holds a NaN of its own, to be told from a gap that a row gave.
	unfilled := math.Float64bits(math.NaN()) + 1
	columns := make([][]float64, len(names))
	for _, m := range kept {
		columns[m] = slices.Repeat([]float64{math.Float64frombits(unfilled)}, len(firsts)*width)
		t.Models = append(t.Models, forecast.Column{Name: names[m], Values: columns[m]})
	}
	repeats := 0
	for k, source := range sources {
		source = l.Unfold(source)
		values := long.values(source)
		long.refuseCodes(source, values)
		for row := range l.Rows {
			own := columns[l.models.At(row)]
			if own == nil {
				continue
			}
			own = own[int(targets.At(row))*width+k:]
			for i, end := l.Run(row); i < end; i++ {
				switch cell := &own[slots(i)]; {
				case math.Float64bits(*cell) == unfilled:
					*cell = values[i]
				case cmp.Compare(*cell, values[i]) == 0:
					repeats++
				default:
					long.failConflict(i, source, forecasts(), slots)
					return nil
				}
			}
		}
	}
	if repeats > 0 {
		l.warn(repeatedRows, wording.Count(repeats/len(sources), "row"))
	}
	l.fillActuals(targets, firsts)
	t.ForecastPosition = forecastPositions(l.Places, l.Rows, targets, l.models, kept)
	return firsts
}

// forecastPositions searches for a model's first row of a target. It keeps no column alive.
func forecastPositions(places frame.Places, rows int, targets, models frame.Groups, kept []int32) func(model, target int) forecast.Position {
	return func(model, target int) (at forecast.Position) {
		for row := range rows {
			if int(targets.At(row)) == target && model < len(kept) && models.At(row) == kept[model] {
				at.File, at.Line = places.At(row)
				break
			}
		}
		return at
	}
}

func (l *layout) failConflict(row int, c *frame.Column, forecasts frame.Groups, slots func(row int) int) {
	first := 0
	for forecasts.At(first) != forecasts.At(row) || slots(first) != slots(row) {
		first++
	}
	l.failCell(row, c, invalid.New(fmt.Sprintf("%s gives the same model another value for this target", l.place(first)),
		"keep one, or tell the rows apart with TableOptions.Series or TableOptions.Origin; "+
			"if it is the hour that repeats when clocks go back, write the times with their offsets"))
}

// slots returns the place of each row's number within its forecast, and how many there are.
func (l *layout) slots(groupByForecast func() frame.Groups) (slot func(row int) int, width int) {
	t := l.result
	if l.item == nil || t.Kind == forecast.ComputedLosses {
		return func(int) int { return 0 }, 1
	}
	if t.Kind == forecast.Samples {
		// Ids may differ from target to target, so the samples are numbered afresh.
		forecasts := groupByForecast()
		order := forecasts.Occurrences(l.Rows)
		if row, first, found := frame.Repeat(l.Rows, forecasts, l.items); found {
			l.failCell(row, l.item, invalid.New(fmt.Sprintf("%s has the same sample of this forecast", l.place(first)),
				"keep one, or tell the rows apart with TableOptions.Series"))
		}
		return func(row int) int { return int(order.Codes[row]) }, order.N
	}
	labels, items := l.labels(l.item)
	var places []int
	if t.Kind == forecast.CategoryProbabilities {
		l.setCategories(labels)
		places, width = mapped(labels, l.categoryIndex()), len(labels)
	} else {
		levels := l.levels(labels, items)
		t.Levels = slices.Compact(slices.Sorted(slices.Values(levels)))
		places, width = mapped(levels, func(level float64) int { return sort.SearchFloat64s(t.Levels, level) }), len(t.Levels)
	}
	return func(row int) int { return places[items.At(row)] }, width
}

func (l *layout) levels(labels []string, items frame.Groups) (levels []float64) {
	for i, cell := range labels {
		level, _, err := numbers.Parse(strings.Replace(cell, ",", ".", 1), numbers.Point)
		if err != nil || !(level > 0 && level < 1) {
			l.failGroup(items, i, l.item, invalid.New("a quantile's level lies between 0 and 1",
				"write it like 0.25 or 25%, or leave such rows out with TableOptions.Where"))
		}
		levels = append(levels, math.Round(level*1e7)/1e7) // some programs write 0.15000000000000002
	}
	return levels
}

func (l *layout) fillActuals(targets frame.Groups, firsts []int32) {
	t := l.result
	switch {
	case t.Kind == forecast.ComputedLosses:
		return
	case l.hub != nil:
		t.Actual = l.observed(firsts)
		return
	case t.Kind == forecast.CategoryProbabilities:
		l.actuals = l.actualCategories()
	}
	t.Actual = frame.Pick(l.actuals, firsts)
	sources := slices.Clone(firsts)
	for row, y := range l.actuals {
		target := targets.At(row)
		if known := t.Actual[target]; math.IsNaN(known) {
			t.Actual[target], sources[target] = y, int32(row)
		} else if math.Abs(known-y) > 1e-6*math.Abs(known) {
			l.doubt("one target has two actual values, %v at %s and %v at %s: "+
				"correct the table, or tell the rows apart with TableOptions.Series or TableOptions.Origin",
				known, l.place(int(sources[target])), y, l.place(row))
			return
		}
	}
}
