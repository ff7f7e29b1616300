package casefmt

import (
	"fmt"
	"reflect"
	"strconv"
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
	ownFormatVersion = 1
)

// A recordKind says how one kind of record is read.
type recordKind[T any] struct {
	name      string
	newFields func() recordFields[T]
}

// recordFields point to the JSON form of a record.
type recordFields[T any] interface {
	common() *commonFields
	// isOwnKind reports whether a field is set that other kinds of record lack.
	isOwnKind() bool
	read(*decoder) T
}

// commonFields end every kind of record.
type commonFields struct {
	ProtocolVersion value            `json:"protocol_version"`
	Unknown         map[string]value `json:",embed"`
}

func (c *commonFields) common() *commonFields { return c }

// A decoder reads one record at a time. It is not for concurrent use.
type decoder struct {
	*settings
	scanner recordScanner
	// object reads the members of probabilities.
	object jsontext.Decoder

	// fields, at, problems and counts are those of the record being read.
	fields   any
	at       forecast.Position
	problems []Problem
	counts   warningCounts

	// The caches are nil in a decoder of a single record.
	texts       *cache[string]
	instants    *cache[time.Time]
	refTimes    *cache[time.Time]
	durations   *cache[time.Duration]
	answerLists *cache[*answerList]
}

func (s *settings) newStreamDecoder() *decoder {
	return &decoder{
		settings: s, texts: newCache[string](), instants: newCache[time.Time](), refTimes: newCache[time.Time](),
		durations: newCache[time.Duration](), answerLists: newCache[*answerList](),
	}
}

// warningCounts count the records and files that each warning applies to.
type warningCounts struct{ unknownFields, noVersion, noTier, emptyFiles int }

func (o *warningCounts) add(more warningCounts) {
	o.unknownFields += more.unknownFields
	o.noVersion += more.noVersion
	o.noTier += more.noTier
}

// next reads the scanner's next record, using the memory of fields. The record
// is good only if d.problems is then empty. The error is that of the scanner.
func (k *recordKind[T]) next(d *decoder, fields recordFields[T]) (record T, err error) {
	reflect.ValueOf(fields).Elem().SetZero()
	d.fields, d.problems, d.counts = fields, nil, warningCounts{}
	d.at.Line, err = d.scanner.next(fields, d.lineBytes, d.depth)
	if err != nil {
		return record, err
	}
	common := fields.common()
	adoptLooseKeys(fields, common.Unknown, func(key string, _ value) { d.fail(key, "", errDuplicateKey) })
	if len(common.Unknown) > 0 {
		d.counts.unknownFields = 1
	}
	if !fields.isOwnKind() {
		d.checkKind(k.name, common.Unknown)
	}
	if d.problems == nil {
		d.checkVersion(&common.ProtocolVersion)
	}
	if d.problems != nil {
		return record, nil
	}
	return fields.read(d), nil
}

// checkKind refuses a record of another kind, and an object that is no record at all.
func (d *decoder) checkKind(wanted string, unknown map[string]value) {
	keys := map[string]bool{}
	for key := range unknown {
		keys[nameKey(key)] = true
	}
	instead := ", where " + wanted + " records are wanted"
	switch {
	case keys[nameKey("forecast_ref")]:
		d.fail("", "", invalid.New("this is an outcome record"+instead, "check which file is which"))
	case keys[nameKey("forecast_time")]:
		d.fail("", "", invalid.New("this is a forecast or question record"+instead, "check which file is which"))
	case *fieldNamed(d.fields, "participant_id") == nil:
		d.fail("", "", invalid.New("the object is no "+wanted+" record",
			"write one object for each record, or an array of them, with nothing wrapped around"))
	}
}

func (d *decoder) checkVersion(field *value) {
	if version := d.optional(field); version == "" {
		d.counts.noVersion = 1
	} else if !strings.EqualFold(version, pwmVersion) {
		d.refuse(field, invalid.New("this release reads only the protocol version "+pwmVersion, "correct the version, or upgrade holdout"))
	}
}

func (d *decoder) checkFormatVersion(field *value) {
	if version := d.optional(field); version != "" && version != strconv.Itoa(ownFormatVersion) {
		d.refuse(field, invalid.New(fmt.Sprintf("this release reads only format version %d", ownFormatVersion), "upgrade holdout"))
	}
}

func (d *decoder) fail(key, text string, err error) {
	if len(d.problems) <= d.maxProblems {
		d.problems = append(d.problems, newProblem(d.at, key, text, err))
	}
}

// refuse records err, if there is one, as a problem with a field.
func (d *decoder) refuse(field *value, err error) {
	if err != nil {
		d.fail(keyOf(d.fields, field), string(field.text()), err)
	}
}

// has reports whether a required field is there, and refuses the record if not.
func (d *decoder) has(field *value) bool {
	if field.isNull() {
		d.fail(keyOf(d.fields, field), "", invalid.New("the field is missing or null", "add it"))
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
	return parseField(d, field, d.instants, d.parseInstant)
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

func newCache[T any]() *cache[T] {
	return &cache[T]{known: map[string]*cached[T]{}, last: new(cached[T])}
}

func (c *cache[T]) get(v value, read func(value) (T, error)) (T, error) {
	if c == nil {
		return read(v)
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
		if c.size > cacheBytes {
			*c = *newCache[T]()
		}
		entry = &cached[T]{key: string(v), value: parsed}
		c.known[entry.key] = entry
	}
	c.last.next = entry
	c.last = entry
	return entry.value, nil
}
