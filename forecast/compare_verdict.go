package forecast

import (
	"fmt"
	"slices"

	"github.com/holdout/holdout/internal/wording"
)

// conclude answers the three questions, from the tests alone. The charged
// models are those that would beat the baseline, but for the charge for gaps.
func (c *Comparison) conclude(obstacle string, charged []string) {
	leader := &c.Models[0]
	var rivals []string
	winner, bestUncharged := true, true
	for _, pair := range c.Pairs[:len(c.Models)-1] {
		winner = winner && pair.Significant
		ahead := c.Calibrated && pair.P < c.Alpha && pair.Difference < 0
		bestUncharged = bestUncharged && ahead
		if !ahead || pair.ChargedP >= c.Alpha {
			rivals = append(rivals, pair.Second)
		}
	}
	if winner {
		c.Winner = leader.Name
	}
	if len(rivals) == 0 {
		c.Best = leader.Name
		// This rule and Holm's each favour a model falsely at most α/2 of the time, so either may decide.
		leader.BeatsBaseline = c.Baseline != "" && c.Baseline != leader.Name
		charged = slices.DeleteFunc(charged, func(name string) bool { return name == leader.Name })
	} else if bestUncharged {
		charged = append(charged, leader.Name)
	}
	c.listWinners()
	c.Summary = c.sentence(obstacle, rivals) + c.aboutGaps(charged)
}

func (c *Comparison) sentence(obstacle string, rivals []string) string {
	leader, second := c.Models[0].Name, c.Models[1].Name
	verb := "has"
	if c.Models[1].Rank == 1 {
		verb = "ties for"
	}
	lead := fmt.Sprintf("%s %s the %s", leader, verb, c.Mode.figure())
	period := ""
	if c.Design == DesignOverTime {
		period = " over this period"
	}
	if leader == c.Baseline {
		leader = "The baseline " + leader
	} else if second == c.Baseline {
		second = "the baseline " + second
	}
	switch {
	case obstacle != "":
		return fmt.Sprintf("%s, but no winner can be named, as %s.", lead, obstacle)
	case len(c.Models) == 2 && c.Best != "":
		return fmt.Sprintf("%s is better than %s%s.", leader, second, period)
	case len(c.Models) == 2:
		return fmt.Sprintf("%s, but is not shown to be better than %s.", lead, rivals[0])
	case c.Best != "" && len(c.BeatsBaseline) == 0:
		return fmt.Sprintf("%s is best%s.", leader, period)
	case c.Best != "":
		return fmt.Sprintf("%s is best%s, and %s.", leader, period, c.whoBeatsTheBaseline())
	case c.Baseline == "":
		return fmt.Sprintf("%s%s, but is not shown to be better than %s.", lead, period, someOf(rivals, 2))
	}
	return fmt.Sprintf("%s%s, but is not shown to be better than %s; %s.", lead, period, someOf(rivals, 2), c.whoBeatsTheBaseline())
}

// aboutGaps says how many targets the winners skipped, and who lost a win to the charge.
func (c *Comparison) aboutGaps(charged []string) (text string) {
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
		text += " The charge for gaps alone costs a win: " + wording.List(losers, "; ", 3) + "."
	}
	if len(winners) > 0 {
		text += " The verdict survives the charge for gaps: " + wording.List(winners, "; ", 3) + "."
	}
	return text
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
