package pwm

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/rng"
)

// A design is a study as [Study.Power] simulates it.
type design struct {
	settings         Settings
	entrants, people int
	// Each person has historyDays of outcomes and then days of forecasts. They
	// begin at even steps over enrolmentDays.
	historyDays, days, enrolmentDays int
	perDay                           float64
	horizon                          time.Duration
}

func (d design) alpha() float64 { return d.settings.Alpha / float64(d.entrants) }

// signalStrengths give gains of about 0.05, 0.15, 0.35 and 1 bit.
var signalStrengths = []float64{0.32, 0.555, 0.87, 1.67}

const (
	longestSimulated = 730 // days
	mostSimulated    = 5000.0
)

// reduced returns a design of about mostSimulated instances at most. It gives
// up people first and days last, since the intervals rest on days.
func (d design) reduced() design {
	d.historyDays = min(d.historyDays, longestSimulated, d.settings.WarmUpDays+60)
	d.days, d.enrolmentDays = min(d.days, longestSimulated), min(d.enrolmentDays, longestSimulated)
	days := float64(d.historyDays + d.days)
	fewest := max(10, peopleNeeded(d.alpha()))
	d.people = min(d.people, max(fewest, int(min(mostSimulated, mostSimulated/(days*d.perDay)))))
	d.perDay = min(d.perDay, max(1, math.Floor(mostSimulated/(days*float64(d.people)))))
	return d
}

// chances simulates studies in batches, until each chance is known well enough.
func (d design) chances(ctx context.Context, strengths []float64) ([]Chance, error) {
	const batch, enoughError = 20, 0.03
	chances, runs := make([]Chance, len(strengths)), make([]float64, len(strengths))
	open := make([]int, len(strengths))
	for i := range open {
		open[i] = i
	}
	for done := 0; len(open) > 0; done += batch {
		openStrengths := mapped(open, func(i int) float64 { return strengths[i] })
		var trials [batch][]Chance
		err := parallel.For(ctx, batch, 0, func(_, run int) (err error) {
			trials[run], err = d.simulate(ctx, rng.Nth(rng.Derive(d.settings.Seed, "power"), done+run), openStrengths)
			return err
		})
		if err != nil {
			return nil, err
		}
		for _, trial := range trials {
			for k, i := range open {
				runs[i]++
				chances[i].SkillBits += trial[k].SkillBits
				chances[i].Probability += trial[k].Probability
			}
		}
		open = slices.DeleteFunc(open, func(i int) bool {
			p := (chances[i].Probability + 2) / (runs[i] + 4) // never 0 or 1, which would stop at once
			return math.Sqrt(p*(1-p)/runs[i]) <= enoughError
		})
	}
	for i, total := range chances {
		chances[i] = Chance{SkillBits: total.SkillBits / runs[i], Probability: total.Probability / runs[i]}
	}
	return chances, nil
}

var simulatedAnswers = []string{"a", "b", "c", "d"}

// simulate runs one study with a system of each strength. It returns each one's
// expected gain, and a probability of 1 if it passed.
func (d design) simulate(ctx context.Context, seed uint64, strengths []float64) ([]Chance, error) {
	random := rng.New(seed)
	j, err := d.drawOutcomes(random)
	if err != nil {
		return nil, err
	}
	opts := Options{Settings: d.settings, Workers: 1}
	opts.Seed, opts.Draws = seed, min(opts.Draws, max(999, int(20/d.alpha())))
	// The baselines need no forecast, so the systems can be made from the panel's own.
	p, err := newPanel(ctx, j, opts)
	if err != nil {
		return nil, err
	}
	results, asked := make([]Chance, len(strengths)), 0.0
	for r := range int32(len(p.rows)) {
		if j.instances[p.rows[r].instance].history {
			continue
		}
		asked++
		o, outcome, habit := p.outcome(r), p.resolved[r].Outcome, p.habit(r)
		question := forecast.Question{ParticipantID: o.ParticipantID, Task: o.Task, Time: o.ForecastTime, Horizon: d.horizon, Answers: o.Answers}
		for k, strength := range strengths {
			q := withSignal(random, habit, outcome, strength)
			results[k].SkillBits += (math.Log2(q[outcome]/habit[outcome]) - results[k].SkillBits) / asked
			if err := j.AddForecast(forecastOfQuestion(question, SystemID{Model: strconv.Itoa(k)}, q)); err != nil {
				return nil, err
			}
		}
	}
	for k, card := range p.scorecards() {
		system, err := p.evaluateSystem(ctx, card, nil, d.alpha())
		if err != nil {
			return nil, err
		}
		if system.Verdict == Pass {
			results[k].Probability = 1
		}
	}
	return results, nil
}

// drawOutcomes draws each person's habit, and their outcomes from it. Habits are
// mild, since strong ones make calibration easier to show and flatter a design.
func (d design) drawOutcomes(random *rand.Rand) (*Join, error) {
	j := new(Join)
	for person := range d.people {
		habit := make([]float64, len(simulatedAnswers))
		for k := range habit {
			habit[k] = math.Exp(0.5 * random.NormFloat64())
		}
		start := time.Unix(0, 0).UTC().AddDate(0, 0, person*d.enrolmentDays/max(1, d.people-1))
		for n := math.Ceil(-float64(d.historyDays) * d.perDay); n < float64(d.days)*d.perDay; n++ {
			at := start.Add(time.Duration(n * float64(oneDay) / d.perDay))
			o := forecast.Outcome{
				ParticipantID: strconv.Itoa(person), Task: "task", ForecastTime: at, ResolutionTime: at.Add(d.horizon),
				Resolved: true, Answer: simulatedAnswers[drawIndex(random, habit)], Answers: simulatedAnswers,
			}
			if err := j.addOutcome(&o, n < 0); err != nil {
				return nil, err
			}
		}
	}
	return j, nil
}

// withSignal updates prior by Bayes' rule on a standard normal reading for each
// answer, of which the outcome's is raised by strength.
func withSignal(random *rand.Rand, prior []float64, outcome int32, strength float64) []float64 {
	q := make([]float64, len(prior))
	for k := range q {
		reading := random.NormFloat64()
		if int32(k) == outcome {
			reading += strength
		}
		q[k] = prior[k] * math.Exp(strength*reading)
	}
	normalise(q)
	return q
}
