package pwm

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/routine"
)

// Slots are paired if they lie this many days apart, or a horizon if that is more.
const minPairDays = 3

// mostPartners bounds the earlier slots that one is paired with, which keeps the
// time linear in days. A slot of over 128 people needs fewer for the same precision.
func mostPartners(people int) int { return min(256, max(32, 32768/people)) }

// A tiltedSlot holds how a slot's forecasts and outcomes depart from the habit baseline.
type tiltedSlot struct {
	slotKey
	// seats are in order of person.
	seats      []tiltedSeat
	departures []departure
}

type tiltedSeat struct {
	answers *routine.Set
	person  int32
	start   int32 // in departures, which has one for each answer
}

// A departure is, for one answer, t = log₂(q/h) less its mean over the answers, and r = [it came true] − h.
type departure struct{ t, r float64 }

// survivingShare is √(swapped/own), or NaN unless own > 0. For each person in two
// slots, a = t·t′ says how alike the two forecasts depart, and b = r·r′ how alike the
// outcomes do. own sums a·b, and swapped sums one person's a times the others' mean b.
// No label is compared between people, so labels can be private.
func (p *panel) survivingShare(ctx context.Context, card *scorecard, slots []slot) (float64, error) {
	var tilted []tiltedSlot
	for _, s := range slots {
		if len(s.members) > 1 {
			tilted = append(tilted, p.tilt(card, s))
		}
	}
	order := func(a tiltedSlot, b slotKey) int {
		return cmp.Or(cmp.Compare(a.task, b.task), cmp.Compare(a.group, b.group), cmp.Compare(a.day, b.day))
	}
	slices.SortStableFunc(tilted, func(a, b tiltedSlot) int { return order(a, b.slotKey) })
	gap := int32(max(minPairDays, horizonDays(card.horizon)))
	sums := make([]pairSums, len(tilted))
	err := parallel.For(ctx, len(tilted), p.opts.Workers, func(_, i int) error {
		s := &tilted[i]
		tooNear, _ := slices.BinarySearch(p.days, p.days[s.day]-gap+1)
		from, _ := slices.BinarySearchFunc(tilted, slotKey{task: s.task, group: s.group}, order)
		to, _ := slices.BinarySearchFunc(tilted, slotKey{task: s.task, group: s.group, day: int32(tooNear)}, order)
		partners := min(to-from, mostPartners(len(s.seats)))
		for j := range partners {
			sums[i].add(s, &tilted[from+j*(to-from)/partners])
		}
		return nil
	})
	var total pairSums
	for _, sum := range sums {
		total.own += sum.own
		total.swapped += sum.swapped
	}
	if !(total.own > negligibleBits) {
		return math.NaN(), err
	}
	return math.Sqrt(max(0, total.swapped) / total.own), err
}

func (p *panel) tilt(card *scorecard, s slot) tiltedSlot {
	person := func(member int32) int32 { return p.resolved[card.scored[member].row].Person }
	members := slices.SortedFunc(slices.Values(s.members), func(a, b int32) int { return cmp.Compare(person(a), person(b)) })
	width := len(p.habit(card.scored[members[0]].row))
	tilted := tiltedSlot{s.slotKey, make([]tiltedSeat, len(members)), make([]departure, 0, width*len(members))}
	for i, member := range members {
		scored, start := card.scored[member], len(tilted.departures)
		in, q, habit := &p.resolved[scored.row], p.vector(card, scored), p.habit(scored.row)
		tilted.seats[i] = tiltedSeat{in.Answers.Set, in.Person, int32(start)}
		var mean float64
		for k, h := range habit {
			t := p.flooredLog(q, int32(k)) - p.flooredLog(habit, int32(k))
			tilted.departures = append(tilted.departures, departure{t, -h})
			mean += t / float64(len(habit))
		}
		own := tilted.departures[start:]
		own[in.Outcome].r++
		for k := range own {
			own[k].t -= mean
		}
	}
	return tilted
}

type pairSums struct{ own, swapped float64 }

// add takes the people who are in both slots with the same answers, if there are two.
func (sums *pairSums) add(first, second *tiltedSlot) {
	var people, sumA, sumB, sumAB float64
	rest := second.seats
	for _, seat := range first.seats {
		for len(rest) > 0 && rest[0].person < seat.person {
			rest = rest[1:]
		}
		if len(rest) == 0 || rest[0].person != seat.person || rest[0].answers != seat.answers {
			continue
		}
		var a, b float64
		others := second.departures[rest[0].start:][:len(seat.answers.IDs)]
		for k, d := range first.departures[seat.start:][:len(others)] {
			a += d.t * others[k].t
			b += d.r * others[k].r
		}
		people++
		sumA += a
		sumB += b
		sumAB += a * b
	}
	if people > 1 {
		sums.own += sumAB
		sums.swapped += (sumA*sumB - sumAB) / (people - 1)
	}
}
