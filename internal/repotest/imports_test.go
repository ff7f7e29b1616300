package repotest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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

// A listed package is what `go list` says of one.
type listed struct {
	ImportPath    string
	Imports, Deps []string
	Module        struct{ Path string }
}

// packages returns those of the module and all that they need, tests aside, by import path.
var packages = sync.OnceValues(func() (map[string]listed, error) {
	out, err := exec.Command("go", "list", "-deps", "-json=ImportPath,Imports,Deps,Module", module+"/...").Output()
	all := map[string]listed{}
	for decoder := json.NewDecoder(bytes.NewReader(out)); err == nil && decoder.More(); {
		var p listed
		err = decoder.Decode(&p)
		all[p.ImportPath] = p
	}
	return all, err
})

// dependencies returns the modules and the standard packages that pkg needs.
func dependencies(t *testing.T, pkg string) (names []string) {
	t.Helper()
	all, err := packages()
	must(t, err)
	for _, path := range all[module+"/"+pkg].Deps {
		names = append(names, cmp.Or(all[path].Module.Path, path))
	}
	if names == nil {
		t.Fatalf("%s is not listed", pkg)
	}
	return names
}

// imports returns what each package of the module imports from it.
func imports(t *testing.T) map[string][]string {
	t.Helper()
	all, err := packages()
	must(t, err)
	graph := map[string][]string{}
	for path, p := range all {
		if pkg, ok := strings.CutPrefix(path, module+"/"); ok {
			graph[pkg] = nil
			for _, imported := range p.Imports {
				if name, ok := strings.CutPrefix(imported, module+"/"); ok {
					graph[pkg] = append(graph[pkg], name)
				}
			}
		}
	}
	return graph
}

// owner returns the top folder of a package.
func owner(pkg string) string {
	top, _, _ := strings.Cut(pkg, "/")
	return top
}

// isShared reports whether pkg is library code in the top internal folder.
func isShared(pkg string) bool {
	return owner(pkg) == "internal" && !strings.HasPrefix(pkg, "internal/cmd/") && pkg != "internal/testkit" && pkg != "internal/repotest"
}

func TestPackagesImportOnlyDownwards(t *testing.T) {
	for pkg, imported := range imports(t) {
		allowed, library := mayImport[owner(pkg)]
		for _, name := range imported {
			switch {
			case isShared(pkg) && !isShared(name):
				t.Errorf("%s is at the bottom, but imports %s", pkg, name)
			case library && !isShared(name) && owner(name) != owner(pkg) && !slices.Contains(allowed, name):
				t.Errorf("%s imports %s", pkg, name)
			}
		}
	}
}

func TestTheTopInternalFolderHoldsOnlyWhatIsShared(t *testing.T) {
	graph := imports(t)
	users := map[string]map[string]bool{}
	var use func(user, pkg string)
	use = func(user, pkg string) {
		for _, name := range graph[pkg] {
			if isShared(name) && !users[name][user] {
				if users[name] == nil {
					users[name] = map[string]bool{}
				}
				users[name][user] = true
				use(user, name)
			}
		}
	}
	top := 0
	for pkg := range graph {
		if _, library := mayImport[owner(pkg)]; library {
			use(owner(pkg), pkg)
		} else if owner(pkg) == "internal" {
			top++
		}
	}
	for pkg := range graph {
		if isShared(pkg) && len(users[pkg]) < 2 {
			t.Errorf("%s serves only %v: move it under its owner", pkg, users[pkg])
		}
	}
	if top > 20 {
		t.Errorf("internal has %d packages, want at most 20", top)
	}
}

func TestTheScoringCoreIsLightToEmbed(t *testing.T) {
	modules := []string{module, "gonum.org/v1/gonum", "golang.org/x/text", "github.com/go-json-experiment/json"}
	heavy := []string{"net", "net/http", "os/exec", "text/template", "html/template"}
	for _, pkg := range []string{"stats", "forecast", "baselines"} {
		for _, name := range dependencies(t, pkg) {
			standard := !strings.Contains(strings.Split(name, "/")[0], ".")
			if slices.Contains(heavy, name) || !standard && !slices.Contains(modules, name) {
				t.Errorf("%s depends on %s", pkg, name)
			}
		}
	}
}

func TestParquetIsLinkedOnlyByThoseWhoAsk(t *testing.T) {
	modules := []string{"github.com/parquet-go/parquet-go", "github.com/klauspost/compress", "github.com/andybalholm/brotli", "github.com/pierrec/lz4/v4"}
	for _, pkg := range append(slices.Collect(maps.Keys(mayImport)), "casefmt/parquet") {
		linked := dependencies(t, pkg)
		for _, name := range modules {
			if got, want := slices.Contains(linked, name), pkg == "casefmt/parquet"; got != want {
				t.Errorf("%s links %s: %t, want %t", pkg, name, got, want)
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
