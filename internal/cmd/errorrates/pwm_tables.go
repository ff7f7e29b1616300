package main

import (
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/pwm"
)

// pwmTrials returns, for each system, its evaluation in every trial. The
// people stay the same throughout a cell, since the interval is about them.
func (s *study) pwmTrials(ctx context.Context, cell string, world panelWorld, systems ...system) ([][]pwm.System, error) {
	people := world.drawPeople(rng.New(rng.Derive(s.seed, "people")))
	trials, err := repeat(ctx, s, cell, func(seed uint64) ([]pwm.System, error) {
		random := rng.New(seed)
		panel, err := world.drawPanel(ctx, random, people)
		results := make([]pwm.System, len(systems))
		for i := 0; i < len(systems) && err == nil; i++ {
			results[i], err = panel.evaluate(ctx, random, systems[i])
		}
		return results, err
	})
	if err != nil {
		return nil, err
	}
	bySystem := make([][]pwm.System, len(systems))
	for _, trial := range trials {
		for i, result := range trial {
			bySystem[i] = append(bySystem[i], result)
		}
	}
	return bySystem, nil
}

func passed(s pwm.System) bool             { return s.Verdict == pwm.Pass }
func passedSkill(s pwm.System) bool        { return s.Skill.Verdict == pwm.Pass }
func failedCalibration(s pwm.System) bool  { return s.Calibration.Verdict == pwm.Fail }
func warnedOfSharedPart(s pwm.System) bool { return hasWarning(s.Warnings, "shared_skill") }
func warnedUnmeasured(s pwm.System) bool   { return hasWarning(s.Warnings, "shared_skill_unmeasured") }

func meanSkill(trials []pwm.System) float64 {
	var sum float64
	for _, trial := range trials {
		sum += trial.Skill.R2.Bits
	}
	return sum / float64(len(trials))
}

// coverage takes the true skill to be the mean over the other trials. An end that is NaN is unbounded.
func coverage(trials []pwm.System) rate {
	mean, n := meanSkill(trials), float64(len(trials))
	return rateOf(trials, func(s pwm.System) bool {
		gain := s.Skill.R2
		truth := (n*mean - gain.Bits) / (n - 1)
		return (math.IsNaN(gain.Low) || gain.Low <= truth) && (math.IsNaN(gain.High) || truth <= gain.High)
	})
}

// eachPanel adds a row for each layout of the panel and each kind of day.
func (s *study) eachPanel(ctx context.Context, header []string, systems []system, describe func(panelWorld, [][]pwm.System) []string) (table, error) {
	rows := table{append([]string{"Panel", "Days"}, header...)}
	for _, layout := range []string{"balanced", "staggered", "private labels"} {
		for _, days := range []string{"independent", "persistent"} {
			world := panelWorld{people: 20, days: 74, perDay: 1, shock: 0.7, staggered: layout == "staggered", privateLabels: layout == "private labels"}
			if days == "persistent" {
				world.persistence = 0.7
			}
			trials, err := s.pwmTrials(ctx, layout+", "+days, world, systems...)
			if err != nil {
				return nil, err
			}
			rows = append(rows, append([]string{layout, days}, describe(world, trials)...))
		}
	}
	return rows, nil
}

func (s *study) pwmNull(ctx context.Context) (table, error) {
	header := []string{"Pass: copy of R1", "Pass: noisy R2", "Pass: crowd + shock", "Oracle fails calibration", "Oracle's interval covers"}
	return s.eachPanel(ctx, header, []system{copyOfR1, noisyR2, crowdWithShock, oracle}, func(world panelWorld, trials [][]pwm.System) (row []string) {
		for _, skillless := range trials[:3] {
			row = append(row, s.atMost(0.05, rateOf(skillless, passed)))
		}
		leastCoverage := 0.93
		if world.persistence > 0 {
			leastCoverage = 0.90
		}
		return append(row, s.atMost(0.05, rateOf(trials[3], failedCalibration)), s.atLeast(leastCoverage, coverage(trials[3])))
	})
}

func (s *study) pwmLimits(ctx context.Context) (table, error) {
	header := []string{"Pass: R2 + shock", "Warned: shared part", "Warned: not measurable", "Pass and no warning", "Pass: plain frequency", "Its gain, bits"}
	return s.eachPanel(ctx, header, []system{r2WithShock, plainFrequency}, func(_ panelWorld, trials [][]pwm.System) []string {
		shocked, counted := trials[0], trials[1]
		unwarned := func(s pwm.System) bool { return passed(s) && !warnedOfSharedPart(s) && !warnedUnmeasured(s) }
		return []string{
			rateOf(shocked, passed).String(), rateOf(shocked, warnedOfSharedPart).String(), rateOf(shocked, warnedUnmeasured).String(),
			rateOf(shocked, unwarned).String(), rateOf(counted, passed).String(), fmt.Sprintf("%.3f", meanSkill(counted)),
		}
	})
}

func (s *study) pwmPower(ctx context.Context) (table, error) {
	systems := []system{tipped(0.10), tipped(0.16), tipped(0.23)}
	rows := table{{"People", "Days"}}
	pooled := make([][]pwm.System, len(systems))
	for _, people := range []int{5, 20, 50} {
		for _, days := range []int{30, 60, 120} {
			row := []string{strconv.Itoa(people), strconv.Itoa(days)}
			trials, err := s.pwmTrials(ctx, fmt.Sprint("power", row), panelWorld{people: people, days: days, perDay: 1}, systems...)
			if err != nil {
				return nil, err
			}
			for i, results := range trials {
				row = append(row, rateOf(results, passedSkill).String(), rateOf(results, passed).String())
				pooled[i] = append(pooled[i], results...)
			}
			rows = append(rows, row)
		}
	}
	for _, results := range pooled {
		gain := meanSkill(results)
		rows[0] = append(rows[0], fmt.Sprintf("%.2f bits: skill gate", gain), fmt.Sprintf("%.2f bits: verdict", gain))
	}
	return rows, nil
}
