package strictjson

import (
	"reflect"
	"sync"

	"github.com/go-json-experiment/json"
)

// MarshalFields is the body of a MarshalJSON method. It writes the fields of the
// struct v, without calling the methods of v or of a struct that it embeds.
func MarshalFields[T any](v T) ([]byte, error) {
	twin, _ := twinOf(reflect.ValueOf(v))
	return json.Marshal(twin.Addr().Interface(), writeOptions)
}

// UnmarshalFields is the body of an UnmarshalJSON method. Left to itself,
// encoding/json would read a null figure as 0, which for a p-value is a finding.
func UnmarshalFields[T any](data []byte, v *T) error {
	if string(data) == "null" {
		return nil
	}
	target := reflect.ValueOf(v).Elem()
	twin, fields := twinOf(target)
	if err := Unmarshal(data, twin.Addr().Interface()); err != nil {
		return err
	}
	for i, field := range fields {
		target.FieldByIndex(field.Index).Set(twin.Field(i))
	}
	return nil
}

// A layout is the exported fields of a struct, and a type that has those fields and no methods.
type layout struct {
	fields []reflect.StructField
	twin   reflect.Type
}

var layouts sync.Map // by reflect.Type

// twinOf copies the fields of v into a value of its twin type.
func twinOf(v reflect.Value) (reflect.Value, []reflect.StructField) {
	cached, ok := layouts.Load(v.Type())
	if !ok {
		cached, _ = layouts.LoadOrStore(v.Type(), layoutOf(v.Type()))
	}
	l := cached.(layout)
	twin := reflect.New(l.twin).Elem()
	for i, field := range l.fields {
		twin.Field(i).Set(v.FieldByIndex(field.Index))
	}
	return twin, l.fields
}

func layoutOf(t reflect.Type) layout {
	var fields []reflect.StructField
	for _, field := range reflect.VisibleFields(t) {
		if field.IsExported() && !field.Anonymous {
			fields = append(fields, field)
		}
	}
	return layout{fields, reflect.StructOf(fields)}
}
