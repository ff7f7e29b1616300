package casefmt

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

var truthValues = map[string]float64{"false": 0, "true": 1}

func isBoolean(c *frame.Column) bool {
	isTruth := func(cell string) bool {
		_, ok := truthValues[strings.ToLower(cell)]
		return ok || numbers.Missing(cell)
	}
	return isTruth(c.Cell(0)) && isText(c) && allCells(c, isTruth)
}

// values reads a column of actual values, forecasts or losses, with NaN for each code of [TableOptions.Missing].
func (l *layout) values(c *frame.Column) []float64 {
	if c == l.actual && isBoolean(c) {
		cells, groups := c.Labels()
		outcomes := slices.Repeat([]float64{math.NaN()}, len(cells))
		for i, cell := range cells {
			if !numbers.Missing(cell) {
				outcomes[i] = truthValues[strings.ToLower(cell)]
			}
		}
		return frame.Pick(outcomes, groups.Codes)
	}
	values := l.numbers(c, l.opts.Missing...)
	for _, text := range l.opts.Missing {
		code, _, err := numbers.Parse(text, numbers.Point)
		for row := range values {
			if err == nil && values[row] == code {
				values[row] = math.NaN()
			}
		}
	}
	return values
}

var missingCode = regexp.MustCompile(`^(-99|-?999+)(\.9+)?$`)

// refuseCodes looks for a value such as −999 that lies far from all others: further than
// they spread, or alone below zero.
func (l *layout) refuseCodes(c *frame.Column, values []float64) {
	if slices.Contains(l.opts.Missing, "none") {
		return
	}
	least, most := extremes(values, math.NaN())
	for _, code := range []float64{least, most} {
		text := strconv.FormatFloat(code, 'f', -1, 32)
		if !missingCode.MatchString(text) {
			continue
		}
		low, high := extremes(values, code)
		if low <= high && (max(low-code, code-high) > high-low || code < 0 && low >= 0) {
			l.failCell(slices.Index(values, code), c, invalid.New("this lies far from all other values, like a code for no value",
				"give it as TableOptions.Missing "+text+", or give TableOptions.Missing none if it is a true value"))
			return
		}
	}
}

// extremes passes over NaN and one other value.
func extremes(values []float64, except float64) (least, most float64) {
	least, most = math.Inf(1), math.Inf(-1)
	for _, value := range values {
		if value < least && value != except {
			least = value
		}
		if value > most && value != except {
			most = value
		}
	}
	return least, most
}

// gainName matches the names of scores of which more is better, or of which it is not known.
var gainName = regexp.MustCompile(`(?i)(^|[^a-z])(acc(uracy)?|r2|r.?squared|skill|auc|auroc|f1|precision|recall|corr(elation)?|` +
	`coverage|nse|kge|gain|reward|(log.?)?lik(elihood)?|elpd|(win|hit).?rate)($|[^a-z])`)

// orientLosses makes lower the better, and refuses scores whose direction is open.
func (l *layout) orientLosses() {
	t := l.result
	if t.Kind != forecast.ComputedLosses {
		if l.opts.HigherIsBetter {
			l.report(invalid.New("TableOptions.HigherIsBetter is for scores, and the table holds forecasts",
				"leave it out, or name the scores with TableOptions.Score"))
		}
		return
	}
	var negative, positive bool
	for _, model := range t.Models {
		least, most := extremes(model.Values, math.NaN())
		negative, positive = negative || least < 0, positive || most > 0
	}
	const declare = "say which way is better with TableOptions.HigherIsBetter or TableOptions.LowerIsBetter"
	switch {
	case l.opts.HigherIsBetter:
		t.Loss = "negated " + cmp.Or(t.Loss, "score")
		for _, model := range t.Models {
			for i, score := range model.Values {
				model.Values[i] = 0 - score
			}
		}
	case l.opts.LowerIsBetter:
	case negative && positive:
		l.fail(0, t.Loss, "", invalid.New("the scores have both signs, and a signed error is no loss",
			"score the forecasts with TableOptions.Actual and TableOptions.Forecast, or "+declare))
	case negative:
		l.fail(0, t.Loss, "", invalid.New("the scores are negative, as negated errors are", declare))
	case gainName.MatchString(t.Loss):
		l.fail(0, t.Loss, "", invalid.New("the scores are named like gains", declare))
	}
}

// setCategories orders them by TableOptions.Order, by a hub's list, or else by the numbers that they
// all are. Failing those, the order is not known, and is alphabetical.
func (l *layout) setCategories(categories []string) {
	ordered, known := l.tasks.order(categories)
	if !known || len(l.opts.Order) > 0 {
		place := map[string]float64{}
		for _, category := range categories {
			place[category] = l.placeOf(category)
		}
		ordered = slices.Sorted(slices.Values(categories))
		known = !slices.ContainsFunc(ordered, func(category string) bool { return math.IsNaN(place[category]) })
		if known {
			slices.SortStableFunc(ordered, func(a, b string) int { return cmp.Compare(place[a], place[b]) })
		}
	}
	l.result.Categories, l.result.Unordered = ordered, !known
	if known {
		l.reading = append(slices.Clip(l.reading), "the categories, in order: "+strings.Join(ordered, ", "))
	}
}

// placeOf returns what a category is sorted by, or NaN.
func (l *layout) placeOf(category string) float64 {
	if len(l.opts.Order) > 0 {
		i := slices.IndexFunc(l.opts.Order, func(listed string) bool { return sameLabel(listed, category) })
		if i < 0 {
			l.fail(0, l.item.Name, category, invalid.New("this category is not in TableOptions.Order", "list them all, lowest first"))
		}
		return float64(i)
	}
	if x, _, err := numbers.Parse(category, numbers.Point); err == nil {
		return x
	}
	return math.NaN()
}

// categoryIndex returns a function that finds a label among the result's categories, or returns −1.
func (l *layout) categoryIndex() func(label string) int {
	numbered := map[string]int{}
	for i, category := range l.result.Categories {
		numbered[category] = i + 1
	}
	return func(label string) int { return numbered[label] - 1 }
}

// actualCategories returns the index of the category that came true in each row, or NaN.
func (l *layout) actualCategories() []float64 {
	cells, groups := l.actual.Labels()
	indexOf, indices := l.categoryIndex(), slices.Repeat([]float64{math.NaN()}, len(cells))
	for i, cell := range mapped(cells, label) {
		if k := indexOf(cell); k >= 0 {
			indices[i] = float64(k)
		} else if !numbers.Missing(cell) && !l.problems.full() {
			l.failGroup(groups, i, l.actual, invalid.New("this is none of the categories", "write one of "+wording.Quoted(l.result.Categories)))
		}
	}
	return frame.Pick(indices, groups.Codes)
}
