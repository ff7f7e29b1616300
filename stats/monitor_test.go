package stats_test

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/monitorstate"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/stats"
)

// scatter is spread evenly over [0, 1), and the same in any language.
func scatter(step int) float64 {
	t := int64(step)
	return float64((7919*t*t+104729*t)%10007) / 10007
}

var monitorInputs = map[string]func(step int) float64{
	"noisy":      func(t int) float64 { return scatter(t) - 0.4 },
	"persistent": func(t int) float64 { return -0.15 + 0.3*math.Sin(float64(t)/9) + 0.4*(scatter(t)-0.5) },
	"skewed":     func(t int) float64 { return 0.7 - 4*math.Pow(scatter(t), 8) },
	"constant":   func(int) float64 { return 0.1 },
	"one_sided":  func(t int) float64 { return scatter(t) - 0.02 },
}

type fataler interface {
	Helper()
	Fatal(...any)
}

// monitored returns a monitor that has seen steps 1 to n of input.
func monitored(t fataler, opts stats.MonitorOptions, n int, input func(int) float64) *stats.Monitor {
	t.Helper()
	m, err := stats.NewMonitor(opts)
	for step := 1; step <= n && err == nil; step++ {
		err = m.Update(input(step))
	}
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func savedState(t fataler, m *stats.Monitor) string {
	t.Helper()
	data, err := json.Marshal(m)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestMonitorMatchesAnIndependentImplementation(t *testing.T) {
	var reference struct {
		Cases []struct {
			Input   string
			Options stats.MonitorOptions
			Steps   []struct {
				N                    int
				Mean, Variance, Skew *float64
				EffectiveSteps       *float64    `json:"effective_steps"`
				LongRun              [2]*float64 `json:"long_run"`
				Exact, Interval      [2]*float64
				Winner               string
				DecidedAt            int `json:"decided_at"`
			}
		}
	}
	data, err := os.ReadFile(testkit.RealData(t, "expected", "monitor.json"))
	if err := errors.Join(err, json.Unmarshal(data, &reference)); err != nil || len(reference.Cases) == 0 {
		t.Fatal(err)
	}
	for _, c := range reference.Cases {
		for _, want := range c.Steps {
			got, place := monitored(t, c.Options, want.N, monitorInputs[c.Input]).Result(), fmt.Sprintf("%s %+v at %d", c.Input, c.Options, want.N)
			figures := []float64{got.Mean, got.StdErr * got.StdErr * float64(got.N), got.Skew, got.EffectiveSteps,
				got.LongRunLow, got.LongRunHigh, got.ExactLow, got.ExactHigh, got.Low, got.High}
			for i, x := range slices.Concat([]*float64{want.Mean, want.Variance, want.Skew, want.EffectiveSteps}, want.LongRun[:], want.Exact[:], want.Interval[:]) {
				if x != nil {
					testkit.Close(t, fmt.Sprintf("%s: figure %d", place, i), figures[i], *x, 1e-9*min(1, math.Abs(*x)))
				} else if math.Abs(figures[i]) <= math.MaxFloat64 {
					t.Errorf("%s: figure %d is %v, want none", place, i, figures[i])
				}
			}
			if string(got.Winner) != strings.TrimPrefix(want.Winner, "none") || got.DecidedAt != want.DecidedAt {
				t.Errorf("%s: %q at %d, want %q at %d", place, got.Winner, got.DecidedAt, want.Winner, want.DecidedAt)
			}
		}
	}
}

func TestMonitorPrefersTheBettingOddsOnBaseball(t *testing.T) {
	data, err := os.ReadFile(testkit.RealData(t, "benchmarks", "baseball.csv"))
	rows, parseErr := csv.NewReader(strings.NewReader(string(data))).ReadAll()
	if err := errors.Join(err, parseErr); err != nil {
		t.Fatal(err)
	}
	got := monitored(t, stats.MonitorOptions{Bound: 1}, len(rows)-1, func(game int) float64 {
		var x [3]float64 // y, fivethirtyeight, vegas
		for i := range x {
			if x[i], err = strconv.ParseFloat(rows[game][i+1], 64); err != nil {
				t.Fatal(err)
			}
		}
		return (x[1]-x[0])*(x[1]-x[0]) - (x[2]-x[0])*(x[2]-x[0])
	}).Result()
	if got.Winner != stats.Challenger || got.DecidedAt != 4963 {
		t.Errorf("%q at game %d, want the challenger at 4963", got.Winner, got.DecidedAt)
	}
}

func TestMonitorOnHardInputs(t *testing.T) {
	spike := func(t int) float64 { return float64(1 - min(1, max(t-40, 40-t))) }
	nearlyConstant := func(t int) float64 { return 0.1 + 1e-9*(scatter(t)-0.5) }
	reversal := func(t int) float64 { return scatter(t) - 0.4 - 0.6*float64(min(1, t/500)) }
	for name, c := range map[string]struct {
		opts      stats.MonitorOptions
		n         int
		input     func(int) float64
		decidedAt int
		warning   string
	}{
		"nothing":                  {n: 0, warning: "few_steps"},
		"zeros":                    {n: 1000, input: func(int) float64 { return 0 }, warning: "degenerate"},
		"zeros with a bound":       {stats.MonitorOptions{Bound: 1}, 1000, func(int) float64 { return 0 }, 0, "degenerate"},
		"one spike":                {n: 1000, input: spike},
		"one spike with a bound":   {stats.MonitorOptions{Bound: 1}, 1000, spike, 0, ""},
		"constant":                 {n: 1000, input: monitorInputs["constant"], warning: "degenerate"},
		"constant with a bound":    {stats.MonitorOptions{Bound: 1}, 100, monitorInputs["constant"], 49, ""},
		"nearly constant":          {n: 200, input: nearlyConstant, decidedAt: 150},
		"nearly constant, waiting": {n: 149, input: nearlyConstant, warning: "one_sided"},
		"less patience":            {stats.MonitorOptions{Patience: 60}, 200, nearlyConstant, 60, ""},
		"an early end":             {stats.MonitorOptions{End: 80}, 80, nearlyConstant, 80, ""},
		"a slow wave":              {n: 101, input: monitorInputs["persistent"], warning: "few_steps"},
		"a reversal":               {n: 1000, input: reversal, decidedAt: 111, warning: "reversed"},
	} {
		got := monitored(t, c.opts, c.n, c.input).Result()
		var warning string
		for _, w := range got.Warnings {
			warning += w.Code
		}
		if got.DecidedAt != c.decidedAt || (got.Winner == stats.Challenger) != (c.decidedAt > 0) || warning != c.warning {
			t.Errorf("%s: %q at %d with warning %q, want step %d and %q", name, got.Winner, got.DecidedAt, warning, c.decidedAt, c.warning)
		}
		if name == "a reversal" && !math.IsInf(got.Low, -1) {
			t.Errorf("after a reversal the interval starts at %v", got.Low)
		}
	}
}

func TestMonitorRefusesABadStepAndStaysAsItWas(t *testing.T) {
	for _, c := range []struct {
		opts  stats.MonitorOptions
		value float64
		want  string
	}{
		{value: math.NaN(), want: "finite"}, {value: math.Inf(1), want: "finite"}, {value: math.Inf(-1), want: "finite"}, {value: -1.1e100, want: "1e+100"},
		{stats.MonitorOptions{Bound: 1}, -1 - 1e-11, "Bound"}, {stats.MonitorOptions{End: 31}, 0.1, "End"},
	} {
		m := monitored(t, c.opts, 31, monitorInputs["noisy"])
		before := savedState(t, m)
		if err := m.Update(c.value); !errors.Is(err, stats.ErrInvalid) || !strings.Contains(err.Error(), c.want) || savedState(t, m) != before {
			t.Errorf("%v: error %v, want one with %q and no change", c.value, err, c.want)
		}
	}
	monitored(t, stats.MonitorOptions{Bound: 1, End: 20}, 20, func(int) float64 { return 1 + 1e-13 })
	for _, opts := range []stats.MonitorOptions{{Alpha: 1}, {Alpha: math.NaN()}, {Horizon: -1}, {Horizon: math.MaxInt}, {End: -1}, {End: 139, Horizon: 7},
		{Bound: -1}, {Bound: math.Inf(1)}, {Bound: math.NaN()}, {Challengers: -1}, {Patience: -1}} {
		if _, err := stats.NewMonitor(opts); !errors.Is(err, stats.ErrInvalid) {
			t.Errorf("%+v: error %v", opts, err)
		}
	}
}

func drawMonitorCase(t *rapid.T) (opts stats.MonitorOptions, n int, input func(int) float64) {
	n = rapid.IntRange(1, 700).Draw(t, "n")
	opts = stats.MonitorOptions{
		Alpha: rapid.SampledFrom([]float64{0.001, 0.05, 0.9}).Draw(t, "alpha"), Horizon: rapid.IntRange(1, 3).Draw(t, "horizon"),
		End: 700 * rapid.IntRange(0, 1).Draw(t, "end"), Bound: 4 * float64(rapid.IntRange(0, 1).Draw(t, "bound")),
	}
	return opts, n, monitorInputs[rapid.SampledFrom([]string{"noisy", "persistent", "skewed", "constant", "one_sided"}).Draw(t, "input")]
}

func TestMonitorScalesAndMirrors(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		opts, n, input := drawMonitorCase(t)
		want := monitored(t, opts, n, input).Result()
		scale := rapid.SampledFrom([]float64{1e90, 1e-90, 1e-200, -1, -1e99}).Draw(t, "scale")
		opts.Bound *= math.Abs(scale)
		got := monitored(t, opts, n, func(step int) float64 { return scale * input(step) }).Result()
		testkit.Close(t, "low", min(got.Low/scale, got.High/scale), want.Low, 1e-9*(1+math.Abs(want.Low)))
		testkit.Close(t, "high", max(got.Low/scale, got.High/scale), want.High, 1e-9*(1+math.Abs(want.High)))
		if got.DecidedAt != want.DecidedAt || want.Winner != "" && (got.Winner == want.Winner) != (scale > 0) {
			t.Errorf("%q at %d, and %q at %d unscaled", got.Winner, got.DecidedAt, want.Winner, want.DecidedAt)
		}
	})
}

func TestMonitorDecidesAtTheFirstIntervalWithoutZero(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		opts, n, input := drawMonitorCase(t)
		m, first := monitored(t, opts, 0, nil), 0
		for step := 1; step <= n && first == 0; step++ {
			if err := m.Update(input(step)); err != nil {
				t.Fatal(err)
			}
			if r := m.Result(); r.Low > 0 || r.High < 0 {
				first = step
			}
		}
		if got := m.Result().DecidedAt; got != first {
			t.Errorf("decided at %d, want %d", got, first)
		}
	})
}

func TestSavingAndLoadingAMonitorChangesNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	for _, opts := range []stats.MonitorOptions{{}, {Horizon: 3, Bound: 1, End: 5000, Challengers: 2}} {
		plain, reloaded := monitored(t, opts, 0, nil), monitored(t, opts, 0, nil)
		for step := 1; step <= 4200; step++ { // past the first merge of 128 blocks
			data := savedState(t, reloaded)
			reloaded = new(stats.Monitor)
			d := monitorInputs["noisy"](step)
			if err := errors.Join(json.Unmarshal([]byte(data), reloaded), reloaded.Update(d), plain.Update(d)); err != nil {
				t.Fatal(err)
			}
			if fmt.Sprint(reloaded.Result()) != fmt.Sprint(plain.Result()) {
				t.Fatalf("step %d: got %v, want %v", step, reloaded.Result(), plain.Result())
			}
		}
	}
	if got, want := savedState(t, new(stats.Monitor)), savedState(t, monitored(t, stats.MonitorOptions{}, 0, nil)); got != want {
		t.Errorf("the zero value is %s, want %s", got, want)
	}
}

func TestMonitorRefusesDamagedOrNewerState(t *testing.T) {
	m := monitored(t, stats.MonitorOptions{Bound: 1}, 50, monitorInputs["noisy"])
	good := savedState(t, m)
	// resealed gives an edited state the checksum that it would need.
	resealed := func(old, with string) string {
		var outer monitorstate.Sealed[monitorstate.Pair]
		err := json.Unmarshal([]byte(strings.Replace(good, old, with, 1)), &outer)
		data, sealErr := monitorstate.Marshal(outer.State)
		if err := errors.Join(err, sealErr); err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	for data, want := range map[string]string{
		good[:len(good)/2]: "damaged", "": "damaged", "null": "no format_version", "{}": "no format_version", `{"format_version":1}`: "damaged",
		strings.Replace(good, `"format_version":1`, `"format_version":3`, 1): "version 3, and this release reads up to version 2",
		strings.Replace(good, `"mean":0.0`, `"mean":0.9`, 1):                 "crc32",
		strings.Replace(good, `"spread"`, `"other"`, 1):                      "crc32",
		resealed(`"n":50`, `"n":2000000000`):                                 "do not fit",
		resealed(`"n":50`, `"n":-50`):                                        "out of range",
		resealed(`"horizon":1`, `"horizon":-1`):                              "out of range",
	} {
		if err := m.UnmarshalJSON([]byte(data)); !errors.Is(err, stats.ErrInvalid) || !strings.Contains(err.Error(), want) || savedState(t, m) != good {
			t.Errorf("%.60s: error %v, want one with %q and no change", data, err, want)
		}
	}
	// A database may sort the keys and indent.
	var tree map[string]any
	err := json.Unmarshal([]byte(good), &tree)
	sorted, sortErr := json.MarshalIndent(tree, "", "\t")
	if err := errors.Join(err, sortErr, json.Unmarshal(sorted, m)); err != nil || savedState(t, m) != good {
		t.Errorf("with sorted keys: %v", err)
	}
}

// evenly alternates in sign, so that no winner cuts an update short.
func evenly(step int) float64 { return scatter((step+1)/2) * float64(1-step%2*2) }

var monitorModes = map[string]stats.MonitorOptions{"open": {}, "end": {End: math.MaxInt}, "bound": {Bound: 1}}

func TestAMonitorUpdateAllocatesNothing(t *testing.T) {
	for name, opts := range monitorModes {
		m := monitored(t, opts, 0, nil)
		if allocations := testing.AllocsPerRun(1, func() {
			for step := range 5000 {
				m.Update(monitorInputs["noisy"](step))
			}
		}); allocations > 0 {
			t.Errorf("%s: %v allocations", name, allocations)
		}
	}
}

func BenchmarkMonitorUpdate(b *testing.B) {
	for name, opts := range monitorModes {
		for _, age := range []int{100, 1_000_000} {
			b.Run(fmt.Sprintf("%s/after=%d", name, age), func(b *testing.B) {
				old := monitored(b, opts, age, evenly)
				b.ReportAllocs()
				for b.Loop() {
					m := *old
					if err := m.Update(0.1); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
