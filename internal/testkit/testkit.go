// Package testkit holds what the tests of several packages share.
package testkit

import (
	"bytes"
	"encoding/csv"
	"encoding/xml"
	"flag"
	"io"
	"math"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/safefile"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// RealData returns a path below the folder named by HOLDOUT_REAL_DATA, and
// skips the test when that is unset.
func RealData(t testing.TB, parts ...string) string {
	t.Helper()
	root := os.Getenv("HOLDOUT_REAL_DATA")
	if root == "" {
		t.Skip("HOLDOUT_REAL_DATA is not set")
	}
	return filepath.Join(root, filepath.Join(parts...))
}

// Check tests a property on the same inputs in every run. Pass -rapid.seed=N
// to try others.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	must(t, fixSeed())
	rapid.Check(t, property)
}

var fixSeed = sync.OnceValue(func() error {
	if flag.Lookup("rapid.seed").Value.String() != "0" {
		return nil
	}
	return flag.Set("rapid.seed", "1")
})

// A Reporter is a *testing.T or a *rapid.T.
type Reporter interface {
	Helper()
	Errorf(format string, args ...any)
}

// Close fails the test unless got is within an absolute tolerance of want.
// NaN and each infinity are close only to themselves.
func Close(t Reporter, name string, got, want, tolerance float64) {
	t.Helper()
	if got == want || math.IsNaN(got) && math.IsNaN(want) {
		return
	}
	if math.IsInf(want, 0) || !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s = %.15g, want %.15g within %g", name, got, want, tolerance)
	}
}

// Hostile is a name that would be a formula, a table cell, a tag, a link, a
// terminal command and a path, were it written as it is.
const Hostile = "=evil|\"'><evil a=\"\">[evil](evil)\n# evil\x1b[2J\u202e/../"

var markup = map[string]*regexp.Regexp{
	".txt":  regexp.MustCompile("[\x1b\u202e]|\n# evil"),
	".md":   regexp.MustCompile("[\x1b\u202e]|\n# evil|<evil|evil\\||[^\\\\]\\[evil"),
	".html": regexp.MustCompile("[\x1b\u202e]|<evil|\\|\""),
	".svg":  regexp.MustCompile("[\x1b\u202e]|<evil|\\|\""),
	".csv":  regexp.MustCompile("[\x1b\u202e]|\n# evil|(^|\n|,)\"?=evil"),
}

// Inert fails the test if [Hostile] acts as more than text in a file, or in its name.
func Inert(t testing.TB, name string, data []byte) {
	t.Helper()
	if path.Clean("/"+name) != "/"+name || strings.Count(name, "/") > 1 || strings.ContainsAny(name, "=|<\n") {
		t.Errorf("the file name %q is not safe", name)
	}
	if found := markup[path.Ext(name)].Find(data); found != nil {
		t.Errorf("%s holds %q", name, found)
	}
	var err error
	switch path.Ext(name) {
	case ".csv":
		_, err = csv.NewReader(bytes.NewReader(data)).ReadAll()
	case ".svg":
		for decoder := xml.NewDecoder(bytes.NewReader(data)); err == nil; {
			_, err = decoder.Token()
		}
	}
	if err != nil && err != io.EOF {
		t.Errorf("%s does not parse: %v", name, err)
	}
}

// Written returns what write writes.
func Written(t testing.TB, write func(io.Writer) error) string {
	t.Helper()
	var out strings.Builder
	must(t, write(&out))
	return out.String()
}

// Outputs returns a report's files by name, with its summary as terminal.txt.
func Outputs(t testing.TB, summary func(io.Writer) error, files func() ([]safefile.File, error)) map[string]string {
	t.Helper()
	list, err := files()
	must(t, err)
	all := map[string]string{"terminal.txt": Written(t, summary)}
	for _, f := range list {
		all[f.Name] = string(f.Data)
	}
	return all
}
