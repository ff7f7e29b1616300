package forecast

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
