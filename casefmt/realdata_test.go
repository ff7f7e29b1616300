package casefmt_test

import (
	"bytes"
	"os"
	"testing"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

// The counts in these tests are those of the data's SOURCE.md.

func TestRealCases(t *testing.T) {
	cases, warnings, err := casefmt.ReadCases(t.Context(), testkit.RealData(t, "polarization"), casefmt.Options{})
	if err != nil || len(cases) != 40 {
		t.Fatalf("%d cases, %v", len(cases), err)
	}
	wantCodes(t, warnings, "irregular_spacing")
	lengths := map[string]int{"polls_swe_sifo": 631, "polls_deu_berlin": 62, "approval_usa_obama_abc": 74, "vdem_ven": 125}
	for _, c := range cases {
		if n, ok := lengths[c.ID]; ok && len(c.Values) != n || c.Validate() != nil {
			t.Errorf("%s has %d values: %v", c.ID, len(c.Values), c.Validate())
		}
	}
	dir := t.TempDir()
	if err := casefmt.WriteCases(dir, cases); err != nil {
		t.Fatal(err)
	}
	again, _, err := casefmt.ReadCases(t.Context(), dir, casefmt.Options{})
	wantSame(t, again, cases, err)
}

func TestRealOpinions(t *testing.T) {
	rows, warnings, err := casefmt.ReadOpinions(testkit.RealData(t, "polarization", "longform_approval_usa_obama_abc.csv"), casefmt.Options{})
	wantSame(t, len(rows), 74*4, err)
	wantCodes(t, warnings)
}

func TestRealRecords(t *testing.T) {
	var forecasts, resolved int
	warnings, err := casefmt.ReadForecasts(t.Context(), testkit.RealData(t, "time-use", "forecasts.jsonl"), casefmt.Options{},
		func(forecast.Forecast) error { forecasts++; return nil })
	wantSame(t, forecasts, 2*5280, err)
	wantCodes(t, warnings)
	warnings, err = casefmt.ReadOutcomes(t.Context(), testkit.RealData(t, "time-use", "outcomes.jsonl"), casefmt.Options{},
		func(o forecast.Outcome) error {
			if o.Resolved {
				resolved++
			}
			return nil
		})
	wantSame(t, resolved, 4293, err)
	wantCodes(t, warnings)
}

// protocolSamples cuts the two records out of the protocol's text.
func protocolSamples(t *testing.T) (forecastRecord, outcomeRecord []byte) {
	t.Helper()
	text, err := os.ReadFile(testkit.RealData(t, "..", "protocols", "pwm-0.1.txt"))
	if err != nil {
		t.Fatal(err)
	}
	cut := func(end string) []byte {
		stop := bytes.Index(text, []byte("}"+end)) + 1
		return text[bytes.LastIndex(text[:stop], []byte("\n{\n")):stop]
	}
	return cut("C. "), cut("D. ")
}

func TestProtocolSamplesReadAsTheyStand(t *testing.T) {
	forecastRecord, outcomeRecord := protocolSamples(t)
	f, err := casefmt.UnmarshalForecast(forecastRecord)
	wantSame(t, f.Probabilities, []float64{0.45, 0.25, 0.15, 0.10, 0.05}, err)
	wantSame(t, f.Horizon, 24*time.Hour, nil)
	o, err := casefmt.UnmarshalOutcome(outcomeRecord)
	wantSame(t, o.Ref(), f.Ref(), err)
	wantSame(t, o.Answer, f.Answers[1], nil)
}
