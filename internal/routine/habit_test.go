package routine_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/routine"
	"github.com/holdout/holdout/internal/testkit"
)

// A plainStep is a known answer with the one that it is compared with, to tell a change.
type plainStep struct{ answer, before string }

// plainExperts returns R2 and the 168 experts' forecasts, from a stream's known answers in order.
func plainExperts(answers []string, past []plainStep, lastAnswer string, r2 []float64) [][]float64 {
	size, last := float64(len(answers)), slices.Index(answers, lastAnswer)
	experts := [][]float64{r2}
	for _, halfLife := range []float64{math.Inf(1), 20, 7, 3} {
		for _, changesOnly := range []bool{false, true} {
			counts := make([]float64, len(answers))
			for i, step := range past {
				if k := slices.Index(answers, step.answer); k >= 0 && !(changesOnly && step.answer == step.before) {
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

// A plainBayes mixes forecasts, and keeps its weights as logarithms.
type plainBayes struct{ logWeights []float64 }

func (b *plainBayes) learn(forecasts [][]float64, outcome int) {
	for e, q := range forecasts {
		b.logWeights[e] += math.Log(q[outcome])
	}
	logTotal := floats.LogSumExp(b.logWeights)
	for e, w := range b.logWeights {
		b.logWeights[e] = math.Log((1-1e-4)*math.Exp(w-logTotal) + 1e-4/float64(len(forecasts)))
	}
}

// A plainHabit goes over all known outcomes for every forecast.
type plainHabit struct {
	known   []*plainInstance
	notes   map[*plainInstance]*plainNotes
	weights map[string]*plainBayes
	// searches have each source's weights for counting and for copying.
	searches map[string]*[2][]float64
	blend    *mat.VecDense
	// precision is the inverse of the engine's covariance.
	precision *mat.Dense
}

// plainNotes are what was known at an instance's forecast time.
type plainNotes struct {
	pool     string
	contexts []string
	mixtures map[string][][]float64
	mixed    []float64
	features *mat.Dense
	// reports are of the person's own sources, and of those in their circle.
	reports [2][]plainReport
	// circle also has the sources that the person meets with this outcome.
	circle []plainReport
}

func (h *plainHabit) mix(q *plainInstance, name string, forecasts [][]float64) []float64 {
	if h.weights[name] == nil {
		h.weights[name] = &plainBayes{make([]float64, len(forecasts))}
		if len(forecasts) == 169 {
			h.weights[name].logWeights[0] = math.Log(168)
		}
	}
	h.notes[q].mixtures[name] = forecasts
	return plainMixture(h.weights[name].logWeights, forecasts)
}

func (in *plainInstance) day() int { return int(routine.ClockOf(in.at).Day()) }

func (in *plainInstance) sorted() []string { return slices.Sorted(slices.Values(in.answers)) }

func (h *plainHabit) own(q *plainInstance) []*plainInstance {
	return slices.DeleteFunc(slices.Clone(h.known), func(in *plainInstance) bool { return in.person != q.person })
}

func (h *plainHabit) stream(q *plainInstance, belongs func(*plainInstance) bool) [][]float64 {
	var past []plainStep
	var last string
	for _, in := range h.own(q) {
		if belongs(in) {
			past, last = append(past, plainStep{in.outcome, last}), in.outcome
		}
	}
	return plainExperts(q.answers, past, last, q.r2)
}

func (h *plainHabit) contextExperts(q *plainInstance, c int) [][]float64 {
	size, notes := float64(len(q.answers)), h.notes[q]
	counts, pooled, crowd := make([]float64, len(q.answers)), make([]float64, len(q.answers)), make([]float64, len(q.answers))
	for _, in := range h.known {
		k, then := slices.Index(q.answers, in.outcome), h.notes[in]
		if then.contexts[c] != notes.contexts[c] {
			continue
		}
		if in.person == q.person && k >= 0 {
			counts[k]++
		}
		if then.pool == notes.pool && notes.pool == fmt.Sprint(q.sorted()) {
			pooled[k]++
		} else if then.pool == notes.pool {
			pooled[in.position()]++
		}
	}
	for k := range crowd {
		crowd[k] = q.f[k] * (max(0, pooled[k]-counts[k]) + size*q.r1[k]) / q.r1[k]
	}
	floats.Scale(1/sum(crowd), crowd)
	return shrunkExperts(counts, q.f, crowd)
}

func shrunkExperts(counts []float64, priors ...[]float64) (experts [][]float64) {
	size := float64(len(counts))
	for _, prior := range priors {
		for _, a := range []float64{size / 8, size / 2, 2 * size, 16 * size} {
			expert := floats.AddScaledTo(make([]float64, len(counts)), counts, a, prior)
			floats.Scale(1/(sum(counts)+a), expert)
			experts = append(experts, expert)
		}
	}
	return experts
}

func (h *plainHabit) blended(notes *plainNotes) []float64 {
	q := slices.Clone(notes.mixed)
	for k := range q {
		q[k] *= math.Exp(mat.Dot(h.blend, notes.features.RowView(k)))
	}
	floats.Scale(1/sum(q), q)
	return q
}

const plainFeatures = 26

func (h *plainHabit) forecast(q *plainInstance) []float64 {
	notes := &plainNotes{pool: fmt.Sprint(len(q.answers)), mixtures: map[string][][]float64{}}
	h.notes[q] = notes
	if slices.ContainsFunc(h.known, func(in *plainInstance) bool { return in.person != q.person && slices.Equal(in.sorted(), q.sorted()) }) {
		notes.pool = fmt.Sprint(q.sorted())
	}
	var last, before string
	for _, in := range h.own(q) {
		last, before = in.outcome, last
	}
	weekday := q.at.Weekday()
	for _, context := range [][]any{
		{q.question}, {q.place}, {q.at.Hour()}, {q.at.Hour() / 3}, {weekday}, {weekday, q.place}, {weekday == time.Saturday || weekday == time.Sunday, q.place},
		{last}, {last, q.place}, {last, before}, {q.elsewhere},
	} {
		notes.contexts = append(notes.contexts, fmt.Sprintln(context...))
	}
	whole := h.stream(q, func(*plainInstance) bool { return true })
	candidates := [][]float64{
		h.mix(q, "whole", whole),
		h.mix(q, "question", h.stream(q, func(in *plainInstance) bool { return in.question == q.question })),
		h.mix(q, "place", h.stream(q, func(in *plainInstance) bool { return in.place == q.place })),
		h.mix(q, fmt.Sprint("person", q.person), whole), q.r1,
	}
	copying, counting := h.searched(q)
	candidates = append(candidates, copying...)
	for c := range notes.contexts {
		candidates = append(candidates, h.mix(q, fmt.Sprint("context", c), h.contextExperts(q, c)))
	}
	candidates = append(candidates, q.f, q.f) // for the two further tasks that there are not
	candidates = append(candidates, counting...)
	notes.mixed, notes.features = h.mix(q, "candidates", candidates), mat.NewDense(len(q.answers), plainFeatures, nil)
	for j, e := range append(slices.Clip(candidates), notes.mixed, slices.Repeat([]float64{1}, len(q.answers))) {
		for k := range e {
			notes.features.Set(k, j, math.Log(e[k]/q.f[k]))
		}
	}
	return h.mix(q, "final", [][]float64{notes.mixed, h.blended(notes)})
}

func (h *plainHabit) learn(in *plainInstance) error {
	notes := h.notes[in]
	for name, forecasts := range notes.mixtures {
		h.weights[name].learn(forecasts, in.position())
	}
	h.learnSearches(in)
	h.known = append(h.known, in)
	residual := h.blended(notes)
	floats.Scale(-1, residual)
	residual[in.position()]++
	var gradient, step mat.VecDense
	gradient.MulVec(notes.features.T(), mat.NewVecDense(len(residual), residual))
	h.precision.RankOne(h.precision, 1, &gradient, &gradient)
	err := step.SolveVec(h.precision, &gradient)
	h.blend.AddVec(h.blend, &step)
	return err
}

func checkHabit(t rapid.TB, plain []*plainInstance) {
	instances, got := engineInstances(plain), make([][]float64, len(plain))
	_, err := routine.Replay(context.Background(), routine.Standard(), instances, 1, func(i int, p *routine.Prediction) {
		in := plain[i]
		for _, k := range instances[i].Answers.Index {
			got[i], in.r1, in.f, in.r2 = append(got[i], p.Habit[k]), append(in.r1, p.Population[k]), append(in.f, p.Frequency[k]), append(in.r2, p.Routine[k])
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	h := plainHabit{
		notes: map[*plainInstance]*plainNotes{}, weights: map[string]*plainBayes{}, searches: map[string]*[2][]float64{},
		blend:     mat.NewVecDense(plainFeatures, nil),
		precision: mat.DenseCopyOf(mat.NewDiagDense(plainFeatures, slices.Repeat([]float64{4}, plainFeatures))),
	}
	var open []*plainInstance
	for i, q := range plain {
		slices.SortStableFunc(open, func(a, b *plainInstance) int { return a.resolved.Compare(b.resolved) })
		for ; len(open) > 0 && !open[0].resolved.After(q.at); open = open[1:] {
			if err := h.learn(open[0]); err != nil {
				t.Fatal(err)
			}
		}
		if want := h.forecast(q); !floats.EqualApprox(got[i], want, 1e-9) {
			t.Fatalf("forecast %d is %v, want %v", i, got[i], want)
		}
		open = append(open, q)
	}
}

func TestHabitAgreesWithItsDefinition(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) { checkHabit(t, drawInstances(t)) })
}

func TestTheDiaryGivesTheLastKnownAnswersToOtherTasks(t *testing.T) {
	var diary routine.Diary
	answers := new(routine.Catalog).Intern([]string{"no", "yes"})
	// The answers are numbered from 1 as they are added.
	for _, a := range []struct {
		task       string
		resolvedAt int64
		outcome    int32
	}{{"b", 30, 1}, {"b", 10, 0}, {"a", 20, 0}, {"own", 35, 0}, {"d", 40, 0}, {"c", 40, 0}} {
		diary.Add(a.task, &routine.Instance{Query: routine.Query{Answers: answers}, ResolvedAt: a.resolvedAt, Outcome: a.outcome})
	}
	for at, want := range map[int64][3]int32{9: {}, 10: {2}, 29: {3, 2}, 39: {3, 1}, 40: {1, 6, 5}} {
		q := routine.Query{Clock: routine.Clock{At: at}}
		if diary.Fill("own", &q); q.Elsewhere != want {
			t.Errorf("at %d: %v, want %v", at, q.Elsewhere, want)
		}
	}
}
