// Package jsonscan cuts a stream of JSON records into chunks that can be
// decoded in parallel, and reads them with jsontext, keeping line numbers.
package jsonscan

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/textfile"
)

// Limits bound one record.
type Limits struct{ Bytes, Depth invalid.Limit }

// A Member is a name, still quoted, and its value.
type Member struct{ Name, Value Value }

const (
	tooLong = "the record, with the space before it, is longer than %d bytes"
	bom     = "\ufeff"
)

// A Scanner reads the objects of a chunk, which may stand in a row or in
// arrays. It leaves duplicate names to its caller, who also knows names that
// differ only in case. The zero value is ready for [Scanner.Reset].
type Scanner struct {
	// SawArray is set once an array has opened.
	SawArray bool

	limits   Limits
	overflow bool
	decoder  decoder
	members  []Member
	// last is the record that members were read from, or nil, and values reads what differs from it.
	last   []byte
	values decoder
	// line is the line of the index counted in decoder.text.
	line, counted int
}

// Reset starts on a chunk.
func (s *Scanner) Reset(chunk Chunk, limits Limits) {
	s.limits, s.overflow, s.SawArray = limits, chunk.Overflow, false
	s.line, s.counted, s.last = chunk.Line, 0, nil
	s.decoder.reset(chunk.Text)
}

// Next returns the members and the line of the next object, or [io.EOF]. The
// members are good until the next call. After an error it goes on at the next
// line that opens an object, unless the error is inside an array.
func (s *Scanner) Next() ([]Member, int, error) {
	d := &s.decoder
	for {
		from, inArray := int(d.InputOffset()), d.StackDepth() > 0
		start := skipSpace(d.text, from)
		if !inArray && bytes.HasPrefix(d.text[start:], []byte(bom)) { // as where files were joined
			s.restart(start + len(bom))
			continue
		}
		if !inArray && s.readLikeLast(d.text[start:]) {
			line := s.lineAt(start)
			s.restart(start + len(s.last))
			return s.members, line, s.checkLimits(start-from, line)
		}
		s.last = nil
		kind := d.PeekKind()
		_, err := d.ReadToken()
		switch {
		case err == nil && kind == '{':
			start = int(d.InputOffset()) - 1
			err = s.readMembers()
		case err == nil && (kind == ']' || kind == '[' && !inArray):
			s.SawArray = true
			continue
		case err == io.EOF && !s.overflow:
			return nil, 0, io.EOF
		case err == nil, !inArray && start < len(d.text) && d.text[start] != ',':
			err = errNotObject
		}
		line := s.lineAt(start)
		if err != nil {
			return nil, 0, s.fail(err, start, inArray)
		}
		s.last = d.text[start:d.InputOffset()]
		return s.members, line, s.checkLimits(start-from, line)
	}
}

// checkLimits checks the last record, which had gap bytes before it.
func (s *Scanner) checkLimits(gap, line int) error {
	if int64(gap+len(s.last)) > s.limits.Bytes.Max {
		return s.limits.Bytes.Exceeded(line, tooLong)
	}
	return checkDepth(s.last, line, s.limits.Depth)
}

// readLikeLast reads the object at the start of text if it differs from the last
// record only in its values, and then makes it the last record. Records mostly
// repeat the one before, and only the values that differ need parsing.
func (s *Scanner) readLikeLast(text []byte) bool {
	if s.last == nil {
		return false
	}
	at, lastAt := 0, 0
	for i := range s.members {
		value := s.members[i].Value
		start := Offset(s.last, value)
		if !bytes.HasPrefix(text[at:], s.last[lastAt:start]) {
			return false
		}
		at += start - lastAt
		lastAt = start + len(value)
		size := len(value)
		if !bytes.HasPrefix(text[at:], value) {
			if value, size = s.valueAt(text[at:]); size == 0 {
				return false
			}
		}
		at += size
		s.members[i].Value = text[at-len(value) : at]
	}
	if !bytes.HasPrefix(text[at:], s.last[lastAt:]) {
		return false
	}
	s.last = text[:at+len(s.last)-lastAt]
	return true
}

// valueAt returns the value that text starts with, and the index after it, which is 0 if
// it is not valid. A string of printable ASCII with no escape needs no decoder.
func (s *Scanner) valueAt(text []byte) (Value, int) {
	if Value(text).IsString() {
		for i := 1; i < len(text) && ' ' <= text[i] && text[i] <= '~' && text[i] != '\\'; i++ {
			if text[i] == '"' {
				return text[:i+1], i + 1
			}
		}
	}
	s.values.reset(text)
	value, err := s.values.value()
	if err != nil {
		return nil, 0
	}
	return value, int(s.values.InputOffset())
}

var errNotObject = errors.New("not an object")

// readMembers reads the rest of an object whose opening brace has been read.
func (s *Scanner) readMembers() error {
	d := &s.decoder
	s.members = s.members[:0]
	for d.PeekKind() != '}' {
		name, err := d.value()
		if err != nil {
			return err
		}
		value, err := d.value()
		if err != nil {
			return err
		}
		s.members = append(s.members, Member{name, value})
	}
	_, err := d.ReadToken()
	return err
}

// fail explains an error in the record at start, and skips that record.
func (s *Scanner) fail(err error, start int, inArray bool) error {
	text := s.decoder.text
	switch {
	case err == errNotObject:
		err = invalid.At(s.line, "a record must be a JSON object, but here is "+excerpt(text[start:]), "write one {…} for each record; CSV and comments are not read here")
	case s.overflow && (err == io.EOF || errors.Is(err, io.ErrUnexpectedEOF)):
		err = s.limits.Bytes.Exceeded(s.line, tooLong)
	default:
		err = explain(err, text, start, s.line, s.limits.Depth)
	}
	next := len(text)
	if i := bytes.Index(text[start:], []byte("\n{")); i >= 0 && !inArray {
		next = start + i + 1
	}
	s.overflow = false
	s.restart(next)
	return err
}

// restart decodes anew from index i.
func (s *Scanner) restart(i int) {
	s.lineAt(i)
	s.counted = 0
	s.decoder.reset(s.decoder.text[i:])
}

func (s *Scanner) lineAt(i int) int {
	s.line += textfile.LineEnds(s.decoder.text[s.counted:i])
	s.counted = i
	return s.line
}

// Document checks that text is one JSON value with no duplicate name, and returns it.
func Document(text []byte, depth invalid.Limit) (Value, error) {
	start := skipSpace(text, 0)
	if start == len(text) {
		return nil, invalid.New("the file is empty", "write its contents, or delete it")
	}
	line := 1 + textfile.LineEnds(text[:start])
	value, err := jsontext.NewDecoder(bytes.NewBuffer(text)).ReadValue()
	if err != nil {
		return nil, explain(err, text, start, line, depth)
	}
	end := start + len(value)
	if rest := skipSpace(text, end); rest < len(text) {
		return nil, invalid.At(1+textfile.LineEnds(text[:rest]), "more text follows the JSON value", "delete it, or put the values in one array")
	}
	return text[start:end], checkDepth(text[start:end], line, depth)
}

func checkDepth(text []byte, line int, limit invalid.Limit) error {
	if int64(bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("["))) <= limit.Max {
		return nil
	}
	if _, deepest := nestedEnd(text, 0); int64(deepest) > limit.Max {
		return limit.Exceeded(line, "the JSON nests more than %d levels deep")
	}
	return nil
}

// explain adds a line and a remedy to the decoder's error about text. The
// value that failed opens at start, on line.
func explain(err error, text []byte, start, line int, depth invalid.Limit) error {
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	if !ok {
		return invalid.At(line, "not valid JSON", "correct it")
	}
	at := min(max(int(syntax.ByteOffset), start), len(text))
	before, rest := text[start:at], text[at:]
	if err := checkDepth(before, line, depth); err != nil {
		return err
	}
	errorLine := line + textfile.LineEnds(before)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return invalid.At(line, "the JSON never ends, so it looks cut short", "export or copy the file again, or complete it")
	case errors.Is(err, jsontext.ErrDuplicateName):
		return invalid.At(errorLine, fmt.Sprintf("duplicate key %.60q", syntax.JSONPointer.LastToken()), "keep one of them")
	case bytes.HasSuffix(before, []byte("\n")) && bytes.HasPrefix(rest, []byte("{")):
		return invalid.At(line, "the record is not finished when the next begins, so it looks cut short", "complete it or delete it")
	}
	return invalid.At(errorLine, fmt.Sprintf("not valid JSON near %s (%v)", excerpt(rest), syntax.Err),
		"correct it; JSON has no trailing commas, comments, single quotes, NaN or None")
}

func excerpt(text []byte) string { return fmt.Sprintf("%.32q", text) }

// A Value is valid JSON text with no space around it. Only [Scanner] and
// [Document] make one from unchecked text.
type Value []byte

// A decoder reads JSON from memory, and returns values that are slices of it.
type decoder struct {
	jsontext.Decoder
	text   []byte
	source bytes.Buffer
}

var allowDuplicates = jsontext.AllowDuplicateNames(true)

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
		for i := skipSpace(v, 1); i < len(v)-1; {
			end := validEnd(v, i)
			if !yield(v[i:end]) {
				return
			}
			i = skipSpace(v, skipSpace(v, end)+1) // past the comma, colon or closing bracket
		}
	}
}

// validEnd returns the index after the element that starts at i in valid JSON.
func validEnd(text []byte, i int) int {
	switch text[i] {
	case '{', '[':
		end, _ := nestedEnd(text, i)
		return end
	case '"':
		for i++; text[i] != '"'; i++ {
			if text[i] == '\\' {
				i++
			}
		}
		return i + 1
	}
	for text[i] > ' ' && text[i] != ',' && text[i] != ']' && text[i] != '}' {
		i++
	}
	return i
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
