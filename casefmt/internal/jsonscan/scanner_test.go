package jsonscan

import (
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/holdout/holdout/internal/invalid"
)

var roomy = Limits{Bytes: invalid.Limit{Max: 1 << 20}, Depth: invalid.Limit{Max: 64}}

const flatRecord = `{"id": "pé, with a long name", "n":-1.5e+3,"list":[0,"a",true] ,"map":{"a":0.25, "b":null},"f":false}`

func sameMember(a, b Member) bool {
	return string(a.Name) == string(b.Name) && string(a.Value) == string(b.Value)
}

// checkFlat holds the fast path to the JSON library, and reports whether it took the text.
func checkFlat(t *testing.T, text []byte) bool {
	t.Helper()
	if !utf8.Valid(text) || !is(text, 0, '{') {
		return false
	}
	size, members := splitFlat(text, nil)
	_, before := splitFlat([]byte(flatRecord), nil)
	for i := range before {
		before[i].Tag = 1
	}
	earlier := slices.Clone(before)
	sizeAfter, after := splitFlat(text, before)
	if sizeAfter != size || !slices.EqualFunc(after, members, sameMember) {
		t.Fatalf("%q: alone it gives %d %q, after another record %d %q", text, size, members, sizeAfter, after)
	}
	for i, m := range after {
		if sameName := i < len(earlier) && string(m.Name) == string(earlier[i].Name); sameName != (m.Tag == 1) {
			t.Fatalf("%q: the member %s has the tag %d", text, m.Name, m.Tag)
		}
	}
	if size == 0 {
		return false
	}
	general := Scanner{limits: roomy}
	want, err := general.anyObject(text, 1)
	if err != nil || size != want || !slices.EqualFunc(members, general.members, sameMember) || strings.ContainsAny(string(text[:size]), "\r\n") {
		t.Fatalf("%q: the fast path gives %d %q, the library %d %q, %v", text, size, members, want, general.members, err)
	}
	return true
}

func TestFastPathAgreesWithTheLibraryAfterAnyOneByteEdit(t *testing.T) {
	if !checkFlat(t, []byte(flatRecord)) {
		t.Fatal("the fast path does not take a clean record")
	}
	for i := range len(flatRecord) {
		checkFlat(t, []byte(flatRecord[:i]))
		checkFlat(t, []byte(flatRecord[:i]+flatRecord[i+1:]))
		for b := range byte(utf8.RuneSelf) {
			checkFlat(t, []byte(flatRecord[:i]+string(b)+flatRecord[i:]))
			checkFlat(t, []byte(flatRecord[:i]+string(b)+flatRecord[i+1:]))
		}
	}
}

func FuzzFastPath(f *testing.F) {
	f.Add([]byte(flatRecord))
	f.Add([]byte(`{"a":"\"","b":01,"c":[],"d":{"e":{}}}`))
	f.Fuzz(func(t *testing.T, text []byte) { checkFlat(t, text) })
}

func TestRecordsAndLinesDoNotDependOnTheChunkSize(t *testing.T) {
	for text, want := range map[string][]int{
		"{\"a\":1}\r\n\r\n{\"a\":\"}\\\"{\"}\r{\"a\":3}\n":                   {1, 3, 4},
		"[\n {\"a\": [\n{},\n{}]},\n {\"a\": 2}, {\"a\": 3}\n]":              {2, 5, 5},
		"{\n\"a\": {\n}\n}\n{\n\"a\": 2\n}\xef\xbb\xbf{\n\"a\":\"caf\xe9\"}": {1, 5, 7},
	} {
		for size := 1; size <= len(text); size++ {
			if got := recordLines(t, text, size); !slices.Equal(got, want) {
				t.Errorf("%q in chunks of %d: lines %v, want %v", text, size, got, want)
			}
		}
	}
}

func recordLines(t *testing.T, text string, size int) (lines []int) {
	chunker := NewChunker(strings.NewReader(text), size, roomy.Bytes.Max)
	for {
		chunk, err := chunker.Next(nil)
		var s Scanner
		for s.Reset(chunk, roomy); err == nil; {
			var line int
			if _, line, err = s.Next(); err == nil {
				lines = append(lines, line)
			}
		}
		if err != io.EOF {
			t.Fatal(err)
		}
		if chunk.Last {
			return lines
		}
	}
}

func TestSlipsAreNamedWithTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"a\": 1,\n}":           "line 2: JSON allows no trailing comma",
		"[1,\n]":                    "line 1: JSON allows no trailing comma",
		"\n// why\n{}":              "line 2: JSON allows no comments",
		"{\"a\": 1, # why\n}":       "line 1: JSON allows no comments",
		"{'a': 1}":                  "double quotes",
		"{\r\"a\": NaN}":            "line 2: NaN",
		"{\"a\": -Infinity}":        "Infinity",
		"{\"a\": None}":             "Python",
		"{\"a\": 1,\n\"a\": 2}":     `line 2: duplicate key "a"`,
		"{\"a\": [1, 2":             "cut short",
		"{\"a\": \"b\n}":            "inside a string",
		"{}\n{}":                    "line 2: more text",
		"{\"a\": 1\n\"b\": 2}":      "line 2: not valid JSON",
		" \n":                       "empty",
		strings.Repeat("[", 20_000): "more than 64 levels",
	} {
		if _, err := Document([]byte(text), roomy.Depth); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: error %v, want %q", text, err, want)
		}
	}
}
