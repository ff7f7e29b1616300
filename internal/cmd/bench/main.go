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
	var names []string
	for _, w := range workloads() {
		names = slices.Compact(append(names, w.name))
	}
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	only := flags.String("only", "", "comma-separated `names` of the workloads to run: "+strings.Join(names, ", "))
	python := flags.String("python", cmp.Or(os.Getenv("HOLDOUT_PYTHON"), "python3"),
		"`path` of a Python with the packages that docs/performance.md lists; or set HOLDOUT_PYTHON")
	archPython := flags.String("arch-python", os.Getenv("HOLDOUT_ARCH_PYTHON"),
		"`path` of a Python with arch, if it is another; or set HOLDOUT_ARCH_PYTHON")
	rscript := flags.String("rscript", cmp.Or(os.Getenv("HOLDOUT_RSCRIPT"), "Rscript"),
		"`path` of an Rscript with forecast and boot; or set HOLDOUT_RSCRIPT")
	noPeers := flags.Bool("no-peers", false, "leave out what needs Python or R: the peers, and the Parquet file")
	flags.Parse(args)
	chosen := workloads()
	if *only != "" {
		wanted := strings.Split(*only, ",")
		for _, name := range wanted {
			if !slices.Contains(names, name) {
				return fmt.Errorf("there is no workload %q: choose from %s", name, strings.Join(names, ", "))
			}
		}
		chosen = slices.DeleteFunc(chosen, func(w workload) bool { return !slices.Contains(wanted, w.name) })
	}
	dir, err := os.MkdirTemp("", "holdout-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, peerCode); err != nil {
		return err
	}
	b := &bench{dir: dir}
	b.timeOne = b.timeProcess
	if *noPeers {
		chosen = slices.DeleteFunc(chosen, func(w workload) bool { return w.trial.input.kind == parquetInput })
	} else {
		b.interpreters = map[runner]string{
			inPython: *python, inArchPython: cmp.Or(*archPython, *python), inR: *rscript, asPythonProgram: *python,
		}
	}
	return b.report(ctx, os.Stdout, chosen)
}

// A runner is the way in which a job is started and timed.
type runner int

const (
	// These time themselves once their input is in memory.
	inGo runner = iota
	inPython
	inArchPython
	inR
	// These are timed from outside, from start to exit.
	asExample
	asGoProgram
	asPythonProgram
)

// A trial is one job on one input.
type trial struct {
	runner runner
	job    string
	input  input
	// args are those of an example program, with INPUT for the input's path.
	args string
}

// A workload is holdout's trial, with the peers and limits that it is held to.
type workload struct {
	name, title string
	trial       trial
	peers       []peer
	// tolerance is how far a peer's answer may lie from holdout's.
	tolerance float64
	// maxSeconds and maxBytes are 0 where there is no such target.
	maxSeconds, maxBytes float64
	// maxGrowth is the target for a test of scaling; 0 means maxTenfoldCost.
	maxGrowth float64
	// tenth, if set, is the same input at a tenth of the size, and makes this a test of scaling.
	tenth input
}

// A peer should take at least ratio times as long as holdout. A ratio of 0 is no target.
type peer struct {
	runner runner
	job    string
	ratio  float64
}

const maxTenfoldCost = 12

func workloads() []workload {
	series := input{seriesInput, 1, 10_000}
	cases := trial{asExample, "pvu-run", input{casesInput, 1000, 365}, "--cases INPUT --out out --offline --open-test"}
	panel := trial{asExample, "pwm-score", input{panelInput, 1000, 250},
		"--forecasts INPUT/" + forecastsFile + " --outcomes INPUT/" + outcomesFile + " --out out"}
	records := input{panelInput, 100, 250}
	backtest := trial{asExample, "compare", input{backtestInput, 30_000, 28}, "INPUT"}
	quantiles := trial{asExample, "compare", input{quantilesInput, 23, 18}, "INPUT --pairwise"}
	hub := trial{asExample, "compare", input{hubInput, 50, 30}, "INPUT --pairwise"}
	periods := trial{asExample, "compare", input{wideInput, 100, 10_000}, "INPUT --horizon 1"}
	models := trial{asExample, "compare", input{wideInput, 500, 1000}, "INPUT --horizon 1"}
	return []workload{
		{
			name: "dm", title: "10,000 Diebold–Mariano tests (n = 300, h = 4), then Holm",
			trial: trial{job: "dm", input: input{lossesInput, 20_000, 300}}, tolerance: 1e-6,
			peers: []peer{{inPython, "dm_statsmodels", 200}, {inR, "dm", 200}, {inPython, "dm_numpy", 1}},
		}, {
			name: "dm", title: "The same with n = 30",
			trial: trial{job: "dm", input: input{lossesInput, 20_000, 30}}, tolerance: 1e-6,
			peers: []peer{{inPython, "dm_numpy", 1}},
		}, {
			name: "bootstrap", title: "Bootstrap of a mean (n = 10,000, 10,000 draws)",
			trial: trial{job: "bootstrap", input: series}, tolerance: 0.002,
			peers: []peer{{inPython, "bootstrap_scipy_batched", 0}, {inR, "bootstrap", 0}, {inPython, "bootstrap_numba", 0}},
		}, {
			name: "stationary", title: "Stationary bootstrap of the same (mean block 20)",
			trial: trial{job: "stationary", input: series}, tolerance: 0.002,
			peers: []peer{{inArchPython, "stationary_arch", 30}, {inR, "stationary", 30}},
		}, {
			name: "signflip", title: "Sign-flip test of the same",
			trial: trial{job: "signflip", input: series}, tolerance: 0.03,
			peers: []peer{{inPython, "signflip_scipy", 0}, {inPython, "signflip_numpy", 0}},
		}, {
			name: "mcs", title: "Model Confidence Set (50 models × 1,000 periods, 1,000 draws, block 10)",
			trial: trial{job: "mcs", input: input{lossesInput, 50, 1000}}, tolerance: 0.05,
			peers: []peer{{inArchPython, "mcs_arch", 10}},
		}, {
			name: "m5", title: "`compare`: 30,000 series × 3 cutoffs × 28 days, 4 models",
			trial: backtest, maxBytes: 500e6, peers: []peer{{asPythonProgram, "utilsforecast", 1}},
		}, {
			name: "m5-parquet", title: "The same as Parquet",
			trial:    trial{asExample, "compare", input{parquetInput, 30_000, 28}, "INPUT"},
			maxBytes: 500e6, peers: []peer{{asPythonProgram, "utilsforecast_parquet", 1}},
		}, {
			name: "quantiles", title: "`compare --pairwise`: 1.9 million quantiles of 23 models",
			trial: quantiles, maxBytes: 250e6, peers: []peer{{asPythonProgram, "duckdb", 1}, {asPythonProgram, "polars", 1}},
		}, {
			name: "hub", title: "`compare --pairwise`: a hub of 700 MB in 1,500 files",
			trial: hub, maxBytes: 400e6, peers: []peer{{asPythonProgram, "duckdb_hub", 1.5}},
		}, {
			name: "pvu", title: "`pvu-run` on 1,000 cases × 365 points",
			trial: cases, peers: []peer{{asGoProgram, "parse-cases", 1.0 / 3}},
		}, {
			name: "pvu", title: "`pvu-run --walk-forward 3000` on 2 cases × 30,000 points",
			trial: trial{asExample, "pvu-run", input{casesInput, 2, 30_000}, cases.args + " --walk-forward 3000"},
		}, {
			name: "pwm", title: "`pwm-score` on 1,000,000 forecasts (1,000 people × 250 days × 4)",
			trial: panel, maxBytes: 600e6, peers: []peer{{inPython, "read_pandas", 1.3}},
		}, {
			name: "ledger", title: "Ledger: seal 100,000 forecasts in one batch",
			trial: trial{job: "seal-batch", input: records}, maxSeconds: 5,
		}, {
			name: "ledger", title: "Ledger: open one of 100,000 forecasts and seal one more",
			trial: trial{job: "seal-one", input: records}, maxSeconds: 1,
		}, {
			name: "scale-tables", title: "`compare`: 3,000 → 30,000 series",
			trial: backtest, tenth: input{backtestInput, 3000, 28},
		}, {
			name: "scale-tables", title: "`compare`: 1,000 → 10,000 periods",
			trial: periods, tenth: input{wideInput, 100, 1000},
		}, {
			name: "scale-tables", title: "`compare`: 50 → 500 models, or 102 times the pairs",
			trial: models, tenth: input{wideInput, 50, 1000}, maxGrowth: 102,
		}, {
			name: "scale-tables", title: "`compare --pairwise`: a hub of 3 → 30 weeks",
			trial: hub, tenth: input{hubInput, 50, 3},
		}, {
			name: "scale-systems", title: "`pwm-score`: 10 → 100 systems, or 110 times the pairs",
			trial: trial{asExample, "pwm-score", input{systemsInput, 100, 60}, panel.args}, tenth: input{systemsInput, 10, 60}, maxGrowth: 110,
		}, {
			name: "scale-cases", title: "`pvu-run`: 1,000 → 10,000 cases of 365 points",
			trial: trial{asExample, "pvu-run", input{casesInput, 10_000, 365}, cases.args}, tenth: cases.input,
		}, {
			name: "scale-length", title: "`pvu-run --walk-forward 1`: 20 cases of 10,000 → 100,000 points",
			trial: trial{asExample, "pvu-run", input{casesInput, 20, 100_000}, cases.args + " --walk-forward 1"}, tenth: input{casesInput, 20, 10_000},
		}, {
			name: "scale-forecasts", title: "`pwm-score`: 100,000 → 1,000,000 forecasts, by more people",
			trial: panel, tenth: records,
		}, {
			name: "scale-forecasts", title: "`pwm-score`: 100,000 → 1,000,000 forecasts, by more days",
			trial: trial{asExample, "pwm-score", input{panelInput, 100, 2500}, panel.args}, tenth: records,
		},
	}
}
