package nulljson

import (
	"encoding/json"
	"hash/crc32"

	"github.com/holdout/holdout/internal/invalid"
)

// A saved state has a checksum of its values and not of its text, so that it
// survives a store that reorders keys or respells numbers.
type saved[T any] struct {
	Version  int    `json:"format_version"`
	State    T      `json:"state"`
	Checksum uint32 `json:"crc32"`
}

// MarshalState writes state with a format version and a checksum.
func MarshalState[T any](version int, state T) ([]byte, error) {
	text, err := json.Marshal(state)
	if err != nil {
		return nil, err
	}
	return json.Marshal(saved[json.RawMessage]{version, text, crc32.ChecksumIEEE(text)})
}

// UnmarshalState is the inverse of [MarshalState]. Its errors call the data what.
func UnmarshalState[T any](data []byte, what string, version int) (state T, err error) {
	var s saved[json.RawMessage]
	switch err := json.Unmarshal(data, &s); {
	case err != nil:
		return state, Damaged(what, err.Error())
	case s.Version < 1:
		return state, Damaged(what, "it has no format_version")
	case s.Version > version:
		return state, invalid.Errorf("%s has format version %d, and this release reads up to version %d: upgrade holdout", what, s.Version, version)
	}
	if err := json.Unmarshal(s.State, &state); err != nil {
		return state, Damaged(what, err.Error())
	}
	if text, err := json.Marshal(state); err != nil || crc32.ChecksumIEEE(text) != s.Checksum {
		return state, Damaged(what, "its values do not match its crc32")
	}
	return state, nil
}

// Damaged returns the error for a saved state that holdout cannot have written.
func Damaged(what, cause string) error {
	return invalid.Errorf("%s is damaged (%s): restore it from a copy, or start afresh and feed the same data again", what, cause)
}
