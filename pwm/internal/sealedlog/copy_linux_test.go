package sealedlog

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

var (
	copyKind   = flag.String("copy.kind", "", "act as a process that makes an export or a backup")
	copyFrom   = flag.String("copy.from", "", "the log to copy")
	copyInto   = flag.String("copy.into", "", "the folder of the copy")
	copyKillAt = flag.Int("copy.kill", 0, "the step at which the process is killed")
	copyRoom   = flag.Uint64("copy.room", 0, "the most bytes that a file may have")
)

func makeCopy(t *testing.T, kind string, log *Log, dir string) error {
	if kind == "export" {
		return log.Export(t.Context(), dir)
	}
	return log.Backup(t.Context(), dir, nobody, nobody)
}

func copyAsChild(t *testing.T) {
	log, _, err := read(t, *copyFrom)
	must(t, err)
	log.disk = &faultyDisk{failAt: *copyKillAt, onFailure: func() {
		syscall.Kill(os.Getpid(), syscall.SIGKILL)
		time.Sleep(time.Minute)
	}}
	if *copyRoom > 0 {
		var limit syscall.Rlimit
		must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
		must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: *copyRoom, Max: limit.Max}))
		defer syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)
	}
	must(t, makeCopy(t, *copyKind, log, *copyInto))
}

func copyInChild(t *testing.T, kind string, log *Log, dir, fault string) (output string, err error) {
	printed, err := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$",
		"-copy.kind="+kind, "-copy.from="+log.dir, "-copy.into="+dir, fault).CombinedOutput()
	return string(printed), err
}

// grownSinceCopy returns a log that has had two writes, at two times, since it was last copied.
func grownSinceCopy(t *testing.T, kind string, copied bool) (log *Log, dir string) {
	log, dir = created(t, 2), filepath.Join(t.TempDir(), "copy")
	if copied {
		must(t, makeCopy(t, kind, log, dir))
	}
	for n := 2; n < 4; n++ {
		entries := numbered(n, 1)
		entries[0].Time = entries[0].Time.Add(time.Duration(n) * time.Second)
		must(t, log.Append(t.Context(), entries))
	}
	return log, dir
}

func filesIn(t *testing.T, dir string) (names []string, text []byte) {
	files, err := os.ReadDir(dir)
	must(t, err)
	for _, file := range files {
		names = append(names, file.Name())
		text = append(text, contents(t, New(dir), file.Name())...)
	}
	return names, text
}

func TestAKilledCopyIsWholeAndTheNextLeavesNobodyBehind(t *testing.T) {
	if *copyKind != "" {
		copyAsChild(t)
		return
	}
	// A disk that stays down leaves what a kill does, so only one case needs processes.
	for _, c := range []struct {
		kind                     string
		copied, settled, inChild bool
	}{
		{"export", true, false, false}, {"export", false, true, false}, {"export", true, true, true},
		{"backup", false, false, false}, {"backup", true, false, false},
	} {
		seen := map[string]bool{}
		for step := 1; ; step++ {
			log, dir := grownSinceCopy(t, c.kind, c.copied)
			var output string
			var failure error
			if c.inChild {
				output, failure = copyInChild(t, c.kind, log, dir, fmt.Sprint("-copy.kill=", step))
			} else {
				log.disk = &faultyDisk{failAt: step, staysDown: true}
				failure = makeCopy(t, c.kind, log, dir)
			}
			if log.disk = (unsyncedDisk{}); failure == nil {
				break
			} else if !errors.Is(failure, errDiskFull) && !strings.Contains(failure.Error(), "killed") {
				t.Fatalf("%+v, step %d: %v\n%s", c, step, failure, output)
			}
			_, records, err := read(t, dir)
			whole := err == nil && (records == "0 1" || records == "0 1 2 3")
			if absent := !c.copied && !New(dir).Exists(); !whole && !absent {
				t.Fatalf("%+v, killed at step %d: %q, %v", c, step, records, err)
			}
			seen[records] = true
			if c.settled {
				must(t, log.SettleExport())
				_, settled, _ := read(t, dir)
				if to := New(dir); settled != records || to.has(LogFile+staged) || to.has(nextCheckpoint) || log.has(exportNote) {
					t.Fatalf("%+v, settled after step %d: %q became %q, or a leftover stayed", c, step, records, settled)
				}
			}

			must(t, log.Redact(t.Context(), nil, func(e Entry) bool { return e.Member == 1 }))
			must(t, makeCopy(t, c.kind, log, dir))
			_, records, err = read(t, dir)
			names, text := filesIn(t, dir)
			if err != nil || records != "0 - 2 -" || bytes.Contains(text, []byte(`{"n":1}`)) || slices.Contains(names, nextCheckpoint) {
				t.Fatalf("%+v, repeated after step %d: %q in %q, %v", c, step, records, names, err)
			}
		}
		if len(seen) != 2 {
			t.Errorf("%+v: the kills left only %v", c, seen)
		}
	}
}

func TestAFullDiskLeavesTheEarlierExportAsItWas(t *testing.T) {
	if *copyKind != "" {
		copyAsChild(t)
		return
	}
	log, dir := grownSinceCopy(t, "export", true)
	names, text := filesIn(t, dir)
	for _, room := range []int{1, len(log.head.Note), int(log.end) - 1} {
		output, err := copyInChild(t, "export", log, dir, fmt.Sprint("-copy.room=", room))
		if err == nil || !strings.Contains(output, "file too large") {
			t.Fatalf("with room for %d bytes: %v\n%s", room, err, output)
		}
		if namesAfter, textAfter := filesIn(t, dir); !slices.Equal(names, namesAfter) || !bytes.Equal(text, textAfter) {
			t.Errorf("with room for %d bytes the export changed, and has %q", room, namesAfter)
		}
	}
}

func TestABackupKilledBetweenItsRenamesTakesWrites(t *testing.T) {
	log, dir := grownSinceCopy(t, "backup", true)
	old := contents(t, New(dir), CheckpointFile)
	must(t, makeCopy(t, "backup", log, dir))
	must(t, os.Rename(filepath.Join(dir, CheckpointFile), filepath.Join(dir, nextCheckpoint)))
	must(t, os.WriteFile(filepath.Join(dir, CheckpointFile), old, 0o600))
	restored, _, err := read(t, dir)
	must(t, err)
	unlock, err := restored.Lock(t.Context(), true)
	must(t, err)
	defer unlock()
	must(t, restored.Append(t.Context(), numbered(4, 1)))
	if _, records, err := read(t, dir); err != nil || records != "0 1 2 3 4" {
		t.Errorf("%q, %v", records, err)
	}
}

func TestAnExportRemovesOnlyItsOwnTemporaryFiles(t *testing.T) {
	log, dir := created(t, 2), t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, ".tmp-OWN"), contents(t, log, LogFile), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, ".tmp-OTHER"), []byte("notes"), 0o600))
	must(t, log.Export(t.Context(), dir))
	if names, _ := filesIn(t, dir); slices.Contains(names, ".tmp-OWN") || !slices.Contains(names, ".tmp-OTHER") {
		t.Errorf("the export has %q", names)
	}
}
