// Package textfile turns the bytes of a user's file into UTF-8 text. It
// undoes gzip, UTF-16, Windows-1252 and byte-order marks, and says what a file
// that is not text looks like.
package textfile

import (
	"bufio"
	"bytes"
	"io"
	"math"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/holdout/holdout/internal/invalid"
)

// BOM is the byte-order mark in UTF-8.
const BOM = "\xef\xbb\xbf"

const (
	sniffBytes = 512
	// largestGuess bounds the memory that is set aside on the word of a file's size.
	largestGuess = 16 << 20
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
	info, err := file.Stat()
	switch {
	case err != nil:
		return Decode(file, size)
	case info.IsDir():
		return nil, invalid.New("this is a folder", "name the file itself")
	}
	return decode(file, size, int(min(info.Size(), size.Max, largestGuess)))
}

// Decode returns all the text in r.
func Decode(r io.Reader, size invalid.Limit) ([]byte, error) { return decode(r, size, 0) }

func decode(r io.Reader, size invalid.Limit, likelyBytes int) ([]byte, error) {
	const tooLarge = "the file holds more than %d bytes of text"
	r, err := NewReader(r, size)
	if err != nil {
		return nil, err
	}
	data, err := readAll(&limited{r, size.Max, size.Exceeded(0, tooLarge)}, likelyBytes)
	if err != nil {
		return nil, err
	}
	if data = recode(data, size.Max); int64(len(data)) > size.Max {
		return nil, size.Exceeded(0, tooLarge)
	}
	return data, nil
}

// readAll is [io.ReadAll] in one allocation, if r holds no more than is likely.
func readAll(r io.Reader, likelyBytes int) ([]byte, error) {
	data := make([]byte, max(0, likelyBytes)+1)
	for n := 0; n < len(data); {
		read, err := r.Read(data[n:])
		if n += read; err == io.EOF {
			return data[:n], nil
		} else if err != nil {
			return nil, err
		}
	}
	return io.ReadAll(io.MultiReader(bytes.NewReader(data), r))
}

// NewReader undoes gzip, UTF-16 and a byte-order mark as r is read. What it
// yields may still be Windows-1252: pass whole lines through [ToUTF8].
func NewReader(r io.Reader, unzipped invalid.Limit) (io.Reader, error) {
	buffered, head, err := peek(r)
	if err == nil && bytes.HasPrefix(head, []byte(gzipMagic)) {
		var archive io.Reader
		if archive, err = gunzip(bufio.NewReader(buffered), unzipped); err != nil {
			return nil, err
		}
		buffered, head, err = peek(archive)
	}
	if err != nil {
		return nil, err
	}
	if order, ok := utf16Order(head); ok {
		buffered, head, err = peek(unicode.UTF16(order, unicode.UseBOM).NewDecoder().Reader(buffered))
		if err != nil {
			return nil, err
		}
	}
	text := bytes.TrimPrefix(head, []byte(BOM))
	if err := checkIsText(text); err != nil {
		return nil, err
	}
	_, err = buffered.Discard(len(head) - len(text))
	return buffered, err
}

func peek(r io.Reader) (*bufio.Reader, []byte, error) {
	buffered := bufio.NewReaderSize(r, sniffBytes)
	head, err := buffered.Peek(sniffBytes)
	if err == io.EOF {
		err = nil
	}
	return buffered, head, err
}

// utf16Order knows UTF-16 by its mark, or by two ASCII characters at the start.
func utf16Order(head []byte) (unicode.Endianness, bool) {
	switch {
	case bytes.HasPrefix(head, []byte("\xff\xfe")):
		return unicode.LittleEndian, true
	case bytes.HasPrefix(head, []byte("\xfe\xff")):
		return unicode.BigEndian, true
	case len(head) < 4:
		return unicode.BigEndian, false
	case head[0] != 0 && head[1] == 0 && head[2] != 0 && head[3] == 0:
		return unicode.LittleEndian, true
	}
	return unicode.BigEndian, head[0] == 0 && head[1] != 0 && head[2] == 0 && head[3] != 0
}

// ToUTF8 reads each line that is not UTF-8 as Windows-1252. Going by line
// keeps a file right when two programs have appended to it.
func ToUTF8(data []byte) []byte { return recode(data, math.MaxInt64) }

// recode stops once the text is longer than most, as it can triple in size.
func recode(data []byte, most int64) []byte {
	if utf8.Valid(data) {
		return data
	}
	text := make([]byte, 0, len(data)+len(data)/8)
	for line := range bytes.Lines(data) {
		if utf8.Valid(line) {
			text = append(text, line...)
			continue
		}
		for _, b := range line {
			if text = utf8.AppendRune(text, charmap.Windows1252.DecodeByte(b)); int64(len(text)) > most {
				return text
			}
		}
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

type limited struct {
	r        io.Reader
	left     int64
	tooLarge error
}

func (l *limited) Read(p []byte) (int, error) {
	n, err := l.r.Read(p)
	if l.left -= int64(n); l.left < 0 {
		return 0, l.tooLarge
	}
	return n, err
}
