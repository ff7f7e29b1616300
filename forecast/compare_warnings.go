package forecast

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

func (p *panel) tooFewShared() error {
	need := fmt.Sprintf("a ranking needs at least %d and a test at least %d", minShared, minUnits)
	if p.incomplete+p.unscored == 0 {
		return invalid.Errorf("only %s: %s", wording.Count(len(p.rows), "row"), need)
	}
	remedy := "so fill the gaps"
	if p.incomplete > 0 && p.opts.mode() == ModeShared {
		remedy += ", remove the models that have them, or compare each pair on its own targets with CompareOptions.Pairwise"
	}
	return invalid.Errorf("%d of %d rows have the actual value and every model's forecast (%s): %s, %s", p.shared, p.table.Len(), p.gaps(), need, remedy)
}

// gaps says why targets were left out, beginning with the models that lack most.
func (p *panel) gaps() string {
	var causes []string
	for _, m := range slices.SortedStableFunc(slices.Values(p.models), func(a, b *entrant) int { return a.scored - b.scored }) {
		if m.scored < len(p.offered) && p.opts.mode() == ModeShared {
			causes = append(causes, fmt.Sprintf("%q lacks %d", m.name, len(p.offered)-m.scored))
		}
	}
	if len(causes) > 3 {
		causes = []string{wording.List(causes, "; ", 3)}
	}
	if p.unscored > 0 {
		causes = append(causes, fmt.Sprintf("%d that no model forecast, or whose actual value or loss is not known", p.unscored))
	}
	return strings.Join(causes, "; ")
}

// warnAboutRows says which targets are compared, and against what.
func (p *panel) warnAboutRows() {
	scored := len(p.offered)
	if left := p.table.Len() - p.repeated - len(p.rows); left > 0 {
		remedy := ""
		if 10*(scored-len(p.rows)) > scored {
			remedy = ". To use them, compare each pair on its own targets with CompareOptions.Pairwise, or leave out those models with TableOptions.Ignore"
		}
		p.warn("left_out", "left out for every model: %d of %d targets (%s)%s", left, p.table.Len(), p.gaps(), remedy)
	}
	if p.repeated > 0 {
		p.warn("repeated_targets", "left out as exact repeats: %s", wording.Count(p.repeated, "target"))
	}
	candidates := slices.DeleteFunc(p.names(), func(name string) bool { return !wording.NamesBaseline(name) })
	if p.baseline == nil && len(candidates) > 1 {
		p.warn("which_baseline", "%s are named like baselines: choose one with CompareOptions.Baseline", wording.Join(candidates, 3))
	}
	if p.baseline != nil && p.baseline.scored < scored && p.opts.mode() != ModeShared {
		p.warn("baseline_gaps", "the baseline lacks %s, and no model is measured against it there: "+
			"fill the gaps, or choose another with CompareOptions.Baseline", wording.Count(scored-p.baseline.scored, "target"))
	}
}

// suggestLog points out where a fifth of the periods, or of the series, hold most of the leader's loss.
func (c *Comparison) suggestLog(p *panel, d *design) {
	remedy := "score log(1 + x) with CompareOptions.Log"
	switch {
	case c.Log, len(c.Models) == 1, p.anyNegative, c.Kind != ComputedLosses && !p.suitsLog():
		return
	case c.Kind == ComputedLosses:
		remedy = "compute the losses on a log scale"
	}
	// With fewer targets in each, noise alone would single out a few.
	const leastTargets = 5
	var places []string
	describe := func(losses []float64, noun string) {
		if len(losses) < 10 || len(p.rows) < leastTargets*len(losses) {
			return
		}
		losses = slices.Sorted(slices.Values(losses))
		few := len(losses) / 5
		if share := sum(losses[len(losses)-few:]) / sum(losses); share > 0.5 {
			places = append(places, fmt.Sprintf("%s of %s hold %.0f%%", wording.Int(few), wording.Count(len(losses), noun), math.Floor(100*share)))
		}
	}
	var periods []float64
	for period, total := range p.models[0].totals.periods {
		if d.periods[period].hasTargets() {
			periods = append(periods, total)
		}
	}
	describe(periods, c.PeriodName)
	describe(p.models[0].totals.series, "series")
	if len(places) > 0 {
		p.warn("uneven_loss", "%s of the leader's loss: to weigh them more evenly, %s", strings.Join(places, " and "), remedy)
	}
}

// suitsLog reports whether the loss grows with the size of the values, and those have logarithms.
func (p *panel) suitsLog() bool {
	isAmount := slices.Contains([]Kind{"", Points, Quantiles, Samples}, p.table.Kind)
	isScaled := slices.Contains([]string{"smape", "mape", "mase"}, strings.ToLower(p.opts.Loss))
	return isAmount && !isScaled && !slices.ContainsFunc(p.table.Actual, isNegative)
}

// warnAboutLosses points out a mean loss that rests on one series or a few targets.
func (c *Comparison) warnAboutLosses(p *panel, d *design) {
	if c.Mode == ModeRelative {
		var names []string
		for _, s := range c.Models {
			if s.Missing > 0 {
				names = append(names, fmt.Sprintf("%s (%d)", s.Name, s.Missing))
			}
		}
		if len(names) > 0 {
			p.warn("missing_series", "series without a loss count as equal to the baseline: %s", wording.Join(names, 3))
		}
		return
	}
	spreads := make([]spread, len(p.models))
	p.eachModel(p.rows, func(i int) { spreads[i] = p.spreadOf(p.models[i]) })
	// One series stands out if it holds over half, and far more than its due.
	standsOut := func(s spread) bool { return c.Series > 1 && s.seriesShare > max(0.5, 1.8/float64(c.Series)) }
	if count(spreads, func(s spread) bool { return standsOut(s) && s.series == spreads[0].series }) == len(spreads) {
		least := slices.Min(each(spreads, func(s spread) float64 { return s.seriesShare }))
		p.warn("dominant_series", "series %q holds at least %.0f%% of every model's loss, so the ranking is mostly about it: "+
			"to let each series count alike, use CompareOptions.Relative", spreads[0].series, math.Floor(100*least))
		return
	}
	for i, s := range spreads {
		if standsOut(s) {
			c.Models[i].Note = fmt.Sprintf("series %q holds %.0f%% of its loss: see CompareOptions.Relative", s.series, 100*s.seriesShare)
		} else if c.Models[i].Targets >= 20 && s.topShare > 0.5 {
			c.Models[i].Note = fmt.Sprintf("%.0f%% of its loss is on %s", 100*s.topShare, wording.Count(s.top, "target"))
		}
	}
	c.suggestLog(p, d)
}

// A spread gives the shares of a model's loss that lie in its worst series and its top few targets.
type spread struct {
	series                string
	seriesShare, topShare float64
	top                   int
}

func (p *panel) spreadOf(m *entrant) (s spread) {
	// Five targets cannot hold half of the loss if no series holds a tenth.
	if !p.anyNegative && slices.Max(m.totals.series) < sum(m.totals.series)/10 {
		return s
	}
	s.top = min(max(m.scored/50, 1), 5)
	largest := make([]float64, s.top) // in ascending order
	var total float64
	for series := range runs(p.rows, bySeries) {
		var own float64
		for _, r := range series {
			loss := math.Abs(m.losses[r.index])
			if math.IsNaN(loss) {
				continue
			}
			own += loss
			if loss > largest[0] {
				largest[0] = loss
				slices.Sort(largest)
			}
		}
		total += own
		if own > s.seriesShare {
			s.series, s.seriesShare = p.seriesName(series[0]), own
		}
	}
	s.seriesShare, s.topShare = s.seriesShare/total, sum(largest)/total
	return s
}
