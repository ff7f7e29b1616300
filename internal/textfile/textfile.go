// Package textfile turns the bytes of a user's file into UTF-8 text. It undoes
// gzip and the encoding, and refuses whatever is then not valid UTF-8.
//
// A byte-order mark settles the encoding. Without one it is the encoding that
// the caller names, by a label of the WHATWG Encoding Standard; "" is UTF-8.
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
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/holdout/holdout/internal/invalid"
)

// Read returns the text of a settings file of at most maxBytes, with every
// line end as LF. An error does not always name the path.
func Read(path string, maxBytes int64, encoding string) ([]byte, error) {
	text, err := ReadVerbatim(path, invalid.Limit{Max: maxBytes}, encoding)
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(text, []byte("\r"), []byte("\n")), err
}

// ReadVerbatim returns the text of a file with its line ends as they are.
func ReadVerbatim(path string, size invalid.Limit, encoding string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return nil, invalid.New("this is a folder", "name the file itself")
	}
	return Decode(file, size, encoding)
}

// Decode returns all the text in r.
func Decode(r io.Reader, size invalid.Limit, encoding string) ([]byte, error) {
	r, err := newReader(r, size, encoding)
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(r, max(size.Max, size.Max+1))) // the sum may overflow
	if err != nil {
		return nil, err
	}
	if int64(len(text)) > size.Max {
		return nil, size.Exceeded(0, "the file holds more than %d bytes of text")
	}
	return text, nil
}

// NewReader returns a reader of the text in r, which yields only valid UTF-8.
// At any other byte it fails with an error that names the line.
func NewReader(r io.Reader, unzipped invalid.Limit, encoding string) (io.Reader, error) {
	return newReader(bufio.NewReaderSize(r, readBytes), unzipped, encoding)
}

func newReader(r io.Reader, unzipped invalid.Limit, encoding string) (io.Reader, error) {
	raw, head, err := unzip(r, unzipped)
	if err != nil {
		return nil, err
	}
	if hasMark(head) {
		encoding = UTF8 // no other name would change how the file is read
	}
	unmarked, err := decoder(encoding)
	if err != nil {
		return nil, err
	}
	text, head, err := peek(transform.NewReader(raw, unicode.BOMOverride(unmarked)))
	if err != nil {
		return nil, err
	}
	if isBinary(head) {
		return nil, invalid.New(fmt.Sprintf("the file is binary, not text: it starts with %+.8q", head),
			"save a workbook or other data file as CSV (records as JSON), unpack an archive, and save UTF-32 or unmarked UTF-16 as UTF-8")
	}
	return transform.NewReader(text, &validator{encoding: encoding, decoded: unmarked != transform.Nop}), nil
}

// unzip is peek for the bytes that r holds, in gzip or not.
func unzip(r io.Reader, limit invalid.Limit) (io.Reader, []byte, error) {
	raw, head, err := peek(r)
	if err != nil || !bytes.HasPrefix(head, []byte("\x1f\x8b")) {
		return raw, head, err
	}
	archive, err := gzip.NewReader(raw)
	if err != nil {
		return nil, nil, explainGzip(err)
	}
	return peek(&gzipReader{archive: archive, limit: limit})
}

// readBytes is the size of a read from a streamed file. Transformers ask for far less.
const readBytes = 64 << 10

func hasMark(head []byte) bool {
	start := string(head)
	return strings.HasPrefix(start, "\ufeff") || strings.HasPrefix(start, "\xff\xfe") || strings.HasPrefix(start, "\xfe\xff")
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

// LineEnds counts the LFs, CRLFs and lone CRs in text.
func LineEnds(text []byte) int {
	n := bytes.Count(text, []byte("\n"))
	if returns := bytes.Count(text, []byte("\r")); returns > 0 {
		n += returns - bytes.Count(text, []byte("\r\n"))
	}
	return n
}
