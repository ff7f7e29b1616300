package pwm_test

import (
	"bytes"
	"os"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pwm"
)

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
	blocker := l.dir + "/log.jsonl.new"
	noLedgerError(t, os.Mkdir(blocker, 0o700))
	if _, err := l.erase("ana-1"); err == nil {
		t.Fatal("the erasure did not fail")
	}
	noLedgerError(t, os.RemoveAll(blocker))
	l.overwrite("log.jsonl.new", []byte("half of a rewritten log"))
	if got := ledgerWarningCodes(l.status(checkpoints...).Warnings); got != "erasure_unfinished" || !l.mentions("ana-1") {
		t.Fatalf("verify warns %q", got)
	}
	l.ok(l.void(dailyForecast("ben-2", 0).Ref()))
	if status := l.status(checkpoints...); l.mentions("ana-1") || l.mentions("half of") || len(status.Warnings) > 0 {
		t.Errorf("the erasure is unfinished: %+v", status)
	}
}
