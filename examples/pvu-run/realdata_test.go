package main

import (
	"fmt"
	"math"
	"testing"

	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pvu"
)

// figures holds numbers by their names in JSON.
type figures map[string]float64

// written is an object of metrics.json or of summary.json's units, as another program would read it.
type written struct {
	Case      string             `json:"case"`
	ID        string             `json:"id"`
	NTrain    int                `json:"n_train"`
	NTest     int                `json:"n_test"`
	Model     figures            `json:"model"`
	Baselines map[string]figures `json:"baselines"`
	Turns     figures            `json:"turning_points"`
	Tests     map[string]loose   `json:"dm_tests"`
}

// loose is an object that has more than numbers.
type loose map[string]any

func (object loose) figures() figures {
	numbers := figures{}
	for name, value := range object {
		if x, ok := value.(float64); ok {
			numbers[name] = x
		} else if value == nil {
			numbers[name] = math.NaN()
		}
	}
	return numbers
}

func agree(t *testing.T, where string, got, want figures) {
	t.Helper()
	for name, x := range want {
		if _, ok := got[name]; !ok {
			t.Errorf("%s has no %s", where, name)
		}
		testkit.Close(t, where+" "+name, got[name], x, 1e-8*math.Abs(x)+1e-12)
	}
}

func TestFilesMatchAnIndependentImplementation(t *testing.T) {
	cases, expected := testkit.RealData(t, "polarization"), testkit.RealData(t, "expected")
	t.Chdir(t.TempDir())
	for _, h := range []string{"0", "1", "4"} {
		invoke(t, 0, "--cases", cases, "--forecasts", fmt.Sprintf("%s/forecasts-h%s.csv", expected, h), "--walk-forward", h, "--out", "out")
		want := readJSON[struct {
			Cases map[string]struct {
				written
				Metrics map[string]figures `json:"metrics"`
			} `json:"cases"`
			Units   map[string]map[string]figures `json:"units"`
			Overall map[string]figures            `json:"overall"`
		}](t, fmt.Sprintf("%s/pvu-h%s.json", expected, h))
		metrics := readJSON[[]written](t, "out/metrics.json")
		summary := readJSON[struct {
			Units   []written        `json:"units"`
			Overall map[string]loose `json:"overall"`
		}](t, "out/summary.json")
		if len(metrics) != len(want.Cases) || len(summary.Units) != len(want.Units) {
			t.Fatalf("h=%s: %d cases in %d units", h, len(metrics), len(summary.Units))
		}
		for _, got := range metrics {
			c, where := want.Cases[got.Case], "h="+h+" "+got.Case
			if got.NTrain != c.NTrain || got.NTest != c.NTest {
				t.Errorf("%s is split %d/%d, want %d/%d", where, got.NTrain, got.NTest, c.NTrain, c.NTest)
			}
			agree(t, where, got.Turns, c.Turns)
			got.Baselines["model"] = got.Model
			for name, errors := range c.Metrics {
				agree(t, where+" "+name, got.Baselines[name], errors)
			}
		}
		for name, overall := range want.Overall {
			agree(t, "h="+h+" overall "+name, summary.Overall[name].figures(), overall)
			for _, unit := range summary.Units {
				agree(t, "h="+h+" "+unit.ID+" "+name, unit.Tests[name].figures(), want.Units[unit.ID][name])
			}
		}
	}
}

func TestOfflineRehearsesAndOpensRealCases(t *testing.T) {
	cases := testkit.RealData(t, "polarization")
	t.Chdir(t.TempDir())
	for kind, flags := range map[pvu.RunKind][]string{pvu.RunRehearsal: nil, pvu.RunExploratory: {"--open-test"}} {
		invoke(t, 0, append(flags, "--cases", cases, "--offline", "--out", "out")...)
		if got := readJSON[pvu.Result](t, "out/summary.json"); got.RunKind != kind || got.ScoredCases != 40 || got.Level != pvu.NoLevel {
			t.Errorf("a %s run of %d cases with level %v, want a %s", got.RunKind, got.ScoredCases, got.Level, kind)
		}
	}
}
