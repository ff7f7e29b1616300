// Package jsonscan cuts a stream of JSON records into pieces that can be
// decoded apart, and walks checked values without copying them.
package jsonscan

import (
	"bytes"
	"iter"

	"github.com/go-json-experiment/json/jsontext"
)

// A Value is valid JSON text with no space around it. Only [Scanner] and
// [Document] make one from unchecked text.
type Value []byte

// Members yields the names, still quoted, and the values of an object.
func (v Value) Members() iter.Seq2[Value, Value] {
	return func(yield func(name, value Value) bool) {
		for i := skipSpace(v, 1); v[i] == '"'; {
			nameEnd := stringEnd(v, i)
			start := skipSpace(v, skipSpace(v, nameEnd)+1)
			end := valueEnd(v, start)
			if !yield(v[i:nameEnd], v[start:end]) {
				return
			}
			i = nextItem(v, end)
		}
	}
}

// Elements yields the values of an array.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for i := skipSpace(v, 1); v[i] != ']'; {
			end := valueEnd(v, i)
			if !yield(v[i:end]) {
				return
			}
			i = nextItem(v, end)
		}
	}
}

// IsString reports whether v is a string.
func (v Value) IsString() bool { return len(v) > 0 && v[0] == '"' }

// IsObject reports whether v is an object.
func (v Value) IsObject() bool { return len(v) > 0 && v[0] == '{' }

// IsArray reports whether v is an array.
func (v Value) IsArray() bool { return len(v) > 0 && v[0] == '[' }

// IsNull reports whether v is absent, null, or the {} that R writes for NULL.
func (v Value) IsNull() bool {
	return len(v) == 0 || v[0] == 'n' || v[0] == '{' && v[skipSpace(v, 1)] == '}'
}

// Unboxed returns the element of an array of one, as R writes a scalar. Any
// other value is returned as it is.
func (v Value) Unboxed() Value {
	if v.IsArray() {
		if i := skipSpace(v, 1); v[i] != ']' {
			if end := valueEnd(v, i); v[skipSpace(v, end)] == ']' {
				return v[i:end]
			}
		}
	}
	return v
}

// Text returns the contents of a string, and any other value as it is written.
// The result may share v's memory.
func (v Value) Text() []byte {
	if !v.IsString() {
		return v
	}
	if bytes.IndexByte(v, '\\') < 0 {
		return v[1 : len(v)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, v) // v has been checked
	return text
}

// Compact returns v without its white space.
func (v Value) Compact() string {
	compact := jsontext.Value(bytes.Clone(v))
	if compact.Compact() != nil {
		return string(v)
	}
	return string(compact)
}

func skipSpace(text []byte, i int) int {
	for i < len(text) && isSpace(text[i]) {
		i++
	}
	return i
}

func isSpace(b byte) bool { return b <= ' ' && (b == ' ' || b == '\n' || b == '\r' || b == '\t') }

func nextItem(text []byte, i int) int {
	if i = skipSpace(text, i); text[i] == ',' {
		return skipSpace(text, i+1)
	}
	return i
}

// stringEnd returns the index after the string that opens at i, or len(text)
// if it does not close.
func stringEnd(text []byte, i int) int {
	for i = nextSpecial(text, i+1); i < len(text); i = nextSpecial(text, i+1) {
		switch text[i] {
		case '"':
			return i + 1
		case '\\':
			i++
		}
	}
	return len(text)
}

func valueEnd(text []byte, i int) int {
	switch text[i] {
	case '"':
		return stringEnd(text, i)
	case '{', '[':
		end, _ := nestedEnd(text, i)
		return end
	}
	for i < len(text) && text[i] != ',' && text[i] != '}' && text[i] != ']' && !isSpace(text[i]) {
		i++
	}
	return i
}

// nestedEnd returns the index after the object or array that opens at i, or -1
// if it does not close, and how deep it nests.
func nestedEnd(text []byte, i int) (end, deepest int) {
	for depth := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = stringEnd(text, i) - 1
		case '{', '[':
			depth++
			deepest = max(deepest, depth)
		case '}', ']':
			if depth--; depth == 0 {
				return i + 1, deepest
			}
		}
	}
	return -1, deepest
}
