package sealedlog

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var errDiskFull = errors.New("no space left")

// A faultyDisk fails step number failAt, and if it stays down every later one,
// which is what a crash at that step leaves behind. A failed write stores half.
type faultyDisk struct {
	osDisk
	failAt    int
	staysDown bool
	onFailure func()
	steps     []string
}

func (d *faultyDisk) step(name, path string, do func() error) error {
	if path != "" {
		name += " " + filepath.Base(path)
	}
	d.steps = append(d.steps, name)
	if n := len(d.steps); d.failAt > 0 && (n == d.failAt || n > d.failAt && d.staysDown) {
		if d.onFailure != nil {
			d.onFailure()
		}
		return errDiskFull
	}
	return do()
}

func (d *faultyDisk) open(path string) (opened file, err error) {
	err = d.step("open", path, func() error {
		opened, err = d.osDisk.open(path)
		return err
	})
	return faultyFile{opened, d}, err
}

func (d *faultyDisk) truncate(path string, size int64) error {
	return d.step("truncate", path, func() error { return d.osDisk.truncate(path, size) })
}

func (d *faultyDisk) rename(from, to string) error {
	return d.step("rename", from, func() error { return d.osDisk.rename(from, to) })
}

func (d *faultyDisk) remove(path string) error {
	return d.step("remove", path, func() error { return d.osDisk.remove(path) })
}

func (d *faultyDisk) syncDir(string) error { return d.step("sync folder", "", succeed) }

func succeed() error { return nil }

type faultyFile struct {
	file
	disk *faultyDisk
}

func (f faultyFile) Write(data []byte) (int, error) {
	if err := f.disk.step("write", "", succeed); err != nil {
		n, _ := f.file.Write(data[:len(data)/2])
		return n, err
	}
	return f.file.Write(data)
}

func (f faultyFile) Sync() error { return f.disk.step("sync", "", succeed) }
func (f faultyFile) Close() error {
	return errors.Join(f.file.Close(), f.disk.step("close", "", succeed))
}

// An unsyncedDisk spares the syncs, which cost most of these tests' time and which no read can see.
type unsyncedDisk struct{ osDisk }

func (d unsyncedDisk) open(path string) (file, error) {
	opened, err := d.osDisk.open(path)
	return unsyncedFile{opened}, err
}

func (unsyncedDisk) syncDir(string) error { return nil }

type unsyncedFile struct{ file }

func (unsyncedFile) Sync() error { return nil }

// The operations that change a log of the records 0 to 3.
var operations = []struct {
	name, after string
	do          func(*testing.T, *Log) error
	steps       []string
}{
	{
		"append", "0 1 2 3 4 5 6",
		func(t *testing.T, log *Log) error { return log.Append(t.Context(), numbered(4, 3)) },
		[]string{"open checkpoint.new", "write", "sync", "close", "sync folder", "open log.jsonl", "write", "sync", "close", "rename checkpoint.new", "sync folder"},
	},
	{
		"redact", "0 - 2 -",
		func(t *testing.T, log *Log) error {
			return log.Redact(t.Context(), nil, func(e Entry) bool { return e.Member == 1 })
		},
		[]string{"open log.jsonl.new", "write", "sync", "close", "sync folder", "sync folder", "rename log.jsonl.new", "sync folder"},
	},
}

// A killed process cannot show a missing sync; only a power cut would.
func TestDataIsSyncedBeforeItIsPublished(t *testing.T) {
	for _, op := range operations {
		log, disk := created(t, 4), &faultyDisk{}
		log.disk = disk
		must(t, op.do(t, log))
		if diff := cmp.Diff(op.steps, disk.steps); diff != "" {
			t.Errorf("%s (-want +got):\n%s", op.name, diff)
		}
	}
}

func TestFailureAtEachStepLosesNothing(t *testing.T) {
	for _, op := range operations {
		for i, step := range op.steps {
			for _, staysDown := range []bool{false, true} {
				log := created(t, 4)
				head, before := log.Head(), contents(t, log, LogFile)
				log.disk = &faultyDisk{failAt: i + 1, staysDown: staysDown}
				if err := op.do(t, log); !errors.Is(err, errDiskFull) {
					t.Fatalf("%s, failing at %q: got %v", op.name, step, err)
				}

				want, published := "0 1 2 3", i == len(op.steps)-1
				if published {
					want = op.after
				}
				log, records, err := read(t, log.dir)
				if err != nil || records != want || extends(log, head) != nil {
					t.Fatalf("%s, failing at %q: left %q, %v; want %q", op.name, step, records, err, want)
				}
				if published {
					continue
				}
				if !staysDown && !bytes.Equal(contents(t, log, LogFile), before) {
					t.Errorf("%s, failing at %q: the log file changed", op.name, step)
				}
				must(t, op.do(t, log))
				if _, records, err := read(t, log.dir); err != nil || records != op.after {
					t.Errorf("%s, repeated after failing at %q: %q, %v", op.name, step, records, err)
				}
			}
		}
	}
}

func TestFailureWhileDroppingATornTail(t *testing.T) {
	for failAt := 1; failAt <= 12; failAt++ {
		log := created(t, 4)
		log.disk = &faultyDisk{failAt: 8, staysDown: true} // the lines are written, and not synced
		if err := log.Append(t.Context(), numbered(90, 3)); err == nil {
			t.Fatal("the first write did not fail")
		}
		log, _, err := read(t, log.dir)
		if err != nil || log.Torn() == 0 {
			t.Fatalf("%d torn bytes, %v", log.Torn(), err)
		}
		log.disk = &faultyDisk{failAt: failAt, staysDown: true}
		failure := log.Append(t.Context(), numbered(4, 1))
		if _, records, err := read(t, log.dir); failure == nil || err != nil || records != "0 1 2 3" {
			t.Errorf("failing at step %d (%v): %q, %v", failAt, failure, records, err)
		}
	}
}

func TestAnInterruptedRecoveryLetsNoWriteDropTheEntries(t *testing.T) {
	for failAt, done := 1, false; !done; failAt++ {
		log := created(t, 2)
		older := log.Head().Note
		must(t, log.Append(t.Context(), numbered(2, 2)))
		must(t, os.WriteFile(log.Path(CheckpointFile), older, 0o600))
		log = &Log{Recovering: true, dir: log.dir, disk: &faultyDisk{failAt: failAt, staysDown: true}}
		must(t, log.Read(t.Context(), func(Entry, int) {}))
		done = log.Append(t.Context(), nil) == nil
		_, records, err := read(t, log.dir)
		if recovered := err == nil && records == "0 1 2 3"; !recovered && (done || !errors.Is(err, ErrDamaged)) {
			t.Errorf("failing at step %d left %q, %v", failAt, records, err)
		}
	}
}

func TestInterruptedCreateCanBeRepeated(t *testing.T) {
	for failAt := 1; ; failAt++ {
		log, disk := New(t.TempDir()), &faultyDisk{failAt: failAt, staysDown: true}
		log.disk = disk
		if err := log.Create(t.Context(), 1, numbered(0, 2)); err == nil {
			if len(disk.steps) >= failAt || failAt == 1 {
				t.Fatalf("the failure of step %d in %v was ignored", failAt, disk.steps)
			}
			return
		}
		must(t, New(log.dir).Create(t.Context(), 1, numbered(0, 2)))
		log, records, err := read(t, log.dir)
		if err != nil || records != "0 1" {
			t.Fatalf("after failing at step %d: %q, %v", failAt, records, err)
		}
		must(t, log.Append(t.Context(), numbered(2, 1)))
	}
}

func extends(log *Log, old Checkpoint) error {
	_, err := log.Prove(old)
	return err
}
