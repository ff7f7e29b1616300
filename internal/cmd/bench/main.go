// Command bench times holdout beside its peers and prints the ratios as
// Markdown tables. docs/performance.md gives the set-up and the method.
package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/pvu"
	"github.com/holdout/holdout/pwm"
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
)

// A trial is one job on one input.
type trial struct {
	runner runner
	job    string
	input  input
	// flags are further arguments for an example program.
	flags string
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
	// tenth, if set, is the same input at a tenth of the size, and makes this a test of scaling.
	tenth input
}

// A peer should take at least ratio times as long as holdout.
type peer struct {
	runner runner
	job    string
	ratio  float64
}

const maxTenfoldCost = 12

func workloads() []workload {
	series := input{seriesInput, 1, 10_000}
	cases := trial{asExample, "pvu-run", input{casesInput, 1000, 365}, "--offline --open-test"}
	panel := trial{asExample, "pwm-score", input{panelInput, 1000, 250}, ""}
	records := input{panelInput, 100, 250}
	return []workload{
		{
			name: "dm", title: "10,000 Diebold–Mariano tests (n = 300, h = 4), then Holm",
			trial: trial{job: "dm", input: input{lossesInput, 20_000, 300}}, tolerance: 1e-6,
			peers: []peer{{inPython, "dm_statsmodels", 200}, {inR, "dm", 200}, {inPython, "dm_numpy", 2}},
		}, {
			name: "dm", title: "The same with n = 30",
			trial: trial{job: "dm", input: input{lossesInput, 20_000, 30}}, tolerance: 1e-6,
			peers: []peer{{inPython, "dm_numpy", 2}},
		}, {
			name: "bootstrap", title: "Bootstrap of a mean (n = 10,000, 10,000 draws)",
			trial: trial{job: "bootstrap", input: series}, tolerance: 0.002,
			peers: []peer{{inPython, "bootstrap_scipy", 20}, {inPython, "bootstrap_scipy_batched", 20}, {inR, "bootstrap", 20}, {inPython, "bootstrap_numba", 4}},
		}, {
			name: "stationary", title: "Stationary bootstrap of the same (mean block 20)",
			trial: trial{job: "stationary", input: series}, tolerance: 0.002,
			peers: []peer{{inArchPython, "stationary_arch", 30}, {inR, "stationary", 30}},
		}, {
			name: "signflip", title: "Sign-flip test of the same",
			trial: trial{job: "signflip", input: series}, tolerance: 0.03,
			peers: []peer{{inPython, "signflip_scipy", 1000}, {inPython, "signflip_numpy", 15}},
		}, {
			name: "mcs", title: "Model Confidence Set (50 models × 1,000 periods, 1,000 draws, block 10)",
			trial: trial{job: "mcs", input: input{lossesInput, 50, 1000}}, tolerance: 0.05,
			peers: []peer{{inArchPython, "mcs_arch", 10}},
		}, {
			name: "pvu", title: "`pvu-run` on 1,000 cases × 365 points",
			trial: cases, peers: []peer{{asGoProgram, "parse-cases", 1.0 / 3}},
		}, {
			name: "pwm", title: "`pwm-score` on 1,000,000 forecasts (1,000 people × 250 days × 4)",
			trial: panel, maxBytes: 600e6, peers: []peer{{inPython, "read_pandas", 3}},
		}, {
			name: "ledger", title: "Ledger: seal 100,000 forecasts in one batch",
			trial: trial{job: "seal-batch", input: records}, maxSeconds: 5,
		}, {
			name: "ledger", title: "Ledger: open one of 100,000 forecasts and seal one more",
			trial: trial{job: "seal-one", input: records}, maxSeconds: 1,
		}, {
			name: "scale-cases", title: "`pvu-run`: 1,000 → 10,000 cases of 365 points",
			trial: trial{asExample, "pvu-run", input{casesInput, 10_000, 365}, cases.flags}, tenth: cases.input,
		}, {
			name: "scale-length", title: "`pvu-run --walk-forward 1`: 20 cases of 10,000 → 100,000 points",
			trial: trial{asExample, "pvu-run", input{casesInput, 20, 100_000}, cases.flags + " --walk-forward 1"}, tenth: input{casesInput, 20, 10_000},
		}, {
			name: "scale-forecasts", title: "`pwm-score`: 100,000 → 1,000,000 forecasts, by more people",
			trial: panel, tenth: records,
		}, {
			name: "scale-forecasts", title: "`pwm-score`: 100,000 → 1,000,000 forecasts, by more days",
			trial: trial{asExample, "pwm-score", input{panelInput, 100, 2500}, ""}, tenth: records,
		},
	}
}

// An input is seeded data on disk, which holdout and its peers both read:
// count series, cases or people, each of this length in points or days.
type input struct {
	kind          string
	count, length int
}

const (
	seriesInput = "series"
	lossesInput = "losses"
	casesInput  = "cases"
	panelInput  = "panel"

	forecastsFile = "forecasts.jsonl"
	outcomesFile  = "outcomes.jsonl"
)

// String is the input's file name, from which the peers take its shape.
func (in input) String() string { return fmt.Sprintf("%s-%d-%d", in.kind, in.count, in.length) }

func inputAt(path string) (in input, err error) {
	if _, err := fmt.Sscanf(strings.ReplaceAll(filepath.Base(path), "-", " "), "%s %d %d", &in.kind, &in.count, &in.length); err != nil {
		return in, fmt.Errorf("%s is not named KIND-COUNT-LENGTH: %w", path, err)
	}
	return in, nil
}

func writeInput(path string) error {
	in, err := inputAt(path)
	if err != nil {
		return err
	}
	switch in.kind {
	case casesInput:
		cases, err := pvu.SyntheticCases(pvu.SyntheticOptions{Cases: in.count, Length: in.length, Seed: 1})
		if err != nil {
			return err
		}
		return casefmt.WriteCases(path, cases)
	case panelInput:
		return writePanel(path, in)
	}
	return writeFile(path, func(w io.Writer) error { return binary.Write(w, binary.LittleEndian, randomRows(in)) })
}

// randomRows returns standard normal series, or squared errors whose mean
// rises by 2% from one row to the next, and starts again after fifty.
func randomRows(in input) []float64 {
	random, values := rng.New(1), make([]float64, in.count*in.length)
	for i := range values {
		values[i] = random.NormFloat64()
		if in.kind == lossesInput {
			values[i] *= values[i] * (1 + 0.02*float64(i/in.length%50))
		}
	}
	return values
}

func readRows(path string) ([][]float64, error) {
	in, err := inputAt(path)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	rows := slices.Collect(slices.Chunk(make([]float64, in.count*in.length), in.length))
	for _, row := range rows {
		if err := binary.Read(file, binary.LittleEndian, row); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func writePanel(dir string, in input) error {
	panel, err := pwm.SyntheticPanel(pwm.SyntheticOptions{People: in.count, Days: in.length, PerDay: 4, Seed: 1})
	if err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	personal := slices.DeleteFunc(panel.Forecasts, func(f forecast.Forecast) bool { return f.Model != "personal" })
	return errors.Join(
		writeFile(filepath.Join(dir, forecastsFile), func(w io.Writer) error { return casefmt.WriteForecasts(w, personal) }),
		writeFile(filepath.Join(dir, outcomesFile), func(w io.Writer) error { return casefmt.WriteOutcomes(w, panel.Outcomes) }))
}

// writeFile syncs, so that no timed job competes with the writing of its input.
func writeFile(path string, write func(io.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	return errors.Join(write(buffered), buffered.Flush(), file.Sync(), file.Close())
}
