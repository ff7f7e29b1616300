package forecast

import (
	"fmt"

	"github.com/holdout/holdout/internal/wording"
)

// conclude answers the three questions, from the tests alone.
func (c *Comparison) conclude(obstacle string) {
	leader := c.Models[0].Name
	var rivals []string
	winner := true
	for _, pair := range c.Pairs[:len(c.Models)-1] {
		winner = winner && pair.Significant
		beaten := c.Calibrated && pair.P < c.Alpha && pair.Difference < 0
		if !beaten {
			rivals = append(rivals, pair.Second)
		}
	}
	if winner {
		c.Winner = leader
	}
	c.listWinners()
	verb := "has"
	if c.Models[1].Rank == 1 {
		verb = "ties for"
	}
	lead := fmt.Sprintf("%s %s the %s", leader, verb, c.Mode.figure())
	if obstacle != "" {
		c.Summary = fmt.Sprintf("%s, but no winner can be named, as %s.", lead, obstacle)
		return
	}
	period := ""
	if c.Design == DesignOverTime {
		period = " over this period"
	}
	if len(rivals) == 0 {
		c.Best = leader
	}
	switch {
	case len(c.Models) == 2 && c.Best == c.Baseline:
		c.Summary = fmt.Sprintf("The baseline %s is better than %s%s.", leader, c.Models[1].Name, period)
	case len(c.Models) == 2 && c.Best != "":
		c.Summary = fmt.Sprintf("%s is better than the baseline %s%s.", leader, c.Baseline, period)
	case len(c.Models) == 2:
		c.Summary = fmt.Sprintf("%s, but is not shown to be better than %s.", lead, rivals[0])
	case c.Best == c.Baseline:
		c.Summary = fmt.Sprintf("The baseline %s is best%s.", leader, period)
	case c.Best != "":
		c.Summary = fmt.Sprintf("%s is best%s, and %s.", leader, period, c.whoBeatsTheBaseline())
	default:
		c.Summary = fmt.Sprintf("%s%s, but is not shown to be better than %s; %s.", lead, period, someOf(rivals, 2), c.whoBeatsTheBaseline())
	}
}

func (c *Comparison) listWinners() {
	c.BeatsBaseline = []string{}
	for _, model := range c.Models {
		if model.BeatsBaseline {
			c.BeatsBaseline = append(c.BeatsBaseline, model.Name)
		}
	}
}

// someOf names up to limit models, and fewer if their names are long.
func someOf(names []string, limit int) string {
	for ; limit > 0; limit-- {
		if text := wording.Join(names, limit); len(text) <= 120 || len(names) == 1 {
			return text
		}
	}
	return wording.Count(len(names), "model")
}

func (c *Comparison) whoBeatsTheBaseline() string {
	switch len(c.BeatsBaseline) {
	case 0:
		return "no model is shown to beat the baseline " + c.Baseline
	case 1:
		return c.BeatsBaseline[0] + " beats the baseline " + c.Baseline
	}
	return someOf(c.BeatsBaseline, 5) + " beat the baseline " + c.Baseline
}
