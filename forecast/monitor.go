package forecast

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/monitorstate"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/stats"
)

// maxSpans bounds the memory of which periods were counted.
const maxSpans = 64

// A Monitor runs challengers beside a champion, a period at a time, with a
// [stats.Monitor] for each. Its status may be looked at as often as you like:
// the risk of ever naming a false winner stays near Alpha.
//
// Save it with encoding/json. To resume, call [NewMonitor] with the same
// arguments and unmarshal into the result. It is not safe for concurrent use.
type Monitor[P, Y any] struct {
	scorer Scorer[P, Y]
	state  monitorState
}

type (
	monitorState monitorstate.Contest[challenger]
	challenger   monitorstate.Challenger[stats.Monitor]
)

// update leaves c as it was if it fails.
func (c *challenger) update(period time.Time, gain float64) error {
	if err := c.Monitor.Update(gain); err != nil {
		return fmt.Errorf("challenger %q: %w", c.Name, err)
	}
	if c.DecidedAt.IsZero() && c.Monitor.Result().Winner != "" {
		c.DecidedAt = period
	}
	return nil
}

// wasCounted reports whether the period is one of those remembered.
func (s *monitorState) wasCounted(period time.Time) bool {
	return slices.ContainsFunc(s.Counted, func(span monitorstate.Span) bool {
		inside := !period.Before(span.From) && period.Before(span.To)
		onStep := span.Step > 0 && period.Sub(span.From)%span.Step == 0
		return period.Equal(span.To) || inside && onStep
	})
}

// NewMonitor returns a monitor that has seen nothing. The challengers share
// opts.Alpha, so opts.Challengers may be left 0. A step of the options is a period.
func NewMonitor[P, Y any](scorer Scorer[P, Y], champion string, challengers []string, opts stats.MonitorOptions) (*Monitor[P, Y], error) {
	if scorer == nil {
		return nil, errNoScorer
	}
	names := append([]string{champion}, challengers...)
	name, repeated := firstRepeat(names)
	switch {
	case len(challengers) == 0:
		return nil, invalid.Errorf("there is no challenger: name at least one")
	case repeated:
		return nil, invalid.Errorf("two models are named %q: give each its own name", name)
	case slices.Contains(names, "") || !utf8.ValidString(strings.Join(names, " ")+" "+scorer.Name()):
		return nil, invalid.Errorf("the models are %q and the scorer is %q: give each a name in UTF-8", names, scorer.Name())
	case opts.Challengers > 0 && opts.Challengers < len(challengers):
		return nil, invalid.Errorf("MonitorOptions.Challengers is %d, but %d are named: leave it 0", opts.Challengers, len(challengers))
	}
	contenders, err := newChallengers(challengers, opts)
	if err != nil {
		return nil, err
	}
	return &Monitor[P, Y]{scorer, monitorState{Loss: scorer.Name(), Champion: champion, Challengers: contenders}}, nil
}

// newChallengers returns them in order of name.
func newChallengers(names []string, opts stats.MonitorOptions) ([]challenger, error) {
	opts.Challengers = cmp.Or(opts.Challengers, len(names))
	monitor, err := stats.NewMonitor(opts)
	if err != nil {
		return nil, err
	}
	challengers := make([]challenger, len(names))
	for i, name := range slices.Sorted(slices.Values(names)) {
		challengers[i] = challenger{Name: name, Monitor: *monitor}
	}
	return challengers, nil
}

// Observe takes all the outcomes of one period, and under each model's name its
// forecast of each. The period is one step, and weighs by its number of outcomes,
// the first period as 1. With a Bound all weigh 1, so that it bounds their means.
// Periods come in order. If forecasts overlap, a period is an origin, and is
// observed once all its outcomes are in. An outcome of NaN is passed over, with its forecasts.
//
// It reports whether the period was counted: one without outcomes is not, nor is
// one that was counted before. Any other period that is not after the latest is
// an error, and so is the latest with other losses. The monitor remembers its
// last 64 runs of evenly spaced periods, and refuses what it can no longer tell.
// An error leaves the monitor as it was.
func (m *Monitor[P, Y]) Observe(period time.Time, observed []Y, forecasts map[string][]P) (counted bool, err error) {
	if m.scorer == nil {
		return false, errNoMonitor
	}
	if period.IsZero() || period.Year() < 0 || period.Year() > 9999 {
		return false, invalid.Errorf("the period is %v: give its date, or Step(n) for step n", period)
	}
	counted, err = m.count(period, observed, forecasts)
	if err != nil {
		return false, fmt.Errorf("period %s: %w", periodName(period), err)
	}
	return counted, nil
}

func (m *Monitor[P, Y]) count(period time.Time, observed []Y, forecasts map[string][]P) (isNew bool, err error) {
	var means []float64
	known := whereKnown(observed, observed)
	for _, name := range m.state.models() {
		own := forecasts[name]
		if len(own) != len(observed) && len(own)+len(known) > 0 {
			return false, invalid.Errorf("model %q: %d forecasts for %d observations: give one for each", name, len(own), len(observed))
		}
		losses, err := Losses(m.scorer, whereKnown(own, observed), known)
		if err != nil {
			return false, fmt.Errorf("model %q: %w", name, err)
		}
		if k := slices.IndexFunc(losses, func(loss float64) bool { return !isFinite(loss) }); k >= 0 {
			return false, invalid.Errorf("model %q: the loss at index %d is %v: "+
				"use a score that stays finite, such as a log score with a floor", name, k, losses[k])
		}
		means = append(means, mean(losses))
	}
	switch {
	case len(known) == 0:
		return false, nil
	case len(m.state.Counted) > 0 && !period.After(m.state.last()):
		return false, m.state.checkRepeat(period, means)
	}
	return true, m.state.add(period, means, len(known))
}

// whereKnown leaves out the values whose outcome is NaN.
func whereKnown[T, Y any](values []T, observed []Y) (known []T) {
	for i, value := range values {
		if y, isNumber := any(observed[i]).(float64); !isNumber || !math.IsNaN(y) {
			known = append(known, value)
		}
	}
	return known
}

var errNoMonitor = invalid.Errorf("the monitor has no scorer: make it with NewMonitor")

// periodName writes a period in the first day of the Unix epoch as the [Step] that it must be.
func periodName(period time.Time) string {
	var t Table
	if n := period.Unix(); n != 0 && max(n, -n) < secondsPerDay {
		t.Steps = SharedSteps
	}
	return t.timeName(period)
}

// models lists the champion first.
func (s *monitorState) models() []string {
	return append([]string{s.Champion}, each(s.Challengers, func(c challenger) string { return c.Name })...)
}

func (s *monitorState) last() time.Time {
	if len(s.Counted) == 0 {
		return time.Time{}
	}
	return s.Counted[len(s.Counted)-1].To
}

// checkRepeat returns nil if a period that is not new was counted before.
func (s *monitorState) checkRepeat(period time.Time, losses []float64) error {
	// The same outcomes in another order round differently.
	same := func(a, b float64) bool { return math.Abs(a-b) <= 1e-9*math.Abs(a) }
	switch last := s.last(); {
	case period.Equal(last) && !slices.EqualFunc(losses, s.LastLosses, same):
		return invalid.Errorf("it was counted with other losses, which stand: deliver each period whole, once its outcomes are final")
	case s.wasCounted(period):
		return nil
	case period.Before(s.Counted[0].From) && !period.Before(s.First):
		return invalid.Errorf("it is too old to tell whether it was counted: resume after %s, which is MonitorStatus.Last", periodName(last))
	default:
		return invalid.Errorf("it is out of order, as %s was counted without it: leave it out, and deliver periods in time order", periodName(last))
	}
}

func (s *monitorState) add(period time.Time, losses []float64, outcomes int) error {
	updated, unit := slices.Clone(s.Challengers), cmp.Or(s.Unit, outcomes)
	weight := float64(outcomes) / float64(unit)
	if updated[0].Monitor.Result().Options.Bound > 0 {
		weight = 1
	}
	for i := range updated {
		if err := updated[i].update(period, weight*(losses[0]-losses[i+1])); err != nil {
			return err
		}
	}
	s.Challengers, s.LastLosses, s.Unit = updated, losses, unit
	if len(s.Counted) == 0 {
		s.First = period
	} else if latest := &s.Counted[len(s.Counted)-1]; latest.Step == 0 || latest.Step == period.Sub(latest.To) {
		latest.To, latest.Step = period, period.Sub(latest.To)
		return nil
	}
	s.Counted = append(s.Counted[max(0, len(s.Counted)+1-maxSpans):], monitorstate.Span{From: period, To: period})
	return nil
}

// MarshalJSON writes the whole state, with a format version and a checksum.
// Its size does not grow beyond a few kilobytes a challenger.
func (m Monitor[P, Y]) MarshalJSON() ([]byte, error) {
	return monitorstate.Marshal(monitorstate.Contest[challenger](m.state))
}

// UnmarshalJSON resumes from a saved state. It refuses one that is damaged, newer,
// or of other models, another loss or other options, and then changes nothing.
func (m *Monitor[P, Y]) UnmarshalJSON(data []byte) error {
	if m.scorer == nil {
		return errNoMonitor
	}
	saved, err := monitorstate.Unmarshal[monitorstate.StoredContest](data)
	if err != nil {
		return err
	}
	if len(saved.Challengers) == 0 {
		return monitorstate.Damaged("it has no challengers")
	}
	// A stats.Monitor takes its stored form only as JSON.
	checked, err := json.Marshal(saved)
	if err != nil {
		return err
	}
	var loaded monitorState
	if err := json.Unmarshal(checked, &loaded); err != nil {
		return err
	}
	if was, is := loaded.settings(), m.state.settings(); was != is {
		return invalid.Errorf("the saved monitor has %s, but this one has %s: "+
			"pass NewMonitor the same arguments, or start afresh on new periods", was, is)
	}
	m.state = loaded
	return nil
}

func (s *monitorState) settings() string {
	o := s.Challengers[0].Monitor.Result().Options
	return fmt.Sprintf("the models %q under %q (Alpha %v, Horizon %d, End %d, Bound %v, Challengers %d, Patience %d)",
		s.models(), s.Loss, o.Alpha, o.Horizon, o.End, o.Bound, o.Challengers, o.Patience)
}

// A MonitorStatus is where a [Monitor] stands.
type MonitorStatus struct {
	// Summary says so in a sentence.
	Summary string `json:"summary"`
	// Promote is the challenger to switch to, or empty. Of those that were shown to
	// beat the champion and still lead it, it has the largest mean gain. It was
	// not tested against the other challengers.
	Promote  string `json:"promote"`
	Champion string `json:"champion"`
	Loss     string `json:"loss"`
	// Periods is the number counted, and Last the latest of them.
	Periods int       `json:"periods"`
	Last    time.Time `json:"last,omitzero"`
	// Challengers are in order of name.
	Challengers []ChallengerStatus `json:"challengers"`
}

// A ChallengerStatus is where one challenger stands against the champion.
type ChallengerStatus struct {
	Name string `json:"name"`
	// DecidedAt is the period in which Result.Winner was named, or zero.
	DecidedAt time.Time           `json:"decided_at,omitzero"`
	Result    stats.MonitorResult `json:"result"`
}

// Status returns where the monitor stands. Looking changes nothing.
func (m *Monitor[P, Y]) Status() MonitorStatus {
	return newMonitorStatus(m.state.Champion, m.state.Loss, each(m.state.Challengers, challenger.status), m.state.last())
}

func (c challenger) status() ChallengerStatus {
	return ChallengerStatus{Name: c.Name, DecidedAt: c.DecidedAt, Result: c.Monitor.Result()}
}

func newMonitorStatus(champion, loss string, challengers []ChallengerStatus, last time.Time) MonitorStatus {
	s := MonitorStatus{Champion: champion, Loss: loss, Last: last, Challengers: challengers}
	var gain float64
	for _, c := range challengers {
		r := c.Result
		s.Periods = max(s.Periods, r.N)
		if r.Winner == stats.Challenger && r.Mean > gain {
			s.Promote, gain = c.Name, r.Mean
		}
	}
	s.Summary = s.sentence()
	return s
}

func (s MonitorStatus) sentence() string {
	if s.Periods == 0 {
		return "No period has been counted yet."
	}
	var better, worse, open, reasons []string
	ended := false
	for _, c := range s.Challengers {
		r := c.Result
		ended = r.N == r.Options.End
		verdict := "decided at " + periodName(c.DecidedAt)
		if len(r.Warnings) > 0 {
			verdict += ", but the lead has since changed sides"
		}
		switch r.Winner {
		case stats.Challenger:
			better = append(better, fmt.Sprintf("%s beat %s (%s)", c.Name, s.Champion, verdict))
		case stats.Champion:
			worse = append(worse, fmt.Sprintf("%s (%s)", c.Name, verdict))
		default:
			open, reasons = append(open, c.Name), append(reasons, "")
			if len(r.Warnings) > 0 {
				reasons[len(open)-1] = ", as " + r.Warnings[0].Message
			}
		}
	}
	var clauses []string
	if len(better) > 0 {
		clauses = append(clauses, wording.List(better, "; ", 5))
	}
	if len(worse) > 0 {
		clauses = append(clauses, fmt.Sprintf("%s beat %s", s.Champion, wording.Join(worse, 5)))
	}
	if len(open) > 0 {
		clause := fmt.Sprintf("there is no verdict yet on %s against %s", wording.Join(open, 5), s.Champion)
		if ended {
			clause = fmt.Sprintf("the end came with no verdict on %s against %s", wording.Join(open, 5), s.Champion)
		}
		if len(slices.Compact(reasons)) == 1 {
			clause += reasons[0]
		}
		clauses = append(clauses, clause)
	}
	return fmt.Sprintf("After %s, %s.", wording.Count(s.Periods, "period"), strings.Join(clauses, "; "))
}
