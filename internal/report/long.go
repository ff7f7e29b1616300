package report

import (
	"bufio"
	"io"
	"strings"

	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/internal/wording"
)

// AddRow writes a row of a long table: its labels, and then its numbers.
type AddRow = func(labels []string, numbers ...float64)

// LongTable returns a tidy table whose rows are written as fill makes them, so that it may have many millions.
func LongTable(name, header string, fill func(AddRow)) safefile.File {
	return safefile.File{Name: "tables/" + name + ".csv", Stream: func(w io.Writer) error {
		out, columns := bufio.NewWriterSize(w, 1<<16), strings.Count(header, ",")+1
		out.WriteString(header + "\n")
		above, cells := make([]string, columns), make([]string, columns)
		fill(func(labels []string, numbers ...float64) {
			for i, label := range labels {
				if label != above[i] {
					above[i], cells[i] = label, textCell(label)
				}
			}
			for i, number := range numbers {
				cells[len(labels)+i] = numberCell(number)
			}
			out.Write(wording.AppendCSV(out.AvailableBuffer(), cells...))
		})
		return out.Flush() // it reports any earlier failure
	}}
}
