package pwm

import (
	"encoding/json"
	"errors"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

func withScorers(opts Options, scorers ...choiceScorer) Options {
	opts.Scorers = scorers
	return opts
}

// On the first day R1 and R2 are uniform. The forecast, the outcome and the
// alphabet each put another answer first.
func TestAScorerSeesTheAnswersInTheOutcomesOrder(t *testing.T) {
	f, o := forecastOn(0, "ana", "m", 0.3, 0.2, 0.5), outcomeOn(0, "ana", "milk")
	f.Answers, o.Answers = []string{"milk", "coffee", "tea"}, []string{"tea", "milk", "coffee"}
	first := forecast.ScorerFunc("first", func(d forecast.Distribution, answer string) (float64, error) {
		if answer != "milk" || !slices.Equal(d.Answers(), o.Answers) {
			t.Errorf("the scorer got %q among %q", answer, d.Answers())
		}
		return d.Probabilities()[0], nil
	})
	scores := recordSet{[]forecast.Forecast{f}, []forecast.Outcome{o}}.evaluate(t, withScorers(noWarmUp(), first, forecast.Brier{})).Systems[0].Scores
	testkit.Close(t, "the first probability", scores[0].Mean, 0.5, 1e-12)
	testkit.Close(t, "Brier", scores[1].Mean, 0.25+0.49+0.04, 1e-12)
	testkit.Close(t, "Brier of R1", scores[1].R1, 6.0/9, 1e-12)
	testkit.Close(t, "Brier of R2", scores[1].R2, 6.0/9, 1e-12)
}

func TestTheLogScoreAsAScorerGivesTheSkillAndChangesNothing(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		records := syntheticRecords(t, SyntheticOptions{People: 4, Days: 5, StaggerDays: 2, PrivateLabels: rapid.Bool().Draw(t, "private"), Seed: rapid.Uint64().Draw(t, "seed")})
		records.forecasts = records.forecasts[:len(records.forecasts)-rapid.IntRange(0, 9).Draw(t, "skipped")]
		opts := noWarmUp()
		opts.WarmUpDays = 2
		plain, err := records.join(t).Evaluate(t.Context(), opts)
		if err != nil {
			t.Fatal(err)
		}
		result, err := records.join(t).Evaluate(t.Context(), withScorers(opts, forecast.LogScore{Floor: opts.Floor}))
		if err != nil {
			t.Fatal(err)
		}
		for i, s := range result.Systems {
			score, skill := s.Scores[0], s.Skill
			if !(math.Abs(score.R1-skill.R1.BaselineLogScoreBits)+math.Abs(score.R2-skill.R2.BaselineLogScoreBits)+math.Abs(score.R2-score.Mean-skill.R2.Bits) < 1e-12) {
				t.Fatalf("%+v, but %+v", score, skill)
			}
			result.Systems[i].Scores = nil
		}
		if want := metricsText(t, plain); metricsText(t, result) != want || strings.Contains(want, `"scores"`) {
			t.Fatal("a scorer changed the result, or none left a trace")
		}
	})
}

func TestScoresAreInEveryOutput(t *testing.T) {
	var records recordSet
	records.add(0, "ana", "tea", 0.875)
	records.add(0, "bo", "tea", 0)
	miss := forecast.ScorerFunc("<miss>", func(d forecast.Distribution, answer string) (float64, error) {
		q, _ := d.Probability(answer)
		return 2 - 2*q, nil
	})
	result := records.evaluate(t, withScorers(noWarmUp(), miss, forecast.LogScore{}))
	text, page := testkit.Written(t, result.WriteText), testkit.Written(t, result.WriteHTML)
	if !strings.Contains(strings.Join(strings.Fields(text), " "), "<miss> 1.125 1.000 1.000 2") || !strings.Contains(text, "∞") || !strings.Contains(page, "&lt;miss&gt;") {
		t.Errorf("the reports lack the scores:\n%s", text)
	}
	dir := t.TempDir()
	if err := result.WriteDir(dir); err != nil {
		t.Fatal(err)
	}
	if table, err := os.ReadFile(dir + "/tables/scores.csv"); !strings.HasPrefix(string(table), "model,evidence_tier,scorer,mean,r1,r2\nm,L1,<miss>,1.125,1,1\n") {
		t.Errorf("the table is %s, %v", table, err)
	}
	var read Result
	if err := json.Unmarshal([]byte(metricsText(t, result)), &read); err != nil || read.Systems[0].Scores[0] != (Score{"<miss>", 1.125, 1, 1}) {
		t.Errorf("read back %+v, %v", read.Systems, err)
	}
	if unscored := records.evaluate(t, withScorers(Options{}, miss)).Systems[0].Scores[0]; !math.IsNaN(unscored.Mean) {
		t.Errorf("within the warm-up the score is %+v", unscored)
	}
}

func TestAFaultyScorerIsNamed(t *testing.T) {
	var records recordSet
	records.add(0, "ana", "tea", 0.75)
	scorer := func(name string, loss func() (float64, error)) choiceScorer {
		return forecast.ScorerFunc(name, func(forecast.Distribution, string) (float64, error) { return loss() })
	}
	const place = `scorer "s" failed on the forecast of ana-2026-03-02T08:00:00Z-drink by m (L1): `
	for want, scorers := range map[string][]choiceScorer{
		place + "EOF":                     {scorer("s", func() (float64, error) { return 0, io.EOF })},
		place + "it panicked: oops":       {scorer("s", func() (float64, error) { panic("oops") })},
		place + "its loss is NaN":         {scorer("s", func() (float64, error) { return math.NaN(), nil })},
		"Scorers[1] is nil":               {forecast.Brier{}, nil},
		`Scorers[0] has the name ""`:      {scorer("", nil)},
		`Scorers[1] has the name "brier"`: {forecast.Brier{}, forecast.Brier{}},
		"Name method panicked":            {(*forecast.Brier)(nil)},
	} {
		_, err := records.join(t).Evaluate(t.Context(), withScorers(noWarmUp(), scorers...))
		if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, io.EOF) != strings.HasSuffix(want, "EOF") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
