package ledger

import (
	"slices"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/routine"
	"github.com/holdout/holdout/pwm/internal/protocol"
	"github.com/holdout/holdout/pwm/internal/sealedlog"
)

// A Member is a participant with their records. The fields that depend on the
// records are complete only after [Book.Load].
type Member struct {
	Number int    // from 1
	ID     string // empty once erased
	Erased bool
	// Forecasts counts those that were erased too.
	Forecasts     int
	FirstForecast time.Time
	Instances     []*Instance

	blank   bool           // the entries have no records, so an erase entry must follow
	waiting []waitingEntry // not yet decoded
	// No two instances of a task are within a minute, so a minute holds at most one.
	byMinute map[taskMinute]*Instance
}

type waitingEntry struct {
	sealedlog.Entry
	index int
}

type taskMinute struct {
	task   string
	minute int64
}

// Near returns the instance of the task at a time, or else one within a minute of it.
func (m *Member) Near(task string, at time.Time) *Instance {
	minute := minuteOf(at)
	for _, minute := range [...]int64{minute, minute - 1, minute + 1} {
		if in := m.byMinute[taskMinute{task, minute}]; in != nil && in.At.Sub(at).Abs() < time.Minute {
			return in
		}
	}
	return nil
}

func minuteOf(t time.Time) int64 { return t.Truncate(time.Minute).Unix() / 60 }

// instanceFor returns the instance of a record. A new one is not in the book until keep is called.
func (m *Member) instanceFor(task string, at time.Time, answers []string) (*Instance, error) {
	in := m.Near(task, at)
	switch {
	case in == nil:
		return &Instance{At: at, member: m, task: task, answers: answers}, routine.CheckTime(at)
	case !in.At.Equal(at):
		return nil, invalid.Errorf("the forecast time misses that of an existing instance, %s, by under a minute: use the scheduled time, and not the moment of writing", timeText(in.At))
	}
	return in, protocol.CheckAnswerSets(in.answers, answers)
}

func (m *Member) keep(in *Instance) {
	if len(in.Forecasts) > 0 || len(in.Outcomes) > 0 {
		return
	}
	if m.byMinute == nil {
		m.byMinute = map[taskMinute]*Instance{}
	}
	m.byMinute[taskMinute{in.task, minuteOf(in.At)}] = in
	m.Instances = append(m.Instances, in)
}

// An Instance is one question about a member at one time, with its records.
type Instance struct {
	At        time.Time
	Forecasts []Sealed
	// Outcomes are those of the outcome entries: at most an unresolved and a resolved one.
	Outcomes []*forecast.Outcome
	Voided   bool

	member     *Member
	task       string
	answers    []string
	amendments []amendment
	// afterFirstSeal means that the outcome was entered when the person already had a forecast.
	afterFirstSeal bool
}

// Sealed is a forecast with the index and time of its entry.
type Sealed struct {
	*forecast.Forecast
	Index    int
	SealedAt time.Time
}

type amendment struct {
	outcome *forecast.Outcome
	reason  string
}

// recorded returns the outcome before any amendment, or nil.
func (in *Instance) recorded() *forecast.Outcome {
	if len(in.Outcomes) == 0 {
		return nil
	}
	return in.Outcomes[len(in.Outcomes)-1]
}

// current returns the outcome after all amendments, or nil.
func (in *Instance) current() *forecast.Outcome {
	if !in.Amended() {
		return in.recorded()
	}
	return in.amendments[len(in.amendments)-1].outcome
}

// Amended reports whether the outcome was corrected.
func (in *Instance) Amended() bool { return len(in.amendments) > 0 }

// Resolved reports whether the instance has an answer.
func (in *Instance) Resolved() bool { return in.current() != nil && in.current().Resolved }

// HorizonEnd is only defined for an instance with a forecast.
func (in *Instance) HorizonEnd() time.Time { return in.At.Add(in.Forecasts[0].Horizon) }

// IsHistory reports whether the instance comes before the member's first forecast.
func (in *Instance) IsHistory() bool { return in.At.Before(in.member.FirstForecast) }

// IsLateHistory reports whether it is history that was entered after that forecast was sealed.
func (in *Instance) IsLateHistory() bool { return in.IsHistory() && in.afterFirstSeal }

// ResolvedLate reports whether the outcome is dated over a day after the horizon.
func (in *Instance) ResolvedLate() bool {
	return len(in.Forecasts) > 0 && in.Resolved() && in.recorded().ResolutionTime.Sub(in.HorizonEnd()) > 24*time.Hour
}

// Respelled reports whether the outcome changed the order of the answers or the
// offset of the time. Both affect the baselines and the permutation test.
func (in *Instance) Respelled() bool {
	if len(in.Forecasts) == 0 || !in.Resolved() {
		return false
	}
	_, sealed := in.Forecasts[0].Time.Zone()
	_, resolved := in.recorded().ForecastTime.Zone()
	return sealed != resolved || !slices.Equal(in.Forecasts[0].Answers, in.recorded().Answers)
}

// Corrected returns the outcome as amended, or nil, and whether the instance is scored.
func (in *Instance) Corrected() (outcome *forecast.Outcome, scored bool) {
	return in.current(), !in.Voided
}

// Unedited is [Instance.Corrected] with each choice undone that could have been
// made with hindsight, to help a system or to keep outcomes from the baselines.
func (in *Instance) Unedited() (*forecast.Outcome, bool) {
	if in.recorded() == nil || len(in.Forecasts) == 0 {
		return in.recorded(), !in.IsLateHistory()
	}
	outcome := *in.recorded()
	outcome.Answers = in.Forecasts[0].Answers
	outcome.ForecastTime = in.Forecasts[0].Time
	if in.ResolvedLate() {
		outcome.ResolutionTime = in.HorizonEnd()
	}
	return &outcome, true
}
