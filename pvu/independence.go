package pvu

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/holdout/holdout/internal/wording"
)

// independence runs the checks of §2.1 and §2.2 that need no forecast. A
// finding covers a whole group of cases, since pairs would grow quadratically.
func (p *plan) independence() Independence {
	in := Independence{Statement: strings.TrimSpace(p.cfg.IndependenceStatement), Unchecked: p.uncheckable()}
	clusters := newPartition(len(p.units))
	violation := func(kind DependenceKind, cases []int, what string) {
		for _, i := range cases {
			clusters.join(p.cases[cases[0]].unit, p.cases[i].unit)
		}
		ids := p.ids(cases)
		message := fmt.Sprintf("cases %s %s, yet are not in one unit: give them one cluster_id", wording.Quoted(ids), what)
		in.Findings = append(in.Findings, Dependence{Kind: kind, Cases: ids, Violation: true, Message: message})
	}
	for _, cases := range p.overlappingNetworks() {
		violation(SharedNetwork, cases, "are linked by networks that share 10% or more of the smaller one's nodes")
	}
	for _, g := range p.sharing(func(c *splitCase) []string { return c.Shocks }) {
		violation(SharedShock, g.cases, fmt.Sprintf("name the shock %q", g.name))
	}
	for _, g := range p.sharing(func(c *splitCase) []string { return []string{c.Platform} }) {
		violation(SharedPlatform, g.cases, fmt.Sprintf("name the platform %q", g.name))
	}
	for _, cases := range p.identicalSeries() {
		violation(IdenticalSeries, cases, "have identical values")
	}
	for _, cases := range p.copies().groups {
		differs := func(i int) bool { return !slices.Equal(p.cases[i].Values, p.cases[cases[0]].Values) }
		if slices.ContainsFunc(cases, differs) {
			violation(SharedValues, cases, "share a run of values, perhaps moved, rounded or rescaled, that is too long and varied for chance")
		}
	}
	in.SuggestedClusters = p.mergedUnits(clusters)
	for _, cases := range p.overlappingWindows() {
		in.Findings = append(in.Findings, windowFinding(p.ids(cases), in.Statement))
	}
	return in
}

func windowFinding(ids []string, statement string) Dependence {
	remedy := "give them one cluster_id, or state in the registration why the units are independent all the same"
	if statement != "" {
		remedy = "that the units are independent all the same rests on the statement"
	}
	message := fmt.Sprintf("the test windows of cases %s overlap across units: %s", wording.Quoted(ids), remedy)
	return Dependence{Kind: OverlappingWindows, Cases: ids, Violation: statement == "", Message: message}
}

// ids returns the sorted, distinct ids of some cases.
func (p *plan) ids(cases []int) []string {
	cases = slices.Compact(slices.Sorted(slices.Values(cases)))
	ids := make([]string, len(cases))
	for k, i := range cases {
		ids[k] = p.cases[i].ID
	}
	return ids
}

func (p *plan) spansUnits(cases []int) bool {
	return slices.ContainsFunc(cases, func(i int) bool { return p.cases[i].unit != p.cases[cases[0]].unit })
}

// foldName makes "COVID-19 " and "covid-19" one name.
func foldName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

type namedGroup struct {
	name  string
	cases []int
}

// sharing returns the names that cases of more than one unit have.
func (p *plan) sharing(names func(*splitCase) []string) []namedGroup {
	holders := map[string][]int{}
	for _, i := range p.scored() {
		for _, name := range names(&p.cases[i]) {
			name = foldName(name)
			if name != "" {
				holders[name] = append(holders[name], i)
			}
		}
	}
	var groups []namedGroup
	for _, name := range slices.Sorted(maps.Keys(holders)) {
		if p.spansUnits(holders[name]) {
			groups = append(groups, namedGroup{name, holders[name]})
		}
	}
	return groups
}

// identicalSeries ignores dates, which a copy may have had changed.
func (p *plan) identicalSeries() [][]int {
	order := p.scored()
	compare := func(i, j int) int { return slices.Compare(p.cases[i].Values, p.cases[j].Values) }
	slices.SortStableFunc(order, compare)
	return p.runsAcrossUnits(order, func(k int) bool { return compare(order[k-1], order[k]) == 0 })
}

// overlappingWindows returns the chains of cases whose test windows meet.
func (p *plan) overlappingWindows() [][]int {
	opens := func(i int) time.Time { return p.cases[i].Dates[p.cases[i].nTrain] }
	closes := func(i int) time.Time { return p.cases[i].Dates[len(p.cases[i].Dates)-1] }
	order := p.scored()
	slices.SortStableFunc(order, func(i, j int) int { return opens(i).Compare(opens(j)) })
	end := closes(order[0])
	return p.runsAcrossUnits(order, func(k int) bool {
		if closes(order[k-1]).After(end) {
			end = closes(order[k-1])
		}
		return !opens(order[k]).After(end)
	})
}

// runsAcrossUnits cuts order wherever continues is false, which it asks for
// k = 1, 2, …, and keeps the runs that hold more than one unit.
func (p *plan) runsAcrossUnits(order []int, continues func(k int) bool) [][]int {
	var runs [][]int
	for start, k := 0, 1; k <= len(order); k++ {
		if k < len(order) && continues(k) {
			continue
		}
		if p.spansUnits(order[start:k]) {
			runs = append(runs, order[start:k])
		}
		start = k
	}
	return runs
}

// mergedUnits returns the case ids of each part that holds more than one unit.
func (p *plan) mergedUnits(parts partition) [][]string {
	var merged [][]string
	for _, cases := range p.byPart(parts, p.scored()) {
		merged = append(merged, p.ids(cases))
	}
	return merged
}

// byPart groups cases by the part that their unit is in, and keeps the groups that span units.
func (p *plan) byPart(parts partition, cases []int) [][]int {
	part := func(i int) int { return parts.root(p.cases[i].unit) }
	slices.SortStableFunc(cases, func(i, j int) int { return part(i) - part(j) })
	return p.runsAcrossUnits(cases, func(k int) bool { return part(cases[k-1]) == part(cases[k]) })
}

func (p *plan) uncheckable() []string {
	if len(p.units) < 2 {
		return nil
	}
	var notes []string
	scored := p.scored()
	note := func(what, lack string, has func(*splitCase) bool) {
		lacking := slices.DeleteFunc(slices.Clone(scored), func(i int) bool { return has(&p.cases[i]) })
		if len(lacking) > 0 {
			notes = append(notes, fmt.Sprintf("%s could not be checked for %d of %d cases, which %s.", what, len(lacking), len(scored), lack))
		}
	}
	note("Network overlap", "have no network.csv", func(c *splitCase) bool { return len(c.Nodes) > 0 })
	note("Shared shocks", "list no shocks in meta.json", func(c *splitCase) bool { return len(c.Shocks) > 0 })
	note("Shared platforms", "name no platform in meta.json", func(c *splitCase) bool { return foldName(c.Platform) != "" })
	return notes
}

// A partition is a union-find forest. The root of a part is its lowest element.
type partition []int

func newPartition(n int) partition {
	parents := make(partition, n)
	for i := range parents {
		parents[i] = i
	}
	return parents
}

func (parents partition) root(i int) int {
	for parents[i] != i {
		parents[i] = parents[parents[i]]
		i = parents[i]
	}
	return i
}

func (parents partition) join(i, j int) {
	i, j = parents.root(i), parents.root(j)
	parents[max(i, j)] = min(i, j)
}

// overlappingNetworks returns the groups of cases, in different units, that are
// linked by sharing a tenth or more of the smaller node set.
//
// Three things avoid comparing all pairs. Cases are compared only through an index of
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
	nodeNumbers, populations := numbering[string]{}, numbering[string]{"": unnamedPopulation}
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

// A numbering gives each new key the next number.
type numbering[K comparable] map[K]int

func (numbers numbering[K]) of(key K) int {
	number, known := numbers[key]
	if !known {
		number = len(numbers)
		numbers[key] = number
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
			n.nodes[k] = rank[node]
			if counts[node] == 1 {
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
		large = large[at:]
		if found {
			shared++
		}
	}
	return shared
}
