package frame

// TextColumn returns a column in which each group of rows has one of the cells.
func TextColumn(name string, cells []string, groups Groups) *Column {
	merged, firsts := Merge(groups, func(group int) string { return cells[group] })
	return &Column{Name: name, IsText: true, texts: Pick(cells, firsts), codes: merged.Codes}
}
