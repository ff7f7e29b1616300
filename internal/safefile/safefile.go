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
	"strings"
	"syscall"
)

// Write replaces the file at path, and returns once the new contents are on
// disk. It writes through a link, a pipe or a device, which stays as it is.
func Write(path string, data []byte, perm fs.FileMode) error {
	if IsStream(path) {
		return writeStream(path, File{Data: data})
	}
	path, err := prepare(path)
	if err != nil {
		return err
	}
	staged, err := stage(path, File{Data: data}, perm, true)
	if err != nil {
		return err
	}
	if err := os.Rename(staged, path); err != nil {
		return errors.Join(err, os.Remove(staged))
	}
	return SyncDir(filepath.Dir(path))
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
	paths, staged := make([]string, len(files)), make([]string, len(files))
	defer func() {
		for _, name := range staged {
			if name != "" {
				os.Remove(name) // a step failed
			}
		}
	}()
	for i, file := range files {
		if paths[i] = filepath.Join(dir, file.Name); IsStream(paths[i]) {
			continue
		}
		if paths[i], err = prepare(paths[i]); err != nil {
			return err
		}
		if staged[i], err = stage(paths[i], file, 0o644, false); err != nil {
			return err
		}
	}
	for i, file := range files {
		if staged[i] == "" {
			err = writeStream(paths[i], file)
		} else {
			err = os.Rename(staged[i], paths[i])
		}
		if err != nil {
			return err
		}
		staged[i] = ""
	}
	for _, name := range stale {
		if err := os.Remove(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// prepare makes the folder of the file that path leads to, and returns that file's name.
func prepare(path string) (string, error) {
	path, err := Resolve(path)
	if err != nil {
		return "", err
	}
	return path, os.MkdirAll(filepath.Dir(path), 0o755)
}

// Resolve follows the links in path, also one whose target is not there yet.
// A relative path stays relative unless a link is absolute.
func Resolve(path string) (string, error) {
	const maxLinks = 255
	return resolve(path, maxLinks)
}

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
	return err == nil && !info.IsDir() && (!info.Mode().IsRegular() || standardStream(info) != nil)
}

// standardStream returns standard output or error, if info describes it.
func standardStream(info fs.FileInfo) *os.File {
	for _, stream := range []*os.File{os.Stdout, os.Stderr} {
		if own, err := stream.Stat(); err == nil && os.SameFile(info, own) {
			return stream
		}
	}
	return nil
}

func writeStream(path string, content File) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	// Opening it again would lose the position of a shell's > or >>.
	if stream := standardStream(info); stream != nil {
		return content.writeTo(stream)
	}
	stream, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(content.writeTo(stream), stream.Close())
}

// stage writes content to a new hidden file beside path, and returns its name.
func stage(path string, content File, perm fs.FileMode, sync bool) (string, error) {
	name := filepath.Join(filepath.Dir(path), ".tmp-"+rand.Text())
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return "", &fs.PathError{Op: "write", Path: path, Err: errors.Unwrap(err)}
	}
	err = content.writeTo(file)
	if err == nil && sync {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return "", errors.Join(&fs.PathError{Op: "write", Path: path, Err: err}, os.Remove(name))
	}
	return name, nil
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
