package safefile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
)

func TestAStreamThatFailsReplacesNothing(t *testing.T) {
	dir := t.TempDir()
	write := func(text string, failure error) error {
		return WriteDir(dir, []File{{Name: "a.csv", Stream: func(w io.Writer) error {
			_, err := io.WriteString(w, text)
			return errors.Join(err, failure)
		}}})
	}
	first, second := write("whole", nil), write("half", io.ErrShortWrite)
	kept, _ := os.ReadFile(filepath.Join(dir, "a.csv"))
	entries, _ := os.ReadDir(dir)
	if first != nil || !errors.Is(second, io.ErrShortWrite) || string(kept) != "whole" || len(entries) != 1 {
		t.Errorf("the errors are %v and %v, and %d files are left, with %q", first, second, len(entries), kept)
	}
}
