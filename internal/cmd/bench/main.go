// Command bench times holdout beside its peers and prints the ratios as
// Markdown tables. docs/performance.md gives the set-up and the method.
package main

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/cli"
)

func main() { cli.Main(run) }

func run(ctx context.Context, env *cli.Env) error {
	if len(env.Args) > 0 && env.Args[0] == childCommand {
		return runChild(ctx, env.Stdout, env.Args[1:])
	}
	flags := env.Flags(cli.Help{
		Name:    "bench",
		Usage:   "[--only NAMES] [--python PATH] [--arch-python PATH] [--rscript PATH] [--no-peers]",
		Summary: "Time holdout beside its peers, and print medians, ratios, peak memory and scaling.",
		Example: "go run ./internal/cmd/bench --only dm,bootstrap --python peers/bin/python",
	})
	only := flags.String("only", "", "comma-separated `names` of the workloads to run: "+strings.Join(workloadNames(), ", "))
	python := flags.String("python", cmp.Or(os.Getenv("HOLDOUT_PYTHON"), "python3"), "`path` of a Python with SciPy, statsmodels, pandas and Numba; or set HOLDOUT_PYTHON")
	archPython := flags.String("arch-python", os.Getenv("HOLDOUT_ARCH_PYTHON"), "`path` of a Python with arch, if it is another; or set HOLDOUT_ARCH_PYTHON")
	rscript := flags.String("rscript", cmp.Or(os.Getenv("HOLDOUT_RSCRIPT"), "Rscript"), "`path` of an Rscript with forecast and boot; or set HOLDOUT_RSCRIPT")
	noPeers := flags.Bool("no-peers", false, "leave out the peers that need Python or R")
	if err := flags.Parse(); err != nil {
		return err
	}
	chosen, err := choose(*only)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "holdout-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b := &bench{dir: dir, log: env.Stderr, measured: map[trial]measurement{}}
	if !*noPeers {
		b.interpreters = map[runner]string{inPython: *python, inArchPython: cmp.Or(*archPython, *python), inR: *rscript}
	}
	return b.report(ctx, env.Stdout, chosen)
}

func workloadNames() []string {
	var names []string
	for _, w := range workloads() {
		names = append(names, w.name)
	}
	return slices.Compact(names)
}

func choose(only string) ([]workload, error) {
	if only == "" {
		return workloads(), nil
	}
	names := strings.Split(only, ",")
	for _, name := range names {
		if !slices.Contains(workloadNames(), name) {
			return nil, cli.Usagef("there is no workload %q: choose from %s", name, strings.Join(workloadNames(), ", "))
		}
	}
	return slices.DeleteFunc(workloads(), func(w workload) bool { return !slices.Contains(names, w.name) }), nil
}
