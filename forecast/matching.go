package forecast

import (
	"slices"

	"github.com/holdout/holdout/internal/rng"
)

type matching struct{ pairs, distance int }

func (m matching) or(other matching) matching {
	if other.pairs > m.pairs || other.pairs == m.pairs && other.distance < m.distance {
		return other
	}
	return m
}

// bestMatching pairs two ascending lists. Some best matching has no crossing
// pairs, so this aligns them like two strings, within the band of the tolerance.
func bestMatching(guesses, truths []int, tolerance int) matching {
	// best[j] is the best matching of the guesses so far with truths[:j], for j ≤ end.
	best := make([]matching, len(truths)+1)
	start, end := 0, 0
	for _, guess := range guesses {
		for ; end < len(truths) && truths[end]-guess <= tolerance; end++ {
			best[end+1] = best[end]
		}
		for start < end && guess-truths[start] > tolerance {
			start++
		}
		without := best[start]
		for j := start; j < end; j++ {
			paired := matching{without.pairs + 1, without.distance + max(guess-truths[j], truths[j]-guess)}
			without = best[j+1]
			best[j+1] = without.or(best[j]).or(paired)
		}
	}
	return best[end]
}

// chanceWork is how many points chancePairs may visit for each step of the
// series, which keeps its cost linear.
const chanceWork = 100

// chancePairs returns the mean number of pairs over circular shifts of the
// guesses in a series of length n.
func chancePairs(guesses, truths []int, n, tolerance int) float64 {
	k := len(guesses)
	if k == 0 || len(truths) == 0 {
		return 0
	}
	// Every rotation of the guesses is a window of two laps of them.
	laps := slices.Concat(guesses, guesses)
	for i := range k {
		laps[i] -= n
	}
	length := int64(n)
	shifts := min(length, chanceWork*length/int64(k+len(truths)))
	source := rng.NewSource(0)
	start := k
	var total float64
	for i := range shifts {
		// One shift stands for each stretch. It is drawn, as a regular grid
		// could fall in step with a periodic series.
		from, to := i*length/shifts, (i+1)*length/shifts
		shift := int(from) + int(source.Uint64()%uint64(to-from))
		for start > 0 && laps[start-1]+shift >= 0 {
			start--
		}
		total += float64(to-from) * float64(mostPairs(laps[start:start+k], shift, truths, tolerance))
	}
	return total / float64(n)
}

// mostPairs gives each shifted guess the earliest truth left in its reach,
// which makes the most pairs though not the closest.
func mostPairs(guesses []int, shift int, truths []int, tolerance int) int {
	var pairs int
	for i, j := 0, 0; i < len(guesses) && j < len(truths); {
		gap := guesses[i] + shift - truths[j]
		var nextGuess, nextTruth int
		if gap <= tolerance {
			nextGuess = 1
		}
		if gap >= -tolerance {
			nextTruth = 1
		}
		i, j, pairs = i+nextGuess, j+nextTruth, pairs+nextGuess&nextTruth
	}
	return pairs
}
