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

// uniform returns independent, exactly uniform indices below n: as many as
// wanted, or a bufferful. They are valid until the next call.
//
// The high half of word·n is an index and the low half is still random, so one
// word yields four indices, after one rejection test on word·n⁴ that removes
// the bias from them all (Brackett-Rozinsky and Lemire, 2025).
func (s *stream) uniform(n, wanted int) []int {
	out := s.indices[:min(wanted, len(s.indices))]
	if n > 1<<15 {
		for i := range out {
			out[i] = s.IntN(n)
		}
		return out
	}
	source, bound := s.source, uint64(n)
	combinations := bound * bound * bound * bound
	threshold := -combinations % combinations
	for rest := s.indices[:(len(out)+3)/4*4]; len(rest) >= 4; {
		word := source.Uint64()
		if word*combinations < threshold {
			continue
		}
		a, word := bits.Mul64(word, bound)
		b, word := bits.Mul64(word, bound)
		c, word := bits.Mul64(word, bound)
		d, _ := bits.Mul64(word, bound)
		rest[0], rest[1], rest[2], rest[3] = int(a), int(b), int(c), int(d)
		rest = rest[4:]
	}
	s.source = source
	return out
}
