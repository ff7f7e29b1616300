package pvu

import (
	"math"
	"slices"
	"time"

	"github.com/holdout/holdout/stats"
)

// testSharedBet tests the model against naive moved by the model's own mean move in the other units.
//
// A common move may be tied to the step or to the period, and be the same in each
// case's scale or in P itself. The result is the weakest of those four tests.
func (s *scoring) testSharedBet(byPeriod timeline) *OneSidedTest {
	byStep := timeline{slots: mapped(s.cases, func(c *splitCase) []int { return indices(c.nTest()) })}
	byStep.length = slices.Max(mapped(s.cases, (*splitCase).nTest))
	ownScale := func(c *CaseResult) float64 { return c.Scale }
	var weakest OneSidedTest
	for _, when := range []timeline{byStep, byPeriod} {
		for _, scale := range []func(*CaseResult) float64{ownScale, one} {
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
func (s *scoring) gainsOverCommonMove(when timeline, scale func(*CaseResult) float64) []float64 {
	moves := make([]meanMove, when.length)
	addMoves := func(k int, sign float64) {
		// A point weighs as it does in the gains, so that betting on the short cases alone gains nothing.
		weight := sign / float64(s.units[k].nTest)
		for _, i := range s.units[k].members {
			c := &s.result.Cases[i]
			for t, naive := range c.BaselineForecasts[Naive] {
				move := &moves[when.slots[i][t]]
				move.sum += weight * (c.Forecast[t] - naive) / scale(c)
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
					move = others.sum / others.weight * scale(c)
				}
				moved := clip(naive + move)
				gain += zeroIfTiny(math.Abs(moved-actual[t]) - math.Abs(c.Forecast[t]-actual[t]))
			}
			gains[k] += gain / c.Scale / float64(s.units[k].nTest)
		}
		addMoves(k, 1)
	}
	return gains
}

// A timeline says which test points of different cases belong together.
type timeline struct {
	// slots has a number below length for each test point of each case.
	slots  [][]int
	length int
}

func newTimeline[K comparable](p *plan, key func(date time.Time) K) timeline {
	numbers := numbering[K]{}
	slotOf := func(date time.Time) int { return numbers.of(key(date)) }
	slots := mapped(p.cases, func(c *splitCase) []int { return mapped(c.testDates(), slotOf) })
	return timeline{slots, len(numbers)}
}

// byPeriod cuts time into periods as long as the median case's mean step, so that
// monthly series meet even if one is dated the 1st and another the 15th.
func (p *plan) byPeriod() timeline {
	seconds := func(date time.Time) float64 { return float64(date.Unix()) + float64(date.Nanosecond())/1e9 }
	var steps []float64
	start := math.Inf(1)
	for _, c := range p.cases {
		span := seconds(c.Dates[len(c.Dates)-1]) - seconds(c.Dates[0])
		steps = append(steps, span/float64(len(c.Dates)-1))
		start = min(start, seconds(c.Dates[c.nTrain]))
	}
	slices.Sort(steps)
	period := steps[len(steps)/2]
	// Months differ in length, so a period opens a little before its first date.
	const early = 0.125
	return newTimeline(p, func(date time.Time) int64 { return int64((seconds(date)-start)/period + early) })
}
