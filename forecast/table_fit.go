package forecast

import (
	"cmp"
	"math"
	"reflect"
	"slices"

	"github.com/holdout/holdout/internal/invalid"
)

// A scoring is how the forecasts of a table become losses.
type scoring struct {
	tableScorer
	// concurrent is set for this package's own scorers.
	concurrent bool
	// scales are those of MASE for each row, NaN where it is undefined. They may be nil under another loss.
	scales []float64
	// unclear is as in a [Table].
	unclear  string
	warnings []Warning
}

// scoringOf refuses a scorer that does not fit the table, and adapts one that does.
func (t *Table) scoringOf(scorer any, floor float64) (s scoring, err error) {
	if pointer := reflect.ValueOf(scorer); pointer.Kind() == reflect.Pointer && pointer.IsNil() {
		scorer = nil
	}
	switch own := scorer.(type) {
	case nil:
		if t.Kind != ComputedLosses {
			return s, errNoScorer
		}
		s.tableScorer, err = t.scorer("", floor)
	case tableScorer: // it may be another table's
		s.tableScorer, err = t.scorer(own.loss, floor)
		s.concurrent = true
		if s.loss == "mase" && err == nil { // the scale divides it later
			absolute, _ := t.scorer("absolute", 0) // it suits every kind that MASE does
			s.Scorer = ScorerFunc(s.Name(), absolute.Score)
		}
	case EventLogLoss, *EventLogLoss:
		if err = t.checkFit(EventLogLoss{}); err == nil {
			s.tableScorer, err = t.scorer("log", floor)
		}
	case Scorer[float64, float64]:
		s.Scorer = ScorerFunc(own.Name(), func(values []float64, y float64) (float64, error) { return own.Score(values[0], y) })
		err = t.checkFit(own)
	case Scorer[[]float64, float64]:
		// A scorer of the user's may reorder its numbers.
		s.Scorer = ScorerFunc(own.Name(), func(values []float64, y float64) (float64, error) { return own.Score(slices.Clone(values), y) })
		err = t.checkFit(own)
		if reflect.Indirect(reflect.ValueOf(own)).Type() == reflect.TypeFor[CRPS]() {
			s.loss = "crps"
		}
	}
	if err != nil {
		return s, err
	}
	if floor != 0 && s.loss != "log" {
		return s, invalid.Errorf("CompareOptions.Floor is for the log score, and the loss is %s: leave it out", s.Name())
	}
	if t.Kind != Samples || s.loss == "" || !t.sampleCountsDiffer() {
		return s, nil
	}
	if s.loss == "crps" {
		s.Scorer = CRPS{Fair: true}
		s.warnings = []Warning{{Code: "fair_crps",
			Message: "the models give different numbers of samples, so the loss is the fair CRPS, which gains nothing from more of them"}}
	} else {
		s.unclear = "the models give different numbers of samples, and this loss favours the one with more: rank by the CRPS"
	}
	return s, nil
}

// checkFit knows this package's scorers. Of a user's own it checks only the shape.
func (t *Table) checkFit(scorer interface{ Name() string }) error {
	kind := cmp.Or(t.Kind, Points)
	hasLevels := func(levels ...float64) bool {
		same := func(a, b float64) bool { return math.Abs(a-b) < 1e-9 }
		return kind == Quantiles && slices.EqualFunc(levels, t.Levels, same) || kind == Medians && slices.Equal(levels, []float64{0.5})
	}
	isPoint := kind == Points || kind == Probabilities
	fits := kind != ComputedLosses
	switch s := reflect.Indirect(reflect.ValueOf(scorer)).Interface().(type) {
	case QuantileBias:
		return invalid.Errorf("%s has a sign, and is no loss to rank by: take a scorer from Table.Scorer", scorer.Name())
	case SquaredError, SymmetricPercentageError, EventBrier, EventLogLoss:
		fits = isPoint
	case AbsoluteError:
		fits = isPoint || hasLevels(0.5)
	case Pinball:
		fits = isPoint || hasLevels(s.Level)
	case WeightedIntervalScore:
		fits = hasLevels(s.Levels...)
	case CRPS:
		fits = kind == Samples
	}
	if _, single := scorer.(Scorer[float64, float64]); single && t.width() != 1 {
		return invalid.Errorf("%s scores single numbers, and the forecasts are of the kind %q: take a scorer from Table.Scorer", scorer.Name(), kind)
	}
	if !fits && kind == Quantiles {
		return invalid.Errorf("%s does not fit quantiles at the levels %v: take a scorer from Table.Scorer", scorer.Name(), t.Levels)
	} else if !fits {
		return invalid.Errorf("%s does not fit forecasts of the kind %q: take a scorer from Table.Scorer", scorer.Name(), kind)
	}
	return nil
}

// sampleCountsDiffer reports whether two models gave different numbers of samples for a known outcome.
func (t *Table) sampleCountsDiffer() bool {
	var buffer []float64
	for row, actual := range t.Actual {
		count := 0
		for m := range t.Models {
			n := len(t.given(&buffer, t.Forecast(m, row)))
			count = cmp.Or(count, n)
			if n > 0 && n != count && !math.IsNaN(actual) {
				return true
			}
		}
	}
	return false
}
