// Package safefile writes files so that a crash or Ctrl-C leaves either the
// old contents or the new, never a part. A path that a user chose is written
// through its [Kind] or [Folder], which replaces only an earlier output of that kind.
package safefile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// Write replaces the file at path, and returns once the new contents are on
// disk. It writes through a link, a pipe or a device, which stays as it is.
func Write(path string, data []byte, perm fs.FileMode) error {
	return writeAll([]File{{Name: path, Data: data}}, perm, true)
}

// A File is one file of a folder. Its name may hold slashes.
type File struct {
	Name string
	Data []byte
	// Stream, if set, writes the content in place of Data, so that it need not be held in memory.
	Stream func(io.Writer) error
}

func (f File) writeTo(w io.Writer) error {
	if f.Stream != nil {
		return f.Stream(w)
	}
	_, err := w.Write(f.Data)
	return err
}

// WriteDir writes files that can be made again, such as reports, into dir, and
// then removes the stale ones. Nothing is replaced until every file has been
// written in full, and other files in dir are left alone.
func WriteDir(dir string, files []File, stale ...string) error {
	dir, err := Resolve(dir)
	if err != nil {
		return err
	}
	files = slices.Clone(files)
	for i := range files {
		files[i].Name = filepath.Join(dir, files[i].Name)
	}
	if err := writeAll(files, 0o644, false); err != nil {
		return err
	}
	for _, name := range stale {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// writeAll writes each file beside its place under a hidden name, and then renames them all.
func writeAll(files []File, perm fs.FileMode, durable bool) error {
	var steps []func() error
	for _, file := range files {
		if IsStream(file.Name) {
			steps = append(steps, func() error { return writeStream(file) })
			continue
		}
		path, err := Resolve(file.Name)
		if err != nil {
			return err
		}
		dir := filepath.Dir(path)
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
		staged := filepath.Join(dir, ".tmp-"+rand.Text())
		defer os.Remove(staged) // in case a step fails
		if err := writeFile(staged, os.O_CREATE|os.O_EXCL, perm, file, durable); err != nil {
			return err
		}
		steps = append(steps, func() error { return os.Rename(staged, path) })
		if durable {
			steps = append(steps, func() error { return SyncDir(dir) })
		}
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// writeFile writes content to a file that it opens with a flag.
func writeFile(path string, flag int, perm fs.FileMode, content File, sync bool) error {
	file, err := os.OpenFile(path, os.O_WRONLY|flag, perm)
	if err != nil {
		return &fs.PathError{Op: "write", Path: content.Name, Err: errors.Unwrap(err)}
	}
	if err = content.writeTo(file); err == nil && sync {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return &fs.PathError{Op: "write", Path: content.Name, Err: err}
	}
	return nil
}

// Resolve follows the links in path, also one whose target is not there yet.
// A relative path stays relative unless a link is absolute.
func Resolve(path string) (string, error) { return resolve(path, maxLinks) }

const maxLinks = 255

func resolve(path string, linksLeft int) (string, error) {
	resolved, err := filepath.EvalSymlinks(path)
	dir, name := filepath.Split(strings.TrimRight(filepath.ToSlash(path), "/"))
	switch {
	case err == nil:
		return resolved, nil
	case !errors.Is(err, fs.ErrNotExist) || name == "" || linksLeft == 0:
		return "", fmt.Errorf("cannot write %s: %w", path, err)
	}
	if dir, err = resolve(cmp.Or(dir, "."), linksLeft); err != nil {
		return "", err
	}
	path = filepath.Join(dir, name)
	target, err := os.Readlink(path)
	if err != nil {
		return path, nil
	}
	if !filepath.IsAbs(target) {
		target = dir + string(filepath.Separator) + target // Join would drop a link before ".."
	}
	return resolve(target, linksLeft-1)
}

// IsStream reports whether path leads to a pipe, a device, or the file behind
// standard output or error. These are written to, and never read or replaced.
func IsStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && (!info.Mode().IsRegular() || standardStream(path) != nil)
}

// standardStream returns standard output or error, if path leads to it.
func standardStream(path string) *os.File {
	info, _ := os.Stat(path) // nil is the same as no file
	for _, stream := range []*os.File{os.Stdout, os.Stderr} {
		if own, err := stream.Stat(); err == nil && os.SameFile(info, own) {
			return stream
		}
	}
	return nil
}

func writeStream(file File) error {
	// Opening it again would lose the position of a shell's > or >>.
	if stream := standardStream(file.Name); stream != nil {
		return file.writeTo(stream)
	}
	return writeFile(file.Name, 0, 0, file, false)
}

// SyncDir makes the creation, renaming and removal of dir's entries durable,
// where the system can.
func SyncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // a folder cannot be opened for syncing there
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	err = folder.Sync()
	if errors.Is(err, syscall.EINVAL) || errors.Is(err, errors.ErrUnsupported) {
		err = nil // the file system cannot sync a folder, as on a VirtualBox share
	}
	return errors.Join(err, folder.Close())
}
