package frame

import (
	"bytes"
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/holdout/holdout/casefmt/internal/numbers"
)

// A form says how a cell of a column of numbers was written: the number of its
// decimals, or one of the constants.
type form = byte

const (
	// An open number is like 1.234 or 1,234, and is held as if its mark were decimal.
	openPoint form = 252 + iota
	openComma
	// A styled number has an exponent, a percent sign or grouped digits, is a gap, or was never text.
	styled
	// A cell of text is held as its code.
	text
)

func isOpen(f form) bool { return f == openPoint || f == openComma }

// A Column can be read as labels or as numbers, however it is held.
type Column struct {
	Name string
	// IsText says that cells are held as codes. It keeps their spelling, and
	// saves memory where they repeat.
	IsText bool
	// Folded asks a [Reader] to keep one cell for each run of rows: see [Frame.Long].
	Folded bool

	texts  []string
	codes  []int32
	values []float64
	forms  []form
	// mark is the decimal mark that the numbers prove.
	mark byte
	// seen has the code of each text while cells are added, unless they ascend. last is the latest.
	seen map[string]int32
	last int32
}

// TextColumn returns a column in which each group of rows has one of the cells.
func TextColumn(name string, cells []string, groups Groups) *Column {
	texts, merged := Merge(groups, cells)
	return &Column{Name: name, IsText: true, texts: texts, codes: merged.Codes}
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

// IsGap reports whether a cell has no value.
func (c *Column) IsGap(row int) bool {
	if code, ok := c.code(row); ok {
		return numbers.Missing(c.texts[code])
	}
	return math.IsNaN(c.values[row])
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
	case isOpen(c.forms[row]):
		return 3
	}
	return int(c.forms[row])
}

// Labels returns the distinct cells in the order of their first rows, and each row's index among them.
func (c *Column) Labels() (labels []string, groups Groups) {
	if groups = c.Groups(); c.IsText {
		return c.texts, groups
	}
	for _, row := range groups.Firsts()[:groups.N] {
		labels = append(labels, c.Cell(int(row)))
	}
	return labels, groups
}

// Groups groups the rows by their cells.
func (c *Column) Groups() Groups {
	if c.IsText {
		return Groups{c.codes, len(c.texts)}
	}
	type cell struct {
		bits uint64
		form form
	}
	// Each holds a code plus one. A table is far quicker for counts and row numbers.
	counts, others := make([]int32, len(c.values)+1), map[cell]int32{}
	codes, n := make([]int32, len(c.values)), int32(0)
	for row, value := range c.values {
		key, isWhole := cell{math.Float64bits(value), c.forms[row]}, value == math.Trunc(value)
		if key.form == styled && isWhole {
			key.form = 0 // it is spelt as the plain whole number is
		}
		var code int32
		if key.form == 0 && isWhole && !math.Signbit(value) && value < float64(len(counts)) {
			code = cmp.Or(counts[int(value)], n+1)
			counts[int(value)] = code
		} else if code = others[key]; code == 0 {
			code, others[key] = n+1, n+1
		}
		codes[row], n = code-1, max(n, code)
	}
	return Groups{codes, int(n)}
}

// IsWhole reports whether every cell is a whole number.
func (c *Column) IsWhole() bool {
	for row, value := range c.values {
		if value != math.Trunc(value) || c.forms[row] == openComma {
			return false
		}
	}
	isOther := func(cell string) bool { return !numbers.AllDigits(strings.TrimPrefix(numbers.WholeText(cell), "-")) }
	return !slices.ContainsFunc(c.texts, isOther)
}

// Mark returns the decimal mark that the cells prove.
func (c *Column) Mark() byte {
	mark := c.mark
	for _, cell := range c.texts {
		_, proves, _ := numbers.Parse(cell, numbers.Point)
		mark = numbers.Join(mark, proves)
	}
	return mark
}

// Count returns how many cells are numbers under some decimal mark, and how many are other text.
func (c *Column) Count() (good, bad int) {
	counts := make([]int, len(c.texts))
	for _, code := range c.codes {
		counts[code]++
	}
	for row, value := range c.values {
		if c.forms[row] == text {
			counts[int(value)]++
		} else if !math.IsNaN(value) {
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
func (c *Column) Numbers(settle func(c *Column, cell string) byte, fail func(row int, err error)) []float64 {
	mark := numbers.Unknown
	if cell := c.firstOpen(); cell != "" {
		mark = settle(c, cell)
	}
	regrouped := mark != numbers.Point && c.first(openPoint) >= 0 || mark != numbers.Comma && c.first(openComma) >= 0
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
		case regrouped && isOpen(c.forms[row]):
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

func (c *Column) first(f form) (row int) { return bytes.IndexByte(c.forms, f) }

// firstOpen returns a cell like 1,234, or "" if there is none.
func (c *Column) firstOpen() string {
	if c.first(openPoint) >= 0 || c.first(openComma) >= 0 {
		return c.Cell(slices.IndexFunc(c.forms, isOpen))
	}
	for _, cell := range c.texts {
		if _, _, err := numbers.Parse(cell, numbers.Unknown); err == numbers.ErrAmbiguous {
			return cell
		}
	}
	return ""
}
