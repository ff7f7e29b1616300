package casefmt

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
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

	// Losses says that the table has a column of losses for each model.
	Losses bool
	// HigherIsBetter negates scores, so that they are losses. Scores that are
	// negative or named like gains need it or LowerIsBetter.
	HigherIsBetter, LowerIsBetter bool
	// Order lists the categories in their natural order.
	Order []string
	// Missing lists codes, such as -999, that stand for no value. A value that looks
	// like such a code is an error, unless Missing has it or is "none".
	Missing []string
	// OriginIsFirstStep says that an origin is the first date forecast, and not the last one seen.
	OriginIsFirstStep bool

	// Ignore names columns or models to leave out, and Only the models to keep.
	Ignore, Only []string
	// Named are models that the caller will ask about, such as the baseline.
	// Like those of Only, their columns are models whatever they look like.
	Named []string
	// Where keeps the rows that pass every filter.
	Where []Filter
	// By names columns to keep as [forecast.Table.Groups].
	By []string
	// Events says that rows which share a time are separate events of one period.
	Events bool
	// Bounds reads columns such as ets-lo-90 as their model's quantiles.
	Bounds bool

	// More names further files of the table. They are stacked, or joined on their targets where each has a column for other models.
	More []string
	// Stdin, if set, is read in place of a file named "-".
	Stdin io.Reader
}

// ReadTable reads forecasts from a table with a column or a row for each model,
// in one file or a folder of parts, or from a hubverse hub. Parquet needs package
// [github.com/holdout/holdout/casefmt/parquet]. docs/formats.md has the layouts. If it
// stays open what the rows are, the table's Unclear says why.
//
// Several targets, output types, metrics or scales are an error unless Where chooses one.
func ReadTable(ctx context.Context, path string, opts TableOptions) (*forecast.Table, []forecast.Warning, error) {
	tables, warnings, err := ReadTables(ctx, path, opts)
	if err != nil {
		return nil, nil, err
	}
	if len(tables) > 1 {
		return nil, nil, invalid.Errorf("%s holds %d tables, since By names a column that splits it: call ReadTables", path, len(tables))
	}
	return tables[0], warnings, nil
}

// ReadTables is [ReadTable], except that if By names the column of several targets,
// output types, metrics or scales, there is a table for each. Those describe, and get no verdict.
func ReadTables(ctx context.Context, path string, opts TableOptions) ([]*forecast.Table, []forecast.Warning, error) {
	if opts.HigherIsBetter && opts.LowerIsBetter {
		return nil, nil, invalid.Errorf("TableOptions.HigherIsBetter and TableOptions.LowerIsBetter contradict each other: choose one")
	}
	return readSource(ctx, path, opts, func(s *tableSource, f *frame.Frame) (tables []*forecast.Table) {
		for _, part := range s.scorable(s.split(f)) {
			table := s.newLayout(part.Frame).build(ctx)
			if part.name != "" {
				table.Name, table.Unclear = part.name, "a breakdown describes and decides nothing: choose one part with TableOptions.Where"
			}
			tables = append(tables, table)
		}
		return tables
	})
}

// readSource reads a frame, and returns what build makes of it unless either finds a problem.
func readSource[T any](ctx context.Context, path string, opts TableOptions, build func(*tableSource, *frame.Frame) []T) ([]T, []forecast.Warning, error) {
	settings, err := opts.settings()
	if err != nil {
		return nil, nil, err
	}
	s := &tableSource{inputFile: settings.inputFile(path), sourceFacts: sourceFacts{opts: opts}}
	var built []T
	if f := s.read(ctx); f != nil {
		built = build(s, f)
	}
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	if err := s.problems.err(); err != nil {
		return nil, nil, err
	}
	return built, groupWarnings(slices.Compact(s.warnings)), nil
}

// A tableSource is a file or a hub that is being read.
type tableSource struct {
	*inputFile
	sourceFacts
	stdin bytes.Buffer
}

// sourceFacts are what is known before the columns are given roles. Each layout starts from a copy.
type sourceFacts struct {
	opts TableOptions
	// hub is nil for a file.
	hub *hub
	// reading says what was done so far.
	reading []string
	// headers has a key for the columns of each file, if there are several outside a hub.
	headers map[string]string
	// horizonsFromZero is set if a filter saw a horizon of 0.
	horizonsFromZero bool
}

func (s *tableSource) read(ctx context.Context) *frame.Frame {
	files := []sourceFile{{path: s.path}}
	if isHub(s.path) {
		s.hub, files = s.openHub(ctx)
	} else if isFolder(s.path) {
		files = s.parts()
	}
	if len(s.opts.More) > 0 && isFolder(s.path) {
		s.report(invalid.New("a folder cannot be read together with further files", "name one folder, or only files"))
	}
	for _, path := range s.opts.More {
		files = append(files, sourceFile{path: path})
	}
	required := slices.Concat(orNames(s.opts.Actual, actualNames), orNames(s.opts.Model, modelNames), outputTypeNames, metricNames)
	if s.opts.Actual != "" {
		required = columnNames{s.opts.Actual}
	}
	if s.opts.Losses {
		required = slices.Concat(required, s.opts.Series, s.opts.Only, s.opts.Named, orNames(s.opts.Time, timeNames),
			orNames(s.opts.Origin, originNames), seriesNames, likelySeriesNames, stepNames, wording.BaselineWords)
	}
	if len(files) > 1 && s.hub == nil {
		// One of the files may hold the actual values for all.
		required = slices.Concat(required, orNames(s.opts.Time, timeNames))
		s.uniteColumns(ctx, files, required)
	}
	if s.failed() {
		return nil
	}
	f := s.readFrame(ctx, files, required, s.opts.Where)
	if f != nil && s.hub != nil {
		if s.finishHub(f); s.failed() {
			return nil
		}
	}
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

// label returns a cell as an id or a name.
func label(cell string) string { return normalize(wording.Uncell(cell)) }

func noColumn(name string, header []string) error {
	return invalid.New(fmt.Sprintf("no column is named %q, among %s", name, wording.Quoted(header)), "check its spelling")
}

// holdsLabels reports whether a column's cells repeat, and keep their spelling even if they are numbers.
func (o *TableOptions) holdsLabels(name string) bool {
	labels := slices.Concat(columnNames{o.Time, o.Origin, o.Fold, o.Model, o.Quantile, o.Sample}, o.Series, o.By,
		seriesNames, likelySeriesNames, timeNames, originNames, foldNames, horizonNames, quantileNames, sampleNames, outputIDNames)
	return labels.matches(name) && name != "" && !(columnNames{o.Actual}).matches(name)
}

// A framePart is the rows of one target, output type, metric and scale. It has a name if there are others.
type framePart struct {
	*frame.Frame
	name string
}

// split keeps targets, output types, metrics and scales apart, since their losses must not be averaged.
func (s *tableSource) split(f *frame.Frame) []framePart {
	var columns []*frame.Column
	var groups []frame.Groups
	for _, c := range f.Columns {
		given := slices.Concat(columnNames{s.opts.Actual}, s.opts.Series, s.opts.Ignore).matches(c.Name)
		if given || !slices.Concat(s.hub.targetNames(), outputTypeNames, metricNames, scaleNames).matches(c.Name) || !isText(c) {
			continue
		}
		values, codes := c.Labels()
		switch {
		case len(values) == 1:
		case columnNames(s.opts.By).matches(c.Name):
			columns, groups = append(columns, c), append(groups, codes)
		default:
			s.fail(0, c.Name, "", invalid.New(fmt.Sprintf("it has %d values, %s, whose losses cannot be averaged",
				len(values), wording.Quoted(slices.Sorted(slices.Values(values)))),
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
	for _, rows := range frame.Cross(groups...).Rows(f.Rows) {
		names := mapped(columns, func(c *frame.Column) string { return c.Cell(int(rows[0])) })
		parts = append(parts, framePart{f.Pick(rows), strings.Join(names, ", ")})
	}
	slices.SortFunc(parts, func(a, b framePart) int { return strings.Compare(a.name, b.name) })
	return parts
}

func isText(c *frame.Column) bool {
	good, bad := c.Count()
	return good == 0 && bad > 0
}

func hasNumbers(c *frame.Column) bool {
	good, _ := c.Count()
	return good > 0
}
