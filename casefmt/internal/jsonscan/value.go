// Package jsonscan cuts a stream of JSON records into chunks that can be
// decoded in parallel, and reads them with jsontext, keeping line numbers.
package jsonscan

import (
	"bytes"
	"iter"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// A Value is valid JSON text with no space around it. Only [Scanner] and
// [Document] make one from unchecked text.
type Value []byte

// A decoder reads JSON from memory, and returns values that are slices of it.
type decoder struct {
	jsontext.Decoder
	text   []byte
	source bytes.Buffer
}

var (
	decoders        = sync.Pool{New: func() any { return new(decoder) }}
	allowDuplicates = jsontext.AllowDuplicateNames(true)
)

func (d *decoder) reset(text []byte) {
	d.text = text
	d.source = *bytes.NewBuffer(text) // jsontext reads a Buffer in place
	d.Reset(&d.source, allowDuplicates)
}

func (d *decoder) value() (Value, error) {
	value, err := d.ReadValue()
	end := int(d.InputOffset())
	return d.text[end-len(value) : end], err
}

// Elements yields the values of an array, or the names and values of an object in turn.
func (v Value) Elements() iter.Seq[Value] {
	return func(yield func(Value) bool) {
		d := decoders.Get().(*decoder)
		defer decoders.Put(d)
		d.reset(v)
		d.ReadToken() // the opening bracket
		for int(d.InputOffset()) < len(v)-1 {
			element, err := d.value()
			if err != nil || !yield(element) { // in valid JSON, only the closing bracket is an error
				return
			}
		}
	}
}

// Members yields the names, still quoted, and the values of an object.
func (v Value) Members() iter.Seq2[Value, Value] {
	return func(yield func(name, value Value) bool) {
		var name Value
		for element := range v.Elements() {
			if name == nil {
				name = element
				continue
			}
			if !yield(name, element) {
				return
			}
			name = nil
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
	if !v.IsArray() {
		return v
	}
	only := v
	n := 0
	for only = range v.Elements() {
		n++
	}
	if n > 1 {
		return v
	}
	return only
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

// Offset returns where part, which must be a slice of whole, starts in it.
func Offset(whole []byte, part Value) int { return cap(whole) - cap(part) }

const space = " \t\r\n"

func skipSpace(text []byte, i int) int {
	for i < len(text) && (text[i] == ' ' || text[i] == '\n' || text[i] == '\r' || text[i] == '\t') {
		i++
	}
	return i
}
