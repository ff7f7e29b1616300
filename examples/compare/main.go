// Command compare ranks the models of a backtest or a forecast hub, and says
// which are really better.
package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/holdout/holdout/casefmt"
	_ "github.com/holdout/holdout/casefmt/parquet"
	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/internal/wording"
)

func main() {
	debug.SetGCPercent(25) // columns hold no pointers, so that collecting often costs little
	cli.Main(run)
}

var help = cli.Help{
	Name:  "compare",
	Usage: "[flags] FILE... | HUB",
	Summary: `Ranks the models of a backtest, and says which are really better. FILE is a CSV or Parquet
table with a column or a row for each model, of points, probabilities, quantiles, samples or
losses; - is standard input. HUB is the folder of a hubverse hub. Columns with their usual names need no flag.`,
	Example: "go run ./examples/compare --loss absolute testdata/backtest.csv",
}

var losses = []string{"squared", "absolute", "smape", "mape", "mase", "wis", "pinball", "crps", "brier", "log", "rps"}

var filterSyntax = regexp.MustCompile(`^(.+?)(!=|<=|>=|=|<|>)(.*)$`)

func tableFlags(flags *cli.Flags) *casefmt.TableOptions {
	opts := &casefmt.TableOptions{}
	flags.StringVar(&opts.Actual, "actual", "", "the `column` of actual values (default y, actual or observed)")
	flags.StringsVar(&opts.Series, "series", "a `column` that tells the series apart")
	flags.StringVar(&opts.Time, "time", "", "the `column` of the date or step that was forecast")
	flags.StringVar(&opts.Origin, "origin", "", "the `column` of the last date that the models saw")
	flags.StringVar(&opts.Fold, "fold", "", "a `column` of folds, each forecast from one origin")
	flags.StringVar(&opts.Model, "model", "", "the `column` that names each row's model")
	flags.StringVar(&opts.Forecast, "forecast", "", "with a row for each model: the `column` of forecasts")
	flags.StringVar(&opts.Quantile, "quantile", "", "the `column` of quantile levels")
	flags.StringVar(&opts.Sample, "sample", "", "the `column` of sample ids")
	flags.StringVar(&opts.Score, "score", "", "the `column` of losses that were already computed")
	flags.BoolVar(&opts.Losses, "losses", false, "the table has a column of losses for each model")
	flags.BoolVar(&opts.HigherIsBetter, "higher-is-better", false, "the scores are gains, or negated losses")
	flags.BoolVar(&opts.LowerIsBetter, "lower-is-better", false, "the scores are losses, though negative or named like gains")
	flags.Func("order", "the `categories` from lowest to highest, with commas between", func(list string) error {
		opts.Order = strings.Split(list, ",")
		return nil
	})
	flags.StringsVar(&opts.Missing, "missing", "a `code` for no value, such as -999; or none")
	flags.BoolVar(&opts.OriginIsFirstStep, "origin-is-first-step", false, "the origin is the first date forecast, not the last one seen")
	flags.StringsVar(&opts.Ignore, "ignore", "leave out this `column` or model")
	flags.StringsVar(&opts.Only, "only", "compare only this `model`")
	flags.Func("where", "keep the rows that pass this `filter`, as in horizon=0,1, split!=train or 'ds>=2024-06-01' (repeatable)", func(filter string) error {
		parts := filterSyntax.FindStringSubmatch(filter)
		if parts == nil {
			return errors.New("write it as COLUMN=A,B, or with !=, <, <=, > or >=")
		}
		opts.Where = append(opts.Where, casefmt.Filter{Column: parts[1], Operator: parts[2], Values: strings.Split(parts[3], ",")})
		return nil
	})
	flags.BoolVar(&opts.Events, "events", false, "rows that share a time are separate events of one period")
	return opts
}

func run(ctx context.Context, env *cli.Env) error {
	opts := forecast.CompareOptions{Progress: env.Progress}
	flags := env.Flags(help)
	loss := flags.String("loss", "", "the `loss` to rank by: "+strings.Join(losses, ", ")+" (default: what suits the forecasts)")
	train := flags.String("train", "", "a `file` of the series' earlier values, for MASE and --add-baseline")
	read, out, input := tableFlags(flags), verdictFlags(flags, &opts), flags.BacktestFlags()
	files, err := flags.ParseOperands(1, math.MaxInt)
	if err != nil {
		return err
	}
	if *loss != "" && !slices.Contains(losses, *loss) {
		return cli.Usagef("--loss is %q: choose %s", *loss, strings.Join(losses, " or "))
	}
	if err := checkVerdictFlags(flags, opts); err != nil {
		return err
	}
	if err := safefile.Comparison.Check(out.dir, append(files, *train)...); err != nil {
		return err
	}
	read.Options, read.By, read.Bounds, opts.MaxModels = *input, opts.By, *loss == "wis" || *loss == "pinball", input.Limits.Models
	read.Named = slices.DeleteFunc(append([]string{opts.Baseline}, out.required...), func(name string) bool { return name == "" })
	read.More, read.Stdin = files[1:], env.Stdin
	tables, warnings, err := casefmt.ReadTables(ctx, files[0], *read)
	if err != nil {
		return err
	}
	if *train != "" {
		var doubts []forecast.Warning
		if opts.Train, doubts, err = casefmt.ReadPanel(ctx, *train, *read); err != nil {
			return err
		}
		warnings = append(warnings, doubts...)
	}
	var comparisons []*forecast.Comparison
	for _, table := range tables {
		for i, line := range table.Reading {
			table.Reading[i] = env.WithFlags(line)
			fmt.Fprintln(env.Stderr, "read", wording.Terminal(table.Reading[i]))
		}
		env.Warn(warnings)
		scorer, err := table.Scorer(*loss)
		if err != nil {
			return err
		}
		comparison, err := forecast.CompareTable(ctx, table, scorer, opts)
		if err != nil && len(tables) > 1 {
			return fmt.Errorf("%s: %w", table.Name, err)
		} else if err != nil {
			return err
		}
		part := *out
		if len(tables) > 1 {
			comparison.Summary = table.Name + ": " + comparison.Summary
			if out.dir != "" {
				part.dir = filepath.Join(out.dir, wording.FileName(table.Name))
			}
		}
		if err := part.write(env, comparison, warnings); err != nil {
			return err
		}
		comparisons = append(comparisons, comparison)
	}
	return out.finish(env, comparisons)
}
