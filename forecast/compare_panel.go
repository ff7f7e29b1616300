package forecast

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/stats"
)

// minShared is the fewest targets worth ranking on.
const minShared = 3

// A row is a target with the stretch of time (from, to] whose surprises make
// up its error. Times are in seconds, or in steps if the targets have no dates.
type row struct {
	from, to float64
	// index is the row in the table, series the rank of its id, and period an index in panel.periods.
	index, series, period int32
	// leftOut is set where some model has a gap, if only shared targets are compared.
	leftOut bool
}

// A panel is a table's losses in a canonical order, and an account of the rows left out.
type panel struct {
	table  *Table
	losses []Column
	opts   CompareOptions
	// scales are those of MASE for each row of the table, or nil.
	scales []float64
	// baseline is an index in losses, or −1.
	baseline int
	// rows are in order of series, date and origin. selectRows keeps those that are compared.
	rows []row
	// offered are the rows that any model has a loss for.
	offered []row
	// periods are the distinct origins if hasOrigins, and otherwise the dates, in order.
	periods []float64
	// hasOrigins is whether the rows' origins were given rather than inferred from a horizon.
	dated, hasOrigins bool
	// originsAsTimes is whether the table's origins stand in for the times that it lacked.
	originsAsTimes bool
	// unclear completes "no winner can be named, as …", if the rows are not known.
	unclear string
	// unaligned is whether it matters, and is not known, how the series' steps line up.
	unaligned bool
	warnings  []Warning

	// anyNegative is whether a loss is negative, on any row of the table.
	anyNegative bool
	// scored counts the targets of each model.
	scored                                 []int
	shared, incomplete, unscored, repeated int
	// skipped counts the gaps of each model from its firstPeriod on.
	skipped     []int
	firstPeriod []int32
	// datesOf holds the distinct dates of each series, if there are breakdowns.
	datesOf map[int32][]float64
	// ranking holds the index in losses of each standing.
	ranking []int
}

// newPanel takes a copy of the table, to rearrange. The losses are in the order of its models.
func newPanel(t Table, losses []Column, opts CompareOptions, unclear string) (*panel, error) {
	p := &panel{table: &t, opts: opts, unclear: cmp.Or(t.Unclear, unclear), datesOf: map[int32][]float64{}}
	if err := p.chooseModels(losses); err != nil {
		return nil, err
	}
	if t.Len() == 0 {
		return nil, p.tooFewShared()
	}
	if t.Kind == ComputedLosses && t.Time.At(0).IsZero() && !t.Origin.At(0).IsZero() {
		// Each origin is a period, and how far its forecasts reach is not known.
		t.Time, t.Origin = t.Origin, t.Time
		p.originsAsTimes = true
	}
	p.dated, p.hasOrigins = !t.Time.At(0).IsZero(), !t.Origin.At(0).IsZero()
	if err := p.checkTargets(); err != nil {
		return nil, err
	}
	if err := p.sortRows(); err != nil {
		return nil, err
	}
	for series := range runs(p.rows, bySeries) {
		p.placeInTime(series)
	}
	p.hasOrigins = p.hasOrigins || p.opts.SingleOrigin
	if p.inSteps() {
		p.alignSteps()
	}
	p.numberPeriods()
	return p, nil
}

// chooseModels puts the models in order of name, leaves out those with no loss, and finds the baseline.
func (p *panel) chooseModels(losses []Column) error {
	var kept []int
	var empty []string
	for m, model := range losses {
		if slices.ContainsFunc(model.Values, func(loss float64) bool { return !math.IsNaN(loss) }) {
			kept = append(kept, m)
		} else {
			empty = append(empty, model.Name)
		}
	}
	slices.Sort(empty)
	switch nothing := "no forecast with a known outcome"; {
	case p.table.Len() == 0:
		return nil
	case len(kept) < min(2, len(losses)):
		return invalid.Errorf("there is %s from %s: fill in the actual values or the forecasts", nothing, wording.Quoted(empty))
	case slices.Contains(empty, p.opts.Baseline):
		return invalid.Errorf("the baseline %q has %s: choose another with CompareOptions.Baseline", p.opts.Baseline, nothing)
	case len(empty) > 0:
		p.warnings = []Warning{{Code: "unscored_models", Message: fmt.Sprintf("left out, with nothing to score: %s", wording.Join(empty, len(empty)))}}
	}
	slices.SortFunc(kept, func(a, b int) int { return strings.Compare(losses[a].Name, losses[b].Name) })
	var forecasts []Column
	for _, m := range kept {
		forecasts, p.losses = append(forecasts, p.table.Models[m]), append(p.losses, losses[m])
		p.anyNegative = p.anyNegative || slices.ContainsFunc(losses[m].Values, func(loss float64) bool { return loss < 0 })
	}
	p.table.Models, p.table.ForecastPosition, p.scored = forecasts, nil, make([]int, len(kept))

	names := columnNames(p.losses)
	p.opts.Baseline = cmp.Or(p.opts.Baseline, defaultBaseline(names))
	if len(names) == 1 { // there is nothing to rank it against
		p.opts.Baseline, p.opts.Pairwise, p.opts.Relative, p.opts.Sequential = "", false, false, false
	}
	p.baseline = slices.Index(names, p.opts.Baseline)
	if p.baseline < 0 && (p.opts.Relative || p.opts.Sequential) {
		option := "CompareOptions.Relative"
		if p.opts.Sequential {
			option = "CompareOptions.Sequential"
		}
		return invalid.Errorf("%s needs a baseline: choose one of %s with CompareOptions.Baseline", option, wording.Quoted(names))
	}
	return nil
}

func (p *panel) checkTargets() error {
	t := p.table
	if p.opts.Steps == OwnSteps && !p.inSteps() {
		return invalid.Errorf("the times are dates, which all series share: leave out CompareOptions.Steps")
	}
	for i := range t.Len() {
		switch date, origin := t.Time.At(i), t.Origin.At(i); {
		case date.IsZero() == p.dated || origin.IsZero() == p.hasOrigins:
			return invalid.Errorf("%s and %s differ in having a date or a cutoff: give them for every row or for none", t.describe(i), t.place(0))
		case p.hasOrigins && !p.dated:
			return invalid.Errorf("%s has a cutoff but no date: give the date that was forecast", t.describe(i))
		case p.hasOrigins && origin.Sub(date) >= t.Delay:
			remedy := ""
			if origin.Equal(date) {
				remedy = "; if it is the first date forecast, say so with TableOptions.OriginIsFirstStep"
			}
			return invalid.Errorf("%s has the cutoff %s, so its outcome was already known: the cutoff is the last date seen, and must be earlier%s",
				t.describe(i), t.timeName(origin), remedy)
		}
	}
	return nil
}

// ranks returns each row's place among the factor's distinct values, and their number.
func (f *Factor[T]) ranks(compare func(a, b T) int) (rankOf func(row int32) int32, distinct int) {
	if len(f.Codes) == 0 {
		return func(int32) int32 { return 0 }, 1
	}
	sorted := slices.CompactFunc(slices.SortedFunc(slices.Values(f.Values), compare), func(a, b T) bool { return compare(a, b) == 0 })
	ranks := make([]int32, len(f.Values))
	for code, value := range f.Values {
		rank, _ := slices.BinarySearchFunc(sorted, value, compare)
		ranks[code] = int32(rank)
	}
	return func(row int32) int32 { return ranks[f.Codes[row]] }, len(sorted)
}

// sortRows lists each target once, in an order that does not depend on the caller's.
func (p *panel) sortRows() error {
	t := p.table
	seriesOf, count := t.Series.ranks(strings.Compare)
	dateOf, _ := t.Time.ranks(time.Time.Compare)
	originOf, _ := t.Origin.ranks(time.Time.Compare)
	next := make([]int, count+1)
	for i := range int32(t.Len()) {
		next[seriesOf(i)+1]++
	}
	for s := range count {
		next[s+1] += next[s]
	}
	p.rows = make([]row, t.Len())
	for i := range int32(t.Len()) {
		s := seriesOf(i)
		p.rows[next[s]] = row{from: float64(originOf(i)), to: float64(dateOf(i)), index: i, series: s} // ranks, until placeInTime
		next[s]++
	}
	for series := range runs(p.rows, bySeries) {
		slices.SortFunc(series, func(a, b row) int {
			if a.to != b.to {
				return int(a.to - b.to)
			}
			return cmp.Or(int(a.from-b.from), int(a.index-b.index))
		})
	}
	if !p.dated || t.Events || t.Unclear != "" {
		return nil
	}
	return p.dropRepeats()
}

// dropRepeats counts exact repeats once, and looks for one date with two actual values.
func (p *panel) dropRepeats() error {
	kept := p.rows[:1]
	known := p.rows[0] // the latest row with an actual value
	for _, r := range p.rows[1:] {
		if last := kept[len(kept)-1]; r.series == last.series && r.to == last.to && r.from == last.from {
			differs := func(c Column) bool { return cmp.Compare(c.Values[r.index], c.Values[last.index]) != 0 }
			if slices.ContainsFunc(p.losses, differs) {
				return p.table.repeatError(int(r.index), int(last.index))
			}
			p.repeated++
			continue
		}
		kept = append(kept, r)
		if p.table.Kind == ComputedLosses || p.opts.Revised || p.unclear != "" || math.IsNaN(p.table.Actual[r.index]) {
			continue
		}
		// A value that went through a float32 is the same value.
		a, b := p.table.Actual[known.index], p.table.Actual[r.index]
		if r.series == known.series && r.to == known.to && math.Abs(a-b) > 1e-6*math.Abs(a) {
			p.unclear = fmt.Sprintf("one target has two actual values, %v at %s and %v at %s: "+
				"correct the table, or say with CompareOptions.Revised that the values were revised",
				a, p.table.place(int(known.index)), b, p.table.describe(int(r.index)))
		}
		known = r
	}
	p.rows = kept
	return nil
}

func (t *Table) repeatError(later, earlier int) error {
	remedy := "tell such rows apart by series (unique_id) or cutoff"
	if t.Position != nil && t.Position(later).File != t.Position(earlier).File {
		remedy = "if the files hold other models, give their columns other names; if not, " + remedy
	}
	// Clocks go back in the night to a Sunday, in the autumn of either hemisphere.
	date := t.Time.At(later)
	autumn := slices.Contains([]time.Month{time.March, time.April, time.October, time.November}, date.Month())
	if autumn && date.Weekday() == time.Sunday && date.Hour() >= 1 && date.Hour() <= 3 {
		remedy = "if this is the hour that repeats when clocks go back, write the times in UTC or with their offsets; if not, " + remedy
	}
	return invalid.Errorf("%s repeats %s with other values: %s", t.describe(later), t.place(earlier), remedy)
}

// selectRows counts the gaps, and keeps the rows that the mode compares.
func (p *panel) selectRows() error {
	kept := p.rows[:0]
	for _, r := range p.rows {
		models := 0
		for m, model := range p.losses {
			if !math.IsNaN(model.Values[r.index]) {
				models++
				p.scored[m]++
			}
		}
		switch {
		case models == 0:
			p.unscored++
			continue
		case models == len(p.losses):
			p.shared++
		default:
			p.incomplete++
			r.leftOut = p.opts.mode() == ModeShared
		}
		kept = append(kept, r)
	}
	p.rows, p.offered = kept, kept
	if p.incomplete > 0 && p.opts.mode() == ModeShared {
		p.rows = slices.DeleteFunc(slices.Clone(kept), func(r row) bool { return r.leftOut })
		p.preferPairwise()
	}
	if len(p.rows) < minShared {
		return p.tooFewShared()
	}
	return nil
}

// eachModel visits the models, on several goroutines if there are enough rows to pay for them.
func (p *panel) eachModel(rows []row, visit func(model int)) {
	workers := p.opts.Workers
	if len(rows) < 10_000 {
		workers = 1
	}
	_ = parallel.For(context.Background(), len(p.losses), workers, func(_, m int) error { // nothing here fails
		visit(m)
		return nil
	})
}

// allShare reports whether every model has a loss on every row that is compared.
func (p *panel) allShare() bool { return len(p.rows) == p.shared }

// overlap appends to buffer the rows on which two models both have a loss.
func (p *panel) overlap(buffer, rows []row, a, b int) []row {
	first, second := p.losses[a].Values, p.losses[b].Values
	for _, r := range rows {
		if !math.IsNaN(first[r.index] + second[r.index]) {
			buffer = append(buffer, r)
		}
	}
	return buffer
}

// meanLoss returns a model's mean over those of the rows that it has, and their number.
func (p *panel) meanLoss(model int, rows []row) (mean float64, n int) {
	values := p.losses[model].Values
	for _, r := range rows {
		if loss := values[r.index]; !math.IsNaN(loss) {
			mean += loss / float64(len(rows))
			n++
		}
	}
	return mean * (float64(len(rows)) / float64(n)), n
}

// figures returns what the mode ranks by, on some rows and for the models in
// order of name. In ModeRelative it also returns each one's log ratio on each series.
func (p *panel) figures(rows []row) (figures []Standing, logRatios [][]float64) {
	nan := math.NaN()
	figures = make([]Standing, len(p.losses))
	p.eachModel(rows, func(m int) {
		figures[m] = Standing{Name: p.losses[m].Name, RelativeLoss: nan, Skill: nan, WinRate: nan,
			SkillLow: nan, SkillHigh: nan, BaselineP: nan, Bias: nan}
		figures[m].MeanLoss, figures[m].Targets = p.meanLoss(m, rows)
	})
	// An error leaves the ratios undefined. Where they decide, rank says why.
	switch {
	case p.opts.Relative:
		if r, err := stats.RelativeSkill(p.seriesRatios(rows), p.baseline); err == nil {
			for m := range figures {
				s := &figures[m]
				s.Skill, s.RelativeLoss, s.WinRate, s.Missing = r.Skill[m], 1-r.Skill[m], r.WinRate[m], r.Missing[m]
			}
			logRatios = r.LogRatios
		}
	case p.opts.Pairwise && (!p.allShare() || p.baseline < 0):
		losses := make([][]float64, len(p.losses))
		for m, model := range p.losses {
			losses[m] = make([]float64, len(rows))
			for i, r := range rows {
				losses[m][i] = model.Values[r.index]
			}
		}
		relative, _ := stats.PairwiseRelativeLoss(losses, p.baseline)
		for m, value := range relative {
			figures[m].RelativeLoss = value
		}
	case p.baseline >= 0 && !p.hasNegativeLoss(rows):
		for m := range figures {
			figures[m].RelativeLoss = ratio(figures[m].MeanLoss, figures[p.baseline].MeanLoss)
		}
	}
	return figures, logRatios
}

// seriesRatios divides each model's mean loss on each series by the baseline's
// on the same targets. Series that the baseline lacks are NaN throughout.
func (p *panel) seriesRatios(rows []row) [][]float64 {
	ratios := make([][]float64, len(p.losses))
	var both []row
	for series := range runs(rows, bySeries) {
		for m := range ratios {
			both = p.overlap(both[:0], series, m, p.baseline)
			own, _ := p.meanLoss(m, both)
			reference, _ := p.meanLoss(p.baseline, both)
			if own == reference {
				own, reference = 1, 1
			}
			ratios[m] = append(ratios[m], min(own/reference, math.MaxFloat64))
		}
	}
	return ratios
}

func (p *panel) hasNegativeLoss(rows []row) bool {
	return p.anyNegative && slices.ContainsFunc(p.losses, func(model Column) bool {
		return slices.ContainsFunc(rows, func(r row) bool { return model.Values[r.index] < 0 })
	})
}

// checkRatios refuses what a mode that ranks by ratios cannot rank.
func (p *panel) checkRatios() error {
	if p.opts.mode() == ModeShared {
		return nil
	}
	if p.hasNegativeLoss(p.rows) {
		return invalid.Errorf("some losses are negative, so they have no ratios: use a loss that is never negative, or rank by the mean loss")
	}
	for m, model := range p.losses {
		overlaps := false
		for other := 0; other < len(p.losses) && !overlaps; other++ {
			overlaps = other != m && len(p.overlap(nil, p.rows, m, other)) > 0
		}
		if !overlaps {
			return invalid.Errorf("model %q has %s, and shares none with another model: "+
				"leave it out, or check that it spells its series and dates as the others do",
				model.Name, wording.Count(p.scored[m], "scored target"))
		}
	}
	if !p.opts.Relative {
		return nil
	}
	var lacking []string
	for series := range runs(p.rows, bySeries) {
		if _, n := p.meanLoss(p.baseline, series); n == 0 {
			lacking = append(lacking, p.table.Series.At(int(series[0].index)))
		}
	}
	if len(lacking) > 0 {
		return invalid.Errorf("the baseline %q has no loss on the series %s, and every series needs one to divide by: "+
			"fill the gaps, or choose another with CompareOptions.Baseline",
			p.opts.Baseline, wording.Quoted(lacking))
	}
	return nil
}

var errZeroLoss = invalid.Errorf("a model has a loss of 0 on all the targets that it shares with another, so their ratio is undefined: " +
	"leave it out, or rank by the mean loss")

func bySeries(r row) float64 { return float64(r.series) }
func byOrigin(r row) float64 { return r.from }
func byDate(r row) float64   { return r.to }

// runs yields the stretches of consecutive rows that have the same key.
func runs(rows []row, key func(row) float64) iter.Seq[[]row] {
	return func(yield func([]row) bool) {
		for start, end := 0, 0; start < len(rows); start = end {
			first := key(rows[start])
			for end++; end < len(rows) && key(rows[end]) == first; {
				end++
			}
			if !yield(rows[start:end]) {
				return
			}
		}
	}
}
