// Package safefile writes files so that a crash or Ctrl-C leaves either the
// old contents or the new, never a part.
package safefile

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// Write replaces the file at path, and returns once the new contents are on disk.
func Write(path string, data []byte, perm fs.FileMode) error {
	staged, err := stage(path, data, perm, true)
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
}

// WriteDir writes files that can be made again, such as reports, into dir.
// Nothing is replaced until every file has been written in full, and other
// files in dir are left alone.
func WriteDir(dir string, files []File) error {
	var staged []string
	defer func() {
		for _, name := range staged {
			os.Remove(name) // already gone, unless a step failed
		}
	}()
	for _, file := range files {
		path := filepath.Join(dir, filepath.FromSlash(file.Name))
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		name, err := stage(path, file.Data, 0o644, false)
		if err != nil {
			return err
		}
		staged = append(staged, name)
	}
	for i, file := range files {
		if err := os.Rename(staged[i], filepath.Join(dir, filepath.FromSlash(file.Name))); err != nil {
			return err
		}
	}
	return nil
}

// stage writes data to a new hidden file beside path, and returns its name.
func stage(path string, data []byte, perm fs.FileMode, sync bool) (string, error) {
	name := filepath.Join(filepath.Dir(path), ".tmp-"+rand.Text())
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return "", &fs.PathError{Op: "write", Path: path, Err: errors.Unwrap(err)}
	}
	_, err = file.Write(data)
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
