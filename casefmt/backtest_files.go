package casefmt

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"unicode"

	"github.com/holdout/holdout/casefmt/internal/delimited"
	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/textfile"
	"github.com/holdout/holdout/internal/wording"
)

// A sourceFile is one of the files that make up a frame. Its path may give
// further columns, each with one value: a hub's model, or the keys of a partition.
type sourceFile struct {
	path          string
	names, values []string
	// optional columns are empty in a file that lacks them, as are the task ids of a hub's other rounds.
	optional columnNames
}

// replaces reports whether the path stands in for one of the file's own columns.
func (f sourceFile) replaces(name string) bool {
	given := columnNames(f.names)
	return len(given) > 0 && (isUnnamed(name) || given.matches(name) || given.matches(modelNames[0]) && modelNames.matches(name))
}

// readFrame reads files that have the same columns, one of which bears a required name.
func (s *tableSource) readFrame(ctx context.Context, files []sourceFile, required columnNames, filters []Filter) *frame.Frame {
	report := func(path string, err error) bool { return s.failIn(path, 0, "", "", err) }
	first, err := s.open(files[0].path, required)
	if err != nil {
		report(files[0].path, err)
		return nil
	}
	defer first.Close()
	header := append(slices.DeleteFunc(slices.Clone(first.Header), files[0].replaces), files[0].names...)
	for _, name := range files[0].optional {
		if (columnNames{name}).in(header) == nil {
			header = append(header, name)
		}
	}
	// A hub's files need not all have a column that is ignored.
	if files[0].names != nil && isHub(s.path) {
		header = slices.DeleteFunc(header, columnNames(s.opts.Ignore).matches)
	}
	if len(header) > int(s.columns.Max) {
		report(files[0].path, s.columns.Exceeded(first.HeaderLine, "the table has more than %d columns"))
		return nil
	}
	attach := func(file *frame.File, i int) error {
		s.hub.noteColumns(file.Header)
		file.Constants = append(slices.Clip(files[i].values), "")
		for column, name := range header {
			switch found := (columnNames{name}).in(file.Header); {
			case slices.Contains(files[i].names, name):
				column = len(file.Header) + slices.Index(files[i].names, name)
			case i == 0 && files[i].names == nil && column < len(file.Header):
			case found == nil && isUnnamed(name):
				column = len(file.Header) + len(files[i].values)
			case found == nil && files[i].optional.matches(name):
				column = len(file.Header) + len(files[i].values)
			case len(found) != 1:
				return invalid.At(file.HeaderLine, fmt.Sprintf("%d columns are named %q, and %s has one", len(found), name, files[0].path),
					"give every file the same columns")
			default:
				column = found[0]
			}
			file.Sources = append(file.Sources, column)
		}
		for _, name := range slices.Concat(file.Header, files[i].names) {
			if !isUnnamed(name) && !modelNames.matches(name) && (columnNames{name}).in(header) == nil && !columnNames(s.opts.Ignore).matches(name) {
				return invalid.At(file.HeaderLine, fmt.Sprintf("%s has no column %q", files[0].path, name),
					"give every file the same columns, or name it in TableOptions.Ignore")
			}
		}
		return nil
	}
	if err := attach(first, 0); err != nil {
		report(files[0].path, err)
		return nil
	}
	if first.Typed != nil && first.Typed.Nested != nil {
		s.reading = append(s.reading, wording.Quoted(first.Typed.Nested)+": lists or records, whose values are passed over")
	}
	r := &frame.Reader{First: first, More: len(files) - 1, Rows: s.table.Rows, Cells: s.table.Cells, Workers: s.workers, Report: report}
	r.Open = func(i int) (string, *frame.File, error) {
		file, err := s.open(files[i+1].path, required)
		if err == nil {
			if err = attach(file, i+1); err != nil {
				file.Close()
			}
		}
		return files[i+1].path, file, err
	}
	for column, name := range header {
		source := first.Sources[column]
		ofLaterFile := s.hub == nil && source == len(first.Header)+len(files[0].values)
		isText := s.opts.holdsLabels(name) || source >= len(first.Header) && !ofLaterFile
		if text := first.Text; text != nil && !isText && !ofLaterFile {
			isText = source >= len(text.First) || frame.StartsText(text.First[source])
		}
		r.Columns = append(r.Columns, &frame.Column{Name: name, IsText: isText})
	}
	var checkFilters func()
	r.Filters, checkFilters = s.rowFilters(filters, header)
	if s.failed() {
		return nil
	}
	f, err := r.Read(ctx)
	checkFilters()
	if !s.failed() && f.Rows == 0 && f.Filtered > 0 {
		s.report(invalid.New("no row passes all the filters", "loosen TableOptions.Where"))
	} else if !s.failed() && f.Rows == 0 {
		report(files[0].path, noRows(f.HeaderLine))
	}
	if err != nil || s.failed() {
		return nil
	}
	return f
}

// open finds the header of a file, in any format.
func (s *tableSource) open(path string, required columnNames) (*frame.File, error) {
	opened := &frame.File{Path: path}
	content, err := s.content(opened)
	if err != nil {
		return nil, err
	}
	switch {
	case opened.Size > s.tableBytes.Max:
		err = s.tableBytes.Exceeded(0, "the file holds more than %d bytes")
	case startsAsParquet(content):
		err = s.openParquet(opened, content)
	default:
		err = s.openText(opened, content, required)
	}
	if err != nil {
		opened.Close()
		return nil, err
	}
	return opened, nil
}

type fileContent interface {
	io.Reader
	io.ReaderAt
}

// content sets a file's Size and Closer. Standard input is kept, since it can be read only once.
func (s *tableSource) content(opened *frame.File) (_ fileContent, err error) {
	if opened.Path == "-" && s.opts.Stdin != nil {
		if s.stdin == nil {
			s.stdin, err = io.ReadAll(io.LimitReader(s.opts.Stdin, min(s.tableBytes.Max, math.MaxInt64-1)+1))
		}
		opened.Size, opened.Closer = int64(len(s.stdin)), io.NopCloser(nil)
		return bytes.NewReader(s.stdin), err
	}
	file, err := os.Open(opened.Path)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err == nil {
		opened.Size = info.Size()
	}
	opened.Closer = file
	return file, nil
}

func isParquet(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false // opening a pipe may wait for ever
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return startsAsParquet(file)
}

// startsAsParquet goes by a file's first bytes. The fifth starts a Thrift struct, which tells it from a header such as PARENT.
func startsAsParquet(file io.ReaderAt) bool {
	var head [5]byte
	if _, err := file.ReadAt(head[:], 0); err != nil {
		return false
	}
	magic, isText := string(head[:4]), head[4] >= ' ' || unicode.IsSpace(rune(head[4]))
	return (magic == "PAR1" || magic == "PARE") && !isText
}

func (s *tableSource) openParquet(opened *frame.File, file io.ReaderAt) (err error) {
	if frame.OpenParquet == nil {
		return invalid.New("the file is Parquet, which this program does not read",
			`save it as CSV, or import _ "github.com/holdout/holdout/casefmt/parquet"`)
	}
	opened.Typed, err = frame.OpenParquet(file, opened.Size, frame.TypedOptions{
		LineBytes: s.lineBytes, TableBytes: s.tableBytes, MetadataBytes: s.metadataBytes, Rows: s.table.Rows, Zone: s.zone,
	})
	if err != nil {
		return err
	}
	opened.Header = opened.Typed.Header
	if k := slices.IndexFunc(opened.Typed.Nested, s.needs); k >= 0 {
		return invalid.New(fmt.Sprintf("the column %q holds lists or records", opened.Typed.Nested[k]),
			"give each value a row or a column of its own, or leave it out with TableOptions.Ignore")
	}
	return nil
}

// needs reports whether an option or a usual name gives a column a role.
func (s *tableSource) needs(name string) bool {
	o := s.opts
	named := slices.Concat(orNames(o.Actual, actualNames), orNames(o.Forecast, forecastNames), orNames(o.Model, modelNames),
		orNames(o.Score, nil), o.Only, targetNames, outputTypeNames)
	isFiltered := slices.ContainsFunc(o.Where, func(f Filter) bool { return columnNames{f.Column}.matches(name) })
	return isFiltered || (named.matches(name) || s.opts.holdsLabels(name)) && !columnNames(o.Ignore).matches(name)
}

func (s *tableSource) openText(opened *frame.File, file io.Reader, required columnNames) error {
	text, err := textfile.NewReader(file, s.tableBytes, s.encoding)
	if err != nil {
		return err
	}
	find := func(head []byte) (delimited.Start, error) { return s.findHeader(head, required) }
	if opened.Text, err = delimited.NewStream(text, s.tableBytes, s.table, find); err != nil {
		return err
	}
	opened.Header, opened.HeaderLine = opened.Text.Header, opened.Text.HeaderLine
	return nil
}

func (s *tableSource) findHeader(head []byte, required columnNames) (delimited.Start, error) {
	start, found, err := delimited.Find(head, s.table, func(cells []string) bool { return len(cells) > 1 && required.in(cells) != nil })
	switch {
	case err != nil:
		return start, err
	case !found:
		return start, noHeader(head, start, []columnNames{required[:min(len(required), 4)]})
	case actualNames.in(start.Cells) != nil && isData(start.Above(), start.Cells, []columnNames{actualNames}):
		return start, dataAbove(start.Line)
	}
	return start, nil
}
