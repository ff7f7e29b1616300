package baselines_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"testing"
	"time"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

var firstMorning = time.Date(2026, 3, 2, 8, 0, 0, 0, time.UTC)

func drinkOutcome(person string, day int, answer string) forecast.Observation {
	at := firstMorning.AddDate(0, 0, day)
	return forecast.Observation{Outcome: &forecast.Outcome{
		ParticipantID: person, Task: "drink", ForecastTime: at, ResolutionTime: at.Add(time.Hour),
		Resolved: true, Answer: answer, Answers: []string{"tea", "coffee"},
	}}
}

func drinkQuery(person string, day int, answers ...string) forecast.ChoiceQuery {
	return forecast.ChoiceQuery{Question: forecast.Question{ParticipantID: person, Task: "drink", Time: firstMorning.AddDate(0, 0, day), Answers: answers}}
}

func taught(t *testing.T, model forecast.ChoiceForecaster, outcomes ...forecast.Observation) forecast.ChoiceForecaster {
	t.Helper()
	for _, outcome := range outcomes {
		if err := model.(forecast.Learner[forecast.Observation]).Observe(t.Context(), outcome); err != nil {
			t.Fatal(err)
		}
	}
	return model
}

func firstProbability(t *testing.T, model forecast.ChoiceForecaster, query forecast.ChoiceQuery) float64 {
	t.Helper()
	predicted, err := model.Predict(t.Context(), query)
	if err != nil {
		t.Fatal(err)
	}
	return predicted.Probabilities()[0]
}

func TestPopulationByHand(t *testing.T) {
	r1 := taught(t, baselines.Population(), drinkOutcome("ann", 0, "tea"), drinkOutcome("ann", 1, "tea"))
	// Ann's stake is o = (2/4, 0), so R1 = (1/2 + 1/2)/(1/2 + 1).
	testkit.Close(t, "by label", firstProbability(t, r1, drinkQuery("bo", 2, "coffee", "tea")), 1.0/3, 1e-15)
	testkit.Close(t, "by position", firstProbability(t, r1, drinkQuery("bo", 2, "milk", "juice")), 2.0/3, 1e-15)
	testkit.Close(t, "another size", firstProbability(t, r1, drinkQuery("bo", 2, "tea", "coffee", "milk")), 1.0/3, 1e-15)
	testkit.Close(t, "without her own", firstProbability(t, r1, drinkQuery("ann", 2, "tea", "coffee")), 0.5, 1e-15)
	fresh := r1.(forecast.Renewer[forecast.ChoiceQuery, forecast.Distribution]).Fresh()
	testkit.Close(t, "fresh", firstProbability(t, fresh, drinkQuery("bo", 2, "tea", "coffee")), 0.5, 1e-15)
}

func TestRoutineByHand(t *testing.T) {
	r2 := taught(t, baselines.Routine(), drinkOutcome("ann", 0, "tea"))
	// f = (2/3, 1/3), and the first outcome moved no weight, as every x was 0. An expert
	// with c teas multiplies the odds of f by (c + 8/3)/(8/3), to the power 1/6.
	odds := 2.0
	for _, c := range []float64{1, math.Pow(2, -1.0/2), math.Pow(2, -1.0/14)} {
		odds *= math.Pow(1+3*c/8, 1.0/6)
	}
	testkit.Close(t, "R2", firstProbability(t, r2, drinkQuery("ann", 1, "tea", "coffee")), odds/(1+odds), 1e-15)
}

func TestRoutineRefusesBadInput(t *testing.T) {
	r2 := taught(t, baselines.Routine(), drinkOutcome("ann", 5, "tea"))
	for name, query := range map[string]forecast.ChoiceQuery{
		"a question from before what it knows": drinkQuery("ann", 1, "tea", "coffee"),
		"no answers":                           drinkQuery("ann", 9),
		"a repeated answer":                    drinkQuery("ann", 9, "tea", "tea"),
		"a far year":                           drinkQuery("ann", 900000, "tea", "coffee"),
	} {
		if _, err := r2.Predict(t.Context(), query); !errors.Is(err, forecast.ErrInvalid) {
			t.Errorf("%s: error = %v", name, err)
		}
	}
	if err := r2.(forecast.Learner[forecast.Observation]).Observe(t.Context(), drinkOutcome("ann", 6, "milk")); !errors.Is(err, forecast.ErrInvalid) {
		t.Errorf("an unlisted outcome: error = %v", err)
	}
}

func ExampleRoutine() {
	ctx, r2 := context.Background(), baselines.Routine()
	monday, answers := time.Date(2026, 3, 2, 8, 0, 0, 0, time.UTC), []string{"tea", "coffee"}
	outcome := forecast.Outcome{
		ParticipantID: "P1", Task: "drink", ForecastTime: monday, ResolutionTime: monday.Add(time.Hour),
		Resolved: true, Answer: "tea", Answers: answers,
	}
	if err := r2.(forecast.Learner[forecast.Observation]).Observe(ctx, forecast.Observation{Outcome: &outcome}); err != nil {
		log.Fatal(err)
	}
	tuesday := forecast.Question{ParticipantID: "P1", Task: "drink", Time: monday.AddDate(0, 0, 1), Answers: answers}
	predicted, err := r2.Predict(ctx, forecast.ChoiceQuery{Question: tuesday})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n", predicted.Probabilities())
	// Output: [0.70 0.30]
}
