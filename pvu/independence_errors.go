package pvu

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/holdout/holdout/internal/rng"
)

const (
	// correlationAlpha is the warning's false-alarm rate.
	correlationAlpha = 0.01
	// minCorrelatedUnits is the least number whose 2ⁿ⁻¹ sign patterns can give a p below that.
	minCorrelatedUnits = 8
	// Drawing stops early once enough draws are as extreme as the data (Besag and Clifford, 1991).
	maxCorrelationDraws, enoughExtremeDraws = 499, 10
)

func (s *scoring) checkErrorCorrelation() {
	in := &s.result.Independence
	if in.ErrorCorrelation = s.errorCorrelation(s.result.Cases); in.ErrorCorrelation == nil && len(s.units) > 1 {
		in.Unchecked = append(in.Unchecked, fmt.Sprintf(
			"Correlation of forecast errors could not be checked, as fewer than %d units have varying errors on shared test dates.", minCorrelatedUnits))
	}
}

// errorCorrelation tests for a factor common to the units' forecast errors. The
// statistic is Σₜ(Σᵤ zᵤₜ)², with z a unit's standardised error innovation on date
// t. Its null distribution comes from flipping the signs of whole units, which
// keeps each unit's serial correlation and any volatility that they share.
func (p *plan) errorCorrelation(cases []CaseResult) *ErrorCorrelation {
	if len(p.units) < minCorrelatedUnits || len(p.overlappingWindows()) == 0 {
		return nil
	}
	units, unitsOnDate := p.sharedInnovations(cases)
	if len(units) < minCorrelatedUnits {
		return nil
	}
	sums := make([]float64, len(unitsOnDate))
	observed := squaredSums(units, sums, func() float64 { return 1 })
	source := rng.NewSource(rng.Derive(p.cfg.Seed, "error correlation"))
	randomSign := func() float64 { return float64(source.Uint64()>>63)*2 - 1 }
	draws, extreme := 0, 0
	for ; draws < maxCorrelationDraws && extreme < enoughExtremeDraws; draws++ {
		if squaredSums(units, sums, randomSign) >= observed*(1-negligible) {
			extreme++
		}
	}
	result := &ErrorCorrelation{Units: len(units), Mean: meanProduct(units, unitsOnDate, observed), P: float64(extreme) / float64(draws)}
	if extreme < enoughExtremeDraws {
		result.P = float64(extreme+1) / float64(draws+1)
	}
	return result
}

// An innovation is what was new in a unit's error on the date with this number.
type innovation struct {
	date int
	z    float64
}

func squaredSums(units [][]innovation, sums []float64, sign func() float64) (total float64) {
	clear(sums)
	for _, innovations := range units {
		s := sign()
		for _, e := range innovations {
			sums[e.date] += s * e.z
		}
	}
	for _, sum := range sums {
		total += sum * sum
	}
	return total
}

// meanProduct is the mean of z·z over two different units on one date, relative to that of z².
func meanProduct(units [][]innovation, unitsOnDate []int, squaredSums float64) float64 {
	var squares float64
	for _, innovations := range units {
		for _, e := range innovations {
			others := float64(unitsOnDate[e.date] - 1)
			squaredSums -= e.z * e.z
			squares += others * e.z * e.z
		}
	}
	return squaredSums / squares
}

// sharedInnovations returns each unit's innovations on the dates that another
// unit has too, leaving out the units with none. A cluster's are its members' sum.
func (p *plan) sharedInnovations(cases []CaseResult) (units [][]innovation, unitsOnDate []int) {
	most := 0
	for _, i := range p.scored() {
		most += p.cases[i].nTest()
	}
	dates := calendar{dates: make([]instant, 0, most), others: map[instant]int{}}
	type place struct{ unit, at int }
	latest := make([]place, 0, most) // by date: where the last unit to have it keeps it
	unitsOnDate = make([]int, 0, most)
	for u, unit := range p.units {
		innovations := make([]innovation, 0, p.cases[unit.members[0]].nTest())
		for _, i := range unit.members {
			c := &p.cases[i]
			z := standardInnovations(c.actual(), cases[i].Forecast, p.cfg.WalkForward == 1)
			for k, when := range c.Dates[len(c.Dates)-len(z):] {
				date := dates.number(when)
				if date == len(latest) {
					latest, unitsOnDate = append(latest, place{unit: -1}), append(unitsOnDate, 0)
				}
				if latest[date].unit != u {
					latest[date], innovations = place{u, len(innovations)}, append(innovations, innovation{date: date})
					unitsOnDate[date]++
				}
				innovations[latest[date].at].z += z[k]
			}
		}
		units = append(units, innovations)
	}
	for u := range units {
		units[u] = slices.DeleteFunc(units[u], func(e innovation) bool { return unitsOnDate[e.date] < 2 })
	}
	return slices.DeleteFunc(units, func(innovations []innovation) bool { return len(innovations) == 0 }), unitsOnDate
}

// standardInnovations has mean 0 and variance 1, or is empty if the errors do
// not vary. Errors beyond one step accumulate, so their changes are used.
func standardInnovations(actual, predicted []float64, oneStep bool) []float64 {
	z := make([]float64, len(actual))
	for i := range z {
		z[i] = actual[i] - predicted[i]
	}
	if !oneStep {
		for i := range len(z) - 1 {
			z[i] = z[i+1] - z[i]
		}
		z = z[:len(z)-1]
	}
	centre, spread := meanAndSpread(z)
	if snap(spread) == 0 {
		return nil
	}
	for i := range z {
		z[i] = (z[i] - centre) / spread
	}
	return z
}

// A calendar numbers dates from 0 in order of arrival. A map of a long series'
// dates would miss the processor's caches, so it holds only those that came out of order.
type calendar struct {
	dates []instant
	// dates[:ascending] are sorted, and others numbers the rest.
	ascending int
	others    map[instant]int
	// next is tried first, as units mostly share a run of dates.
	next int
}

func (c *calendar) number(t time.Time) int {
	date, n := instantOf(t), c.next
	if n >= len(c.dates) || c.dates[n] != date {
		n = c.findOrAdd(date)
	}
	c.next = n + 1
	return n
}

func (c *calendar) findOrAdd(date instant) int {
	n := len(c.dates)
	if c.ascending == n && (n == 0 || c.dates[n-1].compare(date) < 0) {
		c.dates, c.ascending = append(c.dates, date), n+1
		return n
	}
	if i, known := slices.BinarySearchFunc(c.dates[:c.ascending], date, instant.compare); known {
		return i
	}
	if i, known := c.others[date]; known {
		return i
	}
	c.dates, c.others[date] = append(c.dates, date), n
	return n
}

// An instant is a time that can be a map key, whatever its zone.
type instant struct {
	seconds     int64
	nanoseconds int64
}

func (a instant) compare(b instant) int {
	return cmp.Or(cmp.Compare(a.seconds, b.seconds), cmp.Compare(a.nanoseconds, b.nanoseconds))
}

func instantOf(t time.Time) instant { return instant{t.Unix(), int64(t.Nanosecond())} }
