package pvu

import (
	"cmp"
	"slices"
)

// overlappingNetworks returns the groups of cases, in different units, that are
// linked by sharing a tenth or more of the smaller node set.
//
// Three things avoid comparing all pairs. Cases meet only through an index of
// their nodes, kept apart by population. A case looks up only its rarest nodes,
// of which any large overlap must hold one, so a few accounts that are in every
// network cost nothing. And cases already linked are passed over together.
func (p *plan) overlappingNetworks() [][]int {
	networks := p.networks()
	if len(networks) < 2 {
		return nil
	}
	slices.SortStableFunc(networks, func(a, b *network) int { return len(b.nodes) - len(a.nodes) })
	index := networkIndex{holders: map[scopedNode][][]*network{}, parts: newPartition(len(p.units))}
	for _, n := range networks {
		index.linkToLarger(n)
		index.add(n)
	}
	return p.byPart(index.parts, index.linked)
}

// A network is a case's node set. Nodes are numbered from the rarest up, and sorted.
type network struct {
	caseIndex, unit int
	// population is unnamedPopulation or a number for its name.
	population int
	nodes      []int
	// private counts the first nodes, which no other network has.
	private int
	// comparedWith is the last network that this one was measured against.
	comparedWith *network
}

const (
	unnamedPopulation = 0
	anyPopulation     = -1
)

func (p *plan) networks() []*network {
	var networks []*network
	nodeNumbers, populations := numbering{}, numbering{"": unnamedPopulation}
	for _, i := range p.scored() {
		c := &p.cases[i]
		if len(c.Nodes) == 0 {
			continue
		}
		n := &network{caseIndex: i, unit: c.unit, population: populations.of(foldName(c.Population))}
		for _, node := range c.Nodes {
			n.nodes = append(n.nodes, nodeNumbers.of(node))
		}
		slices.Sort(n.nodes)
		n.nodes = slices.Compact(n.nodes)
		networks = append(networks, n)
	}
	renumberByRarity(networks, len(nodeNumbers))
	return networks
}

// A numbering gives each new name the next number.
type numbering map[string]int

func (numbers numbering) of(name string) int {
	number, known := numbers[name]
	if !known {
		number = len(numbers)
		numbers[name] = number
	}
	return number
}

func renumberByRarity(networks []*network, nodes int) {
	counts, order, rank := make([]int, nodes), make([]int, nodes), make([]int, nodes)
	for _, n := range networks {
		for _, node := range n.nodes {
			counts[node]++
		}
	}
	for node := range order {
		order[node] = node
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(counts[a]-counts[b], a-b) })
	for place, node := range order {
		rank[node] = place
	}
	for _, n := range networks {
		for k, node := range n.nodes {
			if n.nodes[k] = rank[node]; counts[node] == 1 {
				n.private++
			}
		}
		slices.Sort(n.nodes)
	}
}

type scopedNode struct{ population, node int }

type networkIndex struct {
	// holders lists the networks with a node, in batches whose units are in one part.
	holders map[scopedNode][][]*network
	parts   partition
	linked  []int
}

func (x *networkIndex) together(a, b *network) bool {
	return x.parts.root(a.unit) == x.parts.root(b.unit)
}

func (x *networkIndex) add(n *network) {
	for _, node := range n.nodes[n.private:] {
		for _, population := range [...]int{n.population, anyPopulation} {
			key := scopedNode{population, node}
			batches := x.holders[key]
			if last := len(batches) - 1; last >= 0 && x.together(n, batches[last][0]) {
				batches[last] = append(batches[last], n)
			} else {
				x.holders[key] = append(batches, []*network{n})
			}
		}
	}
}

// linkToLarger joins n to the networks in the index, none of which is smaller.
func (x *networkIndex) linkToLarger(n *network) {
	populations := []int{n.population, unnamedPopulation}
	if n.population == unnamedPopulation {
		populations = []int{anyPopulation}
	}
	needed := (len(n.nodes) + 9) / 10
	rarest := n.nodes[:len(n.nodes)-needed+1]
	for _, node := range rarest[min(n.private, len(rarest)):] {
		for _, population := range populations {
			for _, batch := range x.holders[scopedNode{population, node}] {
				x.linkToBatch(n, batch, needed)
			}
		}
	}
}

func (x *networkIndex) linkToBatch(n *network, batch []*network, needed int) {
	for _, other := range batch {
		if x.together(n, other) {
			return
		}
		if other.comparedWith != n && sharedNodes(n.nodes, other.nodes) >= needed {
			x.parts.join(n.unit, other.unit)
			x.linked = append(x.linked, n.caseIndex, other.caseIndex)
		}
		other.comparedWith = n
	}
}

func sharedNodes(small, large []int) (shared int) {
	for _, node := range small {
		at, found := slices.BinarySearch(large, node)
		if large = large[at:]; found {
			shared++
		}
	}
	return shared
}
