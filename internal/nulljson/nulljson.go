// Package nulljson lets encoding/json carry the structs of results: NaN and the
// infinities are written as null, and null is read as NaN. It needs only the
// standard library, so that stats and forecast stay light.
package nulljson

import (
	"encoding/json"
	"math"
	"reflect"
	"sync"
)

// Marshal writes the fields of the struct v, without calling the MarshalJSON of
// v or of a struct that it embeds. A nil slice or map is written as an empty one.
func Marshal[T any](v T) ([]byte, error) {
	twin, _ := twinOf(reflect.ValueOf(&v).Elem())
	for i := range twin.NumField() {
		switch field := twin.Field(i); {
		case field.Kind() == reflect.Slice && field.IsNil():
			field.Set(reflect.MakeSlice(field.Type(), 0, 0))
		case field.Kind() == reflect.Map && field.IsNil():
			field.Set(reflect.MakeMap(field.Type()))
		}
	}
	return json.Marshal(twin.Addr().Interface())
}

// Unmarshal is the inverse of [Marshal]. Left to itself, encoding/json would
// read a null figure as 0, which for a p-value is a finding.
func Unmarshal[T any](data []byte, v *T) error {
	target := reflect.ValueOf(v).Elem()
	twin, fields := twinOf(target)
	if err := json.Unmarshal(data, twin.Addr().Interface()); err != nil {
		return err
	}
	for i, field := range fields {
		switch to := target.FieldByIndex(field.Index); x := to.Addr().Interface().(type) {
		case *float64:
			*x = valueOf(twin.Field(i).Interface().(*float64))
		case *[]float64:
			*x = nil
			for _, item := range twin.Field(i).Interface().([]*float64) {
				*x = append(*x, valueOf(item))
			}
		default:
			to.Set(twin.Field(i))
		}
	}
	return nil
}

// A layout is a struct type's JSON fields, and a twin type that has those
// fields, no methods, and *float64 in place of float64.
type layout struct {
	fields []reflect.StructField
	twin   reflect.Type
}

var layouts sync.Map // by reflect.Type

// twinOf returns the fields of v in a value of its twin type.
func twinOf(v reflect.Value) (reflect.Value, []reflect.StructField) {
	cached, ok := layouts.Load(v.Type())
	if !ok {
		cached, _ = layouts.LoadOrStore(v.Type(), layoutOf(v.Type()))
	}
	l := cached.(layout)
	twin := reflect.New(l.twin).Elem()
	for i, field := range l.fields {
		from := v.FieldByIndex(field.Index)
		switch x := from.Addr().Interface().(type) {
		case *float64:
			from = reflect.ValueOf(ifFinite(x))
		case *[]float64:
			items := make([]*float64, len(*x))
			for k := range items {
				items[k] = ifFinite(&(*x)[k])
			}
			from = reflect.ValueOf(items)
		}
		twin.Field(i).Set(from)
	}
	return twin, l.fields
}

func layoutOf(t reflect.Type) layout {
	var fields, twins []reflect.StructField
	for _, field := range reflect.VisibleFields(t) {
		if !field.IsExported() || field.Anonymous || field.Tag.Get("json") == "-" {
			continue
		}
		twin := reflect.StructField{Name: field.Name, Type: field.Type, Tag: field.Tag}
		switch field.Type {
		case reflect.TypeFor[float64]():
			twin.Type = reflect.TypeFor[*float64]()
		case reflect.TypeFor[[]float64]():
			twin.Type = reflect.TypeFor[[]*float64]()
		}
		fields = append(fields, field)
		twins = append(twins, twin)
	}
	return layout{fields, reflect.StructOf(twins)}
}

func ifFinite(x *float64) *float64 {
	if math.IsNaN(*x) || math.IsInf(*x, 0) {
		return nil
	}
	return x
}

func valueOf(x *float64) float64 {
	if x == nil {
		return math.NaN()
	}
	return *x
}
