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
	"os"
	"slices"
	"strings"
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
	{"pvu-null", "PVU: models without skill", (*study).pvuNull},
	{"pvu-factor", "PVU: an undeclared common factor", (*study).pvuFactor},
	{"pvu-power", "PVU: power", (*study).pvuPower},
	{"pwm-null", "PWM: false passes, calibration and coverage", (*study).pwmNull},
	{"pwm-limits", "PWM: what the gates let through", (*study).pwmLimits},
	{"pwm-power", "PWM: power", (*study).pwmPower},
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
