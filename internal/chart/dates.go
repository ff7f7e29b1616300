package chart

import (
	"math"
	"time"
)

const (
	hour  = 3600
	day   = 24 * hour
	month = 30.436875 * day
)

// Time returns the position of t on an axis of [Dates], which shows UTC.
func Time(t time.Time) float64 { return float64(t.Unix()) + float64(t.Nanosecond())/1e9 }

// A dateStep is a round distance between ticks, in seconds or in months.
type dateStep struct {
	seconds, months int
	// first is the layout of the first label, which places the others.
	first, layout string
}

var dateSteps = func() (steps []dateStep) {
	for _, n := range []int{1, 5, 15, 30} {
		steps = append(steps, dateStep{seconds: n, first: "2 Jan 15:04:05", layout: "15:04:05"})
	}
	for _, n := range []int{1, 5, 15, 30, 60, 180, 360, 720} {
		steps = append(steps, dateStep{seconds: n * 60, first: "2 Jan 15:04", layout: "15:04"})
	}
	for _, n := range []int{1, 2, 4, 7, 14} {
		steps = append(steps, dateStep{seconds: n * day, first: "2 Jan 2006", layout: "2 Jan"})
	}
	for _, n := range []int{1, 2, 3, 4, 6} {
		steps = append(steps, dateStep{months: n, first: "Jan 2006", layout: "Jan"})
	}
	for _, n := range []int{1, 2, 5, 10, 20, 25, 50, 100, 200, 500, 1000, 2000, 5000} {
		steps = append(steps, dateStep{months: n * 12, first: "2006", layout: "2006"})
	}
	return steps
}()

func dateTicks(s span, limit int) []tick {
	for _, step := range dateSteps {
		if (s.high-s.low)/(float64(step.seconds)+float64(step.months)*month) < float64(limit) {
			return step.ticks(s)
		}
	}
	return nil
}

func (d dateStep) ticks(s span) []tick {
	var ticks []tick
	var previous time.Time
	for t := d.atOrBefore(s.low); Time(t) <= s.high; t = d.next(t) {
		if Time(t) < s.low {
			continue
		}
		layout := d.layout
		newDay := d.months == 0 && d.seconds < day && t.Day() != previous.Day()
		if len(ticks) == 0 || newDay || t.Year() != previous.Year() {
			layout = d.first
		}
		ticks, previous = append(ticks, tick{Time(t), t.Format(layout)}), t
	}
	return ticks
}

func (d dateStep) atOrBefore(seconds float64) time.Time {
	if d.months == 0 {
		return time.Unix(int64(math.Floor(seconds/float64(d.seconds)))*int64(d.seconds), 0).UTC()
	}
	t := time.Unix(int64(math.Floor(seconds)), 0).UTC()
	months := int(math.Floor(float64(t.Year()*12+int(t.Month())-1)/float64(d.months))) * d.months
	return time.Date(0, time.Month(months+1), 1, 0, 0, 0, 0, time.UTC)
}

func (d dateStep) next(t time.Time) time.Time {
	return t.AddDate(0, d.months, 0).Add(time.Duration(d.seconds) * time.Second)
}
