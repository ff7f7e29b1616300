package casefmt

import (
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdout/holdout/casefmt/internal/dates"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
)

const (
	pwmVersion = "PWM-0.1"
	// ownFormatVersion is the format_version of question and evidence records, which are holdout's own.
	ownFormatVersion = "1"
)

var (
	errProtocolVersion = invalid.New("this release reads only the protocol version "+pwmVersion, "correct the version, or upgrade holdout")
	errFormatVersion   = invalid.New("this release reads only format version "+ownFormatVersion, "upgrade holdout")
)

// A decoder reads one record at a time. It is not for concurrent use.
type decoder struct {
	*settings
	form         *recordForm
	fieldsByName map[string]*value
	scanner      recordScanner
	// nested reads the members of probabilities.
	nested  jsontext.Decoder
	members []member

	// The fields, at and problems are those of the record being read.
	recordFields
	at       forecast.Position
	problems []Problem
	counts   warningCounts

	fieldsByKey        cache[*value]
	booleans           cache[bool]
	texts              cache[string]
	instants, refTimes cache[time.Time]
	durations          cache[time.Duration]
	answerLists        cache[*answerList]
}

func (s *settings) newDecoder(form *recordForm) *decoder {
	d := &decoder{settings: s, form: form, fieldsByName: map[string]*value{}}
	keys := strings.Fields("participant_id protocol_version " + form.keys)
	for key, field := range d.all {
		if slices.Contains(keys, key) {
			d.fieldsByName[nameKey(key)] = field
		}
	}
	return d
}

// fieldNamed returns the field that a key means, or nil if this kind of record has none.
func (d *decoder) fieldNamed(key value) (*value, error) {
	return d.fieldsByName[nameKey(string(key.text()))], nil
}

// warningCounts count the records that each warning applies to.
type warningCounts struct{ unknownFields, noVersion, noTier int }

// An entry is a record, or else what is wrong with it.
type entry[T any] struct {
	record   T
	at       forecast.Position
	problems []Problem
}

// decode appends the entries of a chunk, up to one problem more than can be listed.
func (k *recordKind[T]) decode(entries []entry[T], d *decoder, file string, c chunk) []entry[T] {
	d.scanner.reset(c)
	for problems := 0; problems <= d.maxProblems; problems += len(d.problems) {
		err := d.scanner.next(d.lineBytes, d.depth)
		if err == io.EOF {
			break
		}
		d.at, d.problems = forecast.Position{File: file, Line: d.scanner.line}, nil
		var record T
		if err != nil {
			d.fail("", "", err)
		} else if d.fill() {
			record = k.read(d)
		}
		entries = append(entries, entry[T]{record, d.at, d.problems})
	}
	return entries
}

// fill sets the fields from the members that were scanned, and reports whether the record's kind and version are right.
func (d *decoder) fill() bool {
	d.recordFields = recordFields{}
	var unknown map[string]bool
	for _, m := range d.scanner.members {
		field, _ := d.fieldsByKey.get(m.key, d.fieldNamed)
		switch {
		case field != nil && *field != nil, field == nil && unknown[string(m.key)]:
			d.fail("", "", duplicateKey(m.key))
		case field != nil:
			*field = m.value
		case unknown == nil:
			unknown = map[string]bool{string(m.key): true}
			d.counts.unknownFields++
		default:
			unknown[string(m.key)] = true
		}
	}
	if !d.form.isMeant(&d.recordFields) {
		d.checkKind()
	}
	if d.problems != nil {
		return false
	}
	if version := d.optional(&d.ProtocolVersion); version == "" {
		d.counts.noVersion++
	} else if !strings.EqualFold(version, pwmVersion) {
		d.refuse(&d.ProtocolVersion, errProtocolVersion)
	}
	return d.problems == nil
}

// checkKind refuses a record of another kind, and an object that is no record at all.
func (d *decoder) checkKind() {
	has := func(key string) bool {
		return slices.ContainsFunc(d.scanner.members, func(m member) bool { return nameKey(string(m.key.text())) == nameKey(key) })
	}
	instead := ", where " + d.form.name + " records are wanted"
	switch {
	case has("forecast_ref"):
		d.fail("", "", invalid.New("this is an outcome record"+instead, "check which file is which"))
	case has("forecast_time"):
		d.fail("", "", invalid.New("this is a forecast or question record"+instead, "check which file is which"))
	case d.ParticipantID == nil:
		d.fail("", "", invalid.New("the object is no "+d.form.name+" record",
			"write one object for each record, or an array of them, with nothing wrapped around"))
	}
}

func (d *decoder) checkFormatVersion() {
	if version := d.optional(&d.FormatVersion); version != "" && version != ownFormatVersion {
		d.refuse(&d.FormatVersion, errFormatVersion)
	}
}

func (d *decoder) fail(key, text string, err error) {
	if len(d.problems) <= d.maxProblems {
		d.problems = append(d.problems, newProblem(d.at, key, text, err))
	}
}

func (d *decoder) failField(field *value, text string, err error) {
	for key, other := range d.all {
		if other == field {
			d.fail(key, text, err)
		}
	}
}

// refuse records err, if there is one, as a problem with a field.
func (d *decoder) refuse(field *value, err error) {
	if err != nil {
		d.failField(field, string(field.text()), err)
	}
}

// has reports whether a required field is there, and refuses the record if not.
func (d *decoder) has(field *value) bool {
	if field.isNull() {
		d.failField(field, "", invalid.New("the field is missing or null", "add it"))
		return false
	}
	return true
}

func (d *decoder) optional(field *value) string {
	text, err := d.texts.get(*field, labelText)
	d.refuse(field, err)
	return text
}

func (d *decoder) required(field *value) string {
	before := len(d.problems)
	text := d.optional(field)
	if text == "" && len(d.problems) == before && d.has(field) {
		d.refuse(field, errNoValue)
	}
	return text
}

func (d *decoder) instant(field *value) time.Time {
	return parseField(d, field, &d.instants, d.parseInstant)
}

func (d *decoder) parseInstant(text string) (time.Time, error) {
	return dates.Instant(text, d.order, d.zone)
}

// parseField reads the text of a required field with parse.
func parseField[T any](d *decoder, field *value, known *cache[T], parse func(string) (T, error)) (none T) {
	if !d.has(field) {
		return none
	}
	parsed, err := known.get(*field, func(v value) (T, error) {
		text, err := labelText(v)
		if err != nil {
			return none, err
		}
		return parse(text)
	})
	d.refuse(field, err)
	return parsed
}

// A cache holds what JSON values were read as. Records repeat nearly all
// their values, so this saves the work of reading them and makes them share memory.
type cache[T any] struct {
	known map[string]*cached[T]
	last  *cached[T]
	size  int
}

type cached[T any] struct {
	key   string
	value T
	// next was wanted after this one, as it mostly is again. That spares the map.
	next *cached[T]
}

const (
	// cacheBytes bounds a cache, for a field whose values never repeat.
	cacheBytes = 4 << 20
	entryBytes = 64
)

func (c *cache[T]) get(v value, read func(value) (T, error)) (T, error) {
	if c.known == nil || c.size > cacheBytes {
		*c = cache[T]{known: map[string]*cached[T]{}, last: new(cached[T])}
	}
	entry := c.last.next
	if entry == nil || entry.key != string(v) {
		entry = c.known[string(v)]
	}
	if entry == nil {
		parsed, err := read(v)
		if err != nil {
			return parsed, err
		}
		c.size += len(v) + entryBytes
		entry = &cached[T]{key: string(v), value: parsed}
		c.known[entry.key] = entry
	}
	c.last.next = entry
	c.last = entry
	return entry.value, nil
}
