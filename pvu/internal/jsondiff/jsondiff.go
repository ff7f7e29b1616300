// Package jsondiff says where a stored JSON document differs from one made now.
package jsondiff

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Options say what counts as a difference. The zero value compares exactly.
type Options struct {
	// Two numbers agree within Relative × the larger + Absolute.
	Relative, Absolute float64
	// Ignore names the members that are passed over at any depth.
	Ignore []string
	// Keys name the members that identify an object within an array. Such
	// objects are paired by them and not by position.
	Keys []string
}

// A Change is one value that differs. Old and New are JSON text, or [Absent].
type Change struct{ Path, Old, New string }

// Absent stands for a member, or an identified object, that a document lacks.
const Absent = "absent"

// Compare returns the changes from old to new.
func Compare(old, new []byte, opts Options) ([]Change, error) {
	var a, b any
	if err := json.Unmarshal(old, &a, keepDigits); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(new, &b, keepDigits); err != nil {
		return nil, err
	}
	w := walker{Options: opts}
	w.value("", a, b)
	return w.changes, nil
}

// keepDigits reads a number as its text, since a seed need not fit a float64.
var keepDigits = json.WithUnmarshalers(json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, v *any) error {
	if decoder.PeekKind() == '0' {
		*v = jsontext.Value(nil)
	}
	return errors.ErrUnsupported
}))

type absent struct{}

type walker struct {
	Options
	changes []Change
}

func (w *walker) value(path string, old, new any) {
	switch a := old.(type) {
	case map[string]any:
		if b, ok := new.(map[string]any); ok {
			w.members(path, "%s.%s", w.withoutIgnored(a), w.withoutIgnored(b))
			return
		}
	case []any:
		if b, ok := new.([]any); ok && w.elements(path, a, b) {
			return
		}
	case jsontext.Value:
		if b, ok := new.(jsontext.Value); ok && w.near(string(a), string(b)) {
			return
		}
	default:
		if old == new {
			return
		}
	}
	w.changes = append(w.changes, Change{strings.TrimPrefix(path, "."), show(old), show(new)})
}

func (w *walker) withoutIgnored(object map[string]any) map[string]any {
	for _, name := range w.Ignore {
		delete(object, name)
	}
	return object
}

func (w *walker) members(path, format string, old, new map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(old)) {
		b, ok := new[name]
		if !ok {
			b = absent{}
		}
		w.value(fmt.Sprintf(format, path, name), old[name], b)
	}
	for _, name := range slices.Sorted(maps.Keys(new)) {
		if _, ok := old[name]; !ok {
			w.value(fmt.Sprintf(format, path, name), absent{}, new[name])
		}
	}
}

// elements compares two arrays, and reports whether their elements could be paired.
func (w *walker) elements(path string, old, new []any) bool {
	if a, b := w.byKey(old), w.byKey(new); len(a) > 0 && len(b) > 0 {
		w.members(path, "%s[%s]", a, b)
		return true
	}
	if len(old) != len(new) {
		return false
	}
	for i := range old {
		w.value(fmt.Sprintf("%s[%d]", path, i), old[i], new[i])
	}
	return true
}

// byKey returns nil unless every element has a key of its own.
func (w *walker) byKey(elements []any) map[string]any {
	keyed := map[string]any{}
	for _, element := range elements {
		object, _ := element.(map[string]any)
		var parts []string
		for _, key := range w.Keys {
			if text, ok := object[key].(string); ok {
				parts = append(parts, text)
			}
		}
		key := strings.Join(parts, " ")
		if key == "" || keyed[key] != nil {
			return nil
		}
		keyed[key] = element
	}
	return keyed
}

func (w *walker) near(old, new string) bool {
	if old == new || w.Relative == 0 && w.Absolute == 0 {
		return old == new
	}
	a, errA := strconv.ParseFloat(old, 64)
	b, errB := strconv.ParseFloat(new, 64)
	return errA == nil && errB == nil && math.Abs(a-b) <= w.Relative*max(math.Abs(a), math.Abs(b))+w.Absolute
}

func show(v any) string {
	if v == (absent{}) {
		return Absent
	}
	data, _ := json.Marshal(v, json.Deterministic(true)) // v was decoded from JSON
	if text := []rune(string(data)); len(text) > 80 {
		return string(text[:79]) + "…"
	}
	return string(data)
}
