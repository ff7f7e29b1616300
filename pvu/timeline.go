package pvu

import (
	"math"
	"slices"
	"time"
)

// A timeline says which test points of different cases belong together.
type timeline struct {
	// slots has a number below length for each test point of each case.
	slots  [][]int
	length int
}

func newTimeline[K comparable](p *plan, key func(step int, date time.Time) K) timeline {
	slots, numbers := make([][]int, len(p.cases)), numbering[K]{}
	for _, i := range p.scored() {
		c := &p.cases[i]
		slots[i] = make([]int, c.nTest())
		for step, date := range c.Dates[c.nTrain:] {
			slots[i][step] = numbers.of(key(step, date))
		}
	}
	return timeline{slots, len(numbers)}
}

func (p *plan) byStep() timeline {
	return newTimeline(p, func(step int, _ time.Time) int { return step })
}

func (p *plan) byDate() timeline {
	return newTimeline(p, func(_ int, date time.Time) time.Time { return date.UTC() })
}

// byPeriod cuts time into periods as long as the median case's mean step, so that
// monthly series meet even if one is dated the 1st and another the 15th.
func (p *plan) byPeriod() timeline {
	seconds := func(date time.Time) float64 { return float64(date.Unix()) + float64(date.Nanosecond())/1e9 }
	var steps []float64
	start := math.Inf(1)
	for _, i := range p.scored() {
		c := &p.cases[i]
		span := seconds(c.Dates[len(c.Dates)-1]) - seconds(c.Dates[0])
		steps = append(steps, span/float64(len(c.Dates)-1))
		start = min(start, seconds(c.Dates[c.nTrain]))
	}
	slices.Sort(steps)
	period := steps[len(steps)/2]
	// Months differ in length, so a period opens a little before its first date.
	const early = 0.125
	return newTimeline(p, func(_ int, date time.Time) int64 { return int64((seconds(date)-start)/period + early) })
}
