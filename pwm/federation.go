package pwm

import (
	"cmp"
	"context"
	"slices"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/pwm/internal/ledger"
)

// A federation is the verified ledgers of one study.
type federation struct {
	study   Study
	ledgers []*scoredLedger // by key
	// holders has each participant who has records, in the ledger that holds them.
	holders map[string]holder
	// warnings concern the published checkpoints and their stamps.
	warnings warningList
}

// A scoredLedger has the proofs from its published checkpoints.
type scoredLedger struct {
	*Ledger
	proofs    []ConsistencyProof
	published checkpointTimes
}

type holder struct {
	*ledger.Member
	ledger *scoredLedger
}

func readFederation(ctx context.Context, dirs []string, opts EvaluateLedgersOptions) (*federation, error) {
	if len(dirs) == 0 {
		return nil, invalid.Errorf("no ledger was given: name the folder of each of the study's ledgers")
	}
	trusted := VerifyOptions{Checkpoints: opts.Checkpoints, Stamps: opts.Stamps, Published: opts.Published, Roots: opts.Roots}
	given, err := trusted.evidence(ctx)
	if err != nil {
		return nil, err
	}
	fed := &federation{holders: map[string]holder{}, warnings: given.warnings}
	progress := parallel.NewCounter(opts.Progress, "verifying ledgers", len(dirs))
	var keys []string
	for _, dir := range dirs {
		l, err := OpenLedger(ctx, dir, LedgerOptions{verifying: true, Workers: opts.Workers})
		if err != nil {
			return nil, err
		}
		if i := slices.Index(keys, l.key); i >= 0 {
			return nil, invalid.Errorf("%s and %s are the same ledger, or copies of it: give the latest copy once", dirs[i], dir)
		}
		if err := fed.add(l, given); err != nil {
			return nil, err
		}
		keys = append(keys, l.key)
		progress.Add(1)
	}
	slices.SortFunc(fed.ledgers, func(a, b *scoredLedger) int { return cmp.Compare(a.key, b.key) })
	if err := fed.findHolders(); err != nil {
		return nil, err
	}
	return fed, given.checkOwners(keys...)
}

func (fed *federation) add(l *Ledger, given *evidence) error {
	if len(fed.ledgers) == 0 {
		fed.study = l.study
	} else if parts := fed.study.differences(l.study); parts != "" {
		return invalid.Errorf("%s and %s froze studies that differ in their %s: only ledgers of one study are scored together",
			fed.ledgers[0].dir(), l.dir(), parts)
	}
	for i, id := range l.study.Roster {
		fed.study.Roster[i] = cmp.Or(id, fed.study.Roster[i])
	}
	proofs, err := l.prove(given)
	fed.ledgers = append(fed.ledgers, &scoredLedger{l, proofs, newCheckpointTimes(proofs)})
	return err
}

// findHolders settles which ledger holds each person. One ledger could not refuse
// a forecast of what another had resolved, and the roster would not show that one
// of a person's two ledgers was left out. So what any other ledger has of them
// must be voided, and is then misrouted: no part of the study.
func (fed *federation) findHolders() error {
	isLive := func(m *ledger.Member) bool {
		return slices.ContainsFunc(m.Instances, func(in *ledger.Instance) bool { return !in.Voided })
	}
	for _, l := range fed.ledgers {
		for _, m := range l.book.Members {
			switch h, held := fed.holders[m.ID]; {
			case len(m.Instances) == 0:
			case held && isLive(m) && isLive(h.Member):
				return invalid.Errorf("participant %q has records in both %s and %s: all of a person's records must be in one ledger, "+
					"so that it can order them; void those that went to the wrong one", m.ID, h.ledger.dir(), l.dir())
			case !held, isLive(m), !isLive(h.Member) && len(m.Instances) > len(h.Instances):
				fed.holders[m.ID] = holder{m, l}
			}
		}
	}
	for _, l := range fed.ledgers {
		for i, id := range fed.study.Roster {
			if h, held := fed.holders[id]; held && l.book.Members[i].Erased {
				return invalid.Errorf("participant %q was erased from %s, and still has records in %s: erase them there too",
					id, l.dir(), h.ledger.dir())
			}
		}
	}
	return nil
}

func countIf[T any](items []T, counts func(T) bool) (n int) {
	for _, item := range items {
		n += oneIf(counts(item))
	}
	return n
}

// misrouted reports whether a member of a ledger is held by another.
func (fed *federation) misrouted(m *ledger.Member) bool {
	return len(m.Instances) > 0 && fed.holders[m.ID].Member != m
}

// countMisrouted also withholds the claim where voiding a person on one ledger
// could have been a choice between two sets of forecasts. With a limit below 1,
// at most one of the sets can support a claim.
func (s *StudySummary) countMisrouted(fed *federation) {
	forecasts := map[string]int{}
	for _, l := range fed.ledgers {
		for _, m := range l.book.Members {
			if fed.misrouted(m) {
				s.Misrouted += len(m.Instances)
				forecasts[m.ID] += countIf(m.Instances, fed.study.isPrimaryForecast)
			}
		}
	}
	doubtful := 0
	for id, elsewhere := range forecasts {
		s.misroutedPrimary += elsewhere
		answered := countIf(fed.holders[id].Instances, func(in *ledger.Instance) bool {
			return fed.study.isPrimaryForecast(in) && in.Resolved() && !in.Voided
		})
		doubtful += oneIf(float64(elsewhere) > maxMisroutedShare*float64(answered))
	}
	if doubtful > 0 {
		s.addObstacle("For %d of the participants, other ledgers voided over half as many instances as their own has answered, "+
			"so the better set of forecasts could have been kept.", doubtful)
	}
}
