package forecast

import (
	"context"
	"time"
)

// A Question asks which of a few answers will come true for one person.
type Question struct {
	ParticipantID string
	Task          string
	Time          time.Time
	Horizon       time.Duration
	Text          string
	Answers       []string
}

// Evidence is something known about a person from a given time on.
type Evidence struct {
	// ParticipantID is empty for evidence about everyone, such as a holiday.
	ParticipantID string
	Time          time.Time
	// Tier is the lowest evidence tier that may see the item.
	Tier string
	// Kind and Content are the study's own, and are passed on unread.
	Kind    string
	Content string

	// Position is where the item was read, for error messages.
	Position Position
}

// An Observation is what a [ChoiceForecaster] that is a [Learner] is handed:
// a resolved outcome of anyone, or an evidence item. One field is set.
type Observation struct {
	Outcome  *Outcome
	Evidence *Evidence
}

// A ChoiceQuery is a question with what was known of the person at its time.
type ChoiceQuery struct {
	Question
	// Past holds the person's outcomes of this task, in the order in which
	// they were resolved. It is empty for a [Learner].
	Past []Outcome
	// Evidence holds the items about the person or about everyone that are
	// within the system's tier, in time order. It is empty for a [Learner].
	Evidence []Evidence
	// Seed is where a stochastic forecaster takes its randomness from. It
	// derives from the run's seed and the instance.
	Seed uint64
}

// A ChoiceForecaster returns a distribution over the answers of its query.
type ChoiceForecaster = Forecaster[ChoiceQuery, Distribution]

// ChoiceFunc makes a forecaster of a function that returns one probability for
// each of the query's answers, in that order.
func ChoiceFunc(name string, predict func(query ChoiceQuery) []float64) ChoiceForecaster {
	return Func(name, func(_ context.Context, query ChoiceQuery) (Distribution, error) {
		return NewDistribution(query.Answers, predict(query))
	})
}
