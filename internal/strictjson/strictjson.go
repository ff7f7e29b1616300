// Package strictjson writes and reads the JSON that holdout itself produces:
// the same bytes for the same value, and null for an undefined number.
package strictjson

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/holdout/holdout/internal/invalid"
)

var (
	writeOptions = json.JoinOptions(
		json.Deterministic(true),
		jsontext.AllowInvalidUTF8(true), // a stray byte in a name becomes U+FFFD, and costs no report
		jsonv1.FormatDurationAsNano(true),
		json.WithMarshalers(json.MarshalToFunc(writeFloat)),
	)
	readOptions = json.JoinOptions(
		jsonv1.FormatDurationAsNano(true),
		json.WithUnmarshalers(json.UnmarshalFromFunc(readFloat)),
	)
)

func writeFloat(encoder *jsontext.Encoder, x *float64) error {
	if math.IsNaN(*x) || math.IsInf(*x, 0) {
		return encoder.WriteToken(jsontext.Null)
	}
	return encoder.WriteToken(jsontext.Float(*x))
}

func readFloat(decoder *jsontext.Decoder, x *float64) error {
	if decoder.PeekKind() != 'n' {
		return errors.ErrUnsupported // falls back to the usual decoding
	}
	*x = math.NaN()
	return decoder.SkipValue()
}

// Marshal returns v as indented JSON that ends in a newline.
func Marshal[T any](v T) ([]byte, error) {
	// A Buffer doubles, where json.Marshal would copy a large document many times over.
	var text bytes.Buffer
	err := json.MarshalWrite(&text, v, writeOptions, jsontext.WithIndent("  "))
	return terminated(text.Bytes(), err)
}

// MarshalLine returns v as one line of JSON Lines, with its newline.
func MarshalLine[T any](v T) ([]byte, error) {
	return terminated(json.Marshal(v, writeOptions))
}

func terminated(data []byte, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return append(data, '\n'), nil
}

// Write writes what [Marshal] returns, without holding it all in memory.
func Write[T any](w io.Writer, v T) error {
	out := bufio.NewWriterSize(w, 1<<16)
	if err := json.MarshalWrite(out, v, writeOptions, jsontext.WithIndent("  ")); err != nil {
		return err
	}
	out.WriteByte('\n')
	return out.Flush()
}

// Unmarshal reads data into the pointer v. A null number becomes NaN, a duplicate
// key is an error, and unknown fields are skipped, since formats may gain fields.
func Unmarshal[T any](data []byte, v T) error {
	return json.Unmarshal(data, v, readOptions)
}

// CopyByKey sets the fields of to that from has under the same JSON name, so that either type can gain fields.
// They must be numbers, truth values or text, with which neither step can fail.
func CopyByKey[From, To any](from From, to To) To {
	data, _ := MarshalLine(from)
	_ = Unmarshal(data, &to)
	return to
}

// CheckVersion refuses a JSON object, described as what, unless its
// format_version lies between 1 and supported.
func CheckVersion(data []byte, what string, supported int) error {
	var header struct {
		Version int `json:"format_version"`
	}
	if err := json.Unmarshal(data, &header); err != nil {
		return invalid.Errorf("%s is not valid JSON (%v): restore the file as holdout wrote it", what, err)
	}
	switch {
	case header.Version < 1:
		return invalid.Errorf("%s has no format_version: check that holdout wrote this file", what)
	case header.Version > supported:
		return invalid.Errorf("%s has format version %d, and this release reads up to version %d: upgrade holdout",
			what, header.Version, supported)
	}
	return nil
}
