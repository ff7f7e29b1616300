package textfile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/testkit"
)

var kilobyte = invalid.Limit{Max: 1000}

func zipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	w.Write([]byte(text))
	w.Close()
	return b.String()
}

var encodings = map[string]string{
	"UTF-8":                "ab é€\n",
	"UTF-8 with a mark":    "\xef\xbb\xbfab é€\n",
	"Windows-1252":         "ab \xe9\x80\n",
	"UTF-16LE":             "\xff\xfea\x00b\x00 \x00\xe9\x00\xac\x20\n\x00",
	"UTF-16BE":             "\xfe\xff\x00a\x00b\x00 \x00\xe9\x20\xac\x00\n",
	"both in one line":     "ab é\x80\n",
	"gzip of Windows-1252": zipped("ab \xe9\x80\n"),
	"two gzips joined":     zipped("ab ") + zipped("é€\n"),
}

func TestEncodings(t *testing.T) {
	for name, data := range encodings {
		if got, err := Decode(strings.NewReader(data), kilobyte); string(got) != "ab é€\n" || err != nil {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}

func TestReadMendsEachLineAndItsEnd(t *testing.T) {
	path := filepath.Join(t.TempDir(), "settings")
	if err := os.WriteFile(path, []byte("é\r\n\xe9\rc\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if got, err := Read(path, 100); string(got) != "é\né\nc\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRefusals(t *testing.T) {
	whole := zipped(strings.Repeat("some text\n", 20))
	for data, want := range map[string]string{
		"PK\x03\x04\x14\x00\x06\x00":                   "workbook",
		"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\x00\x00\x00": "workbook",
		"\xff\xfe\x00\x00a\x00\x00\x00b\x00\x00\x00":   "UTF-32",
		"d\x00a\x00t\x00e\x00":                         "unmarked UTF-16",
		zipped(whole):                                  "unpack",
		whole[:len(whole)-12]:                          "cut short",
		whole[:len(whole)-8] + "12345678":              "damaged",
		strings.Repeat("a", 1001):                      "more than 1000 bytes",
		strings.Repeat("\x80", 400):                    "more than 1000 bytes",
		zipped(strings.Repeat("a", 1_000_000)):         "after decompression",
	} {
		if _, err := Decode(strings.NewReader(data), kilobyte); !errors.Is(err, invalid.Err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: error %v, want %q", data, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, data := range encodings {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := Decode(bytes.NewReader(data), kilobyte)
		if err != nil && !errors.Is(err, invalid.Err) || !utf8.Valid(text) || len(text) > 1000 {
			t.Fatalf("%q, %v", text, err)
		}
	})
}

func TestValidUTF8NeverChanges(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		before, after := rapid.String().Draw(t, "before"), rapid.String().Draw(t, "after")
		if got := string(ToUTF8([]byte(before + "José \xe9" + after))); got != before+"José é"+after {
			t.Fatalf("got %q", got)
		}
	})
}

func TestDecodeWhateverTheReadsAndTheLimit(t *testing.T) {
	const text = "date,P\n"
	for _, r := range []io.Reader{iotest.OneByteReader(strings.NewReader("\ufeff" + text)), iotest.DataErrReader(strings.NewReader(text))} {
		if got, err := Decode(r, invalid.Limit{Max: math.MaxInt64}); string(got) != text || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	}
	for _, n := range []int{1, 100} {
		cut := io.MultiReader(strings.NewReader(strings.Repeat(text, n)), iotest.ErrReader(io.ErrUnexpectedEOF))
		if _, err := Decode(cut, kilobyte); err != io.ErrUnexpectedEOF {
			t.Errorf("a failure after %d lines became %v", n, err)
		}
	}
}
