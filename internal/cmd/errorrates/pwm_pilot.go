package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/pwm"
)

const pilotPeople, pilotDays, pilotPerDay = 5, 30, 4

var pilotEntrants = []pwm.SystemID{
	{Model: "personal", EvidenceTier: "L2"}, {Model: "overconfident", EvidenceTier: "L2"}, {Model: "underconfident", EvidenceTier: "L2"},
}

// A pilot is the protocol's first study, on [pwm.SyntheticPanel].
type pilot struct {
	historyDays int
	signal      float64
	// planned indexes the size of skill in [pwm.Power] that the signal gives.
	planned int
	// fewestClaims bounds the calibrated entrant's rate.
	fewestClaims float64
	// differ gives each of the day's questions its own text, and each person a habit for it.
	differ bool
}

func (p pilot) start() time.Time { return firstDay.AddDate(0, 0, p.historyDays) }

func (p pilot) study(seed uint64) pwm.Study {
	study := pwm.Study{End: p.start().AddDate(0, 0, pilotDays), Entrants: pilotEntrants, Settings: pwm.DefaultSettings()}
	study.Settings.Seed = seed
	for i := range pilotPeople {
		study.Roster = append(study.Roster, fmt.Sprintf("P%03d", i+1))
	}
	return study
}

func raised(q []float64, exponent float64) []float64 {
	powers := make([]float64, len(q))
	for k := range q {
		powers[k] = math.Pow(q[k], exponent)
	}
	return normalised(powers)
}

// miscalibrating returns the first power of step that gives the true probabilities,
// once raised to it, a calibration error of 0.10 over ten bins.
func miscalibrating(truths []forecast.Forecast, step float64) (float64, error) {
	for exponent := step; exponent > 0.01 && exponent < 100; exponent *= step {
		gaps := make([]float64, 10)
		for _, f := range truths {
			for k, q := range raised(f.Probabilities, exponent) {
				gaps[min(9, int(10*q))] += f.Probabilities[k] - q
			}
		}
		if floats.Norm(gaps, 1)/2/float64(len(truths)) >= 0.10 {
			return exponent, nil
		}
	}
	return 0, errors.New("no exponent gives an error of 0.10")
}

// draw returns the history, the later outcomes and the true probabilities of those.
func (p pilot) draw(seed uint64) (history, outcomes []forecast.Outcome, truths []forecast.Forecast, err error) {
	opts := pwm.SyntheticOptions{People: pilotPeople, Days: p.historyDays + pilotDays, PerDay: pilotPerDay, Start: firstDay, Signal: p.signal}
	for question := 0; question == 0 || p.differ && question < pilotPerDay; question++ {
		opts.Seed = rng.Nth(seed, question)
		panel, err := pwm.SyntheticPanel(opts)
		if err != nil {
			return nil, nil, nil, err
		}
		personal := slices.DeleteFunc(panel.Forecasts, func(f forecast.Forecast) bool { return f.Model != "personal" })
		if question == 0 {
			outcomes, truths = panel.Outcomes, personal
		}
		for i := range personal {
			if p.differ && i/pilotPeople%pilotPerDay == question {
				personal[i].Question = questionTexts[question]
				outcomes[i], truths[i] = panel.Outcomes[i], personal[i]
			}
		}
	}
	n := p.historyDays * pilotPeople * pilotPerDay
	return outcomes[:n], outcomes[n:], truths[n:], nil
}

// A pilotTrial is what became of one study's entrants.
type pilotTrial struct {
	// The first entrant states the true probabilities.
	skill   float64
	claimed bool
	// These say whether the other two passed calibration.
	overconfident, underconfident bool
}

// run takes the skill gate at a third of α and the other gates at α, as a
// ledger with three entrants does, but much faster.
func (p pilot) run(ctx context.Context, seed uint64) (pilotTrial, error) {
	history, outcomes, truths, err := p.draw(seed)
	if err != nil {
		return pilotTrial{}, err
	}
	var failures []error
	evaluate := func(exponent, alpha float64, draws int) pwm.System {
		var join pwm.Join
		for _, o := range history {
			failures = append(failures, join.AddHistory(o))
		}
		for i, f := range truths {
			f.Probabilities = raised(f.Probabilities, exponent)
			failures = append(failures, join.AddForecast(f), join.AddOutcome(outcomes[i]))
		}
		opts := pwm.DefaultOptions()
		opts.Seed, opts.Workers, opts.Alpha, opts.Draws = seed, 1, alpha, draws
		result, err := join.Evaluate(ctx, opts)
		if failures = append(failures, err); err != nil {
			return pwm.System{}
		}
		return result.Systems[0]
	}
	set := pwm.DefaultSettings()
	scored := truths[max(0, set.WarmUpDays-p.historyDays)*pilotPeople*pilotPerDay:]
	passesMiscalibrated := func(step float64) bool {
		exponent, err := miscalibrating(scored, step)
		failures = append(failures, err)
		return evaluate(exponent, set.Alpha, 99).Calibration.Verdict == pwm.Pass // this gate takes no draws
	}
	// Five people's identity test is exact, so only the skill gate takes draws.
	shared, alone := evaluate(1, set.Alpha/float64(len(pilotEntrants)), set.Draws), evaluate(1, set.Alpha, 99)
	if err := errors.Join(failures...); err != nil {
		return pilotTrial{}, err
	}
	otherGatesPass := alone.Calibration.Verdict == pwm.Pass && alone.Permutation.Verdict == pwm.Pass && alone.CoverageGate.Verdict == pwm.Pass
	trial := pilotTrial{
		skill:         shared.Skill.Habit.Bits,
		claimed:       passedSkill(shared) && otherGatesPass,
		overconfident: passesMiscalibrated(1.02), underconfident: passesMiscalibrated(1 / 1.02),
	}
	return trial, errors.Join(failures...)
}

func (s *study) pwmPilot(ctx context.Context) (table, error) {
	const weak, strong = 0.97, 2.45
	rows := table{{"Questions differ", "Days of history", "Skill, bits", "Claims", "Planner", "Overconfident", "Underconfident"}}
	for _, p := range []pilot{
		{0, weak, 2, 0, false}, {0, strong, 3, 0.65, false}, {14, weak, 2, 0.90, false}, {0, strong, 3, 0.65, true}, {14, weak, 2, 0.90, true},
	} {
		trials, err := repeat(ctx, s, fmt.Sprint("pilot", p.historyDays, p.planned, p.differ), func(seed uint64) (pilotTrial, error) { return p.run(ctx, seed) })
		if err != nil {
			return nil, err
		}
		power, err := p.study(s.seed).Power(ctx, pwm.StudyPlan{
			Start: p.start(), ForecastsPerDay: pilotPerDay, Horizon: 24 * time.Hour / pilotPerDay, HistoryDays: p.historyDays,
		})
		if err != nil {
			return nil, err
		}
		skill := meanOf(trials, func(t pilotTrial) float64 { return t.skill })
		claims, planned := rateOf(trials, func(t pilotTrial) bool { return t.claimed }), power.Chances[p.planned].Probability
		plan := fmt.Sprintf("%.0f", 100*planned)
		if math.Abs(planned-claims.share) > 0.10+3*(rate{planned, claims.trials}).monteCarloError() {
			s.breaches++
			plan += " !"
		}
		rows = append(rows, []string{
			fmt.Sprint(p.differ), fmt.Sprint(p.historyDays), fmt.Sprintf("%.2f", skill), s.atLeast(p.fewestClaims, claims), plan,
			s.atMost(0.05, rateOf(trials, func(t pilotTrial) bool { return t.overconfident })),
			s.atMost(0.05, rateOf(trials, func(t pilotTrial) bool { return t.underconfident })),
		})
	}
	return rows, nil
}
