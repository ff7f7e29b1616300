package pwm

import (
	"context"
	"math"
	"slices"

	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
)

var protocolTiers = []string{"L0", "L1", "L2", "L3", "L4", "L5"}

// A TierSkill is the mean skill of the systems of one evidence tier, on the
// instances that all systems share. A mean, unlike the best, is not chosen on
// the outcomes. It reflects the tier's models as well as its evidence.
type TierSkill struct {
	EvidenceTier string `json:"evidence_tier"`
	Systems      int    `json:"n_systems"`
	// R2 is the skill against R2, at the leaderboard's Confidence.
	R2 Interval `json:"r2"`
	// Step is the gain over the tier before, and NaN for the first. The
	// intervals of all the steps hold at once at that confidence.
	Step Interval `json:"step"`
}

func (p *panel) compareTiers(ctx context.Context, cards []*scorecard, isShared func(row int32) bool) ([]TierSkill, error) {
	var tiers []TierSkill
	var members [][]*scorecard
	for _, tier := range protocolTiers {
		own := slices.DeleteFunc(slices.Clone(cards), func(card *scorecard) bool { return card.id.EvidenceTier != tier })
		if len(own) > 0 {
			tiers = append(tiers, TierSkill{EvidenceTier: tier, Systems: len(own)})
			members = append(members, own)
		}
	}
	if len(tiers) < 2 {
		return nil, nil
	}
	before := new(scorecard)
	for i := range tiers {
		mean := p.meanCard(members[i], isShared)
		_, r2, _ := p.compareWithBaselines(mean)
		step := p.compare(mean, before)
		before = mean
		var err error
		if tiers[i].R2, err = r2.interval(ctx, p.opts.Alpha); err != nil {
			return nil, err
		}
		if tiers[i].Step, err = step.interval(ctx, p.opts.Alpha/float64(len(tiers)-1)); err != nil {
			return nil, err
		}
	}
	return tiers, nil
}

// meanCard returns a card of the shared instances, with the mean of the cards' losses.
func (p *panel) meanCard(cards []*scorecard, isShared func(row int32) bool) *scorecard {
	losses := make([]float64, len(p.rows))
	for _, card := range cards {
		for _, s := range card.scored {
			losses[s.row] += s.loss / float64(len(cards))
		}
	}
	mean := new(scorecard)
	for row := range int32(len(losses)) {
		if isShared(row) {
			mean.scored = append(mean.scored, scoredForecast{loss: losses[row], row: row})
			mean.horizon = max(mean.horizon, p.horizon(row))
		}
	}
	return mean
}

func (b reporter) tiers() report.Section {
	s := report.Section{Title: "Skill by evidence tier"}
	board := b.Leaderboard
	if len(board.Tiers) == 0 {
		return s
	}
	level := report.Confidence(board.Confidence)
	t := report.Tabular{Labels: 1, Header: []string{"Tier", "Systems", "Skill over R2", level + " interval", "Step from the tier before", "Its interval"}}
	for _, tier := range board.Tiers {
		step, interval := "", ""
		if !math.IsNaN(tier.Step.Bits) {
			step, interval = report.Signed(tier.Step.Bits, 3), report.Interval(tier.Step.Low, tier.Step.High, 3)
		}
		t.Add(tier.EvidenceTier, wording.Int(tier.Systems), report.Signed(tier.R2.Bits, 3), report.Interval(tier.R2.Low, tier.R2.High, 3), step, interval)
	}
	s.Summarize(t)
	s.Add(report.Caveats{"A tier's skill is the mean of its systems', on the instances that all systems forecast. The steps' intervals hold at once with " +
		level + " confidence. A step measures the evidence alone only if both tiers have the same models."})
	return s
}

func tidyTier(t *report.Tidy, tier TierSkill) {
	t.Text("evidence_tier", tier.EvidenceTier)
	t.Int("n_systems", tier.Systems)
	tier.R2.tidy(t)
	tier.Step.tidyEnds(t, "step_")
}
