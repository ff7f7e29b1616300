package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

// guideScript returns the guide's commands, with each Python block saved under the name given before it.
func guideScript(t *testing.T) string {
	page, err := os.ReadFile("../../docs/pvu-guide.md")
	if err != nil {
		t.Fatal(err)
	}
	var script string
	block := regexp.MustCompile("(?s)(?:`(\\w+\\.py)`:\\s+```python|```sh)\n(.*?)```")
	for _, match := range block.FindAllStringSubmatch(strings.ReplaceAll(string(page), "\r\n", "\n"), -1) {
		if name, text := match[1], match[2]; name != "" {
			script += fmt.Sprintf("cat > %s <<'END'\n%sEND\n", name, text)
		} else {
			script += text
		}
	}
	return script
}

func TestTheGuideEndsInAVerifiedLevel(t *testing.T) {
	python, err := exec.Command("python3", "-c", "import sys; print(sys.executable)").Output()
	if testing.Short() || runtime.GOOS == "windows" || err != nil {
		t.Skip("the guide takes seconds, and needs bash and python3")
	}
	// The home folder is a new one, but Go keeps its own folders.
	goEnv, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE", "GOENV").Output()
	if err != nil {
		t.Fatal(err)
	}
	home, kept := t.TempDir(), strings.Split(string(goEnv), "\n")
	const rerun = `pvu-run --cases cases --model-cmd "python3 model.py" --registration registration.json --out reports/final`
	cmd := exec.CommandContext(t.Context(), "bash", "-ec", guideScript(t)+rerun)
	cmd.Dir = "../.."
	cmd.Env = []string{
		"HOME=" + home, "GOBIN=" + home, "GOCACHE=" + kept[0], "GOMODCACHE=" + kept[1], "GOENV=" + kept[2],
		"GOFLAGS=-buildvcs=false -ldflags=-w " + os.Getenv("GOFLAGS"), // so that the compiled packages are shared
		"PATH=" + home + ":" + filepath.Dir(strings.TrimSpace(string(python))) + ":" + os.Getenv("PATH"),
		"GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "EMAIL=test@example.invalid",
	}
	out, err := cmd.CombinedOutput()
	for _, want := range []string{"Rehearsal", "run: core.py and model.py.", "seasonal_naive_12", "earns Bronze", "Verified", "level bronze", "This is a reproduction"} {
		if err != nil || !strings.Contains(string(out), want) {
			t.Fatalf("error %v, want %q in\n%s", err, want, out)
		}
	}
	if strings.Count(string(out), "\nwarning: ") != 1 || strings.Contains(string(out), "dirty") {
		t.Errorf("want a clean tree, and only the warning that the guide mentions:\n%s", out)
	}
}
