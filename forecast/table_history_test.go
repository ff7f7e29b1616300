package forecast

import (
	"cmp"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/testkit"
)

// A backtest is one series, of which a table has some steps and the training values others.
type backtest struct {
	timeOf func(step int) time.Time
	// trained are the steps of the training values. Each row has a step and the last one seen.
	trained, steps, origins []int
	hasOrigins              bool
	delay                   time.Duration
	opts                    CompareOptions
}

var calendars = map[string]func(step int) time.Time{
	"days":       func(n int) time.Time { return time.Date(2024, 1, 1+n, 0, 0, 0, 0, time.UTC) },
	"weekdays":   func(n int) time.Time { return time.Date(2024, 1, 1+n/5*7+n%5, 0, 0, 0, 0, time.UTC) },
	"month ends": func(n int) time.Time { return time.Date(2020, time.Month(2+n), 0, 0, 0, 0, 0, time.UTC) },
	"hours":      func(n int) time.Time { return time.Date(2024, 1, 1, n, 0, 0, 0, time.UTC) },
}

const backtestSteps = 40

// drawBacktest leaves a few steps out of both the table and the training values, if withGaps.
func drawBacktest(t *rapid.T, withGaps bool) (b backtest) {
	b.timeOf = calendars[rapid.SampledFrom([]string{"days", "weekdays", "month ends", "hours"}).Draw(t, "calendar")]
	b.opts = CompareOptions{AddBaseline: []string{naive, seasonalNaive}, Season: rapid.IntRange(1, 7).Draw(t, "season"), Log: rapid.Bool().Draw(t, "log")}
	first := rapid.IntRange(15, 25).Draw(t, "first target")
	// The training values may reach into the table, as when the whole series is given.
	trainEnd := rapid.IntRange(first, backtestSteps).Draw(t, "end of training")
	timing, horizon := rapid.SampledFrom([]string{"origins", "delay", "horizon", "single"}).Draw(t, "timing"), rapid.IntRange(1, 6).Draw(t, "horizon")
	var absent []int
	if withGaps {
		absent = rapid.SliceOfN(rapid.IntRange(0, backtestSteps-1), 0, 5).Draw(t, "absent")
	}
	for step := range backtestSteps {
		if slices.Contains(absent, step) {
			continue
		}
		if step < trainEnd {
			b.trained = append(b.trained, step)
		}
		if step >= first {
			b.steps = append(b.steps, step)
		}
	}
	b.steps = rapid.Permutation(b.steps).Draw(t, "order")
	for _, step := range b.steps {
		origin := step - horizon
		switch timing {
		case "horizon":
			b.opts.Horizon = horizon
		case "single":
			b.opts.SingleOrigin, origin = true, slices.Min(b.steps)-1
		case "delay":
			b.delay = 72 * time.Hour
			fallthrough
		default:
			b.hasOrigins, origin = true, step-rapid.IntRange(1, horizon).Draw(t, "lead")
		}
		b.origins = append(b.origins, origin)
	}
	return b
}

// lookBack returns each row's scale, naive forecast and seasonal naive forecast.
func (b backtest) lookBack(t *rapid.T, values []float64) (figures [][3]float64) {
	table, train := &Table{Delay: b.delay}, Case{}
	for _, step := range b.trained {
		train.Dates, train.Values = append(train.Dates, b.timeOf(step)), append(train.Values, values[step])
	}
	for row, step := range b.steps {
		target := Target{Time: b.timeOf(step)}
		if b.hasOrigins {
			target.Origin = b.timeOf(b.origins[row]).Add(b.delay)
		}
		if err := table.Add("model", target, values[step], 1); err != nil {
			t.Fatal(err)
		}
	}
	b.opts.Train = []Case{train}
	var s scoring
	prepared, err := table.prepare(t.Context(), &s, b.opts)
	if err != nil {
		t.Skip(err)
	}
	for row := range b.steps {
		figures = append(figures, [3]float64{s.scales[row], prepared.Models[1].Values[row], prepared.Models[2].Values[row]})
	}
	return figures
}

func drawValues(t *rapid.T) []float64 {
	return rapid.SliceOfN(rapid.Float64Range(0, 100), backtestSteps, backtestSteps).Draw(t, "values")
}

func TestNoScaleOrBaselineUsesAValueAfterItsOrigin(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		b, values := drawBacktest(t, true), drawValues(t)
		before := b.lookBack(t, values)
		for row, origin := range b.origins {
			changed := slices.Clone(values)
			for step := origin + 1; step < len(changed); step++ {
				changed[step] += 1000 * float64(step*step)
			}
			after := b.lookBack(t, changed)
			if !slices.EqualFunc(before[row][:], after[row][:], func(a, b float64) bool { return cmp.Compare(a, b) == 0 }) {
				t.Fatalf("step %d from %d: %v became %v", b.steps[row], origin, before[row], after[row])
			}
		}
	})
}

func TestScalesAndBaselinesUseAllUpToTheirOrigin(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		b, values := drawBacktest(t, false), drawValues(t)
		got, season := b.lookBack(t, values), b.opts.Season
		for step, value := range values {
			if b.opts.Log {
				values[step] = math.Log(1 + value)
			}
		}
		for row, origin := range b.origins {
			var scale float64
			for step := season; step <= origin; step++ {
				scale += math.Abs(values[step]-values[step-season]) / float64(origin-season+1)
			}
			sameSeason := b.steps[row]
			for sameSeason > origin {
				sameSeason -= season
			}
			if scale > 1e-6 {
				testkit.Close(t, "scale", got[row][0], scale, 1e-9)
			}
			testkit.Close(t, "naive", got[row][1], values[origin], 1e-9)
			testkit.Close(t, "seasonal naive", got[row][2], values[sameSeason], 1e-9)
		}
	})
}
