package jsonscan

import (
	"bytes"
	"io"
	"slices"

	"github.com/holdout/holdout/internal/textfile"
)

// A Chunk is a run of whole records. A stream is valid JSON if each of its chunks is.
type Chunk struct {
	Text []byte
	// Line is the line on which Text starts.
	Line int
	// Last is set on the final chunk of a stream.
	Last bool
	// Overflow is set when no record ends within the size limit. Such a chunk is the last.
	Overflow bool
}

// A Chunker cuts a stream between records. It cuts an array into two arrays,
// by writing ][ for the comma between two records.
type Chunker struct {
	r         io.Reader
	size      int
	maxRecord int64
	line      int
	rest      []byte
}

// NewChunker returns a chunker that aims at chunks of size bytes.
func NewChunker(r io.Reader, size int, maxRecord int64) *Chunker {
	return &Chunker{r: r, size: size, maxRecord: maxRecord, line: 1}
}

// Next reads the next chunk into buffer, which it grows as needed.
func (c *Chunker) Next(buffer []byte) (Chunk, error) {
	text := append(buffer[:0], c.rest...)
	for {
		var err error
		text, err = fill(c.r, text, len(text)+max(c.size, len(text)))
		if err != nil && err != io.EOF {
			return Chunk{}, err
		}
		if err == io.EOF {
			return Chunk{Text: text, Line: c.line, Last: true}, nil
		}
		if end, atComma := lastCut(text); end > 0 {
			c.rest = append(c.rest[:0], text[end:]...)
			chunk := Chunk{Text: text[:end], Line: c.line}
			if atComma {
				chunk.Text = append(chunk.Text, ']')
				c.rest[0] = '['
			}
			c.line += textfile.LineEnds(chunk.Text)
			return chunk, nil
		}
		// A cut needs a record and the space before the next, and each may reach the limit.
		if int64(len(text)-c.size)/2 > c.maxRecord {
			return Chunk{Text: text, Line: c.line, Last: true, Overflow: true}, nil
		}
	}
}

// fill reads until text has size bytes. Unlike [io.ReadFull], it tells the end of r from a failure.
func fill(r io.Reader, text []byte, size int) ([]byte, error) {
	text = slices.Grow(text, size-len(text))
	for len(text) < size {
		n, err := r.Read(text[len(text):size])
		text = text[:len(text)+n]
		if err != nil {
			return text, err
		}
	}
	return text, nil
}

// lastCut returns an index near the end of text that lies between two records,
// or 0, and whether the comma of an array stands there.
func lastCut(text []byte) (cut int, atComma bool) {
	// No string holds a raw line end, and no value holds } and { with only space
	// between. So that pair around a line end is a boundary, found without parsing.
	end := bytes.LastIndexByte(text, '\n')
	for tries := 0; end > 0 && tries < 256; tries++ {
		before := bytes.TrimRight(text[:end], space)
		if bytes.HasSuffix(before, []byte("}")) && bytes.HasPrefix(text[skipSpace(text, end):], []byte("{")) {
			return len(before), false
		}
		end = bytes.LastIndexByte(before, '\n')
	}
	for end = 0; end >= 0; {
		gap, _, found := bytes.Cut(text[end:], []byte("{"))
		if !found {
			break
		}
		if end > 0 {
			atComma = string(bytes.Trim(gap, space)) == ","
			cut = end + bytes.LastIndexByte(gap, ']') + 1
			if atComma {
				cut = skipSpace(text, end)
			}
		}
		end, _ = nestedEnd(text, end+len(gap))
	}
	return cut, atComma
}

// nestedEnd returns the index after the object or array that opens at i, or -1
// if it does not close, and how deep it nests. The text need not be valid.
func nestedEnd(text []byte, i int) (end, deepest int) {
	inString := false
	for depth := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == '\\':
			i++
		case b == '"':
			inString = !inString
		case inString:
		case b == '{', b == '[':
			depth++
			deepest = max(deepest, depth)
		case b == '}', b == ']':
			depth--
			if depth == 0 {
				return i + 1, deepest
			}
		}
	}
	return -1, deepest
}
