package pvu

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/holdout/holdout/forecast"
)

// A hasher builds the message of one hash after another. Registrations and
// archives store these hashes, so the encoding can never change.
type hasher struct{ message []byte }

func (h *hasher) sum() string {
	digest := sha256.Sum256(h.message)
	h.message = h.message[:0]
	return hex.EncodeToString(digest[:])
}

func (h *hasher) count(n int) { h.message = binary.AppendUvarint(h.message, uint64(n)) }

func (h *hasher) texts(texts ...string) {
	h.count(len(texts))
	for _, text := range texts {
		text = strings.ReplaceAll(text, "\r\n", "\n")
		h.count(len(text))
		h.message = append(h.message, text...)
	}
}

func (h *hasher) date(t time.Time) {
	h.message = binary.LittleEndian.AppendUint64(h.message, uint64(t.Unix()))
	h.count(t.Nanosecond())
}

func (h *hasher) numbers(values []float64) {
	for _, v := range values {
		// Zero and NaN each have several patterns of bits.
		bits := math.Float64bits(v)
		if v == 0 {
			bits = 0
		} else if math.IsNaN(v) {
			bits = math.MaxUint64
		}
		h.message = binary.LittleEndian.AppendUint64(h.message, bits)
	}
}

// points hashes the points from first up to end, and the interventions that
// become known with them.
func (h *hasher) points(s forecast.Series, first, end int) string {
	h.count(end - first)
	for _, date := range s.Dates[first:end] {
		h.date(date)
	}
	h.numbers(s.Values[first:end])
	h.count(len(s.Columns))
	for _, column := range slices.SortedFunc(slices.Values(s.Columns), func(a, b forecast.Column) int { return strings.Compare(a.Name, b.Name) }) {
		h.texts(column.Name)
		h.numbers(column.Values[first:end])
	}
	for _, event := range s.Interventions {
		if first < end && !event.Date.After(s.Dates[end-1]) && (first == 0 || event.Date.After(s.Dates[first-1])) {
			h.date(event.Date)
			h.texts(event.Label, event.Source)
		}
	}
	return h.sum()
}

func (h *hasher) grouping(c forecast.Case) string {
	h.texts(c.ClusterID, c.Population, c.Platform)
	h.texts(slices.Compact(slices.Sorted(slices.Values(c.Shocks)))...)
	h.texts(slices.Compact(slices.Sorted(slices.Values(c.Nodes)))...)
	if isSynthetic(c) {
		h.texts("synthetic")
	}
	return h.sum()
}

func (h *hasher) description(c forecast.Case) string {
	h.texts(c.Domain, c.Source, c.License, c.Note)
	h.texts(missingMetadata(c)...)
	for _, field := range slices.SortedFunc(slices.Values(c.Extra), func(a, b forecast.Field) int { return strings.Compare(a.Name, b.Name) }) {
		h.texts(field.Name, field.JSON)
	}
	return h.sum()
}
