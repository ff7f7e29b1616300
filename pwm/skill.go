package pwm

import (
	"context"
	"math"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/holdout/holdout/internal/dist"
	"github.com/holdout/holdout/stats"
)

// A comparison totals the gains of one forecaster over another, by day and by person.
type comparison struct {
	panel          *panel
	days, people   []gainSum
	total          gainSum
	otherLogScores float64
	horizon        time.Duration
	draws          int
}

type gainSum struct {
	bits float64
	n    int
}

func (s *gainSum) add(bits float64, n int) {
	s.bits += bits
	s.n += n
}

func (p *panel) newComparison() *comparison {
	return &comparison{panel: p, days: make([]gainSum, len(p.days)), people: make([]gainSum, len(p.people)), draws: p.opts.Draws}
}

func (c *comparison) add(own scoredForecast, otherLoss float64) {
	gain := otherLoss - own.loss
	c.days[c.panel.rows[own.row].day].add(gain, 1)
	c.people[c.panel.resolved[own.row].Person].add(gain, 1)
	c.total.add(gain, 1)
	c.otherLogScores += otherLoss
}

// compare takes two cards on the instances that they share.
func (p *panel) compare(own, other *scorecard) *comparison {
	c := p.newComparison()
	rest := other.scored
	for _, s := range own.scored {
		for len(rest) > 0 && rest[0].row < s.row {
			rest = rest[1:]
		}
		if len(rest) > 0 && rest[0].row == s.row {
			c.add(s, rest[0].loss)
			c.horizon = max(c.horizon, p.horizon(s.row))
		}
	}
	return c
}

func (c *comparison) countPeople() int {
	return countIf(c.people, func(person gainSum) bool { return person.n > 0 })
}

func (c *comparison) interval(ctx context.Context, alpha float64) (Interval, error) {
	if c.total.n == 0 {
		return Interval{Bits: math.NaN(), StdErr: math.NaN(), Low: math.NaN(), High: math.NaN()}, nil
	}
	var sums []float64
	var counts []int
	for _, day := range c.days {
		if day.n > 0 {
			sums = append(sums, day.bits)
			counts = append(counts, day.n)
		}
	}
	opts := c.panel.opts
	found, err := stats.DayBlockedInterval(ctx, sums, counts, stats.DayBlockedOptions{
		MinRun: horizonDays(c.horizon), Draws: c.draws, Confidence: 1 - alpha, Seed: opts.Seed, Workers: opts.Workers,
	})
	return Interval{Bits: found.Estimate, StdErr: found.StdErr, Low: finiteOrNaN(found.Low), High: finiteOrNaN(found.High),
		Scored: found.N, Days: found.Days, Run: found.Run}, err
}

func finiteOrNaN(x float64) float64 {
	if math.IsInf(x, 0) {
		return math.NaN()
	}
	return x
}

// gain adds the interval for people in general: θ ± t·√(jackknife variance + se²).
// That t overstates what few runs of days know of se, so the interval is widened
// to hold the one for these people.
func (c *comparison) gain(ctx context.Context, baseline string, alpha float64) (Gain, error) {
	interval, err := c.interval(ctx, alpha)
	margin := math.NaN()
	if people := c.countPeople(); people > 1 {
		margin = dist.TQuantile(1-alpha/2, float64(people-1)) * math.Sqrt(c.jackknifeVariance()+interval.StdErr*interval.StdErr)
	}
	low, high := min(interval.Bits-margin, interval.Low), max(interval.Bits+margin, interval.High)
	return Gain{Baseline: baseline, Interval: interval, GeneralLow: low, GeneralHigh: high,
		BaselineLogScoreBits: c.otherLogScores / float64(c.total.n)}, err
}

// jackknifeVariance leaves out one person at a time.
func (c *comparison) jackknifeVariance() float64 {
	without, present := make([]float64, len(c.people)), make([]float64, len(c.people))
	for i, person := range c.people {
		without[i] = (c.total.bits - person.bits) / float64(c.total.n-person.n)
		present[i] = float64(min(1, person.n))
	}
	return stat.PopVariance(without, present) * float64(c.countPeople()-1)
}

// skill fills in the figures of the skill gate, and the size of what was scored.
func (p *panel) skill(ctx context.Context, system *System, card *scorecard, baselines []*scorecard) error {
	r1, r2, habit := p.compareWithBaselines(card)
	comparisons := []*comparison{r1, r2, habit}
	names := []string{"R1", "R2", habitName}
	for _, baseline := range baselines {
		comparisons = append(comparisons, p.compare(card, baseline))
		names = append(names, baseline.id.String())
	}
	gains := make([]Gain, len(comparisons))
	for i, c := range comparisons {
		var err error
		if gains[i], err = c.gain(ctx, names[i], system.Alpha); err != nil {
			return err
		}
	}
	system.Scored, system.Days, system.People = r2.total.n, gains[1].Days, r2.countPeople()
	system.Skill = Skill{Confidence: 1 - system.Alpha, R1: gains[0], R2: gains[1], Habit: &gains[2], Added: gains[3:]}
	system.Skill.MarginBits = p.countingMargin(card)
	return nil
}

// countingMargin is the mean of 1/(2 ln 2 · n), the bits that it costs to learn a frequency from n outcomes.
func (p *panel) countingMargin(card *scorecard) float64 {
	var sum float64
	for _, s := range card.scored {
		sum += 1 / float64(max(1, p.rows[s.row].offered))
	}
	return sum / (2 * math.Ln2 * float64(len(card.scored)))
}

func (p *panel) compareWithBaselines(card *scorecard) (r1, r2, habit *comparison) {
	r1, r2, habit = p.newComparison(), p.newComparison(), p.newComparison()
	r1.horizon, r2.horizon, habit.horizon = card.horizon, card.horizon, card.horizon
	for _, s := range card.scored {
		row := &p.rows[s.row]
		r1.add(s, row.r1Loss)
		r2.add(s, row.r2Loss)
		habit.add(s, row.habitLoss)
	}
	return r1, r2, habit
}
