package casefmt

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/internal/invalid"
)

var (
	errNotText = invalid.New("this must be text, not a list or an object", "write it as one string")
	errNotBool = invalid.New("this must be true or false", "write true or false")
)

// A value is valid JSON as it was written, or nil for a field that is absent.
// Fields have this type because users' programs write a number for text, a
// list of one for a scalar, and so on.
type value []byte

// UnmarshalJSON keeps a slice of the input, which is always decoded in place.
func (v *value) UnmarshalJSON(text []byte) error {
	*v = text
	return nil
}

func (v value) MarshalJSON() ([]byte, error) { return v, nil }

func (v value) isString() bool { return len(v) > 0 && v[0] == '"' }
func (v value) isObject() bool { return len(v) > 0 && v[0] == '{' }
func (v value) isArray() bool  { return len(v) > 0 && v[0] == '[' }

// isNull reports whether v is absent, null, or the {} that R writes for NULL.
func (v value) isNull() bool {
	if v.isObject() {
		return trimSpace(v[1:])[0] == '}'
	}
	return len(v) == 0 || v[0] == 'n'
}

// elements returns those of an array. Any other value is a list of one.
func (v value) elements() (list []value) {
	if !v.isArray() || json.Unmarshal(v, &list, readOptions) != nil {
		return []value{v}
	}
	return list
}

// unboxed returns the element of an array of one, as R writes a scalar.
func (v value) unboxed() value {
	if v.isArray() {
		if list := v.elements(); len(list) == 1 {
			return list[0]
		}
	}
	return v
}

// text returns the contents of a string, and any other value as it is written.
func (v value) text() []byte {
	if !v.isString() {
		return v
	}
	if bytes.IndexByte(v, '\\') < 0 {
		return v[1 : len(v)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, []byte(v)) // v is valid
	return text
}

func (v value) compact() string {
	compact := jsontext.Value(bytes.Clone(v))
	_ = compact.Compact() // v is valid
	return string(compact)
}

// readOptions leave repeated keys to the callers, since two keys may differ and mean one field.
var readOptions = jsontext.AllowDuplicateNames(true)

// A member is a key, still quoted, and its value.
type member struct{ key, value value }

// appendMembers reads the object that d has come to. The members are slices of the input.
func appendMembers(members []member, d *jsontext.Decoder) ([]member, error) {
	if _, err := d.ReadToken(); err != nil {
		return nil, err
	}
	for d.PeekKind() != '}' {
		key, err := d.ReadValue()
		if err != nil {
			return nil, err
		}
		v, err := d.ReadValue()
		if err != nil {
			return nil, err
		}
		members = append(members, member{value(key), value(v)})
	}
	_, err := d.ReadToken()
	return members, err
}

func duplicateKey(key value) error {
	return invalid.New(fmt.Sprintf("duplicate key %.60q", key.text()), "keep one of them")
}

// freeText reads a scalar as it stands, and null as "".
func freeText(v value) (string, error) {
	switch v = v.unboxed(); {
	case v.isNull():
		return "", nil
	case v.isObject(), v.isArray():
		return "", errNotText
	}
	return string(v.text()), nil
}

// labelText reads a scalar as an id or a label. The numbers 7 and 7.0 are both "7".
func labelText(v value) (string, error) {
	text, err := freeText(v)
	if !v.unboxed().isString() {
		text = numbers.WholeText(text)
	}
	return normalize(text), err
}

func boolean(v value) (bool, error) {
	text, _ := labelText(v)
	switch strings.ToLower(text) {
	case "true", "1":
		return true, nil
	case "false", "0":
		return false, nil
	}
	return false, errNotBool
}

// quoted writes a stray byte as U+FFFD.
func quoted(text string) value {
	v, _ := jsontext.AppendQuote(make([]byte, 0, len(text)+2), text)
	return v
}

func quotedOrNull(text string) value {
	if text == "" {
		return value("null")
	}
	return quoted(text)
}

func quotedList(texts []string) value {
	v, _ := json.Marshal(texts, jsontext.AllowInvalidUTF8(true)) // no list of strings then fails
	return v
}

// with adds a member to an object that is being written, in its memory.
func (v value) with(key string, member value) value {
	v = v[:len(v)-1]
	if len(v) > len("{") {
		v = append(v, ',')
	}
	v = append(v, quoted(key)...)
	v = append(v, ':')
	v = append(v, member...)
	return append(v, '}')
}
