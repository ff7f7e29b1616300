package casefmt

import (
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/delimited"
	"github.com/holdout/holdout/internal/flaw"
	"github.com/holdout/holdout/internal/numbers"
	"github.com/holdout/holdout/internal/plaintext"
)

var (
	fromColumn = wanted{"source", "from", "src", "source_id", "from_id", "from_node_id", "node1", "node_a", "user1", "follower"}
	toColumn   = wanted{"target", "to", "dst", "target_id", "to_id", "to_node_id", "node2", "node_b", "user2", "followee", "followed", "destination"}
	nodeColumn = wanted{"node", "nodes", "node_id", "id", "user_id", "user", "member", "name"}
)

// nodeColumns returns the columns of nodes that header names, if any.
func nodeColumns(header []string) []int {
	if from, to := fromColumn.in(header), toColumn.in(header); from != nil && to != nil {
		return slices.Concat(from, to)
	}
	return nodeColumn.in(header)
}

// parseNetwork returns the sorted nodes of an edge list or of a list of nodes.
func parseNetwork(s *source, text []byte) []string {
	start, named, err := delimited.Find(string(text), s.table, func(cells []string) bool { return nodeColumns(cells) != nil })
	if err == nil && start.Cells == nil {
		err = errEmptyFile
	}
	if err != nil {
		s.report(err)
		return nil
	}
	read := start.Headless
	if named {
		read = start.Table
	}
	t := s.rows(read(s.table, s.report))
	if t == nil || t.failed() {
		return nil
	}
	columns, first := nodeColumns(t.Header), 0
	if !named {
		columns, first = t.unnamedNodeColumns()
	}
	return t.nodes(columns, first)
}

// unnamedNodeColumns finds the nodes, and their first row, in a table with no known header.
func (t *sheet) unnamedNodeColumns() (columns []int, first int) {
	if len(t.Columns) > 3 || len(t.Columns) > 1 && t.Columns[0][0] == "" {
		t.report(flaw.At(t.Lines[0], "this is not plainly an edge list or a list of nodes (an adjacency matrix is not read)",
			"name the two columns of an edge list source and target, or give one column named node"))
		return nil, 0
	}
	// Words above numbers are a header, whatever they are.
	numbered := func(cell string) bool { return numbers.AllDigits(numbers.WholeText(cell)) }
	if cells := t.Columns[0]; len(cells) > 1 && !numbered(cells[0]) && !slices.ContainsFunc(cells[1:], func(c string) bool { return !numbered(c) }) {
		first = 1
	} else {
		t.remark(headlessNetwork, "")
	}
	if len(t.Columns) == 1 && !slices.ContainsFunc(t.Columns[0], func(cell string) bool { return !strings.Contains(cell, " ") }) {
		t.failCell(0, 0, flaw.New("every row holds a space, so this could be an edge list or a list of names",
			"separate an edge's nodes with a comma, or put the header node above the names"))
	}
	return []int{0, 1}[:min(2, len(t.Columns))], first
}

func (t *sheet) nodes(columns []int, first int) []string {
	seen := map[string]bool{}
	var nodes []string
	for _, column := range columns {
		for _, cell := range t.Columns[column][first:] {
			node := numbers.WholeText(tidy(plaintext.Uncell(cell)))
			if node != "" && !seen[node] { // an edge list gives a lone node no partner
				seen[node] = true
				nodes = append(nodes, strings.Clone(node))
			}
		}
	}
	slices.Sort(nodes)
	return nodes
}

func formatNetwork(nodes []string) []byte {
	text := delimited.AppendRow(nil, nodeColumn[0])
	for _, node := range nodes {
		text = delimited.AppendRow(text, plaintext.Cell(tidy(node)))
	}
	return text
}
