package forecast

import (
	"fmt"

	"github.com/holdout/holdout/internal/invalid"
)

// A Scorer returns the loss of a prediction P once Y was observed. Lower is better.
type Scorer[P, Y any] interface {
	Name() string
	Score(predicted P, observed Y) (float64, error)
}

// ScorerFunc makes a scorer of a function.
func ScorerFunc[P, Y any](name string, score func(predicted P, observed Y) (float64, error)) Scorer[P, Y] {
	return funcScorer[P, Y]{name, score}
}

type funcScorer[P, Y any] struct {
	name  string
	score func(P, Y) (float64, error)
}

func (s funcScorer[P, Y]) Name() string { return s.name }

func (s funcScorer[P, Y]) Score(predicted P, observed Y) (float64, error) {
	return s.score(predicted, observed)
}

// Losses scores each prediction against its observation, ready for [Compare].
func Losses[P, Y any](scorer Scorer[P, Y], predicted []P, observed []Y) ([]float64, error) {
	if scorer == nil {
		return nil, errNoScorer
	}
	if len(predicted) != len(observed) {
		return nil, invalid.Errorf("%d forecasts for %d observations: give one for each", len(predicted), len(observed))
	}
	losses := make([]float64, len(predicted))
	for i := range losses {
		var err error
		if losses[i], err = scorer.Score(predicted[i], observed[i]); err != nil {
			return nil, fmt.Errorf("%s at index %d: %w", scorer.Name(), i, err)
		}
	}
	return losses, nil
}

var errNoScorer = invalid.Errorf("the scorer is nil: pass one such as SquaredError{}")
