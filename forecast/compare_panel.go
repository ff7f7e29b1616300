package forecast

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// minShared is the fewest targets worth ranking on.
const minShared = 3

// A row is a target with the stretch of time (from, to] whose surprises make
// up its error. Times are in seconds, or in steps if the targets have no dates.
type row struct {
	index, series int
	from, to      float64
}

// A panel is the part of the losses that can be compared, and an account of the rest.
type panel struct {
	targets []Target
	losses  []Column
	// rows are the shared targets, by series, date and origin.
	rows   []row
	series int
	// hasOrigins is whether the rows' origins were given rather than inferred from a horizon.
	hasOrigins bool

	// scored counts the targets of each model.
	scored                         []int
	incomplete, unscored, repeated int
}

func newPanel(targets []Target, losses []Column, opts CompareOptions) (*panel, error) {
	if err := checkTargets(targets); err != nil {
		return nil, err
	}
	if err := checkLosses(targets, losses); err != nil {
		return nil, err
	}
	p := &panel{targets: targets, losses: losses, scored: make([]int, len(losses))}
	if err := p.sortRows(); err != nil {
		return nil, err
	}
	for series := range runs(p.rows, bySeries) {
		p.placeInTime(series, opts)
	}
	p.keepShared()
	if len(p.rows) < minShared {
		return nil, p.tooFewShared()
	}
	for range runs(p.rows, bySeries) {
		p.series++
	}
	return p, nil
}

func checkTargets(targets []Target) error {
	for i, t := range targets {
		switch {
		case t.Time.IsZero() != targets[0].Time.IsZero() || t.Origin.IsZero() != targets[0].Origin.IsZero():
			return invalid.Errorf("%s and row 1 differ in having a date or a cutoff: give them for every row or for none", describeTarget(targets, i))
		case !t.Origin.IsZero() && t.Time.IsZero():
			return invalid.Errorf("%s has a cutoff but no date: give the date that was forecast", describeTarget(targets, i))
		case !t.Origin.IsZero() && !t.Origin.Before(t.Time):
			return invalid.Errorf("%s has the cutoff %s, so its outcome was already known: the cutoff is the last date seen, and must be earlier",
				describeTarget(targets, i), t.format(t.Origin))
		}
	}
	return nil
}

func checkLosses(targets []Target, losses []Column) error {
	for _, model := range losses {
		if len(model.Values) != len(targets) {
			return invalid.Errorf("model %q has %d losses for %d targets: mark each gap with NaN", model.Name, len(model.Values), len(targets))
		}
		for i, loss := range model.Values {
			if math.IsInf(loss, 0) {
				return invalid.Errorf("model %q, %s: the loss is %v: use a score that stays finite, such as a log score with a floor",
					model.Name, describeTarget(targets, i), loss)
			}
		}
	}
	return nil
}

// sortRows lists each target once, in an order that does not depend on the caller's.
func (p *panel) sortRows() error {
	order := make([]int, len(p.targets))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Or(compareTargets(&p.targets[i], &p.targets[j]), i-j) })
	p.rows = make([]row, 0, len(order))
	series := 0
	for k, i := range order {
		switch earlier := order[max(0, k-1)]; {
		case k == 0:
		case p.targets[i].Series != p.targets[earlier].Series:
			series++
		case !p.targets[i].Time.IsZero() && compareTargets(&p.targets[i], &p.targets[earlier]) == 0:
			if !p.sameLosses(i, earlier) {
				return invalid.Errorf("%s repeats row %d with other values: tell such rows apart by series (unique_id) or cutoff",
					describeTarget(p.targets, i), earlier+1)
			}
			p.repeated++
			continue
		}
		p.rows = append(p.rows, row{index: i, series: series})
	}
	return nil
}

func compareTargets(a, b *Target) int {
	if a.Series != b.Series {
		return strings.Compare(a.Series, b.Series)
	}
	return cmp.Or(a.Time.Compare(b.Time), a.Origin.Compare(b.Origin))
}

func (p *panel) sameLosses(i, j int) bool {
	return !slices.ContainsFunc(p.losses, func(model Column) bool { return cmp.Compare(model.Values[i], model.Values[j]) != 0 })
}

// placeInTime sets the stretch of each row of one series.
func (p *panel) placeInTime(series []row, opts CompareOptions) {
	for i := range series {
		series[i].to = float64(i)
		if t := p.targets[series[i].index]; !t.Time.IsZero() {
			series[i].from, series[i].to = seconds(t.Origin), seconds(t.Time)
		}
	}
	dated := !p.targets[0].Origin.IsZero()
	p.hasOrigins = dated || opts.SingleOrigin
	if dated {
		return
	}
	// Dates before the first are not known, so they are laid out at the mean spacing.
	first, last := series[0].to, series[len(series)-1].to
	spacing := (last - first) / float64(max(1, len(series)-1))
	for i := range series {
		origin := i - max(1, opts.Horizon)
		if opts.SingleOrigin {
			origin = -1
		}
		series[i].from = first + float64(origin)*spacing
		if origin >= 0 {
			series[i].from = series[origin].to
		}
	}
}

func seconds(t time.Time) float64 { return float64(t.Unix()) + float64(t.Nanosecond())/1e9 }

func (p *panel) keepShared() {
	shared := p.rows[:0]
	for _, r := range p.rows {
		models := 0
		for m, model := range p.losses {
			if !math.IsNaN(model.Values[r.index]) {
				models++
				p.scored[m]++
			}
		}
		switch models {
		case len(p.losses):
			shared = append(shared, r)
		case 0:
			p.unscored++
		default:
			p.incomplete++
		}
	}
	p.rows = shared
}

func (p *panel) coverage(model int) float64 {
	return float64(p.scored[model]) / float64(len(p.rows)+p.incomplete)
}

func (p *panel) hasNegativeLoss() bool {
	return slices.ContainsFunc(p.losses, func(model Column) bool {
		return slices.ContainsFunc(p.rows, func(r row) bool { return model.Values[r.index] < 0 })
	})
}

func bySeries(r row) float64 { return float64(r.series) }
func byOrigin(r row) float64 { return r.from }
func byDate(r row) float64   { return r.to }

// runs yields the stretches of consecutive rows that have the same key.
func runs(rows []row, key func(row) float64) iter.Seq[[]row] {
	return func(yield func([]row) bool) {
		for start, end := 0, 0; start < len(rows); start = end {
			for end++; end < len(rows) && key(rows[end]) == key(rows[start]); {
				end++
			}
			if !yield(rows[start:end]) {
				return
			}
		}
	}
}

func (p *panel) tooFewShared() error {
	need := fmt.Sprintf("a ranking needs at least %d and a test at least %d", minShared, minUnits)
	if p.incomplete+p.unscored == 0 {
		return invalid.Errorf("only %s: %s", wording.Count(len(p.rows), "row"), need)
	}
	return invalid.Errorf("%d of %d rows have the actual value and every model's forecast (%s): %s, so fill the gaps or remove the models that have them",
		len(p.rows), len(p.targets), p.gaps(), need)
}

// gaps says why targets were left out.
func (p *panel) gaps() string {
	var causes []string
	for m, model := range p.losses {
		if missing := len(p.rows) + p.incomplete - p.scored[m]; missing > 0 {
			causes = append(causes, fmt.Sprintf("%q lacks %d", model.Name, missing))
		}
	}
	slices.Sort(causes)
	if p.unscored > 0 {
		causes = append(causes, fmt.Sprintf("%d with no actual value or no forecast at all", p.unscored))
	}
	return strings.Join(causes, "; ")
}

func (p *panel) warnings() []Warning {
	var warnings []Warning
	if left := p.incomplete + p.unscored; left > 0 {
		warnings = append(warnings, Warning{Code: "left_out", Message: fmt.Sprintf(
			"left out for every model: %d of %d targets (%s). A model that skipped hard targets looks better than it is: fill the gaps to compare on all",
			left, len(p.targets), p.gaps())})
	}
	if p.repeated > 0 {
		warnings = append(warnings, Warning{Code: "repeated_targets", Message: "left out as exact repeats: " + wording.Count(p.repeated, "target")})
	}
	if name, share := p.largestSeries(); p.series > 1 && share > max(0.5, 1.8/float64(p.series)) {
		warnings = append(warnings, Warning{Code: "dominant_series", Message: fmt.Sprintf(
			"series %q holds %.0f%% or more of every model's loss, so the ranking is mostly about it: put the series on one scale if each should count alike", name, 100*share)})
	}
	if first, second, found := p.similarSeries(); found {
		warnings = append(warnings, Warning{Code: "similar_series", Message: fmt.Sprintf(
			"%q and %q count as two series: spell them alike if they are one", first, second)})
	}
	return warnings
}

// similarSeries finds two ids that differ only by case, or by spaces or a stop at an end.
func (p *panel) similarSeries() (first, second string, found bool) {
	spellings := make(map[string]string, p.series)
	for series := range runs(p.rows, bySeries) {
		id := p.targets[series[0].index].Series
		key := strings.ToLower(strings.Trim(id, " ."))
		if earlier, seen := spellings[key]; seen {
			return earlier, id, true
		}
		spellings[key] = id
	}
	return "", "", false
}

// largestSeries finds the series that holds the most loss, going by the model
// for which its share is least.
func (p *panel) largestSeries() (name string, share float64) {
	totals := make([]float64, len(p.losses))
	for m, model := range p.losses {
		totals[m] = absoluteTotal(model.Values, p.rows)
	}
	for series := range runs(p.rows, bySeries) {
		least := 1.0
		for m, model := range p.losses {
			least = min(least, absoluteTotal(model.Values, series)/totals[m])
		}
		if least > share {
			name, share = p.targets[series[0].index].Series, least
		}
	}
	return name, share
}

func absoluteTotal(losses []float64, rows []row) (total float64) {
	for _, r := range rows {
		total += math.Abs(losses[r.index])
	}
	return total
}
