package pwm

import (
	"math"
	"slices"

	"github.com/holdout/holdout/pwm/internal/disclosure"
	"github.com/holdout/holdout/stats"
)

// calibration fills in the figures of the calibration gate.
func (p *panel) calibration(system *System, card *scorecard) error {
	nan := math.NaN()
	if len(card.scored) == 0 {
		system.Calibration = Calibration{Error: nan, Debiased: nan, Low: nan, High: nan}
		return nil
	}
	var tally stats.CalibrationTally
	for _, s := range card.scored {
		if err := tally.Add(int(p.rows[s.row].day), p.vector(card, s), int(p.resolved[s.row].Outcome)); err != nil {
			return err
		}
	}
	opts := stats.CalibrationOptions{MinRun: horizonDays(card.horizon), Confidence: 1 - p.opts.Alpha}
	spans := disclosure.Spans(p.binCohorts(card, len(opts.Joined)), p.opts.MinCellPeople)
	for b := range opts.Joined {
		opts.Joined[b] = !slices.ContainsFunc(spans, func(span disclosure.Span) bool { return span.From == b })
	}
	found, err := stats.BinnedCalibration(&tally, opts)
	if err != nil {
		return err
	}
	// The plain error holds the noise already, so the margin starts from the debiased one.
	high := found.Debiased + (found.High - found.Error)
	result := Calibration{Error: found.Error, Debiased: found.Debiased, Low: found.Low, High: high}
	withheld := len(spans) == 0 // all the bins together have too few people
	for _, bin := range found.Bins {
		if withheld {
			bin.Count, bin.MeanProbability, bin.Frequency, bin.Low, bin.High = 0, nan, nan, nan, nan
		}
		result.Bins = append(result.Bins, ReliabilityBin{From: bin.From, To: bin.To, Count: bin.Count, Withheld: withheld,
			MeanProbability: bin.MeanProbability, Frequency: bin.Frequency, Low: bin.Low, High: bin.High})
	}
	system.Calibration = result
	return nil
}

// binCohorts says who is in each bin of [stats.CalibrationTally].
func (p *panel) binCohorts(card *scorecard, bins int) []disclosure.Cohort {
	cohorts := make([]disclosure.Cohort, bins)
	for _, s := range card.scored {
		for _, q := range p.vector(card, s) {
			cohorts[min(bins-1, int(float64(bins)*q+1e-9))].Add(p.resolved[s.row].Person)
		}
	}
	return cohorts
}
