package delimited

import (
	"fmt"
	"slices"
	"strings"

	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/internal/invalid"
)

// A Table holds trimmed cells by column. The cells share the memory of the
// file's text, so clone those that are kept.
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
func (s Start) Table(limits Limits, report func(error) bool) (*Table, error) {
	header := trimRight(s.Cells)
	if hasRowNames(s.after, len(s.Cells)) {
		header = slices.Concat([]string{""}, header)
	}
	return read(s.after, &Table{Header: header, HeaderLine: s.Line}, max(len(s.Cells), len(header)), limits, report)
}

// Headless is [Start.Table] for a table whose first row is s.
func (s Start) Headless(limits Limits, report func(error) bool) (*Table, error) {
	return read(s.from, &Table{Header: make([]string, len(trimRight(s.Cells)))}, len(s.Cells), limits, report)
}

// hasRowNames knows R's write.table, which numbers rows in quotes and gives
// that column no cell in the header.
func hasRowNames(rows scanner, width int) bool {
	if !strings.HasPrefix(rows.text[rows.at:], `"`) {
		return false
	}
	cells, err := rows.row()
	return err == nil && len(cells) == width+1 && numbers.AllDigits(cells[0]) && cells[width] != ""
}

func read(rows scanner, t *Table, span int, limits Limits, report func(error) bool) (*Table, error) {
	width := len(t.Header)
	capacity, err := countRows(rows, width, limits)
	if err != nil {
		return nil, err
	}
	t.Separator, t.Lines, t.Columns = rows.separator, make([]int, 0, capacity), make([][]string, width)
	for i := range t.Columns {
		t.Columns[i] = make([]string, 0, capacity)
	}
	for !rows.done() {
		line := rows.line
		cells, err := rows.row()
		if err != nil {
			return nil, err
		}
		if t.skips(cells) {
			continue
		}
		t.Unterminated = rows.done() && !strings.ContainsAny(rows.text[len(rows.text)-1:], "\r\n")
		if err := t.checkWidth(cells, span, line); err != nil {
			if !report(err) {
				break
			}
			continue
		}
		t.add(cells, line)
	}
	return t, nil
}

// countRows bounds the number of rows, before any memory is spent on them.
func countRows(rows scanner, width int, limits Limits) (int, error) {
	most := min(limits.Rows.Max, limits.Cells.Max/int64(max(width, 1)))
	if lines := lineEnds(rows.text[rows.at:]) + 1; int64(lines) <= most {
		return lines, nil
	}
	var n, blank int64
	for !rows.done() {
		line := rows.line
		cells, err := rows.row()
		if err != nil {
			return 0, err
		}
		if filled(cells) == 0 {
			blank++
		} else {
			n++
		}
		switch {
		case n > limits.Rows.Max, blank > max(limits.Rows.Max, 1<<20): // a sheet may be saved with all its empty rows
			return 0, limits.Rows.Exceeded(line, "the table has more than %d rows")
		case n > most:
			return 0, limits.Cells.Exceeded(line, "the table has more than %d cells")
		}
	}
	return int(n), nil
}

// skips reports whether a row is blank, a comment, or the header again, as in
// files that were joined.
func (t *Table) skips(cells []string) bool {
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
