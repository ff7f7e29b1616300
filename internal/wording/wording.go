// Package wording writes counts, lists and dates for messages and reports, and keeps
// users' text from acting as anything but text in a terminal, a spreadsheet or a path.
package wording

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// BaselineWords are those by which a model's name shows it to be a baseline.
var BaselineWords = []string{"naive", "baseline", "benchmark"}

// NamesBaseline reports whether a name holds one of the [BaselineWords], in any case.
func NamesBaseline(name string) bool {
	return slices.ContainsFunc(BaselineWords, func(word string) bool { return strings.Contains(strings.ToLower(name), word) })
}

// Int writes n with commas between thousands.
func Int(n int) string {
	s := strconv.Itoa(n)
	for i := len(s) - 3; i > 0 && s[i-1] != '-'; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// Count writes n with its noun, as in "1 case" and "2 cases".
func Count(n int, noun string) string {
	switch {
	case n == 1:
	case noun == "person":
		noun = "people"
	case strings.HasSuffix(noun, "series"):
	case strings.HasSuffix(noun, "s"):
		noun += "es"
	default:
		noun += "s"
	}
	return Int(n) + " " + noun
}

// Join lists items in a sentence. It names at most limit of them, and counts the rest.
func Join(items []string, limit int) string {
	switch n := len(items); {
	case n > limit:
		return strings.Join(items[:limit], ", ") + " and " + Int(n-limit) + " more"
	case n > 1:
		return strings.Join(items[:n-1], ", ") + " and " + items[n-1]
	}
	return strings.Join(items, "")
}

// List is [Join] outside a sentence, or for items that hold commas.
func List(items []string, separator string, limit int) string {
	if n := len(items); n > limit {
		items = append(items[:limit:limit], "and "+Int(n-limit)+" more")
	}
	return strings.Join(items, separator)
}

// Quoted lists users' ids: it quotes the first five, and counts the rest.
func Quoted(ids []string) string {
	const limit = 5
	quoted := make([]string, len(ids))
	for i, id := range ids[:min(len(ids), limit)] {
		quoted[i] = strconv.Quote(id)
	}
	if len(ids) > limit {
		return Join(quoted, limit)
	}
	return strings.Join(quoted, ", ")
}

// Date writes t as ISO 8601 in its own zone, without the time if that is
// midnight. Pass t.UTC() for text that must read back as the same instant.
func Date(t time.Time) string {
	if hour, minute, second := t.Clock(); hour == 0 && minute == 0 && second == 0 && t.Nanosecond() == 0 {
		return t.Format(time.DateOnly)
	}
	return t.Format(time.RFC3339Nano)
}

// YesNo writes a truth value.
func YesNo(yes bool) string {
	if yes {
		return "yes"
	}
	return "no"
}

// ParseZone reads an IANA name or an offset such as +05:30. It refuses "Local", which would make a result depend on the machine.
func ParseZone(name string) (zone *time.Location, ok bool) {
	if t, err := time.Parse("-07:00", name); err == nil {
		_, offset := t.Zone()
		return time.FixedZone(name, offset), true
	}
	zone, err := time.LoadLocation(name)
	return zone, err == nil && name != "" && name != "Local"
}
