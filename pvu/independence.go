package pvu

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/holdout/holdout/internal/wording"
)

// independence runs the checks of §2.1 and §2.2 that need no forecast. A
// finding covers a whole group of cases, since pairs would grow quadratically.
func (p *plan) independence(ctx context.Context) Independence {
	in := Independence{Statement: strings.TrimSpace(p.cfg.IndependenceStatement), Unchecked: p.uncheckable()}
	clusters := p.newLinkage()
	violation := func(kind DependenceKind, cases []int, what string) {
		for _, i := range cases {
			clusters.link(cases[0], i)
		}
		ids := p.ids(cases)
		message := fmt.Sprintf("cases %s %s, yet are not in one unit: give them one cluster_id", wording.Quoted(ids), what)
		in.Findings = append(in.Findings, Dependence{Kind: kind, Cases: ids, Violation: true, Message: message})
	}
	for _, cases := range p.overlappingNetworks(ctx) {
		violation(SharedNetwork, cases, "are linked by networks that share 10% or more of the smaller one's nodes")
	}
	shocks := p.sharing(func(c *splitCase) []string { return c.Shocks })
	for _, name := range slices.Sorted(maps.Keys(shocks)) {
		violation(SharedShock, shocks[name], fmt.Sprintf("name the shock %q", name))
	}
	platforms := p.sharing(func(c *splitCase) []string { return []string{c.Platform} })
	for _, name := range slices.Sorted(maps.Keys(platforms)) {
		violation(SharedPlatform, platforms[name], fmt.Sprintf("name the platform %q", name))
	}
	// Dates are ignored, since a copy may have had them changed.
	byValues := func(i, j int) int { return slices.Compare(p.cases[i].Values, p.cases[j].Values) }
	for _, cases := range p.groupsAcrossUnits(indices(len(p.cases)), byValues) {
		violation(IdenticalSeries, cases, "have identical values")
	}
	for _, cases := range p.copies().groups {
		if slices.ContainsFunc(cases, func(i int) bool { return byValues(i, cases[0]) != 0 }) {
			violation(SharedValues, cases, "share a run of values, perhaps moved, rounded or rescaled, that is too long and varied for chance")
		}
	}
	in.SuggestedClusters = mapped(clusters.groups(indices(len(p.cases))), p.ids)
	remedy := "give them one cluster_id, or state in the registration why the units are independent all the same"
	if in.Statement != "" {
		remedy = "that the units are independent all the same rests on the statement"
	}
	for _, ids := range mapped(p.overlaps, p.ids) {
		message := fmt.Sprintf("the test windows of cases %s overlap across units: %s", wording.Quoted(ids), remedy)
		in.Findings = append(in.Findings, Dependence{Kind: OverlappingWindows, Cases: ids, Violation: in.Statement == "", Message: message})
	}
	return in
}

// ids returns the sorted, distinct ids of some cases.
func (p *plan) ids(cases []int) []string {
	return mapped(distinct(cases), func(i int) string { return p.cases[i].ID })
}

func (p *plan) spansUnits(cases []int) bool {
	return slices.ContainsFunc(cases, func(i int) bool { return p.cases[i].unit != p.cases[cases[0]].unit })
}

// foldName makes "COVID-19 " and "covid-19" one name.
func foldName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

// sharing returns the holders of each name that cases of more than one unit have.
func (p *plan) sharing(names func(*splitCase) []string) map[string][]int {
	holders := map[string][]int{}
	for i, c := range p.cases {
		for _, name := range mapped(names(c), foldName) {
			holders[name] = append(holders[name], i)
		}
	}
	maps.DeleteFunc(holders, func(name string, cases []int) bool { return name == "" || !p.spansUnits(cases) })
	return holders
}

// groupsAcrossUnits sorts cases, and returns the groups of equal ones that hold more than one unit.
func (p *plan) groupsAcrossUnits(cases []int, compare func(i, j int) int) (groups [][]int) {
	slices.SortStableFunc(cases, compare)
	start := 0
	for end := 1; end <= len(cases); end++ {
		if end == len(cases) || compare(cases[start], cases[end]) != 0 {
			groups = append(groups, cases[start:end])
			start = end
		}
	}
	return where(groups, p.spansUnits)
}

func (p *plan) overlappingWindows() [][]int {
	order := indices(len(p.cases))
	slices.SortStableFunc(order, func(i, j int) int { return p.cases[i].testDates()[0].Compare(p.cases[j].testDates()[0]) })
	var chains [][]int
	var end time.Time
	for k, i := range order {
		window := p.cases[i].testDates()
		if k == 0 || window[0].After(end) {
			chains = append(chains, nil)
		}
		if last := window[len(window)-1]; k == 0 || last.After(end) {
			end = last
		}
		chains[len(chains)-1] = append(chains[len(chains)-1], i)
	}
	return where(chains, p.spansUnits)
}

func (p *plan) uncheckable() (notes []string) {
	note := func(what, lack string, lacks func(*splitCase) bool) {
		if n := len(where(p.cases, lacks)); n > 0 && len(p.units) > 1 {
			notes = append(notes, fmt.Sprintf("%s could not be checked for %d of %d cases, which %s.", what, n, len(p.cases), lack))
		}
	}
	note("Network overlap", "have no network.csv", func(c *splitCase) bool { return len(c.Nodes) == 0 })
	note("Shared shocks", "list no shocks in meta.json", func(c *splitCase) bool { return len(c.Shocks) == 0 })
	note("Shared platforms", "name no platform in meta.json", func(c *splitCase) bool { return foldName(c.Platform) == "" })
	return notes
}

// A linkage is a union-find forest of units, which links between cases join. The root of a part is its lowest unit.
type linkage struct {
	*plan
	parents []int
	// linked are the cases of those links.
	linked []int
}

func (p *plan) newLinkage() *linkage { return &linkage{plan: p, parents: indices(len(p.units))} }

// part returns the root of a case's unit.
func (l *linkage) part(i int) int {
	u := l.cases[i].unit
	for l.parents[u] != u {
		l.parents[u] = l.parents[l.parents[u]]
		u = l.parents[u]
	}
	return u
}

func (l *linkage) link(i, j int) {
	a, b := l.part(i), l.part(j)
	l.parents[max(a, b)] = min(a, b)
	l.linked = append(l.linked, i, j)
}

// groups divides cases by their part, and keeps the groups that hold more than one unit.
func (l *linkage) groups(cases []int) [][]int {
	return l.groupsAcrossUnits(distinct(cases), func(i, j int) int { return l.part(i) - l.part(j) })
}

// overlappingNetworks returns the groups of cases, in different units, that are
// linked by sharing a tenth or more of the smaller node set.
//
// Three things avoid comparing all pairs. Cases are compared only through an index of
// their nodes, kept apart by population. A case looks up only its rarest nodes,
// of which any large overlap must hold one, so a few accounts that are in every
// network cost nothing. And cases already linked are passed over together.
func (p *plan) overlappingNetworks(ctx context.Context) [][]int {
	x := networkIndex{linkage: p.newLinkage(), counts: map[int]int{}, holders: map[scopedNode][][]int{}}
	numbers := numbering[string]{}
	for _, c := range p.cases {
		nodes := distinct(mapped(c.Nodes, numbers.of))
		x.nodes = append(x.nodes, nodes)
		for _, node := range nodes {
			x.counts[node]++
		}
	}
	order := where(indices(len(p.cases)), func(i int) bool { return len(x.nodes[i]) > 0 })
	slices.SortStableFunc(order, func(i, j int) int { return len(x.nodes[j]) - len(x.nodes[i]) })
	for _, i := range order {
		if ctx.Err() == nil {
			x.linkToLarger(i)
			x.add(i)
		}
	}
	return x.groups(x.linked)
}

type scopedNode struct {
	population string
	node       int
}

// anyPopulation is no folded name.
const anyPopulation = "ANY"

type networkIndex struct {
	*linkage
	// nodes are each case's, numbered and sorted. counts has the number of cases with each node.
	nodes  [][]int
	counts map[int]int
	// holders lists the cases with a node, in batches that are in one part.
	holders map[scopedNode][][]int
}

func (x *networkIndex) add(i int) {
	for _, population := range []string{foldName(x.cases[i].Population), anyPopulation} {
		for _, node := range x.nodes[i] {
			key := scopedNode{population, node}
			batches := x.holders[key]
			if last := len(batches) - 1; last >= 0 && x.part(i) == x.part(batches[last][0]) {
				batches[last] = append(batches[last], i)
			} else if x.counts[node] > 1 {
				x.holders[key] = append(batches, []int{i})
			}
		}
	}
}

// linkToLarger links case i to the cases in the index, none of which has a smaller network.
func (x *networkIndex) linkToLarger(i int) {
	populations := []string{foldName(x.cases[i].Population), ""}
	if populations[0] == "" {
		populations = []string{anyPopulation}
	}
	needed, compared := (len(x.nodes[i])+9)/10, map[int]bool{}
	rarest := slices.SortedStableFunc(slices.Values(x.nodes[i]), func(a, b int) int { return x.counts[a] - x.counts[b] })
	for _, node := range rarest[:len(rarest)-needed+1] {
		for _, population := range populations {
			for _, batch := range x.holders[scopedNode{population, node}] {
				for k := 0; k < len(batch) && x.part(i) != x.part(batch[k]); k++ {
					if !compared[batch[k]] && sharedNodes(x.nodes[i], x.nodes[batch[k]]) >= needed {
						x.link(i, batch[k])
					}
					compared[batch[k]] = true
				}
			}
		}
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
