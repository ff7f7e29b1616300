package pwm_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pwm"
)

// A model is one function. This one counts what the person did before, which
// gains much over R1, the population's prior, and little over R2, their routine.
func ExampleWalkForward() {
	ctx := context.Background()
	panel, err := pwm.SyntheticPanel(pwm.SyntheticOptions{})
	if err != nil {
		log.Fatal(err)
	}

	habit := forecast.ChoiceFunc("habit", func(q forecast.ChoiceQuery) []float64 {
		share := 1 / float64(len(q.Answers)+len(q.Past))
		p := slices.Repeat([]float64{share}, len(q.Answers))
		for _, past := range q.Past {
			p[slices.Index(q.Answers, past.Answer)] += share
		}
		return p
	})
	forecasts, err := pwm.WalkForward(ctx, panel.Timeline, habit, pwm.WalkOptions{Tier: "L1"})
	if err != nil {
		log.Fatal(err)
	}
	result, err := pwm.Evaluate(ctx, forecasts, panel.Outcomes, pwm.DefaultOptions())
	if err != nil {
		log.Fatal(err)
	}
	skill := result.Systems[0].Skill
	fmt.Printf("%.2f bits over R1, %.2f over R2: %s\n", skill.R1.Bits, skill.R2.Bits, result.Systems[0].Verdict)
	// Output: 0.26 bits over R1, 0.01 over R2: pass
}
