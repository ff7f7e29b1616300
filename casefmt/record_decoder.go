package casefmt

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/casefmt/internal/dates"
	"github.com/holdout/holdout/casefmt/internal/jsonscan"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
)

const (
	pwmVersion = "PWM-0.1"
	// ownFormatVersion is the format_version of question and evidence records, which are holdout's own.
	ownFormatVersion = 1
)

// A recordKind says how one kind of record is read.
type recordKind[T any] struct {
	name   string
	fields fieldSet
	// foreign fields show that a record is of another kind.
	foreign fieldSet
	read    func(*decoder) T
}

// A decoder reads one record at a time. It is not for concurrent use.
type decoder struct {
	*settings
	scanner jsonscan.Scanner
	caches

	at     forecast.Position
	values [fieldCount]jsonscan.Value
	// problems and counts are those of the record being read.
	problems []Problem
	counts   warningCounts

	// floats is what is left of the memory for probabilities.
	floats []float64
}

// caches are all nil in a decoder of a single record.
type caches struct {
	keys      *cache[field]
	texts     [fieldCount]*cache[string]
	instants  [fieldCount]*cache[time.Time]
	durations *cache[time.Duration]
	answerSet *cache[*answerList]
}

func (s *settings) newStreamDecoder() *decoder {
	d := &decoder{settings: s}
	for f := range fieldCount {
		d.texts[f], d.instants[f] = new(cache[string]), new(cache[time.Time])
	}
	d.keys, d.durations, d.answerSet = new(cache[field]), new(cache[time.Duration]), new(cache[*answerList])
	return d
}

// warningCounts count the records and files that each warning applies to.
type warningCounts struct{ unknownFields, noVersion, noTier, emptyFiles int }

func (o *warningCounts) add(more warningCounts) {
	o.unknownFields += more.unknownFields
	o.noVersion += more.noVersion
	o.noTier += more.noTier
}

// decode reads an object. The record is good only if d.problems is then empty.
func (k *recordKind[T]) decode(d *decoder, object []jsonscan.Member, at forecast.Position) (record T) {
	d.at, d.problems, d.counts = at, nil, warningCounts{}
	present := d.split(object)
	if present&^k.fields != 0 {
		d.counts.unknownFields = 1
	}
	if present&k.fields == 0 || present&k.foreign != 0 && present&k.fields&^commonFields == 0 {
		d.fail("", "", wrongKind(k.name, present))
		return record
	}
	if d.checkVersion(); d.problems != nil {
		return record
	}
	return k.read(d)
}

var commonFields = setOf(participantID, task, question, answerSpace, evidenceTier, protocolVersion, formatVersion)

func wrongKind(wanted string, present fieldSet) error {
	switch {
	case present.has(forecastRef):
		return invalid.New("this is an outcome record, where "+wanted+" records are wanted", "check which file is which")
	case present.has(forecastTime):
		return invalid.New("this is a forecast or question record, where "+wanted+" records are wanted", "check which file is which")
	}
	return invalid.New("the object is no "+wanted+" record", "write one object for each record, or an array of them, with nothing wrapped around")
}

// split stores an object's values by field, and returns which are present.
// An unknown key counts as fieldCount.
func (d *decoder) split(object []jsonscan.Member) (present fieldSet) {
	clear(d.values[:])
	unknown := map[string]bool{}
	for _, member := range object {
		key := member.Name
		f, _ := d.keys.get(key, fieldNamed)
		repeated := present.has(f)
		if f < fieldCount {
			d.values[f] = member.Value
		} else if repeated = unknown[string(key.Text())]; !repeated {
			unknown[string(key.Text())] = true
		}
		if repeated {
			d.fail(string(key.Text()), "", errDuplicateKey)
		}
		present |= 1 << f
	}
	return present
}

func (d *decoder) checkVersion() {
	if version := d.optional(protocolVersion); version == "" {
		d.counts.noVersion = 1
	} else if !strings.EqualFold(version, pwmVersion) {
		d.refuse(protocolVersion, invalid.New("this release reads only the protocol version "+pwmVersion, "correct the version, or upgrade holdout"))
	}
}

func (d *decoder) checkFormatVersion() {
	if version := d.optional(formatVersion); version != "" && version != strconv.Itoa(ownFormatVersion) {
		d.refuse(formatVersion, invalid.New(fmt.Sprintf("this release reads only format version %d", ownFormatVersion), "upgrade holdout"))
	}
}

func (d *decoder) fail(name, value string, err error) {
	if len(d.problems) <= d.maxProblems {
		d.problems = append(d.problems, newProblem(d.at, name, value, err))
	}
}

// refuse records err, if there is one, as a problem with a field.
func (d *decoder) refuse(f field, err error) {
	if err != nil {
		d.fail(f.String(), string(d.values[f].Text()), err)
	}
}

var errNoField = invalid.New("the field is missing or null", "add it")

// has reports whether a required field is there, and refuses the record if not.
func (d *decoder) has(f field) bool {
	if d.values[f].IsNull() {
		d.fail(f.String(), "", errNoField)
		return false
	}
	return true
}

func (d *decoder) optional(f field) string {
	text, err := d.texts[f].get(d.values[f], labelText)
	d.refuse(f, err)
	return text
}

func (d *decoder) required(f field) string {
	before := len(d.problems)
	text := d.optional(f)
	if text == "" && len(d.problems) == before && d.has(f) {
		d.refuse(f, errNoValue)
	}
	return text
}

func (d *decoder) instant(f field) time.Time {
	if !d.has(f) {
		return time.Time{}
	}
	t, err := d.instants[f].get(d.values[f], func(value jsonscan.Value) (time.Time, error) {
		text, err := labelText(value)
		if err != nil {
			return time.Time{}, err
		}
		return dates.Instant(text, d.order, d.zone)
	})
	d.refuse(f, err)
	return t
}

func (d *decoder) duration(f field) time.Duration {
	if !d.has(f) {
		return 0
	}
	duration, err := d.durations.get(d.values[f], func(value jsonscan.Value) (time.Duration, error) {
		text, err := labelText(value)
		if err != nil {
			return 0, err
		}
		return dates.Duration(text)
	})
	d.refuse(f, err)
	return duration
}

// A field is a key of one of the four kinds of PWM record.
type field uint8

const (
	participantID field = iota
	forecastTime
	horizon
	task
	question
	answerSpace
	probabilities
	model
	evidenceTier
	protocolVersion
	forecastRef
	resolutionTime
	resolved
	outcome
	resolutionMethod
	adjudication
	evidenceTime
	evidenceKind
	content
	formatVersion
	fieldCount
)

var fieldNames = [fieldCount]string{
	"participant_id", "forecast_time", "horizon", "task", "question", "answer_space", "probabilities", "model",
	"evidence_tier", "protocol_version", "forecast_ref", "resolution_time", "resolved", "outcome",
	"resolution_method", "adjudication", "evidence_time", "kind", "content", "format_version",
}

func (f field) String() string { return fieldNames[f] }

var fieldsByKey = func() map[string]field {
	fields := map[string]field{}
	for f := range fieldCount {
		fields[f.String()], fields[nameKey(f.String())] = f, f
	}
	return fields
}()

// fieldNamed returns the field that a quoted key names, or fieldCount.
func fieldNamed(key jsonscan.Value) (field, error) {
	f, ok := fieldsByKey[string(key.Text())]
	if !ok {
		f, ok = fieldsByKey[nameKey(string(key.Text()))]
		if !ok {
			return fieldCount, nil
		}
	}
	return f, nil
}

// A fieldSet has a bit for each field in it.
type fieldSet uint32

func setOf(fields ...field) (set fieldSet) {
	for _, f := range fields {
		set |= 1 << f
	}
	return set
}

func (s fieldSet) has(f field) bool { return s&(1<<f) != 0 }

// A cache holds what JSON values were read as. Records repeat nearly all
// their values, so this saves the work of reading them and makes them share memory.
type cache[T any] struct {
	known   map[string]*cacheEntry[T]
	last    *cacheEntry[T]
	keySize int
}

type cacheEntry[T any] struct {
	key   string
	value T
	// next is the entry that was wanted after this one, as it may well be again.
	next *cacheEntry[T]
}

// cacheBytes bounds a cache, for a field whose values never repeat.
const cacheBytes = 4 << 20

func (m *cache[T]) get(raw jsonscan.Value, read func(jsonscan.Value) (T, error)) (T, error) {
	if m == nil {
		return read(raw)
	}
	if m.last != nil {
		if m.last.key == string(raw) {
			return m.last.value, nil
		}
		if next := m.last.next; next != nil && next.key == string(raw) {
			m.last = next
			return next.value, nil
		}
	}
	entry := m.known[string(raw)]
	if entry == nil {
		value, err := read(raw)
		if err != nil {
			return value, err
		}
		m.keySize += len(raw) + 64
		if m.known == nil || m.keySize > cacheBytes {
			m.known, m.last, m.keySize = map[string]*cacheEntry[T]{}, nil, 0
		}
		entry = &cacheEntry[T]{key: string(raw), value: value}
		m.known[entry.key] = entry
	}
	if m.last != nil {
		m.last.next = entry
	}
	m.last = entry
	return entry.value, nil
}
