package pwm_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pwm"
)

var (
	tickDir    = flag.String("tick.dir", "", "act as a tick of the client in this folder")
	tickTSA    = flag.String("tick.tsa", "", "the authority of that tick")
	tickKillAt = flag.Int("tick.kill", 0, "the step at which that tick is killed")
)

// A steppingContext takes a step whenever it is asked whether to go on, as before each read and write of a log.
type steppingContext struct {
	context.Context
	step func()
}

func (c steppingContext) Err() error {
	c.step()
	return c.Context.Err()
}

func clientOptions(dir, authority string) pwm.TickOptions {
	return pwm.TickOptions{Checkpoints: filepath.Join(dir, "published"), Authority: authority, Backup: filepath.Join(dir, "backup")}
}

// tickAsChild forecasts unlike its parent, so that a forecast that is sealed twice is refused.
func tickAsChild(t *testing.T, text string) {
	var steps atomic.Int64
	step := func() {
		if steps.Add(1) == int64(*tickKillAt) {
			self, _ := os.FindProcess(os.Getpid())
			self.Kill()
			time.Sleep(time.Minute)
		}
	}
	model := forecast.ChoiceFunc("a", func(forecast.ChoiceQuery) []float64 { step(); return []float64{0.9, 0.1} })
	l, err := pwm.OpenLedger(t.Context(), filepath.Join(*tickDir, "ledger"), pwm.LedgerOptions{Now: func() time.Time { return march(5, 8, 1) }})
	noLedgerError(t, err)
	_, err = l.Tick(steppingContext{context.Background(), step}, planOf(t, text, model), clientOptions(*tickDir, *tickTSA))
	noLedgerError(t, err)
}

func TestATickThatIsKilledAtAnyStepIsCompletedByTheNext(t *testing.T) {
	text := strings.NewReplacer("baselines:\n  - {name: b}\n", "", "ana, ben", "ana", "    own_answers", "#").Replace(tickPlan)
	if *tickDir != "" {
		tickAsChild(t, text)
		return
	}
	if runtime.GOOS == "windows" {
		t.Skip("a kill looks like a failure there")
	}
	authority := testkit.NewAuthority(t, func() time.Time { return march(5, 8, 2) })
	before := newClient(t, text, evenModel("a"))
	home := filepath.Dir(before.dir)
	before.opts = clientOptions(home, "")
	before.wantTick(march(3, 8, 1), 1, 0)
	stepsLeft := map[string]bool{}
	for step := 1; ; step++ {
		dir := t.TempDir()
		noLedgerError(t, os.CopyFS(dir, os.DirFS(home)))
		output, failure := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$",
			"-tick.dir="+dir, "-tick.tsa="+authority.URL, fmt.Sprint("-tick.kill=", step)).CombinedOutput()
		if failure == nil {
			break
		} else if !strings.Contains(failure.Error(), "killed") {
			t.Fatalf("step %d: %v\n%s", step, failure, output)
		}
		opts := clientOptions(dir, authority.URL)
		stamps, _ := filepath.Glob(filepath.Join(opts.Checkpoints, "*.tsr"))
		c := &client{&testLedger{t: t, dir: filepath.Join(dir, "ledger")}, before.plan, opts}
		var err error
		c.Ledger, err = pwm.OpenLedger(t.Context(), c.dir, c.options())
		noLedgerError(t, err)
		done, err := c.tickAt(march(5, 8, 3))
		noLedgerError(t, err)
		stepsLeft[fmt.Sprintf("seal %d, close %d, stamp %d", done.Sealed, done.Closed, 1-len(stamps))] = true
		backup, err := pwm.VerifyLedger(t.Context(), opts.Backup, pwm.VerifyOptions{Published: []string{opts.Checkpoints}, Roots: authority.Roots})
		if err != nil || backup.Forecasts != 2 || backup.Outcomes != 1 || backup.Stamped != 1 || c.unanchored() != nil {
			t.Fatalf("after a kill at step %d, the backup is %+v, %v", step, backup, err)
		}
	}
	if len(stepsLeft) != 4 {
		t.Errorf("the kills left only these steps: %v", stepsLeft)
	}
}
