package casefmt

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/invalid"
)

const (
	timeseriesFile    = "timeseries.csv"
	metaFile          = "meta.json"
	interventionsFile = "interventions.json"
	networkFile       = "network.csv"
)

// A folder is a folder's listing, sorted by what each entry is to a case.
type folder struct {
	path string
	// files has the path of each file of a case, by its proper name.
	files map[string]string
	// nearMisses has the other files that are named like one, by that one's proper name.
	nearMisses map[string]string
	subfolders []string
	err        error
}

// isClutter reports whether a system or a tool, not the user, made an entry.
func isClutter(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "~$") ||
		slices.Contains([]string{"__macosx", "__pycache__", "thumbs.db", "desktop.ini", "@eadir", "lost+found"}, strings.ToLower(name))
}

func listFolder(path string) folder {
	f := folder{path: path, files: map[string]string{}, nearMisses: map[string]string{}}
	var entries []fs.DirEntry
	entries, f.err = os.ReadDir(path)
	for _, entry := range entries {
		if isClutter(entry.Name()) {
			continue
		}
		child, kind := filepath.Join(path, entry.Name()), entry.Type()
		if kind&fs.ModeSymlink != 0 {
			// A broken link counts as a folder, and so is reported when that is read.
			kind = fs.ModeDir
			if info, err := os.Stat(child); err == nil {
				kind = info.Mode().Type()
			} else if name, exact := properName(entry.Name()); name != "" && exact {
				kind = 0
			}
		}
		if kind.IsDir() {
			f.subfolders = append(f.subfolders, child)
		} else {
			f.addFile(child, kind.IsRegular())
		}
	}
	return f
}

func (f *folder) addFile(path string, regular bool) {
	name, exact := properName(filepath.Base(path))
	switch {
	case name == "":
	case !exact || !regular: // opening a pipe would wait for ever
		f.nearMisses[name] = filepath.Base(path)
	case f.files[name] != "":
		cause := fmt.Sprintf("both %q and %q could be the case's %s", filepath.Base(f.files[name]), filepath.Base(path), name)
		f.err = invalid.New(cause, "keep one of them")
	default:
		f.files[name] = path
	}
}

// properName returns the file of a case that a name is, or is only like.
func properName(name string) (proper string, exact bool) {
	key := strings.TrimSuffix(nameKey(name), "gz")
	for _, proper := range []string{timeseriesFile, metaFile, interventionsFile, networkFile} {
		stem, extension, _ := strings.Cut(proper, ".")
		if rest, ok := strings.CutPrefix(key, stem); ok {
			return proper, rest == extension || extension == "csv" && rest == "tsv"
		}
	}
	return "", false
}

// isCase reports whether the folder was meant as a case, even if it cannot be read as one.
func (f folder) isCase() bool {
	return f.err != nil || len(f.files) > 0 || f.nearMisses[timeseriesFile] != ""
}

func (f folder) name() string {
	path, err := filepath.Abs(f.path)
	if err != nil {
		path = f.path
	}
	return tidy(strings.ToValidUTF8(filepath.Base(path), "\uFFFD"))
}

// flaw says why the folder cannot be read as a case.
func (f folder) flaw() error {
	switch near := f.nearMisses[timeseriesFile]; {
	case f.err != nil, f.files[timeseriesFile] != "":
		return f.err
	case near != "":
		return invalid.New(fmt.Sprintf("the case has %q but no %s", near, timeseriesFile), "save the series as CSV under that name")
	}
	return invalid.New("the case has no "+timeseriesFile, "add one with the columns date and P, or move the folder away")
}
