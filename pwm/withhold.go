package pwm

import "math/bits"

// A cohort is the set of people behind some number of observations.
type cohort struct {
	words        []uint64
	observations int
}

func (c *cohort) add(person int32) {
	c.grow(int(person/64) + 1)
	c.words[person/64] |= 1 << (person % 64)
	c.observations++
}

func (c *cohort) grow(words int) {
	if words > len(c.words) {
		c.words = append(c.words, make([]uint64, words-len(c.words))...)
	}
}

func (c *cohort) include(other cohort) {
	c.grow(len(other.words))
	for i, word := range other.words {
		c.words[i] |= word
	}
	c.observations += other.observations
}

func (c cohort) size() int {
	var n int
	for _, word := range c.words {
		n += bits.OnesCount64(word)
	}
	return n
}

func (c cohort) members() []int32 {
	var people []int32
	for i, word := range c.words {
		for ; word != 0; word &= word - 1 {
			people = append(people, int32(64*i+bits.TrailingZeros64(word)))
		}
	}
	return people
}

// withhold marks the cells with too few people. The total gives away the sum of
// those, so if that is one cell or still too few people, the smallest other
// cell is marked as well. Empty cells describe no one.
func withhold(cells []cohort, minPeople int) []bool {
	withheld := make([]bool, len(cells))
	var hidden cohort
	smallest := -1
	for i, cell := range cells {
		switch size := cell.size(); {
		case size == 0:
		case size < minPeople:
			withheld[i] = true
			hidden.include(cell)
		case smallest < 0 || cell.observations < cells[smallest].observations:
			smallest = i
		}
	}
	if size := hidden.size(); size > 0 && size < minPeople && smallest >= 0 {
		withheld[smallest] = true
	}
	return withheld
}

// A stretch is the cells from one index up to, and without, another.
type stretch struct{ from, to int }

// stretches joins consecutive cells until each stretch has enough people; what
// is left over joins the last. There are none if all the cells have too few.
func stretches(cells []cohort, minPeople int) []stretch {
	var (
		joined []stretch
		open   cohort
		from   int
	)
	for i, cell := range cells {
		if open.include(cell); open.size() >= minPeople {
			joined, open, from = append(joined, stretch{from, i + 1}), cohort{}, i+1
		}
	}
	if len(joined) > 0 {
		joined[len(joined)-1].to = len(cells)
	}
	return joined
}

// A crossing holds the people in each pair of blocks of two partitions whose
// blocks' sums are both published.
type crossing map[[2]int]*cohort

func (x crossing) add(first, second int, people cohort) {
	// The two partitions' blocks are the even and the odd nodes of one graph.
	x.join([2]int{2 * first, 2*second + 1}, people)
}

func (x crossing) join(edge [2]int, people cohort) {
	if x[edge] == nil {
		x[edge] = new(cohort)
	}
	x[edge].include(people)
}

// exposes reports whether adding and subtracting published sums might isolate
// too few people. What such a sum leaves is a cut of the graph, and no small
// cut parts two nodes that enough people join. So those nodes are merged for as
// long as any are found, and the partitions are safe if no edge remains.
func (x crossing) exposes(minPeople int) bool {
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
			if a, b := root(edge[0]), root(edge[1]); a != b && people.size() >= minPeople {
				parents[max(a, b)] = min(a, b)
			}
		}
		if len(parents) == before {
			return true
		}
		merged := crossing{}
		for edge, people := range x {
			if a, b := root(edge[0]), root(edge[1]); a != b {
				merged.join([2]int{min(a, b), max(a, b)}, *people)
			}
		}
		x = merged
	}
	return false
}
