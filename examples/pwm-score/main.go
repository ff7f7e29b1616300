// Command pwm-score scores forecasts about people under PWM-0.1, and writes an
// aggregate-only report.
package main

import (
	"context"
	"fmt"
	"math"
	"runtime/debug"
	"slices"

	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/examples/internal/pwmcli"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/pwm"
)

var help = cli.Help{
	Name:  "pwm-score",
	Usage: "[--forecasts PATH --outcomes PATH | --ledger DIR...] [--out DIR] [flags]",
	Summary: "Score forecasts about people under PWM-0.1: skill against the population and each person's\n" +
		"routine, calibration, and the identity test. Without input it scores a synthetic sample.",
	Example: "pwm-score --forecasts testdata/panel/forecasts.jsonl --outcomes testdata/panel/outcomes.jsonl --out reports/panel",
}

func main() {
	debug.SetGCPercent(50) // records hold no pointers, so that collecting often costs little
	cli.Main(run)
}

func run(ctx context.Context, env *cli.Env) error {
	opts := pwm.DefaultOptions()
	flags := env.Flags(help)
	forecasts := flags.Strings("forecasts", "a file or folder of forecast records, at `path`")
	outcomes := flags.Strings("outcomes", "a file or folder of outcome records, at `path`")
	ledgers := flags.Strings("ledger", "score the sealed study in this `dir`; further ledgers may follow without the flag")
	out := flags.String("out", "", "write metrics.json and the reports into this `dir`")
	history := flags.Strings("history", "outcome records at `path` from before the study, which shorten the warm-up")
	baselines := flags.Strings("baseline", "treat the forecasts of this `model` as one more baseline to beat")
	primary := flags.Strings("primary-task", "judge the systems on this `task`, and only report the tasks not named")
	checkpoints := flags.Strings("checkpoint",
		"the `path` of a published checkpoint, which its ledger must extend, of its stamp (*.tsr), or of a folder of both")
	roots := flags.Strings("roots", "a `file` of certificates that must vouch for the stamps")
	requireSkill := flags.Bool("require-skill", false, "exit with code 3 unless some system can claim Personal Skill")
	flags.Uint64Var(&opts.Seed, "seed", opts.Seed, "the seed `n` of the resampling")
	flags.IntVar(&opts.WarmUpDays, "warm-up-days", opts.WarmUpDays, "score a person's forecasts from `n` days after their first outcome")
	flags.IntVar(&opts.MaxSystems, "max-systems", 0, "accept up to `n` systems in files instead of 300")
	flags.IntVar(&opts.Workers, "workers", 0, "use `n` cores instead of all; the result is the same")
	format := flags.RecordFlags()
	flags.Lookup("zone").Usage += ", and in which days and hours are counted"
	moreLedgers, err := flags.ParseOperands(0, math.MaxInt)
	if err != nil {
		return err
	}
	if err := checkSources(flags, moreLedgers); err != nil {
		return err
	}
	opts.BaselineModels, opts.PrimaryTasks, opts.Progress = *baselines, *primary, env.Progress
	if format.Zone != nil {
		opts.Zone = format.Zone.String()
	}
	if err := opts.Validate(); err != nil {
		return cli.Usagef("%w", err)
	}
	if err := safefile.PWMReport.Check(*out, slices.Concat(*forecasts, *outcomes, *history, *checkpoints, *roots)...); err != nil {
		return err
	}

	var result *pwm.Result
	switch {
	case flags.Given("ledger"):
		result, err = scoreLedgers(ctx, append(*ledgers, moreLedgers...), *checkpoints, *roots, opts)
	case flags.Given("forecasts"):
		result, err = pwm.EvaluateFiles(ctx, pwm.Files{Forecasts: *forecasts, Outcomes: *outcomes, History: *history, Format: *format}, opts)
	default:
		result, err = scoreSample(ctx, env, opts)
	}
	if err != nil {
		return err
	}
	if err := pwmcli.Report(env, result, *out); err != nil {
		return err
	}
	if *requireSkill && !slices.ContainsFunc(result.Systems, pwm.System.Claims) {
		return cli.Unmetf("no system can claim Personal Skill")
	}
	return nil
}

func checkSources(flags *cli.Flags, operands []string) error {
	switch {
	case flags.Given("ledger"):
		for _, name := range []string{"forecasts", "outcomes", "history", "baseline", "primary-task", "seed", "warm-up-days", "zone"} {
			if flags.Given(name) {
				return cli.Usagef("--%s cannot be used with --ledger: a ledger holds its records, and froze its settings", name)
			}
		}
	case len(operands) > 0:
		return cli.Usagef("unexpected argument %q: give each file its own flag, or name their folder", operands[0])
	case flags.Given("checkpoint", "roots"):
		return flags.Require("ledger")
	case flags.Given("forecasts", "outcomes", "history"):
		return flags.Require("forecasts", "outcomes")
	}
	return nil
}

func scoreLedgers(ctx context.Context, dirs, published, rootFiles []string, opts pwm.Options) (*pwm.Result, error) {
	roots, err := pwm.ReadRoots(rootFiles...)
	if err != nil {
		return nil, err
	}
	return pwm.EvaluateLedgers(ctx, dirs, pwm.EvaluateLedgersOptions{Published: published, Roots: roots, Workers: opts.Workers, Progress: opts.Progress})
}

func scoreSample(ctx context.Context, env *cli.Env, opts pwm.Options) (*pwm.Result, error) {
	fmt.Fprintln(env.Stderr, "No input was given, so this is the built-in synthetic sample.")
	panel, err := pwm.SyntheticPanel(pwm.SyntheticOptions{})
	if err != nil {
		return nil, err
	}
	return pwm.Evaluate(ctx, panel.Forecasts, panel.Outcomes, opts)
}
