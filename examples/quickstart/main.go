// Command quickstart runs both protocols on built-in synthetic samples, each
// with a model that clears the numbers and one that does not.
package main

import (
	"context"
	"path/filepath"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/cli"
	"github.com/holdout/holdout/pvu"
	"github.com/holdout/holdout/pwm"
)

func main() { cli.Main(run) }

func run(ctx context.Context, env *cli.Env) error {
	flags := env.Flags(cli.Help{
		Name: "quickstart", Usage: "[--out DIR]", Example: "quickstart --out reports/demo",
		Summary: "Run PVU-BS and PWM-0.1 on built-in synthetic samples, and write their reports.",
	})
	out := flags.String("out", filepath.Join("reports", "quickstart"), "write the reports below this `dir`")
	if err := flags.Parse(); err != nil {
		return err
	}
	if err := validateSeries(ctx, env, *out); err != nil {
		return err
	}
	if err := scorePeople(ctx, env, *out); err != nil {
		return err
	}
	env.Printf("Synthetic data proves nothing about a model: these runs only show that the pipeline works.")
	env.Printf("For your own data, see --help of pvu-run, pwm-score and compare.")
	return nil
}

func validateSeries(ctx context.Context, env *cli.Env, out string) error {
	cases, err := pvu.SyntheticCases(pvu.SyntheticOptions{})
	if err != nil {
		return err
	}
	env.Printf("PVU-BS: does a model beat four baselines on %d synthetic polarization series?", len(cases))
	for _, model := range []forecast.SeriesForecaster{pvu.SyntheticModel(), baselines.Drift()} {
		result, err := pvu.Evaluate(ctx, cases, model, pvu.DefaultConfig())
		if err != nil {
			return err
		}
		dir := filepath.Join(out, "pvu-"+model.Name())
		if err := result.WriteDir(dir); err != nil {
			return err
		}
		naive := result.Overall[pvu.Naive]
		env.Printf("  %-16s level by the numbers: %-6s  MAE %+.0f%% against naive, across-unit p = %.2g",
			model.Name(), result.LevelByNumbers, -100*naive.RelativeDeltaMAE, naive.P)
		env.Printf("  %-16s %s", "", filepath.Join(dir, "report.html"))
	}
	env.Printf("")
	return nil
}

func scorePeople(ctx context.Context, env *cli.Env, out string) error {
	panel, err := pwm.SyntheticPanel(pwm.SyntheticOptions{})
	if err != nil {
		return err
	}
	result, err := pwm.Evaluate(ctx, panel.Forecasts, panel.Outcomes, pwm.DefaultOptions())
	if err != nil {
		return err
	}
	dir := filepath.Join(out, "pwm")
	if err := result.WriteDir(dir); err != nil {
		return err
	}
	env.Printf("PWM-0.1: does a system know %d synthetic people better than their own routine does?", result.Counts.People)
	for _, system := range result.Systems {
		skill := system.Skill.R2
		env.Printf("  %-16s verdict: %-4s  %+.2f bits a forecast, 95%% interval %+.2f to %+.2f",
			system.SystemID, system.Verdict, skill.Bits, skill.Low, skill.High)
	}
	env.Printf("  %-16s %s", "", filepath.Join(dir, "report.html"))
	env.Printf("")
	return nil
}
