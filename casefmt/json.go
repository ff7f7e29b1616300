package casefmt

import (
	"bytes"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/internal/invalid"
)

var (
	errNotText      = invalid.New("this must be text, not a list or an object", "write it as one string")
	errNotBool      = invalid.New("this must be true or false", "write true or false")
	errDuplicateKey = invalid.New("duplicate key", "keep one of them")
)

// A value is valid JSON as it was written, or nil for a field that is absent.
// Fields have this type because users' programs write a number for text, a
// list of one for a scalar, and so on.
type value []byte

// UnmarshalJSON keeps a slice of the input, which is always decoded in place.
// It refuses a second value, which costs less than the decoder's own check of keys.
func (v *value) UnmarshalJSON(text []byte) error {
	if *v != nil {
		return jsontext.ErrDuplicateName
	}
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

// members yields the keys, still quoted, and the values of an object in their order, using the memory of d.
func (v value) members(d *jsontext.Decoder) iter.Seq2[value, value] {
	return func(yield func(key, v value) bool) {
		d.Reset(bytes.NewBuffer(v), readOptions)
		_, _ = d.ReadToken()
		for d.PeekKind() == '"' {
			key, _ := d.ReadValue() // v is valid
			member, _ := d.ReadValue()
			if !yield(value(key), value(member)) {
				return
			}
		}
	}
}

var readOptions = json.JoinOptions(json.MatchCaseInsensitiveNames(true), jsontext.AllowDuplicateNames(true))

// adoptLooseKeys moves from unknown to the struct at fields the members with
// keys such as "Case ID" or "case.id", which package json does not match. It
// passes to repeated those whose field is already set.
func adoptLooseKeys(fields any, unknown map[string]value, repeated func(key string, v value)) {
	if len(unknown) == 0 {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(unknown)) {
		if !strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r == '.' || r > '~' }) {
			continue
		}
		field := fieldNamed(fields, key)
		if field == nil {
			continue
		}
		if *field != nil {
			repeated(key, unknown[key])
		}
		*field = unknown[key]
		delete(unknown, key)
	}
}

// fieldNamed returns the field of the struct at fields that a key means, or nil.
// Each field has its key's name in Go.
func fieldNamed(fields any, key string) *value {
	key = nameKey(key)
	field := reflect.ValueOf(fields).Elem().FieldByNameFunc(func(name string) bool { return strings.EqualFold(name, key) })
	if !field.IsValid() || field.Type() != reflect.TypeFor[value]() {
		return nil
	}
	return field.Addr().Interface().(*value)
}

// keyOf returns the key of a field of the struct at fields.
func keyOf(fields any, field *value) string {
	for _, f := range reflect.VisibleFields(reflect.TypeOf(fields).Elem()) {
		if fieldNamed(fields, f.Name) == field {
			return strings.TrimSuffix(f.Tag.Get("json"), ",omitzero")
		}
	}
	return ""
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
	if string(v) == "true" { // as in nearly every outcome
		return true, nil
	}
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

// with adds a member to an object that is being written.
func (v value) with(key string, member value) value {
	if v == nil {
		v = append(v, '{')
	} else {
		v[len(v)-1] = ','
	}
	v = append(v, quoted(key)...)
	v = append(v, ':')
	v = append(v, member...)
	return append(v, '}')
}
