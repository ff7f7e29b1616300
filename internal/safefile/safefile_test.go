package safefile

import (
	"os"
	"path/filepath"
	"testing"
)

func wantContents(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %q, %v; want %q", path, got, err, want)
	}
}

func TestWriteDirReplacesAllOrNothing(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"report.md", "notes"} {
		if err := Write(filepath.Join(dir, name), []byte("old"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	// "notes" is a file, so nothing can be written below it.
	if err := WriteDir(dir, []File{{Name: "report.md", Data: []byte("new")}, {Name: "notes/a.csv"}}); err == nil {
		t.Fatal("writing below a file succeeded")
	}
	wantContents(t, filepath.Join(dir, "report.md"), "old")
	if entries, _ := os.ReadDir(dir); len(entries) != 2 {
		t.Errorf("a failed write left %v", entries)
	}

	if err := WriteDir(dir, []File{{Name: "report.md", Data: []byte("new")}, {Name: "tables/a.csv", Data: []byte("a")}}); err != nil {
		t.Fatal(err)
	}
	wantContents(t, filepath.Join(dir, "report.md"), "new")
	wantContents(t, filepath.Join(dir, "tables", "a.csv"), "a")
	wantContents(t, filepath.Join(dir, "notes"), "old")
}
