package pwm

import (
	"bytes"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/holdout/holdout/forecast"
)

func TestMain(m *testing.M) {
	// The tests make many small studies and keep none, so the default would collect all the time.
	debug.SetGCPercent(1000)
	m.Run()
}

// dayZero is a Monday.
var dayZero = time.Date(2026, 3, 2, 8, 0, 0, 0, time.UTC)

// A recordSet builds the records of a worked example.
type recordSet struct {
	forecasts []forecast.Forecast
	outcomes  []forecast.Outcome
}

func forecastOn(day int, person, model string, probabilities ...float64) forecast.Forecast {
	return forecast.Forecast{
		ParticipantID: person, Task: "drink", Time: dayZero.AddDate(0, 0, day), Horizon: time.Hour,
		Answers: []string{"tea", "coffee"}, Probabilities: probabilities, Model: model, EvidenceTier: "L1",
	}
}

func outcomeOn(day int, person, answer string) forecast.Outcome {
	at := dayZero.AddDate(0, 0, day)
	return forecast.Outcome{
		ParticipantID: person, Task: "drink", ForecastTime: at, ResolutionTime: at.Add(time.Hour),
		Resolved: answer != "", Answer: answer, Answers: []string{"tea", "coffee"},
	}
}

// add records an outcome, and model "m" giving tea the probability q.
func (r *recordSet) add(day int, person, answer string, q float64) {
	r.forecasts, r.outcomes = append(r.forecasts, forecastOn(day, person, "m", q, 1-q)), append(r.outcomes, outcomeOn(day, person, answer))
}

type fataler interface {
	Helper()
	Fatal(args ...any)
}

func (r recordSet) evaluate(t *testing.T, opts Options) *Result {
	t.Helper()
	result, err := Evaluate(t.Context(), r.forecasts, r.outcomes, opts)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func (r recordSet) join(t fataler) *Join {
	t.Helper()
	j := new(Join)
	for _, f := range r.forecasts {
		if err := j.AddForecast(f); err != nil {
			t.Fatal(err)
		}
	}
	for _, o := range r.outcomes {
		if err := j.AddOutcome(o); err != nil {
			t.Fatal(err)
		}
	}
	return j
}

func syntheticRecords(t fataler, opts SyntheticOptions) recordSet {
	t.Helper()
	panel, err := SyntheticPanel(opts)
	if err != nil {
		t.Fatal(err)
	}
	return recordSet{panel.Forecasts, panel.Outcomes}
}

// noWarmUp scores every forecast, with few draws.
func noWarmUp() Options {
	opts := DefaultOptions()
	opts.WarmUpDays, opts.Draws = 0, 199
	return opts
}

func systemNamed(t fataler, r *Result, model string) System {
	t.Helper()
	i := slices.IndexFunc(r.Systems, func(s System) bool { return s.Model == model })
	if i < 0 {
		t.Fatal("no system has the model", model)
	}
	return r.Systems[i]
}

func warns(warnings []forecast.Warning, code string) bool {
	return slices.ContainsFunc(warnings, func(w forecast.Warning) bool { return w.Code == code })
}

func metricsText(t fataler, r *Result) string {
	t.Helper()
	var out bytes.Buffer
	if err := r.WriteJSON(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}
