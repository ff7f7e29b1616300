package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/pvu"
)

// commonDrift has 30 walks rise by 0.3 standard deviations a step, and a model that bets on a rise in each.
func commonDrift(belief float64) walkWorld {
	bettor := func(_ *rand.Rand, lean float64) (float64, float64) { return 0.3, belief * (1 + 0.2*lean) }
	return walkWorld{units: 30, length: 100, model: bettor}
}

// A windowWorld cuts one series into ten windows, so that each test part is in the next training part.
// With decimals, each window gets a scale of its own, and is then rounded.
type windowWorld struct{ decimals int }

func (w windowWorld) evaluate(ctx context.Context, seed uint64) (*pvu.Result, error) {
	const windows, length, slide = 10, 120, 36
	source, err := pvu.SyntheticCases(pvu.SyntheticOptions{Cases: 1, Length: length + (windows-1)*slide, Seed: seed})
	if err != nil {
		return nil, err
	}
	whole, random := source[0], rng.New(seed)
	cases := make([]forecast.Case, windows)
	for i := range cases {
		c, from := &cases[i], i*slide
		c.ID, c.Dates = fmt.Sprint("window-", i), whole.Dates[from:from+length]
		scale, grid := 0.8+0.4*random.Float64(), math.Pow10(w.decimals)
		for _, value := range whole.Values[from : from+length] {
			if w.decimals > 0 {
				value = math.Round(scale*value*grid) / grid
			}
			c.Values = append(c.Values, value)
		}
	}
	return evaluatePVU(ctx, cases, pvu.SyntheticModel(), 0, seed)
}

// A zigzagWorld has 20 rough series, each with a trend of its own. The model
// fits that trend, and adds a fixed zigzag that knows nothing of the turns.
type zigzagWorld struct{ period, horizon int }

func (w zigzagWorld) evaluate(ctx context.Context, seed uint64) (*pvu.Result, error) {
	random, dates := rng.New(seed), dailyDates(150)
	cases := make([]forecast.Case, 20)
	for i := range cases {
		c := &cases[i]
		c.ID, c.Dates = fmt.Sprint("u", i), dates
		slope := math.Copysign(0.002+0.002*random.Float64(), random.NormFloat64())
		for t := range dates {
			c.Values = append(c.Values, 0.5+slope*float64(t-len(dates)/2)+0.03*random.NormFloat64())
		}
	}
	return evaluatePVU(ctx, cases, forecast.SeriesFunc("zigzag", w.predict), w.horizon, seed)
}

func (w zigzagWorld) predict(history []float64, steps int) []float64 {
	times := floats.Span(make([]float64, len(history)), 0, float64(len(history)-1))
	intercept, slope := stat.LinearRegression(times, history, nil, false)
	path := make([]float64, steps)
	for k := range path {
		t := len(history) + k
		phase := float64(t%w.period) / float64(w.period)
		path[k] = intercept + slope*float64(t) + 0.007*float64(w.period)*(math.Abs(2*phase-1)-0.5)
	}
	return path
}

// passesTests reports whether the trial meets a level's tests against the baselines, and its F1.
func passesTests(r *pvu.Result, level pvu.Level) bool {
	return !slices.ContainsFunc(r.Criteria, func(c pvu.Criterion) bool {
		return c.Level == level && !c.Met && slices.Contains([]string{"across_unit_test", "winning_units", "turning_point_f1"}, c.Code)
	})
}

func (s *study) pvuCheap(ctx context.Context) (table, error) {
	rows := table{{"World", "Aim", "By tests and F1 alone", "Reached"}}
	for _, way := range []struct {
		name  string
		world pvuWorld
		aim   pvu.Level
	}{
		{"drift, 0.0001 believed", commonDrift(0.0001), pvu.Bronze},
		{"drift, 0.03 believed", commonDrift(0.03), pvu.Bronze},
		{"drift, 0.3 believed", commonDrift(0.3), pvu.Bronze},
		{"windows", windowWorld{}, pvu.Bronze},
		{"windows, rescaled, 3 decimals", windowWorld{decimals: 3}, pvu.Bronze},
		{"windows, rescaled, 2 decimals", windowWorld{decimals: 2}, pvu.Bronze},
		{"zigzag of 4 steps", zigzagWorld{period: 4}, pvu.Silver},
		{"zigzag of 6 steps", zigzagWorld{period: 6}, pvu.Silver},
		{"zigzag of 8 steps", zigzagWorld{period: 8}, pvu.Silver},
		{"zigzag of 6 steps, walk-forward 15", zigzagWorld{period: 6, horizon: 15}, pvu.Silver},
	} {
		trials, err := s.pvuTrials(ctx, way.name, way.world)
		if err != nil {
			return nil, err
		}
		rows = append(rows, []string{
			way.name, way.aim.String(),
			rateOf(trials, func(r *pvu.Result) bool { return passesTests(r, way.aim) }).String(),
			s.atMost(0.05, rateOf(trials, func(r *pvu.Result) bool { return claimable(r) >= way.aim })),
		})
	}
	return rows, nil
}
