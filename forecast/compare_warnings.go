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
	var lacking []int
	for m, n := range p.scored {
		if n < p.shared+p.incomplete && p.opts.mode() == ModeShared {
			lacking = append(lacking, m)
		}
	}
	slices.SortFunc(lacking, func(a, b int) int {
		if p.scored[a] != p.scored[b] {
			return p.scored[a] - p.scored[b]
		}
		return strings.Compare(p.losses[a].Name, p.losses[b].Name)
	})
	var causes []string
	for _, m := range lacking {
		causes = append(causes, fmt.Sprintf("%q lacks %d", p.losses[m].Name, p.shared+p.incomplete-p.scored[m]))
	}
	if len(causes) > 3 {
		causes = []string{wording.List(causes, "; ", 3)}
	}
	if p.unscored > 0 {
		causes = append(causes, fmt.Sprintf("%d that no model forecast, or whose actual value or loss is not known", p.unscored))
	}
	return strings.Join(causes, "; ")
}

// rowWarnings are about which targets are compared.
func (p *panel) rowWarnings() (warnings []Warning) {
	add := func(code, format string, args ...any) {
		warnings = append(warnings, Warning{Code: code, Message: fmt.Sprintf(format, args...)})
	}
	scored := p.shared + p.incomplete
	if left := p.table.Len() - p.repeated - len(p.rows); left > 0 {
		remedy := ""
		if 10*(scored-len(p.rows)) > scored {
			remedy = ". To use them, compare each pair on its own targets with CompareOptions.Pairwise, or leave out those models with TableOptions.Ignore"
		}
		add("left_out", "left out for every model: %d of %d targets (%s)%s", left, p.table.Len(), p.gaps(), remedy)
	}
	if p.repeated > 0 {
		add("repeated_targets", "left out as exact repeats: %s", wording.Count(p.repeated, "target"))
	}
	candidates := slices.DeleteFunc(columnNames(p.losses), func(name string) bool { return !baselineWords.MatchString(name) })
	if p.baseline < 0 && len(candidates) > 1 {
		add("which_baseline", "%s are named like baselines: choose one with CompareOptions.Baseline", wording.Join(candidates, 3))
	}
	if p.baseline >= 0 && p.scored[p.baseline] < scored && p.opts.mode() != ModeShared {
		add("baseline_gaps", "the baseline lacks %s, and no model is measured against it there: "+
			"fill the gaps, or choose another with CompareOptions.Baseline", wording.Count(scored-p.scored[p.baseline], "target"))
	}
	return warnings
}

// warnAboutGaps says how many targets the winners skipped, and which of the charged models lost a win.
func (c *Comparison) warnAboutGaps(charged []string) {
	var winners, losers []string
	for _, s := range c.Models {
		switch gaps := fmt.Sprintf("%s skipped %s", s.Name, wording.Count(s.Skipped, "target")); {
		case s.Skipped == 0:
		case slices.Contains(charged, s.Name):
			losers = append(losers, gaps)
		case s.BeatsBaseline || s.Name == c.Best:
			winners = append(winners, gaps)
		}
	}
	if len(losers) > 0 {
		c.Warnings = append(c.Warnings, Warning{Code: "gaps", Message: "the charge for gaps alone costs a win: " + wording.List(losers, "; ", 3)})
	}
	if len(winners) > 0 {
		c.Warnings = append(c.Warnings, Warning{Code: "gaps", Message: "the verdict survives the charge for gaps: " + wording.List(winners, "; ", 3)})
	}
}

// suggestLog points out where a fifth of the periods, or of the series, hold most of the leader's loss.
func (c *Comparison) suggestLog(p *panel) {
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
		slices.Sort(losses)
		few := len(losses) / 5
		if share := sum(losses[len(losses)-few:]) / sum(losses); share > 0.5 {
			places = append(places, fmt.Sprintf("%s of %s hold %.0f%%", wording.Int(few), wording.Count(len(losses), noun), math.Floor(100*share)))
		}
	}
	leader := p.totalsOf(p.rows, p.ranking[0])
	describe(leader.periods, c.PeriodName)
	describe(leader.series, "series")
	if len(places) > 0 {
		c.Warnings = append(c.Warnings, Warning{Code: "uneven_loss", Message: fmt.Sprintf(
			"%s of the leader's loss: to weigh them more evenly, %s", strings.Join(places, " and "), remedy)})
	}
}

// suitsLog reports whether the loss grows with the size of the values, and those have logarithms.
func (p *panel) suitsLog() bool {
	isAmount := slices.Contains([]Kind{"", Points, Quantiles, Samples}, p.table.Kind)
	isScaled := slices.Contains([]string{"smape", "mape", "mase"}, strings.ToLower(p.opts.Loss))
	return isAmount && !isScaled && !slices.ContainsFunc(p.table.Actual, func(y float64) bool { return y < 0 })
}

// warnAboutLosses points out a mean loss that rests on one series or a few targets.
func (c *Comparison) warnAboutLosses(p *panel) {
	if c.Mode == ModeRelative {
		var names []string
		for _, model := range c.Models {
			if model.Missing > 0 {
				names = append(names, fmt.Sprintf("%s (%d)", model.Name, model.Missing))
			}
		}
		if len(names) > 0 {
			c.Warnings = append(c.Warnings, Warning{Code: "missing_series",
				Message: "series without a loss count as equal to the baseline: " + wording.Join(names, 3)})
		}
		return
	}
	// One series stands out if it holds over half, and far more than its due.
	bar := max(0.5, 1.8/float64(c.Series))
	least, ofAll := 1.0, map[string]int{}
	spreads := make([]spread, len(p.losses))
	p.eachModel(p.rows, func(m int) { spreads[m] = p.spreadOf(m) })
	for i := range c.Models {
		model, spread := &c.Models[i], spreads[p.ranking[i]]
		switch {
		case c.Series > 1 && spread.seriesShare > bar:
			model.Note = fmt.Sprintf("series %q holds %.0f%% of its loss: see CompareOptions.Relative", spread.series, 100*spread.seriesShare)
			least = min(least, spread.seriesShare)
			ofAll[spread.series]++
		case model.Targets >= 20 && spread.topShare > 0.5:
			model.Note = fmt.Sprintf("%.0f%% of its loss is on %s", 100*spread.topShare, wording.Count(spread.top, "target"))
		default:
			continue
		}
		if ofAll[spread.series] == len(c.Models) {
			c.Warnings = append(c.Warnings, Warning{Code: "dominant_series", Message: fmt.Sprintf(
				"series %q holds at least %.0f%% of every model's loss, so the ranking is mostly about it: "+
					"to let each series count alike, use CompareOptions.Relative", spread.series, math.Floor(100*least))})
			for i := range c.Models {
				c.Models[i].Note = ""
			}
			return
		}
	}
	c.suggestLog(p)
}

// A spread gives the shares of a model's loss that lie in its worst series and its top few targets.
type spread struct {
	series                string
	seriesShare, topShare float64
	top                   int
}

func (p *panel) spreadOf(model int) (s spread) {
	s.top = min(max(p.scored[model]/50, 1), 5)
	largest := make([]float64, s.top) // in ascending order
	var total float64
	for series := range runs(p.rows, bySeries) {
		var own float64
		for _, r := range series {
			loss := math.Abs(p.losses[model].Values[r.index])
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
			s.series, s.seriesShare = p.table.Series.At(int(series[0].index)), own
		}
	}
	s.seriesShare, s.topShare = s.seriesShare/total, sum(largest)/total
	return s
}
