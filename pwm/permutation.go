package pwm

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/pwm/internal/disclosure"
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

// A seating splits a system's people into the groups within which identities
// are exchanged. Both slices are indexed by person.
type seating struct {
	group, seat []int32
	sizes       []int
}

func (p *panel) seat(card *scorecard) seating {
	var present disclosure.Cohort
	for _, s := range card.scored {
		present.Add(p.resolved[s.row].Person)
	}
	people := present.People()
	groups := (len(people) + p.opts.MaxGroupPeople - 1) / p.opts.MaxGroupPeople
	if groups > 1 {
		rng.New(rng.Derive(p.opts.Seed, "permutation groups")).Shuffle(len(people), func(a, b int) {
			people[a], people[b] = people[b], people[a]
		})
	}
	s := seating{make([]int32, len(p.people)), make([]int32, len(p.people)), make([]int, groups)}
	for i, person := range people {
		s.group[person], s.seat[person] = int32(i%groups), int32(i/groups)
		s.sizes[i%groups]++
	}
	return s
}

// A slot holds scored forecasts of different people that can stand in for each other.
type slot struct {
	group int32
	// members are indices in the card's scored forecasts. Once the slot is
	// aligned they are in order of outcome, and those from starts[k] up to
	// starts[k+1] have outcome k. An unmatched slot has none.
	members []int32
	seats   []int32
	starts  []int32
	byLabel bool

	// scores[i*width+k] is the log score of member i if outcome k came true, less
	// the means of its row and column, plus the grand mean.
	scores []float64
	// When the commonest outcome has more people than the group has outside the
	// slot, common is that outcome and absent are their seats. Else common is −1.
	common int
	absent []int32

	wrongPersonBits, sharedBits float64 // sums over the members
}

type slotKey struct {
	horizon                  time.Duration
	task, day, bucket, group int32
}

// slots sorts a card's scored forecasts by task, horizon, day, bucket, group,
// and their ordinal among the person's there.
func (p *panel) slots(card *scorecard, seats seating) []slot {
	var (
		occasions []slot
		index     = map[slotKey]int{}
		lastKey   slotKey
		last      int
	)
	for i, s := range card.scored {
		row, in := &p.rows[s.row], &p.resolved[s.row]
		key := slotKey{p.horizon(s.row), row.task, row.day, int32(in.Bucket(p.opts.BucketHours)), seats.group[in.Person]}
		if key != lastKey {
			var known bool
			if last, known = index[key]; !known {
				last, occasions = len(occasions), append(occasions, slot{group: key.group})
				index[key] = last
			}
			lastKey = key
		}
		occasions[last].members = append(occasions[last].members, int32(i))
	}
	return p.splitByOrdinal(card, occasions)
}

func (p *panel) splitByOrdinal(card *scorecard, occasions []slot) []slot {
	var slots []slot
	ordinals := make([]int, len(p.people))
	for _, occasion := range occasions {
		first := len(slots)
		for _, member := range occasion.members {
			ordinal := &ordinals[p.resolved[card.scored[member].row].Person]
			if first+*ordinal == len(slots) {
				slots = append(slots, slot{group: occasion.group})
			}
			slots[first+*ordinal].members = append(slots[first+*ordinal].members, member)
			*ordinal++
		}
		for _, member := range slots[first].members {
			ordinals[p.resolved[card.scored[member].row].Person] = 0
		}
	}
	return slots
}

// align matches answers by label if the members' sets are the same. If not, it
// matches them by position, and drops anyone whose outcome lies beyond the shortest list.
func (p *panel) align(card *scorecard, seats seating, s *slot) {
	first := p.resolved[card.scored[s.members[0]].row].Answers
	width := len(first.Index)
	s.byLabel = true
	for _, member := range s.members {
		answers := p.resolved[card.scored[member].row].Answers
		s.byLabel, width = s.byLabel && answers.Set == first.Set, min(width, len(answers.Index))
	}
	byOutcome := make([][]int32, width)
	for _, member := range s.members {
		in := &p.resolved[card.scored[member].row]
		outcome := int(in.Outcome)
		if !s.byLabel {
			outcome = in.Answers.Position(in.Outcome)
		}
		if outcome < width {
			byOutcome[outcome] = append(byOutcome[outcome], member)
		}
	}
	s.members, s.starts = s.members[:0], make([]int32, 1, width+1)
	for _, members := range byOutcome {
		s.members = append(s.members, members...)
		s.starts = append(s.starts, int32(len(s.members)))
	}
	if len(s.members) < 2 {
		s.members = nil
		return
	}
	s.seats = make([]int32, len(s.members))
	for i, member := range s.members {
		s.seats[i] = seats.seat[p.resolved[card.scored[member].row].Person]
	}
	s.findCommon(seats.sizes[s.group])
}

func (s *slot) width() int { return len(s.starts) - 1 }

func (s *slot) count(outcome int) int { return int(s.starts[outcome+1] - s.starts[outcome]) }

func (s *slot) findCommon(groupSize int) {
	s.common = 0
	for k := range s.width() {
		if s.count(k) > s.count(s.common) {
			s.common = k
		}
	}
	if s.count(s.common) <= groupSize-len(s.seats) {
		s.common = -1
		return
	}
	taken := make([]bool, groupSize)
	for _, seat := range s.seats {
		taken[seat] = true
	}
	for seat := range taken {
		if !taken[seat] {
			s.absent = append(s.absent, int32(seat))
		}
	}
}

// memberLogs fills logs with log₂ of a member's floored probability for each of
// the slot's outcomes, and returns their total over the members' outcomes.
func (p *panel) memberLogs(card *scorecard, s *slot, member int32, logs []float64) (total float64) {
	forecast := card.scored[member]
	q, index := p.vector(card, forecast), p.resolved[forecast.row].Answers.Index
	for k := range logs {
		answer := int32(k)
		if !s.byLabel {
			answer = index[k]
		}
		logs[k] = p.flooredLog(q, answer)
		total += float64(s.count(k)) * logs[k]
	}
	return total
}

// summarise sets the figures of an aligned slot, in time linear in its members.
func (p *panel) summarise(card *scorecard, s *slot) {
	m, width := float64(len(s.members)), s.width()
	logs, totals, centres := make([]float64, len(s.members)*width), make([]float64, len(s.members)), make([]float64, width)
	var all, own, routine float64
	for i, member := range s.members {
		row := logs[i*width:][:width]
		totals[i] = p.memberLogs(card, s, member, row)
		for k, log := range row {
			centres[k] += log / m
		}
		all, own, routine = all+totals[i], own-card.scored[member].loss, routine-p.rows[card.scored[member].row].r2Loss
	}
	// Each member's outcome is the wrong one for the m − 1 others.
	s.wrongPersonBits = (all-own)/(m-1) - routine
	if s.byLabel {
		s.sharedBits = p.sharedBits(card, s, logs)
	}
	for k := range centres {
		centres[k] -= all / (m * m)
	}
	for i, total := range totals {
		for k, centre := range centres {
			logs[i*width+k] -= total/m + centre
		}
	}
	s.scores = logs
}

// sharedBits totals the gain over R2 of q̃_j ∝ R2_j·exp(mean over the other i of
// ln(q_i/R2_i)).
func (p *panel) sharedBits(card *scorecard, s *slot, logs []float64) float64 {
	width := s.width()
	routineLogs := func(member int32) []float64 {
		return p.routineLogs[p.rows[card.scored[member].row].routineLogs:][:width]
	}
	totals := make([]float64, width)
	for i, member := range s.members {
		for k, log := range routineLogs(member) {
			totals[k] += logs[i*width+k] - log
		}
	}
	var bits float64
	tilts := make([]float64, width)
	for i, member := range s.members {
		var sum float64
		for k, log := range routineLogs(member) {
			tilts[k] = (totals[k] - (logs[i*width+k] - log)) / float64(len(s.members)-1)
			sum += math.Exp((log + tilts[k]) * math.Ln2)
		}
		bits += tilts[p.resolved[card.scored[member].row].Outcome] - math.Log2(sum)
	}
	return bits
}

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
