// Pvu-verify recomputes the archive of a PVU-BS run, and names what differs.
package main

import (
	"context"
	"fmt"

	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/examples/internal/pvuflags"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/pvu"
)

func main() { cli.Main(run) }

var help = cli.Help{
	Name:  "pvu-verify",
	Usage: "--cases DIR ARCHIVE",
	Summary: "Recompute every figure and the level of an archive from its forecasts and the cases,\n" +
		"and name what differs. It needs no model and writes nothing. Only a full clone confirms a level.\n" +
		"Exit codes: 0 verified, 1 it differs or cannot be read, 2 bad usage, 3 --require was not met.",
	Example: "pvu-verify --cases cases reports/validation/final",
}

// shown is the number of differences that are printed without --json.
const shown = 20

func run(ctx context.Context, env *cli.Env) error {
	flags := env.Flags(help)
	opts, require := pvu.VerifyOptions{Progress: env.Progress}, pvu.NoLevel
	dir := flags.String("cases", "", "the `dir` of case folders (default: the built-in samples)")
	flags.TextVar(&require, "require", pvu.NoLevel, "exit with 3 unless the archive has earned this `level`: bronze, silver or gold")
	asJSON := flags.Bool("json", false, "print the claim and every difference as JSON")
	flags.StringVar(&opts.Dir, "repo", "", "a `dir` of the git work tree that holds the run log (default: the archive's)")
	input := flags.CaseFlags()
	operands, err := flags.ParseOperands(1, 1)
	if err != nil {
		return err
	}
	cases, _, err := pvuflags.ReadCases(ctx, env, *dir, *input)
	if err != nil {
		return err
	}
	v, err := pvu.Verify(ctx, cases, operands[0], opts)
	if err != nil {
		return err
	}
	if *asJSON {
		err = strictjson.Write(env.Stdout, v)
	} else {
		show(env, v)
	}
	env.Warn(v.Warnings)
	switch {
	case !v.OK():
		return fmt.Errorf("%s does not verify", operands[0])
	case v.Level < require:
		return cli.Unmetf("--require %v is not met: the level is %v", require, v.Level)
	}
	return err
}

func show(env *cli.Env, v *pvu.Verification) {
	if v.OK() {
		env.Printf("Verified: every figure follows from the cases and the archived forecasts.")
		if v.Unconfirmed > pvu.NoLevel {
			env.Printf("Run %s (%s): its level is NOT confirmed, because the run log's history cannot be read here.", v.RunID, v.RunKind)
		} else {
			env.Printf("Run %s (%s), level %v.", v.RunID, v.RunKind, v.Level)
		}
		if v.Superseded > pvu.NoLevel {
			env.Printf("The archive says %v, under the criteria of an earlier release. Of today's it misses:", v.Superseded)
		}
		for _, c := range v.Missed {
			env.Printf("  %s: needed %s; found %s", c.Name, c.Needed, c.Found)
		}
		return
	}
	env.Printf("Not verified. Differences: %d", len(v.Differences))
	for _, difference := range v.Differences[:min(shown, len(v.Differences))] {
		env.Printf("  %v", difference)
	}
	if len(v.Differences) > shown {
		env.Printf("  and %d more, which --json lists", len(v.Differences)-shown)
	}
}
