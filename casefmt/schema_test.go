package casefmt_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

// schemaOf returns a check of records against docs/schemas/KIND.schema.json.
func schemaOf(t *testing.T, kind string) func(record []byte) error {
	t.Helper()
	var schema jsonschema.Schema
	text, err := os.ReadFile(filepath.Join("..", "docs", "schemas", kind+".schema.json"))
	if err = errors.Join(err, json.Unmarshal(text, &schema)); err != nil {
		t.Fatal(err)
	}
	resolved, err := schema.Resolve(nil)
	if err != nil {
		t.Fatal(err)
	}
	return func(record []byte) error {
		var value map[string]any
		return errors.Join(json.Unmarshal(record, &value), resolved.Validate(value))
	}
}

func TestSchemasAcceptWhatIsWritten(t *testing.T) {
	unresolved := cleanOutcome
	unresolved.Resolved, unresolved.Answer, unresolved.ResolutionTime = false, "", day(1, 1, 1)
	var forecastText, outcomeText bytes.Buffer
	err1 := casefmt.WriteForecasts(&forecastText, []forecast.Forecast{cleanForecast})
	err2 := casefmt.WriteOutcomes(&outcomeText, []forecast.Outcome{cleanOutcome, unresolved})
	f := forecastText.Bytes()
	o, u, _ := bytes.Cut(outcomeText.Bytes(), []byte("\n"))
	outcomes := schemaOf(t, "outcome")
	if err := errors.Join(err1, err2, schemaOf(t, "forecast")(f), outcomes(o), outcomes(u)); err != nil {
		t.Error(err)
	}
	wantSame(t, string(o), outcomeLine, nil)
}

func TestSchemasAndReadersRefuseTheSameFaults(t *testing.T) {
	forecasts, outcomes := schemaOf(t, "forecast"), schemaOf(t, "outcome")
	for _, edit := range [][2]string{
		{`"model":"m",`, ""}, {"0.25", "null"}, {"0.25", "25"}, {"0.25", "-0.25"}, {"+01:00", ""}, {"24h", "24"}, {`"home"`, `"gym"`}, {"PWM-0.1", "PWM-0.2"},
	} {
		record := []byte(edited(forecastLine, edit[0], edit[1]))
		if _, err := casefmt.UnmarshalForecast(record); err == nil || forecasts(record) == nil {
			t.Errorf("%s: the reader says %v, the schema %v", record, err, forecasts(record))
		}
	}
	for _, edit := range [][2]string{{"true", "false"}, {`:"café"`, ":null"}, {"p-1-2026", "2026"}, {"resolution_time", "when"}} {
		record := []byte(edited(outcomeLine, edit[0], edit[1]))
		if _, err := casefmt.UnmarshalOutcome(record); err == nil || outcomes(record) == nil {
			t.Errorf("%s: the reader says %v, the schema %v", record, err, outcomes(record))
		}
	}
}

func TestSchemasAcceptTheProtocolsSamplesAndTheRealPanel(t *testing.T) {
	f, o := protocolSamples(t)
	for kind, sample := range map[string][]byte{"forecast": f, "outcome": o} {
		check := schemaOf(t, kind)
		panel, err := os.ReadFile(testkit.RealData(t, "time-use", kind+"s.jsonl"))
		err = errors.Join(err, check(sample))
		for i, record := range bytes.Split(bytes.TrimSpace(panel), []byte("\n")) {
			if i%20 == 0 {
				err = errors.Join(err, check(record))
			}
		}
		if err != nil {
			t.Errorf("%s: %v", kind, err)
		}
	}
}
