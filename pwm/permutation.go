package pwm

import (
	"context"
	"slices"

	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/stats"
)

// permutation returns the figures of the permutation gate, and the number of
// permutations that there are.
func (p *panel) permutation(ctx context.Context, card *scorecard) (Permutation, float64, error) {
	seats := p.seat(card)
	slots := p.slots(card, seats)
	err := parallel.For(ctx, len(slots), p.opts.Workers, func(_, i int) error {
		if p.align(card, seats, &slots[i]); slots[i].members != nil {
			p.summarise(card, &slots[i])
		}
		return nil
	})
	if err != nil {
		return Permutation{}, 0, err
	}
	groups, err := p.identityGroups(ctx, seats, slots)
	if err != nil {
		return Permutation{}, 0, err
	}
	found, err := stats.IdentityPermutation(ctx, groups, stats.IdentityOptions{Draws: p.opts.Draws, Seed: p.opts.Seed, Workers: p.opts.Workers})
	var wrongPerson, shared gainSum
	for _, s := range slots {
		wrongPerson = gainSum{wrongPerson.bits + s.wrongPersonBits, wrongPerson.n + len(s.members)}
		if s.byLabel {
			shared = gainSum{shared.bits + s.sharedBits, shared.n + len(s.members)}
		}
	}
	return Permutation{
		Statistic: found.Statistic, P: found.P, Draws: found.Draws, Exact: found.Exact, Null: nullHistogram(found.Null),
		WrongPersonBits: wrongPerson.bits / float64(wrongPerson.n), SharedBits: shared.bits / float64(shared.n),
		MatchedShare: float64(wrongPerson.n) / float64(len(card.scored)), CommonLabelShare: float64(shared.n) / float64(len(card.scored)),
	}, found.Arrangements, err
}

func nullHistogram(null []float64) []NullBin {
	if len(null) == 0 {
		return nil
	}
	low, high := slices.Min(null), slices.Max(null)
	if high-low <= negligibleBits {
		return []NullBin{{low, low, len(null)}}
	}
	bins := make([]NullBin, min(40, len(null)))
	width := (high - low) / float64(len(bins))
	for b := range bins {
		bins[b].From, bins[b].To = low+float64(b)*width, min(high, low+float64(b+1)*width)
	}
	for _, statistic := range null {
		bins[min(len(bins)-1, int((statistic-low)/width))].Count++
	}
	return bins
}
