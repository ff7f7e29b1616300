package casefmt

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/holdout/holdout/casefmt/internal/dates"
	"github.com/holdout/holdout/casefmt/internal/delimited"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// columnNames are the names that a column may have. The first is the one to recommend.
type columnNames []string

var dateColumn = columnNames{"date"}

// in returns the columns of header that have the most preferred name present.
func (w columnNames) in(header []string) []int {
	keys := keysOf(header)
	for _, name := range w {
		if columns := findName(name, header, keys); columns != nil {
			return columns
		}
	}
	return nil
}

func (w columnNames) matches(name string) bool {
	key := nameKey(name)
	return slices.ContainsFunc(w, func(own string) bool { return nameKey(own) == key })
}

func keysOf(names []string) []string { return mapped(names, nameKey) }

// findName prefers the exact spelling, so that P and p can be two columns.
func findName(name string, header, keys []string) []int {
	if exact := indices(header, name); exact != nil {
		return exact
	}
	return indices(keys, nameKey(name))
}

func indices(names []string, name string) (found []int) {
	for i, other := range names {
		if other == name {
			found = append(found, i)
		}
	}
	return found
}

// missingColumns returns the columns that header lacks. An unnamed first column may be
// the date, as when pandas writes a date index.
func missingColumns(header []string, required []columnNames) (names []string) {
	for _, w := range required {
		isIndex := w[0] == dateColumn[0] && len(header) > 0 && isUnnamed(header[0])
		if w.in(header) == nil && !isIndex {
			names = append(names, strings.Join(w, " or "))
		}
	}
	return names
}

var placeholderName = regexp.MustCompile(`^(|Unnamed: \d+(\.\d+)?|\.\.\.\d+)$`)

// isUnnamed also matches the names that pandas and readr give an unnamed column.
func isUnnamed(name string) bool { return placeholderName.MatchString(name) }

// isData tells a row of the table from a title or a note.
func isData(row, header []string, required []columnNames) bool {
	if len(row) != len(header) || len(row) < 2 {
		return false
	}
	for _, w := range required {
		for _, column := range w.in(header) {
			if !isNumber(row[column]) && !dates.Looks(row[column]) && w[0] != caseColumn[0] {
				return false
			}
		}
	}
	return true
}

const layOutTable = "name the columns in one header row, separated by commas, semicolons or tabs"

// notTable is for text that has no columns. It quotes the start of the text,
// which shows what else the file is.
func notTable(text []byte, cause string) error {
	text = bytes.TrimSpace(text)
	if len(text) == 0 {
		return invalid.New("the file is empty", "export it again")
	}
	return invalid.New(fmt.Sprintf("%s, and the file does not look like a table: it begins %.40q", cause, text),
		layOutTable+", not spaces; if this is a web page, JSON or a Git LFS pointer, get the data itself as CSV")
}

// isMarkup reports whether text opens with a bracket, as HTML, XML and JSON do.
func isMarkup(text []byte) bool { return bytes.IndexAny(bytes.TrimSpace(text), "<{[") == 0 }

func noHeader(text []byte, start delimited.Start, required []columnNames) error {
	cause := "no column is named " + strings.Join(missingColumns(start.Cells, required), ", nor ")
	if len(start.Cells) == 1 && missingColumns(start.Cells, required) == nil {
		return invalid.At(start.Line, "the table has only one column", "add the times, and any forecasts")
	}
	if len(start.Cells) < 2 || isMarkup(text) {
		return notTable(text, cause)
	}
	found := mapped(start.Cells, func(cell string) string { return strconv.Quote(shorten(cell)) })
	cause += ", among " + wording.List(found, ", ", 20)
	if len(required) == 1 && required[0][0] == actualNames[0] {
		return invalid.At(start.Line, cause, nameActual)
	}
	return invalid.At(start.Line, cause, layOutTable)
}

func dataAbove(line int) error {
	return invalid.At(line, "rows of data stand above this header", "move the header to the top")
}

func noRows(line int) error {
	return invalid.At(line, "the table has a header but no rows", "add the data, or export the file again")
}

func sameName(first, second int) error {
	return invalid.New(fmt.Sprintf("columns %d and %d both have this name", first+1, second+1), "rename or delete one")
}
