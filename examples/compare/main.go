// Command compare ranks the models of a backtest in a CSV file, and says which
// are really better.
package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/safefile"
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
	out := verdictFlags(flags, &opts)
	input := cli.BacktestFlags(flags.FlagSet)
	files, err := flags.ParseOperands(1, 1)
	if err != nil {
		return err
	}
	scorer, known := scorers[*loss]
	if !known {
		return cli.Usagef("--loss is %q: choose squared or absolute", *loss)
	}
	if err := cmp.Or(checkVerdictFlags(flags, opts), safefile.Comparison.Check(out.dir, files...)); err != nil {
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
	return out.write(env, comparison, warnings)
}
