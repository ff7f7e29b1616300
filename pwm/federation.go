package pwm

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/pwm/internal/ledger"
)

// A federation is the verified ledgers of one study.
type federation struct {
	study   Study
	ledgers []*Ledger
	// holders has the ledger that holds each participant's records.
	holders map[string]*Ledger
	// proofs has, by key, those from each ledger's published checkpoints.
	proofs map[string][]ConsistencyProof
	// warnings concern those checkpoints and their stamps.
	warnings warningList
}

func readFederation(ctx context.Context, dirs []string, opts EvaluateLedgersOptions) (*federation, error) {
	if len(dirs) == 0 {
		return nil, invalid.Errorf("no ledger was given: name the folder of each of the study's ledgers")
	}
	trusted := VerifyOptions{Checkpoints: opts.Checkpoints, Stamps: opts.Stamps, Published: opts.Published, Roots: opts.Roots}
	given, err := trusted.evidence()
	if err != nil {
		return nil, err
	}
	fed := &federation{holders: map[string]*Ledger{}}
	progress := parallel.NewCounter(opts.Progress, "verifying ledgers", len(dirs))
	for _, dir := range dirs {
		l, err := OpenLedger(ctx, dir, LedgerOptions{verifying: true, Workers: opts.Workers})
		if err != nil {
			return nil, err
		}
		if err := fed.add(l); err != nil {
			return nil, err
		}
		progress.Add(1)
	}
	if err := fed.findHolders(); err != nil {
		return nil, err
	}
	if err := fed.checkErasures(); err != nil {
		return nil, err
	}
	return fed, fed.anchor(given)
}

func (l *Ledger) dir() string { return l.log.Path("") }

func (fed *federation) add(l *Ledger) error {
	if len(fed.ledgers) == 0 {
		fed.study = l.study
		fed.study.Roster = slices.Clone(l.study.Roster)
	}
	if parts := fed.study.differences(l.study); len(parts) > 0 {
		return invalid.Errorf("%s and %s froze studies that differ in their %s: only ledgers of one study are scored together",
			fed.ledgers[0].dir(), l.dir(), strings.Join(parts, ", "))
	}
	for i, id := range l.study.Roster {
		if id != "" {
			fed.study.Roster[i] = id
		}
	}
	if same := fed.withKey(l.key); same != nil {
		return invalid.Errorf("%s and %s are the same ledger, or copies of it: give the latest copy once", same.dir(), l.dir())
	}
	fed.ledgers = append(fed.ledgers, l)
	return nil
}

func (fed *federation) withKey(key string) *Ledger {
	if i := slices.IndexFunc(fed.ledgers, func(l *Ledger) bool { return l.key == key }); i >= 0 {
		return fed.ledgers[i]
	}
	return nil
}

// checkErasures refuses to score someone who withdrew.
func (fed *federation) checkErasures() error {
	for _, l := range fed.ledgers {
		for i, id := range fed.study.Roster {
			if l.book.Members[i].Erased && fed.holders[id] != nil {
				return invalid.Errorf("participant %q was erased from %s, and still has records in %s: erase them there too",
					id, l.dir(), fed.holders[id].dir())
			}
		}
	}
	return nil
}

// findHolders settles which ledger holds each person. One ledger could not refuse
// a forecast of what another had resolved, and the roster would not show that one
// of a person's two ledgers was left out. So what any other ledger has of them
// must be voided, and is then misrouted: no part of the study.
func (fed *federation) findHolders() error {
	ledgersOf := map[string][]*Ledger{}
	var people []string
	for _, l := range fed.ledgers {
		for _, m := range l.book.Members {
			if len(m.Instances) == 0 {
				continue
			}
			if ledgersOf[m.ID] == nil {
				people = append(people, m.ID)
			}
			ledgersOf[m.ID] = append(ledgersOf[m.ID], l)
		}
	}
	for _, id := range people {
		live := func(l *Ledger) int {
			return countInstances(l.book.ByID[id], func(in *ledger.Instance) bool { return !in.Voided })
		}
		size := func(l *Ledger) int { return len(l.book.ByID[id].Instances) }
		ledgers := ledgersOf[id]
		slices.SortFunc(ledgers, func(a, b *Ledger) int { return cmp.Or(live(b)-live(a), size(b)-size(a), cmp.Compare(a.key, b.key)) })
		if len(ledgers) > 1 && live(ledgers[1]) > 0 {
			return invalid.Errorf("participant %q has records in both %s and %s: all of a person's records must be in one ledger, "+
				"so that it can order them; void those that went to the wrong one", id, ledgers[0].dir(), ledgers[1].dir())
		}
		fed.holders[id] = ledgers[0]
	}
	return nil
}

func countInstances(m *ledger.Member, counts func(*ledger.Instance) bool) (n int) {
	for _, in := range m.Instances {
		n += oneIf(counts(in))
	}
	return n
}

// misrouted reports whether a member of a ledger is held by another.
func (fed *federation) misrouted(l *Ledger, m *ledger.Member) bool {
	return len(m.Instances) > 0 && fed.holders[m.ID] != l
}

// countMisrouted also withholds the claim where voiding a person on one ledger
// could have been a choice between two sets of forecasts. With a limit below 1,
// at most one of the sets can support a claim.
func (s *StudySummary) countMisrouted(fed *federation) {
	forecasts := map[string]int{}
	for _, l := range fed.ledgers {
		for _, m := range l.book.Members {
			if fed.misrouted(l, m) {
				s.Misrouted += len(m.Instances)
				forecasts[m.ID] += countInstances(m, fed.study.isPrimaryForecast)
			}
		}
	}
	doubtful := 0
	for id, elsewhere := range forecasts {
		s.misroutedPrimary += elsewhere
		answered := countInstances(fed.holders[id].book.ByID[id], func(in *ledger.Instance) bool {
			return fed.study.isPrimaryForecast(in) && in.Resolved() && !in.Voided
		})
		doubtful += oneIf(float64(elsewhere) > maxMisroutedShare*float64(answered))
	}
	if doubtful > 0 {
		s.addObstacle("For %d of the participants, other ledgers voided over half as many instances as their own has answered, "+
			"so the better set of forecasts could have been kept.", doubtful)
	}
}
