package pwm_test

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/digitorus/timestamp"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pwm"
)

// The sample is never made again. `openssl ts` stamped the version 1 checkpoint, with
// its clock set to 13 March 2025, 15:05:00, and an accuracy of a second. The
// signer's certificate expired on 31 March 2025, and the root on 15 April.
const evidenceSample = "../testdata/v2/evidence"

func sampleEvidence(t testing.TB) pwm.VerifyOptions {
	roots, err := pwm.ReadRoots(filepath.Join(evidenceSample, "root.pem"))
	noLedgerError(t, err)
	return pwm.VerifyOptions{Published: []string{filepath.Join(ledgerSample, "checkpoint.txt"), filepath.Join(evidenceSample, "checkpoint.tsr")}, Roots: roots}
}

func TestAStampByOpenSSLOutlivesItsCertificates(t *testing.T) {
	opts := sampleEvidence(t)
	if !time.Now().After(opts.Roots[0].NotAfter) {
		t.Fatal("the root has not expired")
	}
	sealed, err := pwm.VerifyReceipt(ledgerSampleFile(t, "receipt.json"), opts)
	if err != nil || !sealed.Stamped.Equal(time.Date(2025, 3, 13, 15, 5, 1, 0, time.UTC)) {
		t.Errorf("stamped at %v, %v", sealed.Stamped, err)
	}
	text, err := os.ReadFile(filepath.Join(evidenceSample, "metrics.json"))
	noLedgerError(t, err)
	var result pwm.Result
	noLedgerError(t, json.Unmarshal(text, &result))
	if status, err := pwm.VerifyResult(&result, opts); err != nil || status.Stamped != 1 {
		t.Errorf("the stored result: %+v, %v", status, err)
	}
}

func TestNoChangedByteGivesAStampAnotherTime(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	opts, receipt := sampleEvidence(t), ledgerSampleFile(t, "receipt.json")
	want, err := pwm.VerifyReceipt(receipt, opts)
	noLedgerError(t, err)
	stamp, err := os.ReadFile(opts.Published[1])
	noLedgerError(t, err)
	opts.Published = opts.Published[:1]
	for i := range stamp {
		changed := bytes.Clone(stamp)
		changed[i] ^= 1 << (i % 8)
		opts.Stamps = [][]byte{changed}
		if got, err := pwm.VerifyReceipt(receipt, opts); err != nil {
			wantLedgerError(t, err, pwm.ErrDamaged, "stamp 1 of 1")
		} else if !got.Stamped.Equal(want.Stamped) { // a few bytes of the envelope are not signed
			t.Errorf("byte %d gives the time %v", i, got.Stamped)
		}
	}
}

func TestStampsMadeByOpenSSL(t *testing.T) {
	if _, err := exec.LookPath("openssl"); err != nil {
		t.Skip("openssl is missing")
	}
	l := newTestLedger(t, pwm.Study{})
	files := &testLedger{t: t, dir: t.TempDir()}
	openssl := func(args string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "openssl", strings.Fields(args)...)
		cmd.Dir = files.dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("openssl %s: %v\n%s", args, err, out)
		}
	}
	files.overwrite("day.txt", l.checkpoint())
	files.overwrite("serial", []byte("01\n"))
	files.overwrite("tsa.cnf", []byte("[tsa]\ndefault_tsa=a\n[a]\nserial=serial\nsigner_digest=sha256\ndigests=sha1,sha256,sha512\ndefault_policy=1.2.3.4\n"))
	const certify = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
	openssl(certify + "-keyout root.key -out root.pem -subj /CN=Root")
	openssl(certify + "-keyout middle.key -out middle.pem -subj /CN=Middle -CA root.pem -CAkey root.key")
	openssl(certify + "-keyout tsa.key -out tsa.pem -subj /CN=TSA -CA middle.pem -CAkey middle.key -addext extendedKeyUsage=critical,timeStamping")
	for _, c := range []struct{ query, reply, root, want string }{
		{"-sha256 -cert", "-chain middle.pem", "root.pem", ""},
		{"-sha512 -cert -no_nonce", "", "middle.pem", ""},
		{"-sha256", "", "tsa.pem", ""},
		{"-sha256 -cert", "", "root.pem", "roots do not vouch"},
		{"-sha256", "", "root.pem", "does not carry its signer's certificate"},
		{"-sha1 -cert", "", "tsa.pem", "SHA-1"},
		{"-sha384 -cert", "", "tsa.pem", "did not grant"},
	} {
		openssl("ts -query -data day.txt -out day.tsq " + c.query)
		openssl("ts -reply -config tsa.cnf -queryfile day.tsq -signer tsa.pem -inkey tsa.key -out day.tsr " + c.reply)
		roots, err := pwm.ReadRoots(filepath.Join(files.dir, c.root))
		noLedgerError(t, err)
		status, err := pwm.VerifyLedger(t.Context(), l.dir, pwm.VerifyOptions{Published: []string{files.dir}, Roots: roots})
		if c.want != "" {
			wantLedgerError(t, err, pwm.ErrDamaged, c.want)
		} else if err != nil || status.Stamped != 1 {
			t.Errorf("%v: %+v, %v", c, status, err)
		}
	}
}

func TestABadSignerGetsItsReason(t *testing.T) {
	checkpoint := newTestLedger(t, pwm.Study{}).checkpoint()
	at := func() time.Time { return studyDay(0) }
	for _, c := range []struct {
		want   string
		change func(*x509.Certificate)
	}{
		{"not certified for time stamping", func(c *x509.Certificate) { c.ExtraExtensions = nil }},
		{"not yet valid", func(c *x509.Certificate) { c.NotBefore = studyDay(1) }},
	} {
		tsa := testkit.NewAuthority(t, at, c.change)
		_, err := pwm.StampCheckpoint(t.Context(), checkpoint, tsa.URL, pwm.StampOptions{Roots: tsa.Roots})
		wantLedgerError(t, err, pwm.ErrDamaged, c.want)
	}
	expired := testkit.NewAuthority(t, func() time.Time { return time.Now().AddDate(0, 0, 2) }, func(c *x509.Certificate) { c.NotAfter = time.Now().AddDate(0, 0, 1) })
	_, err := pwm.StampCheckpoint(t.Context(), checkpoint, expired.URL, pwm.StampOptions{Roots: expired.Roots})
	wantLedgerError(t, err, pwm.ErrDamaged, "has expired")
	_, err = pwm.StampCheckpoint(t.Context(), checkpoint, testkit.NewAuthority(t, at).URL, pwm.StampOptions{Roots: expired.Roots})
	wantLedgerError(t, err, pwm.ErrDamaged, "unknown authority")
}

func TestAFailedRequestGetsItsReason(t *testing.T) {
	l := newWitnessedLedger(t, pwm.Study{})
	checkpoint := l.checkpoint()
	earlier := l.stamp(checkpoint)
	refusal, err := timestamp.CreateErrorResponse(timestamp.Rejection, timestamp.TimeNotAvailable)
	noLedgerError(t, err)
	reply := func(data []byte) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.Write(data) }
	}
	for want, handler := range map[string]http.HandlerFunc{
		"HTTP 503":                     func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) },
		"HTTP 307":                     http.RedirectHandler(l.tsa.URL, http.StatusTemporaryRedirect).ServeHTTP,
		"not an RFC 3161 reply":        reply([]byte("<html>Sign in</html>")),
		"cut short":                    reply(earlier[:len(earlier)/2]),
		"answers another request":      reply(earlier),
		"time source is not available": reply(refusal),
	} {
		server := httptest.NewServer(handler)
		_, err := pwm.StampCheckpoint(t.Context(), checkpoint, strings.Replace(server.URL, "//", "//me:secret@", 1), pwm.StampOptions{})
		server.Close()
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "repeat the call") || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	_, err = pwm.StampCheckpoint(t.Context(), checkpoint, "", pwm.StampOptions{})
	wantLedgerError(t, err, forecast.ErrInvalid, "not a URL")

	ctx, cancel := context.WithCancel(t.Context())
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body)
		cancel()
		<-r.Context().Done()
	}))
	defer silent.Close()
	_, err = pwm.StampCheckpoint(ctx, checkpoint, silent.URL, pwm.StampOptions{})
	wantLedgerError(t, err, context.Canceled, "no stamp came")
}
