package frame

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/casefmt/internal/delimited"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/testkit"
)

func TestRowsKeepTheirCellsAndLines(t *testing.T) {
	// Each cell as it is written, and as it is read.
	cells := [][2]string{{"x", "x"}, {"1.5", "1.5"}, {"-20", "-20"}, {`"a,b"`, "a,b"}, {"\"two\nlines\"", "two\nlines"}, {`"say ""hi"""`, `say "hi"`}, {" é ", "é"}}
	large := invalid.Limit{Max: 1 << 20}
	testkit.Check(t, func(t *rapid.T) {
		end := rapid.SampledFrom([]string{"\n", "\r\n", "\r", "\n\n"}).Draw(t, "line end")
		text := "a,b" + end
		var want, got []string
		for _, pair := range rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(cells), 2, 2), 1, 40).Draw(t, "rows") {
			line := 1 + strings.Count(strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n"), "\n")
			want = append(want, fmt.Sprintf("%d %q %q", line, pair[0][1], pair[1][1]))
			text += pair[0][0] + "," + pair[1][0] + end
		}
		if rapid.Bool().Draw(t, "unterminated") {
			text = strings.TrimSuffix(text, end)
		}
		limits := delimited.Limits{LineBytes: large, Rows: large, Cells: large}
		stream, err := delimited.NewStream(iotest.OneByteReader(strings.NewReader(text)), large, limits, func(head []byte) (delimited.Start, error) {
			start, _, err := delimited.Find(head, limits, func(cells []string) bool { return len(cells) == 2 })
			return start, err
		})
		if err != nil {
			t.Fatal(err)
		}
		r := &Reader{
			Columns: []*Column{{IsText: true}, {}}, Workers: 4,
			Rows: large, Cells: large, Memory: large,
			Report: func(_ string, err error) bool {
				got = append(got, err.Error())
				return true
			},
		}
		ok := r.Read(t.Context(), &File{Text: stream, Header: stream.Header, Sources: []int{0, 1}})
		f := r.Frame()
		for row := range f.Rows {
			_, line := f.Places.At(row)
			got = append(got, fmt.Sprintf("%d %q %q", line, f.Columns[0].Cell(row), f.Columns[1].Cell(row)))
		}
		if !ok || !slices.Equal(got, want) {
			t.Fatalf("%q is read as %q, want %q", text, got, want)
		}
	})
}

func TestALongFileKeepsItsRowsAndLinesAcrossBatches(t *testing.T) {
	const rows = 70_000 // five blocks
	var text strings.Builder
	text.WriteString("id,x\r\n")
	for row := range rows {
		fmt.Fprintf(&text, "\"s\r\n%d\",%d.5\r\n", row%7, row)
	}
	roomy := invalid.Limit{Max: 1 << 30}
	limits := delimited.Limits{LineBytes: invalid.Limit{Max: 100}, Rows: roomy, Cells: roomy}
	stream, err := delimited.NewStream(iotest.HalfReader(strings.NewReader(text.String())), roomy, limits,
		func(head []byte) (delimited.Start, error) {
			start, _, err := delimited.Find(head, limits, func(cells []string) bool { return cells[0] == "id" })
			return start, err
		})
	if err != nil {
		t.Fatal(err)
	}
	r := &Reader{
		Columns: []*Column{{IsText: true}, {}}, Workers: 4,
		Rows: roomy, Cells: roomy, Memory: roomy, Report: func(_ string, err error) bool { t.Error(err); return false },
	}
	ok := r.Read(t.Context(), &File{Text: stream, Header: stream.Header, Sources: []int{0, 1}})
	f := r.Frame()
	if !ok || f.Rows != rows {
		t.Fatalf("%d rows", f.Rows)
	}
	for row := range rows {
		_, line := f.Places.At(row)
		id, x := f.Columns[0].Cell(row), f.Columns[1].Cell(row)
		if id != fmt.Sprintf("s\r\n%d", row%7) || x != fmt.Sprintf("%d.5", row) || line != 2+2*row {
			t.Fatalf("row %d is %q, %q on line %d", row, id, x, line)
		}
	}
}

func TestFilesThatAreSplitAheadKeepTheirOrder(t *testing.T) {
	// The fourth has more blocks than are split ahead, and the fifth cannot be opened.
	lengths := []int{0, 3, 2, 2400, 0, 300, 1}
	paths := strings.Split("abcdefg", "")
	roomy := invalid.Limit{Max: 1 << 30}
	limits := delimited.Limits{LineBytes: roomy, Rows: roomy, Cells: roomy}
	open := func(i int) (*File, error) {
		if paths[i] == "e" {
			return nil, io.ErrClosedPipe
		}
		var text strings.Builder
		text.WriteString("id,x\n")
		for row := range lengths[i] {
			fmt.Fprintf(&text, "\"%s\n%1000d\",%[2]d\n", paths[i], row)
		}
		text.WriteString("too,many,cells\n")
		stream, err := delimited.NewStream(strings.NewReader(text.String()), roomy, limits, func(head []byte) (delimited.Start, error) {
			start, _, err := delimited.Find(head, limits, func(cells []string) bool { return cells[0] == "id" })
			return start, err
		})
		return &File{Closer: io.NopCloser(nil), Path: paths[i], Text: stream, Header: stream.Header, Sources: []int{0, 1}}, err
	}
	var reported []string
	r := &Reader{
		Columns: []*Column{{IsText: true}, {}}, Files: len(paths), Workers: 4, Rows: roomy, Cells: roomy, Memory: roomy,
		Report: func(path string, _ error) bool {
			reported = append(reported, path)
			return true
		},
	}
	r.ReadEach(t.Context(), paths, open)
	f, row := r.Frame(), 0
	if !slices.Equal(reported, paths) || f.Rows != 2706 {
		t.Fatalf("%d rows, with problems in %q", f.Rows, reported)
	}
	for i, length := range lengths {
		for own := range length {
			path, line := f.Places.At(row)
			id, x := f.Columns[0].Cell(row), f.Columns[1].Cell(row)
			if path != paths[i] || line != 2+2*own || id != fmt.Sprintf("%s\n%1000d", path, own) || x != fmt.Sprint(own) {
				t.Fatalf("row %d is %.3q, %q on line %d of %s", row, id, x, line, path)
			}
			row++
		}
	}
}
