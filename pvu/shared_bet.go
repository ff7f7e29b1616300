package pvu

import (
	"math"

	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/stats"
)

// tinyGain is the relative ΔMAE under which a level gets a warning.
const tinyGain = 0.01

// warnOfLevel warns of a level that says less than it seems to.
func (s *scoring) warnOfLevel(list *warningList) {
	r := s.result
	if r.LevelByNumbers == NoLevel {
		return
	}
	if gain := r.Overall[Naive].RelativeDeltaMAE; gain < tinyGain {
		list.add(warnTinyGain, "the MAE is only %.2g%% below naive's: a gain of under 1%% can be significant and still be of no use", 100*gain)
	}
	if len(s.overlappingWindows()) == 0 {
		return
	}
	// A common move may be the same in each case's scale, or the same in P itself.
	for _, scale := range []func(i int) float64{func(i int) float64 { return s.scales[i] }, func(int) float64 { return 1 }} {
		// One side is enough for a warning. The t-test fails on no finite input.
		test, _ := stats.TTest(s.gainsOverCommonMove(scale), stats.TTestOptions{})
		if !(test.Mean > 0 && test.P/2 < s.cfg.Statistics.Alpha) {
			list.add(warnSharedBet, "the model does not beat naive moved by the model's own mean move in the other units, "+
				"and the test windows overlap: its gain may be one bet on a common trend, counted as %s. Test it on other periods too",
				wording.Count(len(s.units), "unit"))
			return
		}
	}
}

// A meanMove is the weighted mean of (forecast − naive) / scale at one test step.
type meanMove struct{ sum, weight float64 }

// addMoves adds a unit's moves at each step, with a total weight of sign.
func (s *scoring) addMoves(moves []meanMove, u unit, scale func(i int) float64, sign float64) {
	weight := sign / float64(len(u.members))
	for _, i := range u.members {
		c := &s.result.Cases[i]
		for t, naive := range c.BaselineForecasts[Naive] {
			moves[t].sum += weight * (c.Forecast[t] - naive) / scale(i)
			moves[t].weight += weight
		}
	}
}

// gainsOverCommonMove returns each unit's gain over naive moved, at each test
// step, by the model's mean move at that step in the other units.
func (s *scoring) gainsOverCommonMove(scale func(i int) float64) []float64 {
	longest := 0
	for _, i := range s.scored() {
		longest = max(longest, s.cases[i].nTest())
	}
	moves := make([]meanMove, longest)
	for _, u := range s.units {
		s.addMoves(moves, u, scale, 1)
	}
	gains := make([]float64, len(s.units))
	for k, u := range s.units {
		s.addMoves(moves, u, scale, -1)
		for _, i := range u.members {
			c, actual := &s.result.Cases[i], s.cases[i].actual()
			var move, gain float64
			for t, naive := range c.BaselineForecasts[Naive] {
				if moves[t].weight > 1e-9 { // past the end of every other unit, the last move stays
					move = moves[t].sum / moves[t].weight * scale(i)
				}
				moved := min(max(naive+move, 0), 1)
				gain += zeroIfTiny(math.Abs(moved-actual[t]) - math.Abs(c.Forecast[t]-actual[t]))
			}
			gains[k] += gain / s.scales[i] / float64(s.result.Units[k].NTest)
		}
		s.addMoves(moves, u, scale, 1)
	}
	return gains
}
