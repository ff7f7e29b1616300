package frame

import "slices"

// Run returns the rows of [Frame.Long] that a row stands for.
func (f *Frame) Run(row int) (from, to int) {
	if f.Long == nil {
		return row, row + 1
	}
	return int(f.starts[row]), int(f.starts[row+1])
}

// Spread returns the groups of the rows of [Frame.Long].
func (f *Frame) Spread(g Groups) Groups {
	if f.Long == nil || g.Codes == nil {
		return g
	}
	return Groups{Pick(g.Codes, f.owners()), g.N}
}

// Unfold returns a column with a cell for each row of [Frame.Long].
func (f *Frame) Unfold(c *Column) *Column {
	if f.Long == nil {
		return c
	}
	if i := slices.IndexFunc(f.Long.Columns, func(long *Column) bool { return long.Name == c.Name }); i >= 0 {
		return f.Long.Columns[i]
	}
	return c.pick(f.owners())
}

// owners returns the row that stands for each of [Frame.Long].
func (f *Frame) owners() []int32 {
	owners := make([]int32, f.Long.Rows)
	for row := range f.Rows {
		for i := f.starts[row]; i < f.starts[row+1]; i++ {
			owners[i] = int32(row)
		}
	}
	return owners
}

// fold keeps the first row of each run in the columns that are Folded. The last file's rows start at from.
func (r *Reader) fold(from int) {
	columns := slices.DeleteFunc(slices.Clone(r.Columns), func(c *Column) bool { return !c.Folded })
	if len(columns) == 0 {
		return
	}
	done, starts := len(r.starts), make([]bool, r.frame.Rows-from)
	for _, c := range columns {
		if c.IsText {
			markChanges(c.codes[done:], starts)
		} else {
			markChanges(c.values[done:], starts)
			markChanges(c.forms[done:], starts)
		}
	}
	var kept []int32
	for row, isStart := range starts {
		if isStart || row == 0 {
			kept, r.starts = append(kept, int32(done+row)), append(r.starts, int32(from+row))
		}
	}
	for _, c := range columns {
		if c.IsText {
			c.codes = append(c.codes[:done], Pick(c.codes, kept)...)
		} else {
			c.values, c.forms = append(c.values[:done], Pick(c.values, kept)...), append(c.forms[:done], Pick(c.forms, kept)...)
		}
	}
}

func markChanges[T comparable](cells []T, changes []bool) {
	for row := 1; row < len(cells); row++ {
		if cells[row] != cells[row-1] {
			changes[row] = true
		}
	}
}

// folded returns the frame with a row for each run.
func (r *Reader) folded() *Frame {
	f, long := r.frame, r.frame
	f.Rows, f.Places, f.Columns = len(r.starts), long.Places.pick(r.starts), slices.Clone(r.Columns)
	f.Long, f.starts, long.Columns = &long, append(r.starts, int32(long.Rows)), nil
	for i, c := range f.Columns {
		if !c.Folded {
			f.Columns[i], long.Columns = c.pick(r.starts), append(long.Columns, c)
		}
	}
	return &f
}
