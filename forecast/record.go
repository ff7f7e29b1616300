package forecast

import (
	"strconv"
	"time"
)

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
