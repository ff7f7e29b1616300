package pwm_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pwm"
)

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
	const people, days = 30, 60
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
