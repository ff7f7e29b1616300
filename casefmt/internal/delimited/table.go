package delimited

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/textfile"
)

// A Table holds trimmed cells by column. The cells of a row share their
// memory, so clone those that are kept.
type Table struct {
	// Header has "" for an unnamed column.
	Header     []string
	HeaderLine int
	Columns    [][]string
	// Lines has the line on which each row starts.
	Lines     []int
	Separator byte
	// Unterminated is set when the last row has no line end.
	Unterminated bool

	// ragged is set once a row has left out its empty last cells.
	ragged bool
}

// Table reads the rows below s, with s as their header. A row that cannot be
// read is passed to report, which returns false to stop.
func (s Start) Table(report func(error) bool) (*Table, error) {
	header := trimRight(s.Cells)
	if s.hasRowNames() {
		header = slices.Concat([]string{""}, header)
	}
	return s.read(s.after, &Table{Header: header, HeaderLine: s.Line}, report)
}

// Headless is [Start.Table] for a table whose first row is s.
func (s Start) Headless(report func(error) bool) (*Table, error) {
	return s.read(s.from, &Table{Header: make([]string, len(trimRight(s.Cells)))}, report)
}

// hasRowNames detects R's write.table, which numbers rows in quotes and gives
// that column no cell in the header.
func (s Start) hasRowNames() bool {
	if !bytes.HasPrefix(s.after.text, []byte(`"`)) {
		return false
	}
	cells, _ := s.reader(s.after).row()
	return len(cells) == len(s.Cells)+1 && numbers.AllDigits(cells[0]) && cells[len(s.Cells)] != ""
}

func (s Start) read(from position, t *Table, report func(error) bool) (*Table, error) {
	width := len(t.Header)
	maxRows := min(s.limits.Rows.Max, s.limits.Cells.Max/int64(max(width, 1)))
	capacity := min(int64(textfile.LineEnds(from.text)), maxRows)
	t.Separator, t.Lines, t.Columns = s.Separator, make([]int, 0, capacity), make([][]string, width)
	for i := range t.Columns {
		t.Columns[i] = make([]string, 0, capacity)
	}
	var skipped int64
	for rows := s.reader(from); len(rows.text) > 0; {
		line := rows.line
		cells, err := rows.row()
		if err != nil {
			return nil, err
		}
		skip := t.skips(cells)
		switch n := int64(len(t.Lines)); {
		case skip && skipped < max(s.limits.Rows.Max, 1<<20): // a spreadsheet may be saved with all its empty rows
			skipped++
			continue
		case skip, n == s.limits.Rows.Max:
			return nil, s.limits.Rows.Exceeded(line, "the table has more than %d rows")
		case n == maxRows:
			return nil, s.limits.Cells.Exceeded(line, "the table has more than %d cells")
		}
		t.Unterminated = s.unterminated && len(rows.text) == 0
		if err := t.checkWidth(cells, len(s.Cells), line); err == nil {
			t.add(cells, line)
		} else if !report(err) {
			break
		}
	}
	return t, nil
}

// skips reports whether a row is blank, a comment, the end of a Markdown code
// block, or the header again, as in files that were joined.
func (t *Table) skips(cells []string) bool {
	if len(cells) == 1 && strings.HasPrefix(cells[0], "```") {
		return true
	}
	if len(t.Header) == 1 {
		return filled(cells) == 0
	}
	if first := cells[0]; first == "" || first[0] == '#' {
		// A spreadsheet's #N/A is a value, not a comment.
		if filled(cells[1:]) == 0 && !strings.HasPrefix(first, "#N/A") {
			return true
		}
	}
	return slices.Equal(trimRight(cells), t.Header)
}

// checkWidth checks a row's length. The span is the header's, with its empty last cells.
func (t *Table) checkWidth(cells []string, span, line int) error {
	width := len(t.Header)
	if len(cells) < width && t.Unterminated && !t.ragged {
		cause := fmt.Sprintf("the last row has %d of %d cells and no line end, so the file looks cut short", len(cells), width)
		return invalid.At(line, cause, "export or copy it again, or complete the row")
	}
	t.ragged = t.ragged || len(cells) < width
	used := len(trimRight(cells))
	if used <= width {
		return nil
	}
	// A note beside the table is harmless. Digits may be the second half of 0,45.
	splitNumber := t.Separator == ',' && numbers.AllDigits(strings.TrimSuffix(cells[width], "%"))
	if used <= span && !splitNumber {
		return nil
	}
	remedy := "name every column, and put quotes around a cell that holds the separator"
	if splitNumber {
		remedy = "if a number has a decimal comma or a thousands separator, put it in quotes or save with semicolons; else name every column"
	}
	return invalid.At(line, fmt.Sprintf("the row has %d cells for %d columns", used, width), remedy)
}

func (t *Table) add(cells []string, line int) {
	t.Lines = append(t.Lines, line)
	for i := range t.Columns {
		cell := ""
		if i < len(cells) {
			cell = cells[i]
		}
		t.Columns[i] = append(t.Columns[i], cell)
	}
}

func trimRight(cells []string) []string {
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}
