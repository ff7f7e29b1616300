package forecast

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/dist"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/wording"
)

// A tableScorer is one that [Table.Scorer] made. It may be called from several goroutines.
type tableScorer struct {
	Scorer[[]float64, float64]
	// loss is the name that it was asked for by.
	loss string
}

// Scorer returns the scorer that a loss's short name means for the table's kind.
// The empty name gives the first of those that suit it:
//
//	Points                 squared, absolute, smape, mape, mase; brier and log if they are probabilities
//	Medians                absolute, smape, mape, mase, pinball
//	Probabilities          brier, log, and those of points
//	Quantiles              wis, pinball; those of points, of the median
//	Samples                crps; squared, of the mean; the others of points, of the median
//	CategoryProbabilities  log, brier, rps
//
// The log loss is in nats, and pinball is the mean over the levels. The loss mape is NaN where
// the actual value is 0, and mase works only in [CompareTable]: see [PointMetrics]. For [ComputedLosses] the name must be empty.
func (t *Table) Scorer(loss string) (Scorer[[]float64, float64], error) {
	if t == nil {
		return nil, errNoTable
	}
	scorer, err := t.scorer(loss, 0)
	if err != nil {
		return nil, err
	}
	return scorer, nil
}

func (t *Table) scorer(loss string, floor float64) (tableScorer, error) {
	if loss == "rps" && t.Unordered {
		return tableScorer{}, invalid.Errorf("the ranked probability score needs the order of the categories %s: give it with TableOptions.Order",
			wording.Quoted(t.Categories))
	}
	var names []string
	for _, scorer := range t.scorers(floor) {
		if loss == "" || loss == scorer.loss {
			return scorer, nil
		}
		names = append(names, cmp.Or(scorer.loss, "none, as they are losses already"))
	}
	return tableScorer{}, invalid.Errorf("the loss %q does not suit forecasts of the kind %q: choose %s",
		loss, cmp.Or(t.Kind, Points), strings.Join(names, " or "))
}

func (t *Table) scorers(floor float64) []tableScorer {
	of := func(loss string, scorer Scorer[float64, float64], point func([]float64) float64) tableScorer {
		score := func(values []float64, y float64) (float64, error) {
			if len(values) == 0 || t.Kind == Quantiles && len(values) != len(t.Levels) {
				return 0, invalid.Errorf("the forecast has %s: give all that Table.Forecast does", wording.Count(len(values), "number"))
			}
			return scorer.Score(point(values), y)
		}
		return tableScorer{ScorerFunc(scorer.Name(), score), loss}
	}
	first := func(values []float64) float64 { return values[0] }
	absolutes := func(point func([]float64) float64) []tableScorer {
		return []tableScorer{of("absolute", AbsoluteError{}, point), of("smape", ScorerFunc("sMAPE", SymmetricPercentageError{}.Score), point),
			of("mape", ScorerFunc("MAPE", percentageError), point), of("mase", ScorerFunc("MASE", withoutScale), point)}
	}
	points := append([]tableScorer{of("squared", SquaredError{}, first)}, absolutes(first)...)
	floored := func(values []float64) float64 {
		if p := values[0]; p >= 0 && p <= 1 {
			return (1-floor)*p + floor/2
		}
		return values[0] // to be refused as it was given
	}
	events := []tableScorer{of("brier", EventBrier{}, first), of("log", EventLogLoss{}, floored)}
	switch t.Kind {
	case ComputedLosses:
		return []tableScorer{of("", ScorerFunc(cmp.Or(t.Loss, "loss"), func(loss, _ float64) (float64, error) { return loss, nil }), first)}
	case Medians:
		return append(absolutes(first), of("pinball", Pinball{0.5}, first))
	case Probabilities:
		return append(events, points...)
	case Quantiles:
		scorers := []tableScorer{{WeightedIntervalScore{t.Levels}, "wis"}, {ScorerFunc("pinball_loss", t.meanPinball), "pinball"}}
		if k := levelIndex(t.Levels, 0.5); k >= 0 {
			median := func(quantiles []float64) float64 { return quantiles[k] }
			scorers = slices.Concat(scorers, absolutes(median), []tableScorer{of("squared", SquaredError{}, median)})
		}
		return scorers
	case Samples:
		median := func(samples []float64) float64 { return sampleQuantiles(samples, []float64{0.5})[0] }
		return append([]tableScorer{{CRPS{}, "crps"}, of("squared", SquaredError{}, mean)}, absolutes(median)...)
	case CategoryProbabilities:
		return []tableScorer{
			t.categoryScorer("log", "log_loss", LogScore{Floor: floor}, math.Ln2),
			t.categoryScorer("brier", "brier", Brier{}, 1),
			t.categoryScorer("rps", "ranked_probability_score", RankedProbabilityScore{}, 1),
		}
	}
	return append(points, events...)
}

func percentageError(predicted, observed float64) (float64, error) {
	return 100 * math.Abs(ratio(predicted-observed, observed)), checkPoint(predicted, observed)
}

func withoutScale(_, _ float64) (float64, error) {
	return 0, invalid.Errorf("MASE needs the history of the series: pass this scorer to CompareTable, or call MASE")
}

func (t *Table) meanPinball(quantiles []float64, observed float64) (mean float64, err error) {
	if err := checkQuantiles(t.Levels, quantiles, observed); err != nil {
		return 0, err
	}
	for k, level := range t.Levels {
		loss, err := Pinball{level}.Score(quantiles[k], observed)
		if err != nil {
			return 0, err
		}
		mean += loss / float64(len(quantiles))
	}
	return mean, nil
}

func (t *Table) categoryScorer(loss, name string, scorer Scorer[Distribution, string], unit float64) tableScorer {
	return tableScorer{ScorerFunc(name, func(probabilities []float64, actual float64) (float64, error) {
		predicted, err := NewDistribution(t.Categories, probabilities)
		if err != nil {
			return 0, err
		}
		if err := t.checkCategory(actual); err != nil {
			return 0, err
		}
		score, err := scorer.Score(predicted, t.Categories[int(actual)])
		return unit * score, err
	}), loss}
}

func levelIndex(levels []float64, level float64) int {
	return slices.IndexFunc(levels, func(l float64) bool { return math.Abs(l-level) < 1e-9 })
}

// sampleQuantiles sorts the samples.
func sampleQuantiles(samples, levels []float64) []float64 {
	slices.Sort(samples)
	return each(levels, func(level float64) float64 { return dist.SampleQuantile(samples, level) })
}

func mean(values []float64) (mean float64) {
	for _, value := range values {
		mean += value / float64(len(values))
	}
	return mean
}

// given returns a forecast without a sample's padding, for which it uses buffer. It is empty for a gap.
func (t *Table) given(buffer *[]float64, values []float64) []float64 {
	if t.Kind == Samples {
		*buffer = slices.DeleteFunc(append((*buffer)[:0], values...), math.IsNaN)
		return *buffer
	}
	for _, value := range values {
		if !math.IsNaN(value) {
			return values
		}
	}
	return nil
}

// checkForecast refuses what is no forecast of the table's kind, under any loss.
func (t *Table) checkForecast(values []float64, actual float64) (err error) {
	switch t.Kind {
	case Quantiles:
		return checkQuantiles(t.Levels, values, actual)
	case Probabilities:
		return checkEvent(values[0], actual)
	case Samples:
		return checkFinite("sample", values)
	case CategoryProbabilities:
		if err = t.checkCategory(actual); err == nil {
			_, err = probabilitySum(t.Categories, values)
		}
	}
	return err
}

func (t *Table) checkCategory(actual float64) error {
	if !(actual >= 0 && actual < float64(len(t.Categories))) || actual != math.Trunc(actual) {
		return invalid.Errorf("the actual value is %v: give the index of one of the %d categories", actual, len(t.Categories))
	}
	return nil
}

// losses scores every forecast that has an actual value.
func (t *Table) losses(ctx context.Context, s scoring, opts CompareOptions) ([]Column, []Warning, error) {
	if t.Kind == ComputedLosses {
		for m, model := range t.Models {
			if row := slices.IndexFunc(model.Values, func(loss float64) bool { return math.IsInf(loss, 0) }); row >= 0 {
				return nil, nil, fmt.Errorf("%s: %w", t.describeForecast(m, row), s.infiniteError(model.Values[row]))
			}
		}
		return t.Models, nil, nil
	}
	workers := 1
	if s.concurrent {
		workers = opts.Workers
	}
	losses, dropped := make([]Column, len(t.Models)), make([]int, len(t.Models))
	err := parallel.For(ctx, len(t.Models), workers, func(_, m int) error {
		losses[m] = Column{t.Models[m].Name, gaps(t.Len())}
		var buffer []float64
		isScaled := s.loss == "mase"
		width := len(t.Models[m].Values) / max(1, t.Len())
		for row, actual := range t.Actual {
			values := t.given(&buffer, t.Models[m].Values[row*width:][:width])
			if math.IsNaN(actual) || len(values) == 0 {
				continue
			}
			err := t.checkForecast(values, actual)
			if err != nil && opts.DropInvalid {
				dropped[m]++
				continue
			} else if err != nil {
				err = fmt.Errorf("%w; or leave such forecasts out, and count them, with CompareOptions.DropInvalid", err)
			} else {
				losses[m].Values[row], err = s.Score(values, actual)
			}
			if isScaled {
				losses[m].Values[row] /= s.scales[row]
			}
			if loss := losses[m].Values[row]; err == nil && math.IsInf(loss, 0) {
				err = s.infiniteError(loss)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", t.describeForecast(m, row), err)
			}
		}
		return nil
	})
	var counts []string
	for m, n := range dropped {
		if n > 0 {
			counts = append(counts, fmt.Sprintf("%s of %q", wording.Int(n), t.Models[m].Name))
		}
	}
	if len(counts) == 0 {
		return losses, nil, err
	}
	slices.Sort(counts)
	return losses, []Warning{{Code: "invalid_forecasts", Message: "invalid forecasts were left out: " + wording.Join(counts, len(counts))}}, err
}

// undefinedLosses counts the targets that were forecast, and on which no model can have the loss.
func (t *Table) undefinedLosses(s scoring) ([]Warning, error) {
	var isUndefined func(row int) bool
	var cause string
	switch s.loss {
	case "mape":
		isUndefined = func(row int) bool { return t.Actual[row] == 0 }
		cause = "whose actual value is 0: a loss such as mase or absolute counts them"
	case "mase":
		isUndefined = func(row int) bool { return math.IsNaN(s.scales[row]) }
		cause = "whose series shows no change over a season up to their origin: " + giveHistory
	default:
		return nil, nil
	}
	undefined, targets := 0, 0
	for row, actual := range t.Actual {
		if math.IsNaN(actual) || !t.hasForecast(row) {
			continue
		}
		targets++
		if isUndefined(row) {
			undefined++
		}
	}
	if undefined == 0 {
		return nil, nil
	}
	message := fmt.Sprintf("the %s is undefined on %s of %s, %s", s.Name(), wording.Int(undefined), wording.Count(targets, "target"), cause)
	if undefined == targets {
		return nil, invalid.Errorf("%s", message)
	}
	return []Warning{{Code: "undefined_loss", Message: message}}, nil
}

func (s scoring) infiniteError(loss float64) error {
	if s.loss == "log" {
		return invalid.Errorf("the loss is %v, as what happened was given no chance: set a floor such as 0.001 with CompareOptions.Floor", loss)
	}
	return invalid.Errorf("the loss is %v: correct it, or use a score that stays finite", loss)
}
