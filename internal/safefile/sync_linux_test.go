package safefile

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// A pipe answers fsync as a folder on a VirtualBox share does.
func TestSyncDirPassesOverEINVAL(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	pipe, err := os.OpenFile(path, os.O_RDWR, 0) // without a writer, opening it would block
	if err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()
	if err := pipe.Sync(); !errors.Is(err, syscall.EINVAL) {
		t.Skipf("syncing a pipe gives %v here", err)
	}
	if err := SyncDir(path); err != nil {
		t.Error(err)
	}
	if SyncDir(path+"-missing") == nil {
		t.Error("a missing folder was synced")
	}
}
