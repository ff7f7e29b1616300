package textfile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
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
	"UTF-8":             "ab é€\n",
	"UTF-8 with a mark": "\xef\xbb\xbfab é€\n",
	"UTF-16LE":          "\xff\xfea\x00b\x00 \x00\xe9\x00\xac\x20\n\x00",
	"UTF-16BE":          "\xfe\xff\x00a\x00b\x00 \x00\xe9\x20\xac\x00\n",
	"gzip with a mark":  zipped("\ufeffab é€\n"),
	"two gzips joined":  zipped("ab ") + zipped("é€\n"),
}

func TestEncodings(t *testing.T) {
	for name, data := range encodings {
		if got, err := Decode(strings.NewReader(data), kilobyte, ""); string(got) != "ab é€\n" || err != nil {
			t.Errorf("%s: %q, %v", name, got, err)
		}
	}
}

func TestReadMendsEachLineEnd(t *testing.T) {
	path := filepath.Join(t.TempDir(), "settings")
	if err := os.WriteFile(path, []byte("\xe9\r\n\xe9\rc\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	if got, err := Read(path, 100, "windows-1252"); string(got) != "é\né\nc\n" || err != nil {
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
		zipped(strings.Repeat("a", 1_000_000)):         "after decompression",
	} {
		if _, err := Decode(strings.NewReader(data), kilobyte, ""); !errors.Is(err, invalid.Err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20q: error %v, want %q", data, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, data := range encodings {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, err := Decode(bytes.NewReader(data), kilobyte, "")
		if err != nil && !errors.Is(err, invalid.Err) || !utf8.Valid(text) || len(text) > 1000 {
			t.Fatalf("%q, %v", text, err)
		}
	})
}

func TestANamedEncoding(t *testing.T) {
	for _, c := range []struct{ encoding, data, want, refusal string }{
		{encoding: "windows-1250", data: "\xa3\xb9ka \xd8eka", want: "Łąka Řeka"},
		{encoding: "windows-1250", data: "T\xcc\x8a\xcdN", want: "TĚŠÍN"}, // CC 8A is UTF-8 too
		{encoding: "Latin1", data: zipped("\xe9\x80"), want: "é€"},
		{encoding: "shift_jis", data: "\x93\x8c\x8b\x9e", want: "東京"},
		{encoding: "utf-16le", data: "a\x00b\x00c\x00\xe9\x00", want: "abcé"},
		{encoding: "windows-1250", data: "plain", want: "plain"},
		{encoding: "windows-1250", data: "\ufeffŁąka\ufffd", want: "Łąka\ufffd"},
		{encoding: "windows-1250", data: "Łąka", refusal: "the file is UTF-8"},
		{encoding: "windows-1250", data: "mąka" + strings.Repeat("\n", 9000), refusal: "the file is UTF-8"},
		{encoding: "shift_jis", data: "a\n\x93\n", refusal: "line 2: the text is not shift_jis"},
		{encoding: "windows-1252", data: strings.Repeat("\x80", 4000), refusal: "more than 10000 bytes"},
		{encoding: "klingon", data: "a", refusal: "not known"},
	} {
		got, err := Decode(strings.NewReader(c.data), invalid.Limit{Max: 10_000}, c.encoding)
		if string(got) != c.want || (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%.20q as %s: %q, %v", c.data, c.encoding, got, err)
		}
	}
}

func TestTheOptionIsNamedOnlyWhereItWouldHelp(t *testing.T) {
	for _, c := range []struct {
		encoding, data string
		named          bool
	}{{"", "caf\xe9", true}, {"", "\ufeffcaf\xe9", false}, {"windows-1252", "\ufeffcaf\xe9", false}, {UTF8, "caf\xe9", false}} {
		_, err := Decode(strings.NewReader(c.data), kilobyte, c.encoding)
		if !errors.Is(err, invalid.Err) || strings.Contains(err.Error(), "Options.Encoding") != c.named {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func TestValidTextPassesAndTheFirstOtherByteIsPlaced(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		line := rapid.StringOfN(rapid.RuneFrom([]rune("aé€𝄞\ufffd")), 1, 9, -1).Draw(t, "line")
		end := rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "end")
		n := rapid.IntRange(0, 3000).Draw(t, "lines")
		text, size := strings.Repeat(line+end, n), invalid.Limit{Max: 1 << 20}
		if got, err := Decode(strings.NewReader(text), size, ""); string(got) != text || err != nil {
			t.Fatalf("valid text changed: %v", err)
		}
		_, err := Decode(strings.NewReader(text+"\xe9"+text), size, "")
		if want := fmt.Sprintf("line %d: the byte 0xE9", n+1); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Fatalf("got %v, want %s", err, want)
		}
	})
}

func TestDecodeWhateverTheReadsAndTheLimit(t *testing.T) {
	const text = "date,P\n"
	for _, r := range []io.Reader{iotest.OneByteReader(strings.NewReader("\ufeff" + text)), iotest.DataErrReader(strings.NewReader(text))} {
		if got, err := Decode(r, invalid.Limit{Max: math.MaxInt64}, ""); string(got) != text || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	}
	for _, n := range []int{1, 100} {
		cut := io.MultiReader(strings.NewReader(strings.Repeat(text, n)), iotest.ErrReader(io.ErrUnexpectedEOF))
		if _, err := Decode(cut, kilobyte, ""); err != io.ErrUnexpectedEOF {
			t.Errorf("a failure after %d lines became %v", n, err)
		}
	}
}
