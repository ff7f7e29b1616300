package pwm_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pwm"
	"github.com/holdout/holdout/pwm/internal/sealedlog"
)

func logLines(log []byte) [][]byte { return slices.Collect(bytes.Lines(log)) }

func blanked(line []byte) []byte {
	leaf, _, _ := bytes.Cut(line, []byte(`,"salt"`))
	return append(slices.Clip(leaf), "}\n"...)
}

var tamperings = map[string]func(t *rapid.T, lines [][]byte, i, j int) [][]byte{
	"change a byte": func(t *rapid.T, lines [][]byte, i, _ int) [][]byte {
		lines[i] = slices.Clone(lines[i])
		lines[i][rapid.IntRange(0, len(lines[i])-1).Draw(t, "at")] ^= byte(rapid.IntRange(1, 255).Draw(t, "bits"))
		return lines
	},
	"insert a space": func(t *rapid.T, lines [][]byte, i, _ int) [][]byte {
		lines[i] = slices.Insert(slices.Clone(lines[i]), rapid.IntRange(0, len(lines[i])-1).Draw(t, "at"), ' ')
		return lines
	},
	"blank a record": func(_ *rapid.T, lines [][]byte, i, _ int) [][]byte {
		lines[i] = blanked(lines[i])
		return lines
	},
	"remove":    func(_ *rapid.T, lines [][]byte, i, _ int) [][]byte { return slices.Delete(lines, i, i+1) },
	"duplicate": func(_ *rapid.T, lines [][]byte, i, j int) [][]byte { return slices.Insert(lines, j, lines[i]) },
	"reorder": func(_ *rapid.T, lines [][]byte, i, j int) [][]byte {
		lines[i], lines[j] = lines[j], lines[i]
		return lines
	},
	"cut": func(t *rapid.T, lines [][]byte, i, _ int) [][]byte {
		return append(lines[:i], lines[i][:rapid.IntRange(0, len(lines[i])-1).Draw(t, "at")])
	},
}

func TestVerifyNoticesEveryTampering(t *testing.T) {
	l, _ := busyLedger(t)
	original := l.files()["log.jsonl"]
	for name, tamper := range tamperings {
		t.Run(name, func(t *testing.T) {
			testkit.Check(t, func(rt *rapid.T) {
				lines := logLines(original)
				i := rapid.IntRange(0, len(lines)-1).Draw(rt, "i")
				j := (i + rapid.IntRange(1, len(lines)-1).Draw(rt, "distance")) % len(lines)
				l.overwrite("log.jsonl", bytes.Join(tamper(rt, lines, i, j), nil))
				// A changed version number is refused by name, and not as damage.
				if _, err := l.verify(); !errors.Is(err, pwm.ErrDamaged) && (err == nil || !strings.Contains(err.Error(), "has format version")) {
					rt.Fatalf("verify gave %v", err)
				}
			})
		})
	}
	l.overwrite("log.jsonl", original)
	l.status()
}

// Whoever holds the folder can cut the log and put back the checkpoint of that day.
func TestOldCheckpointShowsACut(t *testing.T) {
	l, checkpoints := busyLedger(t)
	lines, published := logLines(l.files()["log.jsonl"]), checkpoints[len(checkpoints)-1]
	l.status(checkpoints...)
	for _, old := range checkpoints[:len(checkpoints)-1] {
		parsed, err := sealedlog.ParseCheckpoint(old)
		noLedgerError(t, err)
		l.overwrite("checkpoint", old)
		l.overwrite("log.jsonl", bytes.Join(lines[:1+parsed.Size], nil))
		_, err = l.verify(published)
		wantLedgerError(t, err, pwm.ErrDamaged, "")
	}
	l.status() // the last cut is a valid ledger in itself
}

func TestOldCheckpointShowsARewriteOrANewKey(t *testing.T) {
	l := newTestLedger(t, pwm.Study{})
	rewritten, remade := l.clone(t), newTestLedger(t, pwm.Study{})
	published := l.ok(l.seal(dailyForecast("ana", 0))).Checkpoint
	better := varied(dailyForecast("ana", 0), func(f *forecast.Forecast) { f.Probabilities = []float64{1, 0, 0} })
	rewritten.ok(rewritten.seal(better, dailyForecast("ana", 1)))
	remade.ok(remade.seal(better))

	_, err := rewritten.verify(published)
	wantLedgerError(t, err, pwm.ErrDamaged, "the ledger was rewritten")
	_, err = remade.verify(published)
	wantLedgerError(t, err, pwm.ErrDamaged, "made anew")
	_, err = pwm.VerifyLedger(t.Context(), remade.dir, pwm.VerifyOptions{PublicKey: l.PublicKey()})
	wantLedgerError(t, err, pwm.ErrDamaged, "the signing key is")
}

// The holder of the key can sign anything, so a signature cannot stand in for the rules.
func TestVerifyAppliesTheRulesToSignedEntries(t *testing.T) {
	record := func(f forecast.Forecast) []byte {
		data, err := casefmt.MarshalForecast(f)
		noLedgerError(t, err)
		data, err = sealedlog.Canonical(data)
		noLedgerError(t, err)
		return data
	}
	base := newTestLedger(t, pwm.Study{Roster: []string{"ana", "ben"}})
	sealed, next := dailyForecast("ana", 0), record(dailyForecast("ana", 1))
	base.ok(base.seal(sealed))
	now := base.now
	for want, forged := range map[string]sealedlog.Entry{
		"cannot be revised":        {Kind: "forecast", Member: 1, Time: now, Record: record(varied(sealed, func(f *forecast.Forecast) { f.Probabilities = []float64{1, 0, 0} }))},
		"repeats an earlier":       {Kind: "forecast", Member: 1, Time: now, Record: record(sealed)},
		"too late to seal":         {Kind: "forecast", Member: 1, Time: studyDay(2), Record: next},
		"before that of the entry": {Kind: "forecast", Member: 1, Time: now.Add(-time.Second), Record: next},
		"not about member 2":       {Kind: "forecast", Member: 2, Time: now, Record: next},
		"member 9 is unknown":      {Kind: "forecast", Member: 9, Time: now, Record: next},
		"canonical form":           {Kind: "forecast", Member: 1, Time: now, Record: append([]byte(" "), next...)},
		"and no others":            {Kind: "member", Member: 3, Time: now, Record: []byte(`{"participant_id":"cy"}`)},
		"must be the first":        {Kind: "study", Time: now, Record: []byte(`{}`)},
		"not a kind":               {Kind: "revision", Member: 1, Time: now, Record: next},
	} {
		l := base.clone(t)
		log := sealedlog.New(l.dir, 1)
		noLedgerError(t, log.Read(t.Context(), func([]sealedlog.Entry, int, int) error { return nil }))
		noLedgerError(t, log.Append(t.Context(), []sealedlog.Entry{forged}))
		_, err := l.verify()
		wantLedgerError(t, err, pwm.ErrDamaged, want)
		wantLedgerError(t, err, pwm.ErrDamaged, "log.jsonl:6: ")
	}
}

func TestBlankingAWholePersonNeedsAnEraseEntry(t *testing.T) {
	l, _ := busyLedger(t)
	lines := logLines(l.files()["log.jsonl"])
	for i, line := range lines {
		if bytes.Contains(line, []byte(`"member":1,`)) {
			lines[i] = blanked(line)
		}
	}
	l.overwrite("log.jsonl", bytes.Join(lines, nil))
	_, err := l.verify()
	wantLedgerError(t, err, pwm.ErrDamaged, "no erase entry says so")
}

func TestDamageIsNeverRepairedByAWriter(t *testing.T) {
	l, _ := busyLedger(t)
	log := l.files()["log.jsonl"]
	l.overwrite("log.jsonl", log[:len(log)-1])
	_, err := l.erase("ana-1")
	wantLedgerError(t, err, pwm.ErrDamaged, "cut off")
	if !bytes.Equal(l.files()["log.jsonl"], log[:len(log)-1]) {
		t.Error("the log was written to")
	}
}

// FuzzLedger offers a log, a checkpoint and a receipt. Hashes stop most changed
// logs at once, so the last argument is also signed as a record of any kind.
func FuzzLedger(f *testing.F) {
	base, _ := busyLedger(f)
	files := base.files()
	receipt, err := base.Receipt(f.Context(), dailyForecast("ana-1", 0).Ref(), pwm.ReceiptOptions{})
	noLedgerError(f, err)
	kinds := []string{"study", "member", "forecast", "outcome", "amend", "void", "erase", "mark"}
	f.Add(uint8(0), files["log.jsonl"])
	f.Add(uint8(1), files["checkpoint"])
	f.Add(uint8(2), receipt)
	for _, line := range logLines(files["log.jsonl"]) {
		if _, record, whole := bytes.Cut(line, []byte(`"record":`)); whole {
			kind := slices.IndexFunc(kinds, func(kind string) bool { return bytes.HasPrefix(line, []byte(`{"kind":"`+kind)) })
			f.Add(uint8(3+kind), bytes.TrimSuffix(record, []byte("}\n")))
		}
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, part uint8, data []byte) {
		write := func(name string, data []byte) { noLedgerError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600)) }
		for name, data := range files {
			write(name, data)
		}
		switch part %= uint8(3 + len(kinds)); part {
		case 0:
			write("log.jsonl", data)
		case 1:
			write("checkpoint", data)
		case 2:
			if sealed, err := pwm.VerifyReceipt(data, pwm.VerifyOptions{}); err == nil && sealed.Forecast.Probabilities == nil {
				t.Fatal("a receipt with no forecast verifies")
			}
		default:
			log := sealedlog.New(dir, 1)
			noLedgerError(t, log.Read(t.Context(), func([]sealedlog.Entry, int, int) error { return nil }))
			noLedgerError(t, log.Append(t.Context(), []sealedlog.Entry{{Kind: kinds[part-3], Member: 1, Time: base.now, Record: data}}))
		}
		switch _, err := pwm.VerifyLedger(t.Context(), dir, pwm.VerifyOptions{Workers: 1}); {
		case err != nil && !errors.Is(err, forecast.ErrInvalid):
			t.Fatalf("an error that does not blame the input: %v", err)
		case err == nil && part == 0 && !bytes.HasPrefix(data, files["log.jsonl"]) && bytes.Contains(data, []byte(base.PublicKey())):
			t.Fatal("a changed log verifies")
		}
	})
}
