package routine

import (
	"encoding/binary"
	"slices"
)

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
		n.ids[name], n.List = id, append(n.List, name)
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
	last   *Answers
}

// ByID returns the answers with the given ID.
func (c *Catalog) ByID(id int32) *Answers { return c.byID[id] }

// Labels returns every label seen.
func (c *Catalog) Labels() []string { return c.labels.List }

// Intern returns the one value that stands for a list of distinct labels.
func (c *Catalog) Intern(listed []string) *Answers {
	if c.last == nil || !c.last.lists(listed) {
		c.last = c.intern(listed)
	}
	return c.last
}

func (a *Answers) lists(labels []string) bool {
	return slices.EqualFunc(a.Index, labels, func(k int32, label string) bool { return a.Labels[k] == label })
}

func (c *Catalog) intern(listed []string) *Answers {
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
