package pwm

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/pwm/internal/ledger"
	"github.com/holdout/holdout/pwm/internal/sealedlog"
)

// Anchoring says how many of a system's scored forecasts have more than their
// ledger's word for coming first. A claim needs 90% of them covered or stamped.
type Anchoring struct {
	SystemID
	// Scored leaves out the missing forecasts that count as the habit baseline's.
	Scored int `json:"n_scored"`
	// Covered counts those that a given checkpoint holds without their outcome.
	// That is evidence only for someone who got the checkpoint at the time.
	Covered      int     `json:"n_covered"`
	CoveredShare float64 `json:"covered_share"`
	// Stamped counts those in a checkpoint that was stamped before their horizon ended.
	Stamped      int     `json:"n_stamped"`
	StampedShare float64 `json:"stamped_share"`
}

// A Chain names a ledger of a result, and links its published checkpoints to
// the one that was scored. [VerifyResult] checks it.
type Chain struct {
	// Checkpoint is the text of the ledger's last checkpoint, which names its key.
	Checkpoint string `json:"checkpoint"`
	// Proofs has one element for each distinct published checkpoint, by size.
	Proofs []ConsistencyProof `json:"proofs"`
}

// A ConsistencyProof shows that a ledger only grew after a published checkpoint.
type ConsistencyProof struct {
	// Size is the number of entries under the published checkpoint.
	Size int `json:"size"`
	// Hashes are the proof of RFC 6962, in hexadecimal.
	Hashes []string `json:"hashes"`
	// Stamped is the time of the checkpoint's earliest stamp; zero if it has none.
	Stamped time.Time `json:"stamped,omitzero"`
}

// prove checks that the ledger extends each given checkpoint that has its key.
func (l *Ledger) prove(given *evidence) (proofs []ConsistencyProof, err error) {
	for _, a := range given.of(l.log.Head().Key) {
		hashes, err := l.log.Prove(a.Checkpoint)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", a.name, err)
		}
		proofs = append(proofs, ConsistencyProof{Size: a.Size, Hashes: hashes, Stamped: a.stamped})
	}
	return proofs, nil
}

func countStamped(proofs []ConsistencyProof) int {
	return countIf(proofs, func(p ConsistencyProof) bool { return !p.Stamped.IsZero() })
}

// checkpointTimes are a ledger's published checkpoints by size. Each has the time of
// the earliest stamp on it or on a larger one, which covers its entries too.
type checkpointTimes []ConsistencyProof

func newCheckpointTimes(proofs []ConsistencyProof) checkpointTimes {
	t := slices.Clone(proofs)
	for i := len(t) - 2; i >= 0; i-- {
		t[i].Stamped = earliest(t[i].Stamped, t[i+1].Stamped)
	}
	return t
}

// judge goes by the smallest checkpoint that holds a forecast.
func (t checkpointTimes) judge(in *ledger.Instance, f ledger.Sealed) (covered, stamped bool) {
	i, _ := slices.BinarySearchFunc(t, f.Index+1, func(p ConsistencyProof, size int) int { return cmp.Compare(p.Size, size) })
	if i == len(t) {
		return false, false
	}
	return !in.Resolved() || t[i].Size <= in.OutcomeIndex, !t[i].Stamped.IsZero() && t[i].Stamped.Before(in.HorizonEnd())
}

// countAnchoring counts over the sealed forecasts that each card scores. It acts
// on the first evaluation of a study, which is the one that is reported.
func (s *StudySummary) countAnchoring(p *panel, cards []*scorecard) {
	if s == nil || s.holders == nil {
		return
	}
	for _, card := range cards {
		a, anchored := Anchoring{SystemID: card.id, Scored: len(card.own())}, 0
		for _, scored := range card.own() {
			query := &p.resolved[scored.row]
			h := s.holders[p.people[query.Person]]
			in := h.At(p.tasks[p.rows[scored.row].task], query.Time())
			covered, stamped := h.ledger.published.judge(in, in.Forecasts[card.id.indexIn(in)])
			a.Covered += oneIf(covered)
			a.Stamped += oneIf(stamped)
			anchored += oneIf(covered || stamped)
		}
		a.CoveredShare = float64(a.Covered) / float64(a.Scored)
		a.StampedShare = float64(a.Stamped) / float64(a.Scored)
		s.Anchoring = append(s.Anchoring, a)
		s.anchoredForecasts = append(s.anchoredForecasts, anchored)
	}
	s.holders = nil
}

const minAnchoredShare = 0.9

// requireAnchoring withholds the claim of a system with too few forecasts that are covered or stamped.
func (s *StudySummary) requireAnchoring(systems []System) {
	for i, a := range s.Anchoring {
		if anchored := s.anchoredForecasts[i]; float64(anchored)/float64(a.Scored) < minAnchoredShare {
			systems[i].PersonalSkillBits = math.NaN()
			systems[i].Obstacles = append(systems[i].Obstacles, fmt.Sprintf(
				"A claim needs %s of its scored forecasts anchored, and %s of %s are. "+
					"Give every checkpoint that was published or stamped between a seal and its outcomes.",
				percentText(minAnchoredShare), wording.Int(anchored), wording.Int(a.Scored)))
		}
	}
}

func shareOf(n, total int) string {
	return report.Percent(float64(n)/float64(total)) + " (" + wording.Int(n) + ")"
}

// claimGrounds gives the interval, the counts and the anchoring of each claim.
func (b reporter) claimGrounds() (lines []string) {
	if b.Study == nil {
		return nil
	}
	for _, a := range b.Study.Anchoring {
		i := slices.IndexFunc(b.Systems, func(s System) bool { return s.SystemID == a.SystemID && s.Claims() })
		if i < 0 {
			continue
		}
		s := b.Systems[i]
		gain := s.Skill.lesser()
		lines = append(lines, fmt.Sprintf("The claim of %s has a %s interval of %s bits, from %s for %s on %s. "+
			"A given checkpoint covered %s before their outcome was entered, and %s were stamped before their horizon ended.",
			s.SystemID, report.Confidence(s.Skill.Confidence), report.Interval(gain.Low, gain.High, 3), wording.Count(s.Scored, "forecast"),
			wording.Count(s.People, "person"), wording.Count(s.Days, "day"), shareOf(a.Covered, a.Scored), shareOf(a.Stamped, a.Scored)))
	}
	return lines
}

func (s *StudySummary) anchoringTable() report.Tabular {
	t := report.Tabular{Title: "Anchoring of the scored forecasts", Labels: 1,
		Header: []string{"System", "Scored", "Covered before the outcome", "Stamped before the horizon's end"}}
	for _, a := range s.Anchoring {
		t.Add(a.SystemID.String(), wording.Int(a.Scored), shareOf(a.Covered, a.Scored), shareOf(a.Stamped, a.Scored))
	}
	return t
}

// chainTable names the ledgers, for comparing with what was published.
func (s *StudySummary) chainTable() report.Tabular {
	t := report.Tabular{Title: "Ledgers", Folded: true, Labels: 1, Header: []string{"Public key", "Entries", "Published checkpoints", "Stamped"}}
	for _, chain := range s.Chains {
		if last, err := sealedlog.ParseCheckpoint([]byte(chain.Checkpoint)); err == nil {
			t.Add(last.Key, wording.Int(last.Size), wording.Int(len(chain.Proofs)), wording.Int(countStamped(chain.Proofs)))
		}
	}
	return t
}

// A ResultStatus says what [VerifyResult] checked.
type ResultStatus struct {
	Ledgers int `json:"ledgers"`
	// Checkpoints counts the distinct published ones, and Stamped those of them with a verified stamp.
	Checkpoints int                `json:"checkpoints"`
	Stamped     int                `json:"stamped"`
	Warnings    []forecast.Warning `json:"warnings"`
}

// VerifyResult is the check that an outsider can make without any record: that
// the ledgers which a result names grew from the published checkpoints, and that
// those and their stamps are the ones that it was scored with. With
// [VerifyOptions.PublicKey], only that ledger's checkpoints have to be given.
// It cannot check the scores or the anchoring, which takes the ledgers.
func VerifyResult(result *Result, opts VerifyOptions) (ResultStatus, error) {
	if result == nil || result.Study == nil || len(result.Study.Chains) == 0 {
		return ResultStatus{}, invalid.Errorf("the result names no ledger's checkpoint: " +
			"it was scored from plain files or by an earlier release, so score the ledgers again")
	}
	study := result.Study
	given, err := opts.evidence(context.Background())
	switch {
	case err != nil:
	case len(given.anchors) == 0:
		err = invalid.Errorf("no checkpoint was given: a result is checked against those that were published")
	case len(study.Chains) != len(study.PublicKeys) || len(study.Chains) != study.Ledgers:
		err = sealedlog.Damagef("the result was changed: it has %s, %s and %s",
			wording.Count(study.Ledgers, "ledger"), wording.Count(len(study.PublicKeys), "key"), wording.Count(len(study.Chains), "chain"))
	case given.key != "" && !slices.Contains(study.PublicKeys, given.key):
		err = sealedlog.Damagef("none of the result's ledgers has the key %s: that ledger was left out, or made anew", given.key)
	default:
		err = given.checkOwners(study.PublicKeys...)
	}
	if err != nil {
		return ResultStatus{}, err
	}
	status := ResultStatus{Checkpoints: len(given.anchors)}
	status.Stamped = countIf(given.anchors, func(a anchor) bool { return !a.stamped.IsZero() })
	unanchored, statedStamps := 0, 0
	for i, key := range study.PublicKeys {
		chain, own := study.Chains[i], given.of(key)
		if given.checkKey(key) != nil && len(own) == 0 {
			continue
		}
		if err := chain.verify(key, own, len(opts.Roots) > 0); err != nil {
			return ResultStatus{}, err
		}
		status.Ledgers++
		unanchored += oneIf(len(chain.Proofs) == 0)
		statedStamps += countStamped(chain.Proofs)
	}
	given.warnings.addIf(unanchored > 0, "ledger_unanchored",
		"For %d of the %d ledgers the result holds no proof from an earlier checkpoint.", unanchored, status.Ledgers)
	given.warnings.addIf(statedStamps > 0 && len(given.stamps) == 0, "stamps_unchecked",
		"The result states the times of stamps, which went unchecked: give the stamps and VerifyOptions.Roots.")
	status.Warnings = given.warnings
	return status, nil
}

// verify checks the chain of the ledger with a key against its distinct published checkpoints.
func (c Chain) verify(key string, anchors []anchor, checkStamps bool) error {
	last, err := sealedlog.ParseCheckpoint([]byte(c.Checkpoint))
	if err != nil {
		return fmt.Errorf("the result's checkpoint of ledger %s: %w", key, err)
	}
	if last.Key != key {
		return sealedlog.Damagef("the result was changed: its checkpoint of ledger %s has the key %s", key, last.Key)
	}
	for _, a := range anchors {
		i := slices.IndexFunc(c.Proofs, func(p ConsistencyProof) bool { return p.Size == a.Size })
		switch {
		case a.Size > last.Size:
			return sealedlog.Damagef("%s vouches for %d entries, and the result was scored from %d: "+
				"it is of an early copy of the ledger, or entries were cut off", a.name, a.Size, last.Size)
		case a.Size == last.Size && !a.Equal(last), i >= 0 && !last.Follows(a.Checkpoint, c.Proofs[i].Hashes):
			return sealedlog.Damagef("%s does not lead to the result's checkpoint of its ledger: "+
				"the ledger was rewritten, or a checkpoint or the proof was swapped", a.name)
		case i < 0 && a.Size < last.Size:
			return sealedlog.Damagef("%s, of %d entries, is not among the checkpoints that the result was scored with: "+
				"ask for a result that is scored with it", a.name, a.Size)
		}
	}
	for _, proof := range c.Proofs {
		i := slices.IndexFunc(anchors, func(a anchor) bool { return a.Size == proof.Size })
		if i < 0 {
			return sealedlog.Damagef("the result relies on a checkpoint of %d entries of ledger %s, which was not given: "+
				"give every published one, or name your own ledger with VerifyOptions.PublicKey", proof.Size, key)
		}
		if a := anchors[i]; checkStamps && !earliest(a.stamped, proof.Stamped).Equal(a.stamped) {
			return sealedlog.Damagef("the result says that %s was stamped by %s, and no given stamp shows that: "+
				"give the stamp that it was scored with", a.name, proof.Stamped.Format(time.RFC3339))
		}
	}
	return nil
}
