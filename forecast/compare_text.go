package forecast

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/holdout/holdout/internal/plaintext"
	"github.com/holdout/holdout/internal/wording"
)

// conclude words the summary from the adjusted tests alone.
func (c *Comparison) conclude(obstacle string) {
	best := c.Models[0].Name
	var beaten, rivals []string
	for _, pair := range c.Pairs[:len(c.Models)-1] {
		if pair.Significant {
			beaten = append(beaten, pair.Second)
		} else {
			rivals = append(rivals, pair.Second)
		}
	}
	lead := best + " has the lowest mean loss"
	if c.Models[1].Rank == 1 {
		lead = best + " ties for the lowest mean loss"
	}
	switch {
	case obstacle != "":
		c.Summary = fmt.Sprintf("%s, but no winner can be named, as %s.", lead, obstacle)
	case len(rivals) == 0:
		c.Winner, c.Summary = best, fmt.Sprintf("%s is better than %s.", best, wording.Join(beaten, 5))
	case len(beaten) == 0:
		c.Summary = fmt.Sprintf("%s, but is not shown to be better than %s.", lead, wording.Join(rivals, 5))
	default:
		c.Summary = fmt.Sprintf("%s and is better than %s, but is not shown to be better than %s.", lead, wording.Join(beaten, 5), wording.Join(rivals, 5))
	}
}

// WriteText writes the summary, the ranking, the tests of the pairs and the
// warnings for a terminal. Control characters in names are written as escapes.
func (c *Comparison) WriteText(w io.Writer) error {
	var page strings.Builder
	page.WriteString(plaintext.Terminal(c.Summary) + "\n\n")
	writeTable(&page, c.rankingTable())
	writeTable(&page, c.pairTable())
	writeParagraph(&page, fmt.Sprintf("Compared on %d of %d targets in %d series; skill is against %s. %s",
		c.Shared, c.Targets, c.Series, c.Baseline, c.testNote()))
	writeParagraph(&page, c.Independence)
	for _, warning := range c.Warnings {
		writeParagraph(&page, "Note: "+warning.Message+".")
	}
	_, err := io.WriteString(w, strings.TrimSuffix(page.String(), "\n"))
	return err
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

func (c *Comparison) rankingTable() [][]string {
	confidence := strconv.FormatFloat(100*(1-c.Alpha), 'g', 6, 64)
	table := [][]string{{"rank", "model", "mean " + strings.ReplaceAll(c.Loss, "_", " "), "skill", confidence + "% interval", "coverage", "may be best"}}
	for _, m := range c.Models {
		interval := undefined
		if !math.IsNaN(m.SkillLow) {
			interval = formatSkill(m.SkillLow) + " to " + formatSkill(m.SkillHigh)
		}
		skill := formatSkill(m.Skill)
		if m.Name == c.Baseline {
			skill = "baseline"
		}
		// Rounding down keeps a model with gaps from showing 100%.
		coverage := fmt.Sprintf("%.4g%%", math.Floor(1000*m.Coverage+1e-9)/10)
		table = append(table, []string{strconv.Itoa(m.Rank), m.Name, fmt.Sprintf("%.5g", m.MeanLoss), skill, interval, coverage, wording.YesNo(m.InSet)})
	}
	return table
}

func (c *Comparison) pairTable() [][]string {
	header := []string{"model", "against", "difference", "p"}
	if c.Design == DesignOverTime {
		header = []string{"model", "against", "difference", "DM p", "cosine p"}
	}
	table := [][]string{append(header, "Holm p", "better")}
	for _, t := range c.Pairs {
		cells := []string{t.First, t.Second, fmt.Sprintf("%.4g", t.Difference), formatP(t.PlainP)}
		if c.Design == DesignOverTime {
			cells = append(cells, formatP(t.CosineP))
		}
		verdict := "not shown"
		if t.Significant {
			verdict = "yes"
		} else if !c.Calibrated || math.IsNaN(t.P) {
			verdict = "untestable"
		}
		table = append(table, append(cells, formatP(t.AdjustedP), verdict))
	}
	return table
}

const undefined = "-"

func formatSkill(skill float64) string {
	switch {
	case math.IsNaN(skill):
		return undefined
	case skill <= -100:
		return "<-9999%"
	}
	return fmt.Sprintf("%+.1f%%", 100*skill)
}

func formatP(p float64) string {
	switch {
	case math.IsNaN(p):
		return undefined
	case p < 0.0001:
		return "<0.0001"
	}
	return fmt.Sprintf("%.4f", p)
}

func writeTable(page *strings.Builder, table [][]string) {
	columns := tabwriter.NewWriter(page, 0, 0, 2, ' ', 0)
	for _, cells := range table {
		for i, cell := range cells {
			cells[i] = plaintext.Terminal(cell)
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	columns.Flush() // a strings.Builder does not fail
	page.WriteByte('\n')
}

func writeParagraph(page *strings.Builder, text string) {
	const width = 88
	column := 0
	for word := range strings.SplitSeq(plaintext.Terminal(text), " ") {
		if column > 0 && column+len(word) >= width {
			page.WriteByte('\n')
			column = 0
		} else if column > 0 {
			page.WriteByte(' ')
			column++
		}
		page.WriteString(word)
		column += len(word)
	}
	page.WriteString("\n\n")
}
