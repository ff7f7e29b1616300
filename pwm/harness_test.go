package pwm_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pwm"
)

func hourOfStudy(hour int) time.Time { return time.Date(2026, 3, 2, hour, 0, 0, 0, time.UTC) }

// drawTimeline keeps times on a coarse grid, so that ties are common.
func drawTimeline(t *rapid.T) pwm.Timeline {
	var timeline pwm.Timeline
	for _, slot := range rapid.SliceOfNDistinct(rapid.IntRange(0, 39), 1, 20, rapid.ID).Draw(t, "slots") {
		question := forecast.Question{
			ParticipantID: []string{"p1", "p2"}[slot%2], Task: []string{"lunch", "work"}[slot/2%2],
			Time: hourOfStudy(slot / 4), Horizon: time.Hour, Answers: []string{"yes", "no"},
		}
		outcome := forecast.Outcome{
			ParticipantID: question.ParticipantID, Task: question.Task, ForecastTime: question.Time, Answers: question.Answers,
			ResolutionTime: hourOfStudy(slot/4 + rapid.IntRange(1, 4).Draw(t, "delay")),
			Answer:         rapid.SampledFrom([]string{"yes", "no", ""}).Draw(t, "answer"),
			Position:       forecast.Position{File: "outcomes.jsonl", Line: slot + 1},
		}
		outcome.Resolved = outcome.Answer != ""
		timeline.Questions, timeline.Outcomes = append(timeline.Questions, question), append(timeline.Outcomes, outcome)
	}
	for i := range rapid.IntRange(0, 12).Draw(t, "items") {
		timeline.Evidence = append(timeline.Evidence, forecast.Evidence{
			ParticipantID: rapid.SampledFrom([]string{"p1", "p2", ""}).Draw(t, "about"),
			Time:          hourOfStudy(rapid.IntRange(0, 12).Draw(t, "hour")),
			Tier:          rapid.SampledFrom([]string{"L0", "L1", "L2", "L3"}).Draw(t, "tier"),
			Content:       fmt.Sprint("item ", i),
		})
	}
	return timeline
}

// allowed lists, by brute force, what a tier L1 system may know when it is asked q.
func allowed(timeline pwm.Timeline, q forecast.Question, ofEveryone bool) (known []string) {
	for _, o := range timeline.Outcomes {
		if o.Resolved && !o.ResolutionTime.After(q.Time) && (ofEveryone || o.ParticipantID == q.ParticipantID && o.Task == q.Task) {
			known = append(known, fmt.Sprint(o.Ref(), o.Answer, o.Answers))
		}
	}
	for _, e := range timeline.Evidence {
		if e.Tier <= "L1" && !e.Time.After(q.Time) && (ofEveryone || e.ParticipantID == q.ParticipantID || e.ParticipantID == "") {
			known = append(known, e.Content)
		}
	}
	slices.Sort(known)
	return known
}

// A spy notes all that it can reach, reslicing included, and then defaces it.
type spy struct {
	known []string
	check func(q forecast.Question, known []string)
}

func (s *spy) Name() string { return "spy" }

func (s *spy) Observe(_ context.Context, seen forecast.Observation) error {
	if o := seen.Outcome; o != nil && o.Task != "" {
		s.known = append(s.known, fmt.Sprint(o.Ref(), o.Answer, o.Answers)+o.Position.String())
		o.Answers[0], o.Answer, o.ResolutionTime = "defaced", "defaced", time.Time{}
	} else if e := seen.Evidence; e != nil && e.Content != "" {
		s.known = append(s.known, e.Content)
		e.Content = "defaced"
	}
	return nil
}

func (s *spy) Predict(ctx context.Context, q forecast.ChoiceQuery) (forecast.Distribution, error) {
	past, evidence := q.Past[:cap(q.Past)], q.Evidence[:cap(q.Evidence)]
	for i := range past {
		s.Observe(ctx, forecast.Observation{Outcome: &past[i]})
	}
	for i := range evidence {
		s.Observe(ctx, forecast.Observation{Evidence: &evidence[i]})
	}
	s.check(q.Question, slices.Sorted(slices.Values(s.known)))
	q.Answers[0] = "defaced"
	return forecast.NewDistribution([]string{"no", "yes"}, []float64{0.25, 0.75})
}

func TestAForecasterFindsNothingLaterOrAboveItsTier(t *testing.T) {
	testkit.Check(t, func(rt *rapid.T) {
		timeline := drawTimeline(rt)
		before := fmt.Sprint(timeline)
		checker := func(ofEveryone bool) func(forecast.Question, []string) {
			return func(q forecast.Question, known []string) {
				if diff := cmp.Diff(allowed(timeline, q, ofEveryone), known); diff != "" {
					rt.Errorf("at %v (-allowed +known):\n%s", q.Time, diff)
				}
			}
		}
		plain := forecast.Func("spy", func(ctx context.Context, q forecast.ChoiceQuery) (forecast.Distribution, error) {
			return (&spy{check: checker(false)}).Predict(ctx, q)
		})
		for _, model := range []forecast.ChoiceForecaster{plain, &spy{check: checker(true)}} {
			forecasts, err := pwm.WalkForward(t.Context(), timeline, model, pwm.WalkOptions{Tier: "L1"})
			if err != nil || len(forecasts) != len(timeline.Questions) {
				rt.Fatalf("%d forecasts of %d questions, error %v", len(forecasts), len(timeline.Questions), err)
			}
			for _, f := range forecasts {
				if got := fmt.Sprint(f.Model, f.Answers, f.Probabilities, f.EvidenceTier); got != "spy[yes no] [0.75 0.25]L1" {
					rt.Errorf("forecast: %s", got)
				}
			}
		}
		if fmt.Sprint(timeline) != before {
			rt.Error("the forecaster changed the caller's timeline")
		}
	})
}

func oneQuestion() pwm.Timeline {
	return pwm.Timeline{Questions: []forecast.Question{
		{ParticipantID: "p1", Task: "lunch", Time: hourOfStudy(8), Horizon: time.Hour, Answers: []string{"yes", "no"}},
	}}
}

func TestWalkForwardUsesTheStudysOwnTiers(t *testing.T) {
	timeline := oneQuestion()
	timeline.Questions = append(timeline.Questions, timeline.Questions[0])
	timeline.Tiers = []string{"public", "calendar", "diary"}
	for _, tier := range timeline.Tiers {
		timeline.Evidence = append(timeline.Evidence, forecast.Evidence{Time: hourOfStudy(1), Tier: tier})
	}
	var seen []string
	model := forecast.ChoiceFunc("m", func(q forecast.ChoiceQuery) []float64 {
		for _, item := range q.Evidence {
			seen = append(seen, item.Tier)
		}
		return []float64{1, 0}
	})
	if _, err := pwm.WalkForward(t.Context(), timeline, model, pwm.WalkOptions{Tier: "calendar"}); err != nil || !slices.Equal(seen, []string{"calendar", "public"}) {
		t.Errorf("saw %v, error %v", seen, err)
	}
}

func TestWalkForwardRefusesBadTimelines(t *testing.T) {
	outcome := forecast.Outcome{
		ParticipantID: "p1", Task: "lunch", ForecastTime: hourOfStudy(8), ResolutionTime: hourOfStudy(9),
		Resolved: true, Answer: "yes", Answers: []string{"yes", "no"},
	}
	other, early := outcome, outcome
	other.Answer, early.ResolutionTime = "no", outcome.ForecastTime
	even := forecast.ChoiceFunc("m", func(forecast.ChoiceQuery) []float64 { return []float64{0.5, 0.5} })
	for want, spoil := range map[string]func(*pwm.Timeline){
		"no questions":           func(l *pwm.Timeline) { l.Questions = nil },
		"at least 2 answers":     func(l *pwm.Timeline) { l.Questions[0].Answers = nil },
		"two different outcomes": func(l *pwm.Timeline) { l.Outcomes = []forecast.Outcome{outcome, other} },
		"must be after":          func(l *pwm.Timeline) { l.Outcomes = []forecast.Outcome{early} },
		"has no time":            func(l *pwm.Timeline) { l.Evidence = []forecast.Evidence{{Tier: "L0"}} },
		`Evidence[0]: the tier`:  func(l *pwm.Timeline) { l.Evidence = []forecast.Evidence{{Time: hourOfStudy(1)}} },
		"name each one once":     func(l *pwm.Timeline) { l.Tiers = []string{"a", "a"} },
		"two different questions": func(l *pwm.Timeline) {
			l.Questions = append(l.Questions, l.Questions[0])
			l.Questions[1].Horizon *= 2
		},
	} {
		timeline := oneQuestion()
		spoil(&timeline)
		_, err := pwm.WalkForward(t.Context(), timeline, even, pwm.WalkOptions{})
		if !errors.Is(err, forecast.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestWalkForwardNamesTheInstanceThatAModelFailedOn(t *testing.T) {
	for want, predict := range map[string]func(forecast.ChoiceQuery) []float64{
		"sum to 0.6":         func(forecast.ChoiceQuery) []float64 { return []float64{0.3, 0.3} },
		"the model panicked": func(q forecast.ChoiceQuery) []float64 { return []float64{float64(len(q.Past[0].Answer))} },
	} {
		_, err := pwm.WalkForward(t.Context(), oneQuestion(), forecast.ChoiceFunc("m", predict), pwm.WalkOptions{})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "p1-2026-03-02T08:00:00Z-lunch") {
			t.Errorf("got %v, want %q and the instance", err, want)
		}
	}
}

func TestAQuestionRepeatedInAnotherOrderIsAskedOnce(t *testing.T) {
	timeline := oneQuestion()
	again := timeline.Questions[0]
	again.Answers, again.Time = []string{again.Answers[1], again.Answers[0]}, again.Time.In(time.FixedZone("", 3600))
	timeline.Questions = append(timeline.Questions, again)
	even := forecast.ChoiceFunc("m", func(forecast.ChoiceQuery) []float64 { return []float64{0.5, 0.5} })
	if forecasts, err := pwm.WalkForward(t.Context(), timeline, even, pwm.WalkOptions{}); err != nil || len(forecasts) != 1 {
		t.Errorf("got %+v, %v", forecasts, err)
	}
}

// panicking panics in the method that it is named for.
type panicking string

func (p panicking) in(method string) {
	if string(p) == method {
		panic("boom in " + method)
	}
}

func (p panicking) Name() string                     { p.in("Name"); return "m" }
func (p panicking) Close() error                     { p.in("Close"); return nil }
func (p panicking) Fresh() forecast.ChoiceForecaster { p.in("Fresh"); return p }

func (p panicking) Predict(_ context.Context, q forecast.ChoiceQuery) (forecast.Distribution, error) {
	p.in("Predict")
	return forecast.NewDistribution(q.Answers, []float64{0.5, 0.5})
}

func TestAPanicAnywhereInAModelIsAnError(t *testing.T) {
	timeline := pwm.Timeline{Questions: []forecast.Question{{
		ParticipantID: "p", Task: "t", Time: time.Date(2026, 7, 1, 8, 0, 0, 0, time.UTC), Horizon: time.Hour, Answers: []string{"a", "b"},
	}}}
	for _, method := range []string{"Name", "Fresh", "Predict", "Close"} {
		forecasts, err := pwm.WalkForward(t.Context(), timeline, panicking(method), pwm.WalkOptions{})
		if err == nil || !strings.Contains(err.Error(), "boom in "+method) || forecasts != nil {
			t.Errorf("a panic in %s gave %d forecasts and the error %v", method, len(forecasts), err)
		}
	}
}

func TestWhatBecomesKnownJustAfterTheForecastTimeIsWithheld(t *testing.T) {
	asked := hourOfStudy(9)
	for after, want := range map[time.Duration]int{-time.Second: 1, 0: 1, time.Nanosecond: 0, time.Second: 0} {
		answers := []string{"yes", "no"}
		timeline := pwm.Timeline{
			Questions: []forecast.Question{{ParticipantID: "p1", Task: "lunch", Time: asked, Horizon: time.Hour, Answers: answers}},
			Outcomes: []forecast.Outcome{{
				ParticipantID: "p1", Task: "lunch", ForecastTime: hourOfStudy(8), ResolutionTime: asked.Add(after),
				Resolved: true, Answer: "yes", Answers: answers,
			}},
			Evidence: []forecast.Evidence{{ParticipantID: "p1", Time: asked.Add(after), Tier: "L0"}},
		}
		outcomes, evidence := -1, -1
		model := forecast.ChoiceFunc("spy", func(q forecast.ChoiceQuery) []float64 {
			outcomes, evidence = len(q.Past), len(q.Evidence)
			return []float64{0.5, 0.5}
		})
		if _, err := pwm.WalkForward(t.Context(), timeline, model, pwm.WalkOptions{}); err != nil {
			t.Fatal(err)
		}
		if outcomes != want || evidence != want {
			t.Errorf("known %v after the forecast time: the model got %d outcomes and %d items, want %d", after, outcomes, evidence, want)
		}
	}
}

func TestAModelIsToldWhichQuestionEachPastOutcomeAnswered(t *testing.T) {
	var timeline pwm.Timeline
	for hour, text := range []string{"", "Lunch?", "Dinner?", "Lunch?"} {
		o := forecast.Outcome{
			ParticipantID: "p1", Task: "meal", ForecastTime: hourOfStudy(hour), ResolutionTime: hourOfStudy(hour + 1),
			Resolved: true, Answer: "yes", Answers: []string{"yes", "no"},
		}
		timeline.Outcomes = append(timeline.Outcomes, o)
		if text != "" {
			timeline.Questions = append(timeline.Questions, forecast.Question{
				ParticipantID: "p1", Task: "meal", Time: o.ForecastTime, Horizon: time.Hour, Text: text, Answers: o.Answers,
			})
		}
	}
	var texts []string
	model := forecast.ChoiceFunc("m", func(q forecast.ChoiceQuery) []float64 {
		texts = nil
		for _, past := range q.Past {
			texts = append(texts, past.Question)
		}
		return []float64{0.5, 0.5}
	})
	if _, err := pwm.WalkForward(t.Context(), timeline, model, pwm.WalkOptions{}); err != nil || !slices.Equal(texts, []string{"", "Lunch?", "Dinner?"}) {
		t.Errorf("the last query has the past questions %q, error %v", texts, err)
	}
}
