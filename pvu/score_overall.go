package pvu

import (
	"context"
	"math"
	"slices"

	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/stats"
)

// summarise fills in the figures across the units, each of which counts once.
func (s *scoring) summarise(ctx context.Context) error {
	r := s.result
	equal := slices.Repeat([]float64{1}, len(r.Units))
	r.Metrics = meanMetrics(r.Units, equal, func(u *UnitResult) Metrics { return u.Model })
	r.TurningPoints = meanSkill(r.Units, equal, func(u *UnitResult) *TurningPointSkill { return &u.TurningPoints })
	r.CommonestDirection = weightedMean(r.Units, equal, func(u *UnitResult) float64 { return u.CommonestDirection })
	r.BaselineMetrics, r.Overall = map[string]Metrics{}, map[string]Overall{}
	for _, name := range r.Baselines {
		r.BaselineMetrics[name] = meanMetrics(r.Units, equal, func(u *UnitResult) Metrics { return u.Baselines[name] })
		overall, err := s.overall(ctx, name)
		if err != nil {
			return err
		}
		r.Overall[name] = overall
	}
	r.Consistency = s.overallConsistency()
	return nil
}

func (s *scoring) overall(ctx context.Context, baseline string) (Overall, error) {
	r, settings := s.result, s.cfg.Statistics
	effect := effects(r.Metrics, r.BaselineMetrics[baseline])
	o := Overall{DeltaMAE: effect.DeltaMAE, DeltaRMSE: effect.DeltaRMSE, DirectionalLift: effect.DirectionalLift, RelativeDeltaMAE: math.NaN()}
	if mae := r.BaselineMetrics[baseline].MAE; mae > 0 {
		o.RelativeDeltaMAE = effect.DeltaMAE / mae
	}
	gains, deltas := make([]float64, len(r.Units)), make([]float64, len(r.Units))
	counts := map[TestVerdict]*int{Win: &o.Wins, Loss: &o.Losses, Tie: &o.Ties, Untestable: &o.Untestable}
	for u := range r.Units {
		test := r.Units[u].Tests[baseline]
		gains[u], deltas[u] = test.Gain, test.DeltaMAE
		*counts[test.Result]++
	}
	t, err := stats.TTest(gains, stats.TTestOptions{Confidence: min(1-settings.Alpha, 1-negligible)})
	if err != nil {
		return o, err
	}
	o.MeanGain, o.GainLow, o.GainHigh, o.Statistic, o.DF, o.P = t.Mean, t.Low, t.High, t.Statistic, t.DF, t.P
	o.WinsNeeded = winsNeeded(len(r.Units), settings.WinShare)
	o.Beaten = o.gains(settings.Alpha) && o.Wins >= o.WinsNeeded
	o.DeltaMAELow, o.DeltaMAEHigh, err = s.interval(ctx, deltas)
	return o, err
}

// gains reports whether the across-unit test favours the model.
func (o Overall) gains(alpha float64) bool { return o.MeanGain > 0 && o.P < alpha }

// winsNeeded is ⌈units × share⌉, and at least 1.
func winsNeeded(units int, share float64) int {
	return max(1, int(math.Ceil(float64(units)*share*(1-negligible))))
}

// interval is the bootstrap interval of a mean over units.
func (s *scoring) interval(ctx context.Context, deltas []float64) (low, high float64, err error) {
	draws := s.cfg.Statistics.BootstrapDraws
	if draws == 0 || len(deltas) < 2 {
		return math.NaN(), math.NaN(), nil
	}
	b, err := stats.BootstrapMean(ctx, deltas, stats.BootstrapOptions{Draws: draws, Seed: rng.Derive(s.cfg.Seed, "overall interval"), Workers: s.cfg.Workers})
	return b.Low, b.High, err
}

// overallConsistency averages each seed's MAEs as those of the evaluated seed are.
func (s *scoring) overallConsistency() *Consistency {
	cases := s.result.Cases
	first := cases[s.units[0].members[0]].Consistency
	if first == nil {
		return nil
	}
	maes := make([]float64, len(first.MAEs))
	for u, unit := range s.units {
		for _, i := range unit.members {
			weight := float64(cases[i].NTest) / float64(s.result.Units[u].NTest) / float64(len(s.units))
			for k, mae := range cases[i].Consistency.MAEs {
				maes[k] += weight * mae
			}
		}
	}
	return newConsistency(maes)
}

func meanMetrics[T any](items []T, weights []float64, of func(*T) Metrics) Metrics {
	if len(items) == 1 {
		return of(&items[0])
	}
	all := make([]Metrics, len(items))
	var m Metrics
	for i := range items {
		all[i] = of(&items[i])
		m.MAPESkipped, m.Clipped = m.MAPESkipped+all[i].MAPESkipped, m.Clipped+all[i].Clipped
	}
	m.MAE = weightedMean(all, weights, func(m *Metrics) float64 { return m.MAE })
	m.RMSE = weightedMean(all, weights, func(m *Metrics) float64 { return m.RMSE })
	m.MAPE = weightedMean(all, weights, func(m *Metrics) float64 { return m.MAPE })
	m.DirectionalAccuracy = weightedMean(all, weights, func(m *Metrics) float64 { return m.DirectionalAccuracy })
	return m
}

func meanSkill[T any](items []T, weights []float64, of func(*T) *TurningPointSkill) TurningPointSkill {
	skill := TurningPointSkill{
		Precision:       weightedMean(items, weights, func(x *T) float64 { return of(x).Precision }),
		Recall:          weightedMean(items, weights, func(x *T) float64 { return of(x).Recall }),
		F1:              weightedMean(items, weights, func(x *T) float64 { return of(x).F1 }),
		MeanTimingError: weightedMean(items, weights, func(x *T) float64 { return of(x).MeanTimingError }),
		NaiveF1:         weightedMean(items, weights, func(x *T) float64 { return of(x).NaiveF1 }),
		ChanceF1:        weightedMean(items, weights, func(x *T) float64 { return of(x).ChanceF1 }),
	}
	for i := range items {
		item := of(&items[i])
		skill.NTrue += item.NTrue
		skill.NPredicted += item.NPredicted
		skill.NMatched += item.NMatched
	}
	return skill
}
