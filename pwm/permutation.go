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
	groups, err := p.identityGroups(ctx, card, seats, slots)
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

// An attendance is a person's place in a slot.
type attendance struct{ slot, member int32 }

// identityGroups fills the matrices S and N a row at a time, which keeps the
// row in the nearest cache and lets rows be filled in parallel.
func (p *panel) identityGroups(ctx context.Context, card *scorecard, seats seating, slots []slot) ([]stats.IdentityGroup, error) {
	groups := make([]stats.IdentityGroup, len(seats.sizes))
	for g, size := range seats.sizes {
		groups[g] = stats.IdentityGroup{Size: size, Scores: make([]float64, size*size), Counts: make([]int32, size*size)}
	}
	attendances := make([][]attendance, len(p.people))
	for i, s := range slots {
		for _, member := range s.members {
			person := p.resolved[card.scored[member].row].Person
			attendances[person] = append(attendances[person], attendance{int32(i), member})
		}
	}
	progress := parallel.NewCounter(p.opts.Progress, "swapping identities", len(p.people))
	return groups, parallel.For(ctx, len(p.people), p.opts.Workers, func(_, person int) error {
		defer progress.Add(1)
		if len(attendances[person]) == 0 {
			return nil
		}
		group := groups[seats.group[person]]
		start := int(seats.seat[person]) * group.Size
		row := identityRow{scores: group.Scores[start:][:group.Size], counts: group.Counts[start:][:group.Size]}
		var logs []float64
		for _, at := range attendances[person] {
			s, total := &slots[at.slot], 0.0
			logs, total = p.memberLogs(card, s, at.member, logs)
			for k := range logs {
				logs[k] -= total/float64(len(s.members)) + s.centres[k]
			}
			row.add(s, logs)
		}
		row.finish()
		return nil
	})
}

// An identityRow holds one person's forecasts scored against everyone's outcomes.
type identityRow struct {
	scores []float64
	counts []int32
	// These are owed to every cell. Charging a slot's commonest outcome to all
	// leaves only the other people to visit.
	owedScore float64
	owedCount int32
}

// add gives scores[k] to each member of the slot whose outcome is k.
func (r *identityRow) add(s *slot, scores []float64) {
	var base float64
	if s.common >= 0 {
		base = scores[s.common]
		r.owedScore, r.owedCount = r.owedScore+base, r.owedCount+1
		addAt(r.scores, s.absent, -base)
		addAt(r.counts, s.absent, -1)
	} else {
		addAt(r.counts, s.seats, 1)
	}
	for k, score := range scores {
		if k != s.common {
			addAt(r.scores, s.seats[s.starts[k]:s.starts[k+1]], score-base)
		}
	}
}

func addAt[T int32 | float64](cells []T, seats []int32, amount T) {
	for _, seat := range seats {
		cells[seat] += amount
	}
}

func (r *identityRow) finish() {
	for j := range r.scores {
		r.scores[j] += r.owedScore
		if r.counts[j] += r.owedCount; r.counts[j] == 0 {
			r.scores[j] = 0 // and not what rounding left
		}
	}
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
