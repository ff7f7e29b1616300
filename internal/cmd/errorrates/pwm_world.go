package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pwm"
)

// A panelWorld is a set of people who each choose from their own habits, tilted
// by a shock that everyone shares on a day.
type panelWorld struct {
	people, days, perDay int
	// staggered people take part for two thirds of the days, from different starts.
	staggered bool
	// privateLabels gives each person three to six answers of their own.
	privateLabels bool
	// shock is the standard deviation of a day's tilt to each answer's log odds.
	shock float64
	// persistence is the correlation of the shock from one day to the next.
	persistence float64
}

const mostAnswers = 6

type person struct {
	id      string
	answers []string
	habit   []float64
}

func (w panelWorld) drawPeople(random *rand.Rand) []person {
	people := make([]person, w.people)
	for i := range people {
		p := person{id: fmt.Sprintf("p%03d", i)}
		answers, prefix := 4, "answer"
		if w.privateLabels {
			answers, prefix = 3+i%(mostAnswers-2), p.id
		}
		for k := range answers {
			p.answers = append(p.answers, fmt.Sprint(prefix, k))
			p.habit = append(p.habit, math.Exp(random.NormFloat64()-0.3*float64(k)))
		}
		p.habit = normalised(p.habit)
		people[i] = p
	}
	return people
}

// An instance is one question with all that the systems under test may know of it.
type instance struct {
	question       forecast.Question
	outcome        int
	truth, shock   []float64
	copyR1, copyR2 []float64
	// frequency is the person's own past answers, counted from 1.
	frequency []float64
}

type panel struct {
	instances []instance
	outcomes  []forecast.Outcome
	counts    map[string][]float64
}

// drawPanel makes the instances in order of time, then participant, as WalkForward returns them.
func (w panelWorld) drawPanel(ctx context.Context, random *rand.Rand, people []person) (panel, error) {
	p := panel{counts: map[string][]float64{}}
	for _, who := range people {
		p.counts[who.id] = slices.Repeat([]float64{1}, len(who.answers))
	}
	shock := correlatedNoise(random, make([]float64, mostAnswers), 0)
	for day := range w.days {
		shock = correlatedNoise(random, shock, w.persistence*w.persistence)
		tilt := floats.ScaleTo(make([]float64, mostAnswers), w.shock, shock)
		for round := range w.perDay {
			at := firstDay.AddDate(0, 0, day).Add(time.Duration(8+6*round) * time.Hour)
			for i, who := range people {
				if start := i * (w.days / 3) / (len(people) - 1); !w.staggered || day >= start && day < start+w.days*2/3 {
					p.ask(random, who, at, tilt)
				}
			}
		}
	}
	return p, p.copyBaselines(ctx)
}

func (p *panel) ask(random *rand.Rand, who person, at time.Time, shock []float64) {
	const horizon = 4 * time.Hour
	truth := tilted(who.habit, shock)
	outcome := choose(random, truth)
	question := forecast.Question{ParticipantID: who.id, Task: "task", Time: at, Horizon: horizon, Answers: who.answers}
	frequency := normalised(slices.Clone(p.counts[who.id]))
	p.counts[who.id][outcome]++
	p.instances = append(p.instances, instance{question: question, outcome: outcome, truth: truth, shock: shock, frequency: frequency})
	p.outcomes = append(p.outcomes, forecast.Outcome{
		ParticipantID: who.id, Task: question.Task, ForecastTime: at, ResolutionTime: at.Add(horizon),
		Resolved: true, Answer: who.answers[outcome], Answers: who.answers,
	})
}

func (p *panel) copyBaselines(ctx context.Context) error {
	timeline := pwm.Timeline{Outcomes: p.outcomes}
	for _, in := range p.instances {
		timeline.Questions = append(timeline.Questions, in.question)
	}
	r1, err := pwm.WalkForward(ctx, timeline, baselines.Population(), pwm.WalkOptions{})
	if err != nil {
		return err
	}
	r2, err := pwm.WalkForward(ctx, timeline, baselines.Routine(), pwm.WalkOptions{})
	if err != nil {
		return err
	}
	for i := range p.instances {
		p.instances[i].copyR1, p.instances[i].copyR2 = r1[i].Probabilities, r2[i].Probabilities
	}
	return nil
}

// A system returns its probabilities for an instance.
type system func(random *rand.Rand, in instance) []float64

func copyOfR1(_ *rand.Rand, in instance) []float64 { return in.copyR1 }

func noisyR2(random *rand.Rand, in instance) []float64 {
	noise := correlatedNoise(random, make([]float64, len(in.copyR2)), 0)
	floats.Scale(0.05, noise)
	return tilted(in.copyR2, noise)
}

func crowdWithShock(_ *rand.Rand, in instance) []float64 { return tilted(in.copyR1, in.shock) }
func r2WithShock(_ *rand.Rand, in instance) []float64    { return tilted(in.copyR2, in.shock) }
func plainFrequency(_ *rand.Rand, in instance) []float64 { return in.frequency }
func oracle(_ *rand.Rand, in instance) []float64         { return in.truth }

// tipped is R2 updated by a tip that is the outcome with the given probability, and else a draw from R2.
func tipped(reliability float64) system {
	return func(random *rand.Rand, in instance) []float64 {
		tip := in.outcome
		if random.Float64() >= reliability {
			tip = choose(random, in.copyR2)
		}
		q := floats.ScaleTo(make([]float64, len(in.copyR2)), 1-reliability, in.copyR2)
		q[tip] += reliability
		return q
	}
}

// evaluate scores one system alone, so that no time goes on a leaderboard.
func (p panel) evaluate(ctx context.Context, random *rand.Rand, predict system) (pwm.System, error) {
	forecasts := make([]forecast.Forecast, len(p.instances))
	for i, in := range p.instances {
		q := in.question
		forecasts[i] = forecast.Forecast{
			ParticipantID: q.ParticipantID, Task: q.Task, Time: q.Time, Horizon: q.Horizon,
			Answers: q.Answers, Probabilities: predict(random, in), Model: "model", EvidenceTier: "L1",
		}
	}
	opts := pwm.DefaultOptions()
	opts.Seed, opts.Workers = random.Uint64(), 1
	result, err := pwm.Evaluate(ctx, forecasts, p.outcomes, opts)
	if err != nil {
		return pwm.System{}, err
	}
	return result.Systems[0], nil
}

func tilted(probabilities, logOdds []float64) []float64 {
	weights := make([]float64, len(probabilities))
	for k, p := range probabilities {
		weights[k] = p * math.Exp(logOdds[k])
	}
	return normalised(weights)
}

func normalised(weights []float64) []float64 {
	floats.Scale(1/floats.Sum(weights), weights)
	return weights
}

func choose(random *rand.Rand, probabilities []float64) int {
	u := random.Float64()
	for k, p := range probabilities {
		u -= p
		if u < 0 {
			return k
		}
	}
	return len(probabilities) - 1
}
