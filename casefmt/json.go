package casefmt

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdout/holdout/casefmt/internal/jsonscan"
	"github.com/holdout/holdout/casefmt/internal/numbers"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/textfile"
)

var (
	errNotText      = invalid.New("this must be text, not a list or an object", "write it as one string")
	errNotBool      = invalid.New("this must be true or false", "write true or false")
	errDuplicateKey = invalid.New("duplicate key", "keep one of them")
)

// freeText reads a scalar as it stands, and null as "".
func freeText(value jsonscan.Value) (string, error) {
	switch value = value.Unboxed(); {
	case value.IsNull():
		return "", nil
	case value.IsObject(), value.IsArray():
		return "", errNotText
	}
	return string(value.Text()), nil
}

// labelText reads a scalar as an id or a label. The numbers 7 and 7.0 are both "7".
func labelText(value jsonscan.Value) (string, error) {
	text, err := freeText(value)
	if !value.Unboxed().IsString() {
		text = numbers.WholeText(text)
	}
	return normalize(text), err
}

func boolean(value jsonscan.Value) (bool, error) {
	text, _ := labelText(value)
	switch strings.ToLower(text) {
	case "true", "1":
		return true, nil
	case "false", "0":
		return false, nil
	}
	return false, errNotBool
}

// A document is a JSON file that is read whole.
type document struct {
	*inputFile
	text []byte
	root jsonscan.Value
}

func (s *inputFile) document(text []byte) (document, bool) {
	root, err := jsonscan.Document(text, s.json.Depth)
	if err != nil {
		s.report(err)
	}
	return document{s, text, root}, err == nil
}

// refuse records a problem with a value of the document.
func (d document) refuse(field string, value jsonscan.Value, err error) bool {
	if d.problems.full() {
		return false
	}
	line := 1 + textfile.LineEnds(d.text[:jsonscan.Offset(d.text, value)])
	return d.fail(line, field, string(value.Text()), err)
}

// An object is a JSON object that is being written.
type object []byte

func (o object) raw(name, value string) object {
	if len(o) == 0 {
		o = append(o, '{')
	} else {
		o = append(o, ',')
	}
	return append(append(appendQuoted(o, name), ':'), value...)
}

func (o object) text(name, value string) object { return appendQuoted(o.raw(name, ""), value) }

// optional writes empty text as null.
func (o object) optional(name, value string) object {
	if value == "" {
		return o.raw(name, "null")
	}
	return o.text(name, value)
}

func (o object) list(name string, values []string) object {
	o = o.raw(name, "[")
	for i, value := range values {
		if i > 0 {
			o = append(o, ',')
		}
		o = appendQuoted(o, value)
	}
	return append(o, ']')
}

func (o object) end() []byte {
	if len(o) == 0 {
		return []byte("{}")
	}
	return append(o, '}')
}

// appendQuoted writes a stray byte as U+FFFD.
func appendQuoted(to []byte, text string) []byte {
	to, _ = jsontext.AppendQuote(to, text)
	return to
}

// indented lays JSON out for people, and checks it.
func indented(text []byte) ([]byte, error) {
	value := jsontext.Value(text)
	err := value.Format(jsontext.WithIndent("  "), jsontext.PreserveRawStrings(true))
	return append(value, '\n'), err
}
