package subprocess

import (
	"strings"

	"github.com/holdout/holdout/internal/plaintext"
)

const (
	tailBytes = 2000
	tailLines = 12
)

// A tail keeps the end of what is written to it. It is read only once the child has exited.
type tail struct{ kept []byte }

func (t *tail) Write(data []byte) (int, error) {
	t.kept = append(t.kept, data...)
	if excess := len(t.kept) - tailBytes; excess > 0 {
		t.kept = append(t.kept[:0], t.kept[excess:]...)
	}
	return len(data), nil
}

// describe returns the kept lines as the end of an error message.
func (t *tail) describe() string {
	text := strings.TrimSpace(strings.ReplaceAll(string(t.kept), "\r\n", "\n"))
	if text == "" {
		return ""
	}
	lines := strings.Split(plaintext.TerminalLines(text), "\n")
	lines = lines[max(0, len(lines)-tailLines):]
	return "\nits standard error ended with:\n    " + strings.Join(lines, "\n    ")
}
