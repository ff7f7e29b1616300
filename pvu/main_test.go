package pvu_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
)

// pythonPath is that of the interpreter itself, or empty if there is none.
var pythonPath = sync.OnceValue(func() string {
	path, _ := exec.Command("python3", "-c", "import sys; print(sys.executable)").Output()
	return strings.TrimSpace(string(path))
})

func TestMain(m *testing.M) {
	debug.SetGCPercent(800)
	// This spares each case a version manager's wrapper. A child that acts as a model inherits it.
	if os.Getenv("HOLDOUT_TEST_PATH") == "" && pythonPath() != "" {
		os.Setenv("HOLDOUT_TEST_PATH", "set")
		os.Setenv("PATH", filepath.Dir(pythonPath())+string(os.PathListSeparator)+os.Getenv("PATH"))
	}
	os.Exit(m.Run())
}

// python returns the interpreter, or skips the test.
func python(t *testing.T) string {
	if pythonPath() == "" {
		t.Skip("python3 is not installed")
	}
	return pythonPath()
}
