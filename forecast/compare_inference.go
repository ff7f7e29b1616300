package forecast

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/stats"
)

// A differenceTest is the evidence on the mean difference of two pooled losses.
type differenceTest struct {
	plainP, cosineP, p float64
	// margin is half the width of the interval, and df belongs to the test that decides.
	margin, df                         float64
	correlated, persistent, degenerate bool
	// settings are those of the tests that were run.
	settings []stats.DMOptions
}

// testDifference over time takes the more cautious of two tests. Using the
// cosine one only where correlation is visible would miss it in short samples,
// which is where the plain test does most harm.
func (c *Comparison) testDifference(first, second []float64) (differenceTest, error) {
	nan := math.NaN()
	t := differenceTest{plainP: nan, cosineP: nan, p: nan, margin: nan, df: nan}
	if len(first) < 2 {
		return t, nil
	}
	opts := stats.DMOptions{Horizon: c.Horizon, Confidence: 1 - c.Alpha}
	plain, err := stats.DieboldMariano(first, second, opts)
	t.degenerate = plain.Degenerate
	if err != nil || t.degenerate {
		return t, err
	}
	t.plainP, t.settings = plain.P, []stats.DMOptions{opts}
	if c.Design != DesignOverTime {
		t.p, t.margin, t.df = plain.P, (plain.High-plain.Low)/2, plain.DF
		return t, nil
	}
	t.correlated = slices.ContainsFunc(plain.Warnings, func(w Warning) bool { return w.Code == "serial_correlation" })
	span := memory(first, second, plain.MeanDifference, c.Horizon)
	t.persistent = !(2*span <= float64(len(first)))
	if t.persistent {
		return t, nil
	}
	opts.Horizon, opts.Variance = int(span), stats.VarianceCosine
	cosine, err := stats.DieboldMariano(first, second, opts)
	t.cosineP, t.p, t.df, t.degenerate = cosine.P, max(plain.P, cosine.P), cosine.DF, cosine.Degenerate
	t.margin, t.settings = max(plain.High-plain.Low, cosine.High-cosine.Low)/2, append(t.settings, opts)
	return t, err
}

// memory estimates over how many periods the differences stay correlated:
// h·max(1, 5ρ/(1−ρ)), with ρ their autocorrelation at lag h. As the horizon of
// the cosine test, it drops the cosines that are too fast to see the long-run
// variance of a persistent series.
func memory(first, second []float64, mean float64, horizon int) float64 {
	var scale, squares, products float64
	for t := range first {
		scale = max(scale, math.Abs(first[t]-second[t]-mean))
	}
	deviation := func(t int) float64 { return (first[t] - second[t] - mean) / scale }
	for t := range first {
		d := deviation(t)
		squares += d * d
		if t >= horizon {
			products += d * deviation(t-horizon)
		}
	}
	// A sample autocorrelation is too small by about (1 + 3ρ)/n.
	rho := products / squares
	rho = min(1, rho+(1+3*rho)/float64(len(first)))
	return float64(horizon) * max(1, 5*rho/(1-rho))
}

func (c *Comparison) testPairs(ctx context.Context, pooled [][]float64, workers int) error {
	var members [][2]int
	for i := range pooled {
		for j := i + 1; j < len(pooled); j++ {
			members = append(members, [2]int{i, j})
		}
	}
	tests, raw := make([]differenceTest, len(members)), make([]float64, len(members))
	err := parallel.For(ctx, len(members), workers, func(_, k int) (err error) {
		tests[k], err = c.testDifference(pooled[members[k][0]], pooled[members[k][1]])
		raw[k] = tests[k].p
		return err
	})
	if err != nil {
		return err
	}
	adjusted, err := stats.Holm(raw)
	if err != nil {
		return err
	}
	for k, t := range tests {
		first, second := c.Models[members[k][0]], c.Models[members[k][1]]
		difference := first.MeanLoss - second.MeanLoss
		if !c.Calibrated {
			t.margin = math.NaN()
		}
		c.Pairs = append(c.Pairs, PairTest{
			First: first.Name, Second: second.Name, Difference: difference, Low: difference - t.margin, High: difference + t.margin,
			PlainP: t.plainP, CosineP: t.cosineP, P: t.p, AdjustedP: adjusted[k], Significant: c.Calibrated && adjusted[k] < c.Alpha,
		})
	}
	c.warnAboutPairs(tests)
	return nil
}

func (c *Comparison) warnAboutPairs(tests []differenceTest) {
	warn := func(code, format string, applies func(differenceTest) bool) {
		var names []string
		for k, t := range tests {
			if applies(t) {
				names = append(names, c.Pairs[k].First+" against "+c.Pairs[k].Second)
			}
		}
		if len(names) > 0 {
			c.Warnings = append(c.Warnings, Warning{Code: code, Message: fmt.Sprintf(format, wording.Join(names, 5))})
		}
	}
	warn("serial_correlation", "the loss differences look serially correlated for %s, so the plain p-value may be too small there: the cosine test, and so the verdict, allows for that",
		func(t differenceTest) bool { return t.correlated && !t.persistent })
	warn("persistent", "the loss differences of %s are too persistent to test in a backtest of this length: forecast from more origins",
		func(t differenceTest) bool { return t.persistent })
	warn("degenerate", "the loss differences of %s do not vary, so there is no test: check whether the forecasts are the same",
		func(t differenceTest) bool { return t.degenerate })
	warn("low_power", "the test of %s has under 3 degrees of freedom and can find only a very large difference: forecast from more origins",
		func(t differenceTest) bool { return c.Calibrated && t.df < 3 && !(t.p < c.Alpha) })
}

func (c *Comparison) findConfidenceSet(ctx context.Context, pooled [][]float64, opts CompareOptions) error {
	for m := range c.Models {
		c.Models[m].SetP, c.Models[m].InSet = math.NaN(), true
	}
	if !c.Calibrated {
		return nil
	}
	// Fifty draws are expected beyond the critical value, within the bootstrap's limit.
	draws := int(min(max(50/c.Alpha, 1000), 100_000, 1e7/float64(len(pooled)))) - 1
	setOptions := stats.MCSOptions{Alpha: c.Alpha, Seed: c.Seed, Draws: draws, Workers: opts.Workers, Progress: opts.Progress}
	if c.Design == DesignAcrossSeries {
		setOptions.Scheme = stats.SchemeIndependent
	}
	set, err := stats.ModelConfidenceSet(ctx, pooled, setOptions)
	if err != nil {
		return err
	}
	beaten := make(map[string]bool)
	for _, pair := range c.Pairs {
		beaten[pair.Second] = beaten[pair.Second] || pair.Significant
	}
	for m := range c.Models {
		model := &c.Models[m]
		model.SetP, model.InSet = set.P[m], set.P[m] >= c.Alpha || !beaten[model.Name]
	}
	return nil
}

func (c *Comparison) measureSkill(pooled [][]float64, negativeLosses bool) error {
	b := slices.IndexFunc(c.Models, func(s Standing) bool { return s.Name == c.Baseline })
	reference := c.Models[b].MeanLoss
	if negativeLosses || reference == 0 {
		reference = math.NaN()
		c.Warnings = append(c.Warnings, Warning{Code: "no_skill",
			Message: "skill is a ratio, and is undefined when a loss is negative or the baseline's is zero: read the differences of the pairs"})
	}
	var unbounded []string
	for m := range c.Models {
		model := &c.Models[m]
		r := model.MeanLoss / reference
		model.Skill, model.SkillLow, model.SkillHigh = 1-r, math.NaN(), math.NaN()
		if m == b || !c.Calibrated || r == 0 || !isFinite(r) {
			continue
		}
		low, high, err := c.ratioBounds(pooled[m], scaled(pooled[b], r), model.MeanLoss)
		if err != nil {
			return err
		}
		model.SkillLow, model.SkillHigh = 1-r*high, 1-r*low
		if math.IsNaN(low) {
			unbounded = append(unbounded, model.Name)
		}
	}
	if len(unbounded) > 0 {
		c.Warnings = append(c.Warnings, Warning{Code: "unbounded_skill",
			Message: "the data give no interval for the skill of " + wording.Join(unbounded, 5) + ": it needs more units, or units of more even size"})
	}
	return nil
}

// ratioBounds returns the range of k for which the tests accept that first
// and k·second, which both have the given mean, have the same expectation.
// This is Fieller's method. The delta method is far too narrow when a few
// units hold most of the loss.
func (c *Comparison) ratioBounds(first, second []float64, mean float64) (low, high float64, err error) {
	test, err := c.testDifference(first, second)
	if err != nil || math.IsNaN(test.p) {
		return math.NaN(), math.NaN(), err
	}
	low, high = 1, 1
	for _, settings := range test.settings {
		// The squared margin is quadratic in k, so three values determine it.
		var squared [3]float64
		for k := range squared {
			result, err := stats.DieboldMariano(first, scaled(second, float64(k)), settings)
			if err != nil {
				return 0, 0, err
			}
			if margin := (result.High - result.Low) / 2 / mean; !result.Degenerate {
				squared[k] = margin * margin
			}
		}
		// With x = k − 1, the test accepts where x² ≤ squared[1] + slope·x + curve·x².
		slope, curve := (squared[2]-squared[0])/2, (squared[2]+squared[0])/2-squared[1]
		if curve >= 1 {
			return math.NaN(), math.NaN(), nil
		}
		root := math.Sqrt(slope*slope + 4*(1-curve)*squared[1])
		low, high = min(low, 1+(slope-root)/(2*(1-curve))), max(high, 1+(slope+root)/(2*(1-curve)))
	}
	return max(0, low), high, nil
}

func scaled(values []float64, factor float64) []float64 {
	return floats.ScaleTo(make([]float64, len(values)), factor, values)
}
