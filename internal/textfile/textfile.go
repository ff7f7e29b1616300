// Package textfile turns the bytes of a user's file into UTF-8 text. It undoes
// gzip, byte-order marks with the UTF-16 that they announce, and Windows-1252.
package textfile

import (
	"bufio"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/holdout/holdout/internal/invalid"
)

// Read returns the text of a settings file of at most maxBytes, with every
// line end as LF. An error does not always name the path.
func Read(path string, maxBytes int64) ([]byte, error) {
	text, err := ReadVerbatim(path, invalid.Limit{Max: maxBytes})
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(text, []byte("\r"), []byte("\n")), err
}

// ReadVerbatim returns the text of a file with its line ends as they are.
func ReadVerbatim(path string, size invalid.Limit) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return nil, invalid.New("this is a folder", "name the file itself")
	}
	return Decode(file, size)
}

// Decode returns all the text in r.
func Decode(r io.Reader, size invalid.Limit) ([]byte, error) {
	r, err := NewReader(r, size)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(r, max(size.Max, size.Max+1))) // the sum may overflow
	if err != nil {
		return nil, err
	}
	text := ToUTF8(data)
	if int64(len(text)) > size.Max {
		return nil, size.Exceeded(0, "the file holds more than %d bytes of text")
	}
	return text, nil
}

// NewReader undoes gzip and a byte-order mark as r is read, and refuses binary
// data. What it yields may still be Windows-1252: pass it through [ToUTF8].
func NewReader(r io.Reader, unzipped invalid.Limit) (io.Reader, error) {
	raw, head, err := peek(r)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(head, []byte("\x1f\x8b")) {
		archive, err := gzip.NewReader(raw)
		if err != nil {
			return nil, explainGzip(err)
		}
		raw = &gzipReader{archive: archive, limit: unzipped}
	}
	text := raw
	// Text that starts in ASCII has no mark, and is spared the transformer's small reads.
	if len(head) == 0 || head[0] < ' ' || head[0] > '~' {
		text, head, err = peek(transform.NewReader(raw, unicode.BOMOverride(transform.Nop)))
	}
	if err == nil && isBinary(head) {
		err = invalid.New(fmt.Sprintf("the file is binary, not text: it starts with %+.8q", head),
			"save a workbook or other data file as CSV (records as JSON), unpack an archive, and save UTF-32 or unmarked UTF-16 as UTF-8")
	}
	return text, err
}

// peek returns a reader of all of r, and the first bytes of r.
func peek(r io.Reader) (io.Reader, []byte, error) {
	const size = 512
	buffered := bufio.NewReaderSize(r, size)
	head, err := buffered.Peek(size)
	if err == io.EOF {
		err = nil
	}
	return buffered, head, err
}

// isBinary reports whether head has more than a few control characters. They
// are about a tenth of compressed data, and half of UTF-16.
func isBinary(head []byte) bool {
	controls := 0
	for _, b := range head {
		if b < ' ' && b != '\t' && b != '\n' && b != '\r' && b != '\x1b' {
			controls++
		}
	}
	return controls > 2+len(head)/32
}

// A gzipReader fails once it has decompressed more than its limit.
type gzipReader struct {
	archive *gzip.Reader
	limit   invalid.Limit
	read    int64
}

func (g *gzipReader) Read(p []byte) (int, error) {
	n, err := g.archive.Read(p)
	g.read += int64(n)
	if g.read > g.limit.Max {
		return 0, g.limit.Exceeded(0, "the file holds more than %d bytes after decompression")
	}
	return n, explainGzip(err)
}

func explainGzip(err error) error {
	_, corrupt := errors.AsType[flate.CorruptInputError](err)
	switch {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return invalid.New("the gzip data stops early, so the file looks cut short", "copy or download it again")
	case corrupt, errors.Is(err, gzip.ErrChecksum), errors.Is(err, gzip.ErrHeader):
		return invalid.New("the gzip data is damaged", "copy or download the file again")
	}
	return err
}

// ToUTF8 reads each byte that is not part of valid UTF-8 as Windows-1252.
func ToUTF8(data []byte) []byte {
	if utf8.Valid(data) {
		return data
	}
	text := make([]byte, 0, len(data)+len(data)/8)
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		if size == 1 {
			r = charmap.Windows1252.DecodeByte(data[0])
		}
		text = utf8.AppendRune(text, r)
		data = data[size:]
	}
	return text
}

// LineEnds counts the LFs, CRLFs and lone CRs in text.
func LineEnds(text []byte) int {
	n := bytes.Count(text, []byte("\n"))
	if returns := bytes.Count(text, []byte("\r")); returns > 0 {
		n += returns - bytes.Count(text, []byte("\r\n"))
	}
	return n
}
