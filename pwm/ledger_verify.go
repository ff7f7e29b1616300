package pwm

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/pwm/internal/ledger"
	"github.com/holdout/holdout/pwm/internal/sealedlog"
)

// VerifyOptions say what the verifier already trusts. Without a key or a
// checkpoint from another source, a ledger or receipt is only shown to be
// consistent with itself, which one made up yesterday would be too.
type VerifyOptions struct {
	// PublicKey, in hexadecimal, is the key that must have signed.
	PublicKey string
	// Checkpoints were published earlier. A ledger must extend each of them, and
	// a receipt must have been made under one of them.
	Checkpoints [][]byte
	// Stamps are RFC 3161 replies, each for one of the checkpoints.
	Stamps [][]byte
	// Published names files with further checkpoints and stamps (*.tsr), or folders of them.
	Published []string
	// Roots are the certificates that must vouch for each stamp, as of its own
	// time: see [ReadRoots]. Without any, stamps count for nothing.
	Roots []*x509.Certificate

	// Workers is the number of goroutines; 0 means one for each core.
	Workers  int
	Progress forecast.Progress
}

func (o VerifyOptions) reader() LedgerOptions {
	return LedgerOptions{verifying: true, Workers: o.Workers, Progress: o.Progress}
}

// A LedgerStatus describes a ledger that verifies. It names no participant.
type LedgerStatus struct {
	PublicKey string `json:"public_key"`
	Entries   int    `json:"entries"`
	// Time is that of the latest entry.
	Time time.Time `json:"time"`
	// Final means that the ledger has an entry from after the study was over.
	Final bool `json:"final"`
	// Forecasts and Outcomes leave out those that were erased.
	Forecasts int `json:"forecasts"`
	Outcomes  int `json:"outcomes"`
	// Amended and Voided count instances, and Erased counts people.
	Amended int `json:"amended"`
	Voided  int `json:"voided"`
	Erased  int `json:"erased"`
	// Checkpoints counts the distinct given ones that the ledger extends, and
	// Stamped those of them with a verified stamp.
	Checkpoints int                `json:"checkpoints"`
	Stamped     int                `json:"stamped"`
	Warnings    []forecast.Warning `json:"warnings"`
}

// VerifyLedger checks every hash and rule of the ledger in a folder, and its
// signature. It changes nothing and needs no private file, but checks those that
// are there against the log. A failed check gives an error that matches [ErrDamaged].
func VerifyLedger(ctx context.Context, dir string, opts VerifyOptions) (LedgerStatus, error) {
	statuses, err := VerifyLedgers(ctx, []string{dir}, opts)
	if err != nil {
		return LedgerStatus{}, err
	}
	return statuses[0], nil
}

// VerifyLedgers is [VerifyLedger] for several ledgers, whose checkpoints may be
// mixed. Each checkpoint must be that of one of them. The error
// lists every ledger that fails. The ledgers need not be of one study.
func VerifyLedgers(ctx context.Context, dirs []string, opts VerifyOptions) ([]LedgerStatus, error) {
	if len(dirs) == 0 {
		return nil, invalid.Errorf("no ledger was given: name the folder of each")
	}
	given, err := opts.evidence(ctx)
	if err != nil {
		return nil, err
	}
	statuses, keys, failures := make([]LedgerStatus, len(dirs)), make([]string, len(dirs)), make([]error, len(dirs))
	for i, dir := range dirs {
		l := newLedger(dir, opts.reader())
		statuses[i], failures[i] = reading(ctx, l, func() (LedgerStatus, error) {
			status, err := l.verify(given)
			return status, errors.Join(append(l.book.CheckLabels(), l.log.CheckKey(), err)...)
		})
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		keys[i] = statuses[i].PublicKey
	}
	if err := errors.Join(failures...); err != nil {
		return nil, err
	}
	if err := given.checkOwners(keys...); err != nil {
		return nil, err
	}
	statuses[0].Warnings = append(statuses[0].Warnings, given.warnings...)
	return statuses, nil
}

// verify holds the ledger against the given key, and against those of the checkpoints that are its own.
func (l *Ledger) verify(given *evidence) (LedgerStatus, error) {
	status := l.status()
	if err := given.checkKey(status.PublicKey); err != nil {
		return status, fmt.Errorf("%s: %w", l.dir(), err)
	}
	proofs, err := l.prove(given)
	status.Checkpoints, status.Stamped = len(proofs), countStamped(proofs)
	return status, err
}

func (l *Ledger) status() LedgerStatus {
	status := LedgerStatus{
		PublicKey: l.log.Head().Key, Entries: l.book.Entries, Time: l.book.Last, Final: l.book.Final(),
		Erased: len(l.book.Members) - len(l.book.ByID),
	}
	for _, in := range l.book.Instances() {
		status.Forecasts += len(in.Forecasts)
		status.Outcomes += len(in.Outcomes)
		status.Amended += oneIf(in.Amended())
		status.Voided += oneIf(in.Voided)
	}
	var w warningList
	w.addIf(l.log.Torn() > 0, "ledger_torn",
		"%d bytes after the last entry are from an interrupted write: they were never acknowledged, and the next write drops them; "+
			"in a copy made during a write, use recover first", l.log.Torn())
	w.addIf(l.book.Unredacted != nil, "erasure_unfinished", "an erasure was interrupted, and its records are still in the file: repeat it")
	status.Warnings = w
	return status
}

func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}

// ReceiptOptions choose among an instance's forecasts and a ledger's checkpoints.
type ReceiptOptions struct {
	// System may be left empty, in whole or in part, as far as only one forecast matches.
	System SystemID
	// Checkpoint is the one to prove inclusion in; nil means the latest. To show
	// that a forecast came first, give one that was published before the outcome.
	Checkpoint []byte
}

// Receipt returns a JSON document with which [VerifyReceipt] shows, without the
// ledger, that the forecast of the instance named by a forecast_ref was sealed.
// It discloses that forecast, and nothing of any other record.
func (l *Ledger) Receipt(ctx context.Context, ref string, opts ReceiptOptions) ([]byte, error) {
	return reading(ctx, l, func() ([]byte, error) {
		sealed, err := forecastOf(l.book.Find(ref), opts.System.normalized())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", ref, err)
		}
		under := l.log.Head()
		if opts.Checkpoint != nil {
			if under, err = sealedlog.ParseCheckpoint(opts.Checkpoint); err != nil {
				return nil, err
			}
		}
		return l.log.Receipt(ctx, sealed.Index, under)
	})
}

// forecastOf returns the one forecast of an instance that matches a system, given in whole or in part.
func forecastOf(in *ledger.Instance, want SystemID) (match ledger.Sealed, err error) {
	if in == nil {
		return match, ledger.ErrNoInstance
	}
	var systems []string
	matches := 0
	for _, f := range in.Forecasts {
		switch systemOf(f.Forecast) {
		case want:
			return f, nil
		case SystemID{Model: cmp.Or(want.Model, f.Model), EvidenceTier: cmp.Or(want.EvidenceTier, f.EvidenceTier)}:
			match = f
			matches++
		}
		systems = append(systems, systemOf(f.Forecast).String())
	}
	switch {
	case len(systems) == 0:
		return match, invalid.Errorf("the instance has an outcome but no forecast, and receipts are for forecasts")
	case matches != 1:
		return match, invalid.Errorf("name the model and tier of one of the instance's forecasts: %s", strings.Join(systems, ", "))
	}
	return match, nil
}

// A SealedForecast is what a receipt proves.
type SealedForecast struct {
	Forecast forecast.Forecast
	// Time is when the ledger says that it was sealed.
	Time      time.Time
	PublicKey string
	// Checkpoint includes the forecast, which so existed whenever the checkpoint did.
	Checkpoint []byte
	// Stamped is the time of that checkpoint's earliest verified stamp; zero if none was given.
	Stamped  time.Time
	Warnings []forecast.Warning
}

// VerifyReceipt checks a receipt made by [Ledger.Receipt], with no access to the ledger.
func VerifyReceipt(receipt []byte, opts VerifyOptions) (SealedForecast, error) {
	given, err := opts.evidence(context.Background())
	if err != nil {
		return SealedForecast{}, err
	}
	stored, under, err := sealedlog.CheckReceipt(receipt)
	if err != nil {
		return SealedForecast{}, err
	}
	if err := given.checkKey(under.Key); err != nil {
		return SealedForecast{}, err
	}
	own := slices.IndexFunc(given.anchors, func(a anchor) bool { return a.Equal(under) })
	if len(given.anchors) > 0 && own < 0 {
		return SealedForecast{}, sealedlog.Damagef("the receipt was made under another checkpoint, of %d entries: "+
			"ask for a receipt under the one that you hold", under.Size)
	}
	entry, err := ledger.Decode(stored)
	if err != nil || entry.Forecast == nil || entry.Time.After(ledger.SealDeadline(entry.Forecast)) {
		return SealedForecast{}, sealedlog.Damagef("the receipt's entry is not a forecast that was sealed in time")
	}
	sealed := SealedForecast{Forecast: *entry.Forecast, Time: entry.Time, PublicKey: under.Key, Checkpoint: under.Note, Warnings: given.warnings}
	if own >= 0 {
		sealed.Stamped = given.anchors[own].stamped
	}
	return sealed, nil
}

// Unanchored returns the forecast_ref of each instance with a forecast that the
// checkpoints in opts neither cover nor stamp, as [Anchoring] counts them.
// Checkpoints of other ledgers are passed over.
func (l *Ledger) Unanchored(ctx context.Context, opts VerifyOptions) ([]string, error) {
	given, err := opts.evidence(ctx)
	if err != nil {
		return nil, err
	}
	return reading(ctx, l, func() (refs []string, err error) {
		proofs, err := l.prove(given)
		if err != nil {
			return nil, err
		}
		published := newCheckpointTimes(proofs)
		for _, in := range l.book.Instances() {
			unanchored := func(f ledger.Sealed) bool {
				covered, stamped := published.judge(in, f)
				return !covered && !stamped
			}
			if !in.Voided && slices.ContainsFunc(in.Forecasts, unanchored) {
				refs = append(refs, in.Forecasts[0].Ref())
			}
		}
		return refs, nil
	})
}
