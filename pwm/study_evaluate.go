package pwm

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pwm/internal/ledger"
)

// EvaluateLedgersOptions configure [EvaluateLedgers]. The settings are not among them,
// since the ledgers froze those. The zero value is the default.
type EvaluateLedgersOptions struct {
	// Checkpoints were published earlier. The ledger of each must be among
	// those given, and must extend it.
	Checkpoints [][]byte
	// Stamps, Published and Roots are as in [VerifyOptions].
	Stamps    [][]byte
	Published []string
	Roots     []*x509.Certificate
	// Now is the clock, for simulations and tests. Nil means [time.Now].
	// Ledgers that are dated in its future support no claim.
	Now func() time.Time
	// Scorers are as in [Options]. They are no part of the study, so any can be given.
	Scorers []forecast.Scorer[forecast.Distribution, string]

	// Workers is the number of goroutines; 0 means one for each core.
	Workers  int
	Progress forecast.Progress
}

// A StudySummary is what the ledgers of a sealed result say about it.
type StudySummary struct {
	Name    string `json:"name"`
	Ledgers int    `json:"ledgers"`
	// PublicKeys are those of the ledgers, sorted, to compare with published ones.
	PublicKeys []string `json:"public_keys"`
	// Anchored counts the ledgers that were checked against an earlier checkpoint.
	Anchored int `json:"anchored"`
	// Anchoring has an element for each of the result's systems, in their order.
	Anchoring []Anchoring `json:"anchoring"`
	// Chains has an element for each of PublicKeys, in their order.
	Chains []Chain `json:"chains"`
	// End is the end that was frozen at the start; zero if there is none.
	End time.Time `json:"end,omitzero"`
	// Interim means that some ledger has no entry from after the study was over,
	// so nothing can be claimed yet.
	Interim bool `json:"interim"`
	// Entrants are the systems that may claim Personal Skill. They share Alpha.
	Entrants []SystemID `json:"entrants"`
	// Baselines are the further models that the study froze for them to beat.
	Baselines []string `json:"baselines,omitempty"`

	// Roster counts the participants named at the start, Erased those who
	// withdrew, and Missing the others on the roster who have no forecast.
	Roster  int `json:"roster"`
	Erased  int `json:"erased"`
	Missing int `json:"missing"`
	// StoppedEarly counts, in a final result, those with no answer for over a week,
	// if that is the last tenth of their planned time or any quarter of it.
	StoppedEarly int `json:"stopped_early"`
	// ErasedForecasts counts the forecasts that went with those who withdrew.
	ErasedForecasts int `json:"erased_forecasts"`

	// Instances counts those of primary tasks with a sealed forecast. NeverResolved counts
	// the ones among them that are not voided, and have no answer past their horizon.
	Instances     int `json:"instances"`
	NeverResolved int `json:"never_resolved"`
	// Scheduled counts the primary questions that a schedule has called for, and
	// Unasked those of them with neither a forecast nor an answer.
	Scheduled int `json:"scheduled,omitzero"`
	Unasked   int `json:"unasked,omitzero"`
	// History counts the outcomes from before a person's first forecast.
	History int `json:"history"`
	// Misrouted counts instances that were voided on a ledger other than their
	// person's own. No other figure includes them.
	Misrouted int `json:"misrouted"`

	// The remaining fields count edits. A claim must hold with them undone too.

	// Amended and Voided count instances whose outcome was corrected or withdrawn.
	Amended int `json:"amended"`
	Voided  int `json:"voided"`
	// LateHistory counts history entered after the person's first forecast was sealed.
	LateHistory int `json:"late_history"`
	// ResolvedLate counts outcomes dated over a day after their horizon ended.
	ResolvedLate int `json:"resolved_late"`
	// Respelled counts outcomes whose order of answers, or time offset, is not
	// that of the first forecast.
	Respelled int `json:"respelled"`

	// voidedPrimary and misroutedPrimary are the parts of those counts that a claim lacks.
	voidedPrimary, misroutedPrimary int
	// anchoredForecasts has a count for each element of Anchoring.
	anchoredForecasts []int
	// obstacles are the ledgers' own reasons why no system can make the claim.
	obstacles []string
	warnings  warningList
	// holders is set until the anchoring has been counted.
	holders map[string]holder
}

// EvaluateLedgers verifies the ledgers of one study and scores them together,
// with the same figures as if one ledger held every record. It refuses ledgers
// that froze different studies, or that share a participant, unless all but one
// voided that person's records. Only its results are sealed, and only they can
// carry a claim of Personal Skill.
func EvaluateLedgers(ctx context.Context, dirs []string, opts EvaluateLedgersOptions) (*Result, error) {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	fed, err := readFederation(ctx, dirs, opts)
	if err != nil {
		return nil, err
	}
	summary := fed.summarize(opts.Now())
	scoring := Options{
		Settings: fed.study.Settings, PrimaryTasks: fed.study.PrimaryTasks, BaselineModels: fed.study.Baselines,
		Scorers: opts.Scorers, Workers: opts.Workers, Progress: opts.Progress,
	}
	result, err := fed.evaluate(ctx, scoring, summary, (*ledger.Instance).Corrected)
	if err != nil {
		return nil, err
	}
	summary.requireAnchoring(result.Systems)
	if summary.edited() && slices.ContainsFunc(result.Systems, System.Claims) {
		scoring.Scorers = nil // no figure of the unedited record is reported
		unedited, err := fed.evaluate(ctx, scoring, summary, (*ledger.Instance).Unedited)
		if err != nil {
			return nil, err
		}
		confirmClaims(result, unedited)
	}
	// The ledgers took instances that are seconds apart only if they are distinct.
	result.Warnings = slices.DeleteFunc(result.Warnings, func(w forecast.Warning) bool { return w.Code == "near_miss_times" })
	summary.addWarnings(result)
	return result, nil
}

// An instanceView says whether an instance is scored, and with which outcome, if any.
type instanceView func(*ledger.Instance) (outcome *forecast.Outcome, scored bool)

func (fed *federation) evaluate(ctx context.Context, opts Options, summary *StudySummary, view instanceView) (*Result, error) {
	var join Join
	for _, id := range slices.Sorted(maps.Keys(fed.holders)) {
		for _, in := range fed.holders[id].Instances {
			if err := join.addSealed(ctx, in, view); err != nil {
				return nil, err
			}
		}
	}
	// A frozen baseline that sealed nothing is still one to beat.
	for _, model := range fed.study.Baselines {
		if !slices.Contains(modelsOf(join.systems.List), model) {
			join.systems.ID(SystemID{Model: model})
		}
	}
	return join.evaluate(ctx, opts, summary)
}

func (j *Join) addSealed(ctx context.Context, in *ledger.Instance, view instanceView) error {
	outcome, scored := view(in)
	if err := ctx.Err(); err != nil || !scored {
		return err
	}
	for _, f := range in.Forecasts {
		if err := j.AddForecast(*f.Forecast); err != nil {
			return err
		}
	}
	if outcome == nil {
		return nil
	}
	return j.addOutcome(outcome, in.IsHistory())
}

// confirmClaims withdraws a claim whose pass rests on what was changed or chosen
// once outcomes were known, and reduces one whose size does. The skill on the
// unedited record is never given, as the difference could disclose one forecast's score.
func confirmClaims(result, unedited *Result) {
	const meaning = "There, outcomes are as first entered, voided instances count, and the baselines learn on time."
	for i := range result.Systems {
		system := &result.Systems[i]
		same := slices.IndexFunc(unedited.Systems, func(s System) bool { return s.SystemID == system.SystemID && s.Claims() })
		switch {
		case !system.Claims():
		case same < 0:
			system.PersonalSkillBits = math.NaN()
			system.Obstacles = append(system.Obstacles, "It does not pass on the unedited record. "+meaning)
		case unedited.Systems[same].Skill.lesser().Bits < system.Skill.lesser().Low:
			system.PersonalSkillBits = unedited.Systems[same].Skill.lesser().Low
			system.Warnings = append(system.Warnings, forecast.Warning{Code: "claim_reduced",
				Message: "The claim is only the lower end of its interval on the unedited record, where it passes with clearly less skill. " + meaning})
		}
	}
}

// A claim needs attrition within these shares. Erasure has the tightest, as it
// removes scores that are already known. Someone who stops leaves theirs behind,
// which matters once so many do that the study itself has ended on a chosen day.
const (
	maxErasedShare    = 1.0 / 5
	maxLeaverShare    = 1.0 / 2
	maxLostShare      = 1.0 / 2
	maxMisroutedShare = 1.0 / 2
)

func (s *StudySummary) edited() bool {
	return s.Amended+s.Voided+s.LateHistory+s.ResolvedLate+s.Respelled > 0
}

func (fed *federation) summarize(now time.Time) *StudySummary {
	s := &StudySummary{
		Name: fed.study.Name, Ledgers: len(fed.ledgers), holders: fed.holders, warnings: fed.warnings,
		End: fed.study.End, Entrants: fed.study.Entrants, Baselines: fed.study.Baselines, Roster: len(fed.study.Roster),
	}
	latest := slices.MaxFunc(fed.ledgers, func(a, b *scoredLedger) int { return a.book.Last.Compare(b.book.Last) }).book.Last
	notFinal := countIf(fed.ledgers, func(l *scoredLedger) bool { return !l.book.Final() })
	s.Interim = notFinal > 0
	for _, l := range fed.ledgers {
		s.PublicKeys = append(s.PublicKeys, l.key)
		s.Chains = append(s.Chains, Chain{Checkpoint: string(l.log.Head().Note), Proofs: l.proofs})
		s.Anchored += oneIf(len(l.proofs) > 0)
		s.warnings = append(s.warnings, l.status().Warnings...)
		for _, m := range l.book.Members {
			if !fed.misrouted(m) {
				s.countMember(l.Ledger, m, latest)
			}
		}
	}
	s.countRoster(fed)
	s.countMisrouted(fed)
	s.warnings.addIf(s.Interim && !s.End.IsZero() && now.After(s.End), "ledger_not_final",
		"The study's end has passed, but %d of the %d ledgers are not final. "+
			"Make a checkpoint of each once its last horizon has ended and no answer is due, and score those copies.", notFinal, s.Ledgers)
	if latest.Sub(now) > time.Hour {
		s.addObstacle("A ledger is dated %s, which is in the future.", latest.Format(time.RFC3339))
	}
	s.checkAttrition()
	return s
}

func (s *StudySummary) countMember(l *Ledger, m *ledger.Member, now time.Time) {
	if m.Erased {
		s.Erased += oneIf(s.Roster == 0) // with a roster, every ledger may record the same erasure
		s.ErasedForecasts += m.Forecasts
		return
	}
	var answered []*ledger.Instance
	for _, in := range m.Instances {
		s.Amended += oneIf(in.Amended())
		s.Voided += oneIf(in.Voided)
		s.History += oneIf(in.IsHistory())
		s.LateHistory += oneIf(in.IsLateHistory())
		s.ResolvedLate += oneIf(in.ResolvedLate())
		s.Respelled += oneIf(in.Respelled())
		s.voidedPrimary += oneIf(in.Voided && l.study.isPrimary(in.Task))
		if !l.study.isPrimaryForecast(in) {
			continue
		}
		s.Instances++
		s.NeverResolved += oneIf(!in.Voided && !in.Resolved() && !now.Before(in.HorizonEnd()))
		if in.Resolved() {
			answered = append(answered, in)
		}
	}
	s.StoppedEarly += oneIf(!s.Interim && m.Forecasts > 0 && stoppedEarly(answered, m.FirstForecast, l.book.EndFor(m.FirstForecast)))
	for _, q := range l.scheduledFor(m, l.book.Last) {
		s.Scheduled += oneIf(l.study.isPrimary(q.Task))
		s.Unasked += oneIf(l.study.isPrimary(q.Task) && q.isUnasked(m))
	}
}

// stoppedEarly counts a long pause too, or one last answer would hide a stop.
func stoppedEarly(answered []*ledger.Instance, start, end time.Time) bool {
	slices.SortFunc(answered, func(a, b *ledger.Instance) int { return a.At.Compare(b.At) })
	planned, until := end.Sub(start), start
	for _, in := range answered {
		if in.At.Sub(until) > max(7*oneDay, planned/4) {
			return true
		}
		if in.HorizonEnd().After(until) {
			until = in.HorizonEnd()
		}
	}
	return end.Sub(until) > max(7*oneDay, planned/10)
}

func (s *StudySummary) countRoster(fed *federation) {
	stillNamed := 0
	for i, id := range fed.study.Roster {
		if slices.ContainsFunc(fed.ledgers, func(l *scoredLedger) bool { return l.book.Members[i].Erased }) {
			s.Erased++
			stillNamed += oneIf(id != "")
		} else if h, held := fed.holders[id]; !held || !fed.study.forecastsPrimary(h.Member) {
			s.Missing++
		}
	}
	s.warnings.addIf(stillNamed > 0, "erasure_incomplete",
		"Of those who withdrew, %d can still be found on the roster of some ledger. Erase them from every ledger.", stillNamed)
}

func (s *StudySummary) checkAttrition() {
	if s.Roster == 0 {
		s.addObstacle("The study froze no roster, so nothing shows that every participant is here.")
	}
	if s.Missing > 0 {
		s.addObstacle("The ledgers have no forecast for %d of the %d people on the roster. "+
			"Add their ledgers, or erase those who withdrew.", s.Missing, s.Roster)
		s.warnings.add("roster_missing",
			"The figures leave out %d of the %d people on the roster, for whom these ledgers have no forecast.", s.Missing, s.Roster)
	}
	switch left := float64(s.Erased+s.StoppedEarly) / float64(s.Roster); {
	case s.Roster == 0:
	case float64(s.Erased)/float64(s.Roster) > maxErasedShare:
		s.addObstacle("Over a fifth of the roster was erased: of %d people, %d withdrew.", s.Roster, s.Erased)
	case left > maxLeaverShare:
		s.addObstacle("Over half of the roster left before the end: of %d people, %d withdrew and %d stopped early. "+
			"A study with rolling enrolment must freeze the days to follow each person.", s.Roster, s.Erased, s.StoppedEarly)
	case left > maxErasedShare:
		s.warnings.add("many_stopped", "Of %d people, %d withdrew and %d stopped early, so the later days speak only for those who stayed.",
			s.Roster, s.Erased, s.StoppedEarly)
	}
	lost, planned := s.Unasked+s.NeverResolved+s.voidedPrimary, cmp.Or(s.Scheduled, s.Instances)
	if float64(lost)/float64(max(1, planned)) > maxLostShare {
		s.addObstacle("Over half of the instances were never asked, voided or never resolved: %d of %d.", lost, planned)
	}
}

func (s *StudySummary) addObstacle(format string, args ...any) {
	s.obstacles = append(s.obstacles, fmt.Sprintf(format, args...))
}

// addWarnings adds the warnings of the study, and those of each claim.
func (s *StudySummary) addWarnings(result *Result) {
	for _, entrant := range s.Entrants {
		present := slices.ContainsFunc(result.Systems, func(system System) bool { return system.SystemID == entrant })
		s.warnings.addIf(!present, "entrant_absent", "The entrant %s has no forecast. It still takes its share of α.", entrant)
	}
	result.Warnings = append(result.Warnings, s.warnings...)
	for i := range result.Systems {
		system := &result.Systems[i]
		lost := system.Forecasts - system.Resolved + s.voidedPrimary + s.misroutedPrimary + s.ErasedForecasts + s.Unasked
		if lost > 0 && system.Claims() {
			// The loss on each missing forecast that would cancel the total gain at the interval's lower end.
			breakEven := min(system.Skill.lesser().Low, system.PersonalSkillBits) * float64(system.Scored) / float64(lost)
			system.Warnings = append(system.Warnings, forecast.Warning{Code: "claim_attrition", Message: fmt.Sprintf(
				"Up to %d of its forecasts were erased, voided, never asked for or never resolved. "+
					"The claim would be in doubt if they had lost %.2f bits each to %s.",
				lost, breakEven, system.Skill.lesser().name())})
		}
	}
}
