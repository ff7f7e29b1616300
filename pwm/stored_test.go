package pwm

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pwm/internal/ledger"
	"github.com/holdout/holdout/pwm/internal/sealedlog"
)

// storedAgain reads a record into its public type, and writes that as a ledger would.
func storedAgain(kind string, record []byte) (ledger.Entry, error) {
	entry, err := ledger.Decode(sealedlog.Entry{Kind: kind, Record: record})
	if err != nil {
		return entry, err
	}
	if stored := entry.Study; stored != nil {
		study := readStudy(*stored)
		study.Roster = make([]string, stored.RosterSize)
		again := storeStudy(study)
		again.Holds, again.Settings.Method = stored.Holds, stored.Settings.Method
		entry.Study = &again
	}
	return ledger.Encode(kind, 0, entry.Content)
}

func forecastEntry(f forecast.Forecast) (ledger.Entry, error) {
	return ledger.Encode(ledger.KindForecast, 0, ledger.Content{Forecast: &f})
}

func outcomeEntry(o forecast.Outcome) (ledger.Entry, error) {
	return ledger.Encode(ledger.KindOutcome, 0, ledger.Content{Outcome: &o})
}

// ScheduledTimes lets the tests of package pwm_test read a study's timetable.
func ScheduledTimes(s Study, from, to time.Time) (times []time.Time) {
	for _, asked := range s.normalized().timetable().between(from, to) {
		times = append(times, asked.time)
	}
	return times
}

func TestTheSamplesRecordsAreWrittenAsTheyWereStored(t *testing.T) {
	for _, version := range []string{"v1", "v2", "v3"} {
		log, err := os.ReadFile(filepath.Join("../testdata", version, "pwm/ledger/log.jsonl"))
		if err != nil {
			t.Fatal(err)
		}
		seen := map[string]int{ledger.KindStudy: 0, ledger.KindForecast: 0, ledger.KindOutcome: 0, ledger.KindAmend: 0}
		for line := range bytes.Lines(log) {
			var entry struct {
				Kind   string
				Record json.RawMessage
			}
			if err := json.Unmarshal(line, &entry); err != nil {
				t.Fatal(err)
			}
			if _, wanted := seen[entry.Kind]; !wanted || entry.Record == nil {
				continue
			}
			seen[entry.Kind]++
			if again, err := storedAgain(entry.Kind, entry.Record); err != nil || !bytes.Equal(again.Record, entry.Record) {
				t.Errorf("%s: %s is written as %s, error %v", version, entry.Record, again.Record, err)
			}
		}
		for kind, n := range seen {
			if n == 0 && (version != "v3" || kind != ledger.KindAmend) {
				t.Errorf("%s has no %s", version, kind)
			}
		}
	}
}

func TestEverySettingIsFrozen(t *testing.T) {
	want := Settings{Alpha: 101, Draws: 102, Seed: 103, Zone: "UTC", Floor: 105, WarmUpDays: 106,
		MinDays: 107, MinHorizons: 108, MinCoverage: 109, CalibrationTolerance: 110, CalibrationCeiling: 111,
		MinCalibrationForecasts: 112, MaxWrongPersonShare: 113, MaxGroupPeople: 114, BucketHours: 115,
		FastHalfLifeDays: 116, SlowHalfLifeDays: 117, LearningRate: 118, MinCellPeople: 119}
	if got := readStudy(storeStudy(Study{Settings: want})).Settings; got != want {
		t.Errorf("got %+v", got)
	}
}

func TestAnUnresolvedOutcomeIsStoredWithNulls(t *testing.T) {
	at := time.Date(2026, 3, 2, 8, 0, 0, 0, time.FixedZone("", 3601))
	entry, err := outcomeEntry(forecast.Outcome{ParticipantID: " a\u00a0b", Task: "t", ForecastTime: at, Answers: []string{"x", "e\u0301"}})
	const want = `{"adjudication":"","answer_space":["x","é"],"forecast_ref":"a b-2026-03-02T06:59:59Z-t","outcome":null,` +
		`"participant_id":"a b","protocol_version":"PWM-0.1","resolution_method":"","resolution_time":null,"resolved":false,"task":"t"}`
	if err != nil || string(entry.Record) != want {
		t.Errorf("got %s, error %v", entry.Record, err)
	}
}

func TestAStoredRecordThatBreaksTheFormatIsRefused(t *testing.T) {
	f, _ := forecastEntry(forecastOn(0, "ann", "m", 0.5, 0.5))
	o, _ := outcomeEntry(outcomeOn(0, "ann", "tea"))
	study, _ := ledger.Encode(ledger.KindStudy, 0, ledger.Content{Study: new(storeStudy(Study{}.normalized()))})
	for _, c := range []struct {
		entry    ledger.Entry
		from, to string
	}{
		{f, "PWM-0.1", "PWM-0.2"}, {f, `"tea":0.5`, `"tea":0.5,"milk":0`}, {f, `"tea":0.5`, `"tea":null`},
		{f, `"tea":0.5`, `"tea":0.9`}, {f, "T08", " 08"}, {f, `h",`, `",`},
		{o, "PWM-0.1", "PWM-0.2"}, {o, `"ann-`, `"bob-`}, {o, `"outcome":"tea"`, `"outcome":"milk"`},
		{study, `"method":2`, `"method":3`}, {study, `"roster_size":0`, `"roster_size":-1`},
	} {
		changed := strings.Replace(string(c.entry.Record), c.from, c.to, 1)
		if _, err := storedAgain(c.entry.Kind, c.entry.Record); err != nil {
			t.Fatal(err)
		}
		if _, err := storedAgain(c.entry.Kind, []byte(changed)); err == nil {
			t.Errorf("%s is read", changed)
		}
	}
}
