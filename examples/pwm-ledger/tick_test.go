package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/holdout/holdout/internal/testkit"
)

// dueNow returns a plan whose one question has just come due, with the given entrants.
func dueNow(days int, entrants string) string {
	now := time.Now().UTC()
	return fmt.Sprintf(`end: %s
zone: UTC
people: [P01, P02, P03, P04, P05]
questions: [{task: focus, text: "Kayak?", answers: [yes, no], at: [%q], horizon: 4h}]
entrants: [%s]
`, now.AddDate(0, 0, days).Format(time.DateOnly), now.Add(-time.Minute).Format(time.TimeOnly), entrants)
}

func TestInitTickAndStatus(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the models are shell scripts")
	}
	t.Chdir(t.TempDir())
	if err := os.Mkdir("lab", 0o700); err != nil {
		t.Fatal(err)
	}
	plan := dueNow(3, "{name: fine, tier: L1, command: sh model.sh}, {name: slow, tier: L1, command: sleep 60, timeout: 200ms}")
	writeFile(t, "lab/model.sh", `read request; echo '{"probabilities": {"yes": 0.75, "no": 0.25}}'`)
	writeFile(t, "lab/study.yaml", plan)
	writeFile(t, "bad.yaml", strings.Replace(plan, "4h", "soon", 1))
	writeFile(t, "changed.yaml", strings.Replace(plan, "4h", "5h", 1))

	call(t, 1, "bad.yaml:4: the horizon", "", "init --plan bad.yaml --ledger a")
	writeFile(t, "past.yaml", dueNow(-1, "{name: m, tier: L1, command: m}"))
	call(t, 1, "past.yaml:1: the end has passed", "", "init --plan past.yaml --ledger a")
	call(t, 2, "cannot be used together", "", "init --plan lab/study.yaml --ledger a --private")
	call(t, 2, "leave out --per-day", "", "init --plan lab/study.yaml --ledger a --per-day 3")
	if _, err := os.Stat("a"); err == nil {
		t.Error("a refused init made its folder")
	}
	call(t, 0, "to be sealed within 24m", "", "init --plan lab/study.yaml --ledger a --holds P02")
	call(t, 0, "5 people with 1 a day for 3 days", "", "init --plan lab/study.yaml --ledger a --history-days 14")
	call(t, 1, "in its schedule: undo the change", "", "tick --plan changed.yaml --ledger a")
	if out := call(t, 1, `"slow" gave no forecast`, "", "tick --plan lab/study.yaml --ledger a"); !strings.Contains(out, "forecasts sealed: 1,") {
		t.Error(out)
	}
	writeFile(t, "lab/study.yaml", strings.Replace(plan, "sleep 60", "./absent", 1))
	call(t, 1, "check the program's name", "", "tick --plan lab/study.yaml --ledger a")
	writeFile(t, "lab/study.yaml", strings.Replace(plan, "sleep 60, timeout: 200ms", "sh model.sh", 1))
	writeFile(t, "evidence.jsonl", `{"participant_id": "P02", "evidence_time": "2020-01-01T00:00:00Z", "evidence_tier": "L9"}`)
	call(t, 1, `evidence.jsonl:1: the tier "L9"`, "", "tick --plan lab/study.yaml --ledger a --evidence evidence.jsonl")
	call(t, 1, "absent.jsonl", "", "tick --plan lab/study.yaml --ledger a --evidence absent.jsonl")
	writeFile(t, "evidence.jsonl", "")
	authority := testkit.NewAuthority(t, time.Now)
	writeFile(t, "tsa.pem", string(authority.PEM))
	call(t, 0, "forecasts sealed: 1,", "", "tick --plan lab/study.yaml --ledger a --evidence evidence.jsonl --backup copy --roots tsa.pem --tsa "+authority.URL)
	call(t, 0, "stamped 1", "", "verify --ledger copy --checkpoint a-checkpoints --roots tsa.pem")
	call(t, 0, "\n\nInstances that no checkpoint anchors: 0", "", "status --ledger a")
	call(t, 0, `"missed":0`, "", "status --ledger a --json")
	call(t, 0, "questions missed so far: 0,", "", "tick --plan lab/study.yaml --ledger a")
	call(t, 0, `"unanchored":[]`, "", "status --ledger a --json")

	call(t, 0, "", "", "init --ledger b --participant P01")
	call(t, 1, "was not made from a plan", "", "tick --plan lab/study.yaml --ledger b")
	if err := os.RemoveAll("a-checkpoints"); err != nil {
		t.Fatal(err)
	}
	var state struct {
		Ledger     string
		Pending    []struct{ Ref, Question string }
		Unanchored []string
	}
	lines := strings.Split(call(t, 0, `"ledger":"b"`, "", "status --ledger a --ledger b --json"), "\n")
	err := json.Unmarshal([]byte(lines[0]), &state)
	if err != nil || len(lines) != 3 || len(state.Pending) != 1 || len(state.Unanchored) != 1 || state.Pending[0].Ref != state.Unanchored[0] {
		t.Errorf("%q, %v", lines, err)
	}
}

// The guide is run as it stands, but for a question that is due now, an end that is
// near, a server on loopback, and an outcome record in place of four hours' wait.
func TestTheGuidesCommandsRun(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil || testing.Short() || runtime.GOOS == "windows" {
		t.Skip("the guide takes seconds, and needs bash and python3")
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Messages []struct{ Content string } }
		json.NewDecoder(r.Body).Decode(&request)
		reply := `{"probabilities": {"work": 0.25, "home": 0.25, "rest": 0.25, "other": 0.25}}`
		if strings.Contains(fmt.Sprint(request), "Thesis due") {
			reply = `{"probabilities": {"thesis": 0.5, "kitchen": 0.25, "other": 0.25}}`
		}
		fmt.Fprintf(w, `{"choices": [{"finish_reason": "stop", "message": {"role": "assistant", "content": %q}}]}`, reply)
	}))
	defer server.Close()
	page, err := os.ReadFile("../../docs/pwm-study.md")
	if err != nil {
		t.Fatal(err)
	}
	var script string
	for _, block := range regexp.MustCompile("(?s)```(yaml|sh)\r?\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if block[1] == "yaml" {
			block[2] = "cat > study.yaml <<'END'\n" + block[2] + "END\n"
		}
		script += strings.ReplaceAll(block[2], "\r", "")
	}
	dir, asked := t.TempDir(), time.Now().UTC().Add(-time.Minute)
	for _, change := range [][2]string{
		{"reports", dir}, {"Europe/Berlin", "UTC"}, {"2027-03-01", asked.AddDate(0, 0, 3).Format(time.DateOnly)},
		{"2026-12-01", asked.AddDate(0, 0, -1).Format(time.DateOnly)}, {"http://localhost:8000", server.URL},
		{`"08:00", "12:00", "16:00", "20:00"`, asked.Format(`"15:04:05"`)},
		{"pwm-ledger status", `printf '{"participant_id": "P01", "forecast_ref": "P01-` + asked.Format(time.RFC3339) + `-attention",
			"task": "attention", "answer_space": ["thesis", "kitchen", "other"], "resolved": true, "outcome": "thesis",
			"resolution_time": "%s"}' $(date -u +%FT%TZ) | pwm-ledger resolve --ledger P01; pwm-ledger status`},
	} {
		if !strings.Contains(script, change[0]) {
			t.Fatalf("the guide has no %q", change[0])
		}
		script = strings.ReplaceAll(script, change[0], change[1])
	}
	cmd := exec.CommandContext(t.Context(), "bash", "-ec", script)
	cmd.Dir, cmd.Env = "../..", append(os.Environ(), "HOLDOUT_LLM_KEY=")
	out, err := cmd.CombinedOutput()
	for want, times := range map[string]int{"forecasts sealed: 3,": 5, "No question is due": 1, "outcomes entered: 1": 1, "participants erased: 1": 5} {
		if err != nil || strings.Count(string(out), want) != times {
			t.Fatalf("error %v, want %q %d times in\n%s", err, want, times, out)
		}
	}
	for person, kept := range map[string]bool{"P04/private.4": true, "P05/private.5": false} {
		if _, err := os.Stat(filepath.Join(dir, person+".json.d")); kept != (err == nil) {
			t.Errorf("the LLM's requests about %s: %v", person, err)
		}
	}
}
