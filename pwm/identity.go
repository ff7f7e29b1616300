package pwm

import (
	"context"

	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/stats"
)

// bandRows is how many rows of the matrices S and N are filled together. They
// share the walk over a slot's seats, and still fit the nearest cache.
const bandRows = 4

// A band is the rows of some neighbouring seats of one group.
type band struct {
	group, firstSeat int
	attendances      []attendance
}

// An attendance holds the places in a slot of a band's people, counted from 1; 0 is for one who is absent.
type attendance struct {
	slot   int32
	places [bandRows]int32
}

func bandsOf(seats seating, slots []slot) []band {
	var bands []band
	firstBand := make([]int, len(seats.sizes))
	for g, size := range seats.sizes {
		firstBand[g] = len(bands)
		for seat := 0; seat < size; seat += bandRows {
			bands = append(bands, band{group: g, firstSeat: seat})
		}
	}
	for i := range slots {
		for place, seat := range slots[i].seats {
			b := &bands[firstBand[slots[i].group]+int(seat/bandRows)]
			if n := len(b.attendances); n == 0 || b.attendances[n-1].slot != int32(i) {
				b.attendances = append(b.attendances, attendance{slot: int32(i)})
			}
			b.attendances[len(b.attendances)-1].places[seat%bandRows] = int32(place + 1)
		}
	}
	return bands
}

// identityGroups fills the matrices S and N, in which row i holds person i's
// forecasts scored against everyone's outcomes.
func (p *panel) identityGroups(ctx context.Context, seats seating, slots []slot) ([]stats.IdentityGroup, error) {
	groups := make([]stats.IdentityGroup, len(seats.sizes))
	for g, size := range seats.sizes {
		groups[g] = stats.IdentityGroup{Size: size, Scores: make([]float64, size*size), Counts: make([]int32, size*size)}
	}
	bands := bandsOf(seats, slots)
	progress := parallel.NewCounter(p.opts.Progress, "swapping identities", len(bands))
	return groups, parallel.For(ctx, len(bands), p.opts.Workers, func(_, i int) error {
		defer progress.Add(1)
		group := groups[bands[i].group]
		sums := bandSums{scores: make([][bandRows]float64, group.Size), counts: make([][bandRows]int32, group.Size)}
		for _, at := range bands[i].attendances {
			sums.add(&slots[at.slot], at.places)
		}
		sums.copyTo(group, bands[i].firstSeat)
		return nil
	})
}

// bandSums are the cells of a band, column by column.
type bandSums struct {
	scores [][bandRows]float64
	counts [][bandRows]int32
	// These are owed to every column. Charging a slot's commonest outcome to all
	// leaves only the other people to visit.
	owedScores [bandRows]float64
	owedCounts [bandRows]int32
}

// add scores the members at the given places against each member's outcome.
func (b *bandSums) add(s *slot, places [bandRows]int32) {
	var (
		base, unowed   [bandRows]float64
		present, minus [bandRows]int32
	)
	for row, place := range places {
		if place > 0 {
			present[row], minus[row] = 1, -1
		}
	}
	if s.common >= 0 {
		base = s.scoresAt(places, s.common)
		for row := range places {
			b.owedScores[row] += base[row]
			b.owedCounts[row] += present[row]
			unowed[row] = -base[row]
		}
		addAt(b.scores, s.absent, unowed)
		addAt(b.counts, s.absent, minus)
	} else {
		addAt(b.counts, s.seats, present)
	}
	for k := range s.width() {
		if k == s.common || s.count(k) == 0 {
			continue
		}
		scores := s.scoresAt(places, k)
		for row := range scores {
			scores[row] -= base[row]
		}
		addAt(b.scores, s.seats[s.starts[k]:s.starts[k+1]], scores)
	}
}

func (s *slot) scoresAt(places [bandRows]int32, outcome int) (scores [bandRows]float64) {
	for row, place := range places {
		if place > 0 {
			scores[row] = s.scores[int(place-1)*s.width()+outcome]
		}
	}
	return scores
}

func addAt[T int32 | float64](columns [][bandRows]T, seats []int32, amounts [bandRows]T) {
	a, b, c, d := amounts[0], amounts[1], amounts[2], amounts[3]
	for _, seat := range seats {
		column := &columns[seat]
		column[0] += a
		column[1] += b
		column[2] += c
		column[3] += d
	}
}

func (b *bandSums) copyTo(group stats.IdentityGroup, firstSeat int) {
	for row := range min(bandRows, group.Size-firstSeat) {
		for j := range group.Size {
			cell := (firstSeat+row)*group.Size + j
			// A cell without a count stays 0, and not what rounding left.
			if group.Counts[cell] = b.counts[j][row] + b.owedCounts[row]; group.Counts[cell] != 0 {
				group.Scores[cell] = b.scores[j][row] + b.owedScores[row]
			}
		}
	}
}
