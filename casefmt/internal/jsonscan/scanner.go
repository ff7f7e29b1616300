package jsonscan

import (
	"bytes"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/textfile"
)

// Limits bound one record.
type Limits struct{ Bytes, Depth invalid.Limit }

// A Member is a name, still quoted, and its value.
type Member struct {
	Name, Value Value
	// Tag is for the caller to note what the name means. It is 0, or what the
	// caller gave to the same name in an earlier object.
	Tag uint8
	// whole is set in a flat object: the member, and the comma or brace after it.
	whole []byte
}

const tooLong = "the record, with the space before it, is longer than %d bytes"

// A Scanner finds and checks the objects of a chunk, which may stand in a row
// or in an array. It leaves duplicate names to its caller, who can find them
// for less. The zero value is ready for [Scanner.Reset].
type Scanner struct {
	// Brackets is the number of arrays that the chunk has opened, less those it has closed.
	Brackets int
	// SawArray is set once an array has opened.
	SawArray bool

	chunk   Chunk
	limits  Limits
	at      int
	counted int // the index up to which chunk.Line counts
	members []Member
	source  bytes.Buffer
	decoder jsontext.Decoder
}

// Reset starts on a chunk.
func (s *Scanner) Reset(chunk Chunk, limits Limits) {
	chunk.Text = textfile.ToUTF8(chunk.Text)
	s.chunk, s.limits = chunk, limits
	s.members = slices.Grow(s.members[:0], 12)
	s.at, s.counted, s.Brackets, s.SawArray = 0, 0, 0, false
}

// Next returns the members and the line of the next object, or [io.EOF]. The
// members are good until the next call. After a flaw it goes on at the next
// line that opens an object.
func (s *Scanner) Next() ([]Member, int, error) {
	text, from := s.chunk.Text, s.at
	s.skipPunctuation()
	if s.at == len(text) {
		if s.chunk.Overflow {
			s.chunk.Overflow = false
			return nil, 0, s.limits.Bytes.Exceeded(s.lineAt(from), tooLong)
		}
		return nil, 0, io.EOF
	}
	line := s.lineAt(s.at)
	size, err := s.object(text[s.at:], line)
	if err != nil {
		rest := text[s.at:]
		s.at, s.chunk.Overflow = len(text), false
		if i := bytes.Index(rest, []byte("\n{")); i >= 0 {
			s.at -= len(rest) - i
		}
		return nil, 0, err
	}
	if s.at += size; int64(s.at-from) > s.limits.Bytes.Max {
		return nil, 0, s.limits.Bytes.Exceeded(line, tooLong)
	}
	return s.members, line, nil
}

func (s *Scanner) skipPunctuation() {
	for text := s.chunk.Text; s.at < len(text); s.at++ {
		switch b := text[s.at]; {
		case b == '[':
			s.Brackets++
			s.SawArray = true
		case b == ']':
			s.Brackets--
		case b == ',', isSpace(b):
		case bytes.HasPrefix(text[s.at:], []byte(textfile.BOM)): // as where files were joined
			s.at += len(textfile.BOM) - 1
		default:
			return
		}
	}
}

func (s *Scanner) lineAt(i int) int {
	if gap := s.chunk.Text[s.counted:i]; string(gap) == "\n" {
		s.chunk.Line++
	} else {
		s.chunk.Line += textfile.LineEnds(gap)
	}
	s.counted = i
	return s.chunk.Line
}

var allowDuplicates = jsontext.AllowDuplicateNames(true)

// object splits the object at the start of text into s.members, and returns its length.
func (s *Scanner) object(text []byte, line int) (size int, err error) {
	if text[0] != '{' {
		return 0, notObject(text, line)
	}
	if size, s.members = splitFlat(text, s.members); size > 0 && s.limits.Depth.Max >= 2 {
		s.counted += size // it holds no line end
		return size, nil
	}
	return s.anyObject(text, line)
}

func (s *Scanner) anyObject(text []byte, line int) (int, error) {
	s.source = *bytes.NewBuffer(text) // the decoder reads a Buffer in place
	s.decoder.Reset(&s.source, allowDuplicates)
	value, err := s.decoder.ReadValue()
	switch {
	case err != nil && s.chunk.Overflow && errorOffset(err) > s.limits.Bytes.Max:
		return 0, s.limits.Bytes.Exceeded(line, tooLong)
	case err != nil:
		return 0, explain(text, line, err, s.limits.Depth)
	}
	object := Value(text[:len(value)])
	s.members = s.members[:0]
	for name, value := range object.Members() {
		s.members = append(s.members, Member{Name: name, Value: value})
	}
	return len(object), checkDepth(object, line, s.limits.Depth)
}

// Document checks that text is one JSON value with no duplicate name, and returns it.
func Document(text []byte, depth invalid.Limit) (Value, error) {
	start := skipSpace(text, 0)
	if start == len(text) {
		return nil, invalid.New("the file is empty", "write its contents, or delete it")
	}
	line := 1 + textfile.LineEnds(text[:start])
	text = text[start:]
	value, err := jsontext.NewDecoder(bytes.NewBuffer(text)).ReadValue()
	if err != nil {
		return nil, explain(text, line, err, depth)
	}
	if rest := skipSpace(text, len(value)); rest < len(text) {
		return nil, invalid.At(line+textfile.LineEnds(text[:rest]), "more text follows the JSON value", "delete it, or put the values in one array")
	}
	return Value(text[:len(value)]), checkDepth(text[:len(value)], line, depth)
}

// Offset returns where part, which must be a slice of whole, starts in it.
func Offset(whole []byte, part Value) int { return cap(whole) - cap(part) }

func checkDepth(text []byte, line int, limit invalid.Limit) error {
	if int64(bytes.Count(text, []byte("{"))+bytes.Count(text, []byte("["))) <= limit.Max || text[0] == '"' {
		return nil
	}
	if _, deepest := nestedEnd(text, 0); int64(deepest) > limit.Max {
		return limit.Exceeded(line, "the JSON nests more than %d levels deep")
	}
	return nil
}
