package casefmt

import (
	"cmp"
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
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/lifecycle"
	"github.com/holdout/holdout/internal/plaintext"
	"github.com/holdout/holdout/internal/textfile"
	"github.com/holdout/holdout/internal/wording"
)

// TableOptions configure [ReadTable]. With the zero value, columns are known by
// their usual names and by what they hold.
type TableOptions struct {
	Options
	// Actual, Time and Origin name the columns of the actual values, of the date
	// that was forecast, and of the last date seen. A Fold stands for an origin.
	Actual, Time, Origin, Fold string
	// Series names the columns that together tell the series apart.
	Series []string
	// Model names the column of a table that has a row for each model. Its values
	// are in Forecast, with the levels in Quantile or the draws' ids in Sample, or
	// are losses in Score.
	Model, Forecast, Quantile, Sample, Score string

	// Ignore names columns to leave out, and Only the models to keep.
	Ignore, Only []string
	// Where keeps the rows that pass every filter.
	Where []Filter
	// By names columns to keep as [forecast.Table.Groups].
	By []string
	// Events says that rows which share a time are separate events of one period.
	Events bool
	// Bounds reads columns such as ets-lo-90 as their model's quantiles.
	Bounds bool
	// Converters read further file formats.
	Converters []Converter
}

// A Filter keeps the rows that have one of the values in a column.
type Filter struct {
	Column string
	Values []string
}

// A Converter reads a file format, such as Parquet, whose library few programs
// want to link. The compare program has one.
type Converter interface {
	// Extension is how the format's file names end, such as ".parquet".
	Extension() string
	// WriteCSV writes the table in the file at path as CSV. It may be called from several goroutines.
	WriteCSV(w io.Writer, path string) error
}

// ReadTable reads forecasts from a table with a column or a row for each model,
// or from the folder of a hubverse hub. docs/formats.md has the layouts. If it
// stays open what the rows are, the table's Unclear says why.
//
// Several targets or output types are an error unless Where chooses one.
func ReadTable(ctx context.Context, path string, opts TableOptions) (*forecast.Table, []forecast.Warning, error) {
	tables, warnings, err := ReadTables(ctx, path, opts)
	if err != nil {
		return nil, nil, err
	}
	if len(tables) > 1 {
		return nil, nil, invalid.Errorf("%s holds %d tables, since By names its targets or output types: call ReadTables", path, len(tables))
	}
	return tables[0], warnings, nil
}

// ReadTables is [ReadTable], except that if By names the column of several targets
// or output types, there is a table for each. Those describe, and get no verdict.
func ReadTables(ctx context.Context, path string, opts TableOptions) ([]*forecast.Table, []forecast.Warning, error) {
	settings, err := opts.settings()
	if err != nil {
		return nil, nil, err
	}
	s := &tableSource{inputFile: settings.inputFile(path), opts: opts}
	var tables []*forecast.Table
	if f := s.read(ctx); f != nil {
		for _, part := range s.split(f) {
			if table := s.newLayout(part.Frame).build(); !s.failed() {
				table.Name = cmp.Or(part.name, table.Name)
				if part.name != "" {
					table.Unclear = "a breakdown describes and decides nothing: choose one part with TableOptions.Where"
				}
				tables = append(tables, table)
			}
		}
	}
	if err := cmp.Or(ctx.Err(), s.problems.err()); err != nil {
		return nil, nil, err
	}
	return tables, groupWarnings(slices.Compact(s.warnings)), nil
}

// A tableSource is a file or a hub that is being read.
type tableSource struct {
	*inputFile
	opts TableOptions
	// hub is nil for a file.
	hub *hub
	// reading says what was done before the columns were given roles.
	reading []string
}

func (s *tableSource) read(ctx context.Context) *frame.Frame {
	files := []sourceFile{{path: s.path}}
	if info, err := os.Stat(s.path); err == nil && info.IsDir() {
		if s.hub, files = s.openHub(ctx); s.failed() {
			return nil
		}
	}
	required := slices.Concat(orNames(s.opts.Actual, actualNames), orNames(s.opts.Model, modelNames), outputTypeNames)
	if s.opts.Actual != "" {
		required = columnNames{s.opts.Actual}
	}
	f := s.readFrame(ctx, files, required, s.opts.Where)
	if f != nil && f.Filtered > 0 {
		s.reading = append(s.reading, wording.Count(f.Filtered, "row")+": left out by the filters")
	}
	return f
}

func orNames(given string, usual columnNames) columnNames {
	if given != "" {
		return columnNames{given}
	}
	return usual
}

// A sourceFile is one of the files that make up a frame. Its path may give
// further columns, each with one value: a hub's model, or the keys of a partition.
type sourceFile struct {
	path          string
	names, values []string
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
	// A hub's files need not all have a column that is ignored.
	if files[0].names != nil {
		header = slices.DeleteFunc(header, columnNames(s.opts.Ignore).matches)
	}
	if len(header) > int(s.columns.Max) {
		report(files[0].path, s.columns.Exceeded(first.HeaderLine, "the table has more than %d columns"))
		return nil
	}
	attach := func(file *frame.File, i int) error {
		file.Constants = files[i].values
		for column, name := range header {
			switch found := (columnNames{name}).in(file.Header); {
			case slices.Contains(files[i].names, name):
				column = len(file.Header) + slices.Index(files[i].names, name)
			case i == 0 && files[i].names == nil:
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
	matched := make([]map[string]bool, len(filters))
	for i, filter := range filters {
		found := (columnNames{filter.Column}).in(header)
		if found == nil {
			report(s.path, noColumn(filter.Column, header))
			return nil
		}
		matched[i] = map[string]bool{}
		r.Filters = append(r.Filters, frame.Filter{Column: found[0], Keep: func(cell string) bool {
			k := slices.IndexFunc(filter.Values, func(value string) bool { return sameLabel(value, cell) })
			if k >= 0 {
				matched[i][filter.Values[k]] = true
			}
			return k >= 0
		}})
		s.reading = append(s.reading, fmt.Sprintf("%q: only %s", header[found[0]], wording.Quoted(filter.Values)))
	}
	f, err := r.Read(ctx)
	for i, filter := range filters {
		for _, value := range filter.Values {
			if !matched[i][value] && !s.failed() {
				s.report(invalid.New(fmt.Sprintf("no row has %q in the column %q", value, filter.Column), "check its spelling in TableOptions.Where"))
			}
		}
	}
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

// label returns a cell as an id or a name.
func label(cell string) string { return normalize(plaintext.Uncell(cell)) }

// sameLabel also takes 1.0 for 1.
func sameLabel(a, b string) bool { return numbers.WholeText(label(a)) == numbers.WholeText(label(b)) }

func (w columnNames) matches(name string) bool { return w.in([]string{name}) != nil }

func noColumn(name string, header []string) error {
	return invalid.New(fmt.Sprintf("no column is named %q, among %s", name, wording.Quoted(header)), "check its spelling")
}

// holdsLabels reports whether a column's cells repeat, and keep their spelling even if they are numbers.
func (s *tableSource) holdsLabels(name string) bool {
	o := s.opts
	return slices.Concat(columnNames{o.Time, o.Origin, o.Fold, o.Model, o.Quantile, o.Sample}, o.Series, o.By, seriesNames, likelySeriesNames,
		timeNames, originNames, foldNames, horizonNames, quantileNames, sampleNames, outputIDNames).matches(name) && name != "" && !(columnNames{o.Actual}).matches(name)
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

// A framePart is the rows of one target and output type. It has a name if there are others.
type framePart struct {
	*frame.Frame
	name string
}

// split keeps targets and output types apart, since their losses must not be averaged.
func (s *tableSource) split(f *frame.Frame) []framePart {
	var columns []*frame.Column
	var groups []frame.Groups
	for _, c := range f.Columns {
		given := slices.Concat(columnNames{s.opts.Actual}, s.opts.Series, s.opts.Ignore).matches(c.Name)
		if given || !slices.Concat(targetNames, outputTypeNames).matches(c.Name) || !isText(c) {
			continue
		}
		values, codes := c.Labels()
		switch {
		case len(values) == 1:
		case columnNames(s.opts.By).matches(c.Name):
			columns, groups = append(columns, c), append(groups, codes)
		default:
			s.fail(0, c.Name, "", invalid.New(fmt.Sprintf("it has %d values, %s, whose losses cannot be averaged", len(values), wording.Quoted(slices.Sorted(slices.Values(values)))),
				fmt.Sprintf("choose one with TableOptions.Where %q, or rank each with TableOptions.By %s", c.Name+"="+values[0], c.Name)))
		}
	}
	if s.failed() {
		return nil
	}
	if len(columns) == 0 {
		return []framePart{{Frame: f}}
	}
	var parts []framePart
	crossed := frame.Cross(groups...)
	for code, first := range crossed.Firsts() {
		var names []string
		for _, c := range columns {
			names = append(names, c.Cell(int(first)))
		}
		parts = append(parts, framePart{f.Select(func(row int) bool { return int(crossed.At(row)) == code }), strings.Join(names, ", ")})
	}
	slices.SortFunc(parts, func(a, b framePart) int { return strings.Compare(a.name, b.name) })
	return parts
}

func isText(c *frame.Column) bool {
	good, bad := c.Count()
	return good == 0 && bad > 0
}
