package texthash

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestLineEndsMatterInBinaryFilesOnly(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	long := strings.Repeat("x", 32<<10-1) // so that a line end straddles two chunks
	for data, hashedAs := range map[string]string{
		"":                "",
		"a\r\nb\r\n":      "a\nb\n",
		"a\rb\r":          "a\rb\r",
		"\x00\r\n":        "\x00\r\n",
		long + "\r\nnext": long + "\nnext",
		long + "\r":       long + "\r",
	} {
		if err := os.WriteFile(path, []byte(data), 0o644); err != nil {
			t.Fatal(err)
		}
		want := fmt.Sprintf("%x", sha256.Sum256([]byte(hashedAs)))
		if got, err := File(path); got != want || Sum([]byte(data)) != want {
			t.Errorf("%.20q: File %s (%v), Sum %s, want %s", data, got, err, Sum([]byte(data)), want)
		}
	}
	if _, err := File(filepath.Dir(path)); err == nil {
		t.Error("a folder has a hash")
	}
}
