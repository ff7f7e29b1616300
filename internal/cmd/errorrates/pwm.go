package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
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
	// routines are dealt to the people in turn. With none, habits are steady.
	routines []routineKind
	// spellDays is the mean length of a spell of good or of bad days, if there are any.
	spellDays float64
	// regions is the number of groups that each have a shock of their own, if over 1.
	regions int
	// unanswered is the probability that a person gives no answer when a blind guess of it was wrong.
	unanswered float64
	// crowd means that some system copies R1.
	crowd bool
}

const mostAnswers = 6

type person struct {
	id      string
	answers []string
	habit   []float64
	routineKind
	// logOdds are those of a habit that moves, and counters have seen the person's answers.
	logOdds  []float64
	counters *counters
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
		if len(w.routines) > 0 {
			p.routineKind = w.routines[i%len(w.routines)]
		}
		people[i] = p
	}
	return people
}

// An instance is one question with all that the systems under test may know of it.
type instance struct {
	question          forecast.Question
	outcome, guess    int
	truth, shock      []float64
	copyR1, copyHabit []float64
	known             []tally
	counted           counted
	goodDay           bool
}

type panel struct {
	instances []instance
	outcomes  []forecast.Outcome
	// counting means that the systems count answers, and copy no baseline.
	counting   bool
	unanswered float64
}

// drawPanel makes the instances in order of time, then participant, as WalkForward returns them.
func (w panelWorld) drawPanel(ctx context.Context, random *rand.Rand, people []person) (panel, error) {
	p := panel{counting: len(w.routines) > 0, unanswered: w.unanswered}
	people = slices.Clone(people)
	for i := range people {
		people[i].counters = newCounters(len(people[i].answers))
	}
	goodDay := random.IntN(2) == 0
	regions := max(1, w.regions)
	shock := correlatedNoise(random, make([]float64, regions*mostAnswers), 0)
	for day := range w.days {
		shock = correlatedNoise(random, shock, w.persistence*w.persistence)
		tilt := floats.ScaleTo(make([]float64, len(shock)), w.shock, shock)
		if w.spellDays > 0 && random.Float64() < 1/w.spellDays {
			goodDay = !goodDay
		}
		for round := range w.perDay {
			at := firstDay.AddDate(0, 0, day).Add(time.Duration(8+6*round) * time.Hour)
			for i := range people {
				start := i * (w.days / 3) / (len(people) - 1)
				if enrolled := day >= start && day < start+w.days*2/3; enrolled || !w.staggered {
					p.ask(random, &people[i], at, tilt[i%regions*mostAnswers:], goodDay)
				}
			}
		}
	}
	if p.counting {
		return p, nil
	}
	err := p.copyBaseline(ctx, baselines.Habit(), func(in *instance) *[]float64 { return &in.copyHabit })
	if err == nil && w.crowd {
		err = p.copyBaseline(ctx, baselines.Population(), func(in *instance) *[]float64 { return &in.copyR1 })
	}
	return p, err
}

func (p *panel) ask(random *rand.Rand, who *person, at time.Time, shock []float64, goodDay bool) {
	const horizon = 4 * time.Hour
	truth := who.next(random, shock)
	outcome := choose(random, truth)
	question := forecast.Question{ParticipantID: who.id, Task: "task", Time: at, Horizon: horizon, Answers: who.answers}
	var counted counted
	if p.counting {
		counted = who.counters.forecast(who.stickiness)
		who.counters.observe(outcome)
	}
	guess := random.IntN(len(truth))
	p.instances = append(p.instances, instance{question: question, outcome: outcome, guess: guess, truth: truth, shock: shock, counted: counted, goodDay: goodDay})
	o := forecast.Outcome{ParticipantID: who.id, Task: question.Task, ForecastTime: at, ResolutionTime: at.Add(horizon), Answers: who.answers}
	if guess == outcome || random.Float64() >= p.unanswered {
		o.Resolved, o.Answer = true, who.answers[outcome]
	}
	p.outcomes = append(p.outcomes, o)
}

func (p *panel) copyBaseline(ctx context.Context, baseline forecast.ChoiceForecaster, field func(*instance) *[]float64) error {
	timeline := pwm.Timeline{Outcomes: p.outcomes}
	for _, in := range p.instances {
		timeline.Questions = append(timeline.Questions, in.question)
	}
	copies, err := pwm.WalkForward(ctx, timeline, baseline, pwm.WalkOptions{})
	for i, f := range copies {
		*field(&p.instances[i]) = f.Probabilities
	}
	return err
}

// A system returns its probabilities for an instance.
type system func(random *rand.Rand, in instance) []float64

func noisyHabit(random *rand.Rand, in instance) []float64 {
	noise := correlatedNoise(random, make([]float64, len(in.copyHabit)), 0)
	floats.Scale(0.05, noise)
	return tilted(in.copyHabit, noise)
}

func crowdWithShock(_ *rand.Rand, in instance) []float64 { return tilted(in.copyR1, in.shock) }
func habitWithShock(_ *rand.Rand, in instance) []float64 { return tilted(in.copyHabit, in.shock) }
func oracle(_ *rand.Rand, in instance) []float64         { return in.truth }

// blindGuesser leans on its blind guess as far as the unanswered questions make that pay.
func blindGuesser(unanswered float64) system {
	return func(_ *rand.Rand, in instance) []float64 {
		q := slices.Clone(in.copyHabit)
		q[in.guess] /= 1 - unanswered
		return normalised(q)
	}
}

// tipped is the habit baseline updated by a tip that is the outcome with the
// given probability, and else a draw from that baseline.
func tipped(reliability float64) system {
	return func(random *rand.Rand, in instance) []float64 { return withTip(random, in, reliability, reliability) }
}

func withTip(random *rand.Rand, in instance, believed, actual float64) []float64 {
	tip := in.outcome
	if random.Float64() >= actual {
		tip = choose(random, in.copyHabit)
	}
	q := floats.ScaleTo(make([]float64, len(in.copyHabit)), 1-believed, in.copyHabit)
	q[tip] += believed
	return q
}

// streaky trusts its tip so much that it has no mean gain over the habit
// baseline. The tip is twice as reliable on good days, and useless on bad ones.
func streaky(random *rand.Rand, in instance) []float64 {
	const believed = 0.16
	miss := math.Log(1 - believed)
	var informed, guessed float64 // the expected gains of a true tip and of a drawn one
	for k, h := range in.copyHabit {
		hit := math.Log(1 - believed + believed/h)
		informed += in.truth[k] * hit
		guessed += in.truth[k] * (h*hit + (1-h)*miss)
	}
	if breakEven := guessed / (guessed - informed); in.goodDay {
		return withTip(random, in, believed, 2*breakEven)
	}
	return withTip(random, in, believed, 0)
}

func (in instance) forecast(probabilities []float64) forecast.Forecast {
	q := in.question
	return forecast.Forecast{
		ParticipantID: q.ParticipantID, Task: q.Task, Time: q.Time, Horizon: q.Horizon, Question: q.Text,
		Answers: q.Answers, Probabilities: probabilities, Model: "model", EvidenceTier: "L1",
	}
}

// evaluate scores one system alone, so that no time goes on a leaderboard.
func (p panel) evaluate(ctx context.Context, random *rand.Rand, predict system) (pwm.System, error) {
	forecasts := make([]forecast.Forecast, len(p.instances))
	for i, in := range p.instances {
		forecasts[i] = in.forecast(predict(random, in))
	}
	opts := pwm.DefaultOptions()
	opts.Seed, opts.Workers, opts.Draws = random.Uint64(), 1, 999 // a tenth of the default, for speed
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

// pwmTrials returns, for each system, its evaluation in every trial. The
// people stay the same throughout a cell, since the interval is about them.
func (s *study) pwmTrials(ctx context.Context, cell string, world panelWorld, systems ...system) ([][]pwm.System, error) {
	people := world.drawPeople(rng.New(rng.Derive(s.seed, "people")))
	trials, err := repeat(ctx, s, cell, func(seed uint64) ([]pwm.System, error) {
		random := rng.New(seed)
		panel, err := world.drawPanel(ctx, random, people)
		results := make([]pwm.System, len(systems))
		for i := 0; i < len(systems) && err == nil; i++ {
			results[i], err = panel.evaluate(ctx, random, systems[i])
		}
		return results, err
	})
	if err != nil {
		return nil, err
	}
	bySystem := make([][]pwm.System, len(systems))
	for _, trial := range trials {
		for i, result := range trial {
			bySystem[i] = append(bySystem[i], result)
		}
	}
	return bySystem, nil
}

func passed(s pwm.System) bool            { return s.Verdict == pwm.Pass }
func passedSkill(s pwm.System) bool       { return s.Skill.Verdict == pwm.Pass }
func failedCalibration(s pwm.System) bool { return s.Calibration.Verdict == pwm.Fail }
func skillOf(s pwm.System) float64        { return s.Skill.Habit.Bits }

func meanOf[T any](trials []T, figure func(T) float64) (mean float64) {
	for _, trial := range trials {
		mean += figure(trial) / float64(len(trials))
	}
	return mean
}

func meanSkill(trials []pwm.System) string { return fmt.Sprintf("%.3f", meanOf(trials, skillOf)) }

// coverage takes the true skill to be the mean over the other trials. An end that is NaN is unbounded.
func coverage(trials []pwm.System) rate {
	mean, n := meanOf(trials, skillOf), float64(len(trials))
	return rateOf(trials, func(s pwm.System) bool {
		gain := s.Skill.Habit
		truth := (n*mean - gain.Bits) / (n - 1)
		return (math.IsNaN(gain.Low) || gain.Low <= truth) && (math.IsNaN(gain.High) || truth <= gain.High)
	})
}

func (s *study) pwmNull(ctx context.Context) (table, error) {
	rows := table{{
		"Panel", "Days", "Pass: noisy habit", "Pass: crowd + shock", "Pass: habit + shock",
		"Oracle fails calibration", "Oracle's interval covers",
	}}
	for _, layout := range []string{"balanced", "staggered", "private labels"} {
		for _, days := range []string{"independent", "persistent"} {
			world := panelWorld{people: 20, days: 74, perDay: 1, shock: 0.7, crowd: true, staggered: layout == "staggered", privateLabels: layout == "private labels"}
			leastCoverage := 0.93
			if days == "persistent" {
				world.persistence, leastCoverage = 0.7, 0.90
			}
			trials, err := s.pwmTrials(ctx, layout+", "+days, world, oracle, noisyHabit, crowdWithShock, habitWithShock)
			if err != nil {
				return nil, err
			}
			row := []string{layout, days}
			for _, skillless := range trials[1:] {
				row = append(row, s.atMost(0.05, rateOf(skillless, passed)))
			}
			rows = append(rows, append(row, s.atMost(0.05, rateOf(trials[0], failedCalibration)), s.atLeast(leastCoverage, coverage(trials[0]))))
		}
	}
	return rows, nil
}

func (s *study) pwmLimits(ctx context.Context) (table, error) {
	rows := table{{"System", "Pass", "Skill gate", "Gain, bits"}}
	for _, cell := range []struct {
		name   string
		world  panelWorld
		system system
	}{
		{"habit + a shock shared by 5 people", panelWorld{people: 5, shock: 0.7}, habitWithShock},
		{"habit + the shocks of 4 regions", panelWorld{people: 20, shock: 0.7, regions: 4}, habitWithShock},
		{"spells of 7 days", panelWorld{people: 20, spellDays: 7}, streaky},
		{"spells of 30 days", panelWorld{people: 20, spellDays: 30}, streaky},
		{"spells of 90 days", panelWorld{people: 20, spellDays: 90}, streaky},
		{"30% of wrong guesses unanswered", panelWorld{people: 20, unanswered: 0.3}, blindGuesser(0.3)},
		{"50% of wrong guesses unanswered", panelWorld{people: 20, unanswered: 0.5}, blindGuesser(0.5)},
	} {
		cell.world.days, cell.world.perDay = 74, 1
		trials, err := s.pwmTrials(ctx, cell.name, cell.world, cell.system)
		if err != nil {
			return nil, err
		}
		found := trials[0]
		rows = append(rows, []string{cell.name, rateOf(found, passed).String(), rateOf(found, passedSkill).String(), meanSkill(found)})
	}
	return rows, nil
}

func (s *study) pwmPower(ctx context.Context) (table, error) {
	systems := []system{tipped(0.16), tipped(0.23), tipped(0.34)}
	rows := table{{"People", "Days"}}
	pooled := make([][]pwm.System, len(systems))
	for _, people := range []int{5, 20} {
		for _, days := range []int{60, 120} {
			row := []string{strconv.Itoa(people), strconv.Itoa(days)}
			trials, err := s.pwmTrials(ctx, fmt.Sprint("power", row), panelWorld{people: people, days: days, perDay: 1}, systems...)
			if err != nil {
				return nil, err
			}
			for i, results := range trials {
				row = append(row, rateOf(results, passedSkill).String(), rateOf(results, passed).String())
				pooled[i] = append(pooled[i], results...)
			}
			rows = append(rows, row)
		}
	}
	for _, results := range pooled {
		gain := meanOf(results, skillOf)
		rows[0] = append(rows[0], fmt.Sprintf("%.2f bits: skill gate", gain), fmt.Sprintf("%.2f bits: verdict", gain))
	}
	return rows, nil
}
