package pwm_test

import (
	"context"
	"fmt"
	"log"
	"slices"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pwm"
)

func ExampleEvaluate() {
	panel, err := pwm.SyntheticPanel(pwm.SyntheticOptions{})
	if err != nil {
		log.Fatal(err)
	}
	result, err := pwm.Evaluate(context.Background(), panel.Forecasts, panel.Outcomes, pwm.DefaultOptions())
	if err != nil {
		log.Fatal(err)
	}
	for _, system := range result.Systems {
		fmt.Printf("%s: %s, %+.2f bits against R2\n", system.SystemID, system.Verdict, system.Skill.R2.Bits)
	}
	// Output:
	// crowd (L0): fail, -0.24 bits against R2
	// personal (L2): pass, +0.37 bits against R2
}

func ExampleEvaluateFiles() {
	files := pwm.Files{
		Forecasts: []string{"../testdata/panel/forecasts.jsonl"},
		Outcomes:  []string{"../testdata/panel/outcomes.jsonl"},
	}
	result, err := pwm.EvaluateFiles(context.Background(), files, pwm.DefaultOptions())
	if err != nil {
		log.Fatal(err)
	}
	personal := result.Systems[1]
	fmt.Println(personal.Reason)
	fmt.Println(personal.Calibration.More.Days > 0)
	// Output:
	// It fails no gate, but is undecided on calibration.
	// true
}

// A Join takes records from any source, such as a database cursor, in any order.
func ExampleJoin() {
	panel, err := pwm.SyntheticPanel(pwm.SyntheticOptions{People: 6, Days: 20})
	if err != nil {
		log.Fatal(err)
	}
	var join pwm.Join
	for _, f := range panel.Forecasts {
		if err := join.AddForecast(f); err != nil {
			log.Fatal(err)
		}
	}
	for _, o := range panel.Outcomes[:200] {
		if err := join.AddOutcome(o); err != nil {
			log.Fatal(err)
		}
	}
	result, err := join.Evaluate(context.Background(), pwm.DefaultOptions())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Counts.Resolved, "resolved,", result.Counts.Pending, "pending")
	// Output: 200 resolved, 40 pending
}

// A forecaster can stand as a further baseline, beside R1 and R2.
func ExampleOptions() {
	panel, err := pwm.SyntheticPanel(pwm.SyntheticOptions{People: 10, Days: 40})
	if err != nil {
		log.Fatal(err)
	}
	uniform := forecast.ChoiceFunc("uniform", func(q forecast.ChoiceQuery) []float64 {
		return slices.Repeat([]float64{1 / float64(len(q.Answers))}, len(q.Answers))
	})
	opts := pwm.DefaultOptions()
	opts.ExtraBaselines = []forecast.ChoiceForecaster{uniform}
	result, err := pwm.Evaluate(context.Background(), panel.Forecasts, panel.Outcomes, opts)
	if err != nil {
		log.Fatal(err)
	}
	added := result.Systems[1].Skill.Added[0]
	fmt.Printf("%s costs %.1f bits, and is beaten: %v\n", added.Baseline, added.BaselineLogScoreBits, added.Low > 0)
	// Output: uniform costs 2.0 bits, and is beaten: true
}
