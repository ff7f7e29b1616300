package pwm

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

var writeSample = flag.Bool("write-sample", false, "write testdata/panel anew from the generator")

const sampleDir = "../testdata/panel"

var sampleOptions = SyntheticOptions{People: 8, Days: 35, PerDay: 1, Shock: 0.3}

func TestSampleIsWhatTheGeneratorMakes(t *testing.T) {
	panel, err := SyntheticPanel(sampleOptions)
	if err != nil {
		t.Fatal(err)
	}
	for name, write := range map[string]func(io.Writer) error{
		"forecasts.jsonl": func(w io.Writer) error { return casefmt.WriteForecasts(w, panel.Forecasts) },
		"outcomes.jsonl":  func(w io.Writer) error { return casefmt.WriteOutcomes(w, panel.Outcomes) },
		"questions.jsonl": func(w io.Writer) error { return casefmt.WriteQuestions(w, panel.Questions) },
		"evidence.jsonl":  func(w io.Writer) error { return casefmt.WriteEvidence(w, panel.Evidence) },
	} {
		var made bytes.Buffer
		err, path := write(&made), filepath.Join(sampleDir, name)
		if *writeSample {
			err = errors.Join(err, os.WriteFile(path, made.Bytes(), 0o644))
		}
		stored, readErr := os.ReadFile(path)
		if err = errors.Join(err, readErr); err != nil || !bytes.Equal(stored, made.Bytes()) {
			t.Errorf("%s is not what the generator makes (error %v)", path, err)
		}
	}
}

func TestThePersonalSystemPassesAndTheCrowdFails(t *testing.T) {
	for seed := range uint64(5) {
		result := syntheticRecords(t, SyntheticOptions{Seed: seed}).evaluate(t, Options{})
		personal, crowd := systemNamed(t, result, "personal"), systemNamed(t, result, "crowd")
		if personal.Verdict != Pass || crowd.Verdict != Fail || !warns(result.Warnings, "synthetic_data") {
			t.Errorf("seed %d: personal: %s crowd: %s warnings: %v", seed, personal.Reason, crowd.Reason, result.Warnings)
		}
	}
}

func logOddsOf(item forecast.Evidence) []float64 {
	var logOdds []float64
	for field := range strings.FieldsSeq(item.Content) {
		x, _ := strconv.ParseFloat(field, 64)
		logOdds = append(logOdds, x)
	}
	return logOdds
}

func TestEachSystemKnowsJustTheEvidenceOfItsTier(t *testing.T) {
	panel, err := SyntheticPanel(SyntheticOptions{People: 5, Days: 4, PerDay: 3, StaggerDays: 2, PrivateLabels: true, Shock: 1})
	if err != nil {
		t.Fatal(err)
	}
	reader := forecast.ChoiceFunc("reader", func(q forecast.ChoiceQuery) []float64 {
		latest, odds := map[string][]float64{}, make([]float64, len(q.Answers))
		for _, item := range q.Evidence {
			latest[item.Kind] = logOddsOf(item)
		}
		for k := range odds {
			for _, logOdds := range latest {
				odds[k] += logOdds[k]
			}
			odds[k] = math.Exp(odds[k])
		}
		normalise(odds)
		return odds
	})
	for system, tier := range []string{"L2", "L0"} {
		forecasts, err := WalkForward(t.Context(), panel.Timeline, reader, WalkOptions{Tier: tier})
		if err != nil || len(forecasts) != 5*4*3 {
			t.Fatalf("%d forecasts, error %v", len(forecasts), err)
		}
		for i, f := range forecasts {
			for k, q := range f.Probabilities {
				testkit.Close(t, tier+" "+f.Ref(), panel.Forecasts[2*i+system].Probabilities[k], q, 0.00005+1e-12)
			}
		}
	}
}

func TestShocksHaveTheirSpread(t *testing.T) {
	panel, err := SyntheticPanel(SyntheticOptions{People: 1, Days: 4000, PerDay: 1, Shock: 2})
	if err != nil {
		t.Fatal(err)
	}
	var shocks []float64
	for _, item := range panel.Evidence {
		if item.Kind == "shock" {
			shocks = append(shocks, logOddsOf(item)[0])
		}
	}
	// Each tolerance is four standard errors.
	testkit.Close(t, "deviation", stat.StdDev(shocks, nil), 2, 0.13)
	testkit.Close(t, "correlation", stat.Correlation(shocks[1:], shocks[:len(shocks)-1], nil), 0, 4/math.Sqrt(4000))
}

func TestImpossiblePanelsAreRefused(t *testing.T) {
	for _, opts := range []SyntheticOptions{{People: -1}, {PerDay: 25}, {People: 1 << 30}, {Shock: math.NaN()}, {Start: dayZero.AddDate(500, 0, 0)}} {
		if _, err := SyntheticPanel(opts); !errors.Is(err, forecast.ErrInvalid) {
			t.Errorf("%+v: error = %v", opts, err)
		}
	}
}
