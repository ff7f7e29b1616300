package pvu

import (
	"math"

	"github.com/holdout/holdout/stats"
)

// testSharedBet tests the model against naive moved by the model's own mean move in
// the other units. It returns nil if no test windows overlap, as each unit is then a bet of its own.
//
// A common move may be tied to the step or to the date, and be the same in each
// case's scale or in P itself. The result is the weakest of those four tests.
func (s *scoring) testSharedBet() *OneSidedTest {
	if len(s.overlappingWindows()) == 0 {
		return nil
	}
	ownScale := func(i int) float64 { return s.scales[i] }
	noScale := func(int) float64 { return 1 }
	var weakest OneSidedTest
	for _, when := range []timeline{s.byStep(), s.byPeriod()} {
		for _, scale := range []func(int) float64{ownScale, noScale} {
			weakest = weakest.orWeaker(testAboveZero(s.gainsOverCommonMove(when, scale)))
		}
	}
	return &weakest
}

// orWeaker returns the test with the larger p, or an undefined one.
func (t OneSidedTest) orWeaker(other OneSidedTest) OneSidedTest {
	if t.P > other.P || math.IsNaN(t.P) {
		return t
	}
	return other
}

// testAboveZero takes one figure for each unit.
func testAboveZero(figures []float64) OneSidedTest {
	test, _ := stats.TTest(figures, stats.TTestOptions{Alternative: stats.Greater}) // it fails on no finite input
	return OneSidedTest{Mean: test.Mean, P: test.P}
}

// A meanMove is the weighted mean of (forecast − naive) / scale in one slot of a timeline.
type meanMove struct{ sum, weight float64 }

// gainsOverCommonMove returns each unit's gain over naive moved, at each test
// point, by the model's mean move in that slot in the other units.
func (s *scoring) gainsOverCommonMove(when timeline, scale func(i int) float64) []float64 {
	moves := make([]meanMove, when.length)
	addMoves := func(k int, sign float64) {
		// A point weighs as it does in the gains, so that betting on the short cases alone gains nothing.
		weight := sign / float64(s.result.Units[k].NTest)
		for _, i := range s.units[k].members {
			c := &s.result.Cases[i]
			for t, naive := range c.BaselineForecasts[Naive] {
				move := &moves[when.slots[i][t]]
				move.sum += weight * (c.Forecast[t] - naive) / scale(i)
				move.weight += weight
			}
		}
	}
	for k := range s.units {
		addMoves(k, 1)
	}
	gains := make([]float64, len(s.units))
	for k, u := range s.units {
		addMoves(k, -1)
		for _, i := range u.members {
			c, actual := &s.result.Cases[i], s.cases[i].actual()
			var move, gain float64
			for t, naive := range c.BaselineForecasts[Naive] {
				// Where no other unit has a point, the last move stays.
				if others := moves[when.slots[i][t]]; others.weight > negligible {
					move = others.sum / others.weight * scale(i)
				}
				moved := min(max(naive+move, 0), 1)
				gain += zeroIfTiny(math.Abs(moved-actual[t]) - math.Abs(c.Forecast[t]-actual[t]))
			}
			gains[k] += gain / s.scales[i] / float64(s.result.Units[k].NTest)
		}
		addMoves(k, 1)
	}
	return gains
}
