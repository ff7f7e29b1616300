package main

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/pwm"
	"github.com/holdout/holdout/stats"
)

// childCommand starts this program as "bench child JOB INPUT". Every job has a
// process to itself, so that the peak memory is its own.
const childCommand = "child"

// timings are what a job that times itself prints, in Go, Python or R.
type timings struct {
	Label   string    `json:"label"`
	Seconds []float64 `json:"seconds"`
	// Answer is one figure of the result, which shows that all did the same work.
	Answer float64 `json:"answer"`
}

// A task is one repeat of a job whose input is loaded.
type task func() (answer float64, err error)

// repeat times a task for 0.3 seconds, or once if it takes longer.
func repeat(do task) (timings, error) {
	var result timings
	for total := 0.0; total < 0.3; {
		start := time.Now()
		answer, err := do()
		if err != nil {
			return result, err
		}
		seconds := time.Since(start).Seconds()
		result.Seconds, result.Answer, total = append(result.Seconds, seconds), answer, total+seconds
	}
	return result, nil
}

func runChild(ctx context.Context, stdout io.Writer, args []string) error {
	if len(args) != 2 {
		return fmt.Errorf("%s takes a job and an input, not %q", childCommand, args)
	}
	job, path := args[0], args[1]
	switch job {
	case "write-input":
		return writeInput(path)
	case "parse-cases":
		fmt.Fprintln(stdout, "Go, only parsing the files")
		_, err := parseCases(path)
		return err
	}
	do, err := loadTask(ctx, job, path)
	if err != nil {
		return err
	}
	result, err := repeat(do)
	if err != nil {
		return err
	}
	return json.NewEncoder(stdout).Encode(result)
}

func loadTask(ctx context.Context, job, path string) (task, error) {
	if job == "seal-batch" || job == "seal-one" {
		return sealing(ctx, job, path)
	}
	kernel, ok := kernels[job]
	if !ok {
		return nil, fmt.Errorf("there is no job %q", job)
	}
	rows, err := readRows(path)
	return func() (float64, error) { return kernel(ctx, rows) }, err
}

// The settings here are repeated in peers.py and peers.R.
const draws = 10_000

var kernels = map[string]func(ctx context.Context, rows [][]float64) (answer float64, err error){
	"dm": manyTests,
	"bootstrap": func(ctx context.Context, rows [][]float64) (float64, error) {
		result, err := stats.BootstrapMean(ctx, rows[0], stats.BootstrapOptions{Draws: draws})
		return result.High, err
	},
	"stationary": func(ctx context.Context, rows [][]float64) (float64, error) {
		result, err := stats.BootstrapMean(ctx, rows[0], stats.BootstrapOptions{Scheme: stats.SchemeStationary, BlockLength: 20, Draws: draws})
		return result.High, err
	},
	"signflip": func(ctx context.Context, rows [][]float64) (float64, error) {
		result, err := stats.SignFlip(ctx, rows[0], stats.PermutationOptions{Alternative: stats.Greater, Draws: draws})
		return result.P, err
	},
	"mcs": func(ctx context.Context, rows [][]float64) (float64, error) {
		result, err := stats.ModelConfidenceSet(ctx, rows, stats.MCSOptions{BlockLength: 10, Draws: 1000})
		return stat.Mean(result.P, nil), err
	},
}

// manyTests tests the first row against the last, and so on inwards, with the
// one variance that all the peers have.
func manyTests(ctx context.Context, rows [][]float64) (float64, error) {
	const batch = 100
	p := make([]float64, len(rows)/2)
	err := parallel.For(ctx, (len(p)+batch-1)/batch, 0, func(_, b int) error {
		for i := b * batch; i < min((b+1)*batch, len(p)); i++ {
			result, err := stats.DieboldMariano(rows[i], rows[len(rows)-1-i], stats.DMOptions{Horizon: 4, Variance: stats.VarianceBartlett})
			if err != nil {
				return err
			}
			p[i] = result.P
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	adjusted, err := stats.Holm(p)
	return stat.Mean(adjusted, nil), err
}

// sealing fills ledgers with a panel's forecasts, on a clock stopped at the first.
func sealing(ctx context.Context, job, panel string) (task, error) {
	var forecasts []forecast.Forecast
	_, err := casefmt.ReadForecasts(ctx, filepath.Join(panel, forecastsFile), casefmt.Options{}, func(f forecast.Forecast) error {
		forecasts = append(forecasts, f)
		return nil
	})
	if err != nil {
		return nil, err
	}
	next, runs := forecasts[0], 0
	opts := pwm.LedgerOptions{Now: func() time.Time { return next.Time }}
	var dir string
	fill := func() (_ float64, err error) {
		if dir, err = os.MkdirTemp(filepath.Dir(panel), job); err != nil {
			return 0, err
		}
		ledger, err := pwm.CreateLedger(ctx, dir, pwm.Study{Name: "bench"}, opts)
		if err != nil {
			return 0, err
		}
		_, err = ledger.Seal(ctx, forecasts)
		return 0, err
	}
	if job == "seal-batch" {
		return fill, nil
	}
	_, err = fill()
	// The ledger is opened afresh each time, as by a program that is run once a day.
	return func() (float64, error) {
		ledger, err := pwm.OpenLedger(ctx, dir, opts)
		if err != nil {
			return 0, err
		}
		runs++
		next.ParticipantID = fmt.Sprint("newcomer", runs)
		_, err = ledger.Seal(ctx, []forecast.Forecast{next})
		return 0, err
	}, err
}

// A parsedCase is what a plain program would keep of a case folder.
type parsedCase struct {
	documents []any
	dates     []time.Time
	values    []float64
}

// parseCases is the yardstick for pvu-run: it reads every case with the
// standard library, on one goroutine, and checks and computes nothing.
func parseCases(dir string) (map[string]parsedCase, error) {
	cases := map[string]parsedCase{}
	return cases, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		c := cases[filepath.Dir(path)]
		switch entry.Name() {
		case "meta.json", "interventions.json":
			c.documents = append(c.documents, nil)
			err = json.Unmarshal(data, &c.documents[len(c.documents)-1])
		case "timeseries.csv":
			err = c.parseSeries(data)
		}
		cases[filepath.Dir(path)] = c
		return err
	})
}

func (c *parsedCase) parseSeries(data []byte) error {
	rows, err := csv.NewReader(bytes.NewReader(data)).ReadAll()
	if err != nil {
		return err
	}
	for _, row := range rows[1:] {
		date, dateErr := time.Parse(time.DateOnly, row[0])
		value, valueErr := strconv.ParseFloat(row[1], 64)
		if err := errors.Join(dateErr, valueErr); err != nil {
			return err
		}
		c.dates, c.values = append(c.dates, date), append(c.values, value)
	}
	return nil
}
