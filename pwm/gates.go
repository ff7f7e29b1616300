package pwm

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
)

// A namedGate is a gate with its name in tables, in reports and in a sentence.
type namedGate struct {
	Gate
	key, title, phrase string
}

// gates lists the gates that the verdict, the reports and the tables go through.
func (s System) gates() []namedGate {
	return []namedGate{
		{s.Skill.Gate, "skill", "Skill", "skill"},
		{s.Calibration.Gate, "calibration", "Calibration", "calibration"},
		{s.Permutation.Gate, "permutation", "Identity test", "the identity test"},
		{s.CoverageGate, "coverage", "Coverage", "coverage"},
	}
}

// decide sets the verdict from the gates.
func (s *System) decide() {
	gates := map[Verdict][]string{}
	for _, gate := range s.gates() {
		gates[gate.Verdict] = append(gates[gate.Verdict], gate.phrase)
	}
	switch {
	case len(gates[Fail]) > 0:
		s.Verdict = Fail
		s.Reason = fmt.Sprintf("It fails on %s.", joinAll(gates[Fail]))
	case s.Scored == 0:
		s.Verdict, s.Reason = Inconclusive, "None of its forecasts is scored yet."
	case len(gates[Inconclusive]) > 0:
		s.Verdict = Inconclusive
		s.Reason = fmt.Sprintf("It fails no gate, but is undecided on %s.", joinAll(gates[Inconclusive]))
	default:
		s.Verdict = Pass
		s.Reason = fmt.Sprintf("It beats the person's own routine by %s bits, is calibrated, and loses its skill when identities are swapped.",
			bitsText(s.Skill.lesser().Bits))
	}
}

// closeGates takes the requests for more data out of a final result.
func (s *System) closeGates() {
	for _, gate := range []*Gate{&s.Skill.Gate, &s.Calibration.Gate, &s.Permutation.Gate, &s.CoverageGate} {
		if gate.Verdict == Inconclusive {
			gate.Advice = "The study ended without settling this, and cannot be extended. Settling it takes a new study."
			gate.More = Shortfall{}
		}
	}
	if s.Scored == 0 {
		s.Reason = "None of its forecasts was scored."
	}
}

// alphaFor divides the level of the skill gate among a study's entrants. Sharing
// it in that gate alone bounds the chance that any of them makes a false claim.
func (study *StudySummary) alphaFor(id SystemID, alpha float64) float64 {
	if study != nil && slices.Contains(study.Entrants, id) {
		return alpha / float64(len(study.Entrants))
	}
	return alpha
}

// claim sets PersonalSkillBits, or lists the obstacles to it.
func (s *System) claim(settings Settings, study *StudySummary) {
	block := func(blocked bool, obstacle string) {
		if blocked {
			s.Obstacles = append(s.Obstacles, obstacle)
		}
	}
	loosened := settings.loosened()
	block(s.Verdict != Pass, "The verdict is not a pass.")
	block(len(loosened) > 0, fmt.Sprintf("A claim needs the default settings or stricter ones, and these are not: %s.", joinAll(loosened)))
	block(study == nil, "The records are retrospective: only a ledger shows that the forecasts came first.")
	if study != nil {
		block(study.End.IsZero(), "The study froze no end date, so it could have been stopped at a lucky moment.")
		block(!study.End.IsZero() && study.Interim, "The study has not ended, so the result is interim.")
		block(!slices.Contains(study.Entrants, s.SystemID), "The system was not named as an entrant when the study began.")
		s.Obstacles = append(s.Obstacles, study.obstacles...)
	}
	s.PersonalSkillBits = math.NaN()
	if len(s.Obstacles) == 0 {
		s.PersonalSkillBits = s.Skill.lesser().Bits
	}
}

// negligibleBits is the size of rounding error: a gain must exceed it to count.
const negligibleBits = 1e-9

func (s Settings) skillGate(system *System, horizon time.Duration) Gate {
	minDays := s.daysNeeded(horizon)
	var names, found, lost, open []string
	var more shortfall
	toPass, toFail := 0.0, math.Inf(1)
	for _, gain := range system.Skill.allGains() {
		names = append(names, gain.name())
		found = append(found, describeGain(gain))
		var margin float64
		if gain.Baseline == habitName {
			margin = system.Skill.MarginBits
		}
		switch {
		case gain.Days >= minDays && gain.Low > margin+negligibleBits:
		case gain.Days >= minDays && gain.High <= negligibleBits:
			lost = append(lost, gain.name())
		default:
			open = append(open, gain.name())
			more.atLeast(minDays - gain.Days)
			if growth := skillGrowth(gain.Interval, margin); gain.Bits < 0 && growth < toFail {
				toFail = growth
			} else if growth > toPass {
				toPass = growth
			}
		}
	}
	// Losing to one baseline settles the gate, while passing takes them all.
	if math.IsInf(toFail, 1) {
		more.project(system.Days, toPass)
	} else {
		more.project(system.Days, toFail)
	}
	gate := Gate{
		Verdict: Pass, Found: strings.Join(found, "; "),
		Needed: fmt.Sprintf("a %s interval above 0 against %s, on at least %d days", percentText(system.Skill.Confidence), joinAll(names), minDays),
	}
	if margin := system.Skill.MarginBits; margin > 0 {
		gate.Needed += fmt.Sprintf("; against the habit baseline, above the %s bits that luckier counting could gain", bitsText(margin))
	}
	switch {
	case system.Scored == 0:
		return s.unscoredGate(gate, Shortfall{Days: minDays})
	case len(lost) > 0:
		gate.Verdict = Fail
		gate.Advice = fmt.Sprintf("The system does not beat %s. That calls for a better model, not more data.", joinAll(lost))
	case len(open) > 0:
		gate.Verdict, gate.More = Inconclusive, more.amount(system)
		gate.Advice = fmt.Sprintf("The skill against %s is not settled. %s", joinAll(open), more.sentence(system))
	}
	return gate
}

func describeGain(gain Gain) string {
	switch {
	case gain.Scored == 0:
		return "no instance shared with " + gain.name()
	case math.IsNaN(gain.Low) || math.IsNaN(gain.High):
		return fmt.Sprintf("%s bits against %s, with no interval yet", bitsText(gain.Bits), gain.name())
	}
	return fmt.Sprintf("%s bits (%s to %s) against %s", bitsText(gain.Bits), bitsText(gain.Low), bitsText(gain.High), gain.name())
}

// skillGrowth is the factor by which the days must grow for an interval that
// narrows as 1/√days to clear a margin that shrinks likewise, or to fall below 0.
func skillGrowth(interval Interval, margin float64) float64 {
	gap := interval.Bits - interval.Low + margin
	if interval.Bits < 0 {
		gap = interval.High - interval.Bits
	}
	return math.Pow(gap/interval.Bits, 2)
}

func (s Settings) calibrationGate(system *System, horizon time.Duration) Gate {
	c, minDays := &system.Calibration, s.daysNeeded(horizon)
	gate := Gate{
		Verdict: Inconclusive,
		Needed: fmt.Sprintf("an error of at most %g with an upper bound under %g, on at least %d forecasts and %d days",
			s.CalibrationTolerance, s.CalibrationCeiling, s.MinCalibrationForecasts, minDays),
		Found: fmt.Sprintf("an error of %.3f (%.3f to %.3f)", c.Debiased, c.Low, c.High),
	}
	if system.Scored == 0 {
		return s.unscoredGate(gate, Shortfall{Days: minDays, Forecasts: s.MinCalibrationForecasts})
	}
	if math.IsNaN(c.High) {
		gate.Found = "no bounds yet"
	}
	gate.Found += fmt.Sprintf(" on %s and %s", wording.Count(system.Scored, "forecast"), wording.Count(system.Days, "day"))
	enough := system.Days >= minDays && system.Scored >= s.MinCalibrationForecasts
	switch {
	case enough && c.Low > s.CalibrationTolerance:
		gate.Verdict = Fail
		gate.Advice = "The stated probabilities do not match how often things happen. See the reliability diagram, and recalibrate on past outcomes."
	case enough && c.Debiased <= s.CalibrationTolerance && c.High < s.CalibrationCeiling:
		gate.Verdict = Pass
	default:
		var more shortfall
		more.atLeast(minDays - system.Days)
		more.atLeast(int(math.Ceil(float64(s.MinCalibrationForecasts-system.Scored) * float64(system.Days) / float64(system.Scored))))
		more.project(system.Days, s.calibrationGrowth(c, enough))
		gate.More, gate.Advice = more.amount(system), "Calibration is not settled. "+more.sentence(system)
		if !enough {
			gate.Advice = "A study of this size cannot pass calibration. " + more.sentence(system)
		}
	}
	return gate
}

// calibrationGrowth is the factor by which the days must grow for the bounds,
// whose noise shrinks as 1/√days, to settle the gate.
func (s Settings) calibrationGrowth(c *Calibration, enough bool) float64 {
	noise := c.High - c.Debiased
	switch {
	case !enough:
		// The error is still mostly noise: ask what a calibrated system would need.
		return math.Pow(c.High/s.CalibrationCeiling, 2)
	case c.Debiased <= s.CalibrationTolerance:
		return math.Pow(noise/(s.CalibrationCeiling-c.Debiased), 2)
	case c.Low > 0:
		noise = math.Abs(c.Debiased - c.Low)
	}
	return math.Pow(noise/(c.Debiased-s.CalibrationTolerance), 2)
}

func (s Settings) permutationGate(system *System, arrangements float64) Gate {
	test, alpha := &system.Permutation, s.Alpha
	gate := Gate{
		Verdict: Inconclusive,
		Needed:  fmt.Sprintf("p under %.3g, and at most %s of the gain left when people are swapped", alpha, percentText(s.MaxWrongPersonShare)),
		Found:   fmt.Sprintf("p = %s, and %s", report.P(test.P, alpha), test.survival()),
	}
	if math.IsNaN(test.P) {
		gate.Found = "no two people to swap"
	}
	switch missing := peopleNeeded(alpha) - system.People; {
	case system.Scored == 0:
		gate.Needed = fmt.Sprintf("p under %.3g, with at least %d people", alpha, missing)
		return s.unscoredGate(gate, Shortfall{Days: 1})
	case missing > 0:
		gate.More.People = missing
		gate.Advice = fmt.Sprintf("With fewer than %d people no swap of identities can be significant. "+
			"Add at least %d, asked at the same times.", peopleNeeded(alpha), missing)
	case !enoughArrangements(arrangements, alpha):
		gate.Advice = fmt.Sprintf("Too few people can be swapped. "+
			"Ask at least %d the same task, with the same horizon, in the same part of the same day.", peopleNeeded(alpha))
	case !test.Exact && !enoughArrangements(float64(test.Draws+1), alpha):
		gate.Advice = fmt.Sprintf("With %d draws no p-value can be under %.3g. Raise the number of draws.", test.Draws, alpha)
	case !(test.P < alpha):
		gate.Verdict, gate.Advice = Fail, "The forecasts fit other people about as well as those they were made for. "+
			"The system needs evidence about the person."
	case test.MatchedShare < minMatchedShare:
		gate.Advice = fmt.Sprintf("Only %s of the scored forecasts had someone to swap with, and it takes half. "+
			"Ask people the same task, with the same horizon, in the same part of the same day.", report.Percent(test.MatchedShare))
	case math.IsNaN(test.SurvivingShare):
		gate.Advice = "The forecasts fit their own people, as any count of past answers does. " +
			"Whether they know more of a person than that takes a larger gain over the habit baseline, or more days, to tell."
	case test.SurvivingShare > s.MaxWrongPersonShare:
		gate.Advice = "Too much of the gain is left when people are swapped, so it may come from knowing what everyone does that day. " +
			"The system needs more evidence about the person, or the study more days."
	default:
		gate.Verdict = Pass
	}
	return gate
}

const minMatchedShare = 0.5

// survival is a phrase for the surviving share.
func (p Permutation) survival() string {
	if math.IsNaN(p.SurvivingShare) {
		return "no gain to follow through a swap"
	}
	return report.Percent(min(1, p.SurvivingShare)) + " of the gain left"
}

func (s Settings) coverageGate(scored, coverable int) Gate {
	gate := Gate{
		Verdict: Pass, Needed: fmt.Sprintf("forecasts for at least %s of the instances", percentText(s.MinCoverage)),
		Found: wording.Int(scored) + " of " + wording.Int(coverable),
	}
	// With every further instance forecast, (scored + n)/(coverable + n) reaches the minimum at this n.
	short := s.MinCoverage*float64(coverable) - float64(scored) - 1e-9
	switch {
	case coverable == 0:
		return s.unscoredGate(gate, Shortfall{Days: 1})
	case short > 0:
		gate.Verdict, gate.Advice = Inconclusive, "Skipping hard questions would flatter a system, so forecast every instance."
		if needed := math.Ceil(short / (1 - s.MinCoverage)); needed < math.MaxInt32 {
			gate.More.Forecasts = int(needed)
			gate.Advice += fmt.Sprintf(" It takes %s with none skipped to make up for the gaps.", wording.Count(int(needed), "more forecast"))
		}
	}
	return gate
}

func (s Settings) unscoredGate(gate Gate, more Shortfall) Gate {
	gate.Verdict, gate.Found, gate.More = Inconclusive, "no scored forecast", more
	gate.Advice = fmt.Sprintf("Nothing is scored until a forecast is resolved whose answers have all been on offer to the person for %s. "+
		"Go on for at least %s beyond that",
		wording.Count(s.WarmUpDays, "day"), wording.Count(more.Days, "day"))
	if s.WarmUpDays > 0 {
		gate.Advice += "; earlier outcomes, added as history, shorten the wait"
	}
	gate.Advice += "."
	return gate
}

// longestProjection is about a century of days. A figure that would take longer to
// settle is as good as on the threshold.
const longestProjection = 36000

// A shortfall gathers the further days that a gate needs.
type shortfall struct {
	// minimum is what the rules demand, and projected what the noise does.
	minimum, projected int
}

func (s *shortfall) atLeast(days int) { s.minimum = max(s.minimum, days) }

// project allows for the days so far growing by a factor, which is NaN if unknown.
func (s *shortfall) project(days int, growth float64) {
	if growth > 1 {
		s.projected = max(s.projected, roughly(int(math.Ceil(min(longestProjection, float64(days)*(growth-1))))))
	}
}

// roughly rounds up to two significant digits.
func roughly(n int) int {
	if n < 100 {
		return n
	}
	return 10 * roughly((n+9)/10)
}

func (s shortfall) amount(system *System) Shortfall {
	days := max(s.minimum, s.projected, 1)
	forecasts := math.Ceil(float64(days) * float64(system.Scored) / float64(system.Days))
	return Shortfall{Days: days, Forecasts: int(min(forecasts, 1e9)), Projected: days > s.minimum}
}

func (s shortfall) sentence(system *System) string {
	more := s.amount(system)
	if more.Projected {
		more.Forecasts = roughly(more.Forecasts)
	}
	size := fmt.Sprintf("%s (%s at this pace)", wording.Count(more.Days, "more scored day"), wording.Count(more.Forecasts, "forecast"))
	if !more.Projected {
		return "It needs at least " + size + "."
	}
	text := "If the figures so far hold, it will take about " + size + "; more people would shorten that."
	if s.projected == longestProjection {
		text = "The figure is so near the threshold that, if it holds, no study of practical length will settle it."
	}
	if s.minimum > 0 {
		text = fmt.Sprintf("It needs at least %s. %s", wording.Count(s.minimum, "more scored day"), text)
	}
	return text
}

func bitsText(bits float64) string {
	if math.Abs(bits) <= negligibleBits {
		return "0"
	}
	if math.Abs(bits) < 0.0005 {
		return strconv.FormatFloat(bits, 'g', 1, 64)
	}
	return strconv.FormatFloat(bits, 'f', 3, 64)
}

func percentText(share float64) string { return strconv.FormatFloat(100*share, 'g', 4, 64) + "%" }

// joinAll lists every item in a sentence.
func joinAll(items []string) string { return wording.Join(items, len(items)) }
