package casefmt

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/wording"
)

// An OpinionRow is one person's or one group's opinion on a date.
type OpinionRow struct {
	Date time.Time
	// Opinion lies in [−1, 1].
	Opinion float64
	// Weight is not negative, on any scale. It is 1 where the file has no weights.
	Weight float64
}

var (
	opinionColumn = columnNames{"opinion"}
	weightColumn  = columnNames{"weight", "weights"}
)

// ReadOpinions reads a table with the columns date, opinion and, optionally,
// weight, in the file's order. Equal rows are different people, and all count.
func ReadOpinions(path string, opts Options) ([]OpinionRow, []forecast.Warning, error) {
	return readFile(path, opts, parseOpinions)
}

var (
	errOpinionRange = invalid.New("an opinion must lie between -1 and 1", "rescale the answers, so that 1 to 5 becomes -1, -0.5, 0, 0.5, 1")
	errWeightRange  = invalid.New("a weight cannot be negative", "correct it, and leave a missing weight empty")
)

func parseOpinions(s *inputFile, text []byte) []OpinionRow {
	t := s.findSheet(text, dateColumn, opinionColumn)
	if t == nil {
		return nil
	}
	date, times := t.dates(nil)
	opinion, weight := t.column(opinionColumn), t.column(weightColumn)
	opinions := t.requiredNumbers(opinion)
	weights := slices.Repeat([]float64{1}, len(times))
	if weight != nil {
		weights = t.requiredNumbers(weight)
	} else {
		// These may be weights under another name.
		for _, column := range t.extraColumns(date, opinion) {
			t.warn(unweighted, shorten(column.Name))
		}
	}
	for row := range times {
		if opinions[row] < -1 || opinions[row] > 1 {
			t.failCell(row, opinion, errOpinionRange)
		}
		if weights[row] < 0 {
			t.failCell(row, weight, errWeightRange)
		}
	}
	complete := t.complete(opinions, weights)
	rows := make([]OpinionRow, len(complete))
	for i, row := range complete {
		rows[i] = OpinionRow{times[row], opinions[row], weights[row]}
	}
	return rows
}

// parseOpinionSeries reads the opinions of a case folder as its series.
func parseOpinionSeries(s *inputFile, text []byte) forecast.Series {
	rows := parseOpinions(s, text)
	if s.failed() {
		return forecast.Series{}
	}
	series, err := OpinionSeries(rows)
	if err != nil {
		s.report(err)
	}
	// A registration hashes these values, and their last bits differ between processors.
	for i, p := range series.Values {
		series.Values[i] = math.Round(p*1e10) / 1e10
	}
	if !evenlySpaced(series.Dates) {
		s.warn(irregularSpacing, "")
	}
	return series
}

// extremeOpinion is the size beyond which an opinion counts as extreme (§2.3).
const extremeOpinion = 0.7

// MeasureOpinions returns the population variance of opinions on [−1, 1], and
// the share of them beyond ±0.7. Weights may be nil, and need not sum to 1.
func MeasureOpinions(opinions, weights []float64) (variance, extremeShare float64, err error) {
	if len(opinions) == 0 {
		return 0, 0, invalid.Errorf("there are no opinions: the index needs at least one")
	}
	if weights == nil {
		weights = slices.Repeat([]float64{1}, len(opinions))
	}
	if err := checkOpinions(opinions, weights); err != nil {
		return 0, 0, err
	}
	largest := slices.Max(weights) // dividing by it keeps the total finite
	scaled, extreme := make([]float64, len(weights)), make([]float64, len(weights))
	for i, x := range opinions {
		scaled[i] = weights[i] / largest
		if math.Abs(x) > extremeOpinion {
			extreme[i] = 1
		}
	}
	return min(max(stat.PopVariance(opinions, scaled), 0), 1), stat.Mean(extreme, scaled), nil
}

func checkOpinions(opinions, weights []float64) error {
	if len(weights) != len(opinions) {
		return invalid.Errorf("%d weights for %d opinions: give one for each, or none", len(weights), len(opinions))
	}
	for i, x := range opinions {
		if !(math.Abs(x) <= 1) {
			return invalid.Errorf("opinion %d is %v: rescale the opinions to [-1, 1]", i+1, x)
		}
		if w := weights[i]; !(w >= 0) || math.IsInf(w, 0) {
			return invalid.Errorf("weight %d is %v: a weight must be finite and not negative", i+1, w)
		}
	}
	if slices.Max(weights) == 0 {
		return invalid.Errorf("every weight is 0: give at least one opinion some weight")
	}
	return nil
}

// OpinionSeries turns dated opinions, in any order, into the series of a case.
// Each date's P is the mean of the two figures of [MeasureOpinions].
func OpinionSeries(rows []OpinionRow) (forecast.Series, error) {
	if len(rows) == 0 {
		return forecast.Series{}, invalid.Errorf("there are no opinions: the index needs at least one")
	}
	rows = slices.Clone(rows)
	slices.SortFunc(rows, compareOpinions)
	var series forecast.Series
	var opinions, weights []float64
	for i, row := range rows {
		opinions = append(opinions, row.Opinion)
		weights = append(weights, row.Weight)
		if i+1 < len(rows) && rows[i+1].Date.Equal(row.Date) {
			continue
		}
		variance, extremeShare, err := MeasureOpinions(opinions, weights)
		if err != nil {
			return forecast.Series{}, fmt.Errorf("the opinions of %s: %w", wording.Date(row.Date.UTC()), err)
		}
		series.Dates = append(series.Dates, row.Date)
		series.Values = append(series.Values, (variance+extremeShare)/2)
		opinions, weights = opinions[:0], weights[:0]
	}
	return series, nil
}

// compareOpinions fixes the order of the sums, whatever the order of the rows.
func compareOpinions(a, b OpinionRow) int {
	return cmp.Or(a.Date.Compare(b.Date), cmp.Compare(a.Opinion, b.Opinion), cmp.Compare(a.Weight, b.Weight))
}
