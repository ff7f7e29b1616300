// Command compare ranks the models of a backtest in a CSV file, and says which
// are really better.
package main

import (
	"context"
	"fmt"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/strictjson"
)

func main() { cli.Main(run) }

var help = cli.Help{
	Name:  "compare",
	Usage: "[flags] FILE",
	Summary: `Ranks the models of a backtest, and says which are really better. FILE is a CSV
table with a column of actual values and a column for each model. It may also
have the columns unique_id (the series), ds (the date) and cutoff (the origin).`,
	Example: "go run ./examples/compare --loss absolute testdata/backtest.csv",
}

var scorers = map[string]forecast.Scorer[float64, float64]{
	"squared":  forecast.SquaredError{},
	"absolute": forecast.AbsoluteError{},
}

func run(ctx context.Context, env *cli.Env) error {
	opts := forecast.CompareOptions{Progress: env.Progress}
	flags := env.Flags(help)
	actual := flags.String("actual", "", "the `column` of actual values (default y, actual or observed)")
	loss := flags.String("loss", "squared", "the `kind` of error to rank by: squared or absolute")
	asJSON := flags.Bool("json", false, "print JSON instead of text")
	flags.StringVar(&opts.Baseline, "baseline", "", "the `model` to measure skill against (default naive, or else the first)")
	flags.IntVar(&opts.Horizon, "horizon", 0, "without cutoffs: each forecast was made `h` steps ahead (default 1)")
	flags.BoolVar(&opts.SingleOrigin, "single-origin", false, "without cutoffs: the forecasts of each series were all made at once")
	flags.BoolVar(&opts.IndependentSeries, "independent-series", false, "declare that no shock moves several series, and test across them")
	flags.Float64Var(&opts.Alpha, "alpha", 0.05, "the `risk` of any false win")
	flags.Uint64Var(&opts.Seed, "seed", 0, "the `seed` of the confidence set's bootstrap")
	input := cli.BacktestFlags(flags.FlagSet)
	files, err := flags.ParseOperands(1, 1)
	if err != nil {
		return err
	}
	scorer, known := scorers[*loss]
	switch {
	case !known:
		return cli.Usagef("--loss is %q: choose squared or absolute", *loss)
	case flags.Given("horizon") && opts.Horizon < 1:
		return cli.Usagef("--horizon is %d: give the number of steps ahead, 1 or more", opts.Horizon)
	case !(opts.Alpha > 0 && opts.Alpha < 1):
		return cli.Usagef("--alpha is %v: give a fraction between 0 and 1, such as 0.05", opts.Alpha)
	}
	if err := flags.Exclusive("horizon", "single-origin"); err != nil {
		return err
	}

	backtest, warnings, err := casefmt.ReadBacktest(files[0], *actual, *input)
	env.Warn(warnings)
	if err != nil {
		return err
	}
	comparison, err := forecast.CompareBacktest(ctx, backtest, scorer, opts)
	if err != nil {
		return fmt.Errorf("%s: %w", files[0], err)
	}
	for i, warning := range comparison.Warnings {
		comparison.Warnings[i].Message = env.WithFlags(warning.Message)
	}
	if *asJSON {
		env.Warn(comparison.Warnings)
		comparison.Warnings = append(comparison.Warnings, warnings...)
		return strictjson.Write(env.Stdout, comparison)
	}
	return comparison.WriteText(env.Stdout)
}
