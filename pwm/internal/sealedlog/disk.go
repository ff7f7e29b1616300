package sealedlog

import (
	"errors"
	"io"
	"os"

	"github.com/holdout/holdout/internal/safefile"
)

// A disk is every call by which a log changes its folder, so that tests can
// make each of them fail.
type disk interface {
	// open opens a file for appending, and creates it if need be.
	open(path string) (file, error)
	truncate(path string, size int64) error
	rename(from, to string) error
	remove(path string) error
	syncDir(dir string) error
}

type file interface {
	io.WriteCloser
	Sync() error
}

type osDisk struct{}

func (osDisk) open(path string) (file, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}
func (osDisk) truncate(path string, size int64) error { return os.Truncate(path, size) }
func (osDisk) rename(from, to string) error           { return os.Rename(from, to) }
func (osDisk) remove(path string) error               { return os.Remove(path) }
func (osDisk) syncDir(dir string) error               { return safefile.SyncDir(dir) }

// writeFrom replaces all that follows the first keep bytes of a file, and
// returns once the contents are on disk.
func (l *Log) writeFrom(name string, keep int64, write func(io.Writer) error) error {
	path := l.Path(name)
	if info, err := os.Stat(path); err == nil && info.Size() > keep {
		if err := l.disk.truncate(path, keep); err != nil {
			return err
		}
	}
	file, err := l.disk.open(path)
	if err != nil {
		return err
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func bytesOf(data []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}
}

// publish puts the staged form of a file in its place.
func (l *Log) publish(name string) error { return l.disk.rename(l.Path(name+staged), l.Path(name)) }
