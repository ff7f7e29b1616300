package casefmt

import (
	"math"
	"slices"
	"time"

	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/polarization"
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
		t.warnOfOtherWeights(date, opinion)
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

// warnOfOtherWeights names the numeric columns besides the two that were read, which may be weights under another name.
func (t *sheet) warnOfOtherWeights(first, second *frame.Column) {
	for _, column := range t.extraColumns(first, second) {
		t.warn(unweighted, shorten(column.Name))
	}
}

// parseOpinionSeries reads the opinions of a case folder as its series.
func parseOpinionSeries(s *inputFile, text []byte) forecast.Series {
	rows := parseOpinions(s, text)
	if s.failed() {
		return forecast.Series{}
	}
	dates, values, err := polarization.Series(rows)
	if err != nil {
		s.report(err)
	}
	// A registration hashes these values, and their last bits differ between processors.
	for i, p := range values {
		values[i] = math.Round(p*1e10) / 1e10
	}
	if !evenlySpaced(dates) {
		s.warn(irregularSpacing, "")
	}
	return forecast.Series{Dates: dates, Values: values}
}
