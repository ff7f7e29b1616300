package pwm

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/holdout/holdout/internal/invalid"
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

// parseTimeOfDay returns what a clock shows, as the time since midnight.
func parseTimeOfDay(text string) (time.Duration, bool) {
	for _, layout := range []string{"15:04", time.TimeOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return t.Sub(t.Truncate(oneDay)), t.Nanosecond() == 0
		}
	}
	return 0, false
}

func (q ScheduledQuestion) normalized() ScheduledQuestion {
	q.Task, q.At = protocol.NormalName(q.Task), slices.Clone(q.At)
	for i, text := range q.At {
		if at, ok := parseTimeOfDay(protocol.NormalName(text)); ok {
			q.At[i] = strings.TrimSuffix(time.Time{}.Add(at).Format(time.TimeOnly), ":00")
		}
	}
	slices.Sort(q.At)
	return q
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

// An asking is a question at one of its forecast times, in the study's zone.
type asking struct {
	ScheduledQuestion
	index     int // in the schedule
	timeOfDay time.Duration
	time      time.Time
}

// A timetable is a valid study's schedule, with its zone and times of day read.
type timetable struct {
	daily []asking
	zone  *time.Location
	end   time.Time
}

func (s Study) timetable() timetable {
	t := timetable{end: s.End}
	for i, q := range s.Schedule {
		t.zone, _ = s.Settings.location()
		for _, text := range q.At {
			at, _ := parseTimeOfDay(text)
			t.daily = append(t.daily, asking{ScheduledQuestion: q, index: i, timeOfDay: at})
		}
	}
	return t
}

// between lists in order what is asked from one instant until before another, or before the study's end.
func (t timetable) between(from, to time.Time) (all []asking) {
	type instance struct {
		task string
		at   int64
	}
	listed := map[instance]bool{} // a skipped time can fall on another of its task
	to = earliest(to, t.end)
	// The local date is within a day of the date in UTC.
	for date := from.UTC().Truncate(oneDay).Add(-oneDay); t.daily != nil && date.Before(to.Add(oneDay)); date = date.Add(oneDay) {
		for _, q := range t.daily {
			q.time = whenClockShows(date.Add(q.timeOfDay), t.zone)
			if key := (instance{q.Task, q.time.Unix()}); !q.time.Before(from) && q.time.Before(to) && !listed[key] {
				listed[key] = true
				all = append(all, q)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b asking) int { return a.time.Compare(b.time) })
	return all
}

// horizon returns that of the question of a task that is asked at an instant, or 0 if none is.
func (t timetable) horizon(task string, at time.Time) time.Duration {
	for _, q := range t.between(at, at.Add(time.Nanosecond)) {
		if q.Task == task {
			return q.Horizon
		}
	}
	return 0
}

// whenClockShows returns the instant at which a zone's clocks read as wall does in UTC: the first,
// if they do twice, and as if they had not yet changed, if they skip it. [time.Date] leaves that open.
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

// check refuses a forecast that the schedule does not ask for, and such an outcome
// unless it is history. Only writers call it, since a zone's rules can be revised.
func (t timetable) check(m *ledger.Member, c ledger.Content) error {
	isHistory := m.Forecasts == 0 || c.At.Before(m.FirstForecast)
	applies := c.Forecast != nil && c.At.Before(t.end) || c.Outcome != nil && !isHistory && m.At(c.Task, c.At) == nil
	if !applies || t.daily == nil {
		return nil
	}
	switch horizon := t.horizon(c.Task, c.At); {
	case horizon == 0:
		return ledger.Violationf("off_schedule", "the study's schedule does not ask the task %q at %s in %s: use a scheduled time",
			c.Task, c.At.In(t.zone).Format(time.RFC3339Nano), t.zone)
	case c.Forecast != nil && c.Forecast.Horizon != horizon:
		return ledger.Violationf("off_schedule", "the horizon is %s, and the study's schedule has %s: use that",
			protocol.HorizonName(c.Forecast.Horizon), protocol.HorizonName(horizon))
	}
	return nil
}

// scheduledFor lists what the schedule has asked of a member by now, from their first forecast on.
func (l *Ledger) scheduledFor(m *ledger.Member, now time.Time) []asking {
	if m.Erased || m.Forecasts == 0 {
		return nil
	}
	return l.schedule.between(m.FirstForecast, earliest(now, l.book.EndFor(m.FirstForecast)))
}

func (q asking) isUnasked(m *ledger.Member) bool {
	in := m.At(q.Task, q.time)
	return in == nil || len(in.Forecasts) == 0 && !in.Resolved() && !in.Voided
}

// missed counts the unasked questions of every task whose deadline to seal has passed.
func (l *Ledger) missed(now time.Time) (count int) {
	for _, m := range l.book.Members {
		count += countIf(l.scheduledFor(m, now), func(q asking) bool { return now.Sub(q.time) > q.SealWithin() && q.isUnasked(m) })
	}
	return count
}
