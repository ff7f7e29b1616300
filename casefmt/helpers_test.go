package casefmt_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
)

// A fataler is a *testing.T or a *rapid.T.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

// sameData compares times with their offsets, and ignores where a value was read.
var sameData = cmp.Options{
	cmpopts.EquateNaNs(), cmpopts.EquateEmpty(), cmpopts.IgnoreTypes(forecast.Position{}),
	cmp.Transformer("time", func(t time.Time) string { return t.Format(time.RFC3339Nano) }),
}

func wantSame[T any](t fataler, got, want T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
	if diff := cmp.Diff(want, got, sameData); diff != "" {
		t.Fatalf("-want +got:\n%s", diff)
	}
}

func wantCodes(t *testing.T, warnings []forecast.Warning, codes ...string) {
	t.Helper()
	var got []string
	for _, w := range warnings {
		got = append(got, w.Code)
	}
	if !cmp.Equal(got, codes) {
		t.Errorf("warnings %q (%v), want %q", got, warnings, codes)
	}
}

// wantRefusal checks that err blames the input, gives a remedy, and says each phrase.
func wantRefusal(t *testing.T, err error, phrases ...string) *casefmt.InputError {
	t.Helper()
	refusal, ok := errors.AsType[*casefmt.InputError](err)
	if !ok || !errors.Is(err, forecast.ErrInvalid) {
		t.Fatalf("error %v, want an InputError that says %q", err, phrases)
	}
	for _, p := range refusal.Problems {
		if p.Cause == "" || p.Remedy == "" && p.Err == nil {
			t.Errorf("%+v has no cause or no remedy", p)
		}
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("error %q does not say %q", err, phrase)
		}
	}
	return refusal
}

// files maps paths with slashes to contents.
type files map[string]string

func (f files) write(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range f {
		path := filepath.Join(dir, filepath.FromSlash(name))
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func tempFile(t testing.TB, text string) string {
	t.Helper()
	return filepath.Join(files{"input": text}.write(t), "input")
}

const (
	cleanSeries = "date,P\n2023-01-30,0.35\n2023-01-31,0.4\n2023-02-01,0.125\n"
	cleanMeta   = `{"case_id": "a", "domain": "d", "source": "s", "cluster_id": null, "license": "MIT", "note": ""}`
)

// readCase reads a clean case folder with some of its files replaced.
func readCase(t *testing.T, changed files, opts casefmt.Options) (forecast.Case, []forecast.Warning, error) {
	t.Helper()
	all := files{"timeseries.csv": cleanSeries, "meta.json": cleanMeta}
	for name, text := range changed {
		all[name] = text
	}
	cases, warnings, err := casefmt.ReadCases(t.Context(), all.write(t), opts)
	if err != nil {
		return forecast.Case{}, nil, err
	}
	return cases[0], warnings, nil
}

func readSeries(t *testing.T, text string, opts casefmt.Options) (forecast.Series, []forecast.Warning, error) {
	t.Helper()
	c, warnings, err := readCase(t, files{"timeseries.csv": text}, opts)
	return c.Series, warnings, err
}

func keep[T any](records *[]T) func(T) error {
	return func(record T) error {
		*records = append(*records, record)
		return nil
	}
}

func day(year int, month time.Month, n int) time.Time {
	return time.Date(year, month, n, 0, 0, 0, 0, time.UTC)
}

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	w.Write([]byte(text))
	w.Close()
	return b.String()
}

func inUTF16(text string, bigEndian bool) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		if bigEndian {
			unit = unit<<8 | unit>>8
		}
		b = append(b, byte(unit), byte(unit>>8))
	}
	return string(b)
}
