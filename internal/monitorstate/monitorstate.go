// Package monitorstate is the stored form of the monitors of stats and forecast.
//
// A checksum covers a state as encoding/json writes these structs, and not the
// stored text, so that it survives a store that reorders keys or respells
// numbers. A new field therefore needs a new version, and is left out
// where it is zero, so that an older state keeps its checksum.
package monitorstate

import (
	"encoding/json"
	"hash/crc32"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdout/holdout/internal/invalid"
)

// version is the latest. A state is written in the lowest that holds it.
const version = 2

// A Sealed is a state with its format version and checksum.
type Sealed[T any] struct {
	Version  int    `json:"format_version"`
	State    T      `json:"state"`
	Checksum uint32 `json:"crc32"`
}

// A Pair is the state of a stats.Monitor.
type Pair struct {
	Options   Options   `json:"options"`
	N         int       `json:"n"`
	Mean      float64   `json:"mean"`
	Spread    float64   `json:"spread"`
	Largest   float64   `json:"largest"`
	Positive  int       `json:"positive"`
	Negative  int       `json:"negative"`
	Winner    string    `json:"winner"`
	DecidedAt int       `json:"decided_at"`
	Blocks    []float64 `json:"blocks"`
	Up        []float64 `json:"up,omitempty"`
	Down      []float64 `json:"down,omitempty"`
}

// Options are those of a Pair, with their defaults filled in.
type Options struct {
	Alpha       float64 `json:"alpha"`
	Horizon     int     `json:"horizon"`
	End         int     `json:"end"`
	Bound       float64 `json:"bound"`
	Challengers int     `json:"challengers"`
	Patience    int     `json:"patience"`
}

// A Contest is the state of a forecast.Monitor.
type Contest[C any] struct {
	Loss        string `json:"loss"`
	Champion    string `json:"champion"`
	Challengers []C    `json:"challengers"`
	// Counted holds the latest periods. Those before Counted[0] are forgotten, back to First.
	Counted []Span    `json:"counted"`
	First   time.Time `json:"first"`
	// LastLosses are the mean losses of the latest period, the champion's first.
	LastLosses []float64 `json:"last_losses"`
	// Unit is the number of outcomes in a period of weight 1, from version 2. If it is 0, the next period sets it.
	Unit int `json:"unit,omitempty"`
}

// A StoredContest is a Contest as it is read.
type StoredContest = Contest[Challenger[Sealed[Pair]]]

func (c Contest[C]) needsVersion2() bool { return c.Unit != 0 }

// A Challenger is one model's part of a Contest.
type Challenger[M any] struct {
	Name      string    `json:"name"`
	DecidedAt time.Time `json:"decided_at"`
	Monitor   M         `json:"monitor"`
}

// A Span is a run of evenly spaced periods.
type Span struct {
	From time.Time     `json:"from"`
	To   time.Time     `json:"to"`
	Step time.Duration `json:"step_ns"`
}

// Marshal writes state with its format version and checksum.
func Marshal[T any](state T) ([]byte, error) {
	text, err := json.Marshal(state)
	if err != nil {
		return nil, err
	}
	needed := 1
	if contest, ok := any(state).(interface{ needsVersion2() bool }); ok && contest.needsVersion2() {
		needed = 2
	}
	return json.Marshal(Sealed[json.RawMessage]{needed, text, crc32.ChecksumIEEE(text)})
}

// Unmarshal is the inverse of [Marshal].
func Unmarshal[T any](data []byte) (state T, err error) {
	// A store that holds every number as a float writes a count as 299.0.
	text := jsontext.Value(data).Clone()
	if err := text.Format(jsontext.CanonicalizeRawFloats(true)); err != nil {
		return state, Damaged(err.Error())
	}
	var sealed Sealed[json.RawMessage]
	if err := json.Unmarshal(text, &sealed); err != nil {
		return state, Damaged(err.Error())
	}
	switch {
	case sealed.Version < 1:
		return state, Damaged("it has no format_version")
	case sealed.Version > version:
		return state, invalid.Errorf("the saved monitor has format version %d, "+
			"and this release reads up to version %d: upgrade holdout", sealed.Version, version)
	}
	if err := json.Unmarshal(sealed.State, &state); err != nil {
		return state, Damaged(err.Error())
	}
	values, err := json.Marshal(state)
	if err != nil || crc32.ChecksumIEEE(values) != sealed.Checksum {
		return state, Damaged("its values do not match its crc32")
	}
	return state, nil
}

// Damaged returns the error for a state that holdout cannot have written.
func Damaged(cause string) error {
	return invalid.Errorf("the saved monitor is damaged (%s): "+
		"restore it from a copy, or start afresh and feed the same data again", cause)
}
