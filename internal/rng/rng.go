// Package rng derives independent random streams from a seed and a purpose, so
// that a result depends neither on the number of workers nor on what else was
// drawn. Stored forecasts were made with these streams: they must never change.
package rng

import (
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
)

// Derive returns the seed of the stream for one purpose and, say, one case id.
func Derive(seed uint64, purpose string, keys ...string) uint64 {
	message := binary.LittleEndian.AppendUint64(make([]byte, 0, 128), seed)
	message = appendField(message, purpose)
	for _, key := range keys {
		message = appendField(message, key)
	}
	digest := sha256.Sum256(message)
	return binary.LittleEndian.Uint64(digest[:])
}

// appendField writes the length first, which keeps ("ab", "c") apart from ("a", "bc").
func appendField(message []byte, field string) []byte {
	return append(binary.AppendUvarint(message, uint64(len(field))), field...)
}

// Nth returns the seed of the nth sub-stream, such as that of one chunk of draws.
func Nth(seed uint64, n int) uint64 {
	return mix(mix(seed+gamma) ^ uint64(n)*gamma)
}

// New returns a generator on the stream of seed.
func New(seed uint64) *rand.Rand {
	source := NewSource(seed)
	return rand.New(&source)
}

// A Source is the SplitMix64 generator of Steele, Lea and Flood (2014). Its
// state is one word and its step inlines, which hot resampling loops need.
type Source struct{ state uint64 }

// NewSource returns the source that starts from seed.
func NewSource(seed uint64) Source { return Source{seed} }

// Uint64 returns the next 64 random bits.
func (s *Source) Uint64() uint64 {
	s.state += gamma
	return mix(s.state)
}

const gamma = 0x9e3779b97f4a7c15

func mix(z uint64) uint64 {
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}
