// Package frame holds a table in columns: numbers as they are, and text
// as codes into the list of its distinct values.
package frame

import (
	"math"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/holdout/holdout/casefmt/internal/numbers"
)

// A Frame is the rows of one file, or of several with the same columns.
type Frame struct {
	Columns []*Column
	Rows    int
	Places  Places
	// Separator and HeaderLine are the first file's.
	Separator  byte
	HeaderLine int
	// Unterminated is set when the one file has no last line end.
	Unterminated bool
	// Filtered counts the rows that a [Filter] left out.
	Filtered int
}

// Places say where rows were read. Each starts a run of rows on consecutive lines.
type Places []place

type place struct {
	path      string
	row, line int
}

// At returns the file and line of a row.
func (p Places) At(row int) (path string, line int) {
	run := p[sort.Search(len(p), func(i int) bool { return p[i].row > row })-1]
	return run.path, run.line + row - run.row
}

func (p *Places) add(next place) {
	if n := len(*p); n > 0 {
		if last := (*p)[n-1]; last.line+next.row-last.row == next.line && last.path == next.path {
			return
		}
	}
	*p = append(*p, next)
}

// A form says how a cell of a column of numbers was written: the number of its
// decimals, or one of the constants.
type form uint8

const (
	// An open number is like 1.234 or 1,234, and is held as if its mark were decimal.
	openPoint form = 252 + iota
	openComma
	// A styled number has an exponent, a percent sign or grouped digits, is a gap, or was never text.
	styled
	// A cell of text is held as its code.
	text
)

func (f form) isOpen() bool { return f == openPoint || f == openComma }

// A Column can be read as labels or as numbers, however it is held.
type Column struct {
	Name string
	// IsText says that cells are held as codes. It keeps their spelling, and
	// saves memory where they repeat.
	IsText bool

	texts    []string
	codes    []int32
	values   []float64
	forms    []form
	evidence numbers.Evidence
	// seen has the code of each text while cells are added, and last is the latest.
	seen map[string]int32
	last int32
}

// Cell returns the text of a cell. A number may be spelt otherwise than in the file.
func (c *Column) Cell(row int) string {
	if code, ok := c.code(row); ok {
		return c.texts[code]
	}
	value := c.values[row]
	switch f := c.forms[row]; {
	case math.IsNaN(value):
		return ""
	case f == openComma:
		return strings.Replace(strconv.FormatFloat(value, 'f', 3, 64), ".", ",", 1)
	}
	return strconv.FormatFloat(value, 'f', c.Decimals(row), 64)
}

func (c *Column) code(row int) (code int32, isText bool) {
	switch {
	case c.IsText:
		return c.codes[row], true
	case c.forms[row] == text:
		return int32(c.values[row]), true
	}
	return 0, false
}

// Cells returns the text of each row's cell.
func (c *Column) Cells() []string {
	labels, groups := c.Labels()
	return Pick(labels, groups.Codes)
}

// Len returns the number of rows.
func (c *Column) Len() int { return len(c.codes) + len(c.forms) }

// Decimals counts the digits after a cell's mark. It is -1 for a cell that is no plain number.
func (c *Column) Decimals(row int) int {
	switch {
	case c.IsText:
		if plain, ok := numbers.ParsePlain([]byte(c.Cell(row))); ok {
			return plain.Decimals
		}
		return -1
	case c.forms[row] >= styled:
		return -1
	case c.forms[row].isOpen():
		return 3
	}
	return int(c.forms[row])
}

// Labels returns the distinct cells in the order of their first rows, and each row's index among them.
func (c *Column) Labels() ([]string, Groups) {
	if c.IsText {
		return c.texts, Groups{c.codes, len(c.texts)}
	}
	type cell struct {
		bits uint64
		form form
	}
	var labels []string
	seen, codes := map[cell]int32{}, make([]int32, len(c.forms))
	for row, f := range c.forms {
		value := c.values[row]
		if f == styled && value == math.Trunc(value) {
			f = 0 // it is spelt as the plain whole number is
		}
		key := cell{math.Float64bits(value), f}
		code, ok := seen[key]
		if !ok {
			code = int32(len(labels))
			seen[key], labels = code, append(labels, c.Cell(row))
		}
		codes[row] = code
	}
	return labels, Groups{codes, len(labels)}
}

// Evidence returns the decimal marks that the cells prove.
func (c *Column) Evidence() numbers.Evidence {
	evidence := c.evidence
	for _, cell := range c.texts {
		evidence.Add(cell)
	}
	return evidence
}

// Count returns how many cells are numbers under some decimal mark, and how many are other text.
func (c *Column) Count() (good, bad int) {
	counts := make([]int, len(c.texts))
	for row := range c.Len() {
		if code, ok := c.code(row); ok {
			counts[code]++
		} else if !math.IsNaN(c.values[row]) {
			good++
		}
	}
	for code, cell := range c.texts {
		if _, _, err := numbers.Parse(cell, numbers.Point); err == nil {
			good += counts[code]
		} else if !numbers.Missing(cell) {
			bad += counts[code]
		}
	}
	return good, bad
}

// Numbers returns the cells as numbers, with NaN for a gap and for a cell that
// is passed to fail. The first cell like 1,234 is passed to settle, for the
// column's decimal mark. The result may be the column's own memory.
func (c *Column) Numbers(settle func(cell string) byte, fail func(row int, err error)) []float64 {
	mark := numbers.Unknown
	if cell := c.firstOpen(); cell != "" {
		mark = settle(cell)
	}
	regrouped := mark != numbers.Point && slices.Contains(c.forms, openPoint) ||
		mark != numbers.Comma && slices.Contains(c.forms, openComma)
	if len(c.texts) == 0 && !regrouped {
		return c.values
	}
	parsed, errs := slices.Repeat([]float64{math.NaN()}, len(c.texts)), make([]error, len(c.texts))
	for code, cell := range c.texts {
		if value, _, err := numbers.Parse(cell, mark); err == nil {
			parsed[code] = value
		} else if !numbers.Missing(cell) {
			errs[code] = err
		}
	}
	onlyGaps := !slices.ContainsFunc(c.texts, func(cell string) bool { return !numbers.Missing(cell) })
	values, inPlace := c.values, onlyGaps && !regrouped && !c.IsText
	if !inPlace {
		values = make([]float64, c.Len())
	}
	for row := range values {
		var err error
		switch code, isText := c.code(row); {
		case isText && inPlace:
			values[row], c.forms[row] = math.NaN(), styled
		case isText:
			values[row], err = parsed[code], errs[code]
		case regrouped && c.forms[row].isOpen():
			values[row], _, err = numbers.Parse(c.Cell(row), mark)
		default:
			values[row] = c.values[row]
		}
		if err != nil {
			values[row] = math.NaN()
			fail(row, err)
		}
	}
	return values
}

// firstOpen returns a cell like 1,234, or "" if there is none.
func (c *Column) firstOpen() string {
	if row := slices.IndexFunc(c.forms, form.isOpen); row >= 0 {
		return c.Cell(row)
	}
	for _, cell := range c.texts {
		if _, _, err := numbers.Parse(cell, numbers.Unknown); err == numbers.ErrAmbiguous {
			return cell
		}
	}
	return ""
}

// Select returns a copy of the rows for which keep is true.
func (f *Frame) Select(keep func(row int) bool) *Frame {
	part := &Frame{Separator: f.Separator, HeaderLine: f.HeaderLine, Filtered: f.Filtered}
	var rows []int32
	for row := range f.Rows {
		if keep(row) {
			path, line := f.Places.At(row)
			part.Places.add(place{path, len(rows), line})
			rows = append(rows, int32(row))
		}
	}
	part.Rows = len(rows)
	for _, c := range f.Columns {
		picked := &Column{Name: c.Name, IsText: c.IsText, evidence: c.evidence, seen: map[string]int32{}}
		for _, row := range rows {
			switch code, isText := c.code(int(row)); {
			case c.IsText:
				picked.codes = append(picked.codes, picked.intern(c.texts[code]))
			case isText:
				picked.values = append(picked.values, float64(picked.intern(c.texts[code])))
			default:
				picked.values = append(picked.values, c.values[row])
			}
		}
		if !c.IsText {
			picked.forms = Pick(c.forms, rows)
		}
		part.Columns = append(part.Columns, picked)
	}
	return part
}

// Pick returns the values at the given rows.
func Pick[T any, Row int | int32](values []T, rows []Row) []T {
	picked := make([]T, len(rows))
	for i, row := range rows {
		picked[i] = values[row]
	}
	return picked
}
