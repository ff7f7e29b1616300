package forecast

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// A Kind says what the forecasts of a [Table] are.
type Kind string

// The kinds of forecast.
const (
	// Points are one number each. The empty Kind means the same.
	Points Kind = "point"
	// Medians are one number each, scored by absolute error.
	Medians Kind = "median"
	// Probabilities are of an event, whose actual value is 0 or 1, or between for a draw.
	Probabilities Kind = "probability"
	// Quantiles have a number for each of [Table.Levels].
	Quantiles Kind = "quantile"
	// Samples are draws from a distribution. Models may differ in how many they
	// give, and NaN pads a forecast that has fewer than the model's others.
	Samples Kind = "sample"
	// CategoryProbabilities have a number for each of [Table.Categories]. The
	// actual value is the index of the category that came true.
	CategoryProbabilities Kind = "category"
	// ComputedLosses stand in place of forecasts, and need no actual values.
	ComputedLosses Kind = "loss"
)

// Steps says that a table's times are step numbers, each made by [Step], and how
// those of different series line up. The zero value stands for dates.
type Steps string

// The ways to count steps.
const (
	// UndeclaredSteps may be either of the others. If the series' last origins
	// differ, that matters, and there is no verdict over time.
	UndeclaredSteps Steps = "undeclared"
	// SharedSteps are one calendar: a step is the same moment in every series.
	SharedSteps Steps = "shared"
	// OwnSteps are each series' own count. The series are lined up at their last origins.
	OwnSteps Steps = "own"
)

// A Factor is a column whose values repeat: row i has Values[Codes[i]]. Values
// may be in any order. A factor without codes is absent.
type Factor[T comparable] struct {
	Name   string
	Values []T
	Codes  []int32
}

// At returns the value of a row, or the zero value if the factor has none for it.
func (f *Factor[T]) At(row int) (value T) {
	if uint(row) >= uint(len(f.Codes)) || uint(f.Codes[row]) >= uint(len(f.Values)) {
		return value
	}
	return f.Values[f.Codes[row]]
}

// A Table holds several models' forecasts of one kind beside what happened, with
// a row for each target. Fill it with [Table.Add], or set its columns. Package
// casefmt reads one from a file or a hub, and [CompareTable] ranks its models.
type Table struct {
	// Name says what is forecast, such as a hub's target. It may be empty.
	Name string
	Kind Kind
	// Levels are those of [Quantiles], in ascending order.
	Levels []float64
	// Categories are those of [CategoryProbabilities], in their natural order if they have one.
	Categories []string
	// Unordered says that the order of the Categories is not known, which rules out the ranked probability score.
	Unordered bool
	// Loss names [ComputedLosses].
	Loss string

	// Series, Time and Origin are as in a [Target]. Each may be absent.
	Series       Factor[string]
	Time, Origin Factor[time.Time]
	// Steps is set if the times and origins are step numbers. Without times, rows count as steps.
	Steps Steps
	// Groups are further columns to break a comparison down by.
	Groups []Factor[string]
	// Actual is NaN where the outcome is not known.
	Actual []float64
	// Models hold the forecasts row after row, each as many numbers as its kind
	// has. All of a forecast's numbers are NaN where the model gave none.
	Models []Column

	// Delay is how long before its origin the last value that a forecaster saw is
	// dated. With one, a target may lie at or before its origin, as in a hub.
	Delay time.Duration
	// Events says that rows with the same series, time and origin are separate
	// events of one period, and all count.
	Events bool
	// Filtered says that rows were left out, so that the actual values need not follow each
	// other. MASE and added baselines then take their history from [CompareOptions.Train] alone.
	Filtered bool
	// Unclear, if not empty, is why it is not known what the rows are, and what
	// would settle it. It completes "no winner can be named, as …". The models are
	// then ranked on all rows, with no verdict.
	Unclear string
	// Reading says how each column of a file was read, for the result to repeat.
	Reading []string
	// Position, if set, says where a row was read, for messages.
	Position func(row int) Position `json:"-"`
	// ForecastPosition, if set, says where the forecast of Models[model] for a row was read.
	ForecastPosition func(model, row int) Position `json:"-"`

	index *tableIndex
}

// Len returns the number of rows.
func (t *Table) Len() int {
	if t.Kind == ComputedLosses && len(t.Models) > 0 {
		return len(t.Models[0].Values)
	}
	return len(t.Actual)
}

// Target returns what a row is a forecast of.
func (t *Table) Target(row int) Target {
	return Target{Series: t.Series.At(row), Time: t.Time.At(row), Origin: t.Origin.At(row)}
}

// Forecast returns the numbers that Models[model] gave for a row, as a part of its
// column. It is nil if there is no such model or row.
func (t *Table) Forecast(model, row int) []float64 {
	if uint(model) >= uint(len(t.Models)) || uint(row) >= uint(t.Len()) {
		return nil
	}
	values := t.Models[model].Values
	width := len(values) / t.Len()
	return values[row*width:][:width:width]
}

// A tableIndex lets Add find rows, and the codes of their values.
type tableIndex struct {
	added         int
	series        map[string]int32
	times, origin map[time.Time]int32
	// rows lists the rows of each target, and used counts those that a model has filled.
	rows map[Target][]int
	used map[modelTarget]int
}

type modelTarget struct {
	model string
	Target
}

// Add adds one model's forecast of a target, with the actual value or NaN. Set
// Kind, and Levels or Categories, first. A model's second forecast of a target
// starts a new row, so undated targets and events pair up in the order added.
// Add cannot extend a table whose columns were set directly.
func (t *Table) Add(model string, target Target, actual float64, forecast ...float64) error {
	if t == nil {
		return errNoTable
	}
	if t.index == nil {
		t.index = &tableIndex{0, map[string]int32{}, map[time.Time]int32{}, map[time.Time]int32{}, map[Target][]int{}, map[modelTarget]int{}}
	}
	if len(t.Actual) != t.index.added || t.index.added == 0 && len(t.Models) > 0 {
		return invalid.Errorf("the table's columns were not made by Add: append to them, or start from an empty table")
	}
	target.Time, target.Origin = target.Time.UTC(), target.Origin.UTC()
	m := slices.IndexFunc(t.Models, func(c Column) bool { return c.Name == model })
	width := cmp.Or(t.width(), len(forecast))
	if m >= 0 {
		width = len(t.Forecast(m, 0))
	}
	fewerSamples := t.Kind == Samples && len(forecast) < width
	if len(forecast) == 0 || len(forecast) != width && !fewerSamples {
		return invalid.Errorf("model %q, %s: the forecast has %s, and needs %d",
			model, t.targetName(target), wording.Count(len(forecast), "number"), max(1, width))
	}
	key := modelTarget{model, target}
	if t.index.used[key] == len(t.index.rows[target]) {
		t.addRow(target, actual)
	}
	row := t.index.rows[target][t.index.used[key]]
	if cmp.Compare(t.Actual[row], actual) != 0 {
		return invalid.Errorf("model %q, %s: the actual value is %v, but was %v for another model: give one",
			model, t.targetName(target), actual, t.Actual[row])
	}
	if m < 0 {
		m = len(t.Models)
		t.Models = append(t.Models, Column{model, gaps(len(t.Actual) * width)})
	}
	t.index.used[key]++
	copy(t.Forecast(m, row), forecast)
	return nil
}

func (t *Table) addRow(target Target, actual float64) {
	for m, model := range t.Models {
		t.Models[m].Values = append(model.Values, gaps(len(model.Values)/len(t.Actual))...)
	}
	t.index.rows[target] = append(t.index.rows[target], len(t.Actual))
	t.Actual = append(t.Actual, actual)
	t.index.added++
	t.Series.add(target.Series, t.index.series)
	t.Time.add(target.Time, t.index.times)
	t.Origin.add(target.Origin, t.index.origin)
}

func (f *Factor[T]) add(value T, codes map[T]int32) {
	code, known := codes[value]
	if !known {
		code = int32(len(f.Values))
		codes[value] = code
		f.Values = append(f.Values, value)
	}
	f.Codes = append(f.Codes, code)
}

func gaps(n int) []float64 { return slices.Repeat([]float64{math.NaN()}, n) }

// width is how many numbers a forecast has, or 0 for samples.
func (t *Table) width() int {
	switch t.Kind {
	case Quantiles:
		return len(t.Levels)
	case CategoryProbabilities:
		return len(t.Categories)
	case Samples:
		return 0
	}
	return 1
}

var errNoTable = invalid.Errorf("the table is nil: fill one with Table.Add, or read one with package casefmt")

// Validate refuses columns that do not fit together.
func (t *Table) Validate() error {
	if t == nil {
		return errNoTable
	}
	if !slices.Contains([]Steps{"", UndeclaredSteps, SharedSteps, OwnSteps}, t.Steps) {
		return invalid.Errorf("Table.Steps is %q: use a constant such as forecast.SharedSteps", t.Steps)
	}
	if !slices.Contains([]Kind{"", Points, Medians, Probabilities, Quantiles, Samples, CategoryProbabilities, ComputedLosses}, t.Kind) {
		return invalid.Errorf("the table's kind is %q: use a constant such as forecast.Points", t.Kind)
	}
	n, width := t.Len(), t.width()
	if width == 0 && t.Kind != Samples {
		return invalid.Errorf("a table of the kind %q needs its Levels or Categories", t.Kind)
	}
	for _, model := range t.Models {
		switch size := len(model.Values); {
		case t.Kind == ComputedLosses && size != n:
			return invalid.Errorf("model %q has %d losses for %d targets: mark each gap with NaN", model.Name, size, n)
		case width > 0 && size != n*width, width == 0 && n > 0 && (size == 0 || size%n != 0):
			return invalid.Errorf("model %q: %d forecasts for %d actual values: mark each gap with NaN", model.Name, size/max(1, width), n)
		}
	}
	problems := []error{t.Series.check("Series", n), t.Time.check("Time", n), t.Origin.check("Origin", n)}
	for _, group := range t.Groups {
		problems = append(problems, group.check(group.Name, n))
	}
	return errors.Join(problems...)
}

func (f *Factor[T]) check(name string, rows int) error {
	if len(f.Codes) == 0 {
		return nil
	}
	if len(f.Codes) != rows || slices.Min(f.Codes) < 0 || int(slices.Max(f.Codes)) >= len(f.Values) {
		return invalid.Errorf("the factor %s has %d codes for %d rows and %d values: give each row the index of its value",
			name, len(f.Codes), rows, len(f.Values))
	}
	return nil
}
