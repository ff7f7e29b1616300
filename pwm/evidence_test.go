package pwm_test

import (
	"bytes"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pwm"
)

// A witnessedLedger has an authority that shares its clock.
type witnessedLedger struct {
	*testLedger
	tsa *testkit.Authority
}

func newWitnessedLedger(t testing.TB, study pwm.Study) witnessedLedger {
	l := newTestLedger(t, study)
	return witnessedLedger{l, testkit.NewAuthority(t, func() time.Time { return l.now })}
}

func (l witnessedLedger) stamp(checkpoint []byte) []byte {
	l.t.Helper()
	stamp, err := pwm.StampCheckpoint(l.t.Context(), checkpoint, l.tsa.URL, pwm.StampOptions{Roots: l.tsa.Roots})
	noLedgerError(l.t, err)
	return stamp
}

// runPublishing runs a study by days, and returns the checkpoint that follows
// each day's seal and then the final one, each with a stamp made at once.
func (l witnessedLedger) runPublishing(s madeUpStudy, days int) (checkpoints, stamps [][]byte) {
	publish := func() {
		checkpoints = append(checkpoints, l.checkpoint())
		stamps = append(stamps, l.stamp(l.checkpoint()))
	}
	for day := range days {
		today := s.keeping(func(_ string, at time.Time) bool { return !at.Before(studyDay(day)) && at.Before(studyDay(day+1)) })
		l.now = studyDay(day)
		l.ok(l.seal(today.forecasts...))
		publish()
		l.now = studyDay(day + 1)
		l.ok(l.resolve(today.outcomes...))
	}
	publish()
	return checkpoints, stamps
}

func TestAnchoringIsAShareOfTheScoredForecasts(t *testing.T) {
	t.Parallel()
	s := earningStudy(t) // 10 people, 60 days, 2 questions a day
	l := newWitnessedLedger(t, s.Study)
	checkpoints, stamps := l.runPublishing(s, 60)
	l.now = studyDay(90)
	var lateStamps [][]byte
	for _, checkpoint := range checkpoints {
		lateStamps = append(lateStamps, l.stamp(checkpoint))
	}
	const daily, scored = 20, 20 * (60 - 14) // the first 14 days are the warm-up
	for _, c := range []struct {
		name                string
		checkpoints, stamps [][]byte
		covered, stamped    int
		words               string
	}{
		{"none", nil, nil, 0, 0, "anchored, and 0 of 920 are"},
		{"first day only", checkpoints[:1], stamps[:1], 0, 0, "anchored, and 0 of 920 are"},
		{"after the end only", checkpoints[60:], stamps[60:], 0, 0, "anchored, and 0 of 920 are"},
		{"one scored day", checkpoints[20:21], stamps[20:21], daily, daily, "anchored, and 20 of 920 are"},
		{"five days missed", checkpoints[19:], stamps[19:], 820, 820, "anchored, and 820 of 920 are"},
		{"four days missed", checkpoints[18:], stamps[18:], 840, 840, "covered 91.3% (840)"},
		{"daily", checkpoints, stamps, scored, scored, "covered 100.0% (920) before their outcome was entered, and 100.0% (920) were stamped"},
		{"daily, stamped afterwards", checkpoints, lateStamps, scored, 0, "and 0.0% (0) were stamped"},
		{"daily, half stamped in time", checkpoints, slices.Concat(lateStamps, stamps[37:]), scored, scored / 2, "and 50.0% (460) were stamped"},
	} {
		result, err := scoreLedgers(t, pwm.EvaluateLedgersOptions{Checkpoints: c.checkpoints, Stamps: c.stamps, Roots: l.tsa.Roots}, l.testLedger)
		noLedgerError(t, err)
		want := pwm.Anchoring{SystemID: personalSystem, Scored: scored, Covered: c.covered, Stamped: c.stamped,
			CoveredShare: float64(c.covered) / scored, StampedShare: float64(c.stamped) / scored}
		if got := throughJSON(t, result).Study.Anchoring; len(got) != 1 || got[0] != want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, want)
		}
		if 10*c.covered < 9*scored {
			wantObstacle(t, result, c.words)
		} else {
			wantObstacle(t, result, "")
		}
		for _, text := range []string{testkit.Written(t, result.WriteText), testkit.Written(t, result.WriteMarkdown), testkit.Written(t, result.WriteHTML)} {
			if text = strings.Join(strings.Fields(strings.ReplaceAll(text, `\`, "")), " "); !strings.Contains(text, c.words) {
				t.Errorf("%s: a report lacks %q:\n%.900s", c.name, c.words, text)
			}
		}
	}
}

// The twin follows the calls as they are made, and knows nothing of indexes.
func TestAnchoringAgreesWithATwin(t *testing.T) {
	if testing.Short() {
		t.Skip("slow")
	}
	t.Parallel()
	settings := pwm.DefaultSettings()
	settings.WarmUpDays, settings.Draws = 0, 200
	var now time.Time
	tsa := testkit.NewAuthority(t, func() time.Time { return now })
	empty := newTestLedger(t, pwm.Study{Settings: settings})
	testkit.Check(t, func(r *rapid.T) {
		l := empty.clone(t)
		opts := pwm.EvaluateLedgersOptions{Roots: tsa.Roots}
		var sealed []forecast.Forecast
		covered, stamped := map[int]bool{}, map[int]bool{}
		resolved := 0
		steps := append([]string{"seal"}, rapid.SliceOfN(rapid.SampledFrom([]string{"seal", "resolve", "publish", "stamp"}), 0, 8).Draw(r, "steps")...)
		for hour, step := range append(steps, "resolve") {
			l.now = studyDay(0).Add(time.Duration(hour) * time.Hour)
			now = l.now
			switch {
			case step == "seal":
				sealed = append(sealed, varied(dailyForecast("ana", 0), func(f *forecast.Forecast) { f.Time, f.Horizon = now, 2*time.Hour }))
				l.ok(l.seal(sealed[len(sealed)-1]))
			case step == "resolve" && resolved < len(sealed):
				l.ok(l.resolve(varied(outcomeFor(sealed[resolved], "work"), func(o *forecast.Outcome) { o.ResolutionTime = now })))
				resolved++
			case step != "resolve":
				opts.Checkpoints = append(opts.Checkpoints, l.checkpoint())
				if step == "stamp" {
					opts.Stamps = append(opts.Stamps, witnessedLedger{l, tsa}.stamp(l.checkpoint()))
				}
				for i, f := range sealed {
					covered[i] = covered[i] || i >= resolved
					stamped[i] = stamped[i] || step == "stamp" && now.Before(f.Time.Add(f.Horizon))
				}
			}
		}
		var want [2]int
		for i := range resolved {
			for k, yes := range []bool{covered[i], stamped[i]} {
				if yes {
					want[k]++
				}
			}
		}
		result, err := scoreLedgers(t, opts, l)
		noLedgerError(t, err)
		if got := result.Study.Anchoring[0]; got.Scored != resolved || [2]int{got.Covered, got.Stamped} != want {
			r.Errorf("got %+v, want %v of %d", got, want, resolved)
		}
	})
}

func throughJSON(t testing.TB, result *pwm.Result) *pwm.Result {
	t.Helper()
	read := new(pwm.Result)
	noLedgerError(t, json.Unmarshal([]byte(testkit.Written(t, result.WriteJSON)), read))
	return read
}

func TestAnOutsiderChecksAResultWithoutItsLedgers(t *testing.T) {
	t.Parallel()
	s := newMadeUpStudy(t, 2, 4, 1)
	l, other := newWitnessedLedger(t, s.Study), newWitnessedLedger(t, s.Study)
	opening := l.checkpoint()
	fork := witnessedLedger{l.clone(t), l.tsa} // the same key and records, with other salts
	own, ownStamps := l.runPublishing(s.of(s.Roster[0]), 4)
	others, otherStamps := other.runPublishing(s.of(s.Roster[1]), 4)
	forked, _ := fork.runPublishing(s.of(s.Roster[0]), 4)
	all := pwm.VerifyOptions{Checkpoints: slices.Concat(own, others), Stamps: slices.Concat(ownStamps, otherStamps), Roots: slices.Concat(l.tsa.Roots, other.tsa.Roots)}
	result, err := scoreLedgers(t, pwm.EvaluateLedgersOptions{Checkpoints: all.Checkpoints, Stamps: all.Stamps, Roots: all.Roots}, l.testLedger, other.testLedger)
	noLedgerError(t, err)
	stranger, late := newTestLedger(t, s.Study).checkpoint(), l.stamp(own[1])
	noLedgerError(t, os.RemoveAll(l.dir))
	noLedgerError(t, os.RemoveAll(other.dir))

	status, err := pwm.VerifyResult(throughJSON(t, result), all)
	if err != nil || status.Ledgers != 2 || status.Checkpoints != 10 || status.Stamped != 10 || len(status.Warnings) > 0 {
		t.Errorf("got %+v, %v", status, err)
	}
	status, err = pwm.VerifyResult(result, pwm.VerifyOptions{Checkpoints: own, PublicKey: l.PublicKey()})
	if err != nil || status.Ledgers != 1 || status.Stamped != 0 || ledgerWarningCodes(status.Warnings) != "stamps_unchecked" {
		t.Errorf("one ledger: got %+v, %v", status, err)
	}

	swapped := func(list [][]byte, i int, with []byte) [][]byte {
		return slices.Replace(slices.Clone(list), i, i+1, with)
	}
	for _, c := range []struct {
		want string
		opts pwm.VerifyOptions
	}{
		{"checkpoint 2 of 10 does not lead to", pwm.VerifyOptions{Checkpoints: swapped(all.Checkpoints, 1, forked[1])}},
		{"checkpoint 5 of 10 does not lead to", pwm.VerifyOptions{Checkpoints: swapped(all.Checkpoints, 4, forked[4])}},
		{"none of the ledgers has", pwm.VerifyOptions{Checkpoints: swapped(all.Checkpoints, 1, stranger)}},
		{"not among the checkpoints", pwm.VerifyOptions{Checkpoints: swapped(all.Checkpoints, 1, opening)}},
		{"which was not given", pwm.VerifyOptions{Checkpoints: swapped(all.Checkpoints, 1, others[1])}},
		{"has the key 00", pwm.VerifyOptions{Checkpoints: own, PublicKey: "00"}},
		{"no given stamp shows that", varied(all, func(o *pwm.VerifyOptions) { o.Stamps = swapped(o.Stamps, 1, late) })},
		{"no given stamp shows that", varied(all, func(o *pwm.VerifyOptions) { o.Stamps = o.Stamps[1:] })},
		{"stamp 2 of 10 stamps none", varied(all, func(o *pwm.VerifyOptions) { o.Checkpoints = swapped(o.Checkpoints, 1, forked[1]) })},
		{"stamp 6 of 10 does not verify", varied(all, func(o *pwm.VerifyOptions) { o.Roots = l.tsa.Roots })},
	} {
		_, err := pwm.VerifyResult(result, c.opts)
		wantLedgerError(t, err, pwm.ErrDamaged, c.want)
	}

	mine := slices.Index(result.Study.PublicKeys, l.PublicKey())
	for _, c := range []struct {
		want   string
		change func(*pwm.StudySummary)
	}{
		{"does not lead to", func(s *pwm.StudySummary) { s.Chains[mine].Checkpoint = string(forked[4]) }},
		{"the result's checkpoint of", func(s *pwm.StudySummary) { s.Chains[mine].Checkpoint = "" }},
		{"does not lead to", func(s *pwm.StudySummary) { s.Chains[mine].Proofs[1].Hashes[0] = strings.Repeat("0", 64) }},
		{"does not lead to", func(s *pwm.StudySummary) { s.Chains[mine].Proofs[1].Hashes = nil }},
		{"early copy", func(s *pwm.StudySummary) { s.Chains[mine] = pwm.Chain{Checkpoint: string(own[0])} }},
		{"was changed", func(s *pwm.StudySummary) { slices.Reverse(s.Chains) }},
		{"was changed", func(s *pwm.StudySummary) { s.Chains = s.Chains[:1] }},
	} {
		changed := throughJSON(t, result)
		c.change(changed.Study)
		_, err := pwm.VerifyResult(changed, all)
		wantLedgerError(t, err, pwm.ErrDamaged, c.want)
	}
	_, err = pwm.VerifyResult(result, pwm.VerifyOptions{})
	wantLedgerError(t, err, forecast.ErrInvalid, "no checkpoint was given")
	_, err = pwm.VerifyResult(&pwm.Result{}, all)
	wantLedgerError(t, err, forecast.ErrInvalid, "plain files")
}

func TestAFolderOfPublishedCheckpoints(t *testing.T) {
	s := newMadeUpStudy(t, 1, 3, 1)
	l := newWitnessedLedger(t, s.Study)
	checkpoints, stamps := l.runPublishing(s, 3)
	dir := t.TempDir()
	write := func(name string, data []byte) {
		noLedgerError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		noLedgerError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	verify := func(roots []*x509.Certificate) (pwm.LedgerStatus, error) {
		return pwm.VerifyLedger(t.Context(), l.dir, pwm.VerifyOptions{Published: []string{dir}, Roots: roots})
	}
	write("tsa.pem", l.tsa.PEM)
	write(".git/stale.tsr", nil)
	_, err := verify(nil)
	wantLedgerError(t, err, forecast.ErrInvalid, "holds no checkpoint")

	for day, checkpoint := range checkpoints {
		// A mail program saved the checkpoints after they were stamped.
		write(fmt.Sprintf("P01/day %d", day), append([]byte("\ufeff"), bytes.ReplaceAll(checkpoint, []byte("\n"), []byte("\r\n"))...))
		write(fmt.Sprintf("stamps/%d.TSR", day), stamps[day])
	}
	write("again.txt", checkpoints[0])
	if status, err := verify(l.tsa.Roots); err != nil || status.Checkpoints != 4 || status.Stamped != 4 || len(status.Warnings) > 0 {
		t.Errorf("got %+v, %v", status, err)
	}
	write("notes.txt", []byte("mailed daily"))
	if status, err := verify(nil); err != nil || status.Stamped != 0 || ledgerWarningCodes(status.Warnings) != "evidence_skipped stamps_unchecked" {
		t.Errorf("without roots: got %+v, %v", status, err)
	}
	write("stamps/2.TSR", []byte("<html>Too many requests</html>"))
	_, err = verify(l.tsa.Roots)
	wantLedgerError(t, err, pwm.ErrDamaged, "2.TSR is no valid stamp")
	write("again.txt", checkpoints[0][:150])
	_, err = verify(l.tsa.Roots)
	wantLedgerError(t, err, pwm.ErrDamaged, "again.txt: the checkpoint does not match its signature")
}

func TestSavingKeepsEveryEarlierCheckpointAndStamp(t *testing.T) {
	l := newWitnessedLedger(t, pwm.Study{})
	dir := t.TempDir()
	path := filepath.Join(dir, "day.txt")
	want := map[string][]byte{}
	for day, stem := range []string{"day.1", "day.2", "day"} {
		checkpoint := l.ok(l.seal(dailyForecast("ana", day))).Checkpoint
		want[stem+".txt"], want[stem+".tsr"] = checkpoint, l.stamp(checkpoint)
		for range 2 {
			noLedgerError(t, pwm.SaveCheckpoint(path, checkpoint))
			noLedgerError(t, pwm.SaveStamp(path, want[stem+".tsr"]))
		}
	}
	want["day.3.tsr"], want["day.tsr"] = want["day.tsr"], l.stamp(l.checkpoint())
	noLedgerError(t, pwm.SaveStamp(path, want["day.tsr"]))
	got := (&testLedger{t: t, dir: dir}).files()
	if !maps.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("the folder has %v, or one has the wrong contents", slices.Sorted(maps.Keys(got)))
	}
	wantLedgerError(t, pwm.SaveCheckpoint(filepath.Join(dir, "new.tsr"), l.checkpoint()), forecast.ErrInvalid, "extension of a stamp")
	wantLedgerError(t, pwm.SaveCheckpoint(filepath.Join(l.dir, "day.txt"), l.checkpoint()), forecast.ErrInvalid, "ledger")
}

func TestRootsAreReadAsTheyAreSaved(t *testing.T) {
	tsa := testkit.NewAuthority(t, time.Now)
	path := filepath.Join(t.TempDir(), "roots")
	bundle := "\ufeffsubject=Test root\r\n" + strings.ReplaceAll(string(tsa.PEM), "\n", "\r\n")
	for text, want := range map[string]int{string(tsa.PEM): 1, string(tsa.Roots[0].Raw): 1, bundle + string(tsa.PEM): 2, "": 0, "text": 0, string(tsa.PEM[:200]): 0} {
		noLedgerError(t, os.WriteFile(path, []byte(text), 0o600))
		roots, err := pwm.ReadRoots(path)
		if len(roots) != want || (err == nil) != (want > 0) || want > 0 && !roots[want-1].Equal(tsa.Roots[0]) {
			t.Errorf("%.30q: %d roots, %v", text, len(roots), err)
		}
	}
}
