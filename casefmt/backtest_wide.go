package casefmt

import (
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// isNamedModel reports whether an option names a column as a model.
func (l *layout) isNamedModel(c *frame.Column) bool {
	return slices.Concat(columnNames(l.opts.Only), l.opts.Named).matches(c.Name)
}

// isForecast leaves out, with a warning, a free column that holds no forecasts.
func (l *layout) isForecast(c *frame.Column) bool {
	good, bad := c.Count()
	onlyText := good == 0 && (c.IsText || c.Mark() == numbers.Unknown)
	namedAsTime := slices.Concat(timeNames, originNames, foldNames, stepNames, horizonNames).matches(c.Name) && !isAmbiguous(c)
	switch {
	case isUnnamed(c.Name):
		l.roles[c] = rowIndexRole
	case good == 0 && bad == 0:
		l.leaveOut(c, "no values")
	case columnNames(l.opts.By).matches(c.Name), l.isFiltered(c):
	case onlyText && isBoolean(c):
		l.leaveOut(c, "true and false")
	case onlyText:
		l.leaveOut(c, "text")
	case l.isNamedModel(c):
		return true
	case counterNames.matches(c.Name) && c.IsWhole(), c.Name == "X" && isCounter(c):
		l.roles[c] = rowIndexRole
	case namedAsTime, likelySeriesNames.matches(c.Name) && c.IsWhole(), holdsDates(c):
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

// pointLevel is the level of a model's own column.
const pointLevel = -1

// modelColumns returns the models of a table with a column for each, and their columns. It sets the levels.
func (l *layout) modelColumns() (names []string, parts map[part]*frame.Column) {
	t := l.result
	columns := l.free(l.isForecast)
	described := partsAmong(namesOf(columns))
	parts = map[part]*frame.Column{}
	for _, c := range columns {
		p, isPart := described[c.Name]
		switch {
		case !isPart || l.isNamedModel(c):
			p = part{c.Name, pointLevel}
		case p.model == "":
			l.leaveOut(c, "a bound or quantile of no named model, which a column named model would give")
			continue
		case !l.opts.Bounds || math.IsNaN(p.level) || t.Kind == forecast.ComputedLosses:
			l.leaveOut(c, "a bound, quantile or parameter of a forecast")
			continue
		}
		p = part{label(p.model), math.Round(p.level*1e9) / 1e9}
		if first := parts[p]; first != nil {
			l.failSameName(first, c)
		}
		parts[p], l.roles[c] = c, "models"
		if !slices.Contains(names, p.model) {
			names = append(names, p.model)
		}
		if p.level != pointLevel {
			t.Levels = append(t.Levels, p.level, 0.5)
			l.roles[c] = "quantiles of the models"
		}
	}
	t.Levels = slices.Compact(slices.Sorted(slices.Values(t.Levels)))
	return frame.Pick(names, l.choose(names)), parts
}

// fillWide takes a column for each model, and perhaps further ones for its quantiles.
func (l *layout) fillWide() {
	t := l.result
	names, parts := l.modelColumns()
	if l.failed() {
		return
	}
	if l.reserve(l.Rows, len(names), max(1, len(t.Levels))); l.failed() {
		return
	}
	points := map[*frame.Column][]float64{}
	for _, name := range names {
		hasQuantiles := slices.ContainsFunc(t.Levels, func(level float64) bool { return parts[part{name, level}] != nil })
		if c := parts[part{name, pointLevel}]; !hasQuantiles {
			points[c] = l.values(c)
		}
	}
	reasons := l.unlikeForecasts(points)
	for _, name := range names {
		c := parts[part{name, pointLevel}]
		switch {
		case reasons[c] != "":
			l.leaveOut(c, reasons[c]+", unless TableOptions.Only names it")
		case len(t.Levels) > 0:
			t.Kind = forecast.Quantiles
			t.Models = append(t.Models, forecast.Column{Name: name, Values: l.quantilesOf(name, parts)})
		default:
			l.refuseCodes(c, points[c])
			t.Models = append(t.Models, forecast.Column{Name: name, Values: points[c]})
		}
	}
	if t.Kind == forecast.Points {
		l.doubtStepsAsModels()
	}
}

func (l *layout) quantilesOf(model string, parts map[part]*frame.Column) []float64 {
	levels := l.result.Levels
	quantiles := make([]float64, l.Rows*len(levels))
	for k, level := range levels {
		c := parts[part{model, level}]
		if c == nil && level == 0.5 {
			c = parts[part{model, pointLevel}]
		}
		if c == nil {
			cause := fmt.Sprintf("the model has no column for the quantile at %v, which another has", level)
			l.fail(l.HeaderLine, model, "", invalid.New(cause, "add it, or choose the models with TableOptions.Only"))
			break
		}
		values := l.values(c)
		l.refuseCodes(c, values)
		for row, value := range values {
			quantiles[row*len(levels)+k] = value
		}
	}
	return quantiles
}

// A fit has root mean squares, on the rows that have both a column's value and the actual one.
type fit struct{ size, actual, err float64 }

func fitOf(values, actuals []float64) (f fit) {
	var n float64
	for row, y := range actuals {
		if x := values[row]; !math.IsNaN(x + y) {
			f.size += x * x
			f.actual += y * y
			f.err += (x - y) * (x - y)
			n++
		}
	}
	return fit{math.Sqrt(f.size / n), math.Sqrt(f.actual / n), math.Sqrt(f.err / n)}
}

// unlikeForecasts says what some columns hold instead of forecasts: a copy of the actual
// values, or numbers that are both of another size and far worse than the best column's.
func (l *layout) unlikeForecasts(points map[*frame.Column][]float64) map[*frame.Column]string {
	const factor, copyError, copyShare = 3, 1e-5, 1e-3
	// Values far from zero, such as a meter's, are forecast to a tiny share of their size, but not of their range.
	least, most := extremes(l.actuals, math.NaN())
	isCopy := func(f fit) bool { return f.err < copyError*f.actual && f.err <= copyShare*(most-least) }
	fits, best := map[*frame.Column]fit{}, math.Inf(1)
	for c, values := range points {
		f := fitOf(values, l.actuals)
		fits[c] = f
		if f.err < best && !isCopy(f) {
			best = f.err
		}
	}
	reasons := map[*frame.Column]string{}
	for c, f := range fits {
		likeBaseline := wording.NamesBaseline(c.Name)
		// A model that explodes now and then is large only on those rows, and is ranked.
		otherSize := f.size < f.actual/factor || f.size > factor*f.actual && mostlyAbove(points[c], 2*max(f.actual, best))
		switch {
		case likeBaseline || l.isNamedModel(c):
		case isCopy(f):
			reasons[c] = "a copy of the actual values"
		case otherSize && f.err > factor*best:
			reasons[c] = "numbers of another size than the actual values"
		}
	}
	return reasons
}

// mostlyAbove reports whether more values lie beyond ±bound than within it.
func mostlyAbove(values []float64, bound float64) bool {
	balance := 0
	for _, value := range values {
		if math.Abs(value) > bound {
			balance++
		} else if !math.IsNaN(value) {
			balance--
		}
	}
	return balance > 0
}

// firstStepName captures what stands around the count 1.
var firstStepName = regexp.MustCompile(`^(.*\D0*)1(\D*)$`)

// doubtStepsAsModels gives no verdict if columns such as yhat1, yhat2 and yhat3 each start later than the one before.
func (l *layout) doubtStepsAsModels() {
	models := l.result.Models
	for _, first := range models {
		m := firstStepName.FindStringSubmatch(first.Name)
		if m == nil || columnNames(l.opts.Only).matches(first.Name) {
			continue
		}
		i := slices.IndexFunc(models, func(c forecast.Column) bool { return c.Name == m[1]+"2"+m[2] })
		if i >= 0 && l.startsBefore(first.Values, models[i].Values) {
			l.doubt("%q and %q may be one model's steps ahead, as the second starts later: "+
				"give each step a row and a horizon, or name the models with TableOptions.Only", first.Name, models[i].Name)
		}
	}
}

// startsBefore reports whether a's first value is of an earlier time than b's.
func (l *layout) startsBefore(a, b []float64) bool {
	start := func(values []float64) int64 {
		first := int64(math.MaxInt64)
		for row, value := range values {
			at := int64(row)
			if l.time.Codes != nil {
				at = l.timeAt(row).Unix()
			}
			if !math.IsNaN(value) {
				first = min(first, at)
			}
		}
		return first
	}
	return start(a) < start(b)
}
