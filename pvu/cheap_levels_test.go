package pvu_test

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/pvu"
)

// trendStudy has n noisy lines on one calendar. With mixed every other one falls, and else all rise.
func trendStudy(t *testing.T, n int, mixed bool, noise float64) *study {
	s, random := newStudy(t, n), rng.New(1)
	s.cfg.IndependenceStatement = "Separate towns."
	for i := range s.cases {
		c, slope := &s.cases[i], 0.004
		if mixed && i%2 == 1 {
			slope = -slope
		}
		c.Dates = s.cases[0].Dates
		for k := range c.Values {
			c.Values[k] = 0.5 + slope*float64(k-60) + noise*random.NormFloat64()
		}
	}
	return s
}

func lastValuePlus(step float64) forecast.SeriesForecaster {
	return forecast.SeriesFunc("plus", func(history []float64, steps int) (path []float64) {
		for k := range steps {
			path = append(path, history[len(history)-1]+step*float64(k+1))
		}
		return path
	})
}

func TestOneBetOnARiseEarnsNothing(t *testing.T) {
	t.Parallel()
	for step, missed := range map[float64][]string{1e-6: {"relative_delta_mae", "shared_bet"}, 0.004: {"shared_bet"}} {
		s := trendStudy(t, 10, false, 0.002)
		s.model = lastValuePlus(step)
		s.wantVerified(pvu.NoLevel, missed...)
	}
}

func TestACommonCauseRulesOutAClaim(t *testing.T) {
	t.Parallel()
	for horizon, want := range map[int]pvu.Level{0: pvu.NoLevel, 12: pvu.NoLevel, 3: pvu.Bronze} {
		s, random := trendStudy(t, 12, true, 0.001), rng.New(2)
		for k := range 120 {
			shock := 0.002 * random.NormFloat64()
			for _, c := range s.cases {
				c.Values[k] += shock
			}
		}
		s.model, s.cfg.WalkForward = baselines.Drift(), horizon
		if want > pvu.NoLevel {
			s.wantVerified(want)
		} else if r := s.wantVerified(pvu.NoLevel, "independent"); r.Independence.Findings[1].Kind != pvu.CorrelatedErrors {
			t.Errorf("h = %d: findings %+v", horizon, r.Independence.Findings)
		}
	}
}

func TestOneLuckyBetOnOpposedSeriesEarnsNothing(t *testing.T) {
	t.Parallel()
	s, random := trendStudy(t, 30, true, 0.002), rng.New(2)
	// After the origin one walk lifts the rising series and lowers the others. It ends up as the model bets.
	walk := make([]float64, 36)
	for k := 1; k < len(walk); k++ {
		walk[k] = walk[k-1] + 0.01*random.NormFloat64()
	}
	for i := range s.cases {
		c, side, own := &s.cases[i], float64(1-2*(i%2)), 0.0
		c.Dates = slices.Clone(c.Dates)
		for k, date := range c.Dates {
			c.Dates[k] = date.Add(time.Duration(i) * time.Minute) // no two cases share a date
		}
		for k := range walk {
			own += 0.01 * random.NormFloat64()
			c.Values[84+k] = c.Values[83] + own + side*(walk[k]+(0.13-walk[35])*float64(k)/35)
		}
	}
	s.model = baselines.Drift()
	wantText(t, s.wantVerified(pvu.NoLevel, "independent").Independence.Findings[1].Message, "signed by each forecast's direction")
}

// zigzag adds a fixed wiggle to the line from the first ten values to the last ten.
func zigzag(history []float64, steps int) (path []float64) {
	var first, last float64
	n := len(history)
	for k := range 10 {
		first += history[k] / 10
		last += history[n-1-k] / 10
	}
	slope := (last - first) / float64(n-10)
	for k := range steps {
		path = append(path, last+slope*(float64(k)+5.5)+0.015*math.Abs(float64((n+k)%6-3))-0.0225)
	}
	return path
}

func TestAFixedZigzagStopsAtBronze(t *testing.T) {
	t.Parallel()
	for _, horizon := range []int{0, 15} {
		s := trendStudy(t, 20, true, 0.005)
		// The series turn often, and each at another time, so no fixed wiggle fits them even by chance.
		for i, c := range s.cases {
			for k := range c.Values {
				c.Values[k] += 0.02 * math.Sin(2*math.Pi*(float64(k)/6+float64(i)/20))
			}
		}
		s.model, s.cfg.WalkForward = forecast.SeriesFunc("zigzag", zigzag), horizon
		s.wantVerified(pvu.Bronze, "real_turns")
	}
}

func TestWindowsOfOneSeriesEarnNothing(t *testing.T) {
	t.Parallel()
	source, _ := pvu.SyntheticCases(pvu.SyntheticOptions{Cases: 1, Length: 120 + 9*36})
	s := newStudy(t, 10)
	s.model = pvu.SyntheticModel()
	for i := range s.cases {
		s.cases[i].Values = source[0].Values[36*i:][:120]
	}
	r := s.wantVerified(pvu.NoLevel, "clean", "independent")
	if r.LevelByNumbers != pvu.Bronze || len(r.Independence.SuggestedClusters[0]) != 10 || len(r.Leaks[0].Cases) != 9 {
		t.Errorf("%v by the numbers, with %+v and %+v", r.LevelByNumbers, r.Independence, r.Leaks)
	}
}

func TestATestPartInATrainingPartLeaksWithinACluster(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 11)
	copy(s.cases[1].Values, s.cases[0].Values[50:])
	s.cases[0].ClusterID, s.cases[1].ClusterID = "both", "both"
	registration, err := s.tryRegister(pvu.RegisterOptions{})
	if err != nil || registration.Attainable != pvu.NoLevel {
		t.Fatalf("%+v, %v", registration, err)
	}
	wantText(t, registration.Warnings, "test_values_in_training", "ours-00")
	s.wantVerified(pvu.NoLevel, "clean")
}

func TestAnOlderArchiveIsJudgedByTodaysCriteria(t *testing.T) {
	t.Parallel()
	s := trendStudy(t, 10, false, 0.002)
	s.model = lastValuePlus(0.004)
	archive := s.final().Archive
	// A release without the criterion gave Bronze.
	s.forge("reports/run-1", "summary.json", func(text string) string {
		text = regexp.MustCompile(`,\s+\{\s+"level": "\w+",\s+"code": "shared_bet"[^}]+\}`).ReplaceAllString(text, "")
		return strings.ReplaceAll(text, `": "none",`, `": "bronze",`)
	})
	v := s.verify(archive)
	if !v.OK() || v.Level != pvu.NoLevel || v.Superseded != pvu.Bronze || len(v.Missed) != 1 || v.Missed[0].Code != "shared_bet" {
		t.Errorf("verified as %+v", v)
	}
	s.forge("reports/run-1", "summary.json", firstMatch(`"level": "bronze"`, `"level": "gold"`))
	wantDifference(t, s.verify(archive), "it is gold, though the archive says that it misses units")
	s.forge("reports/run-1", "summary.json", firstMatch(`"mean_gain": [^,]+`, `"mean_gain": 99`))
	wantDifference(t, s.verify(archive), "mean_gain: archived 99")
}
