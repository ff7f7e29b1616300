package routine_test

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/routine"
)

// A plainReport names what a source counts by, and the answer that it tells, if any.
type plainReport struct {
	row, answer string
	firstWeight float64
}

// class numbers a person's answers from 1 in order of their first outcome, modulo 8.
func class(known []*plainInstance, person int, answer string) int {
	var seen []string
	for _, in := range known {
		if in.person == person && !slices.Contains(seen, in.outcome) {
			seen = append(seen, in.outcome)
		}
	}
	return (1 + slices.Index(seen, answer)) % 8
}

// lastOf reports the answer that is n before the last of those that a person gave and that belong.
func (h *plainHabit) lastOf(person, n int, belongs func(*plainInstance) bool) plainReport {
	var answer string
	given := slices.DeleteFunc(slices.Clone(h.known), func(in *plainInstance) bool { return in.person != person || !belongs(in) })
	if n < len(given) {
		answer = given[len(given)-1-n].outcome
	}
	return plainReport{row: fmt.Sprint(class(h.known, person, answer)), answer: answer}
}

func always(*plainInstance) bool { return true }

func (h *plainHabit) ownReports(q *plainInstance) (reports []plainReport) {
	add := func(r plainReport, length int) {
		reports = append(reports, plainReport{r.row, r.answer, 1 / float64(length)})
	}
	for lag := 1; lag <= 35; lag++ {
		add(h.lastOf(q.person, 0, func(in *plainInstance) bool { return in.place == q.place && in.day() == q.day()-lag }), lag)
	}
	for n := 2; n <= 12; n++ {
		add(h.lastOf(q.person, n-1, always), n)
	}
	for cycle := 1; cycle <= 14; cycle++ {
		add(plainReport{row: fmt.Sprint(q.day() % cycle)}, cycle)
	}
	ago := func(n int) string { return h.lastOf(q.person, n, always).answer }
	cues := []any{q.question, q.place, q.at.Hour(), q.at.Weekday(), ago(0), ago(0) + "," + ago(1), ago(2), q.elsewhere}
	for i, second := range cues {
		for _, first := range cues[:i] {
			add(plainReport{row: fmt.Sprint(first, "/", second)}, 8)
		}
	}
	return reports
}

func (h *plainHabit) partnerReports(q *plainInstance) (reports []plainReport) {
	var circle []int
	for _, in := range h.known {
		if !slices.Contains(circle, in.person) {
			circle = append(circle, in.person)
		}
	}
	if !slices.Contains(circle, q.person) {
		return nil
	}
	for _, other := range circle {
		reports = append(reports,
			h.lastOf(other, 0, func(*plainInstance) bool { return other != q.person }),
			h.lastOf(other, 0, func(in *plainInstance) bool { return other != q.person && in.place == q.place }))
	}
	return reports
}

// counts returns how often each class came after a source told what it tells q, and f summed by class.
func (h *plainHabit) counts(q *plainInstance, kind, source int, known []*plainInstance) (counts, shares [8]float64) {
	for _, in := range h.own(q) {
		if then := h.notes[in].reports[kind]; source < len(then) && then[source].row == h.notes[q].reports[kind][source].row {
			counts[class(known, q.person, in.outcome)]++
		}
	}
	for k, answer := range q.answers {
		shares[class(known, q.person, answer)] += q.f[k]
	}
	return counts, shares
}

func reshared(weights []float64) {
	floats.Scale((1-1e-4)/sum(weights), weights)
	floats.AddConst(1e-4/float64(len(weights)), weights)
}

// plainSearches names a person's searches, with the kind of reports that each takes.
func plainSearches(q *plainInstance) ([3]string, [3]int) {
	return [...]string{"common", fmt.Sprint("own", q.person), fmt.Sprint("partners", q.person)}, [...]int{0, 0, 1}
}

// weightsFor gives sources their first weights, if they have none.
func (h *plainHabit) weightsFor(name string, reports []plainReport) *[2][]float64 {
	if h.searches[name] == nil {
		h.searches[name] = new([2][]float64)
	}
	for e := range 2 {
		weights := &h.searches[name][e]
		if len(*weights) >= len(reports) {
			break
		}
		floats.Scale(float64(len(*weights))/float64(len(reports)), *weights)
		for _, r := range reports[len(*weights):] {
			if r.firstWeight == 0 {
				r.firstWeight = 1 / float64(len(reports))
			}
			if *weights = append(*weights, r.firstWeight); len(*weights) == 88 {
				reshared(*weights)
			}
		}
	}
	return h.searches[name]
}

func (h *plainHabit) searched(q *plainInstance) (copying, counting [][]float64) {
	h.notes[q].reports = [...][]plainReport{h.ownReports(q), h.partnerReports(q)}
	h.notes[q].circle = h.notes[q].reports[1]
	h.notes[q].reports[1] = h.notes[q].circle[:len(h.weightsFor(fmt.Sprint("partners", q.person), nil)[0])]
	names, kinds := plainSearches(q)
	for s, kind := range kinds {
		reports := h.notes[q].reports[kind]
		weights := h.weightsFor(names[s], reports)
		counted, copied := make([]float64, len(q.answers)), make([]float64, len(q.answers))
		for source, r := range reports {
			counts, shares := h.counts(q, kind, source, h.known)
			for k, answer := range q.answers {
				c, counter, copier := class(h.known, q.person, answer), weights[0][source], weights[1][source]
				counted[k] += indicator(counter > 1e-3) * counter * counts[c] * q.f[k] / shares[c]
				copied[k] += indicator(copier > 1e-3 && answer == r.answer) * copier
			}
		}
		var copiers [][]float64
		for _, share := range []float64{0, 0.1, 0.3, 0.5, 0.65, 0.8, 0.9} {
			expert := floats.ScaleTo(make([]float64, len(copied)), 1-share*sum(copied), q.f)
			floats.AddScaled(expert, share, copied)
			copiers = append(copiers, expert)
		}
		even := slices.Repeat([]float64{1 / float64(len(q.f))}, len(q.f))
		copying = append(copying, h.mix(q, fmt.Sprint("copying", s), copiers))
		counting = append(counting, h.mix(q, fmt.Sprint("counting", s), shrunkExperts(counted, q.f, even)))
	}
	return copying, counting
}

func (h *plainHabit) learnSearches(in *plainInstance) {
	names, kinds := plainSearches(in)
	known, a := append(slices.Clip(h.known), in), float64(len(in.answers))/2
	for s, kind := range kinds {
		weights, outcome := h.searches[names[s]], class(known, in.person, in.outcome)
		for source, r := range h.notes[in].reports[kind] {
			counts, shares := h.counts(in, kind, source, known)
			var total float64
			for c, count := range counts {
				total += count * indicator(shares[c] > 0)
			}
			weights[0][source] *= (counts[outcome]/shares[outcome] + a) / (total + a)
			weights[1][source] *= 1 - 0.4*indicator(r.answer != "") + 0.4*indicator(r.answer == in.outcome)/in.f[in.position()]
		}
		reshared(weights[0])
		reshared(weights[1])
	}
	h.weightsFor(names[2], h.notes[in].circle)
}

// Each rule decides the answers of the first of 12 people, for long enough that most sources are dropped.
// Everyone else answers at random, which costs 2 bits.
func TestHabitFindsWhatAPersonFollows(t *testing.T) {
	const people, perDay, days = 12, 2, 250
	for name, rule := range map[string]func(past []routine.Instance, now routine.Query) int32{
		"a partner's last answer":     func(past []routine.Instance, _ routine.Query) int32 { return past[len(past)-5].Outcome },
		"a partner's of yesterday":    func(past []routine.Instance, _ routine.Query) int32 { return 3 - past[len(past)-people-5].Outcome },
		"the answer of 30 days ago":   func(past []routine.Instance, _ routine.Query) int32 { return past[len(past)-30*perDay*people].Outcome },
		"the question with a weekday": func(_ []routine.Instance, now routine.Query) int32 { return (now.Question + now.Day()%7) % 4 },
	} {
		answers, random := new(routine.Catalog).Intern([]string{"a", "b", "c", "d"}), rng.New(1)
		var instances []routine.Instance
		for i := range people * perDay * days {
			round := i / people
			query := routine.Query{Person: int32(i % people), Answers: answers, Question: random.Int32N(4), Place: int32(round % perDay)}
			query.At = int64(round) * int64(12*time.Hour)
			outcome := random.Int32N(4)
			if query.Person == 0 && round >= 30*perDay {
				outcome = rule(instances, query)
			}
			instances = append(instances, routine.Instance{Query: query, ResolvedAt: query.At + 1, Outcome: outcome})
		}
		var loss float64
		const scored = 100
		_, err := routine.Replay(t.Context(), routine.Standard(), instances, 1, func(i int, p *routine.Prediction) {
			if instances[i].Person == 0 && i >= len(instances)-scored*people {
				loss -= math.Log2(p.Habit[instances[i].Outcome]) / scored
			}
		})
		if err != nil || loss > 1 {
			t.Errorf("%s: the loss is %.2f bits, want under half of a guess's; error %v", name, loss, err)
		}
	}
}
