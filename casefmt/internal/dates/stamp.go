// Package dates reads dates, times and durations as people write them, and
// refuses those that could mean two things.
package dates

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/internal/invalid"
)

// A Stamp is a date or a time as it was written.
type Stamp struct {
	// wall is the clock reading, held as if in UTC.
	wall   time.Time
	offset int
	zoned  bool
}

var (
	errNoOffset = invalid.New("the time has no UTC offset",
		"add one, as in 2026-07-01T08:00:00-07:00, or name the zone with Options.Zone")
	errClock = invalid.New("the time of day or its zone cannot be read",
		"write it like 2026-07-01T08:00:00-07:00, with an offset in place of a zone's abbreviation")
	errSkipped  = invalid.New("the clocks skipped this time in the named zone", "correct it, or add its UTC offset")
	errRepeated = invalid.New("this time came twice in the named zone, as the clocks went back", "add its UTC offset")
)

// Instant reads a time that must be exact: with an offset, or else in zone.
func Instant(text string, order Order, zone *time.Location) (time.Time, error) {
	var stamp Stamp
	var err error
	Column([]string{text}, order, func(_ int, s Stamp, e error) bool {
		stamp, err = s, e
		return true
	})
	if err != nil {
		return time.Time{}, err
	}
	return stamp.In(zone)
}

// parseISO reads what programs write: a date, a date and a time, or RFC 3339.
func parseISO(text string) (Stamp, bool) {
	layout := time.RFC3339
	switch len(text) {
	case len(time.DateOnly):
		// Package time reads RFC 3339 faster than any other layout.
		day, err := time.Parse(time.RFC3339, text+"T00:00:00Z")
		return Stamp{wall: day}, err == nil
	case len(time.DateTime):
		layout = time.DateTime
		if text[len(time.DateOnly)] == 'T' {
			layout = "2006-01-02T15:04:05"
		}
	}
	t, err := time.ParseInLocation(layout, text, time.UTC)
	_, offset := t.Zone()
	stamp := Stamp{wall: t.UTC().Add(time.Duration(offset) * time.Second), offset: offset, zoned: layout == time.RFC3339}
	// Package time allows offsets such as +24:00 and +01:60.
	return stamp, err == nil && max(offset, -offset) <= MaxOffset && !strings.HasSuffix(text, ":60")
}

// In returns the stamp's instant in its own offset. One without is read in zone.
func (s Stamp) In(zone *time.Location) (time.Time, error) {
	switch {
	case s.zoned:
		return s.at(s.offset), nil
	case zone == nil:
		return time.Time{}, errNoOffset
	case zone == time.UTC:
		return s.wall, nil
	}
	// Around a change of the clocks, a reading fits neither offset or both.
	_, before := s.wall.AddDate(0, 0, -2).In(zone).Zone()
	_, after := s.wall.AddDate(0, 0, 2).In(zone).Zone()
	fits := func(offset int) bool {
		_, actual := s.at(offset).In(zone).Zone()
		return actual == offset
	}
	switch {
	case before != after && fits(before) && fits(after):
		return time.Time{}, errRepeated
	case fits(before):
		return s.at(before), nil
	case fits(after):
		return s.at(after), nil
	}
	return time.Time{}, errSkipped
}

func (s Stamp) at(offset int) time.Time {
	if offset == 0 {
		return s.wall
	}
	return s.wall.Add(-time.Duration(offset) * time.Second).In(time.FixedZone("", offset))
}

// Day returns the calendar day, at midnight UTC, and whether the stamp says no more than that.
func (s Stamp) Day() (time.Time, bool) {
	return s.wall, s.wall.Equal(s.wall.Truncate(24 * time.Hour))
}

// MaxOffset is the largest UTC offset that is read, in seconds.
const MaxOffset = 18 * 3600

var (
	clockStart = regexp.MustCompile(`(?:t|,? +(?:at +)?)(\d{1,2}:\d\d)`)
	basicISO   = regexp.MustCompile(`^(\d{8})t(\d\d)(\d\d)(\d\d)?`)
	clockForm  = regexp.MustCompile(`^(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d+))?)? *(?:([ap])\.?m\.?)? *(z|utc|gmt)? *(?:([+-])(\d\d?)(?::?(\d\d))?)?$`)
)

// cutClock splits lower-case text into its date and its time of day.
func cutClock(text string) (date, clock string) {
	if m := basicISO.FindStringSubmatch(text); m != nil {
		return m[1], strings.TrimSuffix(m[2]+":"+m[3]+":"+m[4], ":") + text[len(m[0]):]
	}
	if at := clockStart.FindStringSubmatchIndex(text); at != nil {
		return text[:at[0]], text[at[2]:]
	}
	return text, ""
}

// withClock adds a time of day, which may be empty, to a day.
func withClock(day time.Time, clock string) (Stamp, error) {
	if clock == "" {
		return Stamp{wall: day}, nil
	}
	m := clockForm.FindStringSubmatch(clock)
	if m == nil {
		return Stamp{}, errClock
	}
	hour, minute, second := atoi(m[1]), atoi(m[2]), atoi(m[3])
	nanosecond := atoi((m[4] + "000000000")[:9])
	if m[5] != "" {
		if hour < 1 || hour > 12 {
			return Stamp{}, errClock
		}
		hour %= 12
		if m[5] == "p" {
			hour += 12
		}
	}
	since := time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(nanosecond)
	offset := atoi(m[8])*3600 + atoi(m[9])*60
	badClock := since > 24*time.Hour || minute > 59 || second > 59
	badOffset := offset > MaxOffset || atoi(m[9]) > 59
	if badClock || badOffset {
		return Stamp{}, errClock
	}
	if m[7] == "-" {
		offset = -offset
	}
	return Stamp{day.Add(since), offset, m[6] != "" || m[7] != ""}, nil
}

// atoi reads digits that a pattern has matched. An absent group is 0.
func atoi(digits string) int {
	if digits == "" {
		return 0
	}
	n, _ := strconv.Atoi(digits)
	return n
}
