package main

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/rng"
)

type study struct {
	runs int
	seed uint64
	// breaches counts the rates that were beyond their bounds.
	breaches int
}

// repeat runs the trials of one cell. Each has its own stream, so the result
// depends neither on the other cells nor on the number of cores.
func repeat[T any](ctx context.Context, s *study, cell string, trial func(seed uint64) (T, error)) ([]T, error) {
	results, stream := make([]T, s.runs), rng.Derive(s.seed, "error rates", cell)
	err := parallel.For(ctx, s.runs, 0, func(_, i int) (err error) {
		results[i], err = trial(rng.Nth(stream, i))
		return err
	})
	return results, err
}

// A rate is the share of the trials in which something happened.
type rate struct{ share, trials float64 }

func rateOf[T any](trials []T, happened func(T) bool) rate {
	var count float64
	for _, trial := range trials {
		if happened(trial) {
			count++
		}
	}
	return rate{count / float64(len(trials)), float64(len(trials))}
}

func (r rate) monteCarloError() float64 { return math.Sqrt(r.share * (1 - r.share) / r.trials) }

func (r rate) String() string {
	return fmt.Sprintf("%.1f ± %.1f", 100*r.share, 100*r.monteCarloError())
}

func (s *study) atMost(bound float64, r rate) string  { return s.mark(r, bound, r.share-bound) }
func (s *study) atLeast(bound float64, r rate) string { return s.mark(r, bound, bound-r.share) }

// mark flags a rate that misses its bound by over three of the Monte Carlo
// errors it would have at the bound. With two, a study of this many cells
// would often fail by chance.
func (s *study) mark(r rate, bound, miss float64) string {
	if miss > 3*(rate{bound, r.trials}).monteCarloError() {
		s.breaches++
		return r.String() + " !"
	}
	return r.String()
}

func hasWarning(warnings []forecast.Warning, code string) bool {
	return slices.ContainsFunc(warnings, func(w forecast.Warning) bool { return w.Code == code })
}

// A table's first row is its header.
type table [][]string

func (t table) String() string {
	var b strings.Builder
	for i, row := range t {
		fmt.Fprintf(&b, "| %s |\n", strings.Join(row, " | "))
		if i == 0 {
			fmt.Fprintf(&b, "|%s\n", strings.Repeat("---|", len(row)))
		}
	}
	return b.String()
}
