package sealedlog

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestInterruptedBackupKeepsTheEarlierOneAndCanBeRepeated(t *testing.T) {
	for _, earlier := range []bool{false, true} {
		for failAt, done := 1, false; !done; failAt++ {
			log, dir := created(t, 2), filepath.Join(t.TempDir(), "backup")
			if earlier {
				must(t, log.Backup(t.Context(), dir, nobody, nobody))
			}
			must(t, log.Append(t.Context(), numbered(2, 2)))
			log.disk = &faultyDisk{failAt: failAt, staysDown: true}
			done = log.Backup(t.Context(), dir, nobody, nobody) == nil
			if _, records, err := read(t, dir); earlier && (err != nil || records != "0 1" && records != "0 1 2 3") {
				t.Fatalf("failing at step %d left %q, %v", failAt, records, err)
			}
			log.disk = unsyncedDisk{}
			must(t, log.Backup(t.Context(), dir, nobody, nobody))
			copied, records, err := read(t, dir)
			if err != nil || records != "0 1 2 3" {
				t.Fatalf("repeated after step %d: %q, %v", failAt, records, err)
			}
			must(t, copied.Append(t.Context(), numbered(4, 1)))
		}
	}
}

func nobody(int) bool { return false }

// Whichever step fails, the records are there or their erasure is recorded, and
// only a failure after every byte was written leaves it unfinished.
func TestFailureAtEachStepOfAnErasure(t *testing.T) {
	odd := func(e Entry) bool { return e.Member == 1 }
	for failAt := 1; ; failAt++ {
		log, disk := created(t, 4), &faultyDisk{failAt: failAt}
		log.disk = disk
		failure := log.Redact(t.Context(), numbered(4, 1), odd)
		_, records, err := read(t, log.dir)
		must(t, err)
		if failure == nil {
			if records != "0 - 2 - 4" || len(disk.steps) >= failAt {
				t.Errorf("%q after %v", records, disk.steps)
			}
			return
		}
		switch step := disk.steps[failAt-1]; {
		case records == "0 1 2 3" && !log.has(LogFile+staged):
		case records != "0 1 2 3 4" && records != "0 - 2 - 4", step != "sync folder" && step != "rename log.jsonl.new":
			t.Errorf("failing at step %d, %q, left %q", failAt, step, records)
		}
	}
}

type locklessDisk struct{ osDisk }

func (locklessDisk) lock(_ context.Context, path string, _ bool) (func(), error) {
	return nil, &fs.PathError{Op: "flock", Path: path, Err: syscall.ENOLCK}
}

func TestOnlyAWriterNeedsLocks(t *testing.T) {
	log := created(t, 1)
	log.disk = locklessDisk{}
	unlock, err := log.Lock(t.Context(), false)
	must(t, err)
	unlock()
	if _, err := log.Lock(t.Context(), true); !errors.Is(err, syscall.ENOLCK) {
		t.Errorf("a writer got %v", err)
	}
}

func TestGitRulesJoinTheUsersOwn(t *testing.T) {
	log := New(t.TempDir())
	must(t, os.WriteFile(log.Path(".gitignore"), []byte("/lock\r\nnotes"), 0o600))
	for range 2 {
		must(t, log.Create(t.Context(), 1, numbered(0, 1)))
	}
	if got := string(contents(t, log, ".gitignore")); got != "/lock\r\nnotes\n/private.*\n/*.new\n" {
		t.Errorf("got %q", got)
	}
}
