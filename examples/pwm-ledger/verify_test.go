package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/holdout/holdout/internal/testkit"
)

func readFile(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// grow adds two entries to a ledger with no roster.
func grow(t *testing.T, dir, participant string) {
	t.Helper()
	call(t, 0, "", `{"participant_id":"`+participant+`","forecast_time":"2099-01-01T00:00:00Z","horizon":"24h","task":"focus","question":"?",
		"answer_space":["a","b"],"probabilities":{"a":0.75,"b":0.25},"model":"m","evidence_tier":"L2","protocol_version":"PWM-0.1"}`, "seal --ledger "+dir)
}

func TestVerifyChecksEveryLedger(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, dir := range []string{"good", "other", "tampered"} {
		call(t, 0, "", "", "init --ledger "+dir)
		grow(t, dir, "P01")
		call(t, 0, "", "", "checkpoint --ledger "+dir+" --out published/"+dir+".txt")
	}
	if out := call(t, 0, "", "", "verify --ledger good --ledger other --ledger tampered --checkpoint published"); strings.Count(out, "checkpoints 1,") != 3 {
		t.Errorf("got %s", out)
	}
	call(t, 1, "tampered.txt has the key", "", "verify --ledger good --ledger other --checkpoint published")
	log := filepath.Join("tampered", "log.jsonl")
	writeFile(t, log, strings.Replace(readFile(t, log), "0.75", "0.95", 1))
	for _, args := range []string{"verify --ledger tampered --ledger good", "verify --ledger good --ledger tampered"} {
		if out := call(t, 1, log+":4", "", args); strings.Contains(out, "verifies") {
			t.Errorf("%s: %s", args, out)
		}
	}
}

func TestCheckpointKeepsTheEarlierOneAndOutlivesAFailedStamp(t *testing.T) {
	t.Chdir(t.TempDir())
	tsa, down := testkit.NewAuthority(t, time.Now), httptest.NewServer(http.NotFoundHandler())
	defer down.Close()
	writeFile(t, "tsa.pem", string(tsa.PEM))
	const publish = "checkpoint --ledger study --out published/day.txt --roots tsa.pem --tsa "
	call(t, 0, "", "", "init --ledger study")
	call(t, 1, "HTTP 404", "", publish+down.URL)
	first := readFile(t, "published/day.txt")
	call(t, 0, "", "", publish+tsa.URL)
	grow(t, "study", "P01")
	call(t, 1, "HTTP 404", "", publish+down.URL+" --tsa "+tsa.URL)
	if readFile(t, "published/day.1.txt") != first {
		t.Error("the first checkpoint was not kept")
	}
	call(t, 0, "checkpoints 2, stamped 2", "", "verify --ledger study --checkpoint published --roots tsa.pem")
	call(t, 0, "as --roots", "", "verify --ledger study --checkpoint published")
	call(t, 2, "--tsa needs --out", "", "checkpoint --ledger study --tsa "+tsa.URL)
}

func TestVerifyAResult(t *testing.T) {
	t.Chdir("../../testdata")
	const check = "verify --result v2/evidence/metrics.json --checkpoint "
	call(t, 0, "checkpoints 1, stamped 1", "", check+"v1/pwm/checkpoint.txt --checkpoint v2/evidence/checkpoint.tsr --roots v2/evidence/root.pem")
	call(t, 1, "which was not given", "", check+"v1/pwm/ledger/checkpoint")
	call(t, 1, "cannot be read as the metrics.json", "", "verify --result v1/pwm/checkpoint.txt")
}

func TestBackupAndRecover(t *testing.T) {
	t.Chdir(t.TempDir())
	call(t, 0, "", "", "init --ledger study")
	call(t, 0, "Backed up", "", "backup --ledger study --out copy")
	grow(t, "study", "P01")
	writeFile(t, "copy/log.jsonl", readFile(t, "study/log.jsonl"))
	call(t, 1, "use recover", "", "verify --ledger copy")
	call(t, 0, "entries recovered: 2", "", "recover --ledger copy --checkpoint study/checkpoint")
	call(t, 0, "forecasts 1,", "", "verify --ledger copy")
}
