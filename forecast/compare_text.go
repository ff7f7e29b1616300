package forecast

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
)

// WriteText writes the summary, the ranking, the tests of the pairs and the
// warnings for a terminal. Control characters in names are written as escapes.
func (c *Comparison) WriteText(w io.Writer) error {
	var ranking report.Section
	ranking.Summarize(c.rankingTable(), c.pairTable(), report.Paragraph(fmt.Sprintf("Compared on %d of %d targets in %d series; skill is against %s. %s %s",
		c.Shared, c.Targets, c.Series, c.Baseline, c.testNote(), c.Independence)), report.NewWarnings(c.Warnings).Rest())
	ranking.Title = "Ranking"
	return report.Document{Verdict: report.Verdict{Headline: c.Summary}, Sections: []report.Section{ranking}}.WriteText(w)
}

func (c *Comparison) testNote() string {
	switch {
	case !c.Calibrated:
		return "The p-values are not calibrated, and decide nothing."
	case c.Design == DesignOverTime:
		return fmt.Sprintf("A model is better when the larger of the Diebold–Mariano and cosine p-values, after Holm's correction, is under %v.", c.Alpha)
	}
	return fmt.Sprintf("A model is better when the t-test's p-value, after Holm's correction, is under %v.", c.Alpha)
}

func (c *Comparison) rankingTable() report.Table {
	table := report.Table{Labels: 2, Header: []string{
		"rank", "model", "mean " + strings.ReplaceAll(c.Loss, "_", " "), "skill", report.Confidence(1-c.Alpha) + " interval", "coverage", "may be best"}}
	for _, m := range c.Models {
		skill, interval := report.SignedPercent(m.Skill), report.Undefined
		if m.Name == c.Baseline {
			skill = "baseline"
		} else if !math.IsNaN(m.SkillLow) {
			interval = report.SignedPercent(m.SkillLow) + " to " + report.SignedPercent(m.SkillHigh)
		}
		table.Add(strconv.Itoa(m.Rank), m.Name, fmt.Sprintf("%.5g", m.MeanLoss), skill, interval, report.Percent(m.Coverage), wording.YesNo(m.InSet))
	}
	return table
}

func (c *Comparison) pairTable() report.Table {
	table := report.Table{Labels: 2, Header: []string{"model", "against", "difference", "plain p", "cosine p", "Holm p", "better"}}
	for _, t := range c.Pairs {
		verdict := "not shown"
		if t.Significant {
			verdict = "yes"
		} else if !c.Calibrated || math.IsNaN(t.P) {
			verdict = "untestable"
		}
		table.Add(t.First, t.Second, fmt.Sprintf("%.4g", t.Difference), report.P(t.PlainP, c.Alpha), report.P(t.CosineP, c.Alpha), report.P(t.AdjustedP, c.Alpha), verdict)
	}
	return table
}
