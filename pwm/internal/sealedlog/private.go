package sealedlog

import (
	"fmt"
	"os"
)

// A member's private file lies beside the log, and is no part of it.
const privateFormat = privatePrefix + "%d.json"

// PrivatePath returns the path of a member's private file.
func (l *Log) PrivatePath(member int) string { return l.Path(fmt.Sprintf(privateFormat, member)) }

// PrivateFolder returns the path of a folder that is erased with a member. A backup leaves it out.
func (l *Log) PrivateFolder(member int) string { return l.PrivatePath(member) + ".d" }

// memberOfFile returns the member whose private file a name starts with, or 0.
func memberOfFile(name string) (member int) {
	if _, err := fmt.Sscanf(name, privateFormat, &member); err != nil {
		return 0
	}
	return member
}

// WritePrivate replaces a member's private file, and returns once it is on disk.
// It needs the log's key, so that nothing private lands in a copy that was handed over.
func (l *Log) WritePrivate(member int, data []byte) error {
	if _, err := l.readKey(); err != nil {
		return err
	}
	name := fmt.Sprintf(privateFormat, member)
	if err := l.replace(name, data); err != nil {
		l.disk.remove(l.Path(name + staged)) // if this fails too, the next attempt overwrites it
		return err
	}
	return l.disk.syncDir(l.dir)
}

// RemovePrivate removes the private files of the members that gone picks,
// with any copy that starts with the same name, such as an editor's backup.
func (l *Log) RemovePrivate(gone func(member int) bool) error {
	files, err := os.ReadDir(l.dir)
	if err != nil {
		return err
	}
	removed := false
	for _, file := range files {
		if member := memberOfFile(file.Name()); member < 1 || !gone(member) {
			continue
		}
		remove := l.disk.remove
		if file.IsDir() {
			remove = os.RemoveAll
		}
		if err := remove(l.Path(file.Name())); err != nil {
			return err
		}
		removed = true
	}
	if !removed {
		return nil
	}
	return l.disk.syncDir(l.dir)
}
