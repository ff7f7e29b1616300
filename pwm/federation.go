package pwm

import (
	"cmp"
	"slices"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/pwm/internal/ledger"
)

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
			return invalid.Errorf("participant %q has records in both %s and %s: all of a person's records must be in one ledger, so that it can order them; void those that went to the wrong one", id, ledgers[0].dir(), ledgers[1].dir())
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
				forecasts[m.ID] += countInstances(m, func(in *ledger.Instance) bool { return len(in.Forecasts) > 0 && fed.study.isPrimary(in.Task) })
			}
		}
	}
	doubtful := 0
	for id, elsewhere := range forecasts {
		s.misroutedPrimary += elsewhere
		answered := countInstances(fed.holders[id].book.ByID[id], func(in *ledger.Instance) bool {
			return len(in.Forecasts) > 0 && fed.study.isPrimary(in.Task) && in.Resolved() && !in.Voided
		})
		doubtful += oneIf(float64(elsewhere) > maxMisroutedShare*float64(answered))
	}
	if doubtful > 0 {
		s.addObstacle("For %d of the participants, other ledgers voided over half as many instances as their own has answered, so the better set of forecasts could have been kept.", doubtful)
	}
}
