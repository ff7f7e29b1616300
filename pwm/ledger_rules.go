package pwm

import (
	"slices"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
)

// sealDeadline is the last moment at which a forecast may be sealed.
func sealDeadline(f *forecast.Forecast) time.Time { return f.Time.Add(min(f.Horizon/10, time.Hour)) }

func stamp(t time.Time) string { return t.Format(time.RFC3339Nano) }

func systemOf(f *forecast.Forecast) SystemID { return SystemID{f.Model, f.EvidenceTier} }

func (b *ledgerBook) seal(m *ledgerMember, e ledgerEntry) error {
	f := e.forecast
	in, err := m.instanceFor(f.Task, f.Time, f.Answers)
	if err != nil {
		return err
	}
	for _, earlier := range in.forecasts {
		if systemOf(earlier.Forecast) != systemOf(f) {
			continue
		}
		if sameForecast(earlier.Forecast, f) {
			return errRepeat
		}
		return breachf("revision", "%s sealed a different forecast of this instance at %s, and a forecast cannot be revised (two horizons at one time need two task names)", systemOf(f), stamp(earlier.time))
	}
	if len(in.forecasts) > 0 {
		if err := checkHorizons(in.forecasts[0].Horizon, f.Horizon); err != nil {
			return err
		}
	}
	switch end := b.study.endFor(m.firstForecast); {
	case in.recorded() != nil || in.voided:
		return breachf("has_outcome", "the instance already has an outcome or was voided: a forecast must be sealed first")
	case !end.IsZero() && !f.Time.Before(end):
		return breachf("after_end", "the study ends for this participant at %s: the forecast time must be before that", stamp(end))
	case e.Time.After(sealDeadline(f)):
		return breachf("late", "it is too late to seal: the deadline was %s (the forecast time plus a tenth of the horizon, an hour at most), and the ledger's time is %s", stamp(sealDeadline(f)), stamp(e.Time.In(f.Time.Location())))
	}
	m.keep(in)
	in.forecasts = append(in.forecasts, sealedAt{f, e.index, e.Time})
	if m.forecasts++; m.forecasts == 1 || f.Time.Before(m.firstForecast) {
		m.firstForecast = f.Time
	}
	return nil
}

func (b *ledgerBook) resolve(m *ledgerMember, e ledgerEntry) error {
	o := e.outcome
	in, err := m.instanceFor(o.Task, o.ForecastTime, o.Answers)
	if err != nil {
		return err
	}
	repeats := func(earlier *forecast.Outcome) bool { return earlier != nil && sameOutcome(earlier, o) }
	switch earlier := in.current(); {
	case slices.ContainsFunc(in.outcomes, repeats) || repeats(earlier):
		return errRepeat
	case earlier != nil && !earlier.Resolved && !o.Resolved: // "still no answer" adds nothing, as in the join
		return errRepeat
	case in.voided:
		return errVoided
	case in.resolved():
		return breachf("has_outcome", "the instance already has a different outcome: to correct it, use amend")
	case earlier != nil && o.ResolutionTime.Before(earlier.ResolutionTime):
		return invalid.Errorf("the instance was still unresolved at %s: the resolution time cannot be before that", stamp(earlier.ResolutionTime))
	case !b.study.End.IsZero() && !o.ForecastTime.Before(b.study.End):
		return breachf("after_end", "the study ends at %s: the forecast time must be before that", stamp(b.study.End))
	}
	if err := in.checkResolutionTime(o, e.Time); err != nil {
		return err
	}
	m.keep(in)
	in.outcomes, in.afterFirstSeal = append(in.outcomes, o), m.forecasts > 0
	return nil
}

var errVoided = invalid.Errorf("the instance was voided, and takes no further outcome")

func (in *sealedInstance) checkResolutionTime(o *forecast.Outcome, now time.Time) error {
	if o.ResolutionTime.IsZero() && !o.Resolved {
		return nil
	}
	if o.ResolutionTime.After(now) {
		return breachf("future", "the resolution time %s is in the future (the ledger's time is %s): enter an outcome once it is known", stamp(o.ResolutionTime), stamp(now.In(o.ResolutionTime.Location())))
	}
	// Most records give whole seconds, and the ledger's clock does not.
	if n := len(in.forecasts); n > 0 && o.ResolutionTime.Before(in.forecasts[n-1].time.Truncate(time.Second)) {
		return invalid.Errorf("the outcome was known at %s, before a forecast of it was sealed at %s: correct the resolution time if it is wrong, or else void the instance", stamp(o.ResolutionTime), stamp(in.forecasts[n-1].time))
	}
	return checkInstant(o.ResolutionTime)
}

func (m *ledgerMember) amend(e ledgerEntry) error {
	o := e.outcome
	in, err := m.instanceFor(o.Task, o.ForecastTime, o.Answers)
	if err != nil {
		return err
	}
	givenBefore := slices.ContainsFunc(in.amendments, func(a ledgerAmendment) bool { return a.reason == e.reason && sameOutcome(a.outcome, o) })
	switch {
	case givenBefore && sameOutcome(in.current(), o):
		return errRepeat
	case givenBefore:
		return invalid.Errorf("this amendment was made before, and a later one replaced it: to go back to it, give a new reason")
	case in.voided:
		return errVoided
	case !in.resolved():
		return invalid.Errorf("the instance has no resolved outcome to amend: use resolve")
	case !o.Resolved:
		return invalid.Errorf("an amendment needs an answer: to withdraw the outcome, void the instance")
	case sameOutcome(in.current(), o):
		return invalid.Errorf("the ledger already has this outcome: give the corrected one")
	}
	if err := in.checkResolutionTime(o, e.Time); err != nil {
		return err
	}
	in.amendments = append(in.amendments, ledgerAmendment{o, e.reason})
	return nil
}

var errNoInstance = invalid.Errorf("the ledger has no such instance: give the forecast_ref as an outcome writes it, such as P001-2026-07-01T08:00:00-07:00-task")

func (m *ledgerMember) void(record *voidRecord) error {
	switch in := m.near(record.Task, record.ForecastTime); {
	case in == nil || !in.at.Equal(record.ForecastTime):
		return errNoInstance
	case in.voided:
		return errRepeat
	default:
		in.voided = true
		return nil
	}
}

// near returns the instance of the task at a time, or else one within a minute of it.
func (m *ledgerMember) near(task string, at time.Time) *sealedInstance {
	minute := minuteOf(at)
	for _, minute := range [...]int64{minute, minute - 1, minute + 1} {
		if in := m.byMinute[taskMinute{task, minute}]; in != nil && in.at.Sub(at).Abs() < time.Minute {
			return in
		}
	}
	return nil
}

func minuteOf(t time.Time) int64 { return t.Truncate(time.Minute).Unix() / 60 }

// instanceFor returns the instance of a record. A new one is not in the book until it is kept.
func (m *ledgerMember) instanceFor(task string, at time.Time, answers []string) (*sealedInstance, error) {
	in := m.near(task, at)
	switch {
	case in == nil:
		return &sealedInstance{at: at, task: task, answers: answers}, checkInstant(at)
	case !in.at.Equal(at):
		return nil, invalid.Errorf("the forecast time misses that of an existing instance, %s, by under a minute: use the scheduled time, and not the moment of writing", stamp(in.at))
	}
	return in, checkAnswerSets(in.answers, answers)
}

func (m *ledgerMember) keep(in *sealedInstance) {
	if len(in.forecasts) > 0 || len(in.outcomes) > 0 {
		return
	}
	if m.byMinute == nil {
		m.byMinute = map[taskMinute]*sealedInstance{}
	}
	m.byMinute[taskMinute{in.task, minuteOf(in.at)}] = in
	m.instances = append(m.instances, in)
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

// sameOutcome compares two outcomes of one instance.
func sameOutcome(a, b *forecast.Outcome) bool {
	return a.Resolved == b.Resolved && a.Answer == b.Answer && a.ResolutionTime.Equal(b.ResolutionTime) &&
		slices.Equal(a.Answers, b.Answers) && a.ResolutionMethod == b.ResolutionMethod && a.Adjudication == b.Adjudication
}
