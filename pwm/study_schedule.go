package pwm

import (
	"slices"
	"time"
	"unicode/utf8"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/routine"
	"github.com/holdout/holdout/pwm/internal/ledger"
	"github.com/holdout/holdout/pwm/internal/protocol"
)

// A ScheduledQuestion is asked of everyone each day, from their first forecast
// until their part ends. Its text and answers are not frozen.
type ScheduledQuestion struct {
	Task string
	// At has times of day in the study's zone, such as "08:00". Two questions of
	// one task need different times, for which "08:00:01" will do.
	At      []string
	Horizon time.Duration
}

// SealWithin returns how long after its time a forecast of the question can be sealed.
func (q ScheduledQuestion) SealWithin() time.Duration { return ledger.SealWithin(q.Horizon) }

const hourAndMinute = "15:04"

// parseTimeOfDay returns what a clock shows, as the time since midnight.
func parseTimeOfDay(text string) (time.Duration, bool) {
	for _, layout := range []string{hourAndMinute, time.TimeOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.Sub(t.Truncate(oneDay)), t.Nanosecond() == 0
		}
	}
	return 0, false
}

func (q ScheduledQuestion) normalized() ScheduledQuestion {
	q.Task, q.At = protocol.NormalName(q.Task), slices.Clone(q.At)
	for i, text := range q.At {
		if at, ok := parseTimeOfDay(protocol.NormalName(text)); ok && at%time.Minute == 0 {
			q.At[i] = time.Time{}.Add(at).Format(hourAndMinute)
		} else if ok {
			q.At[i] = time.Time{}.Add(at).Format(time.TimeOnly)
		}
	}
	slices.Sort(q.At)
	return q
}

func (q ScheduledQuestion) equal(other ScheduledQuestion) bool {
	return q.Task == other.Task && q.Horizon == other.Horizon && slices.Equal(q.At, other.At)
}

func (s Study) validateSchedule() error {
	if len(s.Schedule) == 0 {
		return nil
	}
	if s.End.IsZero() || s.Settings.Zone == "" {
		return invalid.Errorf("a study with a schedule needs an end and a zone: set End, and Settings.Zone, starting from pwm.DefaultSettings")
	}
	times := map[string][]string{} // by task
	for i, q := range s.Schedule {
		if q.Task == "" || !utf8.ValidString(q.Task) || len(q.At) == 0 || q.Horizon <= 0 {
			return invalid.Errorf("question %d of the schedule is incomplete: give its task, its times of day and a horizon above 0", i+1)
		}
		for _, at := range q.At {
			if _, ok := parseTimeOfDay(at); !ok {
				return invalid.Errorf("question %d of the schedule is asked at %q: write a time of day from 00:00 to 23:59", i+1, at)
			}
			if slices.Contains(times[q.Task], at) {
				return invalid.Errorf("the schedule asks the task %q twice at %s: space its questions by a second", q.Task, at)
			}
			times[q.Task] = append(times[q.Task], at)
		}
	}
	for _, task := range s.PrimaryTasks {
		if times[task] == nil {
			return invalid.Errorf("the schedule never asks the primary task %q: check its spelling, or add a question", task)
		}
	}
	return nil
}

// A ScheduledTime is one asking of a question.
type ScheduledTime struct {
	// Question is an index in [Study.Schedule].
	Question int
	// Time is the forecast time, in the study's zone.
	Time time.Time
}

// Scheduled lists in order what the schedule asks from one instant until before
// another, or before the study's end. A time of day that the clock shows twice is
// asked the first time. One that it skips is asked as if it had not yet changed.
func (s Study) Scheduled(from, to time.Time) ([]ScheduledTime, error) {
	s = s.normalized()
	if err := s.validate(); err != nil {
		return nil, err
	}
	if err := routine.CheckTime(from); err != nil {
		return nil, err
	}
	return s.timetable().between(from, to), nil
}

// A timetable is a valid study's schedule, with its zone and times of day read.
type timetable struct {
	questions []ScheduledQuestion
	times     [][]time.Duration // by question
	zone      *time.Location
	end       time.Time
}

func (s Study) timetable() timetable {
	t := timetable{questions: s.Schedule, times: make([][]time.Duration, len(s.Schedule)), end: s.End}
	for i, q := range s.Schedule {
		for _, text := range q.At {
			at, _ := parseTimeOfDay(text)
			t.times[i] = append(t.times[i], at)
		}
	}
	if len(s.Schedule) > 0 {
		t.zone, _ = s.Settings.location()
	}
	return t
}

func (t timetable) between(from, to time.Time) []ScheduledTime {
	if len(t.questions) == 0 {
		return nil
	}
	if to.After(t.end) {
		to = t.end
	}
	type instance struct {
		task string
		at   int64
	}
	var all []ScheduledTime
	listed := map[instance]bool{} // a skipped time can fall on another of its task
	// The local date is within a day of the date in UTC.
	for date := from.UTC().Truncate(oneDay).Add(-oneDay); date.Before(to.Add(oneDay)); date = date.Add(oneDay) {
		for i, q := range t.questions {
			for _, timeOfDay := range t.times[i] {
				at := whenClockShows(date.Add(timeOfDay), t.zone)
				if key := (instance{q.Task, at.Unix()}); !at.Before(from) && at.Before(to) && !listed[key] {
					listed[key] = true
					all = append(all, ScheduledTime{Question: i, Time: at})
				}
			}
		}
	}
	slices.SortStableFunc(all, func(a, b ScheduledTime) int { return a.Time.Compare(b.Time) })
	return all
}

// whenClockShows returns the instant at which a zone's clocks read as wall does
// in UTC. [time.Date] leaves open which it picks around a change of the clock.
func whenClockShows(wall time.Time, zone *time.Location) time.Time {
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offsetAt(wall.Add(-oneDay)), offsetAt(wall.Add(oneDay))
	if offsetAt(wall.Add(-before)) != before && offsetAt(wall.Add(-after)) == after {
		return wall.Add(-after).In(zone)
	}
	return wall.Add(-before).In(zone)
}

// question returns the question of a task that is asked at an instant.
func (t timetable) question(task string, at time.Time) (ScheduledQuestion, bool) {
	for _, asked := range t.between(at, at.Add(time.Nanosecond)) {
		if q := t.questions[asked.Question]; q.Task == task {
			return q, true
		}
	}
	return ScheduledQuestion{}, false
}

// check refuses a forecast that the schedule does not ask for, and such an outcome
// unless it is history. Only writers call it, since a zone's rules can be revised.
func (t timetable) check(m *ledger.Member, e ledger.Entry) error {
	const unscheduled = "the study's schedule does not ask the task %q at %s in %s: use a scheduled time"
	if len(t.questions) == 0 {
		return nil
	}
	if f := e.Forecast; f != nil && f.Time.Before(t.end) {
		q, asked := t.question(f.Task, f.Time)
		if !asked {
			return ledger.Violationf("off_schedule", unscheduled, f.Task, f.Time.In(t.zone).Format(time.RFC3339Nano), t.zone)
		}
		if q.Horizon != f.Horizon {
			return ledger.Violationf("off_schedule", "the horizon is %s, and the study's schedule has %s: use that",
				protocol.HorizonName(f.Horizon), protocol.HorizonName(q.Horizon))
		}
	}
	if o := e.Outcome; o != nil && m.At(o.Task, o.ForecastTime) == nil {
		isHistory := m.Forecasts == 0 || o.ForecastTime.Before(m.FirstForecast)
		if _, asked := t.question(o.Task, o.ForecastTime); !asked && !isHistory {
			return ledger.Violationf("off_schedule", unscheduled, o.Task, o.ForecastTime.In(t.zone).Format(time.RFC3339Nano), t.zone)
		}
	}
	return nil
}

// countScheduled counts what the schedule has asked of a member by their ledger's time.
func (s *StudySummary) countScheduled(m *ledger.Member, study Study, t timetable, now time.Time) {
	if m.Erased || m.Forecasts == 0 {
		return
	}
	for _, asked := range t.between(m.FirstForecast, earliest(now, study.endFor(m.FirstForecast))) {
		if task := t.questions[asked.Question].Task; study.isPrimary(task) {
			s.Scheduled++
			s.Unasked += oneIf(isUnasked(m.At(task, asked.Time)))
		}
	}
}

func isUnasked(in *ledger.Instance) bool {
	return in == nil || len(in.Forecasts) == 0 && !in.Resolved() && !in.Voided
}

// missed counts the unasked questions of every task whose deadline to seal has passed,
// from each person's first forecast on.
func (t timetable) missed(book *ledger.Book, now time.Time) (count int) {
	for _, m := range book.Members {
		if m.Erased || m.Forecasts == 0 {
			continue
		}
		for _, asked := range t.between(m.FirstForecast, earliest(now, book.EndFor(m.FirstForecast))) {
			q := t.questions[asked.Question]
			count += oneIf(now.Sub(asked.Time) > q.SealWithin() && isUnasked(m.At(q.Task, asked.Time)))
		}
	}
	return count
}
