package forecast

import (
	"math"
	"slices"

	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/stats"
)

func (c *Comparison) measureSkill(pooled [][]float64, negativeLosses bool) error {
	b := slices.IndexFunc(c.Models, func(s Standing) bool { return s.Name == c.Baseline })
	reference := c.Models[b].MeanLoss
	if negativeLosses || reference == 0 {
		reference = math.NaN()
		c.Warnings = append(c.Warnings, Warning{Code: "no_skill",
			Message: "skill is a ratio, and is undefined when a loss is negative or the baseline's is zero: read the differences of the pairs"})
	}
	var unbounded []string
	for m := range c.Models {
		model := &c.Models[m]
		r := model.MeanLoss / reference
		model.Skill, model.SkillLow, model.SkillHigh = 1-r, math.NaN(), math.NaN()
		if m == b || !c.Calibrated || r == 0 || !isFinite(r) {
			continue
		}
		low, high, err := c.ratioBounds(pooled[m], scaled(pooled[b], r), model.MeanLoss)
		if err != nil {
			return err
		}
		if model.SkillLow, model.SkillHigh = 1-r*high, 1-r*low; math.IsNaN(low) {
			unbounded = append(unbounded, model.Name)
		}
	}
	if len(unbounded) > 0 {
		c.Warnings = append(c.Warnings, Warning{Code: "unbounded_skill",
			Message: "the data give no interval for the skill of " + wording.Join(unbounded, 5) + ": it needs more units, or units of more even size"})
	}
	return nil
}

// ratioBounds returns the range of k for which the tests accept that first
// and k·second, which both have the given mean, have the same expectation.
// This is Fieller's method. The delta method is far too narrow when a few
// units hold most of the loss.
func (c *Comparison) ratioBounds(first, second []float64, mean float64) (low, high float64, err error) {
	test, err := c.testDifference(first, second)
	if err != nil || math.IsNaN(test.p) {
		return math.NaN(), math.NaN(), err
	}
	low, high = 1, 1
	for _, settings := range test.settings {
		// The squared margin is quadratic in k, so three values determine it.
		var squared [3]float64
		for k := range squared {
			result, err := stats.DieboldMariano(first, scaled(second, float64(k)), settings)
			if err != nil {
				return 0, 0, err
			}
			if margin := (result.High - result.Low) / 2 / mean; !result.Degenerate {
				squared[k] = margin * margin
			}
		}
		// With x = k − 1, the test accepts where x² ≤ squared[1] + slope·x + curve·x².
		slope, curve := (squared[2]-squared[0])/2, (squared[2]+squared[0])/2-squared[1]
		if curve >= 1 {
			return math.NaN(), math.NaN(), nil
		}
		root := math.Sqrt(slope*slope + 4*(1-curve)*squared[1])
		low, high = min(low, 1+(slope-root)/(2*(1-curve))), max(high, 1+(slope+root)/(2*(1-curve)))
	}
	return max(0, low), high, nil
}

func scaled(values []float64, factor float64) []float64 {
	products := make([]float64, len(values))
	for i, v := range values {
		products[i] = factor * v
	}
	return products
}
