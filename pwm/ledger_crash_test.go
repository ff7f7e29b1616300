package pwm_test

import (
	"bufio"
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pwm"
	"github.com/holdout/holdout/pwm/internal/sealedlog"
)

var (
	ledgerKills  = flag.Int("ledger.kills", 12, "how many ledger writers to kill")
	writerDir    = flag.String("ledger.writer.dir", "", "act as a writer of this ledger")
	writerName   = flag.String("ledger.writer.name", "", "the participant whom the writer forecasts")
	writerRounds = flag.Int("ledger.writer.rounds", 0, "how many batches the writer seals")
)

const writerBatchSize = 3

func writerBatch(name string, round int) (batch []forecast.Forecast) {
	for i := range writerBatchSize {
		batch = append(batch, dailyForecast(name, round*writerBatchSize+i))
	}
	return batch
}

func leaverOf(name string, round int) string { return fmt.Sprintf("leaver-%s-%d.", name, round) }

// writeAsChild is the body of a writer's process. It prints a line for each
// acknowledgement, and now and then enrols someone and erases them.
func writeAsChild(t *testing.T) {
	ledger, err := pwm.OpenLedger(t.Context(), *writerDir, pwm.LedgerOptions{Now: func() time.Time { return studyDay(-1) }})
	noLedgerError(t, err)
	fmt.Println("ready")
	for round := range *writerRounds {
		_, err := ledger.Seal(t.Context(), writerBatch(*writerName, round))
		noLedgerError(t, err)
		fmt.Println("sealed", round)
		if round%4 == 1 {
			_, err := ledger.Seal(t.Context(), writerBatch(leaverOf(*writerName, round), 0))
			noLedgerError(t, err)
			_, err = ledger.Erase(t.Context(), leaverOf(*writerName, round))
			noLedgerError(t, err)
			fmt.Println("erased", round)
		}
	}
}

type writerProcess struct {
	*exec.Cmd
	name   string
	output *bufio.Scanner
}

func startWriter(t *testing.T, l *testLedger, name string, rounds int) writerProcess {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$",
		"-ledger.writer.dir="+l.dir, "-ledger.writer.name="+name, fmt.Sprint("-ledger.writer.rounds=", rounds))
	stdout, err := cmd.StdoutPipe()
	noLedgerError(t, err)
	noLedgerError(t, cmd.Start())
	w := writerProcess{cmd, name, bufio.NewScanner(stdout)}
	if !w.output.Scan() || w.output.Text() != "ready" {
		t.Fatalf("the writer said %q", w.output.Text())
	}
	return w
}

// acknowledged waits for the writer to end, and returns what it was told is safe.
func (w writerProcess) acknowledged(t *testing.T) (sealed []forecast.Forecast, erased []string) {
	for w.output.Scan() {
		var round int
		if _, err := fmt.Sscanf(w.output.Text(), "sealed %d", &round); err == nil {
			sealed = append(sealed, writerBatch(w.name, round)...)
		} else if _, err := fmt.Sscanf(w.output.Text(), "erased %d", &round); err == nil {
			erased = append(erased, leaverOf(w.name, round))
		} else if strings.Contains(w.output.Text(), "_test.go") {
			t.Errorf("writer %s: %s", w.name, w.output.Text())
		}
	}
	w.Wait() // a kill is expected, and a failure was printed above
	return sealed, erased
}

func (l *testLedger) wantHolds(sealed []forecast.Forecast, erased []string) {
	l.t.Helper()
	for _, id := range erased {
		if l.mentions(id) {
			l.t.Fatalf("%s is still in a file after being erased", id)
		}
	}
	if ack := l.ok(l.seal(sealed...)); ack.Added > 0 {
		l.t.Fatalf("%d of %d acknowledged records were lost", ack.Added, len(sealed))
	}
}

func TestKilledWritersLoseNothing(t *testing.T) {
	if *writerDir != "" {
		writeAsChild(t)
		return
	}
	killWriters(t, pwm.Study{})
}

// A lost key would show as records that are sealed anew, or refused.
func TestKilledWritersOfAPrivateLedgerLoseNothing(t *testing.T) {
	if *writerDir != "" {
		writeAsChild(t)
		return
	}
	killWriters(t, pwm.Study{Private: true})
}

func killWriters(t *testing.T, study pwm.Study) {
	l := newTestLedger(t, study)
	random := rand.New(rand.NewPCG(1, 2))
	var all []forecast.Forecast
	interrupted := map[string]int{}
	for kill := range *ledgerKills {
		before := l.checkpoint()
		writer := startWriter(t, l, fmt.Sprint("w", kill), 10_000)
		time.Sleep(time.Duration(random.Int64N(int64(25 * time.Millisecond))))
		noLedgerError(t, writer.Process.Kill())
		sealed, erased := writer.acknowledged(t)
		all = append(all, sealed...)

		status := l.status(before)
		if status.Forecasts%writerBatchSize != 0 {
			t.Fatalf("kill %d left part of a batch: %d forecasts", kill, status.Forecasts)
		}
		interrupted[ledgerWarningCodes(status.Warnings)]++
		l.clone(t).wantHolds(sealed, erased) // the next writer is to meet what this one left
	}
	l.ok(l.seal(dailyForecast("last", 0)))
	l.wantHolds(all, nil)
	if status := l.status(); len(status.Warnings) > 0 {
		t.Errorf("after a clean write: %v", status.Warnings)
	}
	t.Logf("%d kills, %d acknowledged records; left behind: %v", *ledgerKills, len(all), interrupted)
}

func TestFourProcessesWriteAtOnce(t *testing.T) {
	if *writerDir != "" {
		writeAsChild(t)
		return
	}
	const rounds = 12
	l := newTestLedger(t, pwm.Study{})
	unlock := l.holdLock() // so that all four start writing together
	var writers []writerProcess
	for i := range 4 {
		writers = append(writers, startWriter(t, l, fmt.Sprint("w", i), rounds))
	}
	unlock()
	for _, writer := range writers {
		l.status() // a reader among the writers
		sealed, erased := writer.acknowledged(t)
		if len(sealed) != rounds*writerBatchSize {
			t.Errorf("%s sealed %d records", writer.name, len(sealed))
		}
		defer l.wantHolds(sealed, erased)
	}
	if status := l.status(); status.Forecasts != 4*rounds*writerBatchSize || status.Erased != rounds {
		t.Errorf("status = %+v", status)
	}
}

// holdLock keeps writers waiting, as a reader does.
func (l *testLedger) holdLock() (unlock func()) {
	unlock, err := sealedlog.New(l.dir).Lock(l.t.Context(), false)
	noLedgerError(l.t, err)
	return unlock
}

func TestOnlyOneOfRivalForecastsIsSealed(t *testing.T) {
	l := newTestLedger(t, pwm.Study{})
	other, err := pwm.OpenLedger(t.Context(), l.dir, l.options())
	noLedgerError(t, err)
	var acks [6]pwm.Ack
	var group sync.WaitGroup
	for i := range acks {
		group.Go(func() {
			rival := varied(dailyForecast("ana", 0), func(f *forecast.Forecast) { f.Question = fmt.Sprint(i) })
			acks[i], _ = []*pwm.Ledger{l.Ledger, other}[i%2].Seal(t.Context(), []forecast.Forecast{rival})
		})
	}
	group.Wait()
	added := 0
	for _, ack := range acks {
		added += ack.Added
	}
	if status := l.status(); added != 1 || status.Forecasts != 1 {
		t.Errorf("%d were acknowledged, and the ledger has %d", added, status.Forecasts)
	}
}

func TestTornLastWriteIsReportedAndDropped(t *testing.T) {
	l := newTestLedger(t, pwm.Study{})
	l.overwrite("log.jsonl", append(l.files()["log.jsonl"], `{"kind":"forecast","time":"20`...))
	if got := ledgerWarningCodes(l.status().Warnings); got != "ledger_torn" {
		t.Errorf("verify warns %q", got)
	}
	if got := ledgerWarningCodes(l.ok(l.seal(dailyForecast("ana", 0))).Warnings); got != "ledger_torn" {
		t.Errorf("seal warns %q", got)
	}
	if status := l.status(); status.Forecasts != 1 || len(status.Warnings) > 0 || !bytes.HasSuffix(l.files()["log.jsonl"], []byte("}\n")) {
		t.Errorf("status = %+v", status)
	}
}

func TestAFailedWriteIsNotRemembered(t *testing.T) {
	l := newTestLedger(t, pwm.Study{})
	blocker := l.dir + "/checkpoint.new"
	noLedgerError(t, os.Mkdir(blocker, 0o700))
	if _, err := l.seal(dailyForecast("ana", 0)); err == nil {
		t.Fatal("the write did not fail")
	}
	noLedgerError(t, os.RemoveAll(blocker))
	if ack := l.ok(l.seal(dailyForecast("ana", 0))); ack.Added != 1 || l.status().Forecasts != 1 {
		t.Errorf("the second try gave %+v", ack)
	}
}
