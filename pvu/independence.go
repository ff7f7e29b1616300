package pvu

import (
	"fmt"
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
		in.Findings = append(in.Findings, Dependence{kind, ids, true,
			fmt.Sprintf("cases %s %s, yet are not in one unit: give them one cluster_id", wording.Quoted(ids), what)})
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
	return Dependence{OverlappingWindows, ids, statement == "",
		fmt.Sprintf("the test windows of cases %s overlap across units: %s", wording.Quoted(ids), remedy)}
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
			if name = foldName(name); name != "" {
				holders[name] = append(holders[name], i)
			}
		}
	}
	var groups []namedGroup
	for name, cases := range holders {
		if p.spansUnits(cases) {
			groups = append(groups, namedGroup{name, cases})
		}
	}
	slices.SortFunc(groups, func(a, b namedGroup) int { return strings.Compare(a.name, b.name) })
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
	var noNetwork, noShocks, noPlatform int
	scored := p.scored()
	for _, i := range scored {
		c := &p.cases[i]
		if len(c.Nodes) == 0 {
			noNetwork++
		}
		if len(c.Shocks) == 0 {
			noShocks++
		}
		if foldName(c.Platform) == "" {
			noPlatform++
		}
	}
	var notes []string
	note := func(n int, what, lack string) {
		if n > 0 {
			notes = append(notes, fmt.Sprintf("%s could not be checked for %d of %d cases, which %s.", what, n, len(scored), lack))
		}
	}
	note(noNetwork, "Network overlap", "have no network.csv")
	note(noShocks, "Shared shocks", "list no shocks in meta.json")
	note(noPlatform, "Shared platforms", "name no platform in meta.json")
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
