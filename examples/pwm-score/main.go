// Command pwm-score scores forecasts about people under PWM-0.1, and writes an
// aggregate-only report.
package main

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/holdout/holdout/internal/cli"
	"github.com/holdout/holdout/pwm"
)

var help = cli.Help{
	Name:  "pwm-score",
	Usage: "[--forecasts PATH --outcomes PATH] [--out DIR] [flags]",
	Summary: "Score forecasts about people under PWM-0.1: skill against the population and each person's\n" +
		"routine, calibration, and the identity test. Without input it scores a synthetic sample.",
	Example: "pwm-score --forecasts testdata/panel/forecasts.jsonl --outcomes testdata/panel/outcomes.jsonl --out out/pwm",
}

func main() { cli.Main(run) }

func run(ctx context.Context, env *cli.Env) error {
	opts := pwm.DefaultOptions()
	flags := env.Flags(help)
	forecasts := flags.Strings("forecasts", "a file or folder of forecast records, at `path`")
	outcomes := flags.Strings("outcomes", "a file or folder of outcome records, at `path`")
	history := flags.Strings("history", "outcome records at `path` from before the study, which shorten the warm-up")
	baselines := flags.Strings("baseline", "treat the forecasts of this `model` as one more baseline to beat")
	out := flags.String("out", "", "write metrics.json and the reports into this `dir`")
	requireSkill := flags.Bool("require-skill", false, "exit with code 3 unless some system can claim Personal Skill")
	flags.Uint64Var(&opts.Seed, "seed", opts.Seed, "the seed `n` of the resampling")
	flags.IntVar(&opts.WarmUpDays, "warm-up-days", opts.WarmUpDays, "score a person's forecasts from `n` days after their first outcome")
	flags.IntVar(&opts.Workers, "workers", 0, "use `n` cores instead of all; the result is the same")
	format := cli.InputFlags(flags.FlagSet)
	flags.Lookup("zone").Usage += ", and in which days and hours are counted"
	if err := flags.Parse(); err != nil {
		return err
	}
	if opts.BaselineModels, opts.Progress = *baselines, env.Progress; format.Zone != nil {
		opts.Zone = format.Zone.String()
	}
	if err := opts.Validate(); err != nil {
		return cli.Usagef("%w", err)
	}

	var (
		result *pwm.Result
		err    error
	)
	switch {
	case flags.Given("forecasts", "outcomes", "history"):
		if err := flags.Require("forecasts", "outcomes"); err != nil {
			return err
		}
		result, err = pwm.EvaluateFiles(ctx, pwm.Files{Forecasts: *forecasts, Outcomes: *outcomes, History: *history, Format: *format}, opts)
	default:
		result, err = scoreSample(ctx, env, opts)
	}
	if err != nil {
		return err
	}
	if err := report(env, result, *out); err != nil {
		return err
	}
	if *requireSkill && !slices.ContainsFunc(result.Systems, func(s pwm.System) bool { return !math.IsNaN(s.PersonalSkillBits) }) {
		return cli.Unmetf("no system can claim Personal Skill")
	}
	return nil
}

func scoreSample(ctx context.Context, env *cli.Env, opts pwm.Options) (*pwm.Result, error) {
	fmt.Fprintln(env.Stderr, "No input was given, so this is the built-in synthetic sample.")
	panel, err := pwm.SyntheticPanel(pwm.PanelOptions{})
	if err != nil {
		return nil, err
	}
	return pwm.Evaluate(ctx, panel.Forecasts, panel.Outcomes, opts)
}

func report(env *cli.Env, result *pwm.Result, dir string) error {
	env.Warn(result.Warnings)
	if err := result.WriteText(env.Stdout); err != nil || dir == "" {
		return err
	}
	if err := result.WriteDir(dir); err != nil {
		return err
	}
	fmt.Fprintln(env.Stdout)
	env.Printf("Wrote report.html, report.md and metrics.json to %s", dir)
	return nil
}
