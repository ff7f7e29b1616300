package cli

import (
	"errors"
	"flag"
	"time"
	_ "time/tzdata" // so that --zone works on a system with no zone files

	"github.com/holdout/holdout/casefmt"
)

// InputFlags defines the flags that say how files are read. The options that
// it returns are filled in when the flags are parsed.
func InputFlags(fs *flag.FlagSet) *casefmt.Options {
	opts := new(casefmt.Options)
	fs.Func("date-order", "the `order` of dates such as 01/02/2023: dmy, mdy or ymd", func(value string) error {
		opts.DateOrder = casefmt.DateOrder(value)
		return opts.Validate()
	})
	fs.Func("decimal", "the decimal `mark` of numbers such as 1,234: point or comma", func(value string) error {
		opts.Decimal = casefmt.DecimalMark(value)
		return opts.Validate()
	})
	fs.Func("zone", "the time `zone`, such as Europe/Berlin, UTC or +05:30, for times that have no offset", func(value string) (err error) {
		opts.Zone, err = loadZone(value)
		return err
	})
	fs.BoolVar(&opts.DropMissing, "drop-missing", false, "drop and count the rows of a series that have no value, instead of refusing them")
	limitFlags(fs, &opts.Limits)
	return opts
}

// BacktestFlags is [InputFlags] without the flags that mean nothing for a backtest.
func BacktestFlags(fs *flag.FlagSet) *casefmt.Options {
	var all flag.FlagSet
	opts := InputFlags(&all)
	for _, name := range []string{"date-order", "decimal", "zone", "max-line-bytes", "max-rows", "max-cells", "max-table-bytes", "max-problems"} {
		f := all.Lookup(name)
		fs.Var(f.Value, f.Name, f.Usage)
	}
	return opts
}

func limitFlags(fs *flag.FlagSet, limits *casefmt.Limits) {
	usual := casefmt.DefaultLimits()
	fs.IntVar(&limits.LineBytes, "max-line-bytes", usual.LineBytes, "refuse a row or a record of more than `n` bytes")
	fs.IntVar(&limits.Depth, "max-depth", usual.Depth, "refuse JSON that nests more than `n` levels")
	fs.IntVar(&limits.Answers, "max-answers", usual.Answers, "refuse a question with more than `n` answers")
	fs.IntVar(&limits.Rows, "max-rows", usual.Rows, "refuse a table of more than `n` rows")
	fs.IntVar(&limits.Cells, "max-cells", usual.Cells, "refuse a table of more than `n` cells")
	fs.Int64Var(&limits.TableBytes, "max-table-bytes", usual.TableBytes, "refuse a table of more than `n` bytes")
	fs.Int64Var(&limits.MetadataBytes, "max-metadata-bytes", usual.MetadataBytes, "refuse a meta.json or interventions.json of more than `n` bytes")
	fs.Int64Var(&limits.UnzippedBytes, "max-unzipped-bytes", usual.UnzippedBytes, "refuse a gzip file of records that holds more than `n` bytes")
	fs.IntVar(&limits.Problems, "max-problems", usual.Problems, "list at most `n` problems in the input")
}

func loadZone(name string) (*time.Location, error) {
	if t, err := time.Parse("-07:00", name); err == nil {
		_, offset := t.Zone()
		return time.FixedZone(name, offset), nil
	}
	// "Local" would make a result depend on the machine.
	if zone, err := time.LoadLocation(name); err == nil && name != "" && name != "Local" {
		return zone, nil
	}
	return nil, errors.New("no such zone: use a name such as Europe/Berlin or UTC, or an offset such as +05:30")
}
