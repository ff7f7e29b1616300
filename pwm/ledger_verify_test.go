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

	"github.com/google/go-cmp/cmp"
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
		var line bytes.Buffer
		noLedgerError(t, casefmt.WriteForecasts(&line, []forecast.Forecast{f}))
		data, err := sealedlog.Canonical(line.Bytes())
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
		log := sealedlog.New(l.dir)
		noLedgerError(t, log.Read(t.Context(), func(sealedlog.Entry, int) {}))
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
			log := sealedlog.New(dir)
			noLedgerError(t, log.Read(t.Context(), func(sealedlog.Entry, int) {}))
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

func TestReceiptVerifiesWithoutTheLedger(t *testing.T) {
	l, checkpoints := busyLedger(t)
	want, published := dailyForecast("ben-2", 0), checkpoints[1]
	receipt, err := l.Receipt(t.Context(), want.Ref(), pwm.ReceiptOptions{Checkpoint: published})
	noLedgerError(t, err)
	_, err = l.Receipt(t.Context(), dailyForecast("ben-2", 1).Ref(), pwm.ReceiptOptions{Checkpoint: published})
	wantLedgerError(t, err, forecast.ErrInvalid, "use a later checkpoint")
	noLedgerError(t, os.RemoveAll(l.dir))

	trusted := pwm.VerifyOptions{PublicKey: l.PublicKey(), Checkpoints: [][]byte{published}}
	sealed, err := pwm.VerifyReceipt(receipt, trusted)
	noLedgerError(t, err)
	if diff := cmp.Diff(pwm.SealedForecast{Forecast: want, Time: studyDay(0), PublicKey: l.PublicKey(), Checkpoint: published}, sealed); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if bytes.Contains(receipt, []byte("ana-1")) {
		t.Error("the receipt names someone else")
	}

	_, err = pwm.VerifyReceipt(receipt, pwm.VerifyOptions{Checkpoints: checkpoints[2:]})
	wantLedgerError(t, err, pwm.ErrDamaged, "another checkpoint")
	_, err = pwm.VerifyReceipt(receipt, pwm.VerifyOptions{PublicKey: "00"})
	wantLedgerError(t, err, pwm.ErrDamaged, "the signing key is")
	// Changing any digit changes a probability, a time, a hash, the index or the version.
	signature := bytes.LastIndex(receipt, []byte(" "))
	for i, c := range receipt[:signature] {
		if '0' <= c && c <= '9' {
			changed := slices.Clone(receipt)
			changed[i] ^= 1
			if _, err := pwm.VerifyReceipt(changed, pwm.VerifyOptions{}); err == nil {
				t.Fatalf("the receipt verifies with byte %d changed:\n%s", i, changed)
			}
		}
	}
}

func TestReceiptAsksWhichSystem(t *testing.T) {
	l, f := newTestLedger(t, pwm.Study{}), dailyForecast("ana", 0)
	l.ok(l.seal(f, varied(f, func(f *forecast.Forecast) { f.Model = "other" })))
	_, err := l.Receipt(t.Context(), f.Ref(), pwm.ReceiptOptions{})
	wantLedgerError(t, err, forecast.ErrInvalid, "informed (L2), other (L2)")
	receipt, err := l.Receipt(t.Context(), f.Ref(), pwm.ReceiptOptions{System: pwm.SystemID{Model: "other"}})
	noLedgerError(t, err)
	if sealed, err := pwm.VerifyReceipt(receipt, pwm.VerifyOptions{}); err != nil || sealed.Forecast.Model != "other" {
		t.Errorf("got %+v, %v", sealed, err)
	}
}

func TestErasureRemovesAPersonAndLeavesOldCheckpointsValid(t *testing.T) {
	l, checkpoints := busyLedger(t)
	stale, err := pwm.OpenLedger(t.Context(), l.dir, l.options())
	noLedgerError(t, err)
	secrets := []string{"ana-1", "mistyped"}
	for _, line := range logLines(l.files()["log.jsonl"]) {
		if _, salt, _ := bytes.Cut(line, []byte(`"salt":"`)); bytes.Contains(line, []byte("ana-1")) {
			secrets = append(secrets, string(salt[:32]))
		}
	}
	if len(secrets) != 2+6 {
		t.Fatalf("found %d of the person's 6 entries", len(secrets)-2)
	}
	l.overwrite("log.jsonl", append(l.files()["log.jsonl"], `{"torn":"ana-1`...))
	l.ok(l.erase("ana-1"))
	for _, secret := range secrets {
		if l.mentions(secret) {
			t.Errorf("%s is still in a file", secret)
		}
	}
	if status := l.status(checkpoints...); status.Erased != 2 || status.Forecasts != 2 || status.Amended != 0 {
		t.Errorf("status = %+v", status)
	}
	if roster := l.Study().Roster; !slices.Equal(roster, []string{"ben-2"}) {
		t.Errorf("roster = %q", roster)
	}

	// A ledger that was opened before the file was rewritten must notice.
	_, err = stale.Resolve(t.Context(), []forecast.Outcome{outcomeFor(dailyForecast("ana-1", 2), "work")})
	wantLedgerError(t, err, forecast.ErrInvalid, "or was erased")
	_, err = stale.Resolve(t.Context(), []forecast.Outcome{outcomeFor(dailyForecast("ben-2", 2), "work")})
	noLedgerError(t, err)
	if status := l.status(checkpoints...); status.Outcomes != 3 || len(stale.Study().Roster) != 1 {
		t.Errorf("status = %+v, roster = %q", status, stale.Study().Roster)
	}
}

func TestErasureReachesSomeoneWhoIsOnlyInATornWrite(t *testing.T) {
	l := newTestLedger(t, pwm.Study{})
	l.overwrite("log.jsonl", append(l.files()["log.jsonl"], `{"torn":"dee-4`...))
	_, err := l.erase("dee-4")
	wantLedgerError(t, err, forecast.ErrInvalid, "has no participant")
	if l.status(); l.mentions("dee-4") {
		t.Error("the id is still in a file")
	}
}

func TestInterruptedErasureIsFinishedByTheNextWriter(t *testing.T) {
	l, checkpoints := busyLedger(t)
	before := l.files()["log.jsonl"]
	l.ok(l.erase("ana-1"))
	lines := bytes.SplitAfter(l.files()["log.jsonl"], []byte("\n"))
	l.overwrite("log.jsonl", append(before, lines[len(lines)-2]...)) // only the erase entry is there
	l = l.clone(t)
	l.overwrite("log.jsonl.new", []byte("half of a rewritten log"))
	if got := ledgerWarningCodes(l.status(checkpoints...).Warnings); got != "erasure_unfinished" || !l.mentions("ana-1") {
		t.Fatalf("verify warns %q", got)
	}
	l.ok(l.void(dailyForecast("ben-2", 0).Ref()))
	if status := l.status(checkpoints...); l.mentions("ana-1") || l.mentions("half of") || len(status.Warnings) > 0 {
		t.Errorf("the erasure is unfinished: %+v", status)
	}
}

// The version 1 sample is never made again: every release must read these bytes.
// The figures below are from a Python program that follows docs/ledger-format.md.
const (
	ledgerSample    = "../testdata/v1/pwm"
	ledgerSampleKey = "df2e9f917466cb8ca47313d7944e6b5482f99cb8420dfeaebca1920b102dbf1b"
)

func ledgerSampleFile(t *testing.T, name string) []byte {
	data, err := os.ReadFile(filepath.Join(ledgerSample, name))
	noLedgerError(t, err)
	return data
}

func TestVersion1LedgerVerifiesAndScores(t *testing.T) {
	dir, published := filepath.Join(ledgerSample, "ledger"), [][]byte{ledgerSampleFile(t, "checkpoint.txt")}
	trusted := pwm.VerifyOptions{PublicKey: ledgerSampleKey, Checkpoints: published}
	status, err := pwm.VerifyLedger(t.Context(), dir, trusted)
	noLedgerError(t, err)
	want := pwm.LedgerStatus{PublicKey: ledgerSampleKey, Entries: 326, Time: studyDay(30), Final: true, Forecasts: 145, Outcomes: 146, Amended: 1, Voided: 1, Erased: 1, Checkpoints: 1}
	if diff := cmp.Diff(want, status); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}

	sealed, err := pwm.VerifyReceipt(ledgerSampleFile(t, "receipt.json"), trusted)
	noLedgerError(t, err)
	ledger, err := pwm.OpenLedger(t.Context(), dir, pwm.LedgerOptions{})
	noLedgerError(t, err)
	receipt, err := ledger.Receipt(t.Context(), sealed.Forecast.Ref(), pwm.ReceiptOptions{Checkpoint: published[0]})
	if err != nil || !bytes.Equal(receipt, ledgerSampleFile(t, "receipt.json")) {
		t.Errorf("the receipt is now %s, %v", receipt, err)
	}

	result, err := pwm.EvaluateLedgers(t.Context(), []string{dir}, pwm.EvaluateLedgersOptions{Checkpoints: published})
	noLedgerError(t, err)
	testkit.Close(t, "log score", result.Systems[0].LogScoreBits, 1.433731148152152, 1e-12)
	testkit.Close(t, "Brier score", result.Systems[0].Brier, 0.5376598220957265, 1e-12)
	if s := result.Study; result.Settings != pwm.DefaultSettings() || result.Systems[0].Skill.Habit == nil || s.Interim || s.Roster != 6 || s.Erased != 1 || s.NeverResolved != 1 || s.History != 1 {
		t.Errorf("settings %+v, study %+v", result.Settings, s)
	}
	if files, _ := os.ReadDir(dir); len(files) != 2 {
		t.Errorf("reading left the files %v", files)
	}
}

func TestNewerLedgerFormatsAreRefusedByName(t *testing.T) {
	newer := func(name string) []byte {
		for _, form := range []string{`"format_version":`, `"format_version": `, "format_version "} {
			if data := ledgerSampleFile(t, name); bytes.Contains(data, []byte(form+"1")) {
				return bytes.Replace(data, []byte(form+"1"), []byte(form+"4"), 1)
			}
		}
		return nil
	}
	const want = "has format version 4, and this release reads up to version 3"
	l := (&testLedger{dir: filepath.Join(ledgerSample, "ledger")}).clone(t)
	_, err := l.verify(newer("checkpoint.txt"))
	wantLedgerError(t, err, forecast.ErrInvalid, "the checkpoint "+want)
	_, err = pwm.VerifyReceipt(newer("receipt.json"), pwm.VerifyOptions{})
	wantLedgerError(t, err, forecast.ErrInvalid, "the receipt "+want)
	l.overwrite("log.jsonl", newer("ledger/log.jsonl"))
	_, err = l.verify()
	wantLedgerError(t, err, forecast.ErrInvalid, l.dir+" "+want)
}
