package forecast

import (
	"sort"
	"time"
)

// A handout copies parts of a series for a forecaster. No copy shares memory
// with the series or with another copy, even when resliced to its capacity.
type handout struct {
	source     Series
	valuesOnly bool
	numbers    arena[float64]
	dates      arena[time.Time]
}

func (h *handout) targets(known, steps int) []time.Time {
	if len(h.source.Dates) == 0 {
		return make([]time.Time, steps)
	}
	return h.dates.copyOf(h.source.Dates[known : known+steps])
}

// points copies the points from index start up to end, with the interventions
// that became known over them.
func (h *handout) points(start, end int) Series {
	part := Series{Values: h.numbers.copyOf(h.source.Values[start:end])}
	if h.valuesOnly {
		return part
	}
	if len(h.source.Columns) > 0 {
		part.Columns = make([]Column, len(h.source.Columns))
		for i, column := range h.source.Columns {
			part.Columns[i] = Column{column.Name, h.numbers.copyOf(column.Values[start:end])}
		}
	}
	if len(h.source.Dates) > 0 {
		part.Dates = h.dates.copyOf(h.source.Dates[start:end])
		part.Interventions = append(part.Interventions, h.source.Interventions[h.interventionsBy(start):h.interventionsBy(end)]...)
	}
	return part
}

// interventionsBy counts the interventions dated up to the last of the first known points.
func (h *handout) interventionsBy(known int) int {
	if known == 0 {
		return 0
	}
	all, origin := h.source.Interventions, h.source.Dates[known-1]
	return sort.Search(len(all), func(i int) bool { return all[i].Date.After(origin) })
}

// An arena cuts small copies from larger blocks, to spare a learner several
// allocations at every step. It never reuses what it has given out.
type arena[T any] struct{ free []T }

const arenaBlock = 64

func (a *arena[T]) copyOf(items []T) []T {
	n := len(items)
	if n > len(a.free) {
		a.free = make([]T, max(n, arenaBlock))
	}
	copied := a.free[:n:n]
	a.free = a.free[n:]
	copy(copied, items)
	return copied
}
