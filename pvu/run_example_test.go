package pvu_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pvu"
)

// Raw opinions become a case folder. Real cases are then rehearsed until the
// run is registered. A rehearsal needs no git, and its archive can be verified too.
func ExampleRun() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "study")
	defer os.RemoveAll(dir)
	var opinions []casefmt.OpinionRow // or casefmt.ReadOpinions
	for week := range 100 {
		date, spread := time.Date(2024, 1, 1+7*week, 0, 0, 0, 0, time.UTC), 0.5+0.1*math.Sin(float64(week)/2)
		opinions = append(opinions, casefmt.OpinionRow{Date: date, Opinion: -spread, Weight: 1}, casefmt.OpinionRow{Date: date, Opinion: spread, Weight: 1})
	}

	series, err := pvu.PolarizationSeries(opinions)
	if err != nil {
		log.Fatal(err)
	}
	cases := []forecast.Case{{ID: "town", Series: series, Domain: "local_politics", Source: "weekly panel", License: "CC0"}}
	if err := casefmt.WriteCases(filepath.Join(dir, "cases"), cases); err != nil {
		log.Fatal(err)
	}

	opts := pvu.RunOptions{Out: filepath.Join(dir, "try"), Dir: dir}
	result, err := pvu.Run(ctx, cases, pvu.SyntheticModel(), pvu.DefaultConfig(), opts)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.RunKind, "on", result.Cases[0].NTotal, "of 100 points, level", result.Level)
	// Output: rehearsal on 70 of 100 points, level none
}

func ExampleVerify() {
	ctx := context.Background()
	archive, _ := os.MkdirTemp("", "archive")
	defer os.RemoveAll(archive)
	cases, _ := pvu.SyntheticCases(pvu.SyntheticOptions{Cases: 3})
	if _, err := pvu.Run(ctx, cases, pvu.SyntheticModel(), pvu.DefaultConfig(), pvu.RunOptions{Out: archive}); err != nil {
		log.Fatal(err)
	}

	cases[1].Values[100] += 0.01
	verification, err := pvu.Verify(ctx, cases, archive, pvu.VerifyOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(verification.OK(), verification.Differences[0])
	// Output: false case sample_case_002: its test part has changed
}

// This is run at the top of a git work tree whose folder "model" holds the model's code.
func ExampleRegister() {
	ctx, cfg, model := context.Background(), pvu.DefaultConfig(), pvu.SyntheticModel()
	cases, _, err := casefmt.ReadCases(ctx, "cases", casefmt.Options{})
	if err != nil {
		log.Fatal(err)
	}
	registration, err := pvu.Register(ctx, cases, model, cfg, pvu.RegisterOptions{Out: "registration.json", Sources: []string{"model"}})
	if err != nil {
		log.Fatal(err)
	}
	if registration.Attainable < pvu.Bronze {
		log.Fatal("not worth a test set: ", registration.Blockers)
	}

	for _, args := range [][]string{{"add", "registration.json", "model"}, {"commit", "--message", "Register the model"}} {
		if out, err := exec.Command("git", args...).CombinedOutput(); err != nil {
			log.Fatalf("%v: %s", err, out)
		}
	}

	result, err := pvu.Run(ctx, cases, model, cfg, pvu.RunOptions{Registration: "registration.json", Out: "reports/final"})
	if err != nil {
		log.Fatal(err)
	}
	log.Println("level:", result.Level, "leaks:", result.Leaks)
}

// ExampleRegister needs git, which an Example cannot skip without.
func TestExampleRegister(t *testing.T) {
	repo := testkit.NewRepo(t)
	repo.Isolate()
	repo.Write("model/model.go", "package model\n")
	cases := studyCases("ours", 10, 120)
	if err := casefmt.WriteCases("cases", cases); err != nil {
		t.Fatal(err)
	}
	ExampleRegister()
	v, err := pvu.Verify(t.Context(), cases, "reports/final", pvu.VerifyOptions{})
	if err != nil || !v.OK() || v.RunKind != pvu.RunRegistered || len(v.Leaks) > 0 {
		t.Errorf("%+v, %v", v, err)
	}
}
