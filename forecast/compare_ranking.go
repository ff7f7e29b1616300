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

// A field is a column of a table with a row for each model.
type field struct {
	name string
	of   func(Standing) string
}

func (c *Comparison) modelTable(labels int, fields []field) report.Tabular {
	table := report.Tabular{Labels: labels}
	for _, f := range fields {
		table.Header = append(table.Header, f.name)
	}
	for _, model := range c.Models {
		var cells []string
		for _, f := range fields {
			cells = append(cells, f.of(model))
		}
		table.Add(cells...)
	}
	return table
}

var modelField = field{"model", func(s Standing) string { return s.Name }}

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
	unlessBaseline := func(instead string, of func(Standing) string) func(Standing) string {
		return func(s Standing) string {
			if s.Name == c.Baseline {
				return instead
			}
			return of(s)
		}
	}
	fields := []field{{"rank", func(s Standing) string { return strconv.Itoa(s.Rank) }}, modelField}
	if c.Mode == ModePairwise {
		fields = append(fields, field{"relative", func(s Standing) string { return report.Fixed(s.RelativeLoss, 3) }})
	}
	fields = append(fields, field{"mean " + c.lossName(), func(s Standing) string { return digits(s.MeanLoss, 5) }})
	hasBaseline := c.Baseline != ""
	if hasBaseline {
		fields = append(fields, field{"skill", unlessBaseline("baseline", func(s Standing) string { return percent(s.Skill) })})
	}
	if c.Monitor != nil {
		fields = append(fields, field{"against the baseline", c.monitorVerdict})
	} else if c.Calibrated && hasBaseline {
		fields = append(fields, field{report.Confidence(1-c.Alpha) + " interval", unlessBaseline("", func(s Standing) string {
			if math.IsNaN(s.SkillLow) {
				return report.Undefined
			}
			return percent(s.SkillLow) + " to " + percent(s.SkillHigh)
		})})
	}
	if c.Mode == ModeRelative {
		fields = append(fields, field{"win rate", func(s Standing) string { return report.Percent(s.WinRate) }})
	}
	if c.Incomplete > 0 {
		fields = append(fields, field{"submitted", func(s Standing) string { return report.Percent(s.Coverage) }})
	}
	if c.hasSkips() {
		fields = append(fields, field{"skipped", func(s Standing) string { return wording.Int(s.Skipped) }})
	}
	tested := c.Calibrated && c.Monitor == nil
	if tested && hasBaseline {
		fields = append(fields, field{"against baseline", unlessBaseline("", func(s Standing) string {
			// A stored comparison may lack AgainstBaseline.
			return cmp.Or(s.AgainstBaseline, c.strictVerdict(s)).label(s.BaselineP)
		})})
	}
	if len(c.Models) > 2 && slices.ContainsFunc(c.Models, func(s Standing) bool { return s.AheadOf > 0 }) {
		fields = append(fields,
			field{"ahead of", func(s Standing) string { return wording.Int(s.AheadOf) }},
			field{"behind", func(s Standing) string { return wording.Int(s.Behind) }})
	}
	table := c.modelTable(2, fields)
	for i, model := range c.Models {
		if model.Note != "" {
			table.Rows[i][1] += " *"
			table.Notes = append(table.Notes, "* "+model.Name+": "+model.Note+".")
		}
	}
	if len(table.Notes) > fewModels {
		table.Notes = append(table.Notes[:fewModels-1], "* The JSON results have the other notes.")
	}
	if b := c.baselineIndex(); b >= 0 && c.Models[b].Behind > c.countAheadOfBaseline() {
		table.Notes = append(table.Notes, fmt.Sprintf("Taken pair by pair, as in the last two columns, the baseline is behind %s. "+
			"The verdict against the baseline also allows for trying %s.",
			wording.Count(c.Models[b].Behind, "model"), wording.Int(len(c.Models)-1)))
	}
	return table
}

func (c *Comparison) countAheadOfBaseline() (n int) {
	for _, s := range c.Models {
		if s.AgainstBaseline == VerdictBetter || s.AgainstBaseline == VerdictAhead {
			n++
		}
	}
	return n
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
	table := report.Tabular{Title: "Tests of the pairs", Labels: 2,
		Header: []string{"model", "against", "difference", "interval", "plain p", "cosine p", "skew p", "Holm p"}}
	pairs := c.Pairs
	if len(pairs) > mostListedPairs {
		table.Title, pairs = "Tests of the leader; tables/pairs.csv has all pairs", pairs[:len(c.Models)-1]
	}
	overTime := hasPeriodCounts(pairs)
	if overTime {
		table.Header = append(table.Header, c.PeriodName+"s won", "ahead p")
	}
	table.Header = append(table.Header, "verdict")
	var notes []string
	if slices.ContainsFunc(pairs, func(t PairTest) bool { return t.Skipped > 0 }) {
		notes = []string{"Holm's p and the ahead p include the charge for the targets that the model with the lower loss skipped."}
	}
	for _, t := range pairs {
		interval, verdict := report.Undefined, "untestable"
		if !math.IsNaN(t.Low) {
			interval = digits(t.Low, 3) + " to " + digits(t.High, 3)
		}
		if c.Calibrated {
			verdict = t.Verdict.label(t.P)
		}
		if t.Second == c.Baseline && !t.Significant && slices.Contains(c.BeatsBaseline, t.First) {
			table.Notes = []string{"Holm's correction is over all pairs here. Against the baseline it is over the baseline's pairs alone, " +
				"and the best model needs none."}
		}
		cells := []string{t.First, t.Second, digits(t.Difference, 4), interval,
			report.P(t.PlainP, c.Alpha), report.P(t.CosineP, c.Alpha), report.P(t.SkewP, c.Alpha), report.P(t.AdjustedP, c.Alpha)}
		if overTime {
			cells = append(cells, wording.Int(t.PeriodsWon)+" of "+wording.Int(t.Periods), report.P(t.AheadP, c.Alpha))
		}
		table.Add(append(cells, verdict)...)
	}
	table.Notes = append(table.Notes, notes...)
	return table
}
