// Command bench times holdout beside its peers and prints the ratios as
// Markdown tables. docs/performance.md gives the set-up and the method.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) > 0 && args[0] == childCommand {
		return runChild(ctx, os.Stdout, args[1:])
	}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	only := flags.String("only", "", "comma-separated `names` of the workloads to run: "+strings.Join(workloadNames(), ", "))
	python := flags.String("python", cmp.Or(os.Getenv("HOLDOUT_PYTHON"), "python3"), "`path` of a Python with SciPy, statsmodels, pandas and Numba; or set HOLDOUT_PYTHON")
	archPython := flags.String("arch-python", os.Getenv("HOLDOUT_ARCH_PYTHON"), "`path` of a Python with arch, if it is another; or set HOLDOUT_ARCH_PYTHON")
	rscript := flags.String("rscript", cmp.Or(os.Getenv("HOLDOUT_RSCRIPT"), "Rscript"), "`path` of an Rscript with forecast and boot; or set HOLDOUT_RSCRIPT")
	noPeers := flags.Bool("no-peers", false, "leave out the peers that need Python or R")
	flags.Parse(args)
	chosen, err := choose(*only)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "holdout-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b := &bench{dir: dir, log: os.Stderr, measured: map[trial]measurement{}}
	if !*noPeers {
		b.interpreters = map[runner]string{inPython: *python, inArchPython: cmp.Or(*archPython, *python), inR: *rscript}
	}
	return b.report(ctx, os.Stdout, chosen)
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
			return nil, fmt.Errorf("there is no workload %q: choose from %s", name, strings.Join(workloadNames(), ", "))
		}
	}
	return slices.DeleteFunc(workloads(), func(w workload) bool { return !slices.Contains(names, w.name) }), nil
}
