package casefmt

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/holdout/holdout/casefmt/internal/dates"
	"github.com/holdout/holdout/casefmt/internal/delimited"
	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

var (
	fromColumn = columnNames{"source", "from", "src", "source_id", "from_id", "from_node_id", "node1", "node_a", "user1", "follower"}
	toColumn   = columnNames{"target", "to", "dst", "target_id", "to_id", "to_node_id", "node2", "node_b", "user2",
		"followee", "followed", "destination"}
	nodeColumn = columnNames{"node", "nodes", "node_id", "id", "user_id", "user", "member", "name"}
	// whenColumn marks a network that changes over time.
	whenColumn = columnNames{"date", "time", "timestamp", "datetime", "year", "month", "week", "wave", "since", "start", "end", "created_at"}
)

// A network has its nodes and its edges sorted, so that the order of the rows does not matter.
type network struct {
	Nodes []string
	Edges []forecast.Edge
}

func edgeColumns(header []string) []int {
	if from, to := fromColumn.in(header), toColumn.in(header); from != nil && to != nil {
		return slices.Concat(from, to)
	}
	return nil
}

// parseNetwork reads an edge list or a list of nodes.
func parseNetwork(s *inputFile, text []byte) network {
	var start delimited.Start
	for _, columnsOf := range []func([]string) []int{edgeColumns, nodeColumn.in} {
		var found bool
		var err error
		start, found, err = delimited.Find(text, s.table, func(cells []string) bool { return columnsOf(cells) != nil })
		if err != nil {
			s.report(err)
			return network{}
		}
		if found {
			return s.namedNetwork(start, columnsOf)
		}
	}
	if start.Cells == nil || isMarkup(text) {
		s.report(notTable(text, "no columns are named source and target, or node"))
		return network{}
	}
	return s.unnamedNetwork(start)
}

func anyName(string) bool { return true }

func (s *inputFile) namedNetwork(start delimited.Start, columnsOf func([]string) []int) network {
	t := s.readSheet(start.Below(), anyName)
	if s.failed() {
		return network{}
	}
	columns := frame.Pick(t.Columns, columnsOf(namesOf(t.Columns)))
	if len(t.Columns) > 1 {
		t.refuseSummaryRow(columns[0])
	}
	// One name is weak evidence: it may be a node's, or one end of an edge.
	standsAlone := len(t.Columns) == 1 || len(t.Columns) == 2 && isUnnamed(t.Columns[0].Name)
	if len(columns) == 1 && (start.Above() != nil || !standsAlone) {
		t.warn(networkLayout, fmt.Sprintf("only the column %q below line %d was read", shorten(columns[0].Name), t.HeaderLine))
	}
	n := network{Nodes: t.nodes(columns, 0)}
	if edgeColumns(namesOf(t.Columns)) == nil {
		return n
	}
	from, to, weight := t.column(fromColumn), t.column(toColumn), t.column(weightColumn)
	t.idColumns = columns
	for _, c := range t.Columns {
		isOther := c != from && c != to && c != weight
		holdsDates := dates.Looks(c.Cell(0)) && !numbers.AllDigits(c.Cell(0))
		if isOther && (whenColumn.matches(c.Name) || holdsDates) {
			t.warn(edgesUnread, fmt.Sprintf("the column %q may date some in the test part", shorten(c.Name)))
			return n
		}
	}
	if weight == nil {
		t.warnOfOtherWeights(from, to)
	}
	n.Edges = t.edges(from, to, weight, 0)
	return n
}

const nameNetworkColumns = "name the two columns of an edge list source and target, or give one column named node"

// unnamedNetwork reads a table whose header, if it has one, is not a known one.
func (s *inputFile) unnamedNetwork(start delimited.Start) network {
	t := s.readSheet(start.Headless(), anyName)
	if s.failed() {
		return network{}
	}
	cells := t.Columns[0].Cells()
	halfNamed := fromColumn.in(start.Cells) != nil || toColumn.in(start.Cells) != nil
	spaced := len(t.Columns) == 1 && !slices.ContainsFunc(cells, func(cell string) bool { return !strings.Contains(cell, " ") })
	switch {
	case len(t.Columns) > 3 || cells[0] == "" || halfNamed:
		const cause = "this is not plainly an edge list or a list of nodes (an adjacency matrix is not read)"
		t.report(invalid.At(start.Line, cause, nameNetworkColumns))
	case spaced:
		const cause = "every row holds a space, so this could be an edge list, a list of names or no table at all"
		t.fail(start.Line, "", cells[0], invalid.New(cause, "separate cells with commas, and "+nameNetworkColumns))
	}
	// Words above numbers are a header, whatever they are.
	isWord := func(cell string) bool { return !numbers.AllDigits(numbers.WholeText(cell)) }
	first := 0
	if len(cells) > 1 && isWord(cells[0]) && !slices.ContainsFunc(cells[1:], isWord) {
		first = 1
	}
	columns := t.Columns[:min(2, len(t.Columns))]
	t.warn(networkLayout, fmt.Sprintf("nodes were taken from the first %s, from line %d on", wording.Count(len(columns), "column"), t.place(first).Line))
	n := network{Nodes: t.nodes(columns, first)}
	switch len(t.Columns) {
	case 2:
		n.Edges = t.edges(columns[0], columns[1], nil, first)
	case 3:
		t.warn(edgesUnread, "the third column could hold weights or times")
	}
	return n
}

func nodeName(cell string) string { return numbers.WholeText(label(cell)) }

// edges reads the rows from first on that have both ends. weight may be nil.
func (t *sheet) edges(from, to, weight *frame.Column, first int) (edges []forecast.Edge) {
	weights := slices.Repeat([]float64{1}, t.Rows)
	if weight != nil {
		weights = t.numbers(weight)
	}
	sources, targets := from.Cells(), to.Cells()
	for row := first; row < t.Rows; row++ {
		e := forecast.Edge{Source: nodeName(sources[row]), Target: nodeName(targets[row]), Weight: weights[row]}
		if e.Source == "" || e.Target == "" {
			continue
		}
		if math.IsNaN(e.Weight) && numbers.Missing(weight.Cell(row)) {
			t.failCell(row, weight, invalid.New("the edge has no weight", "fill it in, or delete the row"))
		}
		edges = append(edges, e)
	}
	slices.SortFunc(edges, func(a, b forecast.Edge) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Target, b.Target), cmp.Compare(a.Weight, b.Weight))
	})
	return edges
}

func (t *sheet) nodes(columns []*frame.Column, first int) []string {
	seen := map[string]bool{}
	for _, c := range columns {
		for _, cell := range c.Cells()[first:] {
			seen[nodeName(cell)] = true
		}
	}
	delete(seen, "") // an edge list gives a lone node no partner
	nodes := slices.Sorted(maps.Keys(seen))
	t.warnOfSimilarNodes(nodes)
	return nodes
}

// warnOfSimilarNodes counts, and does not name, nodes that may be one person typed two ways.
func (t *sheet) warnOfSimilarNodes(nodes []string) {
	if similar := len(wording.Lookalikes(nodes)); similar > 0 {
		t.warn(similarNodes, wording.Count(similar, "node"))
	}
}

// formatNetwork writes an edge list, in which a lone node has a row without a target, or else a list of nodes.
func formatNetwork(nodes []string, edges []forecast.Edge) []byte {
	cell := func(node string) string { return wording.Cell(normalize(node)) }
	header := []string{nodeColumn[0]}
	if len(edges) > 0 {
		header = []string{fromColumn[0], toColumn[0], weightColumn[0]}
	}
	text, joined := wording.AppendCSV(nil, header...), map[string]bool{}
	for _, e := range edges {
		text = wording.AppendCSV(text, cell(e.Source), cell(e.Target), formatNumber(e.Weight))
		joined[e.Source], joined[e.Target] = true, true
	}
	row := make([]string, len(header))
	for _, node := range nodes {
		if !joined[node] {
			row[0] = cell(node)
			text = wording.AppendCSV(text, row...)
		}
	}
	return text
}
