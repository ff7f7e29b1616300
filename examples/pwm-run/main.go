// Command pwm-run walks a model forward over a study, showing it only what was
// known at each forecast time, and scores its forecasts or writes them as records.
package main

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/examples/internal/pwmcli"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/pwm"
)

var help = cli.Help{
	Name:  "pwm-run",
	Usage: "--questions PATH [--outcomes PATH] [--ledger DIR] --model-cmd COMMAND [--out DIR] [--records FILE] [flags]",
	Summary: "Walk a model forward over questions about people, withholding everything later than each\n" +
		"forecast time or above its evidence tier. The forecasts are scored, or written as records.",
	Example: "pwm-run --questions testdata/panel/questions.jsonl --outcomes testdata/panel/outcomes.jsonl \\\n" +
		"  --model-cmd 'python3 examples/pwm-run/model.py' --model-name frequency --out reports/frequency",
}

func main() { cli.Main(run) }

func run(ctx context.Context, env *cli.Env) error {
	var command pwm.CommandOptions
	var files pwm.TimelineFiles
	walk := pwm.WalkOptions{Progress: env.Progress}
	flags := env.Flags(help)
	flags.StringsVar(&files.Questions, "questions", "a file or folder of question or forecast records, at `path`")
	flags.StringsVar(&files.Outcomes, "outcomes", "a file or folder of outcome records, at `path`")
	flags.StringsVar(&files.Ledgers, "ledger", "take outcomes, with their plain labels, from the ledger in this `dir`")
	flags.StringsVar(&files.Evidence, "evidence", "a file or folder of evidence records, at `path`")
	commandLine := flags.String("model-cmd", "", "the `command` that runs the model, without a shell")
	flags.StringVar(&command.Name, "model-name", "command", "the model's `name` in its forecasts")
	flags.StringVar(&walk.Tier, "tier", "", "the highest evidence `tier` that the model may see, instead of the lowest")
	records := flags.String("records", "", "write the forecasts to this `file`, and score them only if --out is given")
	out := flags.String("out", "", "write metrics.json and the reports into this `dir`")
	tiers := flags.String("tiers", "L0,L1,L2,L3,L4,L5", "the `list` of evidence tiers, lowest first")
	flags.Uint64Var(&walk.Seed, "seed", 0, "the seed `n` of the model and of the resampling")
	flags.DurationVar(&command.Timeout, "model-timeout", 0, "wait this `long` for each reply, instead of 5m")
	flags.IntVar(&command.MaxReplyBytes, "max-reply-bytes", 0, "accept replies of up to `n` bytes, instead of 16 MiB")
	format := flags.RecordFlags()
	if err := flags.Parse(); err != nil {
		return err
	}
	if err := flags.Require("questions", "model-cmd"); err != nil {
		return err
	}
	if len(files.Outcomes)+len(files.Ledgers) == 0 && (*records == "" || *out != "") {
		return cli.Usagef("--outcomes is required for scoring; to forecast without any, give only --records")
	}
	opts := pwm.DefaultOptions()
	opts.Seed, opts.Progress = walk.Seed, env.Progress
	if format.Zone != nil {
		opts.Zone = format.Zone.String()
	}
	model, err := pwm.Command(*commandLine, command)
	if err != nil {
		return cli.Usagef("%w", err)
	}
	if err := opts.Validate(); err != nil {
		return cli.Usagef("%w", err)
	}
	inputs := slices.Concat(files.Questions, files.Outcomes, files.Evidence)
	if err := safefile.Forecasts.Check(*records, inputs...); err != nil {
		return err
	}
	if err := safefile.PWMReport.Check(*out, inputs...); err != nil {
		return err
	}

	files.Format = *format
	timeline, warnings, err := pwm.ReadTimeline(ctx, files)
	if err != nil {
		return err
	}
	timeline.Tiers = strings.FieldsFunc(*tiers, func(r rune) bool { return r == ',' || r == ' ' })
	forecasts, err := pwm.WalkForward(ctx, timeline, model, walk)
	if err != nil {
		return err
	}
	if *records != "" {
		if err := writeRecords(env, *records, forecasts); err != nil || *out == "" {
			env.Warn(warnings)
			return err
		}
	}
	result, err := pwm.Evaluate(ctx, forecasts, timeline.Outcomes, opts)
	if err != nil {
		return err
	}
	result.Warnings = append(warnings, result.Warnings...)
	return pwmcli.Report(env, result, *out)
}

func writeRecords(env *cli.Env, path string, forecasts []forecast.Forecast) error {
	var records bytes.Buffer
	if err := casefmt.WriteForecasts(&records, forecasts); err != nil {
		return err
	}
	if err := safefile.Forecasts.Write(path, records.Bytes()); err != nil || safefile.IsStream(path) {
		return err // a stream may be standard output, which must hold only records
	}
	env.Printf("Wrote %s to %s", wording.Count(len(forecasts), "forecast"), path)
	return nil
}
