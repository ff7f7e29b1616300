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
	// past has the person's answers so far, and partner another person's of the day before.
	past               []int
	otherTask, partner int
}

// A cue is something that an answer can depend on.
type cue func(moment) int

func noCue(moment) int         { return 0 }
func byQuestion(m moment) int  { return m.question }
func byHour(m moment) int      { return m.hour }
func byWeekday(m moment) int   { return m.day % 7 }
func byShift(m moment) int     { return m.day % 5 }
func byOtherTask(m moment) int { return m.otherTask }
func byPartner(m moment) int   { return m.partner }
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
	for day := range days {
		p.yesterday = maps.Clone(p.counts)
		for who := range people {
			questions, hours := []int{0, 1, 2, 3}, []int{8, 11, 14, 17}
			if w.mixed {
				questions, hours = random.Perm(w.perDay), random.Perm(12)[:w.perDay]
				slices.Sort(hours)
			}
			for i := range max(1, w.perDay) {
				m := moment{day: day, hour: hours[i], question: questions[i], past: p.past[who], otherTask: random.IntN(cueAnswers)}
				if day > 0 {
					m.partner = p.past[(who+1)%people][day-1]
				}
				p.ask(who, m)
			}
		}
	}
	return p.panel
}

func (p *cuePanel) ask(who int, m moment) {
	const everyone, habit = -1, -1
	owner := who
	if p.alike {
		owner = everyone
	}
	logOdds := slices.Clone(p.effects.effect(p.random, [3]int{owner, habit}, 1))
	known := tally{all: p.counts[[3]int{who, habit}], repeat: -1}
	for c, cue := range p.cues {
		own, common := [3]int{who, c, cue(m)}, [3]int{everyone, c, cue(m)}
		floats.Add(logOdds, p.effects.effect(p.random, own, p.own))
		floats.Add(logOdds, p.effects.effect(p.random, common, p.common))
		known.inCue = append(known.inCue, p.counts[own])
		known.crowd = append(known.crowd, p.yesterday[common])
	}
	if p.repeat != nil {
		known.repeat = p.repeat(m)
	}
	outcome := choose(p.random, sticking(tilted(evenOdds[:], logOdds), known.repeat, 0.5))
	p.record(who, m, known, outcome)
	p.past[who] = append(p.past[who], outcome)
	p.counts.count([3]int{who, habit}, outcome)
	for c, cue := range p.cues {
		p.counts.count([3]int{who, c, cue(m)}, outcome)
		p.counts.count([3]int{everyone, c, cue(m)}, outcome)
	}
}

var (
	evenOdds      = perAnswer{0.25, 0.25, 0.25, 0.25}
	firstLabels   = []string{"a", "b", "c", "d"}
	secondLabels  = []string{"w", "x", "y", "z"}
	questionTexts = []string{"What first?", "What most?", "What last?", "What least?"}
)

func (p *cuePanel) record(who int, m moment, known tally, outcome int) {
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
	prior                int
	strength, stickiness float64
}

func (c counter) predict(_ *rand.Rand, in instance) []float64 {
	frequencies := shrunk(in.known.all, evenOdds, 1)
	q := frequencies
	for i, counts := range in.known.inCue {
		prior := [...]perAnswer{evenOdds, frequencies, shrunk(in.known.crowd[i], evenOdds, 1)}[c.prior]
		for k, e := range shrunk(counts, prior, c.strength) {
			q[k] *= e / frequencies[k]
		}
	}
	return sticking(normalised(q[:]), in.known.repeat, c.stickiness)
}

// bestCounter is chosen with hindsight, by its log score after the first fifth of the study.
func bestCounter(p panel) counter {
	best, bestFit := counter{}, math.Inf(-1)
	for prior := range 3 {
		for _, strength := range []float64{0.1, 0.25, 0.5, 1, 3, 50} {
			c, fit := counter{prior, strength, 0.5}, 0.0
			for _, in := range p.instances[len(p.instances)/5:] {
				fit += math.Log(c.predict(nil, in)[in.outcome])
			}
			if fit > bestFit {
				best, bestFit = c, fit
			}
		}
	}
	return best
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
	{name: "a partner's last answer", cues: []cue{byPartner}, own: 1.5, open: true},
}

func (s *study) pwmCounters(ctx context.Context) (table, error) {
	rows := table{{"Answers depend on", "Pass", "Gain over R2, bits", "Over the habit baseline", "Margin"}}
	for _, world := range cueWorlds {
		trials, err := repeat(ctx, s, "counters, "+world.name, func(seed uint64) (pwm.System, error) {
			random := rng.New(seed)
			p := world.draw(random)
			return p.evaluate(ctx, random, bestCounter(p).predict)
		})
		if err != nil {
			return nil, err
		}
		passes := rateOf(trials, passed).String()
		if !world.open {
			passes = s.atMost(0.05, rateOf(trials, passed))
		}
		rows = append(rows, []string{
			world.name, passes, meanBits(trials, func(s pwm.Skill) float64 { return s.R2.Bits }),
			meanBits(trials, func(s pwm.Skill) float64 { return s.Habit.Bits }), meanBits(trials, func(s pwm.Skill) float64 { return s.MarginBits }),
		})
	}
	return rows, nil
}

func meanBits(trials []pwm.System, figure func(pwm.Skill) float64) string {
	var sum float64
	for _, trial := range trials {
		sum += figure(trial.Skill)
	}
	return fmt.Sprintf("%.3f", sum/float64(len(trials)))
}
