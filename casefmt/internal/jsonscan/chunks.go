package jsonscan

import (
	"bytes"
	"io"
	"slices"

	"github.com/holdout/holdout/internal/textfile"
)

// A Chunk is a run of whole records.
type Chunk struct {
	Text []byte
	// Line is the line on which Text starts.
	Line int
	// Last is set on the final chunk of a stream.
	Last bool
	// Overflow is set when no record ends within the size limit. Such a chunk is the last.
	Overflow bool
}

// A Chunker cuts a stream between records.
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
		if text, err = fill(c.r, text, len(text)+max(c.size, len(text))); err == io.EOF {
			return Chunk{Text: text, Line: c.line, Last: true}, nil
		} else if err != nil {
			return Chunk{}, err
		}
		if end := lastRecordEnd(text); end > 0 {
			chunk := Chunk{Text: text[:end], Line: c.line}
			c.rest = append(c.rest[:0], text[end:]...)
			c.line += textfile.LineEnds(chunk.Text)
			return chunk, nil
		}
		if int64(len(text)-c.size) > c.maxRecord {
			return Chunk{Text: text, Line: c.line, Last: true, Overflow: true}, nil
		}
	}
}

func fill(r io.Reader, text []byte, size int) ([]byte, error) {
	text = slices.Grow(text, size-len(text))
	for len(text) < size {
		n, err := r.Read(text[len(text):size])
		if text = text[:len(text)+n]; err != nil {
			return text, err
		}
	}
	return text, nil
}

// lastRecordEnd returns an index near the end of text at which a record ends, or 0.
func lastRecordEnd(text []byte) int {
	// No string holds a raw line end, and no value holds } and { with only space
	// between. So that pair around a line end is a boundary, found without parsing.
	for end, tries := len(text), 0; tries < 256; tries++ {
		if end = bytes.LastIndexByte(text[:end], '\n'); end < 0 {
			break
		}
		next := skipSpace(text, end)
		if end = len(bytes.TrimRight(text[:end], " \t\r\n")); end > 0 && text[end-1] == '}' && next < len(text) && text[next] == '{' {
			return end
		}
	}
	last := 0
	for {
		open := bytes.IndexByte(text[last:], '{')
		if open < 0 {
			return last
		}
		end, _ := nestedEnd(text, last+open)
		if end < 0 {
			return last
		}
		last = end
	}
}
