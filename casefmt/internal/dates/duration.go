package dates

import (
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/internal/invalid"
)

const writeHorizon = "write it like 24h, 1d, 90m, 2w or P1D"

var (
	errDuration = invalid.New("not a duration", writeHorizon)
	errNoUnit   = invalid.New("the duration has no unit", writeHorizon)
	errCalendar = invalid.New("months and years have no fixed length, and a capital M could mean months", writeHorizon)
	errNotAhead = invalid.New("the duration must be above zero and under 290 years", writeHorizon)

	isoDuration = regexp.MustCompile(`^p((?:[\d.,]+[ymwd])*)(?:t((?:[\d.,]+[hms])+))?$`)
	clockTail   = regexp.MustCompile(`(\d+):(\d\d):(\d\d(?:\.\d+)?)$`)
	term        = regexp.MustCompile(`^(\d+(?:\.\d+|,\d\d?)?)[ -]?([a-zµ]*)[ ,]*`)
	capitalM    = regexp.MustCompile(`^[\d.]+ ?M$`)
)

// Duration reads a positive duration. A day is 24 hours.
func Duration(text string) (time.Duration, error) {
	if d, err := time.ParseDuration(text); err == nil && d > 0 {
		return d, nil
	}
	if capitalM.MatchString(text) {
		return 0, errCalendar
	}
	text = strings.ToLower(respell.Replace(text))
	if m := isoDuration.FindStringSubmatch(text); m != nil {
		text = strings.ReplaceAll(m[1], "m", "mo") + m[2]
	}
	text = clockTail.ReplaceAllString(text, "${1}h${2}m${3}s") // as pandas and Python print one
	var total time.Duration
	for text != "" {
		m := term.FindStringSubmatch(text)
		if m == nil {
			return 0, errDuration
		}
		unit, times, err := unitOf(m[2])
		if err != nil {
			return 0, err
		}
		part, err := time.ParseDuration(strings.Replace(m[1], ",", ".", 1) + unit)
		if err != nil || part > (math.MaxInt64-total)/times {
			return 0, errNotAhead
		}
		total += part * times
		text = text[len(m[0]):]
	}
	if total == 0 {
		return 0, errNotAhead
	}
	return total, nil
}

// unitOf returns a unit as a multiple of one that [time.ParseDuration] knows.
func unitOf(name string) (unit string, times time.Duration, err error) {
	switch name {
	case "w", "wk", "wks", "week", "weeks":
		return "h", 7 * 24, nil
	case "d", "day", "days":
		return "h", 24, nil
	case "h", "hr", "hrs", "hour", "hours":
		return "h", 1, nil
	case "m", "min", "mins", "minute", "minutes":
		return "m", 1, nil
	case "s", "sec", "secs", "second", "seconds":
		return "s", 1, nil
	case "ms", "us", "µs", "ns":
		return name, 1, nil
	case "mo", "month", "months", "y", "yr", "year", "years":
		return "", 0, errCalendar
	case "":
		return "", 0, errNoUnit
	}
	return "", 0, errDuration
}

// FormatDuration writes whole hours as 24h and whole minutes as 90m.
func FormatDuration(d time.Duration) string {
	switch {
	case d%time.Hour == 0:
		return strconv.FormatInt(int64(d/time.Hour), 10) + "h"
	case d%time.Minute == 0:
		return strconv.FormatInt(int64(d/time.Minute), 10) + "m"
	}
	return d.String()
}
