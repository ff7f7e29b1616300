package stats_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"slices"
	"time"

	"github.com/holdout/holdout/stats"
)

func ExampleDieboldMariano() {
	model := []float64{1, 4, 1, 9, 4, 1, 4, 4} // squared errors, in time order
	naive := []float64{4, 4, 9, 25, 25, 4, 4, 9}
	result, err := stats.DieboldMariano(model, naive, stats.DMOptions{Horizon: 1})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("winner: %s, p = %.4f\n", result.Winner, result.P)
	fmt.Printf("difference %.1f, from %.1f to %.1f\n", result.MeanDifference, result.Low, result.High)
	// Output:
	// winner: first, p = 0.0364
	// difference -7.0, from -13.4 to -0.6
}

func ExampleDieboldMarianoErrors() {
	model := []float32{1, -2, 1, 3, -2, 1, 2, 2} // forecast minus actual
	naive := []float32{2, -2, 3, 5, -5, 2, 2, 3}
	result, err := stats.DieboldMarianoErrors(model, naive, stats.SquaredLoss, stats.DMOptions{Alternative: stats.Less})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("p = %.4f\n", result.P)
	// Output: p = 0.0182
}

func ExampleDieboldMarianoCluster() {
	var months []time.Time
	for month := time.January; month <= time.August; month++ {
		months = append(months, time.Date(2026, month, 1, 0, 0, 0, 0, time.UTC))
	}
	poll := stats.LossSeries{Times: months, First: []float64{1, 4, 1, 9, 4, 1, 4, 4}, Second: []float64{4, 4, 9, 25, 25, 4, 4, 9}}

	// Three copies of a series say no more than one.
	result, err := stats.DieboldMarianoCluster([]stats.LossSeries{poll, poll, poll}, stats.DMOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("p = %.4f from %d pairs, worth %.0f\n", result.P, result.N, result.EffectiveN)
	// Output: p = 0.0364 from 24 pairs, worth 8
}

func ExampleHolm() {
	adjusted, err := stats.Holm([]float64{0.01, math.NaN(), 0.02, 0.04})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n", adjusted)
	// Output: [0.04 NaN 0.06 0.08]
}

func ExampleBootstrapMean() {
	ctx := context.Background()
	scores := []float64{0.2, 0.4, 0.3, 0.9, 1.1, 0.5, 0.6, 0.1, 0.3, 0.8, 0.7, 0.4}
	person := []int{1, 1, 1, 2, 2, 3, 3, 4, 5, 6, 6, 7}
	result, err := stats.BootstrapMean(ctx, scores, stats.BootstrapOptions{Groups: person, Interval: stats.IntervalStudentised})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3f, from %.1f to %.1f, over %d people\n", result.Estimate, result.Low, result.High, result.Units)
	// Output: 0.525, from 0.2 to 1.0, over 7 people
}

func ExampleBootstrap() {
	ctx := context.Background()
	absoluteErrors := []float64{3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8, 4, 6}
	median := func(sample []float64) float64 {
		slices.Sort(sample) // the sample is a copy
		return sample[len(sample)/2]
	}
	result, err := stats.Bootstrap(ctx, absoluteErrors, median, stats.BootstrapOptions{Seed: 7})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Estimate, result.Low, result.High)
	// Output: 5 3 6
}

func ExampleSignFlip() {
	gains := []float64{0.3, 0.1, 0.4, 0.2, 0.6}
	result, err := stats.SignFlip(context.Background(), gains, stats.PermutationOptions{Alternative: stats.Greater})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.P, result.Exact)
	// Output: 0.03125 true
}

func ExampleModelConfidenceSet() {
	ctx := context.Background()
	losses := make([][]float64, 3) // one slice for each model
	for t := range 300 {
		for model, level := range []float64{2, 2.01, 3} {
			losses[model] = append(losses[model], level+math.Sin(float64(t*t*(model+1))))
		}
	}
	set, err := stats.ModelConfidenceSet(ctx, losses, stats.MCSOptions{Alpha: 0.1})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("in:", set.Included, "out:", set.Excluded)
	// Output: in: [0 1] out: [2]
}

func ExampleCORP() {
	rain := []float64{0.1, 0.2, 0.4, 0.6, 0.8, 0.9}
	rained := []bool{false, false, true, false, true, true}
	result, err := stats.CORP(rain, rained)
	if err != nil {
		log.Fatal(err)
	}
	for _, step := range result.Curve {
		fmt.Printf("said %.1f to %.1f, happened %.1f\n", step.From, step.To, step.Frequency)
	}
	fmt.Printf("%.3f = %.3f - %.3f + %.3f\n", result.Brier, result.Miscalibration, result.Discrimination, result.Uncertainty)
	// Output:
	// said 0.1 to 0.2, happened 0.0
	// said 0.4 to 0.6, happened 0.5
	// said 0.8 to 0.9, happened 1.0
	// 0.137 = 0.053 - 0.167 + 0.250
}
