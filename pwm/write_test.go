package pwm

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

// A result of one day has undefined figures, and warnings of its own and of its system.
func oneDayResult(t *testing.T) *Result {
	var records recordSet
	records.add(0, "ana", "tea", 0)
	records.add(0, "ana", "tea", 0)
	return records.evaluate(t, noWarmUp())
}

func TestStandardJSONWritesAndReadsTheMetrics(t *testing.T) {
	result := oneDayResult(t)
	metrics := testkit.Written(t, result.WriteJSON)
	got, err := json.MarshalIndent(*result, "", "  ")
	if err != nil || string(got)+"\n" != metrics {
		t.Fatalf("got %s, %v; want %s", got, err, metrics)
	}
	var read Result
	if err := json.Unmarshal(got, &read); err != nil || read.Systems[0].Claims() || testkit.Written(t, read.WriteJSON) != metrics {
		t.Errorf("read back %+v, %v", read, err)
	}
	newer := bytes.Replace(got, []byte(`"format_version": 1`), []byte(`"format_version": 2`), 1)
	if err := json.Unmarshal(newer, &read); !errors.Is(err, forecast.ErrInvalid) {
		t.Errorf("a newer version gave %v", err)
	}
}

func TestEachWarningIsInTheTextOrBeyondIt(t *testing.T) {
	result := oneDayResult(t)
	shown := strings.Join(strings.Fields(testkit.Written(t, result.WriteText)), " ")
	for _, w := range result.WarningsBeyondText() {
		shown += "\n" + w.Message
	}
	all := append(result.Warnings, result.Systems[0].Warnings...)
	for _, code := range []string{"small_panel", "repeated_records", "zero_probability"} {
		if !warns(all, code) {
			t.Errorf("no %s warning", code)
		}
	}
	for _, w := range all {
		if n := strings.Count(shown, w.Message); n != 1 {
			t.Errorf("%s is shown %d times", w.Code, n)
		}
	}
}
