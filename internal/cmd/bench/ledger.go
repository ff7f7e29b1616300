package main

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pwm"
)

// A sealer fills ledgers with a panel's forecasts, on a clock stopped at the first.
type sealer struct {
	panel     string
	forecasts []forecast.Forecast
	opts      pwm.LedgerOptions
}

func newSealer(ctx context.Context, panel string) (*sealer, error) {
	s := &sealer{panel: panel}
	_, err := casefmt.ReadForecasts(ctx, filepath.Join(panel, forecastsFile), casefmt.Options{}, func(f forecast.Forecast) error {
		s.forecasts = append(s.forecasts, f)
		return nil
	})
	if err != nil {
		return nil, err
	}
	start := s.forecasts[0].Time
	s.opts.Now = func() time.Time { return start }
	return s, nil
}

func (s *sealer) fill(ctx context.Context) (dir string, err error) {
	if dir, err = os.MkdirTemp(filepath.Dir(s.panel), "ledger"); err != nil {
		return "", err
	}
	ledger, err := pwm.CreateLedger(ctx, dir, pwm.Study{Name: "bench"}, s.opts)
	if err != nil {
		return "", err
	}
	_, err = ledger.Seal(ctx, s.forecasts)
	return dir, err
}

func sealBatch(ctx context.Context, panel string) (task, error) {
	s, err := newSealer(ctx, panel)
	return func() (float64, error) {
		_, err := s.fill(ctx)
		return 0, err
	}, err
}

// sealOne opens the ledger afresh each time, as a program that is run once a day would.
func sealOne(ctx context.Context, panel string) (task, error) {
	s, err := newSealer(ctx, panel)
	if err != nil {
		return nil, err
	}
	dir, err := s.fill(ctx)
	next, opts, sealed := s.forecasts[0], s.opts, 0
	return func() (float64, error) {
		ledger, err := pwm.OpenLedger(ctx, dir, opts)
		if err != nil {
			return 0, err
		}
		sealed++
		next.ParticipantID = "newcomer" + strconv.Itoa(sealed)
		_, err = ledger.Seal(ctx, []forecast.Forecast{next})
		return 0, err
	}, err
}
