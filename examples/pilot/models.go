package main

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/holdout/holdout/forecast"
)

// informed adds up the latest evidence of each kind, which in a synthetic panel is log-odds.
var informed = forecast.Func("informed", func(_ context.Context, q forecast.ChoiceQuery) (forecast.Distribution, error) {
	weights, seen := []float64{1, 1, 1, 1}, map[string]bool{}
	for _, item := range slices.Backward(q.Evidence) {
		if seen[item.Kind] {
			continue
		}
		seen[item.Kind] = true
		var logOdds [4]float64
		if _, err := fmt.Sscan(item.Content, &logOdds[0], &logOdds[1], &logOdds[2], &logOdds[3]); err != nil {
			return forecast.Distribution{}, err
		}
		for k := range weights {
			weights[k] *= math.Exp(logOdds[k])
		}
	}
	return inProportion(q.Answers, weights)
})

// counter knows only how often the person gave each answer.
var counter = forecast.Func("counter", func(_ context.Context, q forecast.ChoiceQuery) (forecast.Distribution, error) {
	counts := slices.Repeat([]float64{1}, len(q.Answers))
	for _, past := range q.Past {
		counts[slices.Index(q.Answers, past.Answer)]++
	}
	return inProportion(q.Answers, counts)
})

func inProportion(answers []string, weights []float64) (forecast.Distribution, error) {
	var sum float64
	for _, weight := range weights {
		sum += weight
	}
	for k := range weights {
		weights[k] /= sum
	}
	return forecast.NewDistribution(answers, weights)
}
