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
)

// minShared is the fewest targets worth ranking on.
const minShared = 3

// A row is a target: its index in the table, the rank of its series' id, and its index in panel.periods.
type row struct{ index, series, period int32 }

// An entrant is a model that has some losses.
type entrant struct {
	name string
	// column is its index in the table's models, and losses has a value for each row of the table.
	column int
	losses []float64
	// scored counts its targets, and skipped its gaps from its firstPeriod on.
	scored, skipped int
	firstPeriod     int32
	// totals are over the rows that are compared.
	totals totals
}

func (m *entrant) has(r row) bool   { return !math.IsNaN(m.losses[r.index]) }
func (m *entrant) skips(r row) bool { return !m.has(r) && r.period >= m.firstPeriod }

// among returns those of the rows that the model has a loss for.
func (m *entrant) among(rows []row) []row {
	own := make([]row, 0, min(len(rows), m.scored))
	for _, r := range rows {
		if m.has(r) {
			own = append(own, r)
		}
	}
	return own
}

// A panel is a table's losses in a canonical order, and an account of the rows left out.
type panel struct {
	table Table
	opts  CompareOptions
	// models are in order of name, and once ranked in that of the standings. The baseline may be nil.
	models   []*entrant
	baseline *entrant
	// rows are those compared, in order of series, date and origin. Offered are those that any model has a loss for.
	rows, offered []row

	// These have a value for each row of the table. The surprises of the stretch (from, to] make up
	// its error. Times are in seconds, or in steps if the targets have no dates.
	from, to []float64
	// absent counts the models that have no loss.
	absent []int32
	// scales, for MASE, and horizons, for a breakdown, may be nil.
	scales   []float64
	horizons []int32

	// periods are the distinct origins if hasOrigins, and otherwise the dates, in order.
	periods []float64
	// hasOrigins is whether the rows' origins were given rather than inferred from a horizon.
	dated, hasOrigins bool
	// originsAsTimes is whether the table's origins stand in for the times that it lacked.
	originsAsTimes bool
	// unaligned is whether it matters, and is not known, how the series' steps line up.
	unaligned bool
	// unclear completes "no winner can be named, as …", if the rows are not known.
	unclear string

	// anyNegative is whether a loss is negative, on any row of the table.
	anyNegative                            bool
	shared, incomplete, unscored, repeated int
	warnings
}

type warnings []Warning

func (w *warnings) warn(code, format string, args ...any) {
	*w = append(*w, Warning{Code: code, Message: fmt.Sprintf(format, args...)})
}

// arrange takes the losses in the order of the table's models.
func (p *panel) arrange(ctx context.Context, losses []Column) error {
	t := &p.table
	if t.Len() == 0 {
		return p.tooFewShared()
	}
	if err := p.chooseModels(losses); err != nil {
		return err
	}
	if t.Kind == ComputedLosses && t.Time.At(0).IsZero() && !t.Origin.At(0).IsZero() {
		// Each origin is a period, and how far its forecasts reach is not known.
		t.Time, t.Origin = t.Origin, t.Time
		p.originsAsTimes = true
	}
	p.dated, p.hasOrigins = !t.Time.At(0).IsZero(), !t.Origin.At(0).IsZero()
	steps := []func() error{p.readTimes, p.sortRows}
	if err := parallel.For(ctx, len(steps), p.opts.Workers, func(_, i int) error { return steps[i]() }); err != nil {
		return err
	}
	p.placeInTime()
	return p.selectRows(ctx)
}

// chooseModels puts the models in order of name, leaves out those with no loss, and finds the baseline.
func (p *panel) chooseModels(losses []Column) error {
	var empty []string
	for i, column := range losses {
		if !slices.ContainsFunc(column.Values, isFinite) {
			empty = append(empty, column.Name)
			continue
		}
		p.models = append(p.models, &entrant{name: column.Name, column: i, losses: column.Values})
		p.anyNegative = p.anyNegative || slices.ContainsFunc(column.Values, isNegative)
	}
	slices.Sort(empty)
	slices.SortFunc(p.models, func(a, b *entrant) int { return strings.Compare(a.name, b.name) })
	switch nothing := "no forecast with a known outcome"; {
	case len(p.models) < min(2, len(losses)):
		return invalid.Errorf("there is %s from %s: fill in the actual values or the forecasts", nothing, wording.Quoted(empty))
	case slices.Contains(empty, p.opts.Baseline):
		return invalid.Errorf("the baseline %q has %s: choose another with CompareOptions.Baseline", p.opts.Baseline, nothing)
	case len(empty) > 0:
		p.warn("unscored_models", "left out, with nothing to score: %s", wording.Join(empty, len(empty)))
	}

	names := p.names()
	p.opts.Baseline = cmp.Or(p.opts.Baseline, defaultBaseline(names))
	needed := "%s needs a baseline: choose one of %s with CompareOptions.Baseline"
	switch {
	case len(names) == 1: // there is nothing to rank it against
		p.opts.Baseline, p.opts.Pairwise, p.opts.Relative, p.opts.Sequential = "", false, false, false
	case p.opts.Baseline != "":
		p.baseline = p.models[slices.Index(names, p.opts.Baseline)]
	case p.opts.Sequential:
		return invalid.Errorf(needed, "CompareOptions.Sequential", wording.Quoted(names))
	case p.opts.Relative:
		return invalid.Errorf(needed, "CompareOptions.Relative", wording.Quoted(names))
	}
	return nil
}

func isNegative(x float64) bool { return x < 0 }

func (p *panel) names() []string { return each(p.models, func(m *entrant) string { return m.name }) }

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
	t := &p.table
	seriesOf, distinct := t.Series.ranks(strings.Compare)
	next := make([]int, distinct+1)
	for i := range int32(t.Len()) {
		next[seriesOf(i)+1]++
	}
	for s := range distinct {
		next[s+1] += next[s]
	}
	p.rows = make([]row, t.Len())
	for i := range int32(t.Len()) {
		s := seriesOf(i)
		p.rows[next[s]] = row{index: i, series: s}
		next[s]++
	}

	dateOf, _ := t.Time.ranks(time.Time.Compare)
	originOf, _ := t.Origin.ranks(time.Time.Compare)
	datesRepeat := false // a sort compares every two rows that end up side by side
	for series := range runs(p.rows, bySeries) {
		slices.SortFunc(series, func(a, b row) int {
			if later := dateOf(a.index) - dateOf(b.index); later != 0 {
				return int(later)
			}
			datesRepeat = true
			return int(cmp.Or(originOf(a.index)-originOf(b.index), a.index-b.index))
		})
	}
	if !datesRepeat || !p.dated || t.Events || t.Unclear != "" {
		return nil
	}
	return p.dropRepeats(dateOf, originOf)
}

// dropRepeats counts exact repeats once, and looks for one date with two actual values.
func (p *panel) dropRepeats(dateOf, originOf func(int32) int32) error {
	t, kept := &p.table, p.rows[:1]
	sameDate := func(a, b row) bool { return a.series == b.series && dateOf(a.index) == dateOf(b.index) }
	known := p.rows[0] // the latest row with an actual value
	for _, r := range p.rows[1:] {
		if last := kept[len(kept)-1]; sameDate(r, last) && originOf(r.index) == originOf(last.index) {
			differs := func(m *entrant) bool { return cmp.Compare(m.losses[r.index], m.losses[last.index]) != 0 }
			if slices.ContainsFunc(p.models, differs) {
				return t.repeatError(int(r.index), int(last.index))
			}
			p.repeated++
			continue
		}
		kept = append(kept, r)
		if t.Kind == ComputedLosses || p.opts.Revised || p.unclear != "" || math.IsNaN(t.Actual[r.index]) {
			continue
		}
		// A value that went through a float32 is the same value.
		a, b := t.Actual[known.index], t.Actual[r.index]
		if math.Abs(a-b) > 1e-6*math.Abs(a) && sameDate(r, known) {
			p.unclear = fmt.Sprintf("one target has two actual values, %v at %s and %v at %s: "+
				"correct the table, or say with CompareOptions.Revised that the values were revised",
				a, t.place(int(known.index)), b, t.describe(int(r.index)))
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
func (p *panel) selectRows(ctx context.Context) error {
	all := len(p.rows)
	p.eachModel(p.rows, func(i int) { p.models[i].countScored(p.rows) })
	p.absent = make([]int32, p.table.Len())
	for _, m := range p.models {
		for i := 0; m.scored < all && i < all; i++ {
			if !m.has(p.rows[i]) {
				p.absent[p.rows[i].index]++
			}
		}
	}
	p.rows = slices.DeleteFunc(p.rows, func(r row) bool { return int(p.absent[r.index]) == len(p.models) })
	p.offered, p.shared = p.rows, count(p.rows, func(r row) bool { return p.absent[r.index] == 0 })
	p.incomplete, p.unscored = len(p.rows)-p.shared, all-len(p.rows)
	if p.incomplete > 0 {
		p.eachModel(p.rows, func(i int) { p.models[i].skipped = count(p.rows, p.models[i].skips) })
	}
	if p.incomplete > 0 && p.opts.mode() == ModeShared {
		p.rows = slices.DeleteFunc(slices.Clone(p.offered), p.isLeftOut)
		if err := p.preferPairwise(ctx); err != nil {
			return err
		}
	}
	if len(p.rows) < minShared {
		return p.tooFewShared()
	}
	p.warnAboutRows()
	return nil
}

func (m *entrant) countScored(rows []row) {
	scored, first := 0, int32(math.MaxInt32)
	for _, r := range rows {
		if m.has(r) {
			scored, first = scored+1, min(first, r.period)
		}
	}
	m.scored, m.firstPeriod = scored, first
}

// isLeftOut reports whether some model has a gap, if only shared targets are compared.
func (p *panel) isLeftOut(r row) bool { return p.absent[r.index] > 0 && p.opts.mode() == ModeShared }

// allShare reports whether every model has a loss on every row that is compared.
func (p *panel) allShare() bool { return len(p.rows) == p.shared }

// workersFor is 1 unless there are enough rows to pay for goroutines.
func (p *panel) workersFor(rows []row) int {
	if len(rows)*len(p.models) < 20_000 {
		return 1
	}
	return p.opts.Workers
}

// eachModel is for one pass over the rows for each model, which is too short to be worth cancelling.
func (p *panel) eachModel(rows []row, visit func(model int)) {
	_ = parallel.For(context.Background(), len(p.models), p.workersFor(rows), func(_, i int) error { // nothing here fails
		visit(i)
		return nil
	})
}

func (p *panel) seriesName(r row) string { return p.table.Series.At(int(r.index)) }

func bySeries(r row) float64 { return float64(r.series) }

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
