package casefmt

import (
	"github.com/holdout/holdout/casefmt/internal/jsonscan"
)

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
		if f, ok = fieldsByKey[nameKey(string(key.Text()))]; !ok {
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

// A memo remembers what JSON values were read as. Records repeat nearly all
// their values, so this saves the work of reading them and makes them share memory.
type memo[T any] struct {
	known   map[string]*memoEntry[T]
	last    *memoEntry[T]
	keySize int
}

type memoEntry[T any] struct {
	key   string
	value T
	// next is the entry that was wanted after this one, as it may well be again.
	next *memoEntry[T]
}

// memoBytes bounds a memo, for a field whose values never repeat.
const memoBytes = 4 << 20

func (m *memo[T]) get(raw jsonscan.Value, read func(jsonscan.Value) (T, error)) (T, error) {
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
		if m.keySize += len(raw) + 64; m.known == nil || m.keySize > memoBytes {
			m.known, m.last, m.keySize = map[string]*memoEntry[T]{}, nil, 0
		}
		entry = &memoEntry[T]{key: string(raw), value: value}
		m.known[entry.key] = entry
	}
	if m.last != nil {
		m.last.next = entry
	}
	m.last = entry
	return entry.value, nil
}
