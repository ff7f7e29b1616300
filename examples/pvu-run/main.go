// Pvu-run validates a forecaster under PVU-BS 1.0 and archives the run.
package main

import (
	"cmp"
	"context"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/examples/internal/pvuflags"
	"github.com/holdout/holdout/pvu"
)

func main() {
	debug.SetGCPercent(300) // most of what a run allocates lives until it ends
	cli.Main(run)
}

var help = cli.Help{
	Name: "pvu-run",
	Usage: "--cases DIR --out DIR [--config FILE] [--seed N] [--walk-forward H]\n" +
		"    [--rehearse | --open-test | --registration FILE]\n" +
		"    [--offline | --llm | --model-cmd COMMAND | --forecasts CSV]",
	Summary: "Test a forecaster against the baselines of PVU-BS 1.0, and archive the run.\n" +
		"Real cases are only rehearsed on their training parts, unless you give --registration or --open-test.\n" +
		"Scoring a table with --forecasts opens the test parts too, and no later run on them can earn a\n" +
		"level: register the table first, or add --rehearse to score forecasts of the validation dates.\n" +
		"Without --cases, built-in samples are used.\n" +
		"Exit codes: 0 ran, 1 bad input or failure, 2 bad usage, 3 --require was not met.",
	Example: `pvu-run --cases cases --model-cmd "python3 model.py" --out reports/validation/try`,
}

// A call is a parsed command line.
type call struct {
	settings *pvuflags.Settings
	model    *pvuflags.Model
	input    *casefmt.Options
	opts     pvu.RunOptions

	rehearse                  bool
	replies, replicationCases string
	export                    string
	require                   pvu.Level
}

func parse(env *cli.Env) (*call, error) {
	flags := env.Flags(help)
	c := &call{settings: pvuflags.DefineCases(flags)}
	flags.StringVar(&c.opts.Out, "out", "", "the `dir` of the archive, whose name is the run's id (default: below reports/validation)")
	c.model = pvuflags.DefineModel(flags)
	flags.BoolVar(&c.rehearse, "rehearse", false, "score the end of each training part, and leave the test parts sealed")
	flags.BoolVar(&c.opts.OpenTest, "open-test", false, "open the test parts without a registration; no later run on them can earn a level")
	flags.StringVar(&c.opts.Registration, "registration", "", "run the committed `file` from pvu-register, with its settings; only such a run can earn a level")
	flags.TextVar(&c.require, "require", pvu.NoLevel, "exit with 3 unless the run earns this `level`: bronze, silver or gold")
	flags.StringVar(&c.export, "export-training", "", "run no model, but write the training parts as case folders in this new `dir`; "+
		"with --rehearse, without their validation share")
	c.settings.DefineConfig()
	deviations := flags.Strings("deviation", "`text` that declares a departure from the registered plan")
	flags.StringVar(&c.opts.Log, "log", "", "the run log `file` (default: pvu-runs.jsonl at the top of the git work tree, or beside --out)")
	flags.StringVar(&c.opts.Replication, "replication", "", "the `archive` of someone else's run of this model, which Gold needs")
	flags.StringVar(&c.replicationCases, "replication-cases", "", "the `dir` of that run's cases, to recompute its figures from")
	c.model.DefineIdentity()
	flags.StringVar(&c.replies, "llm-replies", "", "the `dir` that keeps the LLM's replies, "+
		"so that none is asked for twice (default: the registration or OUT, with .replies added)")
	c.model.DefineRunning()
	c.input = flags.CaseFlags()
	if err := flags.Parse(); err != nil {
		return nil, err
	}
	if err := flags.Exclusive("rehearse", "open-test", "registration"); err != nil {
		return nil, err
	}
	if err := c.model.Check(); err != nil {
		return nil, err
	}
	for _, other := range []string{"out", "open-test", "require", "offline", "llm", "model-cmd", "forecasts"} {
		if err := flags.Exclusive("export-training", other); err != nil {
			return nil, err
		}
	}
	if flags.Given("export-training") && c.export == "" {
		return nil, cli.Usagef("--export-training is empty")
	}
	c.opts.Deviations = *deviations
	if flags.Given("registration") && c.opts.Registration == "" {
		return nil, cli.Usagef("--registration is empty")
	}
	if flags.Given("replication", "replication-cases") {
		return c, flags.Require("registration", "replication")
	}
	return c, nil
}

// config starts from the registered settings, if there are any, and settles the folders.
func (c *call) config() (pvu.Config, error) {
	base, name := pvu.DefaultConfig(), "latest"
	var baselines []string
	if c.opts.Registration != "" {
		registration, err := pvu.ReadRegistration(c.opts.Registration)
		if err != nil {
			return base, err
		}
		base, name, baselines = registration.Config, registration.ID[:12], registration.ExtraBaselines
	}
	cfg, err := c.settings.Config(base, baselines...)
	if err != nil {
		return cfg, err
	}
	if c.opts.Registration != "" && cfg.CasesDir == "" {
		return cfg, cli.Usagef("--registration needs --cases, and the model flags that were registered")
	}
	if c.rehearse || c.opts.OpenTest || c.opts.Registration != "" {
		cfg.Rehearsal = c.rehearse
	}
	c.opts.Out = cmp.Or(c.opts.Out, cfg.OutputDir, filepath.Join("reports", "validation", name))
	c.replies = cmp.Or(c.replies, c.opts.ReplyDir())
	c.input.Workers = cfg.Workers
	debug.SetMemoryLimit(min(c.input.Limits.MemoryBytes, debug.SetMemoryLimit(-1))) // GOMEMLIMIT may be lower
	return cfg, nil
}

func run(ctx context.Context, env *cli.Env) error {
	c, err := parse(env)
	if err != nil {
		return err
	}
	cfg, err := c.config()
	if err != nil {
		return err
	}
	if c.export != "" {
		return c.exportTraining(ctx, env, cfg)
	}
	cfg.Progress = env.Progress
	model, modelWarnings, err := c.model.Build(*c.input, c.replies)
	if err != nil {
		return err
	}
	if cfg.CasesDir == "" && !c.model.Named() {
		model = pvu.SyntheticModel()
	} else {
		c.model.AnnounceDefault(env)
	}
	cases, caseWarnings, err := pvuflags.ReadCases(ctx, env, cfg.CasesDir, *c.input)
	if err != nil {
		return err
	}
	c.opts.InputWarnings = append(caseWarnings, modelWarnings...)
	if c.replicationCases != "" {
		if c.opts.ReplicationCases, _, err = pvuflags.ReadCases(ctx, env, c.replicationCases, *c.input); err != nil {
			return err
		}
	}
	outcome, err := pvu.Run(ctx, cases, model, cfg, c.opts)
	if err != nil {
		return err
	}
	if err := show(env, outcome); err != nil || outcome.Level >= c.require {
		return err
	}
	return cli.Unmetf("--require %v is not met: the level is %v", c.require, outcome.Level)
}

func (c *call) exportTraining(ctx context.Context, env *cli.Env, cfg pvu.Config) error {
	cases, warnings, err := pvuflags.ReadCases(ctx, env, cfg.CasesDir, *c.input)
	if err != nil {
		return err
	}
	if err := pvu.ExportTraining(ctx, cases, cfg, pvu.RunOptions{Out: c.export, Log: c.opts.Log}); err != nil {
		return err
	}
	env.Printf("Wrote the training parts to %s. They hold no test value.", c.export)
	env.Warn(warnings)
	return nil
}

func show(env *cli.Env, outcome *pvu.RunResult) error {
	if err := outcome.WriteText(env.Stdout); err != nil {
		return err
	}
	env.Printf("")
	if outcome.Reproduction {
		env.Printf("This is a reproduction: the registration gave the same forecasts before.")
	}
	if outcome.Checked {
		env.Printf("The archive was there already. It verifies, and was left as it is.")
	}
	env.Printf("Archive: %s (start with report.html or report.md)", outcome.Archive)
	if outcome.Log != "" {
		env.Printf("Run log: %s (keep it in git)", outcome.Log)
	}
	env.Warn(slices.Concat(outcome.UnshownWarnings(), outcome.Notices))
	return nil
}
