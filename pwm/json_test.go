package pwm

import (
	"bytes"
	"encoding/json"
	"errors"
	"testing"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

func TestStandardJSONWritesAndReadsTheMetrics(t *testing.T) {
	var records recordSet
	records.add(0, "ana", "tea", 0.5) // one day leaves figures undefined
	result := records.evaluate(t, noWarmUp())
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
