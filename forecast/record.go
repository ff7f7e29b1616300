package forecast

import (
	"context"
	"strconv"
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

// A Forecast is the PWM-0.1 forecast record: one system's probabilities for
// one question about one person.
type Forecast struct {
	ParticipantID string
	Task          string
	// Time is the scheduled forecast time, not the moment of writing: with the
	// participant and the task it names the instance.
	Time     time.Time
	Horizon  time.Duration
	Question string
	Answers  []string
	// Probabilities has one entry for each of Answers, in that order.
	Probabilities []float64
	Model         string
	EvidenceTier  string

	// Position is where the record was read, for error messages.
	Position Position
}

// Ref returns the forecast_ref of the forecast's instance.
func (f Forecast) Ref() string { return ref(f.ParticipantID, f.Time, f.Task) }

// An Outcome is the PWM-0.1 outcome record. It resolves every system's
// forecast of its instance.
type Outcome struct {
	ParticipantID string
	Task          string
	// ForecastTime is the time inside forecast_ref, in the offset written there.
	ForecastTime   time.Time
	ResolutionTime time.Time
	// Resolved is false when the instance closed without an answer.
	Resolved bool
	// Answer is what happened: one of Answers, or empty if not Resolved.
	Answer           string
	Answers          []string
	ResolutionMethod string
	Adjudication     string
	// Question is the text of the instance's question, where it is known. No
	// file or ledger stores it here: a model gets it from the question or forecast.
	Question string

	// Position is where the record was read, for error messages.
	Position Position
}

// Ref returns the forecast_ref of the outcome's instance.
func (o Outcome) Ref() string { return ref(o.ParticipantID, o.ForecastTime, o.Task) }

func ref(participant string, at time.Time, task string) string {
	return participant + "-" + at.Format(time.RFC3339Nano) + "-" + task
}

// A Position is a place in a file. It is zero for a value built in memory.
type Position struct {
	File string
	Line int
}

// String returns "file:line", or as much of that as is known.
func (p Position) String() string {
	switch {
	case p.Line == 0:
		return p.File
	case p.File == "":
		return "line " + strconv.Itoa(p.Line)
	}
	return p.File + ":" + strconv.Itoa(p.Line)
}
