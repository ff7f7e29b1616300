package pwm

import (
	"context"
	"slices"
	"strings"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/pwm/internal/sealedlog"
)

// A federation is the verified ledgers of one study.
type federation struct {
	study   Study
	ledgers []*Ledger
	// holders has the ledger that holds each participant's records.
	holders map[string]*Ledger
	// anchored counts the ledgers that extend a checkpoint from outside.
	anchored int
}

func federate(ctx context.Context, dirs []string, opts EvaluateLedgersOptions) (*federation, error) {
	if len(dirs) == 0 {
		return nil, invalid.Errorf("no ledger was given: name the folder of each of the study's ledgers")
	}
	checkpoints, err := parseCheckpoints(opts.Checkpoints)
	if err != nil {
		return nil, err
	}
	fed := &federation{holders: map[string]*Ledger{}}
	progress := parallel.NewCounter(opts.Progress, "verifying ledgers", len(dirs))
	for _, dir := range dirs {
		l, err := readVerified(ctx, dir, LedgerOptions{Workers: opts.Workers})
		if err != nil {
			return nil, err
		}
		if err := fed.admit(l); err != nil {
			return nil, err
		}
		progress.Add(1)
	}
	if err := fed.checkErasures(); err != nil {
		return nil, err
	}
	return fed, fed.anchor(checkpoints)
}

func (l *Ledger) dir() string { return l.log.Path("") }

func (fed *federation) admit(l *Ledger) error {
	if len(fed.ledgers) == 0 {
		fed.study = l.book.frozen()
	}
	if parts := fed.study.differences(l.study); len(parts) > 0 {
		return invalid.Errorf("%s and %s froze studies that differ in their %s: only ledgers of one study are scored together", fed.ledgers[0].dir(), l.dir(), strings.Join(parts, ", "))
	}
	for i, id := range l.study.Roster {
		if id != "" {
			fed.study.Roster[i] = id
		}
	}
	if same := fed.withKey(l.key); same != nil {
		return invalid.Errorf("%s and %s are the same ledger, or copies of it: give the latest copy once", same.dir(), l.dir())
	}
	// One ledger could not refuse a forecast of what another had resolved, and
	// the roster would not show that one of a person's two ledgers was left out.
	for _, m := range l.book.members {
		if len(m.instances) == 0 {
			continue
		}
		if other := fed.holders[m.id]; other != nil {
			return invalid.Errorf("participant %q has records in both %s and %s: all of a person's records must be in one ledger, so that it can order them", m.id, other.dir(), l.dir())
		}
		fed.holders[m.id] = l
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
			if l.book.members[i].erased && fed.holders[id] != nil {
				return invalid.Errorf("participant %q was erased from %s, and still has records in %s: erase them there too", id, l.dir(), fed.holders[id].dir())
			}
		}
	}
	return nil
}

func (fed *federation) anchor(checkpoints []sealedlog.Checkpoint) error {
	anchored := map[string]bool{}
	for i, checkpoint := range checkpoints {
		l := fed.withKey(checkpoint.Key)
		if l == nil {
			return sealedlog.Damagef("checkpoint %d of %d has the key %s, which none of the ledgers has: a ledger was left out, or made anew", i+1, len(checkpoints), checkpoint.Key)
		}
		if err := l.log.Extends(checkpoint); err != nil {
			return err
		}
		anchored[l.key] = true
	}
	fed.anchored = len(anchored)
	return nil
}
