package pwm_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/google/go-cmp/cmp"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pwm"
)

func scheduledStudy(zone string, at ...string) pwm.Study {
	s := pwm.Study{End: studyDay(300), Settings: pwm.DefaultSettings(), Roster: []string{"ana", "ben"}, Entrants: []pwm.SystemID{informed},
		Schedule: []pwm.ScheduledQuestion{{Task: "main-focus", At: at, Horizon: 24 * time.Hour}}}
	s.Settings.Zone = zone
	return s
}

func wantRefusal(t *testing.T, err error, code, text string) {
	t.Helper()
	if refused, is := errors.AsType[*pwm.RefusedError](err); !is || refused.Refusals[0].Code != code || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %s saying %q", err, code, text)
	}
}

// The expected times are those of Python's zoneinfo, with fold=0.
func TestAScheduleFollowsChangesOfTheClock(t *testing.T) {
	for _, c := range []struct{ zone, at, from, want string }{
		{"Europe/Berlin", "8:00", "2025-03-29", "29T08:00+01:00 30T08:00+02:00"},
		{"Europe/Berlin", "02:30", "2025-03-29", "29T02:30+01:00 30T03:30+02:00"},
		{"Europe/Berlin", "03:30 02:30", "2025-03-30", "30T03:30+02:00 31T02:30+02:00 31T03:30+02:00"},
		{"Europe/Berlin", "02:30", "2025-10-26", "26T02:30+02:00 27T02:30+01:00"},
		{"America/New_York", "02:30", "2025-03-09", "09T03:30-04:00 10T02:30-04:00"},
		{"America/New_York", "01:30", "2025-11-02", "02T01:30-04:00 03T01:30-05:00"},
		{"Australia/Lord_Howe", "02:15", "2025-10-04", "05T02:45+11:00 06T02:15+11:00"},
		{"Pacific/Apia", "12:00", "2011-12-29", "29T12:00-10:00 31T12:00+14:00"},
		{"-11:00", "23:59", "2025-06-01", "31T23:59-11:00 01T23:59-11:00"},
	} {
		from, _ := time.Parse(time.DateOnly, c.from)
		var got []string
		for _, at := range pwm.ScheduledTimes(scheduledStudy(c.zone, strings.Fields(c.at)...), from, from.AddDate(0, 0, 2)) {
			got = append(got, at.Format("02T15:04-07:00"))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestABadScheduleOrBaselineIsRefusedBeforeAnythingIsFrozen(t *testing.T) {
	for want, change := range map[string]func(*pwm.Study){
		"needs an end":         func(s *pwm.Study) { s.End = time.Time{} },
		"and a zone":           func(s *pwm.Study) { s.Settings.Zone = "" },
		"is not known":         func(s *pwm.Study) { s.Settings.Zone = "Berlin" },
		`asked at "24:00"`:     func(s *pwm.Study) { s.Schedule[0].At = []string{"24:00"} },
		`asked at "8am"`:       func(s *pwm.Study) { s.Schedule[0].At = []string{"8am"} },
		"twice at 08:00":       func(s *pwm.Study) { s.Schedule[0].At = []string{"8:00", "08:00:00"} },
		"is incomplete":        func(s *pwm.Study) { s.Schedule[0].Horizon = 0 },
		"never asks":           func(s *pwm.Study) { s.PrimaryTasks = []string{"sleep"} },
		"cannot be a baseline": func(s *pwm.Study) { s.Baselines = []string{informed.Model} },
	} {
		dir := filepath.Join(t.TempDir(), "ledger")
		_, err := pwm.CreateLedger(t.Context(), dir, varied(scheduledStudy("UTC", "08:00"), change), pwm.LedgerOptions{})
		wantLedgerError(t, err, forecast.ErrInvalid, want)
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s: the folder was made", want)
		}
	}
}

func TestALedgerTakesOnlyWhatItsScheduleAsks(t *testing.T) {
	l := newTestLedger(t, scheduledStudy("America/Denver", "08:00")) // whose clocks go forward on day 6
	l.ok(l.resolve(varied(outcomeFor(dailyForecast("ana", -3), "work"), func(o *forecast.Outcome) { o.ForecastTime = studyDay(-3).Add(time.Hour) })))
	summer := varied(dailyForecast("ana", 7), func(f *forecast.Forecast) { f.Time = f.Time.Add(-time.Hour).UTC() })
	l.ok(l.seal(dailyForecast("ana", 0), summer))
	for want, f := range map[string]forecast.Forecast{
		"at 2025-03-11T09:00:00-06:00 in America/Denver": dailyForecast("ana", 8),
		`the task "sleep"`: varied(dailyForecast("ana", 1), func(f *forecast.Forecast) { f.Task = "sleep" }),
		"schedule has 24h": varied(dailyForecast("ana", 1), func(f *forecast.Forecast) { f.Horizon = time.Hour }),
	} {
		_, err := l.seal(f)
		wantRefusal(t, err, "off_schedule", want)
	}
	l.now = studyDay(10).Add(-2 * time.Hour)
	_, err := l.resolve(outcomeFor(dailyForecast("ana", 8), "work"))
	wantRefusal(t, err, "off_schedule", "use a scheduled time")
	l.ok(l.resolve(outcomeFor(dailyForecast("ana", 0), "work"), outcomeFor(dailyForecast("ana", 1), "work"), outcomeFor(dailyForecast("ana", 2), "")))
	// Of days 0 to 9, day 0 and day 7 were forecast, and day 1 was answered.
	if s := scoredLedgers(t, l).Study; s.Scheduled != 10 || s.Unasked != 7 || s.NeverResolved != 1 {
		t.Errorf("%+v", s)
	}
	for part, study := range map[string]pwm.Study{
		"schedule":  scheduledStudy("America/Denver", "09:00"),
		"baselines": varied(l.Study(), func(s *pwm.Study) { s.Baselines = []string{"calendar"} }),
	} {
		_, err = scoreLedgers(t, pwm.EvaluateLedgersOptions{}, l, newTestLedger(t, study))
		wantLedgerError(t, err, forecast.ErrInvalid, "differ in their "+part)
	}
}

// The version 3 sample is never made again. Its figures are from a Python
// program that follows docs/ledger-format.md.
func TestVersion3LedgerVerifiesAndScores(t *testing.T) {
	const sample = "../testdata/v3/pwm"
	dir, published := filepath.Join(sample, "ledger"), pwm.VerifyOptions{Published: []string{filepath.Join(sample, "checkpoint.txt")}}
	_, err := pwm.VerifyLedger(t.Context(), dir, published)
	noLedgerError(t, err)
	receipt, err := os.ReadFile(filepath.Join(sample, "receipt.json"))
	noLedgerError(t, err)
	_, err = pwm.VerifyReceipt(receipt, published)
	noLedgerError(t, err)

	l := (&testLedger{dir: dir}).clone(t)
	want := []pwm.ScheduledQuestion{
		{Task: "attention", At: []string{"08:00", "20:00"}, Horizon: 4 * time.Hour},
		{Task: "sleep", At: []string{"02:30"}, Horizon: 90 * time.Minute},
	}
	if diff := cmp.Diff(want, l.Study().Schedule); diff != "" || l.Study().Settings.Zone != "Europe/Berlin" {
		t.Errorf("the schedule (-want +got):\n%s", diff)
	}
	result := scoredLedgers(t, l)
	testkit.Close(t, "log score", result.Systems[0].LogScoreBits, 1.307090371333774, 1e-12)
	if s := result.Study; s.Interim || len(result.Systems) != 1 || !slices.Equal(s.Baselines, []string{"calendar"}) || s.Scheduled != 16 || s.Unasked != 2 {
		t.Errorf("%+v", s)
	}
}
