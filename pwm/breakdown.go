package pwm

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/holdout/holdout/internal/routine"
	"github.com/holdout/holdout/pwm/internal/disclosure"
	"github.com/holdout/holdout/pwm/internal/protocol"
)

// cellSums are the totals of some scored forecasts.
type cellSums struct {
	disclosure.Cohort
	logScores, r1Bits, r2Bits float64
}

func (c *cellSums) include(other cellSums) {
	c.Cohort.Include(other.Cohort)
	c.logScores += other.logScores
	c.r1Bits += other.r1Bits
	c.r2Bits += other.r2Bits
}

func (c cellSums) cell(name string, withheld bool) Cell {
	if withheld {
		return Cell{Name: name, Withheld: true, LogScoreBits: math.NaN(), R1Bits: math.NaN(), R2Bits: math.NaN()}
	}
	n := float64(c.Observations)
	return Cell{Name: name, People: c.Size(), Scored: c.Observations, LogScoreBits: c.logScores / n, R1Bits: c.r1Bits / n, R2Bits: c.r2Bits / n}
}

// An atom is the finest cell, of which every published one is a union.
type atom struct {
	atomKey
	cellSums
}

type atomKey struct{ task, horizon, day int64 }

func (p *panel) atoms(card *scorecard) []atom {
	var atoms []atom
	var index routine.Names[atomKey]
	for _, s := range card.scored {
		row := &p.rows[s.row]
		key := atomKey{int64(row.task), int64(p.horizon(s.row)), int64(p.days[row.day])}
		i := int(index.ID(key))
		if i == len(atoms) {
			atoms = append(atoms, atom{atomKey: key})
		}
		a := &atoms[i]
		a.Add(p.resolved[s.row].Person)
		a.logScores += s.loss
		a.r1Bits = a.r1Bits + row.r1Loss - s.loss
		a.r2Bits = a.r2Bits + row.r2Loss - s.loss
	}
	return atoms
}

// A partition splits the atoms into cells, in order of a key.
type partition struct {
	key      func(atomKey) int64
	keys     []int64
	sums     []cellSums
	withheld []bool
	// blocks numbers, for each cell, the set of cells whose sum can be had from
	// what is published.
	blocks []int
}

func newPartition(atoms []atom, key func(atomKey) int64) *partition {
	keys := map[int64]bool{}
	for _, a := range atoms {
		keys[key(a.atomKey)] = true
	}
	n := len(keys)
	part := &partition{key, slices.Sorted(maps.Keys(keys)), make([]cellSums, n), make([]bool, n), make([]int, n)}
	for _, a := range atoms {
		part.sums[part.cellOf(a.atomKey)].include(a.cellSums)
	}
	return part
}

func (part *partition) cellOf(a atomKey) int {
	i, _ := slices.BinarySearch(part.keys, part.key(a))
	return i
}

func (part *partition) cohorts() []disclosure.Cohort {
	return mapped(part.sums, func(sums cellSums) disclosure.Cohort { return sums.Cohort })
}

func (part *partition) blockOf(a atom) int { return part.blocks[part.cellOf(a.atomKey)] }

// protect withholds the small cells, and all the cells if they could be set
// against those of two partitions already published to isolate too few people.
func (part *partition) protect(atoms []atom, minPeople int, first, second *partition) {
	part.withheld = disclosure.Withhold(part.cohorts(), minPeople)
	for i, withheld := range part.withheld {
		if !withheld {
			part.blocks[i] = i + 1
		}
	}
	if part.followsFrom(second, atoms) {
		return
	}
	// Whatever the two give together is constant on each pair of their blocks.
	crossed := disclosure.Crossing{}
	for _, a := range atoms {
		crossed.Add(part.blockOf(a), first.blockOf(a)*(len(second.blocks)+1)+second.blockOf(a), a.Cohort)
	}
	if crossed.Exposes(minPeople) {
		part.withheld = slices.Repeat([]bool{true}, len(part.keys))
		clear(part.blocks)
	}
}

// followsFrom reports whether each block is a union of the other's, and so tells nothing new.
func (part *partition) followsFrom(other *partition, atoms []atom) bool {
	within := map[int]int{}
	for _, a := range atoms {
		if block, seen := within[other.blockOf(a)]; seen && block != part.blockOf(a) {
			return false
		}
		within[other.blockOf(a)] = part.blockOf(a)
	}
	return true
}

func (part *partition) cells(name func(key int64) string) []Cell {
	cells := make([]Cell, len(part.keys))
	for i, key := range part.keys {
		cells[i] = part.sums[i].cell(name(key), part.withheld[i])
	}
	return cells
}

// cumulate withholds weeks and joins days so that the two never cut across each
// other: a week is published whole, with points inside it, or lies between two points.
func cumulate(weeks, days *partition, minPeople int) []CumulativeSkill {
	weeks.withheld = slices.Repeat([]bool{true}, len(weeks.keys))
	var points []CumulativeSkill
	var running cellSums
	var from int
	dayCohorts := days.cohorts()
	for _, joined := range disclosure.Spans(weeks.cohorts(), minPeople) {
		to, _ := slices.BinarySearch(days.keys, weeks.keys[joined.To-1]+7)
		steps := []disclosure.Span{{To: to - from}}
		if joined.To-joined.From == 1 {
			weeks.withheld[joined.From], steps = false, disclosure.Spans(dayCohorts[from:to], minPeople)
		}
		for _, step := range steps {
			for d := from + step.From; d < from+step.To; d++ {
				running.include(days.sums[d])
				days.blocks[d] = len(points)
			}
			soFar := running.cell("", false)
			day := routine.Date(int32(days.keys[from+step.To-1]))
			points = append(points, CumulativeSkill{Day: day, Scored: soFar.Scored, R1Bits: soFar.R1Bits, R2Bits: soFar.R2Bits})
		}
		from = to
	}
	return points
}

func (p *panel) breakdowns(card *scorecard) (Breakdowns, []CumulativeSkill) {
	atoms, minPeople := p.atoms(card), p.opts.MinCellPeople
	days := newPartition(atoms, func(a atomKey) int64 { return a.day })
	weeks := newPartition(atoms, func(a atomKey) int64 { return a.day - a.day%7 })
	tasks := newPartition(atoms, func(a atomKey) int64 { return a.task })
	horizons := newPartition(atoms, func(a atomKey) int64 { return a.horizon })
	points := cumulate(weeks, days, minPeople)
	tasks.protect(atoms, minPeople, days, days)
	horizons.protect(atoms, minPeople, days, tasks)
	return Breakdowns{
		Task:    tasks.cells(func(task int64) string { return p.tasks[task] }),
		Horizon: horizons.cells(func(horizon int64) string { return protocol.HorizonName(time.Duration(horizon)) }),
		Week:    weeks.cells(func(monday int64) string { return routine.Date(int32(monday)).Format(time.DateOnly) }),
	}, points
}
