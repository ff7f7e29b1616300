package pvu_test

import (
	"context"
	"fmt"
	"log"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pvu"
)

// A model is one function. This one repeats the last twelve values.
func Example() {
	model := forecast.SeriesFunc("last_cycle", func(history []float64, steps int) (next []float64) {
		for k := range steps {
			next = append(next, history[len(history)-12+k%12])
		}
		return next
	})
	cases, _ := pvu.SyntheticCases(pvu.SyntheticOptions{Cases: 20})
	result, err := pvu.Evaluate(context.Background(), cases, model, pvu.DefaultConfig())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v by the numbers, %.0f%% less error than naive\n", result.LevelByNumbers, 100*result.Overall[pvu.Naive].RelativeDeltaMAE)
	// Output: silver by the numbers, 71% less error than naive
}
