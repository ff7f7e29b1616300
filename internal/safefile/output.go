package safefile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/invalid"
)

// A Mark tells from the beginning of a file whether it is of some kind.
type Mark func(head []byte) bool

// A Kind is a kind of output that is one file.
type Kind struct {
	// Name completes "an earlier …" in a message.
	Name string
	Perm fs.FileMode
	Mark Mark
}

// Check returns an error unless Write could write path without loss. Call it
// before the work starts, with the files and folders that the work reads.
// An empty path is an output that was not asked for.
func (k Kind) Check(path string, inputs ...string) error {
	if path == "" || IsStream(path) {
		return nil
	}
	info, err := os.Stat(path)
	isFolder := err == nil && info.IsDir()
	if isFolder || os.IsPathSeparator(path[len(path)-1]) {
		return invalid.Errorf("%s is a folder: name a file for the %s", path, k.Name)
	}
	target, err := Resolve(path)
	if err != nil {
		return err
	}
	if err := CheckWritable(filepath.Dir(target)); err != nil {
		return err
	}
	isInput := IsAmong(path, inputs...) || IsAmong(filepath.Dir(target), inputs...)
	return checkReplace(path, k.Name, isInput, k.Mark.matches(path))
}

// checkReplace lets only an earlier output of a kind be replaced.
func checkReplace(path, kind string, isInput, isEarlier bool) error {
	switch {
	case IsEmpty(path):
	case isInput:
		return invalid.Errorf("%s is an input, which is never replaced: choose another place for the output", path)
	case !isEarlier:
		return invalid.Errorf("%s is not from an earlier %s, so it is not replaced: move it, or choose another place for the output", path, kind)
	}
	return nil
}

// Write checks path again, makes its folder, and writes it as [Write] does.
func (k Kind) Write(path string, data []byte) error {
	if err := k.Check(path); err != nil {
		return err
	}
	return Write(path, data, k.Perm)
}

// A Folder is a kind of output that is several files in a folder, which may
// hold other files too.
type Folder struct {
	// Name completes "an earlier …" in a message.
	Name string
	// Marked has the files that show an earlier output to be there, as
	// patterns for [path.Match].
	Marked map[string]Mark
	// Unmarked names the other files that every output has. They count as an
	// earlier output's if a marked file is there.
	Unmarked []string
	// Optional has the files that few outputs have. Check lets a user's file bear such a name.
	Optional map[string]Mark
}

// Check is [Kind.Check] for a folder.
func (f Folder) Check(dir string, inputs ...string) error {
	if dir == "" {
		return nil
	}
	dir, err := Resolve(dir)
	if err != nil {
		return err
	}
	if err := f.check(dir, append(present(dir, f.Marked), f.Unmarked...), inputs); err != nil {
		return err
	}
	return CheckWritable(dir)
}

// Write checks dir again, writes files as [WriteDir] does, and removes what an
// earlier output has beyond them. The caller may name more such files in earlier.
func (f Folder) Write(dir string, files []File, earlier ...string) error {
	dir, err := Resolve(dir)
	if err != nil {
		return err
	}
	var names []string
	fresh := map[string]bool{}
	for _, file := range files {
		names = append(names, file.Name)
		fresh[strings.ToLower(file.Name)] = true // some file systems ignore case
	}
	if err := f.check(dir, names, nil); err != nil {
		return err
	}
	stale := slices.DeleteFunc(slices.Concat(present(dir, f.Marked), present(dir, f.Optional), earlier), func(name string) bool {
		mark := f.mark(name)
		return fresh[strings.ToLower(name)] || mark != nil && !mark.matches(filepath.Join(dir, name))
	})
	return WriteDir(dir, files, stale...)
}

// present names the files in dir that match one of the patterns.
func present(dir string, patterns map[string]Mark) (names []string) {
	for pattern := range patterns {
		found, _ := fs.Glob(os.DirFS(dir), pattern) // the patterns are well formed
		names = append(names, found...)
	}
	slices.Sort(names)
	return names
}

// mark returns nil for a file that has no mark of its own.
func (f Folder) mark(name string) Mark {
	for pattern, mark := range f.Marked {
		if match, _ := path.Match(pattern, name); match {
			return mark
		}
	}
	return f.Optional[name]
}

// check returns an error unless the named files of dir may be replaced.
func (f Folder) check(dir string, names, inputs []string) error {
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		return invalid.Errorf("%s is not a folder: name a folder for the %s", dir, f.Name)
	}
	if err := CheckPlace(dir); err != nil {
		return err
	}
	earlier := slices.ContainsFunc(present(dir, f.Marked), func(name string) bool {
		return f.mark(name).matches(filepath.Join(dir, name))
	})
	checked := map[string]bool{dir: true}
	for _, name := range names {
		file, mark := filepath.Join(dir, name), f.mark(name)
		if IsStream(file) {
			continue
		}
		target, err := Resolve(file)
		if err != nil {
			return err
		}
		// A link may lead out of dir.
		if place := filepath.Dir(target); !checked[place] {
			checked[place] = true
			if err := CheckPlace(place); err != nil {
				return err
			}
		}
		isEarlier := mark == nil && earlier || mark != nil && mark.matches(file)
		if err := checkReplace(file, f.Name, IsAmong(file, inputs...), isEarlier); err != nil {
			return err
		}
	}
	return nil
}

// CheckPlace returns an error if dir is a ledger's folder, or is or lies in a
// run's archive. No output is written there, even under a new name.
func CheckPlace(dir string) error {
	dir, err := Resolve(dir)
	if err != nil {
		return err
	}
	if ledgerLog.matches(filepath.Join(dir, "log.jsonl")) {
		return invalid.Errorf("%s holds a ledger, whose files only the ledger may write: choose a place outside the ledger's folder", dir)
	}
	for dir = nearest(dir); ; dir = filepath.Join(dir, "..") {
		if archiveManifest.matches(filepath.Join(dir, "manifest.json")) {
			return invalid.Errorf("%s holds the archive of a run, which would no longer verify: choose another folder", dir)
		}
		parent := filepath.Join(dir, "..")
		if _, err := os.Stat(parent); err != nil || IsAmong(dir, parent) {
			return nil
		}
	}
}

// IsEmpty reports whether path has no contents to lose: it is absent, a
// stream, or a file of no bytes, as mktemp makes.
func IsEmpty(path string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	return IsStream(path) || info.Mode().IsRegular() && info.Size() == 0
}

// matches is false for anything but a regular file that can be read.
func (m Mark) matches(path string) bool {
	head := Head(path)
	return head != nil && m(head)
}

// Head returns enough of a regular file to tell what it is, or nil if it cannot be read.
func Head(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 1<<20))
	return bytes.TrimPrefix(head, []byte("\ufeff"))
}

// IsAmong reports whether one of others is the same file or folder as path, under any name.
func IsAmong(path string, others ...string) bool {
	return slices.ContainsFunc(others, func(other string) bool {
		info, _ := os.Stat(path) // nil is the same as no file
		otherInfo, _ := os.Stat(other)
		return os.SameFile(info, otherInfo)
	})
}

// nearest returns dir, or else the nearest folder above it that exists.
func nearest(dir string) string {
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(dir); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}

// CheckWritable is [CheckPlace], and tries to make a file where dir is or would be made.
func CheckWritable(dir string) error {
	if err := CheckPlace(dir); err != nil {
		return err
	}
	probe, err := os.CreateTemp(nearest(dir), ".tmp-")
	if err != nil {
		return fmt.Errorf("cannot write in %s: %w", dir, errors.Unwrap(err))
	}
	return errors.Join(probe.Close(), os.Remove(probe.Name()))
}
