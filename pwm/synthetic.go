package pwm

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/routine"
	"github.com/holdout/holdout/pwm/internal/protocol"
)

// SyntheticOptions configure [SyntheticPanel]. The zero value is the default.
type SyntheticOptions struct {
	// People is the size of the panel; 0 means 40.
	People int
	// Days is how long each person takes part; 0 means 60.
	Days int
	// PerDay is the number of evenly spaced questions a day, at most 24; 0 means 2.
	// Each is resolved when the next is asked.
	PerDay int
	// Start is the time of the first question; zero means 5 January 2026, 00:00 UTC.
	Start time.Time
	// StaggerDays is how much later the last person enters than the first.
	StaggerDays int
	// PrivateLabels gives each person 3 to 6 answers that no one else has.
	// Otherwise everyone has the same 4.
	PrivateLabels bool
	// Signal is the standard deviation of a plan's log-odds; 0 means 1.
	Signal float64
	// Shock is the standard deviation of log-odds that everyone shares for a day.
	Shock float64
	Seed  uint64
}

// A Panel is a made-up study with the forecasts of two systems.
//
// Each item of its evidence holds log-odds, separated by spaces, for the answers
// in their order. An outcome is drawn from the sum of the latest of each kind:
// "popularity" and "shock" (tier L0, about everyone), a person's lasting "habit"
// (L1), and their "plan" for the question (L2).
type Panel struct {
	Timeline
	// Forecasts has two for each question, in their order. The first is by
	// "personal" (L2), which states the true probabilities, and the second by
	// "crowd" (L0), which knows only the evidence about everyone.
	Forecasts []forecast.Forecast
}

// SyntheticPanel makes a panel for trying out a pipeline. At the default size
// the personal system passes, and the crowd system fails. Synthetic data proves
// nothing about a model, and a result says so.
func SyntheticPanel(opts SyntheticOptions) (*Panel, error) {
	opts.People = cmp.Or(opts.People, 40)
	opts.Days = cmp.Or(opts.Days, 60)
	opts.PerDay = cmp.Or(opts.PerDay, 2)
	opts.Signal = cmp.Or(opts.Signal, 1)
	if opts.Start.IsZero() {
		opts.Start = time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)
	}
	if err := opts.check(); err != nil {
		return nil, err
	}
	g := newPanelMaker(opts)
	for day := range opts.Days + opts.StaggerDays {
		g.addDay(day)
	}
	return &g.panel, nil
}

func (o SyntheticOptions) check() error {
	switch {
	case min(o.People, o.Days, o.StaggerDays) < 0 || max(o.Days, o.StaggerDays) > centuryDays:
		return invalid.Errorf("People, Days and StaggerDays are %d, %d and %d: "+
			"none may be negative, nor a number of days over 36500", o.People, o.Days, o.StaggerDays)
	case o.PerDay < 0 || o.PerDay > 24:
		return invalid.Errorf("PerDay is %d: it must lie between 1 and 24", o.PerDay)
	case float64(o.People)*float64(o.Days)*float64(o.PerDay) > 1e7:
		return invalid.Errorf("%d people × %d days × %d a day is over 10 million questions: ask for fewer", o.People, o.Days, o.PerDay)
	case !(o.Signal >= 0 && o.Signal <= 10 && o.Shock >= 0 && o.Shock <= 10):
		return invalid.Errorf("Signal and Shock are %v and %v: each must lie between 0 and 10", o.Signal, o.Shock)
	}
	if err := routine.CheckTime(o.Start); err != nil {
		return err
	}
	return routine.CheckTime(o.Start.AddDate(0, 0, o.Days+o.StaggerDays))
}

type panelMaker struct {
	SyntheticOptions
	panel      Panel
	random     *rand.Rand
	popularity []float64
	shock      []float64
	people     []syntheticPerson
}

type syntheticPerson struct {
	id      string
	random  *rand.Rand
	entry   int
	answers []string
	habit   []float64
}

func newPanelMaker(opts SyntheticOptions) *panelMaker {
	g := &panelMaker{SyntheticOptions: opts, random: rng.New(rng.Derive(opts.Seed, "synthetic panel"))}
	g.popularity = []float64{0.6, 0.3, 0, -0.3, -0.4, -0.5}
	if !opts.PrivateLabels {
		g.popularity = g.popularity[:4]
	}
	g.addEvidence("", opts.Start, "L0", "popularity", g.popularity)
	for i := range opts.People {
		id := fmt.Sprintf("P%03d", i+1)
		person := syntheticPerson{
			id: id, random: rng.New(rng.Derive(opts.Seed, "synthetic person", id)), entry: i * opts.StaggerDays / max(1, opts.People-1),
			answers: []string{"work", "family", "leisure", "errands"},
		}
		if opts.PrivateLabels {
			person.answers = make([]string, 3+person.random.IntN(4))
			for k := range person.answers {
				person.answers[k] = fmt.Sprintf("project-%d%c", i+1, 'a'+k)
			}
		}
		person.habit = drawLogOdds(person.random, len(person.answers), 1)
		g.addEvidence(id, opts.Start, "L1", "habit", person.habit)
		g.people = append(g.people, person)
	}
	return g
}

// drawLogOdds rounds its draws, so that the evidence states them exactly.
func drawLogOdds(random *rand.Rand, size int, deviation float64) []float64 {
	logOdds := make([]float64, size)
	for k := range logOdds {
		logOdds[k] = math.Round(deviation*random.NormFloat64()*1000) / 1000
	}
	return logOdds
}

func (g *panelMaker) addEvidence(participant string, at time.Time, tier, kind string, logOdds []float64) {
	content := make([]byte, 0, 64)
	for _, x := range logOdds {
		content = strconv.AppendFloat(append(content, ' '), x, 'f', -1, 64)
	}
	g.panel.Evidence = append(g.panel.Evidence, forecast.Evidence{ParticipantID: participant, Time: at, Tier: tier, Kind: kind, Content: string(content[1:])})
}

func (g *panelMaker) addDay(day int) {
	start := g.Start.Add(time.Duration(day) * 24 * time.Hour)
	g.shock = drawLogOdds(g.random, len(g.popularity), g.Shock)
	if g.Shock > 0 {
		g.addEvidence("", start, "L0", "shock", g.shock)
	}
	horizon := (24 * time.Hour / time.Duration(g.PerDay)).Truncate(time.Minute)
	for turn := range g.PerDay {
		for i := range g.people {
			if person := &g.people[i]; day >= person.entry && day < person.entry+g.Days {
				g.addQuestion(person, start.Add(time.Duration(turn)*horizon), horizon)
			}
		}
	}
}

func (g *panelMaker) addQuestion(person *syntheticPerson, at time.Time, horizon time.Duration) {
	const task, text = "attention", "Which of these will get the most attention?"
	plan := drawLogOdds(person.random, len(person.answers), g.Signal)
	g.addEvidence(person.id, at, "L2", "plan", plan)
	truth := softmax(len(plan), g.popularity, g.shock, person.habit, plan)
	question := forecast.Question{ParticipantID: person.id, Task: task, Time: at, Horizon: horizon, Text: text, Answers: slices.Clone(person.answers)}
	g.panel.Questions = append(g.panel.Questions, question)
	g.panel.Outcomes = append(g.panel.Outcomes, forecast.Outcome{
		ParticipantID: person.id, Task: task, ForecastTime: at, ResolutionTime: at.Add(horizon), Resolved: true,
		Answer: person.answers[drawIndex(person.random, truth)], Answers: slices.Clone(person.answers),
		ResolutionMethod: protocol.SyntheticMethod, Adjudication: "random-draw",
	})
	g.panel.Forecasts = append(g.panel.Forecasts,
		forecastOfQuestion(question, SystemID{Model: "personal", EvidenceTier: "L2"}, truth),
		forecastOfQuestion(question, SystemID{Model: "crowd", EvidenceTier: "L0"}, softmax(len(plan), g.popularity, g.shock)))
}

// softmax rounds to four decimals, which keeps files short and the same on every processor.
func softmax(size int, logOdds ...[]float64) []float64 {
	probabilities := make([]float64, size)
	for k := range probabilities {
		for _, term := range logOdds {
			probabilities[k] += term[k]
		}
		probabilities[k] = math.Exp(probabilities[k])
	}
	normalise(probabilities)
	for k, q := range probabilities {
		probabilities[k] = math.Round(q*1e4) / 1e4
	}
	return probabilities
}

func drawIndex(random *rand.Rand, weights []float64) int {
	var sum float64
	for _, weight := range weights {
		sum += weight
	}
	left := sum * random.Float64()
	for k, weight := range weights {
		left -= weight
		if left < 0 {
			return k
		}
	}
	return len(weights) - 1
}
