// Command pilot runs the PWM pilot on a simulated clock and synthetic people: five
// clients, 30 days and four questions a day, then the score and an outsider's
// check. It imports only public packages, so it can be copied into another module.
package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pwm"
)

//go:embed study.yaml
var planFile []byte

var start = time.Date(2025, 1, 6, 0, 0, 0, 0, time.UTC)

func main() {
	out := flag.String("out", filepath.Join("reports", "pilot"), "make a new folder for the run below this `dir`")
	seed := flag.Uint64("seed", 0, "the seed `n` of the synthetic people")
	flag.CommandLine.SetOutput(os.Stdout)
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if err := run(context.Background(), os.Stdout, *out, *seed); err != nil {
		fmt.Fprintln(os.Stderr, "pilot:", err)
		os.Exit(1)
	}
}

// A pilot keeps its ledgers, published checkpoints, exports and result below dir.
type pilot struct {
	dir   string
	plan  *pwm.Plan
	world *pwm.Panel
}

func (p pilot) path(names ...string) string { return filepath.Join(p.dir, filepath.Join(names...)) }

func run(ctx context.Context, w io.Writer, out string, seed uint64) error {
	plan, err := pwm.DecodePlan(planFile, "study.yaml", informed, counter)
	if err != nil {
		return err
	}
	people := plan.Study().Roster
	// With this signal, a person's evidence says far more than their habits do.
	world, err := pwm.SyntheticPanel(pwm.SyntheticOptions{People: len(people), Days: 30, PerDay: 4, Start: start, Signal: 5, Seed: seed})
	if err != nil {
		return err
	}
	if err := os.MkdirAll(out, 0o777); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(out, "run-")
	if err != nil {
		return err
	}
	p := pilot{dir, plan, world}

	fmt.Fprintf(w, "Running %d clients for 30 simulated days, with four questions a day.\n", len(people))
	exports, failures := make([]string, len(people)), make([]error, len(people))
	var clients sync.WaitGroup
	for i, person := range people {
		exports[i] = p.path("exports", person)
		clients.Go(func() { failures[i] = p.runClient(ctx, person, exports[i]) })
	}
	clients.Wait()
	if err := errors.Join(failures...); err != nil {
		return err
	}
	if err := p.score(ctx, w, exports); err != nil {
		return err
	}
	if err := p.checkAsOutsider(w); err != nil {
		return err
	}
	fmt.Fprintln(w, "The people are synthetic: this shows how a pilot runs, and proves nothing about any model.")
	return nil
}

// runClient is one person's machine, from the first day to the export.
func (p pilot) runClient(ctx context.Context, person, export string) error {
	now := start
	opts := pwm.LedgerOptions{Holds: []string{person}, Now: func() time.Time { return now }}
	ledger, err := pwm.CreateLedger(ctx, p.path("ledgers", person), p.plan.Study(), opts)
	if err != nil {
		return err
	}
	tick := pwm.TickOptions{Evidence: p.world.Evidence, Checkpoints: p.path("published")}
	for _, outcome := range p.world.Outcomes {
		if outcome.ParticipantID != person {
			continue
		}
		now = outcome.ForecastTime
		if _, err := ledger.Tick(ctx, p.plan, tick); err != nil {
			return err
		}
		now = outcome.ResolutionTime // when a real person answers through Ledger.Ask
		if _, err := ledger.Resolve(ctx, []forecast.Outcome{outcome}); err != nil {
			return err
		}
	}
	_, err = ledger.Export(ctx, export)
	return err
}

// score has only the exports and the published checkpoints.
func (p pilot) score(ctx context.Context, w io.Writer, exports []string) error {
	result, err := pwm.EvaluateLedgers(ctx, exports, pwm.EvaluateLedgersOptions{Published: []string{p.path("published")}})
	if err != nil {
		return err
	}
	for _, system := range result.Systems {
		claim := "no claim"
		if system.Claims() {
			claim = fmt.Sprintf("Personal Skill of %.2f bits", system.PersonalSkillBits)
		}
		fmt.Fprintf(w, "  %s: %s, with %s\n", system.SystemID, system.Verdict, claim)
	}
	for _, a := range result.Study.Anchoring {
		fmt.Fprintf(w, "  %s: %d of %d scored forecasts are anchored by a checkpoint from before their outcome\n", a.SystemID, a.Covered, a.Scored)
	}
	fmt.Fprintln(w, "The report is", p.path("result", "report.html"))
	return result.WriteDir(p.path("result"))
}

// checkAsOutsider has only metrics.json and the published checkpoints.
func (p pilot) checkAsOutsider(w io.Writer) error {
	metrics, err := os.ReadFile(p.path("result", "metrics.json"))
	if err != nil {
		return err
	}
	var result pwm.Result
	if err := json.Unmarshal(metrics, &result); err != nil {
		return err
	}
	status, err := pwm.VerifyResult(&result, pwm.VerifyOptions{Published: []string{p.path("published")}})
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "An outsider finds that its %d ledgers grew from the %d published checkpoints.\n", status.Ledgers, status.Checkpoints)
	return nil
}
