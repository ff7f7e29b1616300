package pwm

import (
	"fmt"
	"slices"
	"time"

	"github.com/holdout/holdout/forecast"
)

// A StudySummary is what the ledgers of a sealed result say about it.
type StudySummary struct {
	Name    string `json:"name"`
	Ledgers int    `json:"ledgers"`
	// PublicKeys are those of the ledgers, sorted, to compare with published ones.
	PublicKeys []string `json:"public_keys"`
	// Anchored counts the ledgers that were checked against an earlier checkpoint.
	Anchored int `json:"anchored"`
	// End is the end that was frozen at the start; zero if there is none.
	End time.Time `json:"end,omitzero"`
	// Interim means that some ledger has no entry from after the study was over,
	// so nothing can be claimed yet.
	Interim bool `json:"interim"`
	// Entrants are the systems that may claim Personal Skill. They share Alpha.
	Entrants []SystemID `json:"entrants"`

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

	// Instances counts those with a sealed forecast. NeverResolved counts the
	// ones among them that are not voided, and have no answer past their horizon.
	Instances     int `json:"instances"`
	NeverResolved int `json:"never_resolved"`
	// History counts the outcomes from before a person's first forecast.
	History int `json:"history"`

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

	// obstacles are the ledgers' own reasons why no system can make the claim.
	obstacles []string
	warnings  []forecast.Warning
}

// A claim needs attrition within these shares. Erasure has the tightest, as it
// removes scores that are already known. Someone who stops leaves theirs behind,
// which matters once so many do that the study itself has ended on a chosen day.
const (
	maxErasedShare = 1.0 / 5
	maxLeaverShare = 1.0 / 2
	maxLostShare   = 1.0 / 2
)

func (s *StudySummary) edited() bool {
	return s.Amended+s.Voided+s.LateHistory+s.ResolvedLate+s.Respelled > 0
}

func (fed *federation) summarize(now time.Time) *StudySummary {
	s := &StudySummary{
		Name: fed.study.Name, Ledgers: len(fed.ledgers), Anchored: fed.anchored,
		End: fed.study.End, Entrants: fed.study.Entrants, Roster: len(fed.study.Roster),
	}
	var latest time.Time
	final := 0
	for _, l := range fed.ledgers {
		s.PublicKeys = append(s.PublicKeys, l.key)
		final += oneIf(l.book.final())
		if l.book.last.After(latest) {
			latest = l.book.last
		}
	}
	slices.Sort(s.PublicKeys)
	s.Interim = final < s.Ledgers
	for _, l := range fed.ledgers {
		for _, m := range l.book.members {
			s.countMember(m, fed.study, latest)
		}
		s.warnings = append(s.warnings, l.status().Warnings...)
	}
	s.countRoster(fed)

	if s.Interim && !s.End.IsZero() && now.After(s.End) {
		s.warn("ledger_not_final", "The study's end has passed, but %d of the %d ledgers have no entry from after their last horizon. Make a checkpoint of each then, and score those copies.", s.Ledgers-final, s.Ledgers)
	}
	if latest.Sub(now) > time.Hour {
		s.object("A ledger is dated %s, which is in the future.", latest.Format(time.RFC3339))
	}
	s.judgeAttrition()
	return s
}

func (s *StudySummary) countMember(m *ledgerMember, study Study, now time.Time) {
	if m.erased {
		s.Erased += oneIf(s.Roster == 0) // with a roster, every ledger may record the same erasure
		s.ErasedForecasts += m.forecasts
		return
	}
	var answered []*sealedInstance
	for _, in := range m.instances {
		s.Amended += oneIf(len(in.amendments) > 0)
		s.Voided += oneIf(in.voided)
		s.History += oneIf(in.isHistory(m))
		s.LateHistory += oneIf(in.isLateHistory(m))
		s.ResolvedLate += oneIf(in.resolvedLate())
		s.Respelled += oneIf(in.respelled())
		if len(in.forecasts) == 0 {
			continue
		}
		s.Instances++
		s.NeverResolved += oneIf(!in.voided && !in.resolved() && !now.Before(in.horizonEnd()))
		if in.resolved() {
			answered = append(answered, in)
		}
	}
	s.StoppedEarly += oneIf(!s.Interim && m.forecasts > 0 && stoppedEarly(answered, m.firstForecast, study.endFor(m.firstForecast)))
}

// stoppedEarly counts a long pause too, or one last answer would hide a stop.
func stoppedEarly(answered []*sealedInstance, start, end time.Time) bool {
	slices.SortFunc(answered, func(a, b *sealedInstance) int { return a.at.Compare(b.at) })
	planned, until := end.Sub(start), start
	for _, in := range answered {
		if in.at.Sub(until) > max(7*oneDay, planned/4) {
			return true
		}
		if in.horizonEnd().After(until) {
			until = in.horizonEnd()
		}
	}
	return end.Sub(until) > max(7*oneDay, planned/10)
}

func (s *StudySummary) countRoster(fed *federation) {
	stillNamed := 0
	for i, id := range fed.study.Roster {
		if slices.ContainsFunc(fed.ledgers, func(l *Ledger) bool { return l.book.members[i].erased }) {
			s.Erased++
			stillNamed += oneIf(id != "")
		} else if holder := fed.holders[id]; holder == nil || holder.book.members[i].forecasts == 0 {
			s.Missing++
		}
	}
	if stillNamed > 0 {
		s.warn("erasure_incomplete", "Of those who withdrew, %d can still be found on the roster of some ledger. Erase them from every ledger.", stillNamed)
	}
}

func (s *StudySummary) judgeAttrition() {
	if s.Roster == 0 {
		s.object("The study froze no roster, so nothing shows that every participant is here.")
	}
	if s.Missing > 0 {
		s.object("The ledgers have no forecast for %d of the %d people on the roster. Add their ledgers, or erase those who withdrew.", s.Missing, s.Roster)
		s.warn("roster_missing", "The figures leave out %d of the %d people on the roster, for whom these ledgers have no forecast.", s.Missing, s.Roster)
	}
	switch left := float64(s.Erased+s.StoppedEarly) / float64(s.Roster); {
	case s.Roster == 0:
	case float64(s.Erased)/float64(s.Roster) > maxErasedShare:
		s.object("Over a fifth of the roster was erased: of %d people, %d withdrew.", s.Roster, s.Erased)
	case left > maxLeaverShare:
		s.object("Over half of the roster left before the end: of %d people, %d withdrew and %d stopped early. A study with rolling enrolment must freeze the days to follow each person.", s.Roster, s.Erased, s.StoppedEarly)
	case left > maxErasedShare:
		s.warn("many_stopped", "Of %d people, %d withdrew and %d stopped early, so the later days speak only for those who stayed.", s.Roster, s.Erased, s.StoppedEarly)
	}
	if lost := s.NeverResolved + s.Voided; float64(lost)/float64(max(1, s.Instances)) > maxLostShare {
		s.object("Over half of the instances were voided or never resolved: %d of %d.", lost, s.Instances)
	}
}

func (s *StudySummary) object(format string, args ...any) {
	s.obstacles = append(s.obstacles, fmt.Sprintf(format, args...))
}

func (s *StudySummary) warn(code, format string, args ...any) {
	s.warnings = append(s.warnings, forecast.Warning{Code: code, Message: fmt.Sprintf(format, args...)})
}

// qualify adds what a reader must know beside the figures and any claim.
func (s *StudySummary) qualify(result *Result) {
	for _, entrant := range s.Entrants {
		if !slices.ContainsFunc(result.Systems, func(system System) bool { return system.SystemID == entrant }) {
			s.warn("entrant_absent", "The entrant %s has no forecast. It still takes its share of α.", entrant)
		}
	}
	if s.Anchored < s.Ledgers && slices.ContainsFunc(result.Systems, System.Claims) {
		s.warn("ledger_unanchored", "The times in %d of the %d ledgers rest on their holders' word: no checkpoint published during the study was given to check them against.", s.Ledgers-s.Anchored, s.Ledgers)
	}
	result.Warnings = append(result.Warnings, s.warnings...)
	for i := range result.Systems {
		system := &result.Systems[i]
		if lost := system.Forecasts - system.Resolved + s.Voided + s.ErasedForecasts; lost > 0 && system.Claims() {
			// The loss on each missing forecast that would cancel the total gain at the interval's lower end.
			tipping := min(system.Skill.R2.Low, system.PersonalSkillBits) * float64(system.Scored) / float64(lost)
			system.Warnings = append(system.Warnings, forecast.Warning{Code: "claim_attrition", Message: fmt.Sprintf(
				"Up to %d of its forecasts were erased, voided or never resolved. The claim would be in doubt if they had lost %.2f bits each to R2.", lost, tipping)})
		}
	}
}
