package repotest

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pvu"
	"github.com/holdout/holdout/pwm"
)

// A page is a report and what a reader must find in it.
type page struct {
	name     string
	evaluate func(*testing.T) result
	verdict  string
	charts   int
	shows    []string
}

func pages(hostile string) []page {
	long := strings.Repeat("W", 120)
	return []page{
		{"pvu-real", realCases, "does not reach Bronze", 1 + 40, nil},
		{"pvu-hostile", series(pvu.SyntheticOptions{Cases: 12, ClusterSize: 2}, "model"+hostile, func(cases []forecast.Case) {
			cases[0].ID, cases[0].ClusterID = "case"+hostile, "cluster"+hostile
			cases[0].Interventions[0].Label = "event" + hostile
			cases[2].ID, cases[2].ClusterID = long, ""
			cases[3].ID, cases[3].ClusterID = strings.Repeat("世論調査", 9), ""
		}), "model" + hostile, 1 + 12, []string{"case" + hostile, "cluster" + hostile, "event" + hostile, long}},
		{"pvu-one-constant-case", series(pvu.SyntheticOptions{Cases: 1}, "model", func(cases []forecast.Case) {
			cases[0].Values = slices.Repeat([]float64{0}, len(cases[0].Values))
		}), "proves nothing", 1 + 1, []string{"undefined"}},
		{"pvu-many-cases", series(pvu.SyntheticOptions{Cases: 210, Length: 60}, "model", func([]forecast.Case) {}), "proves nothing", 1 + 210, nil},

		{"compare-2", hub(2, "model"), "is better than", 5 + 2, nil},
		{"compare-23", hub(23, "model"+hostile), "beat the baseline", 6 + 23, []string{"model" + hostile}},
		{"compare-200", hub(200, long), "leads 200 models", 6 + 24, []string{long, "the first 60 of 200 models"}},
		{"compare-no-baseline", shops(3, hostile, forecast.CompareOptions{}), "model0", 4 + 3 + 3, []string{"shop0" + hostile}},
		{"compare-no-verdict", shops(2, long, forecast.CompareOptions{Baseline: "model1", Relative: true}), "model0", 1 + 3 + 3, nil},
		{"compare-alone", shops(1, "", forecast.CompareOptions{}), "model0", 3 + 3, []string{"The worst series for model0"}},

		{"pwm-real", realPanel, "personal-logit (L1) fail", 1 + 2*4, nil},
		{"pwm-hostile", panel(pwm.SyntheticOptions{People: 12, Days: 40}, func(p *pwm.Panel) {
			for i := range p.Forecasts {
				f := &p.Forecasts[i]
				f.Model, f.EvidenceTier, f.Task = f.Model+hostile, "tier"+hostile, "task"+hostile
			}
			for i := range p.Outcomes {
				p.Outcomes[i].Task = "task" + hostile
			}
		}), "personal" + hostile, 1 + 2*4, []string{"tier" + hostile, "task" + hostile}},
		{"pwm-one-person", panel(pwm.SyntheticOptions{People: 1, Days: 30}, func(*pwm.Panel) {}), "proves nothing", 1, []string{"not anonymous"}},
		{"pwm-nothing-scored", panel(pwm.SyntheticOptions{Days: 3}, func(*pwm.Panel) {}), "inconclusive", 0, []string{"no scored forecast"}},
	}
}

func series(opts pvu.SyntheticOptions, name string, edit func([]forecast.Case)) func(*testing.T) result {
	return func(t *testing.T) result {
		cases, err := pvu.SyntheticCases(opts)
		must(t, err)
		edit(cases)
		r, err := pvu.Evaluate(t.Context(), cases, forecast.Func(name, pvu.SyntheticModel().Predict), pvu.DefaultConfig())
		must(t, err)
		return r
	}
}

func panel(opts pwm.SyntheticOptions, edit func(*pwm.Panel)) func(*testing.T) result {
	return func(t *testing.T) result {
		p, err := pwm.SyntheticPanel(opts)
		must(t, err)
		edit(p)
		r, err := pwm.Evaluate(t.Context(), p.Forecasts, p.Outcomes, pwm.DefaultOptions())
		must(t, err)
		return r
	}
}

// hub compares quantile forecasts whose error grows with the model's number. The last is the baseline.
func hub(models int, name string) func(*testing.T) result {
	return func(t *testing.T) result {
		table, random := &forecast.Table{Kind: forecast.Quantiles, Levels: []float64{0.025, 0.25, 0.5, 0.75, 0.975}}, rng.New(1)
		baseline := ""
		for week := range 60 {
			for ahead := 1; ahead <= 2; ahead++ {
				origin := time.Date(2024, 1, 6+7*week, 0, 0, 0, 0, time.UTC)
				for m := range models {
					baseline = fmt.Sprint(name, m)
					x := 50 + (1+4*float64(m)/float64(models))*random.NormFloat64()
					must(t, table.Add(baseline, forecast.Target{Time: origin.AddDate(0, 0, 7*ahead), Origin: origin}, 50, x-4, x-1.3, x, x+1.3, x+4))
				}
			}
		}
		c, err := forecast.CompareTable(t.Context(), table, forecast.WeightedIntervalScore{Levels: table.Levels},
			forecast.CompareOptions{Baseline: baseline, Pairwise: true, By: []string{"horizon"}})
		must(t, err)
		return c
	}
}

// shops compares point forecasts of 70 series, whose error grows with the model's number.
func shops(models int, suffix string, opts forecast.CompareOptions) func(*testing.T) result {
	return func(t *testing.T) result {
		table, random := new(forecast.Table), rng.New(1)
		for shop := range 70 {
			for day := range 30 {
				origin := time.Date(2024, 1, 1+2*day, 0, 0, 0, 0, time.UTC)
				for ahead := 1; ahead <= 2; ahead++ {
					target := forecast.Target{Series: fmt.Sprint("shop", shop, suffix), Time: origin.AddDate(0, 0, ahead), Origin: origin}
					for m := range models {
						must(t, table.Add(fmt.Sprint("model", m), target, float64(day), float64(day)+float64(1+m)*random.NormFloat64()))
					}
				}
			}
		}
		opts.By = []string{"horizon", "series", "time"}
		c, err := forecast.CompareTable(t.Context(), table, forecast.AbsoluteError{}, opts)
		must(t, err)
		return c
	}
}

func realCases(t *testing.T) result {
	cases, _, err := casefmt.ReadCases(t.Context(), testkit.RealData(t, "polarization"), casefmt.Options{})
	must(t, err)
	r, err := pvu.Evaluate(t.Context(), cases, baselines.DampedTrend(), pvu.DefaultConfig())
	must(t, err)
	return r
}

func realPanel(t *testing.T) result {
	r, err := pwm.EvaluateFiles(t.Context(), pwm.Files{
		Forecasts: []string{testkit.RealData(t, "time-use", "forecasts.jsonl")},
		Outcomes:  []string{testkit.RealData(t, "time-use", "outcomes.jsonl")},
	}, pwm.DefaultOptions())
	must(t, err)
	return r
}
