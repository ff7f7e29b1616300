package casefmt

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/holdout/holdout/casefmt/internal/delimited"
	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/plaintext"
	"github.com/holdout/holdout/internal/wording"
)

var (
	fromColumn = columnNames{"source", "from", "src", "source_id", "from_id", "from_node_id", "node1", "node_a", "user1", "follower"}
	toColumn   = columnNames{"target", "to", "dst", "target_id", "to_id", "to_node_id", "node2", "node_b", "user2",
		"followee", "followed", "destination"}
	nodeColumn = columnNames{"node", "nodes", "node_id", "id", "user_id", "user", "member", "name"}
)

func edgeColumns(header []string) []int {
	if from, to := fromColumn.in(header), toColumn.in(header); from != nil && to != nil {
		return slices.Concat(from, to)
	}
	return nil
}

// parseNetwork returns the sorted nodes of an edge list or of a list of nodes.
func parseNetwork(s *inputFile, text []byte) []string {
	var start delimited.Start
	for _, columnsOf := range []func([]string) []int{edgeColumns, nodeColumn.in} {
		var found bool
		var err error
		start, found, err = delimited.Find(text, s.table, func(cells []string) bool { return columnsOf(cells) != nil })
		if err != nil {
			s.report(err)
			return nil
		}
		if found {
			return s.namedNodes(start, columnsOf)
		}
	}
	if start.Cells == nil || isMarkup(text) {
		s.report(notTable(text, "no columns are named source and target, or node"))
		return nil
	}
	return s.unnamedNodes(start)
}

func anyName(string) bool { return true }

func (s *inputFile) namedNodes(start delimited.Start, columnsOf func([]string) []int) []string {
	t := s.readSheet(start.Below(), anyName)
	if s.failed() {
		return nil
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
	return t.nodes(columns, 0)
}

const nameNetworkColumns = "name the two columns of an edge list source and target, or give one column named node"

// unnamedNodes reads a table whose header, if it has one, is not a known one.
func (s *inputFile) unnamedNodes(start delimited.Start) []string {
	t := s.readSheet(start.Headless(), anyName)
	if s.failed() {
		return nil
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
	return t.nodes(columns, first)
}

func (t *sheet) nodes(columns []*frame.Column, first int) []string {
	seen := map[string]bool{}
	for _, c := range columns {
		for _, cell := range c.Cells()[first:] {
			seen[numbers.WholeText(label(cell))] = true
		}
	}
	delete(seen, "") // an edge list gives a lone node no partner
	nodes := slices.Sorted(maps.Keys(seen))
	t.warnOfSimilarNodes(nodes)
	return nodes
}

// warnOfSimilarNodes counts, and does not name, nodes that may be one person typed two ways.
func (t *sheet) warnOfSimilarNodes(nodes []string) {
	keys := make(map[string]bool, len(nodes))
	for _, node := range nodes {
		keys[strings.TrimRight(strings.ToLower(norm.NFKC.String(node)), ".")] = true
	}
	if similar := len(nodes) - len(keys); similar > 0 {
		t.warn(similarNodes, wording.Count(similar, "node"))
	}
}

func formatNetwork(nodes []string) []byte {
	text := plaintext.AppendCSV(nil, nodeColumn[0])
	for _, node := range nodes {
		text = plaintext.AppendCSV(text, plaintext.Cell(normalize(node)))
	}
	return text
}
