package pwm

import (
	"context"
	"slices"
	"time"

	"github.com/holdout/holdout/forecast"
)

// EvaluateLedgersOptions configure [EvaluateLedgers]. The settings are not among them,
// since the ledgers froze those. The zero value is the default.
type EvaluateLedgersOptions struct {
	// Checkpoints were published earlier. The ledger of each must be among
	// those given, and must extend it.
	Checkpoints [][]byte
	// Now is the clock, for simulations and tests. Nil means [time.Now].
	// Ledgers that are dated in its future support no claim.
	Now func() time.Time

	// Workers is the number of goroutines; 0 means one for each core.
	Workers  int
	Progress forecast.Progress
}

// EvaluateLedgers verifies the ledgers of one study and scores them together,
// with the same figures as if one ledger held every record. It refuses ledgers
// that froze different studies, or that share a participant. Only its results
// are sealed, and only they can carry a claim of Personal Skill.
func EvaluateLedgers(ctx context.Context, dirs []string, opts EvaluateLedgersOptions) (*Result, error) {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	fed, err := federate(ctx, dirs, opts)
	if err != nil {
		return nil, err
	}
	summary := fed.summarize(opts.Now())
	scoring := Options{Settings: fed.study.Settings, Workers: opts.Workers, Progress: opts.Progress}
	result, err := fed.evaluate(ctx, scoring, summary, (*sealedInstance).corrected)
	if err != nil {
		return nil, err
	}
	if summary.edited() && slices.ContainsFunc(result.Systems, System.Claims) {
		unedited, err := fed.evaluate(ctx, scoring, summary, (*sealedInstance).unedited)
		if err != nil {
			return nil, err
		}
		confirmClaims(result, unedited)
	}
	summary.qualify(result)
	return result, nil
}

// An instanceView says whether an instance is scored, and with which outcome, if any.
type instanceView func(*sealedInstance, *ledgerMember) (outcome *forecast.Outcome, scored bool)

func (fed *federation) evaluate(ctx context.Context, opts Options, summary *StudySummary, view instanceView) (*Result, error) {
	var join Join
	for _, l := range fed.ledgers {
		for _, m := range l.book.members {
			for _, in := range m.instances {
				if err := in.feed(&join, m, view); err != nil {
					return nil, err
				}
			}
		}
	}
	return join.evaluate(ctx, opts, summary)
}

func (in *sealedInstance) feed(join *Join, m *ledgerMember, view instanceView) error {
	outcome, scored := view(in, m)
	if !scored {
		return nil
	}
	for _, f := range in.forecasts {
		if err := join.AddForecast(*f.Forecast); err != nil {
			return err
		}
	}
	switch {
	case outcome == nil:
		return nil
	case in.isHistory(m):
		return join.AddHistory(*outcome)
	}
	return join.AddOutcome(*outcome)
}

func (in *sealedInstance) isHistory(m *ledgerMember) bool { return in.at.Before(m.firstForecast) }

func (in *sealedInstance) corrected(*ledgerMember) (*forecast.Outcome, bool) {
	return in.current(), !in.voided
}
