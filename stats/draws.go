package stats

import (
	"context"
	"math/bits"
	"math/rand/v2"

	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/rng"
)

// A simulation makes random draws in chunks. Each chunk has a fixed size and a
// stream of its own, so no result depends on the number of workers.
type simulation struct {
	purpose      string
	draws, chunk int
	seed         uint64
	workers      int
	progress     Progress
}

// run calls do for the draws [from, to) of each chunk.
func (s simulation) run(ctx context.Context, do func(random *stream, from, to int) error) error {
	seed, counter := rng.Derive(s.seed, s.purpose), parallel.NewCounter(s.progress, s.purpose, s.draws)
	return parallel.For(ctx, (s.draws-1)/s.chunk+1, s.workers, func(_, c int) error {
		from := c * s.chunk
		to := from + min(s.chunk, s.draws-from)
		if err := do(newStream(rng.Nth(seed, c)), from, to); err != nil {
			return err
		}
		counter.Add(to - from)
		return nil
	})
}

// A stream offers one sequence of random bits in two ways: the source inlines
// into hot loops, and Rand has the distributions.
type stream struct {
	*rand.Rand
	source  rng.Source
	indices [256]int
}

func newStream(seed uint64) *stream {
	s := &stream{source: rng.NewSource(seed)}
	s.Rand = rand.New(&s.source)
	return s
}

// maxFourfoldBound keeps n⁴ well inside a word, so that few words are rejected.
const maxFourfoldBound = 1 << 15

// fourIndices takes four indices below n from one random word: the high half
// of word·n is an index, and the low half is still random. Rejecting the words
// whose last fraction is under rejectionThreshold leaves no bias in any of them.
func fourIndices(word, n uint64) (a, b, c, d, fraction uint64) {
	a, fraction = bits.Mul64(word, n)
	b, fraction = bits.Mul64(fraction, n)
	c, fraction = bits.Mul64(fraction, n)
	d, fraction = bits.Mul64(fraction, n)
	return a, b, c, d, fraction
}

// rejectionThreshold is 2⁶⁴ mod n⁴.
func rejectionThreshold(n uint64) uint64 {
	combinations := n * n * n * n
	return -combinations % combinations
}

// uniform returns independent, exactly uniform indices below n: as many as
// wanted, or a bufferful. They are valid until the next call.
func (s *stream) uniform(n, wanted int) []int {
	out := s.indices[:min(wanted, len(s.indices))]
	if n > maxFourfoldBound {
		for i := range out {
			out[i] = s.IntN(n)
		}
		return out
	}
	source, bound := s.source, uint64(n)
	threshold := rejectionThreshold(bound)
	for rest := s.indices[:(len(out)+3)/4*4]; len(rest) >= 4; {
		if a, b, c, d, fraction := fourIndices(source.Uint64(), bound); fraction >= threshold {
			rest[0], rest[1], rest[2], rest[3] = int(a), int(b), int(c), int(d)
			rest = rest[4:]
		}
	}
	s.source = source
	return out
}

// sumOfPicks returns the sum of x at the next count indices that uniform would
// give. It is the whole cost of a plain bootstrap, so it does not store them.
func (s *stream) sumOfPicks(x []float64, count int) float64 {
	var sumA, sumB, sumC, sumD float64
	left := count
	if left >= 4 && len(x) <= maxFourfoldBound {
		source, bound := s.source, uint64(len(x))
		threshold := rejectionThreshold(bound)
		for left >= 4 {
			if a, b, c, d, fraction := fourIndices(source.Uint64(), bound); fraction >= threshold {
				sumA, sumB, sumC, sumD = sumA+x[a], sumB+x[b], sumC+x[c], sumD+x[d]
				left -= 4
			}
		}
		s.source = source
	}
	for left > 0 {
		indices := s.uniform(len(x), left)
		sumA, left = sumA+sumAt(x, indices), left-len(indices)
	}
	return (sumA + sumB) + (sumC + sumD)
}
