package pwm_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pwm"
)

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
	want := pwm.LedgerStatus{PublicKey: ledgerSampleKey, Entries: 326, Time: studyDay(30), Final: true, Forecasts: 145, Outcomes: 146, Amended: 1, Voided: 1, Erased: 1}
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
	if s := result.Study; result.Settings != pwm.DefaultSettings() || s.Interim || s.Roster != 6 || s.Erased != 1 || s.NeverResolved != 1 || s.History != 1 {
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
				return bytes.Replace(data, []byte(form+"1"), []byte(form+"2"), 1)
			}
		}
		return nil
	}
	const want = "has format version 2, and this release reads up to version 1"
	l := (&testLedger{dir: filepath.Join(ledgerSample, "ledger")}).clone(t)
	_, err := l.verify(newer("checkpoint.txt"))
	wantLedgerError(t, err, forecast.ErrInvalid, "the checkpoint "+want)
	_, err = pwm.VerifyReceipt(newer("receipt.json"), pwm.VerifyOptions{})
	wantLedgerError(t, err, forecast.ErrInvalid, "the receipt "+want)
	l.overwrite("log.jsonl", newer("ledger/log.jsonl"))
	_, err = l.verify()
	wantLedgerError(t, err, forecast.ErrInvalid, l.dir+" "+want)
}
