package pwm_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pwm"
)

func TestLedgerRefusesAndStaysAsItWas(t *testing.T) {
	type (
		F = forecast.Forecast
		O = forecast.Outcome
	)
	l := newTestLedger(t, pwm.Study{End: studyDay(30), FollowDays: 10, Roster: []string{"ana", "ben"}})
	done, voided, open, fresh := dailyForecast("ana", 0), dailyForecast("ben", 0), dailyForecast("ana", 1), dailyForecast("ana", 2)
	early := varied(dailyForecast("ben", 1), func(f *F) { f.Task = "early" })
	skipped := varied(done, func(f *F) { f.Task = "skipped" })
	l.now = studyDay(0)
	l.ok(l.seal(done, voided))
	l.now = studyDay(1).Add(30 * time.Minute)
	l.ok(l.seal(open))
	l.ok(l.resolve(outcomeFor(done, "work"), outcomeFor(skipped, ""), varied(outcomeFor(early, "work"), func(o *O) { o.ResolutionTime = l.now })))
	l.ok(l.void(voided.Ref()))

	// Each batch starts with a good record, which must not get in either.
	seal := func(f F, change func(*F)) func() (pwm.Ack, error) {
		return func() (pwm.Ack, error) { return l.seal(fresh, varied(f, change)) }
	}
	resolve := func(f F, answer string, change func(*O)) func() (pwm.Ack, error) {
		return func() (pwm.Ack, error) {
			return l.resolve(outcomeFor(dailyForecast("ben", -5), "work"), varied(outcomeFor(f, answer), change))
		}
	}
	asIs, now := func(*O) {}, func(o *O) { o.ResolutionTime = l.now }
	before := l.files()
	for want, call := range map[string]func() (pwm.Ack, error){
		"cannot be revised":               seal(open, func(f *F) { f.Probabilities = []float64{0.6, 0.2, 0.2} }),
		"sealed a different forecast":     seal(fresh, func(f *F) { f.Question = "Another?" }),
		"too late to seal":                seal(open, func(f *F) { f.Task, f.Horizon = "short", 4*time.Hour }),
		"already has an outcome":          seal(early, func(*F) {}),
		"misses that of an existing":      seal(open, func(f *F) { f.Model, f.Time = "other", f.Time.Add(-59*time.Second) }),
		"two task names":                  seal(open, func(f *F) { f.Model, f.Horizon = "other", 48*time.Hour }),
		"must offer the same answers":     seal(open, func(f *F) { f.Model, f.Answers = "other", []string{"work", "home", "gym"} }),
		"not on the study's roster":       seal(fresh, func(f *F) { f.ParticipantID = "cy" }),
		"participant at 2025-03-13":       seal(fresh, func(f *F) { f.Time = studyDay(10) }),
		"finite":                          seal(fresh, func(f *F) { f.Probabilities = []float64{math.NaN(), 0, 1} }),
		"already has a different":         resolve(done, "home", asIs),
		"to correct it, use amend":        resolve(done, "", asIs),
		"is in the future":                resolve(open, "home", asIs),
		"by under a minute":               resolve(open, "home", func(o *O) { o.ForecastTime, o.ResolutionTime = o.ForecastTime.Add(time.Second), l.now }),
		"before a forecast of it":         resolve(open, "home", func(o *O) { o.ResolutionTime = l.now.Add(-time.Second) }),
		"was still unresolved":            resolve(skipped, "home", func(o *O) { o.ResolutionTime = studyDay(1).Add(-time.Hour) }),
		"was voided":                      resolve(voided, "home", now),
		"the study ends at":               resolve(dailyForecast("ben", 30), "home", asIs),
		"no resolved outcome to amend":    func() (pwm.Ack, error) { return l.amend(varied(outcomeFor(open, "home"), now)) },
		"already has this outcome":        func() (pwm.Ack, error) { return l.amend(outcomeFor(done, "work")) },
		"an amendment needs an answer":    func() (pwm.Ack, error) { return l.amend(outcomeFor(done, "")) },
		"the reason is empty":             func() (pwm.Ack, error) { return l.Amend(t.Context(), []O{outcomeFor(done, "home")}, " ") },
		"has no such instance":            func() (pwm.Ack, error) { return l.void(done.Ref(), fresh.Ref()) },
		`the ledger has no participant "`: func() (pwm.Ack, error) { return l.erase("cy") },
	} {
		_, err := call()
		wantLedgerError(t, err, forecast.ErrInvalid, want)
		if errors.Is(err, pwm.ErrDamaged) {
			t.Errorf("%s: a refusal is not damage", want)
		}
		if diff := cmp.Diff(before, l.files()); diff != "" {
			t.Fatalf("%s: the folder changed:\n%s", want, diff)
		}
	}
	if ack := l.ok(l.seal(fresh)); ack.Added != 1 {
		t.Errorf("the good record of the refused batches: %+v", ack)
	}
}

func TestSealDeadlineIsATenthOfTheHorizonAndAnHourAtMost(t *testing.T) {
	for horizon, grace := range map[time.Duration]time.Duration{90 * time.Minute: 9 * time.Minute, 7 * 24 * time.Hour: time.Hour} {
		l := newTestLedger(t, pwm.Study{})
		f := varied(dailyForecast("ana", 0), func(f *forecast.Forecast) { f.Horizon = horizon })
		l.now = f.Time.Add(grace)
		l.ok(l.seal(f))
		l.now, f.Model = l.now.Add(time.Nanosecond), "slower"
		_, err := l.seal(f)
		wantLedgerError(t, err, forecast.ErrInvalid, "too late to seal")
	}
}

func TestSettingTheClockBackSealsNothingLate(t *testing.T) {
	l := newTestLedger(t, pwm.Study{})
	l.now = studyDay(5)
	l.ok(l.seal(dailyForecast("ana", 5)))
	l.now = studyDay(2)
	_, err := l.seal(dailyForecast("ana", 2))
	wantLedgerError(t, err, forecast.ErrInvalid, "too late to seal")
	if ack := l.ok(l.seal(dailyForecast("ana", 6))); !ack.Time.Equal(studyDay(5)) {
		t.Errorf("the ledger's time went to %v", ack.Time)
	}
}

func TestRepeatingAnAcceptedCallIsHarmless(t *testing.T) {
	l, _ := busyLedger(t)
	before, f := l.files(), dailyForecast("ana-1", 0)
	respelled := varied(f, func(f *forecast.Forecast) {
		f.Time, f.Answers, f.Probabilities = f.Time.UTC(), []string{"other", "home", "work"}, []float64{0.2, 0.3, 0.5}
	})
	for i, ack := range []pwm.Ack{
		l.ok(l.seal(f)), l.ok(l.seal(respelled)), l.ok(l.resolve(outcomeFor(f, "work"))), l.ok(l.amend(outcomeFor(f, "home"))),
		l.ok(l.void("ben-2-2025-03-04T15:00:00Z-main-focus")),
	} {
		if ack.Added != 0 || ack.Repeated != 1 {
			t.Errorf("call %d: %+v", i, ack)
		}
	}
	if ack := l.ok(l.erase("cy-3")); ack.Added != 0 || len(ack.Warnings) != 1 {
		t.Errorf("second erasure: %+v", ack)
	}
	l.checkpoint()
	_, err := pwm.CreateLedger(t.Context(), l.dir, pwm.Study{End: studyDay(3).UTC(), Roster: []string{"cy-3", "ben-2", "ana-1"}, Entrants: []pwm.SystemID{informed}}, l.options())
	noLedgerError(t, err)
	if diff := cmp.Diff(before, l.files()); diff != "" {
		t.Errorf("the folder changed:\n%s", diff)
	}
}

func TestAckWarnsOfLikelyTypos(t *testing.T) {
	l := newTestLedger(t, pwm.Study{Entrants: []pwm.SystemID{informed}})
	sealed := l.ok(l.seal(varied(dailyForecast("ana", 0), func(f *forecast.Forecast) { f.EvidenceTier = "L3" })))
	l.now = studyDay(2)
	resolved := l.ok(l.resolve(outcomeFor(dailyForecast("ana", 1), "work")))
	if got := ledgerWarningCodes(append(sealed.Warnings, resolved.Warnings...)); got != "not_an_entrant outcome_without_forecast" {
		t.Errorf("warnings: %s", got)
	}
}

func TestWhateverALedgerAcceptsVerifiesAndScores(t *testing.T) {
	t.Parallel() // it mostly waits for the disk
	settings := varied(pwm.DefaultSettings(), func(s *pwm.Settings) { s.WarmUpDays, s.Draws = 0, 99 })
	base := newTestLedger(t, pwm.Study{Settings: settings})
	base.now = studyDay(0)
	base.ok(base.seal(dailyForecast("keeper", 0)))
	testkit.Check(t, func(rt *rapid.T) {
		l := base.clone(t)
		var plain pwm.Join // must accept every forecast and outcome that the ledger does
		for range rapid.IntRange(1, 25).Draw(rt, "steps") {
			l.now = l.now.Add(rapid.SampledFrom([]time.Duration{0, 0, 0, 20 * time.Minute, 12 * time.Hour}).Draw(rt, "wait"))
			f := dailyForecast(rapid.SampledFrom([]string{"ana", "ana", "ben"}).Draw(rt, "who"), rapid.IntRange(0, 1).Draw(rt, "day"))
			f.Time = f.Time.Add(rapid.SampledFrom([]time.Duration{0, 0, 0, 30 * time.Second, time.Minute}).Draw(rt, "shift"))
			f.Model = rapid.SampledFrom([]string{"a", "b"}).Draw(rt, "model")
			f.Horizon = rapid.SampledFrom([]time.Duration{f.Horizon, f.Horizon, 6 * time.Hour}).Draw(rt, "horizon")
			f.Answers = rapid.SampledFrom([][]string{f.Answers, f.Answers, {"home", "work", "other"}, {"work", "home", "gym"}}).Draw(rt, "answers")
			o := outcomeFor(f, rapid.SampledFrom([]string{"work", "home", ""}).Draw(rt, "answer"))
			o.ResolutionTime = l.now.Add(rapid.SampledFrom([]time.Duration{0, 0, -time.Hour, time.Hour}).Draw(rt, "resolved"))
			var err, joinErr error
			if rapid.IntRange(0, 3).Draw(rt, "reopen") == 0 {
				l.Ledger, err = pwm.OpenLedger(t.Context(), l.dir, l.options())
				noLedgerError(t, err)
			}
			switch rapid.IntRange(0, 5).Draw(rt, "call") {
			case 0, 1:
				if _, err = l.seal(f); err == nil {
					joinErr = plain.AddForecast(f)
				}
			case 2, 3:
				var ack pwm.Ack
				if ack, err = l.resolve(o); ack.Added > 0 {
					joinErr = plain.AddOutcome(o)
				}
			case 4:
				_, err = l.amend(o)
			case 5:
				_, err = l.void(f.Ref())
			}
			if joinErr != nil || err != nil && (!errors.Is(err, forecast.ErrInvalid) || errors.Is(err, pwm.ErrDamaged)) {
				rt.Fatalf("ledger: %v; join: %v", err, joinErr)
			}
		}
		if _, err := pwm.EvaluateLedgers(t.Context(), []string{l.dir}, pwm.EvaluateLedgersOptions{}); err != nil {
			rt.Fatal(err)
		}
	})
}

func TestARefusalNamesEveryRecordToDrop(t *testing.T) {
	type F = forecast.Forecast
	l := newTestLedger(t, pwm.Study{End: studyDay(9), Roster: []string{"ana"}})
	l.now = studyDay(1)
	l.ok(l.seal(dailyForecast("ana", 1)))
	batch := []F{
		varied(dailyForecast("ana", 2), func(f *F) { f.Probabilities = []float64{1, 1, 1} }),
		dailyForecast("ana", 0),
		dailyForecast("ana", 3),
		varied(dailyForecast("ana", 1), func(f *F) { f.Probabilities = []float64{1, 0, 0} }),
		dailyForecast("ben", 2),
		dailyForecast("ana", 9),
		varied(dailyForecast("ana", 1), func(f *F) { f.Model, f.Horizon = "other", time.Hour }),
	}
	_, err := l.seal(batch...)
	refused, ok := errors.AsType[*pwm.RefusedError](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	var got []string
	for _, refusal := range slices.Backward(refused.Refusals) {
		got = append(got, fmt.Sprintf("%d %s", refusal.Index, refusal.Code))
		if want := batch[refusal.Index].Ref(); refusal.Ref != want {
			t.Errorf("%+v is not about %s", refusal, want)
		}
		batch = slices.Delete(batch, refusal.Index, refusal.Index+1)
	}
	if want := []string{"6 conflict", "5 after_end", "4 not_on_roster", "3 revision", "1 late", "0 malformed"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if ack := l.ok(l.seal(batch...)); ack.Added != 1 {
		t.Errorf("the rest of the batch: %+v", ack)
	}
}

func TestADailyJobIsNotRefused(t *testing.T) {
	l, f := newTestLedger(t, pwm.Study{}), dailyForecast("ana", 0)
	quick := varied(f, func(f *forecast.Forecast) { f.Task = "quick" })
	l.now = f.Time.Add(1800 * time.Millisecond)
	l.ok(l.seal(f, quick))
	// The answer comes within the second of the seal, and its time has no fraction.
	l.ok(l.resolve(varied(outcomeFor(quick, "work"), func(o *forecast.Outcome) { o.ResolutionTime = f.Time.Add(time.Second) })))

	for day := 1; day <= 2; day++ {
		l.now = studyDay(day)
		if ack := l.ok(l.resolve(varied(outcomeFor(f, ""), func(o *forecast.Outcome) { o.ResolutionTime = l.now }))); ack.Repeated != day-1 {
			t.Errorf("still no answer on day %d: %+v", day, ack)
		}
	}
	for _, at := range []string{"2025-03-03T08:00:00-0700", "2025-03-03 15:00Z", "2025-03-03T16:00:00.000+01:00"} {
		if _, err := l.Receipt(t.Context(), "ana-"+at+"-main-focus", pwm.ReceiptOptions{}); err != nil {
			t.Error(err)
		}
	}
	if got := ledgerWarningCodes(l.ok(l.resolve(outcomeFor(dailyForecast("ana", -9), "work"))).Warnings); got != "late_history" {
		t.Errorf("history after the first forecast is told %q", got)
	}
}

func TestGoingBackToAnAmendmentIsNotTakenForARepeat(t *testing.T) {
	l, f := newTestLedger(t, pwm.Study{}), dailyForecast("ana", 0)
	l.now = studyDay(1)
	l.ok(l.resolve(outcomeFor(f, "work")))
	l.ok(l.amend(outcomeFor(f, "home")))
	l.ok(l.amend(outcomeFor(f, "other")))
	_, err := l.amend(outcomeFor(f, "home"))
	wantLedgerError(t, err, forecast.ErrInvalid, "give a new reason")
	if ack := l.ok(l.Amend(t.Context(), []forecast.Outcome{outcomeFor(f, "home")}, "right after all")); ack.Added != 1 {
		t.Errorf("%+v", ack)
	}
}

// manyForecasts have five answers, and probabilities of full precision.
func manyForecasts(n, people int) []forecast.Forecast {
	forecasts := make([]forecast.Forecast, n)
	for i := range forecasts {
		f, p := dailyForecast(fmt.Sprintf("P%03d", i%people), 0), 1/float64(3+i)
		f.Time = f.Time.Add(time.Duration(i/people) * time.Hour)
		f.Answers = []string{"research", "hardware", "family", "energy", "other"}
		f.Probabilities = []float64{p, (1 - p) * 0.4, (1 - p) * 0.3, (1 - p) * 0.2, (1 - p) * 0.1}
		forecasts[i] = f
	}
	return forecasts
}

func BenchmarkLedgerSealBatch(b *testing.B) {
	forecasts := manyForecasts(100_000, 400)
	for b.Loop() {
		l := newTestLedger(b, pwm.Study{})
		l.ok(l.seal(forecasts...))
	}
	b.ReportMetric(float64(b.N*len(forecasts))/b.Elapsed().Seconds(), "records/s")
}

func BenchmarkLedgerOpenAndSealOneMore(b *testing.B) {
	for _, people := range []int{400, 1} {
		b.Run(fmt.Sprint("people=", people), func(b *testing.B) {
			l := newTestLedger(b, pwm.Study{})
			l.ok(l.seal(manyForecasts(100_000, people)...))
			for day := 10_000; b.Loop(); day++ {
				var err error
				l.Ledger, err = pwm.OpenLedger(b.Context(), l.dir, l.options())
				noLedgerError(b, err)
				l.ok(l.seal(dailyForecast("P000", day)))
			}
		})
	}
}

func BenchmarkLedgerVerify(b *testing.B) {
	l := newTestLedger(b, pwm.Study{})
	l.ok(l.seal(manyForecasts(100_000, 400)...))
	l.Ledger = nil
	for b.Loop() {
		l.status()
	}
}
