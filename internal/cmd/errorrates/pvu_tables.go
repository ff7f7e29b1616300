package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/holdout/holdout/pvu"
)

// A pvuTrial is what one evaluation said.
type pvuTrial struct {
	level bool
	// rawSignificant is the unadjusted test of one unit against naive.
	rawSignificant bool
	// anyWin is the protocol's own rule: some unit wins after Holm, and ΔMAE > 0.
	anyWin bool
	warned bool
}

func gotLevel(t pvuTrial) bool { return t.level }

func (s *study) pvuTrials(ctx context.Context, cell string, world walkWorld) ([]pvuTrial, error) {
	return repeat(ctx, s, cell, func(seed uint64) (pvuTrial, error) {
		result, err := world.evaluate(ctx, seed)
		if err != nil {
			return pvuTrial{}, err
		}
		naive := result.Overall[pvu.Naive]
		return pvuTrial{
			level:          result.LevelByNumbers >= pvu.Bronze,
			rawSignificant: result.Units[0].Tests[pvu.Naive].P < 0.05,
			anyWin:         naive.Wins > 0 && naive.DeltaMAE > 0,
			warned:         hasWarning(result.Warnings, "errors_correlate_across_units"),
		}, nil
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
				world := walkWorld{units: units, length: 100, clustered: clusters == "yes", horizon: horizon, model: mirror}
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
					rateOf(mirrored, func(t pvuTrial) bool { return t.rawSignificant }).String(),
					rateOf(mirrored, func(t pvuTrial) bool { return t.anyWin }).String()))
			}
		}
	}
	return rows, nil
}

func (s *study) pvuFactor(ctx context.Context) (table, error) {
	rows := table{{"Forecasts", "Units", "Correlation", "Level", "Warning", "Level and no warning"}}
	for _, horizon := range []int{0, 1} {
		for _, units := range []int{10, 30} {
			for _, factor := range []float64{0, 0.1, 0.3} {
				row := []string{describeHorizon(horizon), strconv.Itoa(units), fmt.Sprint(factor)}
				trials, err := s.pvuTrials(ctx, fmt.Sprint("factor", row), walkWorld{units: units, length: 100, factor: factor, horizon: horizon, model: mirror})
				if err != nil {
					return nil, err
				}
				rows = append(rows, append(row,
					rateOf(trials, gotLevel).String(),
					rateOf(trials, func(t pvuTrial) bool { return t.warned }).String(),
					rateOf(trials, func(t pvuTrial) bool { return t.level && !t.warned }).String()))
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
	for _, horizon := range []int{0, 1} {
		for _, units := range []int{10, 30} {
			for _, length := range []int{50, 100, 300} {
				row := []string{describeHorizon(horizon), strconv.Itoa(units), strconv.Itoa(length * 3 / 10)}
				for _, gain := range gains {
					world := walkWorld{units: units, length: length, horizon: horizon, model: foreseer(gain)}
					trials, err := s.pvuTrials(ctx, fmt.Sprint("power", row[:3], gain), world)
					if err != nil {
						return nil, err
					}
					row = append(row, rateOf(trials, gotLevel).String())
				}
				rows = append(rows, row)
			}
		}
	}
	return rows, nil
}
