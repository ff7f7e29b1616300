package casefmt

import (
	"cmp"
	"fmt"
	"math"
	"slices"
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
		t.Actual = l.actuals
		l.fillWide()
	} else {
		firsts = l.fillLong()
	}
	if l.failed() {
		return
	}
	codes := func(g frame.Groups) []int32 {
		if firsts == nil || g.Codes == nil {
			return g.Codes
		}
		return frame.Pick(g.Codes, firsts)
	}
	t.Time.Codes, t.Origin.Codes = codes(l.time), codes(l.origin)
	if len(l.seriesColumns) > 0 {
		t.Series = forecast.Factor[string]{Name: strings.Join(namesOf(l.seriesColumns), ", "), Codes: codes(l.series)}
		for _, row := range l.series.Firsts() {
			var parts []string
			for _, c := range l.seriesColumns {
				parts = append(parts, label(c.Cell(int(row))))
			}
			t.Series.Values = append(t.Series.Values, strings.Join(parts, " / "))
		}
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

func areProbabilities(t *forecast.Table) bool {
	outside := func(model forecast.Column) bool {
		return slices.ContainsFunc(model.Values, func(p float64) bool { return p < 0 || p > 1 })
	}
	bothHappen := slices.Contains(t.Actual, 1) && slices.Contains(t.Actual, 0)
	return bothHappen && areOutcomes(t.Actual) && !slices.ContainsFunc(t.Models, outside)
}

// choose returns the indices of the models to keep.
func (l *layout) choose(names []string) (kept []int) {
	for _, name := range l.opts.Only {
		if !slices.Contains(names, label(name)) {
			l.report(invalid.New(fmt.Sprintf("there are no forecasts of the model %q, only of %s", name, wording.Quoted(names)),
				"check its spelling in TableOptions.Only"))
		}
	}
	for m, name := range names {
		if len(l.opts.Only) == 0 || slices.ContainsFunc(l.opts.Only, func(only string) bool { return label(only) == name }) {
			kept = append(kept, m)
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

// isForecast leaves out, with a warning, a free column that holds no forecasts.
func (l *layout) isForecast(c *frame.Column) bool {
	good, bad := c.Count()
	onlyText := good == 0 && (c.IsText || c.Evidence() == numbers.Evidence{})
	namedAsTime := slices.Concat(timeNames, originNames, foldNames, stepNames, horizonNames).matches(c.Name) && !isAmbiguous(c)
	switch {
	case isUnnamed(c.Name):
		l.roles[c] = rowIndexRole
	case good == 0 && bad == 0:
		l.leaveOut(c, "no values")
	case columnNames(l.opts.By).matches(c.Name), l.isFiltered(c):
	case onlyText:
		l.leaveOut(c, "text")
	case columnNames(l.opts.Only).matches(c.Name):
		return true
	case counterNames.matches(c.Name) && holdsWholeNumbers(c), c.Name == "X" && isCounter(c):
		l.roles[c] = rowIndexRole
	case namedAsTime, likelySeriesNames.matches(c.Name) && holdsWholeNumbers(c), holdsDates(c):
		l.leaveOut(c, "a time or a count, to judge by its name")
	case l.counts(c):
		l.leaveOut(c, "a counter")
	case errorName.MatchString(c.Name) && l.result.Kind != forecast.ComputedLosses:
		l.leaveOut(c, "errors, to judge by its name")
	default:
		return true
	}
	return false
}

// fillWide takes a column for each model, and perhaps further ones for its quantiles.
func (l *layout) fillWide() {
	t := l.result
	columns := l.free(l.isForecast)
	described := partsAmong(namesOf(columns))
	var names []string
	parts := map[part]*frame.Column{}
	for _, c := range columns {
		p, isPart := described[c.Name]
		model, level := p.model, p.level
		switch {
		case !isPart || columnNames(l.opts.Only).matches(c.Name):
			model, level = c.Name, -1
		case !l.opts.Bounds || model == "" || math.IsNaN(level):
			l.leaveOut(c, "a bound, quantile or parameter of a forecast")
			continue
		}
		key := part{label(model), math.Round(level*1e9) / 1e9}
		if first := parts[key]; first != nil {
			l.failSameName(first, c)
		}
		parts[key], l.roles[c] = c, "models"
		if !slices.Contains(names, key.model) {
			names = append(names, key.model)
		}
		if level >= 0 {
			t.Levels, l.roles[c] = append(t.Levels, key.level, 0.5), "quantiles of the models"
		}
	}
	t.Levels = slices.Compact(slices.Sorted(slices.Values(t.Levels)))
	for _, m := range l.choose(names) {
		if l.failed() {
			return
		}
		point := parts[part{names[m], -1}]
		if len(t.Levels) == 0 {
			t.Models = append(t.Models, forecast.Column{Name: names[m], Values: l.numbers(point)})
			continue
		}
		t.Kind = forecast.Quantiles
		values := slices.Repeat([]float64{math.NaN()}, l.Rows*len(t.Levels))
		for k, level := range t.Levels {
			c := parts[part{names[m], level}]
			if c == nil && level == 0.5 {
				c = point
			}
			if c == nil {
				cause := fmt.Sprintf("the model has no column for the quantile at %v, which another has", level)
				l.fail(l.HeaderLine, names[m], "", invalid.New(cause, "add it, or choose the models with TableOptions.Only"))
				break
			}
			for row, value := range l.numbers(c) {
				values[row*len(t.Levels)+k] = value
			}
		}
		t.Models = append(t.Models, forecast.Column{Name: names[m], Values: values})
	}
}

// valueColumn finds the one column of forecasts or losses in a table with a row for each model.
func (l *layout) valueColumn() *frame.Column {
	role, given, usual, option := "the forecasts", l.opts.Forecast, forecastNames, "TableOptions.Forecast"
	if l.result.Kind == forecast.ComputedLosses {
		role, given, usual, option = "the losses", l.opts.Score, nil, "TableOptions.Score"
		hasForecasts := l.opts.Forecast != "" || l.item != nil || predictionNames.in(namesOf(l.Columns)) != nil
		if hasForecasts && l.opts.Score == "" {
			l.failHeader(invalid.New("the table has forecasts but no actual values", nameActual))
			return nil
		}
	}
	if c := l.take(role, given, usual, nil); c != nil || l.failed() {
		return c
	}
	candidates := l.free(l.isForecast)
	if len(candidates) != 1 {
		cause := fmt.Sprintf("%q names the models, and %s could hold %s: %s",
			l.model.Name, wording.Count(len(candidates), "column"), role, wording.Quoted(namesOf(candidates)))
		l.failHeader(invalid.New(cause, "name one with "+option+", or leave out that of the models with TableOptions.Ignore"))
		return nil
	}
	l.roles[candidates[0]] = role
	return candidates[0]
}

// fillLong gathers each model's rows of a target, and returns each target's first row.
func (l *layout) fillLong() (firsts []int32) {
	t := l.result
	column := l.valueColumn()
	if column == nil {
		return nil
	}
	if t.Kind == forecast.ComputedLosses {
		t.Loss = column.Name
	}
	values, targets := l.numbers(column), l.key()
	names, _ := l.labels(l.model)
	kept := l.choose(names)
	slots, width := l.slots(targets)
	firsts = targets.Firsts()
	if int64(len(kept))*int64(len(firsts)) > l.table.Cells.Max/int64(width) {
		l.report(l.table.Cells.Exceeded(0, "the models, targets and levels make more than %d cells"))
	}
	if l.failed() {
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
	for row, value := range values {
		own := columns[l.models.At(row)]
		if own == nil {
			continue
		}
		switch cell := &own[int(targets.At(row))*width+slots(row)]; {
		case math.Float64bits(*cell) == unfilled:
			*cell = value
		case cmp.Compare(*cell, value) == 0:
			repeats++
		default:
			first := 0
			for targets.At(first) != targets.At(row) || l.models.At(first) != l.models.At(row) || slots(first) != slots(row) {
				first++
			}
			l.failCell(row, column, invalid.New(fmt.Sprintf("%s gives the same model another value for this target", l.place(first)),
				"keep one, or tell the rows apart with TableOptions.Series or TableOptions.Origin; "+
					"if it is the hour that repeats when clocks go back, write the times with their offsets"))
			return nil
		}
	}
	if repeats > 0 {
		l.warn(repeatedRows, wording.Count(repeats, "row"))
	}
	l.fillActuals(targets, firsts)
	return firsts
}

// slots returns the place of each row's number within its forecast, and how many there are.
func (l *layout) slots(targets frame.Groups) (slot func(row int) int, width int) {
	t := l.result
	if l.item == nil || t.Kind == forecast.ComputedLosses {
		return func(int) int { return 0 }, 1
	}
	if t.Kind == forecast.Samples {
		// Ids may differ from target to target, so the samples are numbered afresh.
		forecasts := frame.Cross(targets, l.models)
		order, _ := forecasts.Occurrences(l.Rows)
		for row, first := range frame.Repeats(l.Rows, forecasts, l.items) {
			l.failCell(row, l.item, invalid.New(fmt.Sprintf("%s has the same sample of this forecast", l.place(first)),
				"keep one, or tell the rows apart with TableOptions.Series"))
			break
		}
		return func(row int) int { return int(order.Codes[row]) }, order.N
	}
	labels, items := l.labels(l.item)
	places := make([]int, len(labels))
	if t.Kind == forecast.CategoryProbabilities {
		t.Categories = labels
		if ordered, ok := l.tasks.order(labels); ok {
			t.Categories = ordered
		} else {
			t.Unordered = l.hub != nil
		}
		for i, name := range labels {
			places[i] = slices.Index(t.Categories, name)
		}
		l.reading = append(slices.Clip(l.reading), "the categories, in order: "+strings.Join(t.Categories, ", "))
		return func(row int) int { return places[items.At(row)] }, len(labels)
	}
	levels := make([]float64, len(labels))
	for i, cell := range labels {
		level, _, err := numbers.Parse(strings.Replace(cell, ",", ".", 1), numbers.Point)
		if err != nil || !(level > 0 && level < 1) {
			l.failCell(int(items.Firsts()[i]), l.item, invalid.New("a quantile's level lies between 0 and 1",
				"write it like 0.25 or 25%, or leave such rows out with TableOptions.Where"))
		}
		levels[i] = math.Round(level*1e7) / 1e7 // some programs write 0.15000000000000002
	}
	t.Levels = slices.Compact(slices.Sorted(slices.Values(levels)))
	for i, level := range levels {
		places[i], _ = slices.BinarySearch(t.Levels, level)
	}
	return func(row int) int { return places[items.At(row)] }, len(t.Levels)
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
		l.actuals = make([]float64, l.Rows)
		for row := range l.actuals {
			cell := label(l.actual.Cell(row))
			l.actuals[row] = float64(slices.Index(t.Categories, cell))
			if l.actuals[row] < 0 && numbers.Missing(cell) {
				l.actuals[row] = math.NaN()
			} else if l.actuals[row] < 0 && !l.problems.full() {
				l.failCell(row, l.actual, invalid.New("this is none of the categories", "write one of "+wording.Quoted(t.Categories)))
			}
		}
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
