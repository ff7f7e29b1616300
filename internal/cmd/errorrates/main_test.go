package main

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pvu"
)

func TestModelsHaveTheGainThatTheyAreSaidToHave(t *testing.T) {
	for gain, model := range map[float64]stepModel{0: mirror, 0.2: foreseer(0.2)} {
		result, err := walkWorld{units: 200, length: 200, horizon: 1, model: model}.evaluate(t.Context(), 1)
		if err != nil {
			t.Fatal(err)
		}
		// The ratio of two means of 12,000 absolute errors has a standard error under 0.005.
		testkit.Close(t, "relative ΔMAE", result.Overall[pvu.Naive].RelativeDeltaMAE, gain, 0.02)
	}
}

func TestTheWarningsAreKnownByTheirCodes(t *testing.T) {
	s := &study{runs: 2, seed: 1}
	series, err := s.pvuTrials(t.Context(), "factor", walkWorld{units: 30, length: 100, factor: 0.6, model: mirror})
	if err != nil || !isDependent(series[0]) {
		t.Errorf("a strong common factor: %v, %v", series, err)
	}
}

func TestCorrelatedNoiseHasItsCorrelation(t *testing.T) {
	const n = 40_000
	random := rng.New(1)
	shared := correlatedNoise(random, make([]float64, n), 0)
	a, b := correlatedNoise(random, shared, 0.3), correlatedNoise(random, shared, 0.3)
	var product float64
	for i := range a {
		product += a[i] * b[i] / n
	}
	testkit.Close(t, "correlation", product, 0.3, 4*math.Sqrt(1.09/n))
}

func TestARateBeyondItsBoundIsMarked(t *testing.T) {
	// At 1,000 runs, three Monte Carlo errors are 2.07 points at 5% and 2.85 at 90%.
	s := new(study)
	got := []string{s.atMost(0.05, rate{0.07, 1000}), s.atMost(0.05, rate{0.071, 1000}), s.atLeast(0.9, rate{0.872, 1000}), s.atLeast(0.9, rate{0.871, 1000})}
	if want := "7.0 ± 0.8|7.1 ± 0.8 !|87.2 ± 1.1|87.1 ± 1.1 !"; strings.Join(got, "|") != want || s.breaches != 2 {
		t.Errorf("got %q with %d breaches, want %q with 2", got, s.breaches, want)
	}
}

func TestTheProgramRepeatsItself(t *testing.T) {
	args := []string{"--runs", "2", "--only", "pvu-cheap"}
	var first, second strings.Builder
	err := errors.Join(run(t.Context(), args, &first), run(t.Context(), args, &second))
	if err != nil || first.String() != second.String() || !strings.Contains(first.String(), "| zigzag") {
		t.Errorf("error %v\nfirst %s\nsecond %s", err, &first, &second)
	}
}
