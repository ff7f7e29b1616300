package pwm

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/holdout/holdout/internal/wording"
)

// fillGaps gives a system of a sealed study the habit baseline's forecast
// wherever it has none. A ledger shows that the gap came before the outcome, so
// it cannot have been chosen with hindsight, and it gains nothing over that baseline.
func (p *panel) fillGaps(card *scorecard) {
	if len(card.scored) == 0 {
		return
	}
	card.sealed, card.scored = card.scored, nil
	card.firstDay = math.MinInt32
	card.probabilities = slices.Clip(card.probabilities) // the cards share them until one appends
	rest := card.sealed
	for r := range int32(len(p.rows)) {
		row := &p.rows[r]
		in := &p.join.instances[row.instance]
		switch {
		case len(rest) > 0 && rest[0].row == r:
			card.scored = append(card.scored, rest[0])
			rest = rest[1:]
		case row.warm && card.tasks[row.task] && !in.history:
			in.horizon = cmp.Or(p.nearestHorizon(r), card.horizon)
			card.horizon = max(card.horizon, in.horizon)
			card.scored = append(card.scored, scoredForecast{loss: row.habitLoss, probabilities: len(card.probabilities), row: r})
			card.probabilities = append(card.probabilities, p.habit(r)...)
		}
	}
}

// nearestHorizon is that of the task's latest row up to r that has one, or 0.
// An instance that no system forecast has none of its own.
func (p *panel) nearestHorizon(r int32) time.Duration {
	for first := int32(p.taskRows[p.rows[r].task]); r >= first; r-- {
		if horizon := p.horizon(r); horizon > 0 {
			return horizon
		}
	}
	return 0
}

// own returns the card's scored forecasts that the system itself made.
func (card *scorecard) own() []scoredForecast {
	if len(card.sealed) > 0 {
		return card.sealed
	}
	return card.scored
}

// judgeGaps says what became of a system's missing forecasts, and keeps it from
// passing against an added baseline that lacks too many of its own.
func (p *panel) judgeGaps(s *System, card *scorecard, baselines []*scorecard) {
	own := card.own()
	if len(card.sealed) > 0 {
		s.Coverage *= float64(len(own)) / float64(len(card.scored))
		s.CoverageGate.Needed = "nothing, since a missing forecast counts as the habit baseline's"
		s.CoverageGate.Found = fmt.Sprintf("%s sealed, and %s missing", wording.Int(len(own)), wording.Int(len(card.scored)-len(own)))
	}
	var partial []string
	rest := *s
	rest.Skill.Added = nil
	for i, baseline := range baselines {
		shared := countIf(own, func(s scoredForecast) bool {
			_, found := slices.BinarySearchFunc(baseline.scored, s, func(a, b scoredForecast) int { return int(a.row - b.row) })
			return found
		})
		if float64(shared)/float64(len(own)) < p.opts.MinCoverage {
			partial = append(partial, fmt.Sprintf("%s has %s", baseline.id, wording.Int(shared)))
		} else {
			rest.Skill.Added = append(rest.Skill.Added, s.Skill.Added[i])
		}
	}
	if len(partial) > 0 && p.opts.skillGate(&rest, card.horizon).Verdict != Fail {
		s.Skill.Verdict, s.Skill.More = Inconclusive, Shortfall{}
		s.Skill.Found += fmt.Sprintf("; of the system's %s, %s", wording.Count(len(own), "instance"), joinAll(partial))
		s.Skill.Needed += fmt.Sprintf(", with each added baseline on %s of the instances", percentText(p.opts.MinCoverage))
		s.Skill.Advice = "An added baseline that skips instances cannot be shown to be beaten, so have it forecast every one."
	}
}
