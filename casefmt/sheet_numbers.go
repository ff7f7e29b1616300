package casefmt

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// numbers reads a column. A cell that is missing, or that fail is told of, is NaN.
func (t *sheet) numbers(column int, fail func(row int, err error)) []float64 {
	values := make([]float64, len(t.Lines))
	mark, settled := t.decimal, t.decimal != numbers.Unknown
	for row, cell := range t.Columns[column] {
		if numbers.Missing(cell) {
			values[row] = math.NaN()
			continue
		}
		value, _, err := numbers.Parse(cell, mark)
		if err == numbers.ErrAmbiguous && !settled {
			mark, settled = t.decimalMark(column, cell), true
			value, _, err = numbers.Parse(cell, mark)
		}
		if err != nil {
			value = math.NaN()
			fail(row, err)
		}
		if values[row] = value; t.problems.full() {
			break
		}
	}
	return values
}

// strictNumbers reads a column in which each bad cell is a problem.
func (t *sheet) strictNumbers(column int) []float64 {
	toldAmbiguous := false
	values := t.numbers(column, func(row int, err error) {
		if err != numbers.ErrAmbiguous || !toldAmbiguous {
			t.failCell(row, column, err)
		}
		toldAmbiguous = toldAmbiguous || err == numbers.ErrAmbiguous
	})
	t.checkLastCell(column)
	return values
}

// decimalMark settles a cell such as 1,234 by its column, or else by the table.
func (t *sheet) decimalMark(column int, cell string) byte {
	if mark, mixed := provenMark(t.Columns[column : column+1]); mark != numbers.Unknown || mixed {
		return mark
	}
	if t.tableMark == nil {
		columns := slices.Clone(t.Columns)
		if t.idColumn >= 0 {
			columns[t.idColumn] = nil
		}
		mark, _ := provenMark(columns)
		t.tableMark = &mark
	}
	// Programs that group thousands with points separate cells with semicolons.
	if *t.tableMark == numbers.Unknown && t.Separator != ';' && strings.Contains(cell, ".") {
		return numbers.Point
	}
	return *t.tableMark
}

func provenMark(columns [][]string) (mark byte, mixed bool) {
	var evidence numbers.Evidence
	for _, cells := range columns {
		for _, cell := range cells {
			evidence.Add(cell)
		}
	}
	return evidence.Mark()
}

var errGap = invalid.New("the value is missing", "fill it in, or drop such rows with Options.DropMissing")

// requiredNumbers reads a column that may have gaps only under DropMissing.
func (t *sheet) requiredNumbers(column int) []float64 {
	if !t.dropMissing {
		t.refuseGaps(column, errGap)
	}
	return t.strictNumbers(column)
}

func (t *sheet) refuseGaps(column int, err error) {
	for row, cell := range t.Columns[column] {
		if numbers.Missing(cell) && !t.failCell(row, column, err) {
			return
		}
	}
}

// complete returns the rows that have a value in each column, and counts the others.
func (t *sheet) complete(columns ...[]float64) []int {
	rows := make([]int, 0, len(t.Lines))
next:
	for row := range t.Lines {
		for _, values := range columns {
			if math.IsNaN(values[row]) {
				continue next
			}
		}
		rows = append(rows, row)
	}
	if len(rows) == 0 && !t.failed() {
		t.report(invalid.New("every row has a missing value", "check that the right column holds the data"))
	} else if dropped := len(t.Lines) - len(rows); dropped > 0 {
		t.remark(droppedRows, wording.Count(dropped, "row"))
	}
	return rows
}

// checkLastCell looks for the one trace that a cut inside the last number leaves.
func (t *sheet) checkLastCell(column int) {
	cells := t.Columns[column]
	last := len(cells) - 1
	if !t.Unterminated || column != len(t.Columns)-1 || last < 3 {
		return
	}
	decimals := func(cell string) int {
		if i := strings.LastIndexAny(cell, ".,"); i >= 0 {
			return len(cell) - i - 1
		}
		return 0
	}
	for _, cell := range cells[:last] {
		if decimals(cell) != decimals(cells[0]) || decimals(cell) <= decimals(cells[last]) {
			return
		}
	}
	t.remark(maybeCutShort, fmt.Sprintf("line %d", t.Lines[last]))
}

// A survey says how a column that need not be numeric reads as numbers.
type survey struct {
	values    []float64
	good, bad int
	firstBad  int
	err       error
}

func (t *sheet) survey(column int) survey {
	var s survey
	s.values = t.numbers(column, func(row int, err error) {
		if s.bad++; s.err == nil {
			s.firstBad, s.err = row, err
		}
	})
	for _, v := range s.values {
		if !math.IsNaN(v) {
			s.good++
		}
	}
	return s
}

// isText reports whether the column has cells, none of which is like a number.
func (s survey) isText() bool { return s.good == 0 && s.bad > 0 && s.err != numbers.ErrAmbiguous }

// isRowIndex reports whether a column only numbers the rows.
func (t *sheet) isRowIndex(column int) bool {
	name := t.Header[column]
	if isUnnamed(name) {
		return true
	}
	if column > 1 || name != "X" && nameKey(name) != "index" && nameKey(name) != "level0" {
		return false
	}
	for _, cell := range t.Columns[column] {
		if !numbers.AllDigits(cell) {
			return false
		}
	}
	return name != "X" || len(t.Lines) > 0 && t.Columns[column][0] == "1" && t.Columns[column][len(t.Lines)-1] == strconv.Itoa(len(t.Lines))
}

// formatNumber writes the shortest text that reads back as x, and NaN as nothing.
func formatNumber(x float64) string {
	if math.IsNaN(x) {
		return ""
	}
	if size := math.Abs(x); size == 0 || 1e-6 <= size && size < 1e15 {
		return strconv.FormatFloat(x, 'f', -1, 64)
	}
	return strconv.FormatFloat(x, 'e', -1, 64)
}
