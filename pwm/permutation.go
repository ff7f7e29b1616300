package pwm

import (
	"context"
	"slices"
	"time"

	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/routine"
	"github.com/holdout/holdout/pwm/internal/disclosure"
	"github.com/holdout/holdout/stats"
)

// permutation fills in the figures of the permutation gate, and returns the number of
// permutations that there are.
func (p *panel) permutation(ctx context.Context, system *System, card *scorecard) (float64, error) {
	grouped := p.groupPeople(card)
	slots := p.slots(card, grouped)
	surviving, err := p.survivingShare(ctx, card, slots)
	if err != nil {
		return 0, err
	}
	err = parallel.For(ctx, len(slots), p.opts.Workers, func(_, i int) error {
		p.align(card, grouped, &slots[i])
		if slots[i].members != nil {
			p.measureSlot(card, &slots[i])
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	groups, err := p.identityGroups(ctx, card, grouped, slots)
	if err != nil {
		return 0, err
	}
	found, err := stats.IdentityPermutation(ctx, groups, stats.IdentityOptions{Draws: p.opts.Draws, Seed: p.opts.Seed, Workers: p.opts.Workers})
	var matched int
	for _, s := range slots {
		matched += len(s.members)
	}
	system.Permutation = Permutation{
		Statistic: found.Statistic, P: found.P, Draws: found.Draws, Exact: found.Exact, Null: nullHistogram(found.Null),
		SurvivingShare: surviving, MatchedShare: float64(matched) / float64(len(card.scored)),
	}
	return found.Arrangements, err
}

func nullHistogram(null []float64) []NullBin {
	if len(null) == 0 {
		return nil
	}
	low, high := slices.Min(null), slices.Max(null)
	if high-low <= negligibleBits {
		return []NullBin{{From: low, To: low, Count: len(null)}}
	}
	const mostBins = 40
	bins := make([]NullBin, min(mostBins, len(null)))
	width := (high - low) / float64(len(bins))
	for b := range bins {
		bins[b].From = low + float64(b)*width
		bins[b].To = min(high, low+float64(b+1)*width)
	}
	for _, statistic := range null {
		bins[min(len(bins)-1, int((statistic-low)/width))].Count++
	}
	return bins
}

// A grouping splits a system's people into the groups within which identities
// are exchanged. Each person has a group, and a column in its square matrices.
type grouping struct {
	group, column []int32
	sizes         []int
}

func (p *panel) groupPeople(card *scorecard) grouping {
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
	s := grouping{make([]int32, len(p.people)), make([]int32, len(p.people)), make([]int, groups)}
	for i, person := range people {
		s.group[person], s.column[person] = int32(i%groups), int32(i/groups)
		s.sizes[i%groups]++
	}
	return s
}

// A slot holds scored forecasts of different people that can be exchanged.
type slot struct {
	slotKey
	// members are indices in the card's scored forecasts. Once the slot is
	// aligned they are in order of outcome, and those from starts[k] up to
	// starts[k+1] have outcome k. An unmatched slot has none.
	members []int32
	columns []int32 // of the members
	starts  []int32
	byLabel bool

	// scores[i*width+k] is the log score of member i if outcome k came true, less
	// the means of its row and column, plus the grand mean.
	scores []float64
}

type slotKey struct {
	horizon                  time.Duration
	task, day, bucket, group int32
}

// slots sorts a card's scored forecasts by task, horizon, day, bucket, group,
// and their ordinal among the person's there.
func (p *panel) slots(card *scorecard, grouped grouping) []slot {
	var periods []slot
	var index routine.Names[slotKey]
	for i, s := range card.scored {
		row, in := &p.rows[s.row], &p.resolved[s.row]
		key := slotKey{p.horizon(s.row), row.task, row.day, int32(in.Bucket(p.opts.BucketHours)), grouped.group[in.Person]}
		period := int(index.ID(key))
		if period == len(periods) {
			periods = append(periods, slot{slotKey: key})
		}
		periods[period].members = append(periods[period].members, int32(i))
	}
	return p.splitByOrdinal(card, periods)
}

func (p *panel) splitByOrdinal(card *scorecard, periods []slot) []slot {
	var slots []slot
	ordinals := make([]int, len(p.people))
	for _, period := range periods {
		first := len(slots)
		for _, member := range period.members {
			ordinal := &ordinals[p.resolved[card.scored[member].row].Person]
			if first+*ordinal == len(slots) {
				slots = append(slots, slot{slotKey: period.slotKey})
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
func (p *panel) align(card *scorecard, grouped grouping, s *slot) {
	first := p.resolved[card.scored[s.members[0]].row].Answers
	width := len(first.Index)
	s.byLabel = true
	for _, member := range s.members {
		answers := p.resolved[card.scored[member].row].Answers
		s.byLabel = s.byLabel && answers.Set == first.Set
		width = min(width, len(answers.Index))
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
	s.members = s.members[:0]
	s.starts = make([]int32, 1, width+1)
	for _, members := range byOutcome {
		s.members = append(s.members, members...)
		s.starts = append(s.starts, int32(len(s.members)))
	}
	if len(s.members) < 2 {
		s.members = nil
		return
	}
	s.columns = make([]int32, len(s.members))
	for i, member := range s.members {
		s.columns[i] = grouped.column[p.resolved[card.scored[member].row].Person]
	}
}

func (s *slot) width() int { return len(s.starts) - 1 }

func (s *slot) count(outcome int) int { return int(s.starts[outcome+1] - s.starts[outcome]) }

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

// measureSlot sets the scores of an aligned slot, in time linear in its members.
func (p *panel) measureSlot(card *scorecard, s *slot) {
	m, width := float64(len(s.members)), s.width()
	logs, totals, columnMeans := make([]float64, len(s.members)*width), make([]float64, len(s.members)), make([]float64, width)
	var all float64
	for i, member := range s.members {
		row := logs[i*width:][:width]
		totals[i] = p.memberLogs(card, s, member, row)
		for k, log := range row {
			columnMeans[k] += log / m
		}
		all += totals[i]
	}
	for k := range columnMeans {
		columnMeans[k] -= all / (m * m)
	}
	for i, total := range totals {
		for k, columnMean := range columnMeans {
			logs[i*width+k] -= total/m + columnMean
		}
	}
	s.scores = logs
}

// identityGroups fills the matrices S and N, in which row i holds person i's
// forecasts scored against everyone's outcomes.
func (p *panel) identityGroups(ctx context.Context, card *scorecard, grouped grouping, slots []slot) ([]stats.IdentityGroup, error) {
	groups := make([]stats.IdentityGroup, len(grouped.sizes))
	for g, size := range grouped.sizes {
		groups[g] = stats.IdentityGroup{Size: size, Scores: make([]float64, size*size), Counts: make([]int32, size*size)}
	}
	type seat struct{ slot, member int32 }
	seats := make([][]seat, len(p.people))
	for i := range slots {
		for m, member := range slots[i].members {
			person := p.resolved[card.scored[member].row].Person
			seats[person] = append(seats[person], seat{int32(i), int32(m)})
		}
	}
	progress := parallel.NewCounter(p.opts.Progress, "swapping identities", len(seats))
	return groups, parallel.For(ctx, len(seats), p.opts.Workers, func(_, person int) error {
		defer progress.Add(1)
		if len(seats[person]) == 0 {
			return nil
		}
		group := &groups[grouped.group[person]]
		row := int(grouped.column[person]) * group.Size
		scores, counts := group.Scores[row:][:group.Size], group.Counts[row:][:group.Size]
		// A slot that has everyone counts once in every column.
		var full int32
		for _, at := range seats[person] {
			s := &slots[at.slot]
			s.addToRow(int(at.member), scores)
			if len(s.columns) == group.Size {
				full++
				continue
			}
			for _, column := range s.columns {
				counts[column]++
			}
		}
		for column := range counts {
			counts[column] += full
		}
		return nil
	})
}

// addToRow scores one member's forecast against each member's outcome.
func (s *slot) addToRow(member int, scores []float64) {
	for k, score := range s.scores[member*s.width():][:s.width()] {
		for _, column := range s.columns[s.starts[k]:s.starts[k+1]] {
			scores[column] += score
		}
	}
}
