package forecast

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/stats"
)

// A columnar builds a table of the report a column at a time, with a row for each item.
type columnar[T any] struct {
	report.Tabular
	items []T
}

func newColumnar[T any](items []T, labels int) *columnar[T] {
	return &columnar[T]{report.Tabular{Labels: labels, Rows: make([][]string, len(items))}, items}
}

func (t *columnar[T]) column(name string, cell func(T) string) {
	t.Header = append(t.Header, name)
	for i, item := range t.items {
		t.Rows[i] = append(t.Rows[i], cell(item))
	}
}

func (t *columnar[T]) note(text string) { t.Notes = append(t.Notes, text) }

func (s Standing) name() string { return s.Name }

func digits(x float64, n int) string {
	if math.IsNaN(x) {
		return report.Undefined
	} else if size := math.Abs(x); size >= math.Pow10(n) && size < 1e7 {
		return report.Fixed(x, 0)
	}
	return strconv.FormatFloat(x, 'g', n, 64)
}

func percent(skill float64) string {
	if skill <= -100 {
		return "<-9999%"
	}
	return report.SignedPercent(skill)
}

func (c *Comparison) rankingTable() report.Tabular {
	t := newColumnar(c.Models, 2)
	againstBaseline := func(name, ofBaseline string, cell func(Standing) string) {
		if b := c.baselineIndex(); b >= 0 {
			t.column(name, cell)
			t.Rows[b][len(t.Header)-1] = ofBaseline
		}
	}
	t.column("rank", func(s Standing) string { return strconv.Itoa(s.Rank) })
	t.column("model", Standing.name)
	if c.Mode == ModePairwise {
		t.column("relative", func(s Standing) string { return report.Fixed(s.RelativeLoss, 3) })
	}
	t.column("mean "+c.lossName(), func(s Standing) string { return digits(s.MeanLoss, 5) })
	againstBaseline("skill", "baseline", func(s Standing) string { return percent(s.Skill) })
	if c.Monitor != nil {
		t.column("against the baseline", c.monitorVerdict)
	} else if c.Calibrated {
		againstBaseline(report.Confidence(1-c.Alpha)+" interval", "", func(s Standing) string { return between(s.SkillLow, s.SkillHigh, percent) })
	}
	if c.Mode == ModeRelative {
		t.column("win rate", func(s Standing) string { return report.Percent(s.WinRate) })
	}
	if c.Incomplete > 0 {
		t.column("submitted", func(s Standing) string { return report.Percent(s.Coverage) })
	}
	if c.hasSkips() {
		t.column("skipped", func(s Standing) string { return wording.Int(s.Skipped) })
	}
	if c.Calibrated && c.Monitor == nil {
		// A stored comparison may lack AgainstBaseline.
		againstBaseline("against baseline", "", func(s Standing) string { return cmp.Or(s.AgainstBaseline, c.strictVerdict(s)).label(s.BaselineP) })
	}
	if len(c.Models) > 2 && slices.ContainsFunc(c.Models, func(s Standing) bool { return s.AheadOf > 0 }) {
		t.column("ahead of", func(s Standing) string { return wording.Int(s.AheadOf) })
		t.column("behind", func(s Standing) string { return wording.Int(s.Behind) })
	}
	for i, s := range c.Models {
		if s.Note != "" {
			t.Rows[i][1] += " *"
			t.note("* " + s.Name + ": " + s.Note + ".")
		}
	}
	if len(t.Notes) > fewModels {
		t.Notes = append(t.Notes[:fewModels-1], "* The JSON results have the other notes.")
	}
	ahead := count(c.Models, func(s Standing) bool { return s.AgainstBaseline == VerdictBetter || s.AgainstBaseline == VerdictAhead })
	if b := c.baselineIndex(); b >= 0 && c.Models[b].Behind > ahead {
		t.note(fmt.Sprintf("Taken pair by pair, as in the last two columns, the baseline is behind %s. "+
			"The verdict against the baseline also allows for trying %s.", wording.Count(c.Models[b].Behind, "model"), wording.Int(len(c.Models)-1)))
	}
	return t.Tabular
}

func between(low, high float64, write func(float64) string) string {
	if math.IsNaN(low) {
		return report.Undefined
	}
	return write(low) + " to " + write(high)
}

func (c *Comparison) monitorVerdict(s Standing) string {
	for _, challenger := range c.Monitor.Challengers {
		switch r := challenger.Result; {
		case challenger.Name != s.Name:
		case r.Winner == "":
			return "no verdict yet"
		case s.BeatsBaseline:
			return "better, after " + wording.Count(r.DecidedAt, "period")
		case r.Winner == stats.Challenger:
			return "was better, but has fallen behind"
		default:
			return "worse, after " + wording.Count(r.DecidedAt, "period")
		}
	}
	return ""
}

// label takes the p-value of the mean loss, which is NaN if there was no test.
func (v Verdict) label(p float64) string {
	switch {
	case v != VerdictNotShown:
		return string(v)
	case math.IsNaN(p):
		return "untestable"
	}
	return "not shown"
}

// mostListedPairs keeps the page small: 30 models have 435.
const mostListedPairs = 435

func (c *Comparison) pairTable() report.Tabular {
	title, pairs := "Tests of the pairs", c.Pairs
	if len(pairs) > mostListedPairs {
		title, pairs = "Tests of the leader; tables/pairs.csv has all pairs", pairs[:len(c.Models)-1]
	}
	t := newColumnar(pairs, 2)
	t.Title = title
	t.column("model", func(p PairTest) string { return p.First })
	t.column("against", func(p PairTest) string { return p.Second })
	t.column("difference", func(p PairTest) string { return digits(p.Difference, 4) })
	t.column("interval", func(p PairTest) string { return between(p.Low, p.High, func(x float64) string { return digits(x, 3) }) })
	t.column("plain p", func(p PairTest) string { return report.P(p.PlainP, c.Alpha) })
	t.column("cosine p", func(p PairTest) string { return report.P(p.CosineP, c.Alpha) })
	t.column("skew p", func(p PairTest) string { return report.P(p.SkewP, c.Alpha) })
	t.column("Holm p", func(p PairTest) string { return report.P(p.AdjustedP, c.Alpha) })
	if hasPeriodCounts(pairs) {
		t.column(c.PeriodName+"s won", PairTest.periodsWon)
		t.column("ahead p", func(p PairTest) string { return report.P(p.AheadP, c.Alpha) })
	}
	t.column("verdict", func(p PairTest) string {
		if !c.Calibrated {
			return "untestable"
		}
		return p.Verdict.label(p.P)
	})
	winsOnlyThere := func(p PairTest) bool {
		return p.Second == c.Baseline && !p.Significant && slices.Contains(c.BeatsBaseline, p.First)
	}
	if slices.ContainsFunc(pairs, winsOnlyThere) {
		t.note("Holm's correction is over all pairs here. Against the baseline it is over the baseline's pairs alone, and the best model needs none.")
	}
	if slices.ContainsFunc(pairs, func(p PairTest) bool { return p.Skipped > 0 }) {
		t.note("Holm's p and the ahead p include the charge for the targets that the model with the lower loss skipped.")
	}
	return t.Tabular
}

func (t PairTest) periodsWon() string {
	return wording.Int(t.PeriodsWon) + " of " + wording.Int(t.Periods)
}

func (c *Comparison) hasMetrics() bool {
	return !slices.ContainsFunc(c.Models, func(s Standing) bool { return s.Metrics == nil })
}

func (c *Comparison) hasQuantiles() bool {
	return !slices.ContainsFunc(c.Models, func(s Standing) bool { return s.Quantiles == nil })
}

// companionTable has the figures that stand beside the loss. It is empty for computed losses.
func (c *Comparison) companionTable() report.Tabular {
	t := newColumnar(c.Models, 1)
	figure := func(name string, of func(Standing) float64) {
		t.column(name, func(s Standing) string { return digits(of(s), 4) })
	}
	share := func(name string, of func(Standing) float64) {
		if !math.IsNaN(of(c.Models[0])) {
			t.column(name, func(s Standing) string { return report.Percent(of(s)) })
		}
	}
	t.column("model", Standing.name)
	switch {
	case c.hasMetrics():
		figure("MAE", func(s Standing) float64 { return s.Metrics.MAE })
		figure("RMSE", func(s Standing) float64 { return s.Metrics.RMSE })
		t.column("WAPE", func(s Standing) string { return report.Percent(s.Metrics.WAPE / 100) })
		if c.Mode != ModeShared && c.Incomplete > 0 {
			t.note("Each model's figures are on its own targets.")
		}
		if c.Season > 0 {
			t.column("sMAPE", func(s Standing) string { return report.Fixed(s.Metrics.SMAPE, 3) })
			t.column("MASE", func(s Standing) string { return report.Fixed(s.Metrics.MASE, 3) })
			t.note("MASE is scaled by the changes over " + wording.Count(c.Season, "step") + ", up to each forecast's origin.")
			if n := slices.Max(each(c.Models, func(s Standing) int { return s.Metrics.MASEUndefined })); n > 0 {
				t.note("It leaves out up to " + wording.Count(n, "target") + " with no such change.")
			}
		}
	case c.hasQuantiles():
		if !math.IsNaN(c.Models[0].Quantiles.Dispersion) {
			figure("dispersion", func(s Standing) float64 { return s.Quantiles.Dispersion })
			figure("over", func(s Standing) float64 { return s.Quantiles.Overprediction })
			figure("under", func(s Standing) float64 { return s.Quantiles.Underprediction })
		}
		figure("median's error", func(s Standing) float64 { return s.Quantiles.MedianAbsoluteError })
		share("50% coverage", func(s Standing) float64 { return s.Quantiles.Coverage50 })
		share("95% coverage", func(s Standing) float64 { return s.Quantiles.Coverage95 })
	case !slices.ContainsFunc(c.Models, func(s Standing) bool { return s.CORP == nil }):
		figure("miscalibration", func(s Standing) float64 { return s.CORP.Miscalibration })
		figure("discrimination", func(s Standing) float64 { return s.CORP.Discrimination })
		figure("uncertainty", func(s Standing) float64 { return s.CORP.Uncertainty })
	default:
		return report.Tabular{}
	}
	if !math.IsNaN(c.Models[0].Bias) {
		t.column("bias", func(s Standing) string { return digits(s.Bias, 3) })
	}
	if len(c.Models) > mostCharted {
		t.Title = "Each model"
	}
	return t.Tabular
}
