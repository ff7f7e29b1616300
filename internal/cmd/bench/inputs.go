package main

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/pvu"
	"github.com/holdout/holdout/pwm"
)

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
