package parquet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/holdout/holdout/casefmt/internal/frame"
	"github.com/holdout/holdout/internal/invalid"
)

func contents(t testing.TB, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// labels reads every column of a file as text.
func labels(data []byte) (*frame.Frame, error) { return readAll(data, true) }

func readAll(data []byte, asText bool) (f *frame.Frame, err error) {
	limit := invalid.Limit{Max: 1 << 22}
	opts := frame.TypedOptions{LineBytes: limit, TableBytes: limit, MetadataBytes: limit, Rows: limit}
	typed, err := open(bytes.NewReader(data), int64(len(data)), opts)
	if err != nil {
		return nil, err
	}
	file := &frame.File{Typed: typed, Header: typed.Header}
	r := frame.Reader{Rows: limit, Cells: limit, Memory: invalid.Limit{Max: 1 << 30}, Workers: 1}
	r.Report = func(_ string, problem error) bool {
		err = problem
		return false
	}
	for i, name := range typed.Header {
		file.Sources, r.Columns = append(file.Sources, i), append(r.Columns, &frame.Column{Name: name, IsText: asText})
	}
	r.Read(context.Background(), file)
	return r.Frame(), err
}

// written has the four rows that testdata/write.py repeats.
var written = map[string]string{
	"text":    "01||Łąka|Łąki",
	"binary":  "a||0xff00|",
	"bool":    "True||False|True",
	"int8":    "-128||127|0",
	"uint32":  "4294967295||2147483648|0",
	"int64":   "-9223372036854775808||9007199254740993|7",
	"uint64":  "18446744073709551615||9223372036854775808|7",
	"list":    "(nested)|(nested)|(nested)|(nested)",
	"record":  "(nested)|(nested)|(nested)|(nested)",
	"half":    "-1.5||65504|0.000000059604645",
	"float":   "0.025|||-2",
	"double":  "0.1||+Inf|1.125",
	"decimal": "1.25||-3.1|0",
	"wide":    "0.1||-123456.789|1",
	"date":    "1500-01-01||9999-12-31|2262-04-12",
	"clock":   "00:00:00||23:59:59.25|08:30:00",
	"millis":  "1500-01-01||9999-12-31T01:00:00|2262-04-12",
	"micros":  "1500-01-01||9999-12-31T01:00:00|2262-04-12",
	"nanos":   "2024-02-29||1969-12-31T23:59:59.25|2024-07-01T08:30:00",
	"instant": "2024-02-29T00:00:00Z||1969-12-31T23:59:59.25Z|2024-07-01T08:30:00Z",
	"uuid":    "00112233-4455-6677-8899-aabbccddeeff||00000000-0000-0000-0000-000000000000|00112233-4455-6677-8899-aabbccddeeff",
	"null":    "|||",
}

func TestEveryTypeCodecAndEncoding(t *testing.T) {
	paths, _ := filepath.Glob("testdata/types-*.parquet")
	if len(paths) != 8 {
		t.Fatalf("the files are %q", paths)
	}
	for _, path := range paths {
		f, err := labels(contents(t, path))
		if err != nil || f.Rows != 160 && f.Rows != 8 {
			t.Errorf("%s: %v", path, err)
			continue
		}
		for _, c := range f.Columns {
			if want := slices.Repeat(strings.Split(written[c.Name], "|"), f.Rows/4); !slices.Equal(c.Cells(), want) {
				t.Errorf("%s: %s is %q, want %s over and over", path, c.Name, c.Cells(), written[c.Name])
			}
		}
	}
}

func TestTheAnnotationsOfOlderFiles(t *testing.T) {
	minusOne := bytes.Repeat([]byte{0xff}, 8)
	for converted, want := range map[deprecated.ConvertedType]string{
		deprecated.Uint64:          "18446744073709551615",
		deprecated.Int64:           "-1",
		deprecated.TimestampMillis: "1970-01-01T00:59:59.999+01:00",
		deprecated.TimestampMicros: "1970-01-01T00:59:59.999999+01:00",
	} {
		k, err := kindOf(format.SchemaElement{Type: thrift.New(format.Int64), ConvertedType: thrift.New(converted)}, time.FixedZone("", 3600))
		if err != nil || k.text(minusOne) != want {
			t.Errorf("annotation %d: %s, %v, want %s", converted, k.text(minusOne), err, want)
		}
	}
}

// checkDamaged wants an error that blames the input, or columns of one length.
func checkDamaged(t *testing.T, data []byte, asText bool) error {
	f, err := readAll(data, asText)
	if err != nil && !errors.Is(err, invalid.Err) {
		t.Fatalf("the error does not blame the input: %v", err)
	}
	if err == nil && slices.ContainsFunc(f.Columns, func(c *frame.Column) bool { return c.Len() != f.Rows }) {
		t.Fatal("the columns differ in length")
	}
	return err
}

func TestADamagedPageIsFoundByItsChecksum(t *testing.T) {
	data := contents(t, "testdata/types-checksums.parquet")
	whole := &file{ReaderAt: bytes.NewReader(data), size: int64(len(data)), opts: frame.TypedOptions{MetadataBytes: invalid.Limit{Max: 1 << 20}}}
	if err := whole.readFooter(); err != nil {
		t.Fatal(err)
	}
	for i, field := range slices.DeleteFunc(whole.fields, func(f field) bool { return f.nested }) {
		at := whole.Groups[0].Columns[field.leaf].Chunk
		// These are the last bytes of the dictionary, if there is one, and of the data.
		ends := []int64{at.Data + at.Size}
		if at.Dictionary > 0 {
			ends = []int64{at.Data, at.Dictionary + at.Size}
		}
		for _, end := range ends {
			damaged := slices.Clone(data)
			damaged[end-1] ^= 1 << (i % 8)
			want := fmt.Sprintf("the column %q is damaged: a page does not match its checksum", field.Name)
			if _, err := labels(damaged); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
	}
}

func TestNoDamageCausesAPanic(t *testing.T) {
	step := 7
	if testing.Short() {
		step = 59
	}
	for _, name := range []string{"encodings", "lz4", "polars", "duckdb"} {
		data := contents(t, "testdata/types-"+name+".parquet")
		for at := 0; at < len(data); at += step {
			damaged := slices.Clone(data)
			damaged[at] ^= byte(1 + at%255)
			checkDamaged(t, damaged, at%2 == 0)
			if err := checkDamaged(t, data[:at], true); err == nil {
				t.Fatalf("the first %d bytes of %s are read", at, name)
			}
		}
	}
}

func TestMetadataCannotClaimMemoryOrStack(t *testing.T) {
	for name, data := range map[string][]byte{
		"a list of 2^31−1 structs": {0x29, 0xfc, 0xff, 0xff, 0xff, 0xff, 0x07},
		"a list of empty structs":  append([]byte{0x29, 0xfc, 100}, make([]byte, 101)...),
		"structs in structs":       bytes.Repeat([]byte{0x1c}, 100),
		"lists of them":            bytes.Repeat([]byte{0x19, 0x1c}, 100),
		"lists in lists":           bytes.Repeat([]byte{0x19}, 100),
	} {
		if _, err := unmarshal(data, new(footer)); !errors.Is(err, errThrift) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, name := range []string{"encodings", "int96", "duckdb"} {
		f.Add(contents(f, "testdata/types-"+name+".parquet"), name != "duckdb")
	}
	f.Fuzz(func(t *testing.T, data []byte, asText bool) { checkDamaged(t, data, asText) })
}
