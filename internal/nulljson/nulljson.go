// Package nulljson writes result structs as encoding/json would, except that
// NaN and the infinities become null instead of an error, and reads null back
// as NaN. It needs only the standard library, which is why stats and forecast
// use it and not strictjson.
package nulljson

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strings"
)

// Marshal writes the fields of the struct v, without calling its own
// MarshalJSON. Every field that is not embedded must have a json tag.
func Marshal[T any](v T) ([]byte, error) {
	return appendStruct(nil, reflect.ValueOf(v))
}

func appendStruct(out []byte, v reflect.Value) (_ []byte, err error) {
	out = append(out, '{')
	for _, field := range reflect.VisibleFields(v.Type()) {
		name, option, _ := strings.Cut(field.Tag.Get("json"), ",")
		value := v.FieldByIndex(field.Index)
		if name == "" || name == "-" || option == "omitempty" && value.Len() == 0 {
			continue
		}
		if out[len(out)-1] != '{' {
			out = append(out, ',')
		}
		if out, err = appendValue(append(out, `"`+name+`":`...), value); err != nil {
			return nil, err
		}
	}
	return append(out, '}'), nil
}

func appendValue(out []byte, v reflect.Value) (_ []byte, err error) {
	switch {
	case v.CanFloat() && (math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0)):
		return append(out, "null"...), nil
	case v.Kind() == reflect.Slice:
		out = append(out, '[')
		for i := 0; i < v.Len() && err == nil; i++ {
			if i > 0 {
				out = append(out, ',')
			}
			out, err = appendValue(out, v.Index(i))
		}
		return append(out, ']'), err
	}
	text, err := json.Marshal(v.Interface())
	return append(out, text...), err
}

// Unmarshal reads what [Marshal] wrote into the struct at v, without calling
// its own UnmarshalJSON. A null figure becomes NaN: encoding/json would leave it
// 0, which for a p-value is a finding.
func Unmarshal[T any](data []byte, v *T) error {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		return err
	}
	target := reflect.ValueOf(v).Elem()
	for _, field := range reflect.VisibleFields(target.Type()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		text, found := members[name]
		if !found || name == "" || name == "-" {
			continue
		}
		if err := readValue(text, target.FieldByIndex(field.Index)); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

func readValue(text json.RawMessage, v reflect.Value) error {
	switch {
	case v.CanFloat() && string(text) == "null":
		v.SetFloat(math.NaN())
		return nil
	case v.Kind() == reflect.Slice:
		var items []json.RawMessage
		err := json.Unmarshal(text, &items)
		v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
		for i := 0; i < len(items) && err == nil; i++ {
			err = readValue(items[i], v.Index(i))
		}
		return err
	}
	return json.Unmarshal(text, v.Addr().Interface())
}
