package pwm_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pwm"
)

func ExampleEvaluate() {
	panel, err := pwm.SyntheticPanel(pwm.SyntheticOptions{})
	if err != nil {
		log.Fatal(err)
	}
	result, err := pwm.Evaluate(context.Background(), panel.Forecasts, panel.Outcomes, pwm.DefaultOptions())
	if err != nil {
		log.Fatal(err)
	}
	for _, system := range result.Systems {
		fmt.Printf("%s: %s, %+.2f bits against R2\n", system.SystemID, system.Verdict, system.Skill.R2.Bits)
	}
	// Output:
	// crowd (L0): fail, -0.24 bits against R2
	// personal (L2): pass, +0.37 bits against R2
}

func ExampleEvaluateFiles() {
	files := pwm.Files{
		Forecasts: []string{"../testdata/panel/forecasts.jsonl"},
		Outcomes:  []string{"../testdata/panel/outcomes.jsonl"},
	}
	result, err := pwm.EvaluateFiles(context.Background(), files, pwm.DefaultOptions())
	if err != nil {
		log.Fatal(err)
	}
	personal := result.Systems[1]
	fmt.Println(personal.Reason)
	fmt.Println(personal.Calibration.More.Days > 0)
	// Output:
	// It fails no gate, but is undecided on calibration.
	// true
}

// A Join takes records from any source, such as a database cursor, in any order.
func ExampleJoin() {
	panel, err := pwm.SyntheticPanel(pwm.SyntheticOptions{People: 6, Days: 20})
	if err != nil {
		log.Fatal(err)
	}
	var join pwm.Join
	for _, f := range panel.Forecasts {
		if err := join.AddForecast(f); err != nil {
			log.Fatal(err)
		}
	}
	for _, o := range panel.Outcomes[:200] {
		if err := join.AddOutcome(o); err != nil {
			log.Fatal(err)
		}
	}
	result, err := join.Evaluate(context.Background(), pwm.DefaultOptions())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Counts.Resolved, "resolved,", result.Counts.Pending, "pending")
	// Output: 200 resolved, 40 pending
}

// A scorer of your own is reported beside the protocol's scores, and decides nothing.
func ExampleOptions_scorers() {
	panel, err := pwm.SyntheticPanel(pwm.SyntheticOptions{People: 10, Days: 40})
	if err != nil {
		log.Fatal(err)
	}
	spherical := forecast.ScorerFunc("spherical", func(d forecast.Distribution, answer string) (float64, error) {
		q, _ := d.Probability(answer)
		return 1 - q/floats.Norm(d.Probabilities(), 2), nil
	})
	opts := pwm.DefaultOptions()
	opts.Scorers = append(opts.Scorers, spherical)
	result, err := pwm.Evaluate(context.Background(), panel.Forecasts, panel.Outcomes, opts)
	if err != nil {
		log.Fatal(err)
	}
	for _, system := range result.Systems {
		score := system.Scores[0]
		fmt.Printf("%s: %.2f, against %.2f for R1 and %.2f for R2\n", system.SystemID, score.Mean, score.R1, score.R2)
	}
	// Output:
	// crowd (L0): 0.52, against 0.52 for R1 and 0.42 for R2
	// personal (L2): 0.31, against 0.52 for R1 and 0.42 for R2
}

// A forecaster can stand as a further baseline, beside R1 and R2.
func ExampleOptions() {
	panel, err := pwm.SyntheticPanel(pwm.SyntheticOptions{People: 10, Days: 40})
	if err != nil {
		log.Fatal(err)
	}
	uniform := forecast.ChoiceFunc("uniform", func(q forecast.ChoiceQuery) []float64 {
		return slices.Repeat([]float64{1 / float64(len(q.Answers))}, len(q.Answers))
	})
	opts := pwm.DefaultOptions()
	opts.ExtraBaselines = []forecast.ChoiceForecaster{uniform}
	result, err := pwm.Evaluate(context.Background(), panel.Forecasts, panel.Outcomes, opts)
	if err != nil {
		log.Fatal(err)
	}
	added := result.Systems[1].Skill.Added[0]
	fmt.Printf("%s costs %.1f bits, and is beaten: %v\n", added.Baseline, added.BaselineLogScoreBits, added.Low > 0)
	// Output: uniform costs 2.0 bits, and is beaten: true
}

func ExampleResult_Tables() {
	panel, err := pwm.SyntheticPanel(pwm.SyntheticOptions{})
	if err != nil {
		log.Fatal(err)
	}
	result, err := pwm.Evaluate(context.Background(), panel.Forecasts, panel.Outcomes, pwm.DefaultOptions())
	if err != nil {
		log.Fatal(err)
	}
	for _, table := range result.Tables() {
		if table.Name == "systems" {
			models, _ := table.Column("model")
			verdicts, _ := table.Column("verdict")
			fmt.Println(models.Text, verdicts.Text)
		}
	}
	// Output:
	// [crowd personal] [fail pass]
}

// A model is one function. This one counts what the person did before, which
// gains much over R1, the population's prior, and little over R2, their routine.
func ExampleWalkForward() {
	ctx := context.Background()
	panel, err := pwm.SyntheticPanel(pwm.SyntheticOptions{})
	if err != nil {
		log.Fatal(err)
	}

	counter := forecast.ChoiceFunc("counter", func(q forecast.ChoiceQuery) []float64 {
		share := 1 / float64(len(q.Answers)+len(q.Past))
		p := slices.Repeat([]float64{share}, len(q.Answers))
		for _, past := range q.Past {
			p[slices.Index(q.Answers, past.Answer)] += share
		}
		return p
	})
	forecasts, err := pwm.WalkForward(ctx, panel.Timeline, counter, pwm.WalkOptions{Tier: "L1"})
	if err != nil {
		log.Fatal(err)
	}
	result, err := pwm.Evaluate(ctx, forecasts, panel.Outcomes, pwm.DefaultOptions())
	if err != nil {
		log.Fatal(err)
	}
	skill := result.Systems[0].Skill
	fmt.Printf("%.2f bits over R1, %.2f over R2: %s\n", skill.R1.Bits, skill.R2.Bits, result.Systems[0].Verdict)
	// Output: 0.26 bits over R1, 0.01 over R2: inconclusive
}

// A whole study on made-up data. A real one leaves the clock alone.
func ExampleEvaluateLedgers() {
	ctx, check := context.Background(), func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	dir, err := os.MkdirTemp("", "study")
	check(err)
	defer os.RemoveAll(dir)
	const people, days = 12, 60
	now := time.Date(2025, 3, 3, 8, 0, 0, 0, time.UTC)
	panel, err := pwm.SyntheticPanel(pwm.SyntheticOptions{People: people, Days: days, PerDay: 1, Start: now})
	check(err)
	var roster []string
	for _, question := range panel.Questions[:people] {
		roster = append(roster, question.ParticipantID)
	}
	forecastsOf := func(day int) []forecast.Forecast { return panel.Forecasts[2*people*day:][:2*people] }
	outcomesOf := func(day int) []forecast.Outcome { return panel.Outcomes[people*day:][:people] }

	study := pwm.Study{
		End:      now.AddDate(0, 0, days),
		Entrants: []pwm.SystemID{{Model: "personal", EvidenceTier: "L2"}},
		Roster:   roster,
	}
	ledger, err := pwm.CreateLedger(ctx, dir, study, pwm.LedgerOptions{Now: func() time.Time { return now }})
	check(err)
	var published [][]byte
	for day := range days {
		ack, err := ledger.Seal(ctx, forecastsOf(day))
		check(err)
		published = append(published, ack.Checkpoint)
		now = now.AddDate(0, 0, 1)
		_, err = ledger.Resolve(ctx, outcomesOf(day))
		check(err)
	}
	result, err := pwm.EvaluateLedgers(ctx, []string{dir}, pwm.EvaluateLedgersOptions{Checkpoints: published})
	check(err)

	for _, system := range result.Systems {
		fmt.Printf("%s: %s, claim %.1f\n", system.SystemID, system.Verdict, system.PersonalSkillBits)
	}
	// Output:
	// crowd (L0): fail, claim NaN
	// personal (L2): pass, claim 0.4
}

func ExampleVerifyLedger() {
	published, err := os.ReadFile("../testdata/v1/pwm/checkpoint.txt")
	if err != nil {
		log.Fatal(err)
	}
	status, err := pwm.VerifyLedger(context.Background(), "../testdata/v1/pwm/ledger", pwm.VerifyOptions{Checkpoints: [][]byte{published}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(status.Forecasts, "forecasts;", status.Erased, "person erased; final:", status.Final)
	// Output: 145 forecasts; 1 person erased; final: true
}

func ExampleVerifyReceipt() {
	receipt, err := os.ReadFile("../testdata/v1/pwm/receipt.json")
	if err != nil {
		log.Fatal(err)
	}
	sealed, err := pwm.VerifyReceipt(receipt, pwm.VerifyOptions{PublicKey: "df2e9f917466cb8ca47313d7944e6b5482f99cb8420dfeaebca1920b102dbf1b"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(sealed.Forecast.Ref(), "was sealed at", sealed.Time.Format(time.RFC3339))
	// Output: P002-2025-03-13T08:00:00-07:00-attention was sealed at 2025-03-13T15:00:00Z
}

func ExampleStudy_Obstacles() {
	start := time.Date(2025, 3, 3, 8, 0, 0, 0, time.UTC)
	pilot := pwm.Study{End: start.AddDate(0, 0, 30), Entrants: []pwm.SystemID{{Model: "mine", EvidenceTier: "L2"}}, Roster: []string{"a", "b", "c", "d", "e"}}
	for _, obstacle := range pilot.Obstacles(pwm.StudyPlan{Start: start, ForecastsPerDay: 1}) {
		fmt.Println(obstacle.Message)
	}
	// Output: the calibration gate needs at least 200 scored forecasts, and 5 people with 1 a day for 16 days after the warm-up give 80: add people, days or forecasts
}
