package pwm_test

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pwm"
)

func TestGitTakesNoPrivateFileAndConvertsNoLineEnd(t *testing.T) {
	repo := testkit.NewRepo(t)
	repo.Write(".gitattributes", "* text=auto eol=crlf\n")
	l := &testLedger{t: t, dir: repo.Path("study"), now: studyDay(0)}
	var err error
	l.Ledger, err = pwm.CreateLedger(t.Context(), l.dir, pwm.Study{Private: true}, l.options())
	noLedgerError(t, err)
	published := l.ok(l.seal(dailyForecast("ana", 0))).Checkpoint
	repo.Write("published/day.txt", string(published))
	noLedgerError(t, l.Backup(t.Context(), repo.Path("backup")))
	repo.Git("add", "-A")
	repo.Commit()
	if files := repo.Git("ls-files"); strings.Contains(files, "private") || strings.Contains(files, "lock") {
		t.Errorf("git holds:\n%s", files)
	}
	clone := repo.Clone("core.autocrlf=true")
	if !strings.Contains(clone.Read("published/day.txt"), "\r\n") {
		t.Fatal("the checkout converted nothing")
	}
	for _, name := range []string{"study", "backup"} {
		_, err = pwm.VerifyLedger(t.Context(), clone.Path(name), pwm.VerifyOptions{Published: []string{clone.Path("published")}})
		noLedgerError(t, err)
	}
}

func TestAnErasureThatCannotBeWrittenBlocksNoSealing(t *testing.T) {
	l := newTestLedger(t, pwm.Study{})
	l.ok(l.seal(dailyForecast("ana-1", 0), dailyForecast("ben-2", 0)))
	blocker := filepath.Join(l.dir, "log.jsonl.new") // fails the second copy of the log, as a full disk does
	noLedgerError(t, os.MkdirAll(filepath.Join(blocker, "full"), 0o700))
	if _, err := l.erase("ana-1"); err == nil || !strings.Contains(err.Error(), "nothing was erased") {
		t.Fatalf("got %v", err)
	}
	l.ok(l.seal(dailyForecast("ben-2", 1)))
	noLedgerError(t, os.RemoveAll(blocker))
	l.ok(l.erase("ana-1"))
	if status := l.status(); status.Forecasts != 2 || status.Erased != 1 || l.mentions("ana-1") {
		t.Errorf("status = %+v", status)
	}
}

func TestBackupsDuringWritesVerify(t *testing.T) {
	l := newTestLedger(t, pwm.Study{Private: true})
	other, err := pwm.OpenLedger(t.Context(), l.dir, l.options())
	noLedgerError(t, err)
	backup := &testLedger{t: t, dir: filepath.Join(t.TempDir(), "new", "backup"), now: l.now}
	var writer sync.WaitGroup
	writer.Go(func() {
		for day := range 30 {
			if _, err := other.Seal(t.Context(), []forecast.Forecast{dailyForecast("ana-1", day), dailyForecast("ben-2", day)}); err != nil {
				t.Error(err)
			}
		}
	})
	defer writer.Wait()
	for range 10 {
		before := l.checkpoint()
		noLedgerError(t, l.Backup(t.Context(), backup.dir))
		backup.status(before)
	}
	writer.Wait()
	noLedgerError(t, l.Backup(t.Context(), backup.dir))
	l.ok(l.erase("ana-1"))
	noLedgerError(t, l.Backup(t.Context(), backup.dir))
	if !maps.EqualFunc(backup.files(), l.files(), bytes.Equal) || backup.mentions("ana-1") {
		t.Error("the backup differs from the ledger")
	}
}

func TestABackupReplacesNothingElse(t *testing.T) {
	l := newTestLedger(t, pwm.Study{})
	l.ok(l.seal(dailyForecast("ana", 0)))
	good, ahead := l.clone(t), l.clone(t)
	ahead.ok(ahead.seal(dailyForecast("ana", 1)))
	notes := &testLedger{t: t, dir: t.TempDir()}
	notes.overwrite("private.key", []byte("mine"))
	refuses := func(to *testLedger, want string) {
		t.Helper()
		before := to.files()
		wantLedgerError(t, l.Backup(t.Context(), to.dir), forecast.ErrInvalid, want)
		if !maps.EqualFunc(before, to.files(), bytes.Equal) {
			t.Errorf("%s: the folder changed", want)
		}
	}
	refuses(l, "other than the ledger's own")
	exported := l.clone(t)
	noLedgerError(t, os.Remove(filepath.Join(exported.dir, "private.key")))
	refuses(exported, "such as an export")
	refuses(ahead, "old copy")
	refuses(newTestLedger(t, pwm.Study{}), "another ledger")
	refuses(notes, "already holds private.key")
	l.overwrite("log.jsonl", bytes.Replace(l.files()["log.jsonl"], []byte("0.3"), []byte("0.4"), 1))
	refuses(good, "does not match its hash")
	l.overwrite("private.key", nil)
	refuses(good, "not the key")
}

func TestRecoveringACopyWithAnOlderCheckpoint(t *testing.T) {
	l, checkpoints := busyLedger(t)
	latest := l.checkpoint()
	for i, older := range checkpoints {
		copied := l.clone(t)
		copied.overwrite("checkpoint", older)
		copied.overwrite("log.jsonl", append(l.files()["log.jsonl"], `{"kind":"half`...))
		if _, err := copied.verify(); err == nil && !bytes.Equal(older, latest) {
			t.Fatalf("checkpoint %d: the copy verifies", i)
		}
		recovered, err := pwm.RecoverLedger(t.Context(), copied.dir, pwm.VerifyOptions{Checkpoints: checkpoints})
		noLedgerError(t, err)
		var size int
		fmt.Sscan(strings.Split(string(older), "\n")[1], &size)
		if status := copied.status(checkpoints...); recovered != status.Entries-size || !bytes.Equal(copied.files()["checkpoint"], latest) {
			t.Errorf("checkpoint %d: recovered %d of %+v", i, recovered, status)
		}
	}
}

// Such a copy looks like a write that was never acknowledged, whose entries the next write would drop.
func TestACopyWithAStagedCheckpointLosesNoLaterWrite(t *testing.T) {
	l := newTestLedger(t, pwm.Study{})
	older := l.checkpoint()
	staged := l.ok(l.seal(dailyForecast("ana", 0))).Checkpoint
	l.now = studyDay(1)
	latest := l.ok(l.seal(dailyForecast("ana", 1))).Checkpoint
	copied := l.clone(t)
	copied.overwrite("checkpoint", older)
	copied.overwrite("checkpoint.new", staged)
	_, err := copied.seal(dailyForecast("ana", 2))
	wantLedgerError(t, err, pwm.ErrDamaged, "use recover")
	_, err = pwm.RecoverLedger(t.Context(), copied.dir, pwm.VerifyOptions{})
	noLedgerError(t, err)
	copied.ok(copied.seal(dailyForecast("ana", 2)))
	if status := copied.status(latest); status.Forecasts != 3 {
		t.Errorf("status = %+v", status)
	}
}

func TestRecoverySignsNothingThatFailsACheck(t *testing.T) {
	l := newTestLedger(t, pwm.Study{})
	older := l.ok(l.seal(dailyForecast("ana", 0))).Checkpoint
	fork := l.clone(t)
	l.ok(l.seal(dailyForecast("ana", 1)))
	log := l.files()["log.jsonl"]
	lines := bytes.SplitAfter(log, []byte("\n")) // the header, study, member and two forecasts
	for _, c := range []struct {
		want, file string
		data       []byte
		published  [][]byte
	}{
		{"repeats an earlier one", "log.jsonl", append(bytes.Clone(log), lines[4]...), nil},
		{"does not match its hash", "log.jsonl", bytes.ReplaceAll(log, []byte("0.3"), []byte("0.4")), nil},
		{"changed, removed or moved", "log.jsonl", bytes.Join([][]byte{lines[0], lines[1], lines[2], lines[4], lines[3]}, nil), nil},
		{"was rewritten", "log.jsonl", log, [][]byte{fork.ok(fork.seal(dailyForecast("ana", 1))).Checkpoint}},
		{"removed or cut off", "log.jsonl", bytes.Join(lines[:3], nil), nil},
		{"not the key", "private.key", nil, nil},
	} {
		copied := l.clone(t)
		copied.overwrite("checkpoint", older)
		copied.overwrite(c.file, c.data)
		before := copied.files()
		_, err := pwm.RecoverLedger(t.Context(), copied.dir, pwm.VerifyOptions{Checkpoints: c.published})
		wantLedgerError(t, err, pwm.ErrDamaged, c.want)
		if !maps.EqualFunc(before, copied.files(), bytes.Equal) {
			t.Errorf("%s: the folder changed", c.want)
		}
	}
}
