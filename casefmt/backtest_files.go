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
	r := s.frameReader()
	r.Files = len(files)
	first, others := files[0], files[1:]
	file, err := s.open(first.path, required)
	if err == nil {
		defer file.Close()
		r.Columns, err = s.columnsOf(file, first)
	}
	header := namesOf(r.Columns)
	if err == nil {
		err = s.attach(file, first, header, first.path)
	}
	if err != nil {
		r.Report(first.path, err)
		return nil
	}
	var checkFilters func()
	r.Filters, checkFilters = s.rowFilters(filters, header)
	if !s.failed() && r.Read(ctx, file) {
		paths := mapped(others, func(source sourceFile) string { return source.path })
		r.ReadEach(ctx, paths, func(i int) (*frame.File, error) {
			file, err := s.open(paths[i], required)
			if err == nil {
				err = s.attach(file, others[i], header, first.path)
			}
			return file, err
		})
	}
	if s.failed() || ctx.Err() != nil {
		return nil
	}
	f := r.Frame()
	switch checkFilters(); {
	case s.failed():
	case f.Rows > 0:
		return f
	case f.Filtered > 0:
		s.report(invalid.New("no row passes all the filters", "loosen TableOptions.Where"))
	default:
		r.Report(first.path, noRows(f.HeaderLine))
	}
	return nil
}

// columnsOf returns the empty columns of a frame that starts with this file.
func (s *tableSource) columnsOf(file *frame.File, source sourceFile) (columns []*frame.Column, err error) {
	if max(len(file.Header)+len(source.names), len(source.optional)) > int(s.columns.Max) {
		return nil, s.columns.Exceeded(file.HeaderLine, "the table has more than %d columns")
	}
	for i, name := range file.Header {
		isText := file.Text != nil && (i >= len(file.Text.First) || frame.StartsText(file.Text.First[i]))
		if !source.replaces(name) {
			columns = append(columns, &frame.Column{Name: name, IsText: isText || s.opts.holdsLabels(name)})
		}
	}
	for _, name := range source.names {
		columns = append(columns, &frame.Column{Name: name, IsText: true})
	}
	own := keysOf(namesOf(columns))
	for _, name := range source.optional {
		if !slices.Contains(own, nameKey(name)) {
			columns = append(columns, &frame.Column{Name: name, IsText: s.hub != nil || s.opts.holdsLabels(name)})
		}
	}
	// A hub's files need not all have a column that is ignored.
	if source.names != nil && isHub(s.path) {
		columns = slices.DeleteFunc(columns, func(c *frame.Column) bool { return columnNames(s.opts.Ignore).matches(c.Name) })
	}
	if s.hub != nil {
		s.foldTaskIDs(columns)
	}
	if file.Typed != nil && file.Typed.Nested != nil {
		s.reading = append(s.reading, wording.Quoted(file.Typed.Nested)+": lists or records, whose values are passed over")
	}
	return columns, nil
}

// attach finds in a file each column of the frame, whose header came from the file at first.
func (s *tableSource) attach(file *frame.File, source sourceFile, header []string, first string) error {
	s.hub.noteColumns(file.Header)
	file.Constants = append(slices.Clip(source.values), "")
	keys, optional := keysOf(file.Header), keysOf(source.optional)
	for column, name := range header {
		switch found := findName(name, file.Header, keys); {
		case slices.Contains(source.names, name):
			column = len(file.Header) + slices.Index(source.names, name)
		case source.path == first && source.names == nil && column < len(file.Header):
		case found == nil && (isUnnamed(name) || slices.Contains(optional, nameKey(name))):
			column = len(file.Header) + len(source.values)
		case len(found) != 1:
			return invalid.At(file.HeaderLine, fmt.Sprintf("%d columns are named %q, and %s has one", len(found), name, first),
				"give every file the same columns")
		default:
			column = found[0]
		}
		file.Sources = append(file.Sources, column)
	}
	allowed := keysOf(slices.Concat(header, modelNames, s.opts.Ignore))
	for _, name := range slices.Concat(file.Header, source.names) {
		if !slices.Contains(allowed, nameKey(name)) && !isUnnamed(name) {
			return invalid.At(file.HeaderLine, fmt.Sprintf("%s has no column %q", first, name),
				"give every file the same columns, or name it in TableOptions.Ignore")
		}
	}
	return nil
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

type fileContent struct {
	io.Reader
	io.ReaderAt
}

// content sets a file's Size and Closer.
func (s *tableSource) content(opened *frame.File) (_ fileContent, err error) {
	if opened.Path == "-" && s.opts.Stdin != nil {
		// Only as much is kept as has to be read again: all of a Parquet file, or of one among others.
		keep := func(n int64) error {
			_, err := s.stdin.ReadFrom(io.LimitReader(s.opts.Stdin, n-int64(s.stdin.Len())))
			return err
		}
		if err = keep(5); err == nil && (len(s.opts.More) > 0 || startsAsParquet(bytes.NewReader(s.stdin.Bytes()))) {
			err = keep(min(s.tableBytes.Max, math.MaxInt64-1) + 1)
		}
		kept := bytes.NewReader(s.stdin.Bytes())
		opened.Size, opened.Closer = kept.Size(), io.NopCloser(nil)
		return fileContent{io.MultiReader(kept, s.opts.Stdin), kept}, err
	}
	file, err := os.Open(opened.Path)
	if err != nil {
		return fileContent{}, err
	}
	if info, err := file.Stat(); err == nil {
		opened.Size = info.Size()
	}
	opened.Closer = file
	return fileContent{file, file}, nil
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
	findHeader := func(head []byte) (delimited.Start, error) { return s.findHeader(head, required) }
	if opened.Text, err = delimited.NewStream(text, s.tableBytes, s.table, findHeader); err != nil {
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
