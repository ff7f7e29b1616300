package main

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/pwm"
)

// A moment is what the records say of a question before it is answered.
type moment struct {
	day, hour, question int
	// past has the person's answers so far, and others the other people's to this question the day before.
	past, others []int
	otherTask    int
	// choice picks the person's own partner, lag or cycle.
	choice int
}

// A cue is something that an answer can depend on.
type cue func(moment) int

func noCue(moment) int         { return 0 }
func byQuestion(m moment) int  { return m.question }
func byHour(m moment) int      { return m.hour }
func byWeekday(m moment) int   { return m.day % 7 }
func byShift(m moment) int     { return m.day % 5 }
func byOtherTask(m moment) int { return m.otherTask }
func byPartner(m moment) int   { return m.others[m.choice] }
func byOwnLag(m moment) int    { return answersAgo(1 + m.choice)(m) }
func byOwnCycle(m moment) int  { return m.day % (3 + m.choice) }
func both(a, b cue) cue        { return func(m moment) int { return 100*a(m) + b(m) } }
func answersAgo(questions int) cue {
	return func(m moment) int {
		if len(m.past) < questions {
			return -1
		}
		return m.past[len(m.past)-questions]
	}
}

// A cueWorld has people whose log odds are a habit plus an effect of each cue. The
// counters know which cues matter, and learn everything else from past answers.
type cueWorld struct {
	name string
	cues []cue
	// own and common are the standard deviations of the effects that each person has, and that all share.
	own, common float64
	// alike people have one habit.
	alike bool
	// repeat is the answer that a person gives again half of the time, if it is set.
	repeat cue
	// perDay questions are asked, 0 meaning 1. If mixed, they come in random order at random hours.
	perDay int
	mixed  bool
	// pilot has 5 people for 30 days after 14 of history, in place of 20 for 74.
	pilot bool
	// twoTasks records the other task, which is answered just before.
	twoTasks bool
	// renamed answers get a new label on day 40. If shown, those were on offer once before, on the first day.
	renamed int
	shown   bool
	// choices is how many partners, lags or cycles there are. The counter is not told which is a person's.
	choices int
	// open means that the baselines do not cover the world, so it has no bound.
	open bool
}

const cueAnswers = 4

type perAnswer [cueAnswers]float64

// A tally is what a counter knows at one question.
type tally struct {
	// inCue and crowd have the person's and everyone's counts for each cue.
	all          perAnswer
	inCue, crowd []perAnswer
	repeat       int
}

// A cueTable is kept by person, cue and value. The person −1 is everyone.
type cueTable map[[3]int]perAnswer

func (t cueTable) effect(random *rand.Rand, key [3]int, deviation float64) []float64 {
	effect, drawn := t[key]
	if !drawn {
		for k := range effect {
			effect[k] = deviation * random.NormFloat64()
		}
		t[key] = effect
	}
	return effect[:]
}

func (t cueTable) count(key [3]int, answer int) {
	counts := t[key]
	counts[answer]++
	t[key] = counts
}

// A cuePanel is one study of a cueWorld.
type cuePanel struct {
	cueWorld
	panel
	random          *rand.Rand
	effects, counts cueTable
	// yesterday has the counts before today, since people are asked one after another.
	yesterday cueTable
	past      [][]int
}

func (w cueWorld) draw(random *rand.Rand) panel {
	people, days := 20, 74
	if w.pilot {
		people, days = pilotPeople, 14+pilotDays
	}
	p := cuePanel{cueWorld: w, random: random, effects: cueTable{}, counts: cueTable{}, past: make([][]int, people)}
	choices, perDay := random.Perm(people*max(1, w.choices)), max(1, w.perDay)
	for day := range days {
		p.yesterday = maps.Clone(p.counts)
		for who := range people {
			questions, hours := []int{0, 1, 2, 3}, []int{8, 11, 14, 17}
			if w.mixed {
				questions, hours = random.Perm(w.perDay), random.Perm(12)[:w.perDay]
				slices.Sort(hours)
			}
			for i := range perDay {
				last := slices.Repeat([]int{-1}, people)
				for other := 0; other < people && day > 0; other++ {
					last[other] = p.past[other][(day-1)*perDay+i]
				}
				p.ask(who, moment{
					day: day, hour: hours[i], question: questions[i], past: p.past[who], others: slices.Delete(last, who, who+1),
					otherTask: random.IntN(cueAnswers), choice: choices[who] / people,
				})
			}
		}
	}
	return p.panel
}

const everyone, habit = -1, -1

func (p *cuePanel) ask(who int, m moment) {
	owner := who
	if p.alike {
		owner = everyone
	}
	logOdds := slices.Clone(p.effects.effect(p.random, [3]int{owner, habit}, 1))
	for c, cue := range p.cues {
		floats.Add(logOdds, p.effects.effect(p.random, [3]int{who, c, cue(m)}, p.own))
		floats.Add(logOdds, p.effects.effect(p.random, [3]int{everyone, c, cue(m)}, p.common))
	}
	outcome := choose(p.random, sticking(tilted(evenOdds[:], logOdds), p.repeated(m), 0.5))
	known := make([]tally, max(1, p.choices))
	for m.choice = range known {
		known[m.choice] = p.tally(who, m, outcome)
	}
	p.record(who, m, known, outcome)
	p.past[who] = append(p.past[who], outcome)
	p.counts.count([3]int{who, habit}, outcome)
}

func (w cueWorld) repeated(m moment) int {
	if w.repeat == nil {
		return -1
	}
	return w.repeat(m)
}

// tally returns the counts for the moment's choice, and then adds the outcome to them.
func (p *cuePanel) tally(who int, m moment, outcome int) tally {
	known := tally{all: p.counts[[3]int{who, habit}], repeat: p.repeated(m)}
	for c, cue := range p.cues {
		c += m.choice * len(p.cues)
		own, common := [3]int{who, c, cue(m)}, [3]int{everyone, c, cue(m)}
		known.inCue = append(known.inCue, p.counts[own])
		known.crowd = append(known.crowd, p.yesterday[common])
		p.counts.count(own, outcome)
		p.counts.count(common, outcome)
	}
	return known
}

var (
	evenOdds      = perAnswer{0.25, 0.25, 0.25, 0.25}
	firstLabels   = []string{"a", "b", "c", "d"}
	secondLabels  = []string{"w", "x", "y", "z"}
	questionTexts = []string{"What first?", "What most?", "What last?", "What least?"}
)

func (p *cuePanel) record(who int, m moment, known []tally, outcome int) {
	labels := firstLabels
	if m.day >= 40 || m.day == 0 && p.shown {
		labels = slices.Concat(secondLabels[:p.renamed], firstLabels[p.renamed:])
	}
	at := firstDay.AddDate(0, 0, m.day).Add(time.Duration(m.hour) * time.Hour)
	o := forecast.Outcome{
		ParticipantID: fmt.Sprint("p", who), Task: "task", ForecastTime: at, ResolutionTime: at.Add(time.Hour),
		Resolved: true, Answer: labels[outcome], Answers: labels,
	}
	p.outcomes = append(p.outcomes, o)
	if !p.pilot || m.day >= 14 {
		question := forecast.Question{ParticipantID: o.ParticipantID, Task: o.Task, Time: at, Horizon: time.Hour, Text: questionTexts[m.question], Answers: labels}
		p.instances = append(p.instances, instance{question: question, outcome: outcome, known: known})
	}
	if p.twoTasks {
		o.Task, o.ForecastTime, o.ResolutionTime, o.Answer = "other", at.Add(-time.Hour), at, labels[m.otherTask]
		p.outcomes = append(p.outcomes, o)
	}
}

// shrunk is (counts + a·prior)/(Σcounts + a), with a = strength·K.
func shrunk(counts, prior perAnswer, strength float64) (q perAnswer) {
	a := strength * cueAnswers
	total := floats.Sum(counts[:]) + a
	for k := range q {
		q[k] = (counts[k] + a*prior[k]) / total
	}
	return q
}

// A counter shrinks each cue's counts to even odds, the person's frequencies or the
// crowd's in that cue. With several cues, it multiplies their ratios to the frequencies.
type counter struct {
	prior    int
	strength float64
}

func (c counter) predict(known tally) []float64 {
	frequencies := shrunk(known.all, evenOdds, 1)
	q := frequencies
	for i, counts := range known.inCue {
		prior := [...]perAnswer{evenOdds, frequencies, shrunk(known.crowd[i], evenOdds, 1)}[c.prior]
		for k, e := range shrunk(counts, prior, c.strength) {
			q[k] *= e / frequencies[k]
		}
	}
	return sticking(normalised(q[:]), known.repeat, 0.5)
}

// walk weighs each person's choices by Bayes' rule. Its fit is the log score after the first fifth of the study.
func (c counter) walk(instances []instance) (forecasts [][]float64, fit float64) {
	posteriors := map[string][]float64{}
	for i, in := range instances {
		weights, q := posteriors[in.question.ParticipantID], make([]float64, cueAnswers)
		if weights == nil {
			weights = normalised(slices.Repeat([]float64{1}, len(in.known)))
		}
		for choice, known := range in.known {
			e := c.predict(known)
			floats.AddScaled(q, weights[choice], e)
			weights[choice] *= e[in.outcome]
		}
		posteriors[in.question.ParticipantID] = normalised(weights)
		forecasts = append(forecasts, q)
		if i >= len(instances)/5 {
			fit += math.Log(q[in.outcome])
		}
	}
	return forecasts, fit
}

// bestCounter is chosen with hindsight. It must be asked about the instances in order.
func bestCounter(p panel) system {
	var best [][]float64
	bestFit := math.Inf(-1)
	for prior := range 3 {
		for _, strength := range []float64{0.1, 0.25, 0.5, 1, 3, 50} {
			if forecasts, fit := (counter{prior, strength}).walk(p.instances); fit > bestFit {
				best, bestFit = forecasts, fit
			}
		}
	}
	return func(*rand.Rand, instance) (next []float64) {
		next, best = best[0], best[1:]
		return next
	}
}

var cueWorlds = []cueWorld{
	{name: "question, in the pilot", cues: []cue{byQuestion}, own: 1.5, perDay: 4, pilot: true},
	{name: "question, in random order", cues: []cue{byQuestion}, own: 1.5, perDay: 3, mixed: true},
	{name: "question, among people who are alike", cues: []cue{byQuestion}, own: 0.3, common: 1, alike: true, perDay: 3, mixed: true},
	{name: "question, with yesterday's answer to it", cues: []cue{byQuestion}, own: 1, repeat: answersAgo(2), perDay: 2},
	{name: "time of day", cues: []cue{byHour}, own: 1, perDay: 3, mixed: true},
	{name: "weekday", cues: []cue{byWeekday}, own: 1.5},
	{name: "hour with weekday", cues: []cue{both(byHour, byWeekday)}, own: 1.5, perDay: 2},
	{name: "hour plus weekday", cues: []cue{byHour, byWeekday}, own: 1, perDay: 3},
	{name: "last answer", cues: []cue{answersAgo(1)}, own: 1.5},
	{name: "last two answers", cues: []cue{both(answersAgo(1), answersAgo(2))}, own: 1.5},
	{name: "repeating the answer of 2 days ago", cues: []cue{noCue}, repeat: answersAgo(2)},
	{name: "repeating the answer of 7 days ago", cues: []cue{noCue}, repeat: answersAgo(7)},
	{name: "a 5-day cycle", cues: []cue{byShift}, own: 1.5},
	{name: "the answer of 3 days ago", cues: []cue{answersAgo(3)}, own: 1.5},
	{name: "another task", cues: []cue{byOtherTask}, own: 1.5, twoTasks: true},
	{name: "nothing, with extreme habits", cues: []cue{noCue}, own: 4},
	{name: "nothing, among people who are alike", cues: []cue{noCue}, own: 0.3, alike: true},
	{name: "nothing, with one answer renamed", cues: []cue{noCue}, renamed: 1},
	{name: "nothing, with all renamed", cues: []cue{noCue}, renamed: 4},
	{name: "nothing, with all renamed to labels shown once", cues: []cue{noCue}, renamed: 4, shown: true},
	{name: "repeating the answer of 28 days ago", repeat: answersAgo(28)},
	{name: "repeating the third last of four answers a day", repeat: answersAgo(3), perDay: 4},
	{name: "repeating at a lag of the person's own", repeat: byOwnLag, choices: 7},
	{name: "the answer at a lag of the person's own", cues: []cue{byOwnLag}, own: 1.5, choices: 7},
	{name: "question with weekday", cues: []cue{both(byQuestion, byWeekday)}, own: 1.5, perDay: 3, mixed: true},
	{name: "last three answers", cues: []cue{both(both(answersAgo(1), answersAgo(2)), answersAgo(3))}, own: 2, perDay: 2},
	{name: "a partner's answer", cues: []cue{byPartner}, own: 1.5, choices: 19},
	{name: "a partner's answer, in the pilot", cues: []cue{byPartner}, own: 1.5, choices: 4, perDay: 4, pilot: true},
	{name: "repeating a partner's answer", repeat: byPartner, choices: 19},
	{name: "a cycle of the person's own", cues: []cue{byOwnCycle}, own: 1.5, choices: 6, open: true},
	{name: "a partner's answer, with stickiness", cues: []cue{byPartner}, own: 1.5, repeat: answersAgo(1), choices: 19, open: true},
	{name: "question with weekday and last answer", cues: []cue{both(both(byQuestion, byWeekday), answersAgo(1))}, own: 2, perDay: 3, mixed: true, open: true},
}

func (s *study) pwmCounters(ctx context.Context) (table, error) {
	rows := table{{"Answers depend on", "Pass", "Gain over R2, bits", "Over the habit baseline"}}
	for _, world := range cueWorlds {
		trials, err := repeat(ctx, s, "counters, "+world.name, func(seed uint64) (pwm.System, error) {
			random := rng.New(seed)
			p := world.draw(random)
			return p.evaluate(ctx, random, bestCounter(p))
		})
		if err != nil {
			return nil, err
		}
		passes := rateOf(trials, passed).String()
		if !world.open {
			passes = s.atMost(0.05, rateOf(trials, passed))
		}
		rows = append(rows, []string{
			world.name, passes, fmt.Sprintf("%.3f", meanOf(trials, func(s pwm.System) float64 { return s.Skill.R2.Bits })), meanSkill(trials),
		})
	}
	return rows, nil
}
