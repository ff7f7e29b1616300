package report

import (
	"bufio"
	"bytes"
	"io"

	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/internal/wording"
)

// AddRow writes a row of a long table: its labels, and then its numbers.
type AddRow = func(labels []string, numbers ...float64)

// LongTable returns a tidy table whose rows are written as fill makes them, so that it may have many millions.
func LongTable(name, header string, fill func(AddRow)) safefile.File {
	return safefile.File{Name: "tables/" + name + ".csv", Stream: func(w io.Writer) error {
		out := bufio.NewWriterSize(w, 1<<16)
		out.WriteString(header + "\n")
		// Millions of rows share a few labels, each of which is kept as a cell with its comma.
		cells := map[string][]byte{}
		fill(func(labels []string, numbers ...float64) {
			if len(cells) > 1<<14 {
				clear(cells)
			}
			row := out.AvailableBuffer()
			for _, label := range labels {
				cell := cells[label]
				if cell == nil {
					cell = bytes.TrimSuffix(wording.AppendCSV(nil, textCell(label), ""), []byte("\n"))
					cells[label] = cell
				}
				row = append(row, cell...)
			}
			for _, number := range numbers {
				row = append(append(row, numberCell(number)...), ',')
			}
			row[len(row)-1] = '\n'
			out.Write(row)
		})
		return out.Flush() // it reports any earlier failure
	}}
}
