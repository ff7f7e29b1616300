package casefmt

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/textfile"
)

// A chunk is a run of whole records. A stream is valid JSON if each of its chunks is.
type chunk struct {
	text []byte
	// line is the line on which text starts.
	line int
	// overflow is set when no record ends within the limit. Such a chunk is the last.
	overflow bool
}

// cutChunks cuts a stream between records, about every size bytes, so that they can be decoded in parallel.
// The text that it passes to yield is overwritten afterwards.
func cutChunks(r io.Reader, size int, maxRecord int64, yield func(chunk) bool) error {
	var read bytes.Buffer
	for line := 1; ; {
		_, err := io.CopyN(&read, r, int64(max(size, read.Len())))
		if err != nil && err != io.EOF {
			return err
		}
		text := read.Bytes()
		end := lastCut(text)
		// A cut needs a record and the space before the next, and each may reach the limit.
		overflow := err == nil && end == 0 && int64(len(text)-size)/2 > maxRecord
		if err == io.EOF || overflow {
			yield(chunk{text, line, overflow})
			return nil
		}
		if end == 0 {
			continue
		}
		records, inArray := read.Next(end), text[end] == ','
		if inArray { // it is cut into two arrays
			records = append(records, ']')
		}
		if !yield(chunk{text: records, line: line}) {
			return nil
		}
		if inArray {
			text[end] = '['
		}
		line += textfile.LineEnds(records)
	}
}

// lastCut returns an index near the end of text that lies between two records, or 0.
func lastCut(text []byte) (cut int) {
	// No string holds a line end, and no value holds } and { with only space between.
	// So JSON Lines are cut without being parsed.
	end := max(0, bytes.LastIndex(text, []byte("\n{")))
	if before := bytes.TrimRight(text[:end], jsonSpace); bytes.HasSuffix(before, []byte("}")) {
		return len(before)
	}
	var s recordScanner
	s.reset(chunk{text: text})
	for s.toRecord() == nil {
		if s.StackDepth() == 0 {
			cut = s.offset()
		} else if comma := s.afterSpace(); text[comma] == ',' {
			cut = comma
		}
		if s.SkipValue() != nil {
			break
		}
	}
	return cut
}

// A recordScanner finds the objects of a chunk, which may stand in a row or in arrays.
type recordScanner struct {
	jsontext.Decoder
	chunk
	// base is the index at which the decoder started, and counted the index that chunk.line has reached.
	base, counted int
	members       []member
}

func (s *recordScanner) reset(c chunk) {
	s.chunk, s.counted = c, 0
	s.restart(0)
}

func (s *recordScanner) restart(i int) {
	s.base = i
	s.Reset(bytes.NewBuffer(s.text[i:]), readOptions) // a Buffer is decoded in place
}

func (s *recordScanner) offset() int     { return s.base + int(s.InputOffset()) }
func (s *recordScanner) afterSpace() int { return len(s.text) - len(trimSpace(s.text[s.offset():])) }

var errNotObject = errors.New("not an object")

// toRecord moves to just before the next object, or returns [io.EOF].
func (s *recordScanner) toRecord() error {
	for {
		start, inArray := s.afterSpace(), s.StackDepth() > 0
		rest := s.text[start:]
		if !inArray && bytes.HasPrefix(rest, byteOrderMark) { // as where files were joined
			s.restart(start + len(byteOrderMark))
			continue
		}
		kind := s.PeekKind()
		if kind == '{' {
			return nil
		}
		strayInArray := inArray && kind != 0 && kind != ']'
		strayOutside := !inArray && kind != '[' && len(rest) > 0 && rest[0] != ','
		if strayInArray || strayOutside {
			return errNotObject
		}
		if _, err := s.ReadToken(); err != nil {
			return err
		}
	}
}

// next moves s.line to the next object and reads its members, or returns [io.EOF].
// After an error it goes on at the next line that opens an object, unless it is inside an array.
func (s *recordScanner) next(size, depth invalid.Limit) error {
	const tooLong = "the record, with the space before it, is longer than %d bytes"
	err := s.toRecord()
	if err == io.EOF && !s.overflow {
		return err
	}
	from, start, inArray := s.offset(), s.afterSpace(), s.StackDepth() > 0
	if err == nil || err == errNotObject {
		start = len(s.text) - len(trimSpace(bytes.TrimPrefix(s.text[start:], []byte(","))))
	}
	s.line += textfile.LineEnds(s.text[s.counted:start])
	s.counted = start
	if err == nil {
		s.members, err = appendMembers(s.members[:0], &s.Decoder)
	}
	endsEarly := err == io.EOF || errors.Is(err, io.ErrUnexpectedEOF)
	switch {
	case err == nil && int64(s.offset()-from) > size.Max:
		return size.Exceeded(s.line, tooLong)
	case err == nil:
		return checkDepth(s.text[start:s.offset()], s.line, depth)
	case err == errNotObject:
		err = invalid.At(s.line, "a record must be a JSON object, but here is "+excerpt(s.text[start:]),
			"write one {…} for each record; CSV and comments are not read here")
	case s.overflow && endsEarly:
		err = size.Exceeded(s.line, tooLong)
	default:
		err = explainJSON(err, s.text[s.base:], start-s.base, s.line, depth)
	}
	resume := len(s.text)
	if i := bytes.Index(s.text[start:], []byte("\n{")); i >= 0 && !inArray {
		resume = start + i + 1
	}
	s.overflow = false
	s.restart(resume)
	return err
}

// soleValue returns the one JSON value in text, which has no duplicate key.
func soleValue(text []byte, depth invalid.Limit) (value, error) {
	start := len(text) - len(trimSpace(text))
	if start == len(text) {
		return nil, invalid.New("the file is empty", "write its contents, or delete it")
	}
	line := lineOf(text, start)
	root, err := jsontext.NewDecoder(bytes.NewBuffer(text)).ReadValue()
	if err != nil {
		return nil, explainJSON(err, text, start, line, depth)
	}
	if rest := trimSpace(text[start+len(root):]); len(rest) > 0 {
		return nil, invalid.At(lineOf(text, len(text)-len(rest)), "more text follows the JSON value",
			"delete it, or put the values in one array")
	}
	return value(root), checkDepth(root, line, depth)
}

// checkDepth reads as much of text as is valid.
func checkDepth(text []byte, line int, limit invalid.Limit) error {
	if int64(bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("["))) <= limit.Max {
		return nil
	}
	for d := jsontext.NewDecoder(bytes.NewBuffer(text)); int64(d.StackDepth()) <= limit.Max; {
		if _, err := d.ReadToken(); err != nil {
			return nil
		}
	}
	return limit.Exceeded(line, "the JSON nests more than %d levels deep")
}

// explainJSON adds a line and a remedy to the decoder's error about text. The
// value that failed opens at start, on line.
func explainJSON(err error, text []byte, start, line int, depth invalid.Limit) error {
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

const (
	jsonSpace = " \t\r\n"
	// blank is what may stand around records.
	blank = jsonSpace + "\ufeff"
)

var byteOrderMark = []byte("\ufeff")

// trimSpace trims the start. There is little to trim, and bytes.TrimLeft is slow to find that.
func trimSpace(text []byte) []byte {
	for len(text) > 0 && (text[0] == '\n' || text[0] == ' ' || text[0] == '\r' || text[0] == '\t') {
		text = text[1:]
	}
	return text
}

func lineOf(text []byte, i int) int { return 1 + textfile.LineEnds(text[:i]) }

func excerpt(text []byte) string { return fmt.Sprintf("%.32q", text) }
