package pwm_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pwm"
)

// secret starts every text that a private ledger must keep at home.
const secret = "SECRET "

// relabelled gives the last answer the label "other", and the rest that of rename.
func (s madeUpStudy) relabelled(rename func(id, label string) string) madeUpStudy {
	labelsOf := func(id string, answers []string) (labels []string) {
		for _, answer := range answers[:len(answers)-1] {
			labels = append(labels, rename(id, answer))
		}
		return append(labels, "other")
	}
	s.forecasts, s.outcomes = slices.Clone(s.forecasts), slices.Clone(s.outcomes)
	for i, f := range s.forecasts {
		s.forecasts[i].Answers = labelsOf(f.ParticipantID, f.Answers)
		s.forecasts[i].Question = rename(f.ParticipantID, f.Question)
	}
	for i, o := range s.outcomes {
		labels := labelsOf(o.ParticipantID, o.Answers)
		if o.Resolved {
			o.Answer = labels[slices.Index(o.Answers, o.Answer)]
		}
		o.Answers = labels
		o.ResolutionMethod, o.Adjudication = secret+"diary", secret+"asked her sister"
		s.outcomes[i] = o
	}
	return s
}

// The operators of private ledgers may use the same words for different people.
func sharedSecret(_, label string) string { return secret + label }

func ownLabel(id, label string) string { return id + "/" + label }

// sameUpToRounding allows for sums over a question's answers being taken in the order of their ids.
func sameUpToRounding(t *testing.T, want, got *pwm.Result) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateNaNs(), cmpopts.EquateApprox(0, 1e-9), cmpopts.IgnoreFields(pwm.Result{}, "Study", "Warnings"),
		cmpopts.IgnoreFields(pwm.System{}, "Warnings")); diff != "" {
		t.Errorf("(-clear +private):\n%s", diff)
	}
}

func wantNoSecret(t *testing.T, dir string) {
	t.Helper()
	read := 0
	noLedgerError(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if read += len(data); bytes.Contains(data, []byte(strings.TrimSpace(secret))) || strings.HasPrefix(entry.Name(), "private") {
			t.Errorf("%s is private", path)
		}
		return err
	}))
	if read == 0 {
		t.Errorf("%s is empty", dir)
	}
}

// newPilot has 5 people, 14 days of history, 30 days of 4 questions, and three entrants.
func newPilot(t *testing.T) madeUpStudy {
	panel, err := pwm.SyntheticPanel(pwm.SyntheticOptions{People: 5, Days: 44, PerDay: 4, Start: studyDay(-14), Signal: 2})
	noLedgerError(t, err)
	timid := pwm.SystemID{Model: "timid", EvidenceTier: "L5"}
	s := madeUpStudy{Study: pwm.Study{End: studyDay(30), Entrants: []pwm.SystemID{personalSystem, crowdSystem, timid}}, daysAWrite: 1, outcomes: panel.Outcomes}
	for _, f := range panel.Forecasts {
		if f.Time.Before(studyDay(0)) {
			continue
		}
		s.forecasts = append(s.forecasts, f)
		if f.Model == crowdSystem.Model {
			f.Model, f.EvidenceTier, f.Probabilities = timid.Model, timid.EvidenceTier, []float64{0.25, 0.25, 0.25, 0.25}
			s.forecasts = append(s.forecasts, f)
		}
	}
	for _, o := range s.outcomes[:5] {
		s.Roster = append(s.Roster, o.ParticipantID)
	}
	s.PrimaryTasks = []string{s.outcomes[0].Task}
	return s
}

func (s madeUpStudy) onDays(from, to int) madeUpStudy {
	return s.keeping(func(_ string, at time.Time) bool { return !at.Before(studyDay(from)) && at.Before(studyDay(to)) })
}

func TestPilotOnFivePrivateLedgers(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	ctx, pilot := t.Context(), newPilot(t)
	s := pilot.relabelled(sharedSecret)
	s.Private, s.PublicLabels = true, []string{"other"}
	now := studyDay(-1)
	clock := func() time.Time { return now }
	tsa, outside := testkit.NewAuthority(t, clock), t.TempDir()
	published := filepath.Join(outside, "published")

	// The first client is not bound to its participant, and so can take a stray record.
	home := t.TempDir()
	first, err := pwm.CreateLedger(ctx, filepath.Join(home, s.Roster[0]), s.Study, pwm.LedgerOptions{Now: clock})
	noLedgerError(t, err)
	ledgers := []*pwm.Ledger{first}
	for _, id := range s.Roster[1:] {
		l, err := pwm.CreateLedgerLike(ctx, filepath.Join(home, id), first, pwm.LedgerOptions{Now: clock, Holds: []string{id}})
		noLedgerError(t, err)
		ledgers = append(ledgers, l)
	}
	ok := func(ack pwm.Ack, err error) pwm.Ack {
		t.Helper()
		noLedgerError(t, err)
		return ack
	}
	now = studyDay(0)
	for day := range 30 {
		today := s.onDays(day, day+1)
		if day == 10 {
			stray := today.of(s.Roster[2]).forecasts[:1]
			_, err := ledgers[1].Seal(ctx, stray)
			if refused, is := errors.AsType[*pwm.RefusedError](err); !is || refused.Refusals[0].Code != "other_ledger" {
				t.Errorf("a bound ledger said %v", err)
			}
			ok(first.Seal(ctx, stray))
			ok(first.Void(ctx, []string{stray[0].Ref()}, secret+"wrong client"))
		}
		for i, id := range s.Roster {
			if day == 0 {
				ok(ledgers[i].Resolve(ctx, s.of(id).onDays(-14, 0).outcomes))
			}
			checkpoint := ok(ledgers[i].Seal(ctx, today.of(id).forecasts)).Checkpoint
			stamp, err := pwm.StampCheckpoint(ctx, checkpoint, tsa.URL, pwm.StampOptions{Roots: tsa.Roots})
			noLedgerError(t, err)
			path := filepath.Join(published, id+now.Format("-01-02")+".txt")
			noLedgerError(t, errors.Join(pwm.SaveCheckpoint(path, checkpoint), pwm.SaveStamp(path, stamp)))
		}
		now = studyDay(day + 1)
		for i, id := range s.Roster {
			outcomes := today.of(id).outcomes
			right := outcomes[0]
			if day == 20 && i == 3 {
				outcomes[0].Answer = right.Answers[(slices.Index(right.Answers, right.Answer)+1)%4]
			}
			ok(ledgers[i].Resolve(ctx, outcomes))
			if outcomes[0].Answer != right.Answer {
				ok(ledgers[i].Amend(ctx, []forecast.Outcome{right}, secret+"misheard"))
			}
		}
	}
	var exports []string
	for i, id := range s.Roster {
		exports = append(exports, filepath.Join(outside, id))
		_, err := ledgers[i].Export(ctx, exports[i])
		noLedgerError(t, err)
	}

	result, err := pwm.EvaluateLedgers(ctx, exports, pwm.EvaluateLedgersOptions{Published: []string{published}, Roots: tsa.Roots})
	noLedgerError(t, err)
	noLedgerError(t, result.WriteDir(filepath.Join(outside, "result")))
	wantNoSecret(t, outside)
	if system, study := sealedSystem(result, personalSystem), result.Study; !system.Claims() || study.Interim || study.Amended != 1 || study.Misrouted != 1 || study.Voided != 0 {
		t.Errorf("obstacles %q, study %+v", system.Obstacles, study)
	}
	const scored = 5 * 30 * 4
	for _, a := range result.Study.Anchoring {
		if a.Scored != scored || a.Covered != scored || a.Stamped != scored {
			t.Errorf("%+v", a)
		}
	}

	own := pilot.relabelled(ownLabel)
	clearLedger := newTestLedger(t, own.Study)
	clearLedger.now = studyDay(0)
	clearLedger.ok(clearLedger.resolve(own.onDays(-14, 0).outcomes...))
	clearLedger.ok(clearLedger.seal(own.forecasts...))
	clearLedger.now = studyDay(30)
	clearLedger.ok(clearLedger.resolve(own.onDays(0, 30).outcomes...))
	sameUpToRounding(t, scoredLedgers(t, clearLedger), result)

	outsider := pwm.VerifyOptions{Published: []string{published}, Roots: tsa.Roots}
	_, err = pwm.VerifyResult(throughJSON(t, result), outsider)
	noLedgerError(t, err)
	// The swapped checkpoint is well signed, by a copy of the ledger that took other records.
	fork := (&testLedger{dir: filepath.Join(home, s.Roster[0]), now: now}).clone(t)
	swapped := fork.ok(fork.void(s.of(s.Roster[0]).outcomes[60].Ref())).Checkpoint
	noLedgerError(t, os.WriteFile(filepath.Join(published, s.Roster[0]+studyDay(5).Format("-01-02")+".txt"), swapped, 0o600))
	if _, err = pwm.VerifyResult(throughJSON(t, result), outsider); !errors.Is(err, pwm.ErrDamaged) {
		t.Errorf("with a swapped checkpoint: %v", err)
	}
}
