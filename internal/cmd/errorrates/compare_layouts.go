package main

import (
	"context"
	"math"
	"math/rand/v2"
	"strconv"

	"github.com/holdout/holdout/forecast"
)

// A tableWorld draws the forecasts of models that are named by their numbers. Model 0 is the baseline.
type tableWorld func(context.Context, *rand.Rand) (*forecast.Table, error)

func randomWalk(random *rand.Rand, n int) []float64 {
	walk := autoregression(random, n, 0)
	for t := 1; t < n; t++ {
		walk[t] += walk[t-1]
	}
	return walk
}

// trainTestSplit has each model misjudge the level of a series once, at its one origin.
func trainTestSplit(_ context.Context, random *rand.Rand) (*forecast.Table, error) {
	const n = 120
	path := func() []float64 {
		level, values := random.NormFloat64(), autoregression(random, n, 0)
		for t := range values {
			values[t] = level + 0.3*values[t]
		}
		return values
	}
	return &forecast.Table{Actual: autoregression(random, n, 0), Models: columns(path(), path())}, nil
}

// unequalSamples has both models draw from the true distribution.
func unequalSamples(_ context.Context, random *rand.Rand) (*forecast.Table, error) {
	const n = 180
	normal := func(size int) []float64 { return autoregression(random, size, 0) }
	return &forecast.Table{Kind: forecast.Samples, Actual: normal(n), Models: columns(normal(5*n), normal(50*n))}, nil
}

// unevenPeriods has 40 targets in every tenth of 400 periods, and one in the others.
// The absolute errors of model 1 are multiples of the baseline's, in expectation.
func unevenPeriods(inSmall, inLarge float64) tableWorld {
	return func(_ context.Context, random *rand.Rand) (*forecast.Table, error) {
		t := &forecast.Table{Kind: forecast.ComputedLosses, Events: true, Steps: forecast.SharedSteps}
		var naive, other []float64
		for period := range int32(400) {
			size, multiple := 1, inSmall
			if period%10 == 9 {
				size, multiple = 40, inLarge
			}
			t.Time.Values = append(t.Time.Values, forecast.Step(int64(period)))
			for range size {
				t.Time.Codes = append(t.Time.Codes, period)
				naive, other = append(naive, math.Abs(random.NormFloat64())), append(other, multiple*math.Abs(random.NormFloat64()))
			}
		}
		t.Models = columns(naive, other)
		return t, nil
	}
}

// unequalLengths backtests 20 undated random walks that end together and share most of
// their shocks. One model adds to the last value as much as the other takes away.
func unequalLengths(ctx context.Context, random *rand.Rand) (*forecast.Table, error) {
	const longest = 620
	common := randomWalk(random, longest)
	var series []forecast.Case
	for i := range 20 {
		values := randomWalk(random, longest-30*i)
		for t := range values {
			values[t] = common[30*i+t] + 0.3*values[t]
		}
		series = append(series, forecast.Case{ID: strconv.Itoa(i), Series: forecast.Series{Values: values}})
	}
	shifted := func(name string, shift float64) forecast.SeriesForecaster {
		return forecast.SeriesFunc(name, func(history []float64, _ int) []float64 { return []float64{history[len(history)-1] + shift} })
	}
	models := []forecast.SeriesForecaster{shifted("0", 0.5), shifted("1", -0.5)}
	return forecast.RollingOrigin(ctx, series, models, forecast.RollingOptions{Windows: 30, History: 1})
}

func (s *study) compareLayouts(ctx context.Context) (table, error) {
	bounded := func(r rate) string { return s.atMost(0.05, r) }
	sequential := options{Sequential: true, Horizon: 1}
	result := table{{"Layout", "Event", "Rate"}}
	for _, cell := range []struct {
		name, event string
		world       tableWorld
		opts        options
		happened    event
		show        func(rate) string
	}{
		{"a train/test split", "a false best", trainTestSplit, options{}, anyBest, bounded},
		{"the same, with a false `--horizon 1`", "a false best", trainTestSplit, options{Horizon: 1}, anyBest, rate.String},
		{"5 against 50 samples of the true distribution", "a false best", unequalSamples, options{Horizon: 1}, anyBest, bounded},
		{"`RollingOrigin` on 20 undated series of unequal length", "a false best", unequalLengths, options{}, anyBest, bounded},
		{"the same, with a false `--steps shared`", "a false best", unequalLengths, options{Steps: forecast.SharedSteps}, anyBest, rate.String},
		{"`--sequential`, periods of 1 or 40 targets: equal, but better in the small ones", "a false promotion",
			unevenPeriods(0.5, 1+0.5*9/40), sequential, lastBeats, bounded},
		{"the same, 30% worse", "a false promotion", unevenPeriods(0.5, 1.48), sequential, lastBeats, bounded},
		{"the same, 30% better in all", "a promotion", unevenPeriods(0.7, 0.7), sequential, lastBeats, rate.String},
	} {
		rates, err := s.tableRates(ctx, cell.name, cell.world, cell.opts, cell.happened)
		if err != nil {
			return nil, err
		}
		result = append(result, []string{cell.name, cell.event, cell.show(rates[0])})
	}
	return result, nil
}
