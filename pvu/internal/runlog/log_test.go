package runlog

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

func entryOf(model string) *Entry {
	return &Entry{Kind: "exploratory", Model: model, Parts: []Part{{Case: "a", Scored: 3}}}
}

func logOf(t *testing.T, text string) Log {
	t.Helper()
	log := Log{Path: filepath.Join(t.TempDir(), FileName)}
	if err := os.WriteFile(log.Path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	return log
}

func lineOf(t *testing.T, model string) string {
	t.Helper()
	e := entryOf(model)
	if err := e.stamp(time.Time{}); err != nil {
		t.Fatal(err)
	}
	return string(e.line)
}

// noted appends an entry, and returns the models of all entries in order.
func noted(t *testing.T, log Log, model string) string {
	t.Helper()
	if err := log.Note(t.Context(), entryOf(model)); err != nil {
		t.Fatal(err)
	}
	entries, _, err := log.Entries(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	var models []string
	for _, e := range entries {
		models = append(models, e.Model)
	}
	return strings.Join(models, " ")
}

func TestAWriteTornAnywhereLosesNoEarlierEntry(t *testing.T) {
	first, second := lineOf(t, "first"), lineOf(t, "second")
	for _, cut := range []int{0, 1, 10, len(lineStart), len(lineStart) + 5, len(second) / 2, len(second) - 1} {
		for _, padding := range []string{"", "\x00\x00\x00"} {
			if got := noted(t, logOf(t, first+"\n"+second[:cut]+padding), "third"); got != "first third" {
				t.Errorf("cut at %d: %s", cut, got)
			}
		}
	}
	if got := noted(t, logOf(t, first+"\n"+second), "third"); got != "first second third" {
		t.Errorf("a whole line without its end: %s", got)
	}
}

func TestLogsAsGitAndEditorsLeaveThem(t *testing.T) {
	a, b := lineOf(t, "a"), lineOf(t, "b")
	b = strings.Replace(b, `"time":"20`, `"time":"21`, 1) // a clock that runs a century ahead
	for name, text := range map[string]string{
		"CRLF and a BOM": "\ufeff" + a + "\r\n\r\n" + b + "\r\n",
		"merged":         b + "\n" + a + "\n" + b + "\n",
		"in conflict":    "<<<<<<< HEAD\n" + b + "\n=======\n" + a + "\n>>>>>>> side\n",
	} {
		if got := noted(t, logOf(t, text), "c"); got != "a b c" {
			t.Errorf("%s: %s", name, got)
		}
	}
}

func TestOtherFilesAreRefusedAndLeftAlone(t *testing.T) {
	line := lineOf(t, "a")
	for text, want := range map[string]string{
		"my notes":                "line 1, is not an entry",
		line[:50] + "\n" + line:   "line 1, is not an entry",
		line[:len(line)-9] + "\n": "line 1, is not an entry",
		line + "\n" + `{"format_version":2,"cases":7}`: "line 2, has format version 2",
	} {
		log := logOf(t, text)
		err := log.Note(t.Context(), entryOf("b"))
		if after, _ := os.ReadFile(log.Path); err == nil || !strings.Contains(err.Error(), want) || string(after) != text {
			t.Errorf("%q: %v, leaving %q", text, err, after)
		}
	}
}

func TestConcurrentWritersEachSeeAllBeforeThem(t *testing.T) {
	log := logOf(t, "")
	var writers sync.WaitGroup
	for range 8 {
		writers.Go(func() {
			err := log.Update(t.Context(), func(known []*Entry) ([]*Entry, error) {
				return []*Entry{entryOf(fmt.Sprint(len(known)))}, nil
			})
			if err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if got := noted(t, log, "7"); got != "0 1 2 3 4 5 6 7" {
		t.Errorf("entries %s", got)
	}
}
