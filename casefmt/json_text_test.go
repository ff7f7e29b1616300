package casefmt

import (
	"encoding/json"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/invalid"
)

var roomySize, roomyDepth = invalid.Limit{Max: 1 << 20}, invalid.Limit{Max: 64}

// reference returns the records of text by encoding/json, and whether text is
// only objects and arrays of objects.
func reference(text string) (records []map[string]json.RawMessage, ok bool) {
	for decoder := json.NewDecoder(strings.NewReader(text)); ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil {
			return records, err == io.EOF
		}
		if value[0] != '[' {
			value = slices.Concat([]byte("["), value, []byte("]"))
		}
		var list []map[string]json.RawMessage
		if json.Unmarshal(value, &list) != nil || slices.ContainsFunc(list, func(m map[string]json.RawMessage) bool { return m == nil }) {
			return nil, false
		}
		records = append(records, list...)
	}
}

// scan reads all of text in chunks of about size bytes, and returns the first error.
func scan(text string, size int) (records []map[string]json.RawMessage, lines []int, first error) {
	err := cutChunks(strings.NewReader(text), size, roomySize.Max, func(c chunk) bool {
		var s recordScanner
		s.reset(c)
		for {
			switch err := s.next(roomySize, roomyDepth); {
			case err == io.EOF:
				return true
			case err == nil:
				record := map[string]json.RawMessage{}
				for _, m := range s.members {
					record[string(m.key.text())] = slices.Clone([]byte(m.value))
				}
				records, lines = append(records, record), append(lines, s.line)
			case first == nil:
				first = err
			}
		}
	})
	if err != nil {
		return nil, nil, err
	}
	return records, lines, first
}

// checkAgainstReference holds the scanner to encoding/json, in both directions.
func checkAgainstReference(t rapid.TB, text string, size int) {
	got, _, err := scan(text, size)
	want, valid := reference(text)
	if valid != (err == nil) || valid && !reflect.DeepEqual(got, want) {
		t.Fatalf("%q in chunks of %d gives %s, %v; encoding/json gives %s, %v", text, size, got, err, want, valid)
	}
	if problem, ok := err.(*invalid.Problem); !valid && (!ok || problem.Line < 1 || problem.Line > len(text)) {
		t.Fatalf("%q: %v has no line", text, err)
	}
}

func TestEveryShortArrangementIsReadOnlyIfItIsJSON(t *testing.T) {
	var extend func(text string, more int)
	extend = func(text string, more int) {
		for _, size := range []int{1, 3, 100} {
			checkAgainstReference(t, text, size)
		}
		for _, part := range []string{"{}", "[", "]", ",", "\n"} {
			if more > 0 {
				extend(text+part, more-1)
			}
		}
	}
	extend("", 6)
}

const sample = `[{"id": "p\"}{", "n":-1.5e+3},` + "\n" + `{"list":[{},true] ,"map":{"b":null}}]` + "\n{}\n{\"f\":false}"

func TestAnyOneByteEditIsReadOnlyIfItIsJSON(t *testing.T) {
	const record = `{"id": "a", "n":-1.5e+3,"list":[0,true] ,"map":{"b":null},"k":1}` + "\n"
	var edits []byte
	for b := range byte(utf8.RuneSelf) {
		// A short run tries the bytes that mean something in JSON, and one of each other class.
		if !testing.Short() || strings.IndexByte("{}[],:\"\\ \t\r\n-+.01eux\x00", b) >= 0 {
			edits = append(edits, b)
		}
	}
	for text, check := range map[string]func(edited string, size int){
		sample: func(edited string, size int) { checkAgainstReference(t, edited, size) },
		// JSON Lines are cut without being parsed.
		record: func(edited string, size int) { checkAgainstReference(t, record+edited+record, size) },
	} {
		for i := range len(text) {
			check(text[:i], 1+i%40)
			check(text[:i]+text[i+1:], 1+i%40)
			for _, b := range edits {
				check(text[:i]+string(b)+text[i:], 1+int(b))
				check(text[:i]+string(b)+text[i+1:], 1+int(b))
			}
		}
	}
}

func FuzzScanner(f *testing.F) {
	for _, seed := range []string{sample, `{"a":1,"b":"x"}{"a":12,"b": []}`, `[{"a":1},]`, `]],,,{}{}[,[`, `{"a":"\"","b":01,"c":[],"d":{"e":{}}}`} {
		f.Add(seed, uint8(5))
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		// The two differ by design on stray bytes, byte-order marks, lone surrogates and depth.
		if !utf8.ValidString(text) || strings.Contains(text, "\ufeff") || strings.Contains(strings.ToLower(text), `\ud`) || strings.Count(text, "[")+strings.Count(text, "{") > 64 {
			t.Skip()
		}
		checkAgainstReference(t, text, 1+int(size))
	})
}

func TestRecordsAndLinesDoNotDependOnTheChunkSize(t *testing.T) {
	for text, want := range map[string][]int{
		"{\"a\":1}\r\n\r\n{\"a\":\"}\\\"{\"}\r{\"a\":3}\n":                {1, 3, 4},
		"[\n {\"a\": [\n{},\n{}]},\n {\"a\": 2}, {\"a\": 3}\n]":           {2, 5, 5},
		"{\n\"a\": {\n}\n}\n{\n\"a\": 2\n}\xef\xbb\xbf{\n\"a\":\"café\"}": {1, 5, 7},
	} {
		for size := 1; size <= len(text); size++ {
			if _, got, err := scan(text, size); err != nil || !slices.Equal(got, want) {
				t.Errorf("%q in chunks of %d: lines %v, %v; want %v", text, size, got, err, want)
			}
		}
	}
}

func TestMistakesAreQuotedWithTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"{\n\"a\": 1,\n}":           `line 3: not valid JSON near "}"`,
		"[1,\n]":                    `line 2: not valid JSON near "]"`,
		"\n// why\n{}":              `line 2: not valid JSON near "// why`,
		"{\"a\": 1, # why\n}":       `line 1: not valid JSON near "# why`,
		"{'a': 1}":                  `near "'a'`,
		"{\r\"a\": NaN}":            `line 2: not valid JSON near "NaN`,
		"{\"a\": -Infinity}":        "Infinity",
		"{\"a\": None}":             `near "None`,
		"{\"a\": 1,\n\"a\": 2}":     `line 2: duplicate key "a"`,
		"{\"a\": [1, 2":             "cut short",
		"{\"a\": \"b\n}":            `'\n' in string`,
		"{}\n{}":                    "line 2: more text",
		"{\"a\": 1\n\"b\": 2}":      "line 2: not valid JSON",
		" \n":                       "empty",
		strings.Repeat("[", 20_000): "more than 64 levels",
	} {
		if _, err := soleValue([]byte(text), roomyDepth); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: error %v, want %q", text, err, want)
		}
	}
}
