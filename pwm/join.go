package pwm

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/routine"
	"github.com/holdout/holdout/pwm/internal/protocol"
)

// A Join matches forecasts with their outcomes as records arrive, in any
// order, and keeps only what scoring needs. The zero value is empty. A refused
// record changes nothing. Calls must not overlap.
type Join struct {
	people, tasks, files routine.Names[string]
	texts                routine.Names[string]
	catalog              routine.Catalog
	systems              routine.Names[SystemID]

	index     instanceIndex
	instances []instance
	entries   []entry
	// probabilities holds each entry's, summing to 1, in the order of its set's labels.
	probabilities []float64
	repeats       int
	synthetic     bool
}

type instanceState uint8

const (
	statePending instanceState = iota
	stateUnresolved
	stateResolved
)

const (
	noEntry = -1
	noTime  = math.MinInt64
)

// An instance is one question about one person at one time. Like an entry it
// holds no pointers, so the collector never scans a million of them.
type instance struct {
	instanceKey
	horizon  time.Duration // 0 without a forecast
	closedAt int64
	closedBy origin
	offset   int32
	answers  int32
	outcome  int32
	text     int32 // of the question, as from textOf
	latest   int32 // the last entry added, or noEntry
	state    instanceState
	history  bool
}

// An entry is one system's forecast of an instance.
type entry struct {
	probabilities int // where they start
	origin        origin
	text          int32 // of the question, as from textOf
	system        int32
	previous      int32 // the instance's entry before this one, or noEntry
}

type origin struct{ file, line int32 }

func (j *Join) originOf(p forecast.Position) origin { return origin{j.files.ID(p.File), int32(p.Line)} }

// AddForecast adds a forecast. It refuses an invalid record, a second and
// different forecast by the same system, and answers or a horizon that differ
// from those of the instance's other records. An exact repeat counts once.
func (j *Join) AddForecast(f forecast.Forecast) error {
	if err := f.Validate(); err != nil {
		return err
	}
	if err := routine.CheckTime(f.Time); err != nil {
		return locatedAt(f.Position, err)
	}
	answers, clock := j.catalog.Intern(f.Answers), routine.ClockOf(f.Time)
	in := j.instanceOf(f.ParticipantID, f.Task, clock, answers)
	text := j.textOf(f.Question)
	refuse := func(other origin, cause error) error {
		if in.latest != noEntry && textsDiffer(text, j.entries[in.latest].text) {
			cause = invalid.Errorf("%w; or, if these are two questions, space them by a second", cause)
		}
		return j.conflict(f.Position, f.Ref(), other, cause)
	}
	if err := j.checkAnswers(in, answers); err != nil {
		return refuse(j.firstOrigin(in), err)
	}
	if in.latest != noEntry && in.horizon != f.Horizon {
		return refuse(j.entries[in.latest].origin, protocol.CheckHorizons(f.Horizon, in.horizon))
	}
	system := j.systems.ID(systemOf(&f))
	start := len(j.probabilities)
	extended := appendInSetOrder(withRoom(j.probabilities, len(f.Probabilities)), f.Probabilities, answers)
	if earlier := j.entryOf(in, system); earlier != nil {
		if textsDiffer(text, earlier.text) {
			return j.conflict(f.Position, f.Ref(), earlier.origin,
				invalid.Errorf("%q forecasts two different questions of one task at the same instant: "+
					"space them by a second, and their outcomes too", j.systems.List[system]))
		}
		if !slices.Equal(extended[start:], j.probabilities[earlier.probabilities:][:len(f.Answers)]) {
			return j.conflict(f.Position, f.Ref(), earlier.origin,
				invalid.Errorf("%q has two different forecasts: a forecast cannot be revised, so keep the one made first", j.systems.List[system]))
		}
		earlier.text = max(earlier.text, text)
		j.repeats++
	} else {
		j.probabilities = extended
		j.entries = append(withRoom(j.entries, 1), entry{start, j.originOf(f.Position), text, system, in.latest})
		in.latest, in.horizon = int32(len(j.entries)-1), f.Horizon
	}
	j.word(in, text)
	if in.state != stateResolved {
		in.offset = min(in.offset, clock.Offset)
	}
	return nil
}

// textOf numbers the texts of questions from 1, and is 0 without one.
func (j *Join) textOf(question string) int32 {
	if question == "" {
		return 0
	}
	return 1 + j.texts.ID(protocol.NormalName(question))
}

func (j *Join) wording(text int32) string {
	if text == 0 {
		return ""
	}
	return j.texts.List[text-1]
}

// word gives an instance the text of a record. Of several it keeps the first in the alphabet, whatever their order.
func (j *Join) word(in *instance, text int32) {
	if text != 0 && (in.text == 0 || j.wording(text) < j.wording(in.text)) {
		in.text = text
	}
}

func textsDiffer(a, b int32) bool { return a != b && a != 0 && b != 0 }

// distinct reports whether two instances are known to be different questions,
// and not one whose records were given different times.
func (j *Join) distinct(first, second int32) bool {
	a, b := &j.instances[first], &j.instances[second]
	if a.latest == noEntry || b.latest == noEntry {
		return a.history && b.history
	}
	for e := a.latest; e != noEntry; e = j.entries[e].previous {
		for f := b.latest; f != noEntry; f = j.entries[f].previous {
			if !textsDiffer(j.entries[e].text, j.entries[f].text) {
				return false
			}
		}
	}
	return true
}

// withRoom doubles a list that cannot take n more elements. Append grows a long
// one by a quarter, and so copies it five times over.
func withRoom[T any](list []T, n int) []T {
	if len(list)+n <= cap(list) {
		return list
	}
	return append(make([]T, 0, 2*len(list)+n), list...)
}

// appendInSetOrder also divides out the sum, taken in that order so that it
// does not depend on how the record listed its answers.
func appendInSetOrder(all, listed []float64, answers *routine.Answers) []float64 {
	all = append(all, listed...)
	added := all[len(all)-len(listed):]
	for position, k := range answers.Index {
		added[k] = listed[position]
	}
	normalise(added)
	return all
}

func normalise(weights []float64) {
	var sum float64
	for _, weight := range weights {
		sum += weight
	}
	for k := range weights {
		weights[k] /= sum
	}
}

// AddOutcome adds an outcome. It refuses an invalid record, a second and
// different outcome, and answers that differ from those of the instance's other
// records. A resolved outcome may follow an unresolved one.
func (j *Join) AddOutcome(o forecast.Outcome) error { return j.addOutcome(&o, false) }

// AddHistory adds an outcome from before a person's study began. The baselines
// learn from it and it shortens the warm-up, like any outcome, but a system
// that did not forecast it loses no coverage.
func (j *Join) AddHistory(o forecast.Outcome) error { return j.addOutcome(&o, true) }

func (j *Join) addOutcome(o *forecast.Outcome, history bool) error {
	if err := o.Validate(); err != nil {
		return err
	}
	if err := routine.CheckTime(o.ForecastTime); err != nil {
		return locatedAt(o.Position, err)
	}
	closedAt := int64(noTime)
	if !o.ResolutionTime.IsZero() {
		if err := routine.CheckTime(o.ResolutionTime); err != nil {
			return locatedAt(o.Position, err)
		}
		closedAt = o.ResolutionTime.UnixNano()
	}
	answers, clock := j.catalog.Intern(o.Answers), routine.ClockOf(o.ForecastTime)
	in := j.instanceOf(o.ParticipantID, o.Task, clock, answers)
	if err := j.checkAnswers(in, answers); err != nil {
		return j.conflict(o.Position, o.Ref(), j.firstOrigin(in), err)
	}
	closed := *in
	closed.state, closed.closedAt, closed.closedBy, closed.history = stateUnresolved, closedAt, j.originOf(o.Position), history
	closed.offset = min(in.offset, clock.Offset)
	if o.Resolved {
		closed.state, closed.offset, closed.answers, closed.outcome = stateResolved, clock.Offset, answers.ID, answers.Find(o.Answer)
	}
	if err := j.merge(in, &closed); err != nil {
		return j.conflict(o.Position, o.Ref(), in.closedBy, err)
	}
	j.word(in, j.textOf(o.Question))
	j.synthetic = j.synthetic || o.ResolutionMethod == protocol.SyntheticMethod
	return nil
}

// merge closes an instance, with a result that is the same whichever of its
// outcomes came first.
func (j *Join) merge(in, closed *instance) error {
	switch {
	case in.state == closed.state:
		if in.state == stateResolved {
			if err := j.checkSameOutcome(in, closed); err != nil {
				return err
			}
		}
		in.closedAt = max(in.closedAt, closed.closedAt)
		in.offset = min(in.offset, closed.offset)
		in.history = in.history && closed.history
		j.repeats++
	case in.state == stateResolved && closed.closedAt > in.closedAt,
		in.state == stateUnresolved && in.closedAt > closed.closedAt:
		return errors.New("the instance is marked unresolved after it was resolved: keep the record that is right")
	case in.state < closed.state:
		*in = *closed
	}
	return nil
}

func (j *Join) checkSameOutcome(a, b *instance) error {
	labels := j.catalog.ByID(a.answers).Labels
	switch {
	case a.outcome != b.outcome:
		return invalid.Errorf("the outcome %q differs from %q: keep the one that is right", labels[b.outcome], labels[a.outcome])
	case a.closedAt != b.closedAt:
		return errors.New("the outcome is given twice with different resolution times: keep the one that is right")
	case a.answers != b.answers:
		return errors.New("the outcome is given twice with its answers in different orders: keep one")
	}
	return nil
}

// instanceOf finds or adds an instance. The first record of one is never refused.
func (j *Join) instanceOf(participant, task string, clock routine.Clock, answers *routine.Answers) *instance {
	key := instanceKey{series{j.people.ID(participant), j.tasks.ID(task)}, clock.At}
	i := j.index.place(key, j.instances)
	if i == len(j.instances) {
		j.instances = append(withRoom(j.instances, 1), instance{instanceKey: key, offset: clock.Offset, answers: answers.ID, latest: noEntry})
	}
	return &j.instances[i]
}

func (j *Join) entryOf(in *instance, system int32) *entry {
	for e := in.latest; e != noEntry; e = j.entries[e].previous {
		if j.entries[e].system == system {
			return &j.entries[e]
		}
	}
	return nil
}

func (j *Join) checkAnswers(in *instance, answers *routine.Answers) error {
	if known := j.catalog.ByID(in.answers); known.Set != answers.Set {
		return protocol.CheckAnswerSets(answers.Listed(), known.Listed())
	}
	return nil
}

// firstOrigin is the place of some record that the instance already has.
func (j *Join) firstOrigin(in *instance) origin {
	if in.state != statePending {
		return in.closedBy
	}
	return j.entries[in.latest].origin
}

// conflict names the places of both records, as far as they are known.
func (j *Join) conflict(here forecast.Position, ref string, other origin, cause error) error {
	earlier := "an earlier record"
	if there := (forecast.Position{File: j.files.List[other.file], Line: int(other.line)}); there != (forecast.Position{}) {
		earlier = there.String()
	}
	return locatedAt(here, invalid.Errorf("the record for %q conflicts with %s: %w", ref, earlier, cause))
}

func locatedAt(position forecast.Position, err error) error {
	if position == (forecast.Position{}) {
		return err
	}
	return invalid.Errorf("%s: %w", position, err)
}

// A series is one person's instances of one task.
type series struct{ person, task int32 }

type instanceKey struct {
	series
	at int64
}

// An instanceIndex finds instances by key. Most files are in time order and
// list their instances alike, and then it needs no table of every instance,
// where each look-up would miss the processor's caches. The zero value is empty.
type instanceIndex struct {
	cursor int
	// newest holds the latest time of each series.
	allSeries routine.Names[series]
	newest    []int64
	// table holds the first len(table) instances.
	table map[instanceKey]int32
}

// place returns the position of key among instances. For a new key that is
// len(instances), where the caller must then add it.
func (x *instanceIndex) place(key instanceKey, instances []instance) int {
	for _, guess := range [...]int{x.cursor + 1, x.cursor, 0} {
		if guess < len(instances) && instances[guess].instanceKey == key {
			x.cursor = guess
			return guess
		}
	}
	x.cursor = len(instances)
	t := x.allSeries.ID(key.series)
	if int(t) == len(x.newest) {
		x.newest = append(x.newest, noTime)
	}
	if key.at > x.newest[t] {
		x.newest[t] = key.at
		return x.cursor
	}
	if x.table == nil {
		x.table = map[instanceKey]int32{}
	}
	for i := len(x.table); i < len(instances); i++ {
		x.table[instances[i].instanceKey] = int32(i)
	}
	if i, known := x.table[key]; known {
		x.cursor = int(i)
	}
	return x.cursor
}
