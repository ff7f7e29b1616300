package pvu

import (
	"math/rand/v2"
	"slices"

	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/stats"
)

// warnOfShortTests reads the lengths of the test parts and none of their values. It reports whether it warned.
func (p *plan) warnOfShortTests(list *warningList) bool {
	if p.largeGainWins(func(c *splitCase) int { return c.nSealed }) {
		return false
	}
	list.add(warnNoUnitCanWin, "the test parts are too short for any unit to be likely to win after Holm's correction, "+
		"even with 40%% less error than naive, and every level needs a win: use longer series before you open them")
	return true
}

// warnOfShortParts explains a rehearsal in which no unit wins.
func (s *scoring) warnOfShortParts(list *warningList) {
	if s.result.Overall[Naive].Wins == 0 && !s.warnOfShortTests(list) && !s.largeGainWins((*splitCase).nTest) {
		list.add(warnNoUnitCanWin, "the validation parts are too short for any unit to be likely to win, "+
			"though the test parts are long enough: judge this rehearsal by the across-unit test")
	}
}

// largeGainWins reports whether, on random walks of the given lengths, a model with
// 40% less error than naive has a winning unit in at least half of the studies simulated.
func (p *plan) largeGainWins(length func(*splitCase) int) bool {
	const studies = 40
	random := rng.New(rng.Derive(0, "large gain"))
	threshold := p.cfg.Statistics.Alpha / float64(len(p.units)*(standardBaselines+len(p.cfg.ExtraBaselines)))
	wins := func(u unit) bool {
		n := 0
		for _, i := range u.members {
			n += length(&p.cases[i])
		}
		// The model foresees one of two walks, whose steps have standard deviations 0.8 and 0.6.
		model, naive := walkChanges(random, n, p.cfg.WalkForward), walkChanges(random, n, p.cfg.WalkForward)
		for t := range model {
			miss, foreseen := 0.6*model[t], 0.8*naive[t]
			model[t], naive[t] = miss*miss, (miss+foreseen)*(miss+foreseen)
		}
		dm, err := stats.DieboldMariano(model, naive, stats.DMOptions{Horizon: p.cfg.horizon()})
		return err == nil && dm.MeanDifference < 0 && dm.P < threshold
	}
	won, lost := 0, 0
	for 2*won < studies && 2*lost <= studies {
		if slices.ContainsFunc(p.units, wins) {
			won++
		} else {
			lost++
		}
	}
	return won >= lost
}

// walkChanges returns n successive changes of a random walk over h steps or, with 0, since one origin.
func walkChanges(random *rand.Rand, n, h int) []float64 {
	walk := make([]float64, n+max(h, 1))
	for t := 1; t < len(walk); t++ {
		walk[t] = walk[t-1] + random.NormFloat64()
	}
	changes := slices.Clone(walk[max(h, 1):])
	for t := 0; t < n && h > 0; t++ {
		changes[t] -= walk[t]
	}
	return changes
}
