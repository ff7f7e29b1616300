package routine

import (
	"encoding/binary"
	"slices"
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

// A Set is a set of answers. Every vector of this package is in the order of
// its labels, so that no figure depends on how a record listed them.
type Set struct {
	// Labels are sorted, and IDs has the catalog's number for each.
	Labels []string
	IDs    []int32
}

// Answers are a set in the order in which a record listed it.
type Answers struct {
	*Set
	ID int32
	// Index[p] is the index in the set of the answer at position p.
	Index []int32
}

// Listed returns the labels in the record's order.
func (a *Answers) Listed() []string {
	listed := make([]string, len(a.Index))
	for position, k := range a.Index {
		listed[position] = a.Labels[k]
	}
	return listed
}

// Position is the inverse of Index.
func (a *Answers) Position(k int32) int { return slices.Index(a.Index, k) }

// Find returns the index of a label that is in the set.
func (s *Set) Find(label string) int32 {
	k, _ := slices.BinarySearch(s.Labels, label)
	return int32(k)
}

// Names numbers values from 0 in order of arrival. The zero value is empty.
type Names[T comparable] struct {
	List []T
	ids  map[T]int32
	last int32
}

// ID returns the number of name, which it adds if it is new.
func (n *Names[T]) ID(name T) int32 {
	// Records mostly repeat a name, or go through the names in the same order again.
	for _, guess := range [...]int32{n.last, n.last + 1} {
		if int(guess) < len(n.List) && n.List[guess] == name {
			n.last = guess
			return guess
		}
	}
	id, known := n.ids[name]
	if !known {
		if n.ids == nil {
			n.ids = map[T]int32{}
		}
		id = int32(len(n.List))
		n.ids[name] = id
		n.List = append(n.List, name)
	}
	n.last = id
	return id
}

// A Catalog interns answer lists, so that equal lists and equal sets are equal
// pointers. The zero value is empty.
type Catalog struct {
	labels Names[string]
	sets   map[string]*Set
	lists  map[string]*Answers
	byID   []*Answers
	key    []byte
}

// ByID returns the answers with the given ID.
func (c *Catalog) ByID(id int32) *Answers { return c.byID[id] }

// Labels returns every label seen.
func (c *Catalog) Labels() []string { return c.labels.List }

// Intern returns the one value that stands for a list of distinct labels.
func (c *Catalog) Intern(listed []string) *Answers {
	if answers := c.lists[string(c.keyOf(listed))]; answers != nil {
		return answers
	}
	if c.lists == nil {
		c.lists, c.sets = map[string]*Answers{}, map[string]*Set{}
	}
	answers := &Answers{Set: c.internSet(listed), ID: int32(len(c.byID)), Index: make([]int32, len(listed))}
	for position, label := range listed {
		answers.Index[position] = answers.Find(label)
	}
	c.lists[string(c.keyOf(listed))], c.byID = answers, append(c.byID, answers)
	return answers
}

func (c *Catalog) internSet(listed []string) *Set {
	labels := slices.Sorted(slices.Values(listed))
	key := string(c.keyOf(labels))
	if c.sets[key] == nil {
		set := &Set{Labels: labels, IDs: make([]int32, len(labels))}
		for k, label := range labels {
			set.IDs[k] = c.labels.ID(label)
		}
		c.sets[key] = set
	}
	return c.sets[key]
}

// keyOf is valid until its next call.
func (c *Catalog) keyOf(labels []string) []byte {
	c.key = c.key[:0]
	for _, label := range labels {
		c.key = append(binary.AppendUvarint(c.key, uint64(len(label))), label...)
	}
	return c.key
}
