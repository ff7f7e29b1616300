package stats

import (
	"math"

	"github.com/holdout/holdout/internal/rng"
)

const (
	// pageSize values are picked from by one random byte, with no arithmetic.
	pageSize = 256
	// fewestPaged is the length from which paging is faster than plain picks.
	fewestPaged = 8 * pageSize
)

// A pagedSample sums independent resamples of many values. A sum does not depend
// on the order of the picks, so it first draws how many fall in each page, and
// then makes them page by page.
//
// The counts are independent Poisson draws whose means are in proportion to the
// pages' lengths. Given their total T, they are exactly the counts of T uniform
// picks. The means total 2√n less than n; counts that still exceed n are drawn
// again, and the n − T picks that are left are made in the plain way.
type pagedSample struct {
	values             []float64
	fullPage, lastPage *poisson
}

func newPagedSample(values []float64) *pagedSample {
	share := 1 - 2/math.Sqrt(float64(len(values)))
	return &pagedSample{values, newPoisson(share * pageSize), newPoisson(share * float64(len(values)%pageSize))}
}

// resampleMeans sets each of means to that of a new resample.
func (p *pagedSample) resampleMeans(random *stream, means []float64) {
	n, full := len(p.values), len(p.values)/pageSize
	counts := make([]int, full+1)
	for draw := range means {
		left := p.drawCounts(&random.source, counts)
		var sum float64
		for page, count := range counts[:full] {
			sum += sumOfPagePicks(&random.source, (*[pageSize]float64)(p.values[page*pageSize:]), count)
		}
		sum += random.sumOfPicks(p.values[full*pageSize:], counts[full])
		means[draw] = (sum + random.sumOfPicks(p.values, left)) / float64(n)
	}
}

// drawCounts fills in the count of each page, and returns the number of picks left.
func (p *pagedSample) drawCounts(source *rng.Source, counts []int) int {
	for {
		left, last := len(p.values), len(counts)-1
		for page := range last {
			counts[page] = p.fullPage.at(source.Uint64())
			left -= counts[page]
		}
		counts[last] = p.lastPage.at(source.Uint64())
		if left -= counts[last]; left >= 0 {
			return left
		}
	}
}

func sumOfPagePicks(from *rng.Source, page *[pageSize]float64, count int) float64 {
	var a, b, c, d float64
	source := *from
	for ; count >= 8; count -= 8 {
		word := source.Uint64()
		a += page[byte(word)] + page[byte(word>>8)]
		b += page[byte(word>>16)] + page[uint32(word)>>24]
		c += page[byte(word>>32)] + page[byte(word>>40)]
		d += page[byte(word>>48)] + page[word>>56]
	}
	for word := source.Uint64(); count > 0; count, word = count-1, word>>8 {
		a += page[byte(word)]
	}
	*from = source
	return (a + b) + (c + d)
}

// A poisson inverts the Poisson law, for a mean of at most pageSize. The
// probability beyond its table is under 1e-40.
type poisson struct {
	// upTo[k] is 2⁵³·P(K ≤ k).
	upTo [2 * pageSize]uint64
	// least[g] is the least count of the words whose top ten bits are g.
	least [1 << 10]uint16
}

func newPoisson(mean float64) *poisson {
	p := new(poisson)
	mass, total := math.Exp(-mean), 0.0
	for k := range p.upTo {
		total += mass
		p.upTo[k] = uint64(total * (1 << 53))
		mass *= mean / float64(k+1)
	}
	// Rounding can leave the total just under 1. That rest goes to the last count that adds to it.
	for k, top := len(p.upTo)-1, p.upTo[len(p.upTo)-1]; k >= 0 && p.upTo[k] == top; k-- {
		p.upTo[k] = math.MaxUint64
	}
	var k uint16
	for g := range p.least {
		for p.upTo[k] <= uint64(g)<<43 {
			k++
		}
		p.least[g] = k
	}
	return p
}

// at returns the count that a random word stands for.
func (p *poisson) at(word uint64) int {
	k := int(p.least[word>>54])
	for p.upTo[k] <= word>>11 {
		k++
	}
	return k
}
