// Package disclosure decides which sums over people may be published, so that
// no figure, and no difference of figures, describes too few of them.
package disclosure

import (
	"math/bits"
)

// A Cohort is the set of people behind some number of Observations.
type Cohort struct {
	words        []uint64
	Observations int
}

// Add counts an observation of a person.
func (c *Cohort) Add(person int32) {
	c.grow(int(person/64) + 1)
	c.words[person/64] |= 1 << (person % 64)
	c.Observations++
}

func (c *Cohort) grow(words int) {
	if words > len(c.words) {
		c.words = append(c.words, make([]uint64, words-len(c.words))...)
	}
}

// Include adds the people and observations of another cohort.
func (c *Cohort) Include(other Cohort) {
	c.grow(len(other.words))
	for i, word := range other.words {
		c.words[i] |= word
	}
	c.Observations += other.Observations
}

// Size counts the people.
func (c Cohort) Size() int {
	var n int
	for _, word := range c.words {
		n += bits.OnesCount64(word)
	}
	return n
}

// People returns them in increasing order.
func (c Cohort) People() []int32 {
	var people []int32
	for i, word := range c.words {
		for ; word != 0; word &= word - 1 {
			people = append(people, int32(64*i+bits.TrailingZeros64(word)))
		}
	}
	return people
}

// Withhold marks the cells with too few people. The total gives away the sum of
// those, so if that is one cell or still too few people, the smallest other
// cell is marked as well. Empty cells describe no one.
func Withhold(cells []Cohort, minPeople int) []bool {
	withheld := make([]bool, len(cells))
	var hidden Cohort
	smallest := -1
	for i, cell := range cells {
		switch size := cell.Size(); {
		case size == 0:
		case size < minPeople:
			withheld[i] = true
			hidden.Include(cell)
		case smallest < 0 || cell.Observations < cells[smallest].Observations:
			smallest = i
		}
	}
	if size := hidden.Size(); size > 0 && size < minPeople && smallest >= 0 {
		withheld[smallest] = true
	}
	return withheld
}

// A Span is the cells [From, To).
type Span struct{ From, To int }

// Spans joins consecutive cells until each span has enough people; what
// is left over joins the last. There are none if all the cells have too few.
func Spans(cells []Cohort, minPeople int) []Span {
	var (
		joined []Span
		open   Cohort
		from   int
	)
	for i, cell := range cells {
		open.Include(cell)
		if open.Size() >= minPeople {
			joined = append(joined, Span{from, i + 1})
			open = Cohort{}
			from = i + 1
		}
	}
	if len(joined) > 0 {
		joined[len(joined)-1].To = len(cells)
	}
	return joined
}

// A Crossing holds the people in each pair of blocks of two partitions whose
// blocks' sums are both published.
type Crossing map[[2]int]*Cohort

// Add adds people who are in the given block of each partition.
func (x Crossing) Add(first, second int, people Cohort) {
	// The two partitions' blocks are the even and the odd nodes of one graph.
	x.join([2]int{2 * first, 2*second + 1}, people)
}

func (x Crossing) join(edge [2]int, people Cohort) {
	if x[edge] == nil {
		x[edge] = new(Cohort)
	}
	x[edge].Include(people)
}

// Exposes reports whether adding and subtracting published sums might isolate
// too few people. What such a sum leaves is a cut of the graph, and no small
// cut parts two nodes that enough people join. So those nodes are merged for as
// long as any are found, and the partitions are safe if no edge remains.
func (x Crossing) Exposes(minPeople int) bool {
	parents := map[int]int{}
	root := func(node int) int {
		start := node
		for parent, ok := parents[node]; ok; parent, ok = parents[node] {
			node = parent
		}
		if start != node {
			parents[start] = node
		}
		return node
	}
	for len(x) > 0 {
		before := len(parents)
		for edge, people := range x {
			if a, b := root(edge[0]), root(edge[1]); a != b && people.Size() >= minPeople {
				parents[max(a, b)] = min(a, b)
			}
		}
		if len(parents) == before {
			return true
		}
		merged := Crossing{}
		for edge, people := range x {
			if a, b := root(edge[0]), root(edge[1]); a != b {
				merged.join([2]int{min(a, b), max(a, b)}, *people)
			}
		}
		x = merged
	}
	return false
}
