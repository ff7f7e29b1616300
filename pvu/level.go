package pvu

import (
	"fmt"
	"strings"

	"github.com/holdout/holdout/internal/invalid"
)

// A Level is a grade of §4.4. Levels are ordered, so they compare with < and >=.
type Level int

// The levels, lowest first.
const (
	NoLevel Level = iota
	Bronze
	Silver
	Gold
)

var levelNames = [...]string{"none", "bronze", "silver", "gold"}

// String returns "none", "bronze", "silver" or "gold".
func (l Level) String() string {
	if l < NoLevel || l > Gold {
		return fmt.Sprintf("Level(%d)", int(l))
	}
	return levelNames[l]
}

// MarshalText returns the level's name.
func (l Level) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads a level's name in any case.
func (l *Level) UnmarshalText(text []byte) error {
	for i, name := range levelNames {
		if strings.EqualFold(string(text), name) {
			*l = Level(i)
			return nil
		}
	}
	return invalid.Errorf("%q is not a level: use none, bronze, silver or gold", text)
}

// A Criterion is one condition of a level, with what the run showed.
type Criterion struct {
	Level Level `json:"level"`
	// Code is a stable snake_case name for programs to match on.
	Code string `json:"code"`
	// Name, Needed and Found are for people: "Units", "at least 10", "9".
	Name   string `json:"name"`
	Needed string `json:"needed"`
	Found  string `json:"found"`
	Met    bool   `json:"met"`
	// Remedy says what to do about a miss. It is empty when the criterion is met.
	Remedy string `json:"remedy,omitempty"`
}
