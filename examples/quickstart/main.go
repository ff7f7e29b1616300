// Command quickstart runs both protocols on built-in synthetic samples, each
// with a model that clears the numbers and one that does not. It imports only
// public packages, so it can be copied into another module.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pvu"
	"github.com/holdout/holdout/pwm"
)

func main() {
	out := flag.String("out", filepath.Join("reports", "quickstart"), "write the reports below this `dir`")
	flag.CommandLine.SetOutput(os.Stdout)
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(context.Background(), os.Stdout, *out); err != nil {
		fmt.Fprintln(os.Stderr, "quickstart:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, w io.Writer, out string) error {
	if err := validateSeries(ctx, w, out); err != nil {
		return err
	}
	if err := scorePeople(ctx, w, out); err != nil {
		return err
	}
	fmt.Fprintln(w, "Synthetic data proves nothing about a model: these runs only show that the pipeline works.")
	fmt.Fprintln(w, "For your own data, see --help of pvu-run, pwm-score and compare.")
	return nil
}

func validateSeries(ctx context.Context, w io.Writer, out string) error {
	cases, err := pvu.SyntheticCases(pvu.SyntheticOptions{})
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "PVU-BS: does a model beat four baselines on %d synthetic polarization series?\n", len(cases))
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
		fmt.Fprintf(w, "  %-16s level by the numbers: %-6s  MAE %+.0f%% against naive, across-unit p = %.2g\n",
			model.Name(), result.LevelByNumbers, -100*naive.RelativeDeltaMAE, naive.P)
		fmt.Fprintf(w, "  %-16s %s\n", "", filepath.Join(dir, "report.html"))
	}
	fmt.Fprintln(w)
	return nil
}

func scorePeople(ctx context.Context, w io.Writer, out string) error {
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
	fmt.Fprintf(w, "PWM-0.1: does a system know %d synthetic people better than their own routine does?\n", result.Counts.People)
	for _, system := range result.Systems {
		skill := system.Skill.R2
		fmt.Fprintf(w, "  %-16s verdict: %-4s  %+.2f bits a forecast, 95%% interval %+.2f to %+.2f\n",
			system.SystemID, system.Verdict, skill.Bits, skill.Low, skill.High)
	}
	fmt.Fprintf(w, "  %-16s %s\n", "", filepath.Join(dir, "report.html"))
	fmt.Fprintln(w)
	return nil
}
