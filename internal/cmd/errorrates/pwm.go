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

func passed(s pwm.System) bool             { return s.Verdict == pwm.Pass }
func passedSkill(s pwm.System) bool        { return s.Skill.Verdict == pwm.Pass }
func failedCalibration(s pwm.System) bool  { return s.Calibration.Verdict == pwm.Fail }
func warnedOfSharedPart(s pwm.System) bool { return hasWarning(s.Warnings, "shared_skill") }
func warnedUnmeasured(s pwm.System) bool   { return hasWarning(s.Warnings, "shared_skill_unmeasured") }

func meanSkill(trials []pwm.System) float64 {
	var sum float64
	for _, trial := range trials {
		sum += trial.Skill.R2.Bits
	}
	return sum / float64(len(trials))
}

// coverage takes the true skill to be the mean over the other trials. An end that is NaN is unbounded.
func coverage(trials []pwm.System) rate {
	mean, n := meanSkill(trials), float64(len(trials))
	return rateOf(trials, func(s pwm.System) bool {
		gain := s.Skill.R2
		truth := (n*mean - gain.Bits) / (n - 1)
		return (math.IsNaN(gain.Low) || gain.Low <= truth) && (math.IsNaN(gain.High) || truth <= gain.High)
	})
}

// eachPanel adds a row for each layout of the panel and each kind of day.
func (s *study) eachPanel(ctx context.Context, header []string, systems []system, describe func(panelWorld, [][]pwm.System) []string) (table, error) {
	rows := table{append([]string{"Panel", "Days"}, header...)}
	for _, layout := range []string{"balanced", "staggered", "private labels"} {
		for _, days := range []string{"independent", "persistent"} {
			world := panelWorld{people: 20, days: 74, perDay: 1, shock: 0.7, staggered: layout == "staggered", privateLabels: layout == "private labels"}
			if days == "persistent" {
				world.persistence = 0.7
			}
			trials, err := s.pwmTrials(ctx, layout+", "+days, world, systems...)
			if err != nil {
				return nil, err
			}
			rows = append(rows, append([]string{layout, days}, describe(world, trials)...))
		}
	}
	return rows, nil
}

func (s *study) pwmNull(ctx context.Context) (table, error) {
	header := []string{"Pass: copy of R1", "Pass: noisy R2", "Pass: crowd + shock", "Oracle fails calibration", "Oracle's interval covers"}
	return s.eachPanel(ctx, header, []system{copyOfR1, noisyR2, crowdWithShock, oracle}, func(world panelWorld, trials [][]pwm.System) (row []string) {
		for _, skillless := range trials[:3] {
			row = append(row, s.atMost(0.05, rateOf(skillless, passed)))
		}
		leastCoverage := 0.93
		if world.persistence > 0 {
			leastCoverage = 0.90
		}
		return append(row, s.atMost(0.05, rateOf(trials[3], failedCalibration)), s.atLeast(leastCoverage, coverage(trials[3])))
	})
}

func (s *study) pwmLimits(ctx context.Context) (table, error) {
	header := []string{"Pass: R2 + shock", "Warned: shared part", "Warned: not measurable", "Pass and no warning", "Pass: plain frequency", "Its gain, bits"}
	return s.eachPanel(ctx, header, []system{r2WithShock, plainFrequency}, func(_ panelWorld, trials [][]pwm.System) []string {
		shocked, counted := trials[0], trials[1]
		unwarned := func(s pwm.System) bool { return passed(s) && !warnedOfSharedPart(s) && !warnedUnmeasured(s) }
		return []string{
			rateOf(shocked, passed).String(), rateOf(shocked, warnedOfSharedPart).String(), rateOf(shocked, warnedUnmeasured).String(),
			rateOf(shocked, unwarned).String(), rateOf(counted, passed).String(), fmt.Sprintf("%.3f", meanSkill(counted)),
		}
	})
}

func (s *study) pwmPower(ctx context.Context) (table, error) {
	systems := []system{tipped(0.10), tipped(0.16), tipped(0.23)}
	rows := table{{"People", "Days"}}
	pooled := make([][]pwm.System, len(systems))
	for _, people := range []int{5, 20, 50} {
		for _, days := range []int{30, 60, 120} {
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
		gain := meanSkill(results)
		rows[0] = append(rows[0], fmt.Sprintf("%.2f bits: skill gate", gain), fmt.Sprintf("%.2f bits: verdict", gain))
	}
	return rows, nil
}
