package routine

import (
	"cmp"
	"slices"
	"sort"
)

// otherTasks is how many of a person's other tasks a query tells of, and diaryDepth
// how many of their latest outcomes are searched for those.
const otherTasks, diaryDepth = 3, 32

// A Diary holds people's outcomes of every task, for [Query.Elsewhere]. The zero value is empty.
type Diary struct {
	people  []diaryPage
	answers Names[taskAnswer]
}

type taskAnswer struct {
	task  string
	label int32
}

type diaryPage struct {
	entries  []diaryEntry
	unsorted bool
}

type diaryEntry struct {
	resolvedAt, at int64
	answer         int32
}

func (d *Diary) task(e diaryEntry) string { return d.answers.List[e.answer].task }

func (d *Diary) compare(a, b diaryEntry) int {
	return cmp.Or(cmp.Compare(a.resolvedAt, b.resolvedAt), cmp.Compare(a.at, b.at), cmp.Compare(d.task(a), d.task(b)))
}

// Add records an outcome. They can come in any order.
func (d *Diary) Add(task string, in *Instance) {
	page := element(&d.people, in.Person)
	entry := diaryEntry{in.ResolvedAt, in.At, d.answers.ID(taskAnswer{task, in.Answers.IDs[in.Outcome]})}
	if n := len(page.entries); n > 0 && d.compare(entry, page.entries[n-1]) < 0 {
		page.unsorted = true
	}
	page.entries = append(page.entries, entry)
}

// Fill sets Elsewhere to the person's last answers, as known at the query's time,
// to the other tasks that they answered last. They are in order of task.
func (d *Diary) Fill(task string, q *Query) {
	page := element(&d.people, q.Person)
	if page.unsorted {
		slices.SortFunc(page.entries, d.compare)
		page.unsorted = false
	}
	known := sort.Search(len(page.entries), func(i int) bool { return page.entries[i].resolvedAt > q.At })
	latest := make([]diaryEntry, 0, otherTasks)
	for _, e := range slices.Backward(page.entries[max(0, known-diaryDepth):known]) {
		seen := d.task(e) == task || slices.ContainsFunc(latest, func(later diaryEntry) bool { return d.task(later) == d.task(e) })
		if !seen && len(latest) < otherTasks {
			latest = append(latest, e)
		}
	}
	slices.SortFunc(latest, func(a, b diaryEntry) int { return cmp.Compare(d.task(a), d.task(b)) })
	for i, e := range latest {
		q.Elsewhere[i] = e.answer + 1
	}
}
