package frame

import (
	"slices"

	"github.com/holdout/holdout/casefmt/internal/numbers"
)

// StartsText reports whether a column with this first cell is best held as text.
func StartsText(cell string) bool {
	_, _, notNumber := numbers.Parse(cell, numbers.Point)
	return notNumber != nil && !numbers.Missing(cell)
}

func (c *Column) add(cell []byte) {
	if c.IsText {
		// Most cells repeat the one above, or follow it as they did before.
		if !c.spells(c.last, cell) {
			if c.last++; !c.spells(c.last, cell) {
				c.last = intern(c, cell)
			}
		}
		c.codes = append(c.codes, c.last)
		return
	}
	plain, ok := numbers.ParsePlain(cell)
	value, f := plain.Value, form(plain.Decimals)
	switch {
	case !ok:
		value, f = c.readStyled(cell)
	case !plain.Open:
		c.mark = numbers.Join(c.mark, plain.Mark)
	case plain.Mark == numbers.Point:
		f = openPoint
	default:
		f = openComma
	}
	c.values = append(c.values, value)
	c.forms = append(c.forms, f)
}

func (c *Column) spells(code int32, cell []byte) bool {
	return int(code) < len(c.texts) && c.texts[code] == string(cell)
}

// readStyled reads a cell that is no plain number.
func (c *Column) readStyled(cell []byte) (float64, form) {
	if _, known := c.seen[string(cell)]; !known && !numbers.AllDigits(string(cell)) {
		if value, proves, err := numbers.Parse(string(cell), numbers.Unknown); err == nil {
			c.mark = numbers.Join(c.mark, proves)
			return value, styled
		}
	}
	return float64(intern(c, cell)), text
}

// intern returns the code of a text.
func intern[Text string | []byte](c *Column, cell Text) int32 {
	next := int32(len(c.texts))
	if len(c.seen) == 0 {
		// While the texts ascend, as a series' dates do, a later one is new, and they need no map.
		if next == 0 || string(cell) > c.texts[next-1] {
			c.texts = append(c.texts, string(cell))
			return next
		}
		c.indexTexts()
	}
	if code, known := c.seen[string(cell)]; known {
		return code
	}
	c.texts = append(c.texts, string(cell))
	c.seen[c.texts[next]] = next
	return next
}

func (c *Column) indexTexts() {
	if c.seen == nil {
		c.seen = make(map[string]int32, cap(c.texts))
	}
	for code, cell := range c.texts {
		c.seen[cell] = int32(code)
	}
}

// A Writer appends rows to a column, from others that are held as it is.
type Writer struct {
	*Column
	// dropped marks the rows to leave out, from the next on. It is nil if all are kept.
	dropped []bool
	kept    []int32
	// room is the length to which a full column grows.
	room int
	// budget may be nil. It is charged for each new text.
	budget *budget

	// recoded has 1 + the column's code for each text of from, or 0 until a row has it.
	from    *Column
	recoded []int32
}

func (w *Writer) copy(from *Column, rows []int32) {
	if w.from != from {
		w.from, w.recoded = from, make([]int32, len(from.texts))
		w.mark = numbers.Join(w.mark, from.mark)
		w.texts = slices.Grow(w.texts, max(0, len(from.texts)-len(w.texts)))
	}
	if w.dropped != nil {
		w.kept = w.kept[:0]
		for i, row := range rows {
			if !w.dropped[i] {
				w.kept = append(w.kept, row)
			}
		}
		w.dropped, rows = w.dropped[len(rows):], w.kept
	}
	if w.Folded {
		w.room = min(w.room, 2*(w.Len()+len(rows)))
	}
	if w.IsText {
		codes, given, recoded := extend(&w.codes, len(rows), w.room), from.codes, w.recoded
		for i, row := range rows {
			code := recoded[given[row]] - 1
			if code < 0 {
				code = w.recode(given[row])
			}
			codes[i] = code
		}
		return
	}
	values, forms := extend(&w.values, len(rows), w.room), extend(&w.forms, len(rows), w.room)
	for i, row := range rows {
		value, f := from.values[row], from.forms[row]
		if f == text {
			value = float64(w.recode(int32(value)))
		}
		values[i], forms[i] = value, f
	}
}

func (w *Writer) recode(code int32) int32 {
	if w.recoded[code] == 0 {
		cell, known := w.from.texts[code], len(w.texts)
		w.recoded[code] = 1 + intern(w.Column, cell)
		if len(w.texts) > known && w.budget != nil {
			w.budget.texts.Add(bytesPerText + 2*int64(len(cell)))
		}
	}
	return w.recoded[code] - 1
}

// extend lengthens a slice by n, and returns the new part.
func extend[T any](all *[]T, n, room int) []T {
	old := len(*all)
	if old+n > cap(*all) {
		// Unlike slices.Grow, make leaves the unused memory untouched.
		*all = append(make([]T, 0, max(room, old+n)), *all...)
	}
	*all = (*all)[:old+n]
	return (*all)[old:]
}
