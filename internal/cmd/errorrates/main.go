// Errorrates measures by simulation how often holdout's verdicts are wrong, and
// how much data a true gain needs. It drives only the public API, and prints
// the tables of docs/error-rates.md.
package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/cli"
)

func main() { cli.Main(run) }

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

func run(ctx context.Context, env *cli.Env) error {
	var names []string
	for _, part := range parts {
		names = append(names, part.name)
	}
	flags := env.Flags(cli.Help{
		Name: "errorrates", Usage: "[flags]", Example: "errorrates --runs 200 --only pvu-null",
		Summary: "Measures error rates and power by simulation. Exits 3 if a rate is beyond its bound\nby more than three Monte Carlo errors.",
	})
	s := &study{progress: env.Progress}
	flags.IntVar(&s.runs, "runs", 1000, "simulated studies in each cell")
	flags.Uint64Var(&s.seed, "seed", 1, "seed of the whole study")
	only := flags.Strings("only", "run only this `part`: "+strings.Join(names, ", "))
	if err := flags.Parse(); err != nil {
		return err
	}
	if s.runs < 2 || slices.ContainsFunc(*only, func(name string) bool { return !slices.Contains(names, name) }) {
		return cli.Usagef("--runs must be at least 2, and --only one of %s", strings.Join(names, ", "))
	}
	for _, part := range parts {
		if len(*only) > 0 && !slices.Contains(*only, part.name) {
			continue
		}
		result, err := part.measure(s, ctx)
		if err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
		fmt.Fprintf(env.Stdout, "## %s\n\n%s\n", part.title, result)
	}
	if s.breaches > 0 {
		return cli.Unmetf("%d rates, marked with !, are beyond their bounds", s.breaches)
	}
	return nil
}
