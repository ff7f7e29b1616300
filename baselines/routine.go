package baselines

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/routine"
)

// Routine returns R2 of PWM-0.1, the person's own routine and the bar that
// Personal Skill must clear. It starts from the person's frequencies f, shrunk
// towards [Population], and tilts them by six experts e_a: the weekday, the
// quarter of the day, the last known outcome, recency with half-lives of 2 and
// 14 days, and the population:
//
//	R2 ∝ f · exp(Σ (w_a + φ_a) · ln(e_a/f))
//
// The shared weights w and each person's φ are learnt online by AdaGrad.
//
// It is a [forecast.Learner] of [forecast.Observation] and a [forecast.Renewer],
// and ignores evidence. A forecast takes constant time, except that outcomes it
// was never asked about can make the next one go over the task's history again.
func Routine() forecast.Baseline[forecast.ChoiceQuery, forecast.Distribution] {
	return newChoiceLearner("R2", withoutHabit(), func(p *routine.Prediction) []float64 { return p.Routine })
}

// Habit returns the habit baseline, which a PWM study must beat besides R2. It
// mixes [Routine] with many ways to count and repeat past answers: by question,
// time of day and weekday, after earlier answers to this task and to others or
// those of a partner, and with other people's counts for a prior. docs/pwm.md has the formulas.
//
// It takes a question's place in the day from the questions that it was asked and
// the outcomes that it observed. In all else it behaves as [Routine] does.
func Habit() forecast.Baseline[forecast.ChoiceQuery, forecast.Distribution] {
	return newChoiceLearner("habit", routine.Standard(), func(p *routine.Prediction) []float64 { return p.Habit })
}

func withoutHabit() routine.Params {
	params := routine.Standard()
	params.SkipHabit = true
	return params
}

// A choiceLearner offers one of the engine's distributions as a forecaster.
type choiceLearner struct {
	params  routine.Params
	name    string
	pick    func(*routine.Prediction) []float64
	catalog routine.Catalog
	people  routine.Names[string]
	texts   routine.Names[string]
	diary   routine.Diary
	tasks   map[string]*taskMemory
}

type taskMemory struct {
	engine  *routine.Engine
	history []routine.Instance
	open    map[instanceKey]openQuery
	// times holds the instants of each person's questions on each day, in order.
	times map[personDay][]int64
	// known is the latest resolution time in history.
	known int64
	// stale means that history holds an outcome that the engine could not
	// absorb, for want of the prediction it would have made at the time.
	stale bool
}

type instanceKey struct {
	person int32
	at     int64
}

type personDay struct{ person, day int32 }

type openQuery struct {
	routine.Query
	prediction *routine.Prediction
}

func newChoiceLearner(name string, params routine.Params, pick func(*routine.Prediction) []float64) *choiceLearner {
	return &choiceLearner{params: params, name: name, pick: pick, tasks: map[string]*taskMemory{}}
}

func (l *choiceLearner) Name() string { return l.name }

func (l *choiceLearner) Fresh() forecast.ChoiceForecaster {
	return newChoiceLearner(l.name, l.params, l.pick)
}

func (l *choiceLearner) task(name string) *taskMemory {
	if l.tasks[name] == nil {
		l.tasks[name] = &taskMemory{
			engine: routine.New(l.params), open: map[instanceKey]openQuery{}, times: map[personDay][]int64{}, known: math.MinInt64,
		}
	}
	return l.tasks[name]
}

func (l *choiceLearner) Observe(_ context.Context, seen forecast.Observation) error {
	o := seen.Outcome
	if o == nil || !o.Resolved {
		return nil
	}
	if err := o.Validate(); err != nil {
		return err
	}
	if err := routine.CheckTime(o.ResolutionTime); err != nil {
		return err
	}
	query, err := l.query(forecast.Question{ParticipantID: o.ParticipantID, Task: o.Task, Time: o.ForecastTime, Text: o.Question, Answers: o.Answers})
	if err != nil {
		return err
	}
	resolved := routine.Instance{Query: query, ResolvedAt: o.ResolutionTime.UnixNano(), Outcome: query.Answers.Find(o.Answer)}
	l.diary.Add(o.Task, &resolved)
	l.task(o.Task).absorb(resolved)
	return nil
}

func (l *choiceLearner) query(q forecast.Question) (routine.Query, error) {
	if err := routine.CheckTime(q.Time); err != nil {
		return routine.Query{}, err
	}
	query := routine.Query{
		Clock: routine.ClockOf(q.Time), Person: l.people.ID(q.ParticipantID), Answers: l.catalog.Intern(q.Answers), Question: l.texts.ID(q.Text),
	}
	query.Place = l.task(q.Task).place(personDay{query.Person, query.Day()}, query.At)
	l.diary.Fill(q.Task, &query)
	return query, nil
}

func (m *taskMemory) place(day personDay, at int64) int32 {
	place, known := slices.BinarySearch(m.times[day], at)
	if !known {
		m.times[day] = slices.Insert(m.times[day], place, at)
	}
	return int32(place)
}

func (m *taskMemory) absorb(resolved routine.Instance) {
	key := instanceKey{resolved.Person, resolved.At}
	var prediction *routine.Prediction
	if asked := m.open[key]; asked.Clock == resolved.Clock && asked.Answers == resolved.Answers {
		resolved.Query, prediction = asked.Query, asked.prediction
	}
	delete(m.open, key)
	outOfOrder := resolved.ResolvedAt < m.known
	tooLateToPredict := prediction == nil && resolved.At < m.known
	m.stale = m.stale || outOfOrder || tooLateToPredict
	m.history, m.known = append(m.history, resolved), max(m.known, resolved.ResolvedAt)
	if m.stale {
		return
	}
	if prediction == nil {
		prediction = new(routine.Prediction)
		m.engine.Predict(resolved.Query, prediction)
	}
	m.engine.Absorb(prediction, resolved.Outcome)
}

func (l *choiceLearner) Predict(ctx context.Context, q forecast.ChoiceQuery) (forecast.Distribution, error) {
	probabilities := slices.Repeat([]float64{1 / float64(len(q.Answers))}, len(q.Answers))
	if _, err := forecast.NewDistribution(q.Answers, probabilities); err != nil {
		return forecast.Distribution{}, err
	}
	query, err := l.query(q.Question)
	if err != nil {
		return forecast.Distribution{}, err
	}
	memory := l.task(q.Task)
	if query.At < memory.known {
		return forecast.Distribution{}, invalid.Errorf("%s has observed an outcome resolved after %v: "+
			"ask questions and observe outcomes in time order", l.name, q.Time)
	}
	if err := memory.refresh(ctx, l.params, l.people.List); err != nil {
		return forecast.Distribution{}, err
	}
	prediction := new(routine.Prediction)
	memory.engine.Predict(query, prediction)
	memory.open[instanceKey{query.Person, query.At}] = openQuery{query, prediction}
	for position, k := range query.Answers.Index {
		probabilities[position] = l.pick(prediction)[k]
	}
	return forecast.NewDistribution(q.Answers, probabilities)
}

func (m *taskMemory) refresh(ctx context.Context, params routine.Params, people []string) error {
	if !m.stale {
		return nil
	}
	slices.SortFunc(m.history, func(a, b routine.Instance) int {
		return cmp.Or(cmp.Compare(a.At, b.At), cmp.Compare(people[a.Person], people[b.Person]))
	})
	engine, err := routine.Replay(ctx, params, m.history, 0, func(int, *routine.Prediction) {})
	if err == nil {
		m.engine, m.stale = engine, false
	}
	return err
}

// Population returns R1 of PWM-0.1, the prior of everyone but the person asked
// about. For K answers it is (o_k + 1/K)/(Σo + 1), where o_k = Σ n_jk/(n_j + K)
// over the other people j and their outcomes of the task with the same set of
// answers. If no one else has any, answers are pooled by position among sets
// of size K. With none again it is uniform.
//
// It is a [forecast.Learner] of [forecast.Observation] and a [forecast.Renewer],
// and ignores evidence.
func Population() forecast.Baseline[forecast.ChoiceQuery, forecast.Distribution] {
	return newChoiceLearner("R1", withoutHabit(), func(p *routine.Prediction) []float64 { return p.Population })
}
