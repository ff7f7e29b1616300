package ledger

import (
	"fmt"
	"slices"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/routine"
	"github.com/holdout/holdout/pwm/internal/protocol"
)

// MaxSealDelay is the longest that any forecast may be sealed after its time.
const MaxSealDelay = time.Hour

// SealWithin is how long after its time a forecast with a horizon may be sealed.
func SealWithin(horizon time.Duration) time.Duration { return min(horizon/10, MaxSealDelay) }

// SealDeadline is the last moment at which a forecast may be sealed.
func SealDeadline(f *forecast.Forecast) time.Time { return f.Time.Add(SealWithin(f.Horizon)) }

func timeText(t time.Time) string { return t.Format(time.RFC3339Nano) }

// A Violation is the cause of a refusal that has a code of its own.
type Violation struct {
	Code, Message string
}

func (v Violation) Error() string { return v.Message }

// Violationf formats the message of a [Violation].
func Violationf(code, format string, args ...any) error {
	return Violation{code, fmt.Sprintf(format, args...)}
}

func (b *Book) seal(m *Member, e Entry) error {
	f := e.Forecast
	asksOther := func(in *Instance) bool {
		return len(in.Forecasts) > 0 && !slices.ContainsFunc(in.Forecasts, func(s Sealed) bool { return s.Question == f.Question })
	}
	in, err := b.instanceFor(m, e, f.Answers, asksOther)
	if err == nil {
		err = in.checkAgrees(f)
	}
	if err != nil && in != nil && asksOther(in) {
		gap := "a second"
		if b.Version() < 2 {
			gap = "a minute"
		}
		return fmt.Errorf("%w; if this is another question of the same task, space the two by %s", err, gap)
	} else if err != nil {
		return err
	}
	switch end := b.EndFor(m.FirstForecast); {
	case !in.IsOpen():
		return Violationf("has_outcome", "the instance already has an outcome or was voided: a forecast must be sealed first")
	case !end.IsZero() && !f.Time.Before(end):
		return Violationf("after_end", "the study ends for this participant at %s: the forecast time must be before that", timeText(end))
	case e.Time.After(SealDeadline(f)):
		return Violationf("late", "it is too late to seal: the deadline was %s (the forecast time plus a tenth of the horizon, "+
			"an hour at most), and the ledger's time is %s", timeText(SealDeadline(f)), timeText(e.Time.In(f.Time.Location())))
	}
	b.keep(m, in)
	b.models.Add(f.Model)
	in.Forecasts = append(in.Forecasts, Sealed{f, b.Entries, e.Time})
	m.Forecasts++
	if m.Forecasts == 1 || f.Time.Before(m.FirstForecast) {
		m.FirstForecast = f.Time
	}
	return nil
}

// checkAgrees holds a forecast against the earlier ones of its instance.
func (in *Instance) checkAgrees(f *forecast.Forecast) error {
	for _, earlier := range in.Forecasts {
		if earlier.Model != f.Model || earlier.EvidenceTier != f.EvidenceTier {
			continue
		}
		if sameForecast(earlier.Forecast, f) {
			return ErrRepeat
		}
		return Violationf("revision", "%s sealed a different forecast of this instance at %s, "+
			"and a forecast cannot be revised (two horizons at one time need two task names)", protocol.SystemName(f.Model, f.EvidenceTier), timeText(earlier.SealedAt))
	}
	if len(in.Forecasts) == 0 {
		return nil
	}
	return protocol.CheckHorizons(in.Forecasts[0].Horizon, f.Horizon)
}

// unforecast lets outcomes lie seconds apart, as long as none misses a forecast.
func unforecast(in *Instance) bool { return len(in.Forecasts) == 0 }

func (b *Book) resolve(m *Member, e Entry) error {
	o := e.Outcome
	in, err := b.instanceFor(m, e, o.Answers, unforecast)
	if err != nil {
		return err
	}
	repeats := func(earlier *forecast.Outcome) bool { return sameOutcome(earlier, o) }
	switch earlier := in.Current; {
	case slices.ContainsFunc(in.Outcomes, repeats), repeats(earlier),
		earlier != nil && !earlier.Resolved && !o.Resolved: // "still no answer" adds nothing, as in the join
		return ErrRepeat
	case in.Voided:
		return errVoided
	case in.Resolved():
		return Violationf("has_outcome", "the instance already has a different outcome: to correct it, use amend")
	case earlier != nil && o.ResolutionTime.Before(earlier.ResolutionTime):
		return invalid.Errorf("the instance was still unresolved at %s: the resolution time cannot be before that", timeText(earlier.ResolutionTime))
	case !b.End.IsZero() && !o.ForecastTime.Before(b.End):
		return Violationf("after_end", "the study ends at %s: the forecast time must be before that", timeText(b.End))
	}
	if err := in.checkResolutionTime(o, e.Time); err != nil {
		return err
	}
	b.keep(m, in)
	in.Outcomes = append(in.Outcomes, o)
	in.Recorded, in.Current = o, o
	in.OutcomeIndex = b.Entries
	in.afterFirstSeal = m.Forecasts > 0
	return nil
}

var errVoided = invalid.Errorf("the instance was voided, and takes no further outcome")

func (in *Instance) checkResolutionTime(o *forecast.Outcome, now time.Time) error {
	if o.ResolutionTime.IsZero() && !o.Resolved {
		return nil
	}
	if o.ResolutionTime.After(now) {
		return Violationf("future", "the resolution time %s is in the future (the ledger's time is %s): "+
			"enter an outcome once it is known", timeText(o.ResolutionTime), timeText(now.In(o.ResolutionTime.Location())))
	}
	// Most records give whole seconds, and the ledger's clock does not.
	if n := len(in.Forecasts); n > 0 && o.ResolutionTime.Before(in.Forecasts[n-1].SealedAt.Truncate(time.Second)) {
		return invalid.Errorf("the outcome was known at %s, before a forecast of it was sealed at %s: "+
			"correct the resolution time if it is wrong, or else void the instance", timeText(o.ResolutionTime), timeText(in.Forecasts[n-1].SealedAt))
	}
	return routine.CheckTime(o.ResolutionTime)
}

func (b *Book) amend(m *Member, e Entry) error {
	o := e.Outcome
	in, err := b.instanceFor(m, e, o.Answers, unforecast)
	if err != nil {
		return err
	}
	givenBefore := slices.ContainsFunc(in.edits, func(c Content) bool { return c.Reason == e.Reason && sameOutcome(c.Outcome, o) })
	switch {
	case givenBefore && sameOutcome(in.Current, o):
		return ErrRepeat
	case givenBefore:
		return invalid.Errorf("this amendment was made before, and a later one replaced it: to go back to it, give a new reason")
	case in.Voided:
		return errVoided
	case !in.Resolved():
		return invalid.Errorf("the instance has no resolved outcome to amend: use resolve")
	case !o.Resolved:
		return invalid.Errorf("an amendment needs an answer: to withdraw the outcome, void the instance")
	case sameOutcome(in.Current, o):
		return invalid.Errorf("the ledger already has this outcome: give the corrected one")
	}
	if err := in.checkResolutionTime(o, e.Time); err != nil {
		return err
	}
	in.edits = append(in.edits, e.Content)
	in.Current = o
	return nil
}

// ErrNoInstance says that a forecast_ref names nothing in the book.
var ErrNoInstance = invalid.Errorf("the ledger has no such instance: " +
	"give the forecast_ref as an outcome writes it, such as P001-2026-07-01T08:00:00-07:00-task")

func (m *Member) void(e Entry) error {
	switch in := m.At(e.Task, e.At); {
	case in == nil:
		return ErrNoInstance
	case in.Voided:
		return ErrRepeat
	default:
		in.Voided = true
		in.edits = append(in.edits, e.Content)
		return nil
	}
}

// sameForecast compares two forecasts of one system and instance, whose sets of answers agree.
func sameForecast(a, b *forecast.Forecast) bool {
	for i, answer := range a.Answers {
		if a.Probabilities[i] != b.Probabilities[slices.Index(b.Answers, answer)] {
			return false
		}
	}
	return a.Horizon == b.Horizon && a.Question == b.Question
}

// sameOutcome compares two outcomes of one instance, of which the first may be nil.
func sameOutcome(a, b *forecast.Outcome) bool {
	return a != nil && a.Resolved == b.Resolved && a.Answer == b.Answer && a.ResolutionTime.Equal(b.ResolutionTime) &&
		slices.Equal(a.Answers, b.Answers) && a.ResolutionMethod == b.ResolutionMethod && a.Adjudication == b.Adjudication
}
