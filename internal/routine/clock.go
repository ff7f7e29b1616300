package routine

import (
	"time"

	"github.com/holdout/holdout/internal/invalid"
)

const day = int64(24 * time.Hour)

// Within these years, the nanoseconds between any two instants fit an int64.
var (
	earliest = time.Date(1900, 1, 1, 0, 0, 0, 0, time.UTC)
	latest   = time.Date(2190, 1, 1, 0, 0, 0, 0, time.UTC)
)

// CheckTime refuses a time that a [Clock] cannot hold.
func CheckTime(t time.Time) error {
	if t.Before(earliest) || !t.Before(latest) {
		return invalid.Errorf("the time %s is outside the years %d to %d: check its year", t.Format(time.RFC3339), earliest.Year(), latest.Year()-1)
	}
	return nil
}

// A Clock is an instant with the offset in which its day and hour are read.
type Clock struct {
	// At is in Unix nanoseconds, and Offset in seconds east of UTC.
	At     int64
	Offset int32
}

// ClockOf returns the clock of a time that passed [CheckTime].
func ClockOf(t time.Time) Clock {
	_, offset := t.Zone()
	return Clock{t.UnixNano(), int32(offset)}
}

// Time is the inverse of [ClockOf].
func (c Clock) Time() time.Time { return time.Unix(0, c.At).In(time.FixedZone("", int(c.Offset))) }

// Day counts local days from Monday, 25 December 1899, so it is never negative
// and Day % 7 is the weekday.
func (c Clock) Day() int32 { return int32(c.sinceDayZero() / day) }

// Bucket is the part of the local day, for parts of the given number of hours.
func (c Clock) Bucket(hours int) int { return int(c.sinceDayZero()%day/int64(time.Hour)) / hours }

const unixDayZero = -25574

func (c Clock) sinceDayZero() int64 {
	return max(0, c.At+int64(c.Offset)*int64(time.Second)-unixDayZero*day)
}

// Date returns the date of a [Clock.Day], as midnight UTC.
func Date(number int32) time.Time { return time.Unix(0, (int64(number)+unixDayZero)*day).UTC() }
