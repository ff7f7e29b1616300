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
	// siblingVersion is the format_version of question and evidence records, which are holdout's own.
	siblingVersion = 1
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
	memos

	at     forecast.Position
	values [fieldCount]jsonscan.Value
	// problems and oddities are those of the record being read.
	problems []Problem
	oddities oddities

	// floats is what is left of the memory for probabilities.
	floats []float64
}

// memos are all nil in a decoder of a single record.
type memos struct {
	keys      *memo[field]
	texts     [fieldCount]*memo[string]
	instants  [fieldCount]*memo[time.Time]
	durations *memo[time.Duration]
	answerSet *memo[*answerList]
}

func (s *settings) newStreamDecoder() *decoder {
	d := &decoder{settings: s}
	for f := range fieldCount {
		d.texts[f], d.instants[f] = new(memo[string]), new(memo[time.Time])
	}
	d.keys, d.durations, d.answerSet = new(memo[field]), new(memo[time.Duration]), new(memo[*answerList])
	return d
}

// oddities count the records that were read despite something.
type oddities struct{ unknownFields, noVersion, noTier, emptyFiles int }

func (o *oddities) add(more oddities) {
	o.unknownFields += more.unknownFields
	o.noVersion += more.noVersion
	o.noTier += more.noTier
}

// decode reads an object. The record is good only if d.problems is then empty.
func (k *recordKind[T]) decode(d *decoder, object []jsonscan.Member, at forecast.Position) (record T) {
	d.at, d.problems, d.oddities = at, nil, oddities{}
	present := d.split(object)
	if present&^k.fields != 0 {
		d.oddities.unknownFields = 1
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

// split files an object's values by field, and returns which are present.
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
		d.oddities.noVersion = 1
	} else if !strings.EqualFold(version, pwmVersion) {
		d.refuse(protocolVersion, invalid.New("this release reads only the protocol version "+pwmVersion, "correct the version, or upgrade holdout"))
	}
}

func (d *decoder) checkFormatVersion() {
	if version := d.optional(formatVersion); version != "" && version != strconv.Itoa(siblingVersion) {
		d.refuse(formatVersion, invalid.New(fmt.Sprintf("this release reads only format version %d", siblingVersion), "upgrade holdout"))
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
