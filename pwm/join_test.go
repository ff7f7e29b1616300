package pwm

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pwm/internal/protocol"
)

func TestJoinNamesBothRecordsOfAConflict(t *testing.T) {
	withForecast := func(change func(*forecast.Forecast)) func(*Join) error {
		f := forecastOn(0, "ann", "m", 0.6, 0.4)
		f.Position = forecast.Position{File: "late.jsonl", Line: 9}
		change(&f)
		return func(j *Join) error { return j.AddForecast(f) }
	}
	withOutcome := func(change func(*forecast.Outcome)) func(*Join) error {
		o := outcomeOn(0, "ann", "tea")
		o.Position = forecast.Position{File: "late.jsonl", Line: 9}
		change(&o)
		return func(j *Join) error { return j.AddOutcome(o) }
	}
	for _, c := range []struct {
		add          func(*Join) error
		other, cause string
	}{
		{withForecast(func(f *forecast.Forecast) { f.Probabilities = []float64{0.7, 0.3} }), "f.jsonl:3", "cannot be revised"},
		{withForecast(func(f *forecast.Forecast) { f.Model, f.Horizon = "other", 48*time.Hour }), "f.jsonl:3", "2d differs from 1h: two horizons at one forecast time need two task names"},
		{withForecast(func(f *forecast.Forecast) { f.Model, f.Answers[1] = "other", "milk" }), "o.jsonl:5", "same answers"},
		{withForecast(func(f *forecast.Forecast) { f.Time = f.Time.AddDate(200, 0, 0) }), "", "check its year"},
		{withForecast(func(f *forecast.Forecast) { f.Probabilities = []float64{0.5, 0.4} }), "", "sum to 0.9"},
		{withOutcome(func(o *forecast.Outcome) { o.Answer = "coffee" }), "o.jsonl:5", `"coffee" differs from "tea"`},
		{withOutcome(func(o *forecast.Outcome) { o.ResolutionTime = o.ResolutionTime.Add(1) }), "o.jsonl:5", "different resolution times"},
		{withOutcome(func(o *forecast.Outcome) { o.Answers = []string{"coffee", "tea"} }), "o.jsonl:5", "different orders"},
		{withOutcome(func(o *forecast.Outcome) { o.Answers = []string{"tea", "coffee", "milk"} }), "o.jsonl:5", "same answers"},
		{withOutcome(func(o *forecast.Outcome) { o.ResolutionTime = o.ResolutionTime.AddDate(999, 0, 0) }), "", "check its year"},
		{withOutcome(func(o *forecast.Outcome) {
			o.Resolved, o.Answer, o.ResolutionTime = false, "", o.ResolutionTime.Add(time.Hour)
		}), "o.jsonl:5", "unresolved after it was resolved"},
	} {
		var records recordSet
		records.add(0, "ann", "tea", 0.6)
		records.forecasts[0].Position, records.outcomes[0].Position = forecast.Position{File: "f.jsonl", Line: 3}, forecast.Position{File: "o.jsonl", Line: 5}
		j := records.join(t)
		err := c.add(j)
		if !errors.Is(err, forecast.ErrInvalid) || !strings.HasPrefix(err.Error(), "late.jsonl:9: ") || !strings.Contains(err.Error(), c.other) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("error = %v, want one with %q and %q", err, c.other, c.cause)
		}
		after, err := j.Evaluate(t.Context(), noWarmUp())
		if err != nil || metricsText(t, after) != metricsText(t, records.evaluate(t, noWarmUp())) {
			t.Errorf("the record refused for %q changed the result (error %v)", c.cause, err)
		}
	}
}

func TestEvaluateNamesTheIndexOfABadRecord(t *testing.T) {
	var records recordSet
	records.add(0, "ann", "tea", 0.6)
	records.add(0, "ann", "tea", 0.7)
	if _, err := Evaluate(t.Context(), records.forecasts, records.outcomes, Options{}); err == nil || !strings.HasPrefix(err.Error(), "forecasts[1]: ") {
		t.Errorf("error = %v", err)
	}
	if _, err := Evaluate(t.Context(), nil, records.outcomes, Options{}); !errors.Is(err, forecast.ErrInvalid) {
		t.Errorf("without forecasts: error = %v", err)
	}
}

func TestEveryRecordIsAccountedFor(t *testing.T) {
	var records recordSet
	records.add(0, "ann", "tea", 0.75)
	records.add(1, "ann", "", 0.75)
	records.add(2, "ann", "coffee", 0.75)
	respelt := forecastOn(0, "ann", "m", 0.25, 0.75)
	respelt.Answers, respelt.Time = []string{"coffee", "tea"}, respelt.Time.In(time.FixedZone("", -7*3600))
	late := forecastOn(2, "ann", "m", 0.5, 0.5)
	late.Time = late.Time.Add(2 * time.Second)
	records.forecasts = append(records.forecasts, respelt, late)
	records.outcomes = append(records.outcomes, outcomeOn(0, "ann", "tea"), outcomeOn(2, "ann", ""), outcomeOn(-3, "bo", "tea"))

	result := records.evaluate(t, noWarmUp())
	want := Counts{People: 2, Tasks: 1, Forecasts: 4, Instances: 5, Resolved: 3, Unresolved: 1, Pending: 1, History: 1, Repeats: 2}
	if result.Counts != want {
		t.Errorf("counts = %+v, want %+v", result.Counts, want)
	}
	for _, code := range []string{"repeated_records", "near_miss_times", "many_unresolved", "small_panel"} {
		if !warns(result.Warnings, code) {
			t.Errorf("no warning %s among %v", code, result.Warnings)
		}
	}
	// Tea at 3/4 and coffee at 1/4 cost 2·(1/4)² and 2·(3/4)².
	testkit.Close(t, "Brier", result.Systems[0].Brier, (0.125+1.125)/2, 1e-15)
}

func TestDaysFollowTheOutcomesOffsetOrTheZone(t *testing.T) {
	var records recordSet
	records.add(0, "ann", "tea", 0.6)
	records.outcomes[0].ForecastTime = dayZero.In(time.FixedZone("", -10*3600))
	for zone, monday := range map[string]string{"": "2026-02-23", "UTC": "2026-03-02", "-08:30": "2026-02-23"} {
		opts := noWarmUp()
		opts.Zone = zone
		if got := records.evaluate(t, opts).Systems[0].Breakdowns.Week[0].Name; got != monday {
			t.Errorf("in zone %q the week starts on %s, want %s", zone, got, monday)
		}
	}
}

func TestNamesThatLookAlikeAreReported(t *testing.T) {
	for twin, warned := range map[string]bool{"ann. ": true, "ａｎｎ": true, "anne": false} {
		var records recordSet
		records.add(0, "ann", "tea", 0.6)
		records.add(1, twin, "tea", 0.6)
		if result := records.evaluate(t, noWarmUp()); warns(result.Warnings, "similar_names") != warned || result.Counts.People != 2 {
			t.Errorf("beside %q: %d people, warnings %v", twin, result.Counts.People, result.Warnings)
		}
	}
}

func TestHorizonNames(t *testing.T) {
	for horizon, want := range map[time.Duration]string{90 * time.Second: "1m30s", 90 * time.Minute: "90m", 24 * time.Hour: "24h", 36 * time.Hour: "36h", 168 * time.Hour: "7d"} {
		if got := protocol.HorizonName(horizon); got != want {
			t.Errorf("%v is named %s, want %s", horizon, got, want)
		}
	}
}

func TestIndexAgreesWithALinearSearch(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		var (
			index     instanceIndex
			instances []instance
		)
		for _, n := range rapid.SliceOfN(rapid.Int32Range(0, 23), 1, 80).Draw(t, "keys") {
			key := instanceKey{series{n % 2, n / 2 % 2}, int64(n/4 - 3)}
			got := index.place(key, instances)
			want := slices.IndexFunc(instances, func(in instance) bool { return in.instanceKey == key })
			if want < 0 {
				want, instances = len(instances), append(instances, instance{instanceKey: key})
			}
			if got != want {
				t.Fatalf("%v is at %d, want %d", key, got, want)
			}
		}
	})
}
