package pwm

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/pwm/internal/sealedlog"
)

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
func (l *Ledger) Receipt(ctx context.Context, ref string, opts ReceiptOptions) (receipt []byte, err error) {
	err = l.locked(ctx, false, func() error {
		_, in, err := l.find(ctx, ref)
		if in == nil {
			return cmp.Or(err, fmt.Errorf("%s: %w", ref, errNoInstance))
		}
		sealed, err := in.forecastOf(opts.System.normalized())
		if err != nil {
			return fmt.Errorf("%s: %w", ref, err)
		}
		under := l.log.Head()
		if opts.Checkpoint != nil {
			if under, err = sealedlog.ParseCheckpoint(opts.Checkpoint); err != nil {
				return err
			}
		}
		receipt, err = l.log.Receipt(ctx, sealed.index, under)
		return err
	})
	return receipt, err
}

func (in *sealedInstance) forecastOf(want SystemID) (sealedAt, error) {
	var matches []sealedAt
	var systems []string
	for _, f := range in.forecasts {
		if systemOf(f.Forecast) == want {
			return f, nil
		}
		if (want.Model == "" || want.Model == f.Model) && (want.EvidenceTier == "" || want.EvidenceTier == f.EvidenceTier) {
			matches = append(matches, f)
		}
		systems = append(systems, systemOf(f.Forecast).String())
	}
	switch {
	case len(systems) == 0:
		return sealedAt{}, invalid.Errorf("the instance has an outcome but no forecast, and receipts are for forecasts")
	case len(matches) != 1:
		return sealedAt{}, invalid.Errorf("name the model and tier of one of the instance's forecasts: %s", strings.Join(systems, ", "))
	}
	return matches[0], nil
}

// A SealedForecast is what a receipt proves.
type SealedForecast struct {
	Forecast forecast.Forecast
	// Time is when the ledger says that it was sealed.
	Time      time.Time
	PublicKey string
	// Checkpoint includes the forecast, which so existed whenever the checkpoint did.
	Checkpoint []byte
}

// VerifyReceipt checks a receipt made by [Ledger.Receipt], with no access to the ledger.
func VerifyReceipt(receipt []byte, opts VerifyOptions) (SealedForecast, error) {
	checkpoints, err := parseCheckpoints(opts.Checkpoints)
	if err != nil {
		return SealedForecast{}, err
	}
	stored, under, err := sealedlog.CheckReceipt(receipt)
	if err != nil {
		return SealedForecast{}, err
	}
	if err := opts.checkKey(under.Key); err != nil {
		return SealedForecast{}, err
	}
	if len(checkpoints) > 0 && !slices.ContainsFunc(checkpoints, under.Equal) {
		return SealedForecast{}, sealedlog.Damagef("the receipt was made under another checkpoint, of %d entries: ask for a receipt under the one that you hold", under.Size)
	}
	entry, err := decodeEntry(stored)
	if err != nil || entry.forecast == nil || entry.Time.After(sealDeadline(entry.forecast)) {
		return SealedForecast{}, sealedlog.Damagef("the receipt's entry is not a forecast that was sealed in time")
	}
	return SealedForecast{*entry.forecast, entry.Time, under.Key, under.Note}, nil
}
