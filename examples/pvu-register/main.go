// Pvu-register writes the pre-registration that a PVU-BS level needs.
package main

import (
	"context"
	"slices"

	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/examples/internal/pvuflags"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/pvu"
)

func main() { cli.Main(run) }

var help = cli.Help{
	Name: "pvu-register",
	Usage: "--cases DIR --out FILE [--config FILE] [--by NAME] [--independence TEXT]\n" +
		"    [--offline | --llm | --model-cmd COMMAND | --forecasts CSV]",
	Summary: "Freeze the cases, settings and model of a PVU-BS run, and say what level it could earn.\n" +
		"It runs no model and shows no test value. Commit the file, then give it to\n" +
		"pvu-run --registration with the same model flags.",
	Example: `pvu-register --cases cases --model-cmd "python3 model.py" --out registration.json`,
}

func run(ctx context.Context, env *cli.Env) error {
	flags := env.Flags(help)
	var opts pvu.RegisterOptions
	settings := pvuflags.DefineCases(flags)
	flags.StringVar(&opts.Out, "out", "", "the `file` to write, in a git work tree")
	modelFlags := pvuflags.DefineModel(flags)
	flags.StringVar(&opts.By, "by", "", "the `name` of whoever registers (default: git's user.name)")
	settings.DefineConfig()
	sources := flags.Strings("source", "the `path` of a file, or a folder of code, that defines the model and must be committed")
	flags.StringVar(&opts.Log, "log", "", "the run log `file` to pin (default: pvu-runs.jsonl at the top of the work tree)")
	modelFlags.DefineIdentity()
	input := flags.CaseFlags()
	if err := flags.Parse(); err != nil {
		return err
	}
	if err := flags.Require("out"); err != nil {
		return err
	}
	if err := modelFlags.Check(); err != nil {
		return err
	}
	cfg, err := settings.Config(pvu.DefaultConfig())
	if err != nil {
		return err
	}
	if cfg.CasesDir == "" {
		return cli.Usagef("--cases is required")
	}
	// The pvu.yaml of a rehearsal's archive is a natural one to register.
	cfg.Rehearsal, opts.Sources = false, *sources
	modelFlags.AnnounceDefault(env)
	model, modelWarnings, err := modelFlags.Build(*input, "")
	if err != nil {
		return err
	}
	cases, caseWarnings, err := pvuflags.ReadCases(ctx, env, cfg.CasesDir, *input)
	if err != nil {
		return err
	}
	registration, err := pvu.Register(ctx, cases, model, cfg, opts)
	if err != nil {
		return err
	}
	env.Printf("Registered %s in %s.", model.Name(), opts.Out)
	if files := registration.Files; len(files) > 0 {
		env.Printf("Pinned, so that a change refuses the run: %s. Other files may change.", wording.Join(files, 30))
	}
	env.Printf("Highest attainable level: %v", registration.Attainable)
	for _, blocker := range registration.Blockers {
		env.Printf("  Rules out %v. %s: needed %s; found %s.", blocker.Level, blocker.Name, blocker.Needed, blocker.Found)
		env.Printf("    %s", blocker.Remedy)
	}
	if registration.Attainable == pvu.NoLevel {
		env.Printf("A run would open the test parts and earn no level. Mend what you can, and register again.")
	} else {
		env.Printf("Next: commit it, and the run log if there is one. Then, with the same model flags:")
		env.Printf("  pvu-run --cases %s --registration %s", cfg.CasesDir, opts.Out)
	}
	env.Warn(slices.Concat(caseWarnings, modelWarnings, registration.Warnings))
	return nil
}
