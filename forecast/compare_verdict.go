package forecast

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/wording"
)

// conclude answers the three questions, from the tests alone. The charged
// models are those that would beat the baseline, but for the charge for gaps.
func (c *Comparison) conclude(p *panel, obstacle string, charged []string) error {
	leader := &c.Models[0]
	winner, best, bestUncharged := true, true, true
	for _, pair := range c.Pairs[:len(c.Models)-1] {
		winner = winner && pair.Significant
		bestUncharged = bestUncharged && c.Calibrated && pair.P < c.Alpha && pair.Difference < 0
		best = best && bestUncharged && pair.ChargedP < c.Alpha
	}
	if winner {
		c.Winner = leader.Name
	}
	if best {
		c.Best = leader.Name
		// This rule and Holm's each favour a model falsely at most α/2 of the time, so either may decide.
		leader.BeatsBaseline = c.Baseline != "" && c.Baseline != leader.Name
		charged = slices.DeleteFunc(charged, func(name string) bool { return name == leader.Name })
	} else if bestUncharged {
		charged = append(charged, leader.Name)
	}
	c.listWinners()
	c.warnAboutGaps(charged)
	if err := c.giveVerdicts(); err != nil {
		return err
	}
	c.Summary = strings.TrimSpace(c.whoLeads(p) + " " + c.howSure(obstacle))
	return nil
}

func (c *Comparison) listWinners() {
	c.BeatsBaseline = []string{}
	for _, model := range c.Models {
		if model.BeatsBaseline {
			c.BeatsBaseline = append(c.BeatsBaseline, model.Name)
		}
	}
}

// whoLeads is the headline's first sentence. It measures the leader against the baseline, or else the runner-up.
func (c *Comparison) whoLeads(p *panel) string {
	rival := max(1, c.baselineIndex())
	leader, other := c.Models[0].Name, c.Models[rival].Name
	if leader == c.Baseline {
		leader = "The baseline " + leader
	} else if other == c.Baseline && !strings.Contains(strings.ToLower(other), "baseline") {
		other = "the baseline " + other
	}
	pair := c.pair(0, rival)
	verdict := cmp.Or(c.Models[0].AgainstBaseline, pair.Verdict)
	if c.Best != "" {
		verdict = VerdictBetter
	}
	relation := map[Verdict]string{VerdictBetter: "is better than", VerdictAhead: "is ahead of"}[verdict]
	margin, wins := c.pairMargin(p, rival), c.wins(pair)
	place := "leads " + wording.Count(len(c.Models), "model")
	switch {
	case len(c.Models) == 2 && relation != "":
		return fmt.Sprintf("%s %s %s: %s%s.", leader, relation, other, margin, wins)
	case c.Models[1].Rank == 1:
		return fmt.Sprintf("%s ties with %s for the %s.", leader, c.Models[1].Name, c.Mode.figure())
	case len(c.Models) == 2:
		return fmt.Sprintf("%s has %s than %s%s.", leader, margin, other, wins)
	case c.Best != "":
		return fmt.Sprintf("%s is the best of %s: %s than %s%s.", leader, wording.Count(len(c.Models), "model"), margin, other, wins)
	case c.Models[rival].Name != c.Baseline && len(c.Models) > fewModels:
		return fmt.Sprintf("%s %s, with %s than the median model and %s than %s.",
			leader, place, c.rankMargin(p, len(c.Models)/2), strings.TrimSuffix(c.rankMargin(p, 1), " loss"), other)
	case pair.Targets == 0:
		return fmt.Sprintf("%s %s, and shares no target with %s.", leader, place, other)
	case relation != "":
		return fmt.Sprintf("%s %s and %s %s: %s%s.", leader, place, relation, other, margin, wins)
	}
	return fmt.Sprintf("%s %s, with %s than %s%s.", leader, place, margin, other, wins)
}

// howSure is the headline's second sentence, if one is needed.
func (c *Comparison) howSure(obstacle string) string {
	leader, first := c.Models[0], c.Pairs[0]
	switch {
	case obstacle != "":
		return "No winner can be named, as " + obstacle + "."
	case len(c.Models) > 2:
		return c.countTheRest()
	case c.Best != "" || c.Models[1].Rank == 1:
		return ""
	case leader.AheadOf > 0:
		return "That may be a spell: its mean loss is not shown to be lower in general."
	case first.Skipped > 0:
		return "It skipped " + wording.Count(first.Skipped, "target") + ", which could explain that."
	case math.IsNaN(first.P):
		return "These data allow no test of that."
	}
	return "That could be chance."
}

func (c *Comparison) countTheRest() string {
	var clauses []string
	if c.Best == "" {
		clauses = append(clauses, c.leadersRecord())
	}
	if n := len(c.BeatsBaseline); n == 1 && !c.Models[0].BeatsBaseline {
		clauses = append(clauses, c.BeatsBaseline[0]+" beats the baseline")
	} else if n > 1 {
		clauses = append(clauses, wording.Count(n, "model")+" beat the baseline")
	}
	if len(clauses) == 0 {
		return ""
	}
	return strings.Join(clauses, "; ") + "."
}

func (c *Comparison) leadersRecord() string {
	leader, above, below := c.Models[0], "ahead of", "behind"
	if c.Design != DesignOverTime {
		above, below = "better than", "worse than"
	}
	if leader.AheadOf+leader.Behind == 0 {
		return "It is not shown to be " + above + " any rival"
	}
	record := fmt.Sprintf("It is %s %s of its %s", above, wording.Int(leader.AheadOf), wording.Count(len(c.Models)-1, "rival"))
	if leader.Behind > 0 {
		record += " and " + below + " " + wording.Int(leader.Behind)
	}
	return record + ", but not shown to be the best"
}

// pairMargin compares the leader's loss with a rival's, on the targets that the two are compared on.
func (c *Comparison) pairMargin(p *panel, rival int) string {
	if c.Mode != ModePairwise {
		return c.rankMargin(p, rival)
	}
	both := p.overlap(nil, p.rows, p.ranking[0], p.ranking[rival])
	own, _ := p.meanLoss(p.ranking[0], both)
	other, _ := p.meanLoss(p.ranking[rival], both)
	return lessLoss(own, other, true)
}

// rankMargin compares the figures that the leader and a rival are ranked by.
func (c *Comparison) rankMargin(p *panel, rival int) string {
	if c.Mode == ModeShared {
		return lessLoss(c.Models[0].MeanLoss, c.Models[rival].MeanLoss, !p.hasNegativeLoss(p.rows))
	}
	return lessLoss(c.Models[0].RelativeLoss, c.Models[rival].RelativeLoss, true)
}

// lessLoss is a phrase such as "31% less loss". It never rounds to 0% or 100%.
func lessLoss(own, other float64, hasRatio bool) string {
	direction := " less loss"
	if own > other {
		direction = " more loss"
	}
	if !hasRatio || other == 0 {
		return digits(math.Abs(own-other), 3) + direction
	}
	share := 100 * math.Abs(1-own/other)
	switch {
	case share < 1:
		return digits(share, 1) + "%" + direction
	case share > 99 && share < 100:
		return "over 99%" + direction
	}
	return fmt.Sprintf("%.0f%%%s", share, direction)
}

// wins is a clause such as ", lower in 25 of 27 weeks and 52 of 52 series", or empty.
func (c *Comparison) wins(pair PairTest) string {
	var counts []string
	if pair.Periods > 0 {
		counts = append(counts, wording.Int(pair.PeriodsWon)+" of "+wording.Count(pair.Periods, c.PeriodName))
	}
	if pair.Series > 1 {
		counts = append(counts, wording.Int(pair.SeriesWon)+" of "+wording.Count(pair.Series, "series"))
	}
	if len(counts) == 0 {
		return ""
	}
	return ", lower in " + strings.Join(counts, " and ")
}

// periodName goes by the median step between the periods, if no step is shorter than such a period.
func (p *panel) periodName() string {
	if p.inSteps() || len(p.periods) < 2 {
		return "period"
	}
	hours := make([]float64, len(p.periods)-1)
	for i := range hours {
		hours[i] = (p.periods[i+1] - p.periods[i]) / 3600
	}
	slices.Sort(hours)
	// A change of the clocks adds or takes away an hour.
	for _, span := range []struct {
		name        string
		least, most float64
	}{
		{"hour", 1, 1}, {"day", 23, 25}, {"week", 7*24 - 1, 7*24 + 1}, {"month", 28*24 - 1, 31*24 + 1},
		{"quarter", 89*24 - 1, 92*24 + 1}, {"year", 365 * 24, 366 * 24},
	} {
		if hours[0] >= span.least && hours[len(hours)/2] <= span.most {
			return span.name
		}
	}
	return "period"
}
