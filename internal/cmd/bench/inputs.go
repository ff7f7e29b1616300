package main

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/pvu"
	"github.com/holdout/holdout/pwm"
)

// An input is seeded data on disk, which holdout and its peers both read:
// count series, cases, people or models, each of this length in points, days or weeks.
type input struct {
	kind          string
	count, length int
}

const (
	seriesInput    = "series"
	lossesInput    = "losses"
	casesInput     = "cases"
	panelInput     = "panel"
	systemsInput   = "systems"
	backtestInput  = "backtest"
	parquetInput   = "parquet" // the backtest, as polars writes it
	wideInput      = "wide"
	quantilesInput = "quantiles"
	hubInput       = "hub"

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
	case panelInput, systemsInput:
		return writePanel(path, in)
	case hubInput:
		return writeHub(path, in)
	case backtestInput:
		return writeFile(path, in.writeBacktest)
	case wideInput:
		return writeFile(path, in.writeWide)
	case quantilesInput:
		return writeFile(path, in.writeQuantiles)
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

// writePanel has one system and many people, or else ten people and many systems.
func writePanel(dir string, in input) error {
	opts := pwm.SyntheticOptions{People: in.count, Days: in.length, PerDay: 4, Seed: 1}
	if in.kind == systemsInput {
		opts = pwm.SyntheticOptions{People: 10, Days: in.length, Seed: 1}
	}
	panel, err := pwm.SyntheticPanel(opts)
	if err != nil {
		return err
	}
	forecasts := slices.DeleteFunc(panel.Forecasts, func(f forecast.Forecast) bool { return f.Model != "personal" })
	if in.kind == systemsInput {
		forecasts = blur(forecasts, in.count)
	}
	return errors.Join(
		writeFile(filepath.Join(dir, forecastsFile), func(w io.Writer) error { return casefmt.WriteForecasts(w, forecasts) }),
		writeFile(filepath.Join(dir, outcomesFile), func(w io.Writer) error { return casefmt.WriteOutcomes(w, panel.Outcomes) }))
}

// blur makes systems whose forecasts are ever nearer to uniform.
func blur(sharp []forecast.Forecast, systems int) (forecasts []forecast.Forecast) {
	for _, f := range sharp {
		for system := range systems {
			blurred, share := f, float64(system)/float64(2*systems)
			blurred.Model, blurred.Probabilities = "system"+strconv.Itoa(system), nil
			for _, p := range f.Probabilities {
				blurred.Probabilities = append(blurred.Probabilities, (1-share)*p+share/float64(len(f.Answers)))
			}
			forecasts = append(forecasts, blurred)
		}
	}
	return forecasts
}

// writeFile syncs, so that no timed job competes with the writing of its input.
// A failed write shows when the buffer is flushed.
func writeFile(path string, write func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	return errors.Join(write(buffered), buffered.Flush(), file.Sync(), file.Close())
}

func day(n int) string { return time.Date(2020, 1, 4+n, 0, 0, 0, 0, time.UTC).Format(time.DateOnly) }

// writeBacktest has M5's shape: three cutoffs for each series, and four models.
func (in input) writeBacktest(w io.Writer) error {
	random := rng.New(1)
	fmt.Fprintln(w, "unique_id,ds,cutoff,y,naive,ets,theta,gbm")
	for series := range in.count {
		level := math.Exp(random.NormFloat64())
		for n := range 3 * in.length {
			fmt.Fprintf(w, "S%05d,%s,%s,%.0f", series, day(n+1), day(n/in.length*in.length), level*random.ExpFloat64())
			for range 4 {
				fmt.Fprintf(w, ",%.3f", level*math.Exp(0.3*random.NormFloat64()))
			}
			fmt.Fprintln(w)
		}
	}
	return nil
}

// writeWide has a column for each model, and a row for each day.
func (in input) writeWide(w io.Writer) error {
	random := rng.New(1)
	fmt.Fprint(w, "ds,y")
	for model := range in.count {
		fmt.Fprintf(w, ",m%d", model)
	}
	for n := range in.length {
		fmt.Fprintf(w, "\n%s,%.4f", day(n), random.NormFloat64())
		for model := range in.count {
			fmt.Fprintf(w, ",%.4f", (1+float64(model)/float64(in.count))*random.NormFloat64())
		}
	}
	_, err := fmt.Fprintln(w)
	return err
}

var hubLevels = []float64{0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.975, 0.99}

func admissions(place, week int) float64 {
	return math.Round(float64(10+place) * (2 + math.Sin(float64(week)/4)))
}

// eachQuantile goes through one model's forecasts of one week, up to four weeks ahead. It skips a tenth of the places.
func eachQuantile(random *rand.Rand, places, week int, visit func(place, ahead int, level, value float64)) {
	for place := range places {
		if random.Float64() < 0.1 {
			continue
		}
		for ahead := range 4 {
			median := admissions(place, week+ahead) * math.Exp(0.3*random.NormFloat64())
			for _, level := range hubLevels {
				visit(place, ahead, level, median*(0.5+level))
			}
		}
	}
}

// writeQuantiles has the layout of scoringutils, with 54 places.
func (in input) writeQuantiles(w io.Writer) error {
	random := rng.New(1)
	fmt.Fprintln(w, "model,location,forecast_date,target_end_date,quantile_level,predicted,observed")
	for model := range in.count {
		for week := range in.length {
			eachQuantile(random, 54, week, func(place, ahead int, level, value float64) {
				fmt.Fprintf(w, "team%d-model,%02d,%s,%s,%v,%.0f,%v\n", model, place, day(7*week-5), day(7*(week+ahead)), level, value, admissions(place, week+ahead))
			})
		}
	}
	return nil
}

// writeHub has a file for each model and week.
func writeHub(dir string, in input) error {
	const places = 78
	random := rng.New(1)
	for model := range in.count {
		name := fmt.Sprintf("team%d-model", model)
		for week := range in.length {
			err := writeFile(filepath.Join(dir, "model-output", name, day(7*week)+"-"+name+".csv"), func(w io.Writer) error {
				fmt.Fprintln(w, "reference_date,target,horizon,target_end_date,location,output_type,output_type_id,value")
				eachQuantile(random, places, week, func(place, ahead int, level, value float64) {
					fmt.Fprintf(w, "%s,wk inc flu hosp,%d,%s,%02d,quantile,%v,%.12g\n", day(7*week), ahead, day(7*(week+ahead)), place, level, value)
				})
				return nil
			})
			if err != nil {
				return err
			}
		}
	}
	return writeFile(filepath.Join(dir, "target-data", "time-series.csv"), func(w io.Writer) error {
		fmt.Fprintln(w, "target_end_date,target,location,observation")
		for n := range places * (in.length + 3) {
			fmt.Fprintf(w, "%s,wk inc flu hosp,%02d,%v\n", day(n/places*7), n%places, admissions(n%places, n/places))
		}
		return nil
	})
}
