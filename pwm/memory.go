package pwm

import (
	"cmp"
	"context"
	"slices"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/routine"
)

// The bytes that scoring takes for each of these, about.
const (
	instanceBytes, entryBytes, probabilityBytes = 350, 60, 40
	// The baselines keep counts for each person and each of their answers, and their
	// working for each forecast whose outcome is not yet known, and each of its answers.
	personBytes, openBytes, answerBytes = 70_000, 6000, 1000
)

func memoryLimit(format casefmt.Options) int64 {
	return cmp.Or(format.Limits.MemoryBytes, casefmt.DefaultLimits().MemoryBytes)
}

// A timelineBudget stops the reading of a timeline that would take more than a limit to walk and score.
type timelineBudget struct {
	limit, spent int64
	stop         context.CancelCauseFunc
	people       map[string]bool
}

// charge counts a record. Its text is also written with its forecast, or sent to the model.
func (b *timelineBudget) charge(person string, answers int, text string) {
	const recordBytes, listedBytes, textCopies = 600, 150, 4
	b.spent += int64(recordBytes + listedBytes*answers + textCopies*len(text))
	if !b.people[person] {
		b.people[person] = true
		b.spent += int64(personBytes + answerBytes*answers)
	}
	if b.spent > b.limit {
		b.stop(invalid.Limit{Max: b.limit, Field: "MemoryBytes"}.Exceeded(0, "the timeline would take over %d bytes of memory"))
	}
}

// checkMemory refuses records that would take more than the limit to score, along with the other bytes.
func (j *Join) checkMemory(limit, other int64) error {
	answers := int64(len(j.probabilities) / max(1, len(j.entries)))
	records := instanceBytes*int64(len(j.instances)) + entryBytes*int64(len(j.entries)) + probabilityBytes*int64(len(j.probabilities))
	if records+(personBytes+answers*answerBytes)*int64(len(j.people.List))+other <= limit {
		return nil
	}
	return invalid.Limit{Max: limit, Field: "MemoryBytes"}.Exceeded(0,
		"scoring would take over %d bytes of memory, which grows with the records, the people, and the forecasts that await an outcome at once")
}

// checkOpenMemory allows for one task's open forecasts too. Only records from files have a limit.
func (p *panel) checkOpenMemory(instances []routine.Instance) error {
	if p.opts.memoryBytes == 0 {
		return nil
	}
	return p.join.checkMemory(p.opts.memoryBytes, mostOpenBytes(instances))
}

// mostOpenBytes is the peak of what the baselines keep for open forecasts, given one task's instances in time order.
func mostOpenBytes(instances []routine.Instance) (most int64) {
	type closing struct{ at, bytes int64 }
	due := make([]closing, len(instances))
	for i, in := range instances {
		due[i] = closing{in.ResolvedAt, openBytes + answerBytes*int64(len(in.Answers.Index))}
	}
	slices.SortFunc(due, func(a, b closing) int { return cmp.Compare(a.at, b.at) })
	var open int64
	for _, in := range instances {
		for ; due[0].at <= in.At; due = due[1:] {
			open -= due[0].bytes
		}
		open += openBytes + answerBytes*int64(len(in.Answers.Index))
		most = max(most, open)
	}
	return most
}
