package pwm_test

import (
	"context"
	"fmt"
	"log"

	"github.com/holdout/holdout/pwm"
)

func ExampleResult_Tables() {
	panel, err := pwm.SyntheticPanel(pwm.SyntheticOptions{})
	if err != nil {
		log.Fatal(err)
	}
	result, err := pwm.Evaluate(context.Background(), panel.Forecasts, panel.Outcomes, pwm.DefaultOptions())
	if err != nil {
		log.Fatal(err)
	}
	for _, table := range result.Tables() {
		if table.Name == "systems" {
			models, _ := table.Column("model")
			verdicts, _ := table.Column("verdict")
			fmt.Println(models.Text, verdicts.Text)
		}
	}
	// Output:
	// [crowd personal] [fail pass]
}
