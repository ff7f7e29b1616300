// Package pvuflags holds the flags that pvu-run and pvu-register share, so that
// a run can name its cases, settings and model exactly as its registration did.
package pvuflags

import (
	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/pvu"
)

// Settings are the flags that make a [pvu.Config].
type Settings struct {
	flags *cli.Flags
	file  string
	given pvu.Config
}

// DefineSettings adds --cases, --config and the flags that win over that file.
func DefineSettings(flags *cli.Flags) *Settings {
	s := &Settings{flags: flags}
	flags.StringVar(&s.given.CasesDir, "cases", "", "the `dir` of case folders")
	flags.StringVar(&s.file, "config", "", "read settings from this pvu.yaml `file`; flags win over it")
	flags.Uint64Var(&s.given.Seed, "seed", pvu.DefaultConfig().Seed, "the seed `n` of all randomness")
	flags.IntVar(&s.given.WalkForward, "walk-forward", 0, "forecast each test point from `h` steps before it, instead of all from one origin")
	flags.BoolVar(&s.given.ConsistencyCheck, "consistency-check", false, "run the model with five seeds, and flag it if its MAE varies by over 15%")
	flags.StringVar(&s.given.IndependenceStatement, "independence", "", "`text` that says why the units are independent although their test windows overlap")
	flags.IntVar(&s.given.Workers, "workers", 0, "use `n` cores instead of all; it changes no result")
	return s
}

// Config returns the --config file, or else base, with the flags applied.
func (s *Settings) Config(base pvu.Config) (pvu.Config, error) {
	cfg := base
	if s.file != "" {
		var err error
		if cfg, err = pvu.ReadConfig(s.file); err != nil {
			return cfg, err
		}
	}
	if s.given.WalkForward < 0 || s.given.Workers < 0 {
		return cfg, cli.Usagef("--walk-forward and --workers cannot be negative")
	}
	if s.flags.Given("cases") && s.given.CasesDir == "" {
		return cfg, cli.Usagef("--cases is empty: name the folder that holds the case folders")
	}
	override(s.flags, "cases", &cfg.CasesDir, s.given.CasesDir)
	override(s.flags, "seed", &cfg.Seed, s.given.Seed)
	override(s.flags, "walk-forward", &cfg.WalkForward, s.given.WalkForward)
	override(s.flags, "consistency-check", &cfg.ConsistencyCheck, s.given.ConsistencyCheck)
	override(s.flags, "independence", &cfg.IndependenceStatement, s.given.IndependenceStatement)
	cfg.Workers = s.given.Workers
	return cfg, nil
}

func override[T any](flags *cli.Flags, name string, setting *T, value T) {
	if flags.Given(name) {
		*setting = value
	}
}
