package pvu

import (
	"math"
	"os"
	"slices"
	"testing"

	"github.com/holdout/holdout/baselines"
)

func FuzzArchivedForecasts(f *testing.F) {
	cfg := DefaultConfig()
	cfg.ConsistencyCheck, cfg.Workers, cfg.Statistics.BootstrapDraws = true, 1, 0
	cases, err := SyntheticCases(SyntheticOptions{Cases: 2, Length: 10})
	if err != nil {
		f.Fatal(err)
	}
	p, err := newPlan(f.Context(), cases, cfg)
	if err != nil {
		f.Fatal(err)
	}
	forecasts, err := p.forecast(f.Context(), baselines.Drift(), new(watch))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(encodeForecasts(p, forecasts))
	f.Fuzz(func(t *testing.T, data []byte) {
		forecasts, err := decodeForecasts(p, data)
		if err != nil {
			return
		}
		if r, err := p.score(t.Context(), forecasts); err == nil && !(r.Metrics.MAE <= 1) {
			t.Errorf("forecasts that were accepted have the MAE %v", r.Metrics.MAE)
		}
	})
}

func FuzzRegistrationAndManifest(f *testing.F) {
	for _, name := range []string{registrationName, manifestName} {
		data, err := os.ReadFile("../testdata/v1/pvu/archive/" + name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, err := decodeRegistration(data, registrationName); err == nil {
			if archived, err := decodeRegistration(r.data, registrationName); err != nil || archived.ID != r.ID {
				t.Errorf("the archived copy is not the same registration: %v", err)
			}
			if d := compareModels(r.file.Model, r.file.Model); len(d) > 0 {
				t.Errorf("the model differs from itself: %v", d)
			}
		}
		if m, err := decodeManifest(data, manifestName); err == nil && m.RunKind == RunRegistered && m.Registration == nil {
			t.Error("a registered run without its registration was accepted")
		}
	})
}

func FuzzLLMForecast(f *testing.F) {
	for _, seed := range []string{`{"forecast": [0.1, 2]}`, " ```json\n[0.1, null]\n```", "[1e999, 0]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) {
		values, err := parseForecast(content, 2)
		if err == nil && (len(values) != 2 || slices.ContainsFunc(values, func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) })) {
			t.Errorf("%q is accepted as %v", content, values)
		}
	})
}
