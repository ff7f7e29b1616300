package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"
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

// repeat times a task at least three times, and on for a second or a thousand times.
func repeat(do task) (timings, error) {
	var result timings
	for total := 0.0; len(result.Seconds) < 3 || total < 1 && len(result.Seconds) < 1000; {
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
	switch job {
	case "seal-batch":
		return sealBatch(ctx, path)
	case "seal-one":
		return sealOne(ctx, path)
	}
	kernel, ok := kernels[job]
	if !ok {
		return nil, fmt.Errorf("there is no job %q", job)
	}
	rows, err := readRows(path)
	return func() (float64, error) { return kernel(ctx, rows) }, err
}
