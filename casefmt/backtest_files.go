package casefmt

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdout/holdout/casefmt/internal/delimited"
	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/lifecycle"
	"github.com/holdout/holdout/internal/textfile"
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
	if files[0].names != nil {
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
			case i == 0 && files[i].names == nil:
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
	r := &frame.Reader{First: first, More: len(files) - 1, Rows: s.table.Rows, Cells: s.table.Cells, Report: report}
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
		cell := "text"
		if source := first.Sources[column]; source < len(first.First) {
			cell = first.First[source]
		}
		_, _, notNumber := numbers.Parse(cell, numbers.Point)
		r.Columns = append(r.Columns, &frame.Column{Name: name, IsText: s.holdsLabels(name) || notNumber != nil && !numbers.Missing(cell)})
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
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	var raw io.ReadCloser = file
	var size int64
	encoding := s.encoding
	if k := slices.IndexFunc(s.opts.Converters, func(c Converter) bool { return strings.EqualFold(filepath.Ext(path), c.Extension()) }); k >= 0 {
		file.Close()
		text, w := io.Pipe()
		raw, encoding = text, textfile.UTF8
		go func() {
			var err error
			defer func() { w.CloseWithError(err) }()
			defer lifecycle.Recover("the converter", &err)
			err = s.opts.Converters[k].WriteCSV(w, path)
		}()
	} else if info, err := file.Stat(); err == nil {
		size = info.Size()
	}
	if size > s.tableBytes.Max {
		file.Close()
		return nil, s.tableBytes.Exceeded(0, "the file holds more than %d bytes")
	}
	opened := &frame.File{Closer: raw, Path: path, Size: size}
	text, err := textfile.NewReader(raw, s.tableBytes, encoding)
	if err == nil {
		opened.Stream, err = delimited.NewStream(text, s.tableBytes, s.table, func(head []byte) (delimited.Start, error) { return s.findHeader(head, required) })
	}
	if err != nil {
		raw.Close()
		return nil, err
	}
	return opened, nil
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
