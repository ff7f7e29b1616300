// Errorrates measures by simulation how often holdout's verdicts are wrong, and
// how much data a true gain needs. It drives only the public API, and prints
// the tables of docs/error-rates.md. It fails if a rate is beyond its bound by
// more than three Monte Carlo errors.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/rng"
)

func main() {
	if err := run(context.Background(), os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "errorrates:", err)
		os.Exit(1)
	}
}

type part struct {
	name, title string
	measure     func(*study, context.Context) (table, error)
}

var parts = []part{
	{"compare", "compare: three questions", (*study).compareRates},
	{"compare-ahead", "compare: who is ahead", (*study).compareAhead},
	{"compare-gaps", "compare: targets that are skipped", (*study).compareGaps},
	{"compare-layouts", "compare: layouts", (*study).compareLayouts},
	{"monitor", "The monitor", (*study).monitor},
	{"pvu-null", "PVU: models without skill", (*study).pvuNull},
	{"pvu-factor", "PVU: an undeclared common factor", (*study).pvuFactor},
	{"pvu-cheap", "PVU: cheap ways to a level", (*study).pvuCheap},
	{"pvu-power", "PVU: power", (*study).pvuPower},
	{"pwm-null", "PWM: false passes, calibration and coverage", (*study).pwmNull},
	{"pwm-routine", "PWM: routine", (*study).pwmRoutine},
	{"pwm-counters", "PWM: counters that know what matters", (*study).pwmCounters},
	{"pwm-limits", "PWM: what the gates let through", (*study).pwmLimits},
	{"pwm-power", "PWM: power", (*study).pwmPower},
	{"pwm-pilot", "PWM: the pilot", (*study).pwmPilot},
}

func run(ctx context.Context, args []string, out io.Writer) error {
	var names []string
	for _, part := range parts {
		names = append(names, part.name)
	}
	flags := flag.NewFlagSet("errorrates", flag.ExitOnError)
	s := &study{}
	flags.IntVar(&s.runs, "runs", 1000, "simulated studies in each cell")
	flags.Uint64Var(&s.seed, "seed", 1, "seed of the whole study")
	var only []string
	flags.Func("only", "run only this `part` (repeatable): "+strings.Join(names, ", "), func(name string) error {
		if !slices.Contains(names, name) {
			return errors.New("there is no such part")
		}
		only = append(only, name)
		return nil
	})
	flags.Parse(args)
	if s.runs < 2 {
		return errors.New("--runs must be at least 2")
	}
	for _, part := range parts {
		if len(only) > 0 && !slices.Contains(only, part.name) {
			continue
		}
		result, err := part.measure(s, ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
		fmt.Fprintf(out, "## %s\n\n%s\n", part.title, result)
	}
	if s.breaches > 0 {
		return fmt.Errorf("%d rates, marked with !, are beyond their bounds", s.breaches)
	}
	return nil
}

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
