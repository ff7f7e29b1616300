package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/pvu"
)

// A walkWorld is a set of random walks with a model whose true gain over naive is known.
type walkWorld struct {
	units, length int
	// clustered units have three members that share most of their steps and start on different dates.
	clustered bool
	// factor is the correlation of steps between units, which no metadata declares.
	factor float64
	// opposed turns the noise of the units with a negative lean upside down, and so the factor too.
	opposed bool
	horizon int
	model   stepModel
}

// A stepModel returns a step's true mean and the model's belief about it, in
// units of the step's noise. The lean is a standard normal that is fixed for a unit.
type stepModel func(random *rand.Rand, lean float64) (truth, belief float64)

// mirror doubles a real drift, so it overshoots exactly as far as naive falls
// short. This is the hardest model without skill, as it is no worse than naive.
func mirror(*rand.Rand, float64) (truth, belief float64) { return 0.1, 0.2 }

// splitMirror is a mirror whose units rise or fall by their lean, so that it makes no shared bet.
func splitMirror(_ *rand.Rand, lean float64) (truth, belief float64) {
	return math.Copysign(0.1, lean), math.Copysign(0.2, lean)
}

// guesser believes in a small drift that is not there.
func guesser(_ *rand.Rand, lean float64) (truth, belief float64) { return 0, 0.02 * lean }

// foreseer knows a part of each step, sized so that its MAE is lower than naive's by gain.
func foreseer(gain float64) stepModel {
	size := math.Sqrt(1/((1-gain)*(1-gain)) - 1)
	return func(random *rand.Rand, _ float64) (truth, belief float64) {
		known := size * random.NormFloat64()
		return known, known
	}
}

const (
	// stepNoise is small enough that no walk from 0.5 reaches 0 or 1.
	stepNoise          = 0.003
	clusterCorrelation = 0.8
	clusterStagger     = 7
)

var firstDay = time.Date(2020, 1, 6, 0, 0, 0, 0, time.UTC)

func (w walkWorld) evaluate(ctx context.Context, seed uint64) (*pvu.Result, error) {
	cases, model := w.generate(rng.New(seed))
	return evaluatePVU(ctx, cases, model, w.horizon, seed)
}

func evaluatePVU(ctx context.Context, cases []forecast.Case, model forecast.SeriesForecaster, horizon int, seed uint64) (*pvu.Result, error) {
	config := pvu.DefaultConfig()
	config.Seed, config.WalkForward, config.Workers = seed, horizon, 1
	config.IndependenceStatement = "The authors know of no common cause."
	config.Statistics.BootstrapDraws = 0 // that interval decides nothing
	return pvu.Evaluate(ctx, cases, model, config)
}

func (w walkWorld) generate(random *rand.Rand) ([]forecast.Case, forecast.SeriesForecaster) {
	members := 1
	if w.clustered {
		members = 3
	}
	days := w.length + (members-1)*clusterStagger
	dates := dailyDates(days)
	common := correlatedNoise(random, make([]float64, days), 0)
	var cases []forecast.Case
	beliefs := map[string][]float64{}
	for unit := range w.units {
		unitNoise, lean := correlatedNoise(random, common, w.factor), random.NormFloat64()
		for member := range members {
			c, start := forecast.Case{ID: fmt.Sprintf("u%02d-%d", unit, member)}, member*clusterStagger
			noise := unitNoise[start : start+w.length]
			if w.clustered {
				c.ClusterID, noise = fmt.Sprintf("u%02d", unit), correlatedNoise(random, noise, clusterCorrelation)
			}
			c.Dates = dates[start : start+w.length]
			c.Values, beliefs[c.ID] = w.walk(random, noise, lean)
			cases = append(cases, c)
		}
	}
	return cases, believer(beliefs)
}

func dailyDates(days int) []time.Time {
	dates := make([]time.Time, days)
	for day := range dates {
		dates[day] = firstDay.AddDate(0, 0, day)
	}
	return dates
}

// correlatedNoise returns standard normals that take the given share of their variance from shared.
func correlatedNoise(random *rand.Rand, shared []float64, share float64) []float64 {
	noise := make([]float64, len(shared))
	for i := range noise {
		noise[i] = math.Sqrt(share)*shared[i] + math.Sqrt(1-share)*random.NormFloat64()
	}
	return noise
}

func (w walkWorld) walk(random *rand.Rand, noise []float64, lean float64) (values, beliefs []float64) {
	values, beliefs = make([]float64, len(noise)), make([]float64, len(noise))
	level, side := 0.5, 1.0
	if w.opposed && lean < 0 {
		side = -1
	}
	for i := range noise {
		truth, belief := w.model(random, lean)
		level += stepNoise * (truth + side*noise[i])
		values[i], beliefs[i] = level, stepNoise*belief
	}
	return values, beliefs
}

// believer adds the steps that it believes in to the last known value.
func believer(beliefs map[string][]float64) forecast.SeriesForecaster {
	return forecast.Func("model", func(_ context.Context, query forecast.SeriesQuery) ([]float64, error) {
		known := len(query.History.Values)
		path, level := make([]float64, len(query.Targets)), query.History.Values[known-1]
		for i := range path {
			level += beliefs[query.CaseID][known+i]
			path[i] = level
		}
		return path, nil
	})
}

// claimable is the level by the numbers if the units pass as independent: all that a claim needs of the data.
func claimable(r *pvu.Result) pvu.Level {
	if isDependent(r) {
		return pvu.NoLevel
	}
	return r.LevelByNumbers
}

func gotLevel(r *pvu.Result) bool       { return claimable(r) > pvu.NoLevel }
func isDependent(r *pvu.Result) bool    { return r.Independence.Violated() }
func beatsNaive(r *pvu.Result) bool     { return r.Overall[pvu.Naive].Beaten }
func rawSignificant(r *pvu.Result) bool { return r.Units[0].Tests[pvu.Naive].P < 0.05 }

// anyWin is the protocol's own rule: some unit wins after Holm, and ΔMAE > 0.
func anyWin(r *pvu.Result) bool {
	return r.Overall[pvu.Naive].Wins > 0 && r.Overall[pvu.Naive].DeltaMAE > 0
}

type pvuWorld interface {
	evaluate(ctx context.Context, seed uint64) (*pvu.Result, error)
}

func (s *study) pvuTrials(ctx context.Context, cell string, world pvuWorld) ([]*pvu.Result, error) {
	return repeat(ctx, s, cell, func(seed uint64) (*pvu.Result, error) {
		result, err := world.evaluate(ctx, seed)
		if err == nil {
			result.Cases, result.Units = nil, slices.Clone(result.Units[:1]) // a cell keeps thousands
		}
		return result, err
	})
}

func describeHorizon(horizon int) string {
	if horizon == 0 {
		return "single origin"
	}
	return fmt.Sprintf("walk-forward %d", horizon)
}

func (s *study) pvuNull(ctx context.Context) (table, error) {
	rows := table{{"Forecasts", "Units", "Clusters", "Level: mirror", "Level: guesser", "One raw test significant", "Some unit wins"}}
	for _, horizon := range []int{0, 1, 4} {
		for _, units := range []int{10, 30} {
			for _, clusters := range []string{"no", "yes"} {
				row := []string{describeHorizon(horizon), strconv.Itoa(units), clusters}
				world := walkWorld{units: units, length: 100, clustered: clusters == "yes", horizon: horizon, model: splitMirror}
				mirrored, err := s.pvuTrials(ctx, fmt.Sprint("mirror", row), world)
				if err != nil {
					return nil, err
				}
				world.model = guesser
				guessed, err := s.pvuTrials(ctx, fmt.Sprint("guesser", row), world)
				if err != nil {
					return nil, err
				}
				rows = append(rows, append(row,
					s.atMost(0.05, rateOf(mirrored, gotLevel)),
					s.atMost(0.05, rateOf(guessed, gotLevel)),
					rateOf(mirrored, rawSignificant).String(),
					rateOf(mirrored, anyWin).String()))
			}
		}
	}
	return rows, nil
}

func (s *study) pvuFactor(ctx context.Context) (table, error) {
	rows := table{{"Forecasts", "Units", "Correlation", "Factor", "Beats naive", "Found dependent", "Level"}}
	for _, horizon := range []int{0, 1, 3, 10} {
		for _, units := range []int{10, 30} {
			for _, factor := range []float64{0, 0.1, 0.3} {
				for _, kind := range []string{"alike", "opposed"} {
					if horizon > 0 && (kind == "alike" || factor < 0.3) {
						continue // walking forward gets the hardest world only
					}
					row := []string{describeHorizon(horizon), strconv.Itoa(units), fmt.Sprint(factor), kind}
					world := walkWorld{units: units, length: 100, factor: factor, horizon: horizon, model: mirror}
					if kind == "opposed" {
						world.opposed, world.model = true, splitMirror
					}
					trials, err := s.pvuTrials(ctx, fmt.Sprint("factor", row), world)
					if err != nil {
						return nil, err
					}
					rows = append(rows, append(row,
						rateOf(trials, beatsNaive).String(), rateOf(trials, isDependent).String(), s.atMost(0.05, rateOf(trials, gotLevel))))
				}
			}
		}
	}
	return rows, nil
}

func (s *study) pvuPower(ctx context.Context) (table, error) {
	gains := []float64{0.05, 0.10, 0.20, 0.40}
	rows := table{{"Forecasts", "Units", "Test points"}}
	for _, gain := range gains {
		rows[0] = append(rows[0], fmt.Sprintf("Gain %.0f%%", 100*gain))
	}
	rows[0] = append(rows[0], "Level, of those that pass the tests")
	for _, horizon := range []int{0, 1} {
		for _, units := range []int{10, 30} {
			for _, length := range []int{50, 100, 300} {
				if horizon == 0 && length != 100 {
					continue // a test part of any length is one path
				}
				row := []string{describeHorizon(horizon), strconv.Itoa(units), strconv.Itoa(length * 3 / 10)}
				var passed []*pvu.Result
				for _, gain := range gains {
					world := walkWorld{units: units, length: length, horizon: horizon, model: foreseer(gain)}
					trials, err := s.pvuTrials(ctx, fmt.Sprint("power", row[:3], gain), world)
					if err != nil {
						return nil, err
					}
					row = append(row, rateOf(trials, gotLevel).String())
					passed = append(passed, slices.DeleteFunc(trials, func(r *pvu.Result) bool { return !passesTests(r, pvu.Bronze) })...)
				}
				rows = append(rows, append(row, s.atLeast(0.9, rateOf(passed, gotLevel))))
			}
		}
	}
	return rows, nil
}
