package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/strictjson"
)

// output says where a comparison goes, and what is required of it.
type output struct {
	json     bool
	dir      string
	required []string
}

// verdictFlags defines the flags that say how to rank, test and report.
func verdictFlags(flags *cli.Flags, opts *forecast.CompareOptions) *output {
	flags.StringVar(&opts.Baseline, "baseline", "", "the `model` to measure skill against (default naive, or the only one named like a baseline)")
	flags.BoolVar(&opts.Pairwise, "pairwise", false, "compare each two models on the targets that those two share, as forecast hubs do")
	flags.BoolVar(&opts.Relative, "relative", false, "divide each series' loss by the baseline's, so that every series counts alike")
	flags.BoolVar(&opts.Sequential, "sequential", false, "replay the periods through a monitor, so that the verdict holds however often this is rerun")
	flags.IntVar(&opts.Horizon, "horizon", 0, "without cutoffs: each forecast was made `h` steps ahead")
	flags.BoolVar(&opts.SingleOrigin, "single-origin", false, "without cutoffs: the forecasts of each series were all made at once")
	flags.StringVar((*string)(&opts.Steps), "steps", "", "without dates: `how` steps count: shared by all series, or each one's own, ending together")
	flags.BoolVar(&opts.IndependentSeries, "independent-series", false, "declare that no shock moves several series, and test across them")
	flags.BoolVar(&opts.Revised, "revised", false, "declare that actual values were revised, so that a date may have one for each cutoff")
	flags.BoolVar(&opts.DropInvalid, "drop-invalid", false, "leave out and count forecasts with missing or crossing quantiles, or invalid probabilities")
	flags.Float64Var(&opts.Floor, "floor", 0, "keep a log score finite: spread this `weight` of each forecast evenly over the outcomes")
	flags.BoolVar(&opts.Log, "log", false, "score log(1 + x) of forecasts and actual values, so that peaks and large series do not decide")
	flags.IntVar(&opts.Season, "season", 0, "the `steps` in a season, for MASE (default 1) and seasonal_naive")
	flags.Func("add-baseline", "add this `model`, made from earlier values: naive or seasonal_naive (repeatable)", func(name string) error {
		if name != "naive" && name != "seasonal_naive" {
			return errors.New("choose naive or seasonal_naive")
		}
		opts.AddBaseline = append(opts.AddBaseline, name)
		return nil
	})
	flags.StringsVar(&opts.By, "by", "add a breakdown by this `column`, or by horizon")
	flags.Float64Var(&opts.Alpha, "alpha", 0.05, "the `risk` of a false answer to each question")
	out := new(output)
	flags.StringsVar(&out.required, "require", "exit with code 3 unless this `model` beats the baseline")
	flags.BoolVar(&out.json, "json", false, "print JSON instead of text")
	flags.StringVar(&out.dir, "out", "", "write report.html, comparison.json and tidy tables into this `dir`")
	flags.BoolVar(&opts.TargetLosses, "target-losses", false, "with --out: also write each model's loss on each target")
	return out
}

func checkVerdictFlags(flags *cli.Flags, opts forecast.CompareOptions) error {
	switch {
	case flags.Given("horizon") && opts.Horizon < 1:
		return cli.Usagef("--horizon is %d: give a number of steps ahead from 1 to 1000000", opts.Horizon)
	case flags.Given("season") && opts.Season < 1:
		return cli.Usagef("--season is %d: give the number of steps in a season, such as 12 for months", opts.Season)
	case opts.Steps != "" && opts.Steps != forecast.SharedSteps && opts.Steps != forecast.OwnSteps:
		return cli.Usagef("--steps is %q: choose shared or own", opts.Steps)
	case opts.TargetLosses && !flags.Given("out"):
		return cli.Usagef("--target-losses writes tables/targets.csv: name a folder for it with --out")
	case !(opts.Alpha > 0 && opts.Alpha < 1):
		return cli.Usagef("--alpha is %v: give a fraction between 0 and 1, such as 0.05", opts.Alpha)
	}
	if err := flags.Exclusive("horizon", "single-origin"); err != nil {
		return err
	}
	return flags.Exclusive("pairwise", "relative")
}

// write prints and saves a comparison. The reader's warnings have been printed already.
func (o *output) write(env *cli.Env, c *forecast.Comparison, read []forecast.Warning) error {
	c.Summary = env.WithFlags(c.Summary)
	for i := range c.Models {
		c.Models[i].Note = env.WithFlags(c.Models[i].Note)
	}
	all := slices.Concat(c.Warnings, read)
	for i := range all {
		all[i].Message = env.WithFlags(all[i].Message)
	}
	c.Warnings = all[:len(c.Warnings)]
	if o.json {
		env.Warn(c.Warnings)
	} else if err := c.WriteText(env.Stdout); err != nil {
		return err
	}
	c.Warnings = all
	if o.dir == "" {
		return nil
	}
	return c.WriteDir(o.dir)
}

// finish prints the one JSON document, which is a list if the table was split, and checks what is required.
func (o *output) finish(env *cli.Env, all []*forecast.Comparison) (err error) {
	if o.json && len(all) == 1 {
		err = strictjson.Write(env.Stdout, all[0])
	} else if o.json {
		err = strictjson.Write(env.Stdout, all)
	}
	for i := 0; i < len(all) && err == nil; i++ {
		err = o.require(all[i])
	}
	return err
}

func (o *output) require(c *forecast.Comparison) error {
	if len(o.required) > 0 && c.Baseline == "" {
		return cli.Usagef("--require needs a baseline to beat: name one with --baseline")
	}
	var unmet []string
	for _, name := range o.required {
		if name == c.Baseline || !slices.ContainsFunc(c.Models, func(s forecast.Standing) bool { return s.Name == name }) {
			return cli.Usagef("--require is %q: name one of the models, other than the baseline", name)
		}
		if !slices.Contains(c.BeatsBaseline, name) {
			unmet = append(unmet, name)
		}
	}
	if len(unmet) > 0 {
		return cli.Unmetf("not shown to beat the baseline %s: %s", c.Baseline, strings.Join(unmet, ", "))
	}
	return nil
}
