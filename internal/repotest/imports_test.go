package repotest

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	root   = "../.."
	module = "github.com/holdout/holdout"
)

// mayImport lists, for each public package, the public packages that it may depend on.
var mayImport = map[string][]string{
	"stats":     {},
	"forecast":  {"stats"},
	"baselines": {"stats", "forecast"},
	"casefmt":   {"stats", "forecast"},
	"pvu":       {"stats", "forecast", "baselines", "casefmt"},
	"pwm":       {"stats", "forecast", "baselines", "casefmt"},
}

// dependencies returns one field of `go list` for each package that pkg needs.
func dependencies(t *testing.T, pkg, field string) []string {
	t.Helper()
	list := exec.Command("go", "list", "-deps", "-f", field, module+"/"+pkg)
	list.Stderr = t.Output()
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	return strings.Fields(string(out))
}

func TestPublicPackagesImportOnlyDownwards(t *testing.T) {
	for pkg, allowed := range mayImport {
		for _, path := range dependencies(t, pkg, "{{.ImportPath}}") {
			name, ours := strings.CutPrefix(path, module+"/")
			if ours && name != pkg && !strings.HasPrefix(name, "internal/") && !slices.Contains(allowed, name) {
				t.Errorf("%s depends on %s", pkg, name)
			}
		}
	}
}

func TestTheScoringCoreIsLightToEmbed(t *testing.T) {
	modules := []string{module, "gonum.org/v1/gonum", "golang.org/x/exp", "golang.org/x/sync", "golang.org/x/text"}
	heavy := []string{"net", "net/http", "os/exec", "text/template", "html/template"}
	for _, pkg := range []string{"stats", "forecast", "baselines"} {
		for _, name := range dependencies(t, pkg, "{{with .Module}}{{.Path}}{{else}}{{.ImportPath}}{{end}}") {
			standard := !strings.Contains(strings.Split(name, "/")[0], ".")
			if slices.Contains(heavy, name) || !standard && !slices.Contains(modules, name) {
				t.Errorf("%s depends on %s", pkg, name)
			}
		}
	}
}

func TestThereIsNoSeventhPublicPackage(t *testing.T) {
	entries, err := os.ReadDir(root)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		sources, _ := filepath.Glob(filepath.Join(root, entry.Name(), "*.go"))
		if _, public := mayImport[entry.Name()]; len(sources) > 0 && !public {
			t.Errorf("%s is a public package that the architecture does not have", entry.Name())
		}
	}
}
