package casefmt

import (
	"cmp"
	"slices"
	"time"

	"github.com/holdout/holdout/casefmt/internal/dates"
	"github.com/holdout/holdout/casefmt/internal/delimited"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/textfile"
)

// Options settle what a file leaves open. The zero value guesses nothing,
// drops nothing, and uses the default limits and all cores.
type Options struct {
	// Encoding is that of every file with no byte-order mark, such as
	// "windows-1252" or another label of the WHATWG Encoding Standard. If it is
	// empty, a byte that is not UTF-8 is an error.
	Encoding string
	// DateOrder is the order of dates such as 01/02/2023. If it is empty, some
	// date in the column must settle it.
	DateOrder DateOrder
	// Decimal is the decimal mark of numbers such as 1,234. If it is empty,
	// other numbers in the file must settle it.
	Decimal DecimalMark
	// Zone is the zone of times that have no UTC offset. If it is nil, such a
	// time is an error in a PWM record, and is taken as UTC in a table.
	Zone *time.Location
	// DropMissing drops and counts the rows that have no P, or no opinion or
	// weight, instead of refusing them.
	DropMissing bool
	// Percent reads the P of a case, and the forecasts of it in a table, as
	// percentages from 0 to 100.
	Percent bool
	Limits  Limits
	// Workers is the number of goroutines that read tables, cases or records; 0
	// means all cores. It never changes a result.
	Workers int
}

// A DateOrder says which number of a date is the day.
type DateOrder string

// The date orders. YearFirst is needed only with two-digit years.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
	YearFirst  DateOrder = "ymd"
)

// A DecimalMark is what stands before the fraction of a number.
type DecimalMark string

// The decimal marks.
const (
	DecimalPoint DecimalMark = "point"
	DecimalComma DecimalMark = "comma"
)

var decimalMarks = map[DecimalMark]byte{DecimalPoint: numbers.Point, DecimalComma: numbers.Comma}

// Limits bound the time and memory that a wrong file can cost. A field that is
// 0 has its value from [DefaultLimits].
type Limits struct {
	// LineBytes bounds one row of a table, or one JSON record.
	LineBytes int
	// Depth bounds the nesting of JSON.
	Depth int
	// Answers bounds the answers of one question.
	Answers int
	// Rows and Cells bound one table, such as the series of a case.
	Rows  int
	Cells int
	// Columns and Models bound a table of forecasts.
	Columns int
	Models  int
	// TableBytes bounds the text of one table, and MetadataBytes that of a
	// meta.json or interventions.json, after any decompression.
	TableBytes    int64
	MetadataBytes int64
	// MemoryBytes bounds an estimate of the memory that it takes to read a table and compare its
	// models, to evaluate a folder of cases, or to walk or score PWM files.
	// Each series, period and distinct text takes far more than a number does.
	MemoryBytes int64
	// UnzippedBytes bounds one gzip file of PWM records after decompression.
	UnzippedBytes int64
	// Problems is how many problems are listed before reading stops.
	Problems int
}

// DefaultLimits returns the limits that apply unless others are given.
func DefaultLimits() Limits {
	return Limits{
		LineBytes:     1 << 20,
		Depth:         64,
		Answers:       1000,
		Rows:          20_000_000,
		Cells:         150_000_000,
		Columns:       5000,
		Models:        1000,
		TableBytes:    1 << 30,
		MetadataBytes: 16 << 20,
		MemoryBytes:   1_600_000_000,
		UnzippedBytes: 1 << 30,
		Problems:      20,
	}
}

// Validate reports the first option that is out of range.
func (o Options) Validate() error {
	l := o.Limits
	leastCount := min(l.LineBytes, l.Depth, l.Answers, l.Rows, l.Cells, l.Columns, l.Models, l.Problems)
	leastSize := min(l.TableBytes, l.MetadataBytes, l.MemoryBytes, l.UnzippedBytes)
	switch {
	case !slices.Contains([]DateOrder{"", DayFirst, MonthFirst, YearFirst}, o.DateOrder):
		return invalid.Errorf("the date order is %q: use dmy, mdy or ymd", o.DateOrder)
	case !slices.Contains([]DecimalMark{"", DecimalPoint, DecimalComma}, o.Decimal):
		return invalid.Errorf("the decimal mark is %q: use point or comma", o.Decimal)
	case leastCount < 0 || leastSize < 0:
		return invalid.Errorf("a limit is negative: give a positive one, or 0 for the default")
	}
	return textfile.CheckEncoding(o.Encoding)
}

// settings are options with their defaults filled in, as the parsers take them.
type settings struct {
	encoding    string
	order       dates.Order
	decimal     byte
	zone        *time.Location
	dropMissing bool
	percent     bool
	workers     int

	table                                    delimited.Limits
	lineBytes, depth, memoryBytes            invalid.Limit
	answers, columns, maxModels              invalid.Limit
	tableBytes, metadataBytes, unzippedBytes invalid.Limit
	maxProblems                              int
}

func (o Options) settings() (*settings, error) {
	given, usual := o.Limits, DefaultLimits()
	line := limit(given.LineBytes, usual.LineBytes, "LineBytes")
	s := &settings{
		encoding: o.Encoding, order: dates.Order(o.DateOrder), zone: o.Zone,
		decimal: decimalMarks[o.Decimal], dropMissing: o.DropMissing, percent: o.Percent, workers: o.Workers,
		table: delimited.Limits{
			LineBytes: line,
			Rows:      limit(given.Rows, usual.Rows, "Rows"),
			Cells:     limit(given.Cells, usual.Cells, "Cells"),
		},
		lineBytes:     line,
		depth:         limit(given.Depth, usual.Depth, "Depth"),
		columns:       limit(given.Columns, usual.Columns, "Columns"),
		maxModels:     limit(given.Models, usual.Models, "Models"),
		answers:       limit(given.Answers, usual.Answers, "Answers"),
		tableBytes:    limit(given.TableBytes, usual.TableBytes, "TableBytes"),
		metadataBytes: limit(given.MetadataBytes, usual.MetadataBytes, "MetadataBytes"),
		memoryBytes:   limit(given.MemoryBytes, usual.MemoryBytes, "MemoryBytes"),
		unzippedBytes: limit(given.UnzippedBytes, usual.UnzippedBytes, "UnzippedBytes"),
		maxProblems:   cmp.Or(given.Problems, usual.Problems),
	}
	return s, o.Validate()
}

func limit[N int | int64](given, usual N, field string) invalid.Limit {
	return invalid.Limit{Max: int64(cmp.Or(given, usual)), Field: field}
}

// ParseTime reads a time as the readers of records do. It needs a UTC offset,
// unless opts.Zone is set.
func ParseTime(text string, opts Options) (time.Time, error) {
	return dates.Instant(text, dates.Order(opts.DateOrder), opts.Zone)
}

// ParseHorizon reads a horizon as the readers of records do, such as 4h, 1d or P1D.
func ParseHorizon(text string) (time.Duration, error) { return dates.Duration(text) }
