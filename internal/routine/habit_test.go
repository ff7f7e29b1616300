package routine_test

import (
	"cmp"
	"context"
	"math"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/routine"
	"github.com/holdout/holdout/internal/testkit"
)

// plainExperts returns R2 and the 168 experts' forecasts, from the person's known answers in order.
func plainExperts(answers, past []string, r2 []float64) [][]float64 {
	size, last := float64(len(answers)), -1
	if len(past) > 0 {
		last = slices.Index(answers, past[len(past)-1])
	}
	experts := [][]float64{r2}
	for _, halfLife := range []float64{math.Inf(1), 20, 7, 3} {
		for _, changesOnly := range []bool{false, true} {
			counts := make([]float64, len(answers))
			for i, answer := range past {
				if k := slices.Index(answers, answer); k >= 0 && !(changesOnly && i > 0 && answer == past[i-1]) {
					counts[k] += math.Exp2(-float64(len(past)-1-i) / halfLife)
				}
			}
			for _, a := range []float64{size / 4, size / 2, size} {
				for _, s := range []float64{0, 0.1, 0.3, 0.5, 0.65, 0.8, 0.9} {
					s *= indicator(last >= 0)
					q := make([]float64, len(answers))
					for k := range q {
						q[k] = (1-s)*(counts[k]+a/size)/(sum(counts)+a) + s*indicator(k == last)
					}
					experts = append(experts, q)
				}
			}
		}
	}
	return experts
}

func plainMixture(logWeights []float64, forecasts [][]float64) []float64 {
	mixed, logTotal := make([]float64, len(forecasts[0])), floats.LogSumExp(logWeights)
	for e, q := range forecasts {
		floats.AddScaled(mixed, math.Exp(logWeights[e]-logTotal), q)
	}
	return mixed
}

// checkHabit compares the engine with a twin that keeps its weights as logarithms.
func checkHabit(t rapid.TB, plain []*plainInstance) {
	instances := engineInstances(plain)
	got, r2 := make([][]float64, len(plain)), make([][]float64, len(plain))
	_, err := routine.Replay(context.Background(), routine.Standard(), instances, func(i int, p *routine.Prediction) {
		for _, k := range instances[i].Answers.Index {
			got[i], r2[i] = append(got[i], p.Habit[k]), append(r2[i], p.Routine[k])
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	prior := append([]float64{math.Log(0.5)}, slices.Repeat([]float64{math.Log(0.5 / 168)}, 168)...)
	common, own, top := slices.Clone(prior), map[int][]float64{}, make([]float64, 2)
	past := map[int][]string{}
	experts, halves := make([][][]float64, len(plain)), make([][][]float64, len(plain))
	var open []int
	for i, q := range plain {
		slices.SortStableFunc(open, func(a, b int) int { return cmp.Or(plain[a].resolved.Compare(plain[b].resolved), a-b) })
		for ; len(open) > 0 && !plain[open[0]].resolved.After(q.at); open = open[1:] {
			in := plain[open[0]]
			for e, forecast := range experts[open[0]] {
				common[e] += math.Log(forecast[in.position()])
				own[in.person][e] += math.Log(forecast[in.position()])
			}
			for h, forecast := range halves[open[0]] {
				top[h] += math.Log(forecast[in.position()])
			}
			past[in.person] = append(past[in.person], in.outcome)
		}
		if own[q.person] == nil {
			own[q.person] = slices.Clone(prior)
		}
		experts[i] = plainExperts(q.answers, past[q.person], r2[i])
		halves[i] = [][]float64{plainMixture(common, experts[i]), plainMixture(own[q.person], experts[i])}
		if want := plainMixture(top, halves[i]); !floats.EqualApprox(got[i], want, 1e-9) {
			t.Fatalf("forecast %d is %v, want %v", i, got[i], want)
		}
		open = append(open, i)
	}
}

func TestHabitAgreesWithItsDefinition(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) { checkHabit(t, drawInstances(t)) })
}

// The counts with a half-life of 3 are rescaled at a person's 769th outcome.
func TestHabitAgreesWithItsDefinitionOverYears(t *testing.T) {
	var plain []*plainInstance
	answers := []string{"a", "b", "c", "d"}
	for day := range 1000 {
		at := time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC).AddDate(0, 0, day)
		outcome := answers[day*day/7%3]
		if day >= 200 {
			outcome = answers[day/13%4]
		}
		for person := range 2 {
			plain = append(plain, &plainInstance{person: person, at: at, resolved: at.Add(time.Hour), answers: answers, outcome: outcome})
		}
	}
	checkHabit(t, plain)
}
