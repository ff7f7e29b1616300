package cli

import (
	"errors"
	_ "time/tzdata" // so that --zone works on a system with no zone files

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/internal/wording"
)

// CaseFlags defines the flags that say how case folders and their tables are
// read. The options are filled in when the flags are parsed.
func (f *Flags) CaseFlags() *casefmt.Options {
	opts := f.tableFlags()
	f.BoolVar(&opts.DropMissing, "drop-missing", false, "drop and count the rows of a series that have no value, instead of refusing them")
	f.BoolVar(&opts.Percent, "percent", false, "read P, and a table of its forecasts, as percentages from 0 to 100")
	f.depthFlag(opts)
	return opts
}

// BacktestFlags is [Flags.CaseFlags] for a table of forecasts or a hub.
func (f *Flags) BacktestFlags() *casefmt.Options {
	opts := f.tableFlags()
	f.IntVar(&opts.Limits.Columns, "max-columns", usual.Columns, "refuse a table of more than `n` columns")
	f.IntVar(&opts.Limits.Models, "max-models", usual.Models, "refuse a table of more than `n` models")
	return opts
}

// RecordFlags is [Flags.CaseFlags] for PWM records.
func (f *Flags) RecordFlags() *casefmt.Options {
	opts := f.fileFlags()
	f.depthFlag(opts)
	f.IntVar(&opts.Limits.Answers, "max-answers", usual.Answers, "refuse a question with more than `n` answers")
	f.Int64Var(&opts.Limits.UnzippedBytes, "max-unzipped-bytes", usual.UnzippedBytes, "refuse a gzip file that holds more than `n` bytes")
	return opts
}

// EncodingFlag defines --encoding, for a program that needs no other flag of these groups.
func (f *Flags) EncodingFlag(name *string) {
	f.Func("encoding", "the `name` of the input's encoding, such as windows-1252, if it is not UTF-8", func(value string) error {
		*name, f.encoding = value, value
		return casefmt.Options{Encoding: value}.Validate()
	})
}

// Encoding returns the value of --encoding.
func (f *Flags) Encoding() string { return f.encoding }

var usual = casefmt.DefaultLimits()

// fileFlags defines the flags of every kind of input.
func (f *Flags) fileFlags() *casefmt.Options {
	opts := new(casefmt.Options)
	f.EncodingFlag(&opts.Encoding)
	f.Func("date-order", "the `order` of dates such as 01/02/2023: dmy, mdy or ymd", func(value string) error {
		opts.DateOrder = casefmt.DateOrder(value)
		return casefmt.Options{DateOrder: opts.DateOrder}.Validate()
	})
	f.Func("zone", "the time `zone`, such as Europe/Berlin, UTC or +05:30, for times that have no offset", func(value string) error {
		zone, ok := wording.ParseZone(value)
		if !ok {
			return errors.New("no such zone: use a name such as Europe/Berlin or UTC, or an offset such as +05:30")
		}
		opts.Zone = zone
		return nil
	})
	f.IntVar(&opts.Limits.Problems, "max-problems", usual.Problems, "list at most `n` problems in the input")
	f.Int64Var(&opts.Limits.MemoryBytes, "max-memory-bytes", usual.MemoryBytes, "refuse input that would take more than about `n` bytes of memory")
	f.IntVar(&opts.Limits.LineBytes, "max-line-bytes", usual.LineBytes, "refuse a row or a record of more than `n` bytes")
	return opts
}

func (f *Flags) tableFlags() *casefmt.Options {
	opts := f.fileFlags()
	f.Func("decimal", "the decimal `mark` of numbers such as 1,234: point or comma", func(value string) error {
		opts.Decimal = casefmt.DecimalMark(value)
		return casefmt.Options{Decimal: opts.Decimal}.Validate()
	})
	limits := &opts.Limits
	f.IntVar(&limits.Rows, "max-rows", usual.Rows, "refuse a table of more than `n` rows")
	f.IntVar(&limits.Cells, "max-cells", usual.Cells, "refuse a table of more than `n` cells")
	f.Int64Var(&limits.TableBytes, "max-table-bytes", usual.TableBytes, "refuse a table of more than `n` bytes")
	f.Int64Var(&limits.MetadataBytes, "max-metadata-bytes", usual.MetadataBytes, "refuse a JSON file of more than `n` bytes")
	return opts
}

func (f *Flags) depthFlag(opts *casefmt.Options) {
	f.IntVar(&opts.Limits.Depth, "max-depth", usual.Depth, "refuse JSON that nests more than `n` levels")
}
