package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/holdout/holdout/examples/internal/cli"
)

// call runs the program, and expects an exit code and some text in what it prints.
func call(t *testing.T, code int, text, stdin, args string) string {
	t.Helper()
	out := cli.Capture(t.Context(), run, stdin, strings.Fields(args)...)
	if out.Code != code || !strings.Contains(out.Stdout+out.Stderr, text) {
		t.Errorf("%s: got %+v, want code %d and %q", args, out, code, text)
	}
	return out.Stdout
}

func writeFile(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestEveryCommandInTurn(t *testing.T) {
	t.Chdir(t.TempDir())
	at := time.Now().Add(-time.Minute).UTC().Format(time.RFC3339)
	ref := "P01-" + at + "-focus"
	forecast := fmt.Sprintf(`{"participant_id":"P01","forecast_time":%q,"horizon":"24h","task":"focus","question":"?",
		"answer_space":["a","b"],"probabilities":{"a":0.75,"b":0.25},"model":"llama:8b","evidence_tier":"L2","protocol_version":"PWM-0.1"}`, at)
	writeFile(t, "people.txt", "\ufeffparticipant_id\r\nP01\r\n\"P02\"\r\n\r\n")
	writeFile(t, "forecast.json", forecast)

	call(t, 0, "needs at least 4 people, and the roster has 3", "", "init --ledger study --end 2099-01-01 --entrant llama:8b:L2 --roster people.txt --participant P03")
	call(t, 1, "nothing was added: split the file", "", "seal --ledger study forecast.json --max-memory-bytes 1000")
	call(t, 0, "forecasts sealed: 1\n", "", "seal --ledger study forecast.json")
	call(t, 0, "0 (and 1 already", forecast, "seal --ledger study")
	call(t, 1, "standard input:1 ("+ref+"): llama:8b (L2) sealed a different", strings.ReplaceAll(forecast, "0.25", "0.26"), "seal --ledger study")
	call(t, 0, "", "", "checkpoint --ledger study --out monday.txt")
	call(t, 0, "", "", "checkpoint --ledger study --out new/folder/monday.txt")
	writeFile(t, "receipt.json", call(t, 0, "holdout-pwm-receipt", "", "receipt --ledger study --checkpoint monday.txt --ref "+ref))

	outcome := fmt.Sprintf(`{"participant_id":"P01","forecast_ref":%q,"task":"focus","resolution_time":%q,"resolved":true,"outcome":"a",
		"answer_space":["a","b"],"protocol_version":"PWM-0.1"}`, ref, time.Now().Format(time.RFC3339Nano))
	corrected := strings.Replace(outcome, `"outcome":"a"`, `"outcome":"b"`, 1)
	call(t, 0, "outcomes entered: 1", outcome, "resolve --ledger study -")
	call(t, 1, "use amend", corrected, "resolve --ledger study")
	call(t, 0, "outcomes amended: 1", corrected, "amend --ledger study --reason typo")
	call(t, 0, "instances voided: 1", "", "amend --ledger study --reason unwell --void "+ref)
	call(t, 0, "amended 1, voided 1, people erased 0", "", "verify --ledger study")
	call(t, 0, "participants erased: 1", "", "erase --ledger study --participant P01")
	call(t, 0, "people erased 1", "", "verify --ledger study --checkpoint monday.txt")
	call(t, 1, "the signing key is", "", "verify --ledger study --key 00")
	call(t, 2, "outside the ledger's folder", "", "checkpoint --ledger study --out study/log.jsonl")

	if err := os.RemoveAll("study"); err != nil {
		t.Fatal(err)
	}
	call(t, 0, `"probabilities":{"a":0.75,"b":0.25}`, "", "verify --receipt receipt.json --checkpoint monday.txt")
	call(t, 1, "is not a ledger", "", "verify --ledger study")
}

func TestEveryRosterFileCounts(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "north.txt", "P01\nP02\n")
	writeFile(t, "south.txt", "P03\n")
	call(t, 0, "roster:     3", "", "init --ledger study --roster north.txt --roster south.txt")
}

// The instants are those of Python's zoneinfo, with fold=0. Santiago and Beirut skip that midnight, and Havana has it twice.
func TestAFlagAndAPlanEndAtTheSameInstant(t *testing.T) {
	for _, c := range []struct{ zone, date, want string }{
		{"America/Santiago", "2036-09-07", "2036-09-07T04:00:00Z"},
		{"Asia/Beirut", "2036-03-30", "2036-03-29T22:00:00Z"},
		{"America/Havana", "2036-11-02", "2036-11-02T04:00:00Z"},
		{"+05:30", "2036-11-02", "2036-11-01T18:30:00Z"},
	} {
		t.Chdir(t.TempDir())
		writeFile(t, "study.yaml", fmt.Sprintf("end: %s\nzone: %q\npeople: [a]\nentrants: [{name: m, tier: L1, command: m}]\n"+
			"questions: [{task: t, text: q, answers: [a, b], at: ['08:00'], horizon: 4h}]", c.date, c.zone))
		call(t, 0, c.want, "", "init --ledger a --plan study.yaml")
		call(t, 0, c.want, "", "init --ledger b --end "+c.date+" --zone "+c.zone)
	}
}

func TestABaselineIsFrozenAndCopied(t *testing.T) {
	t.Chdir(t.TempDir())
	call(t, 0, "baseline:   calendar", "", "init --ledger a --entrant mine:L2 --baseline calendar")
	call(t, 0, "baseline:   calendar", "", "init --ledger b --like a")
	call(t, 1, "differs in its baselines", "", "init --ledger a --entrant mine:L2")
}

func TestUsage(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "table.csv", "id,name\n")
	for _, command := range commands {
		call(t, 0, command.Summary, "", "--help")
		call(t, 0, command.Example, "", command.Name+" --help")
		call(t, 2, "--ledger", "", command.Name)
	}
	call(t, 2, "must be one of init, tick", "", "")
	call(t, 2, "must be one of init, tick", "", "--ledger study verify")
	call(t, 2, "such as mine:L2", "", "init --ledger study --entrant mine")
	call(t, 2, "is not a date", "", "init --ledger study --end 1/10/2099")
	call(t, 1, "table.csv:1", "", "init --ledger study --roster table.csv")
}

func TestEraseActsOnEveryLedgerAndParticipant(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "people.txt", "P01\nP02\nP03\nP04\n")
	call(t, 0, "after one withdrawal no system can pass", "", "init --ledger a --roster people.txt")
	call(t, 0, "roster:     4", "", "init --ledger b --like a")
	call(t, 0, "no system can pass it now", "", "erase --ledger a --ledger b --participant P01 --participant P02")
	call(t, 1, "absent is not a ledger", "", "erase --ledger a --ledger absent --ledger b --participant P03")
	for _, dir := range []string{"a", "b"} {
		call(t, 0, "people erased 3", "", "verify --ledger "+dir)
	}
}

func TestAPrivateClient(t *testing.T) {
	t.Chdir(t.TempDir())
	call(t, 1, "is not private", "", "init --ledger a --public-label other")
	call(t, 0, "primary:    focus", "", "init --ledger a --participant P01 --participant P02 --private --public-label other --primary-task focus")
	call(t, 2, "not defined: --method", "", "init --ledger c --method 1")
	call(t, 2, "--end and --like cannot be used together", "", "init --ledger b --like a --end 2099-01-01")
	call(t, 1, `--holds names "P03"`, "", "init --ledger b --like a --holds P03")
	call(t, 0, "private:    true", "", "init --ledger b --like a --holds P02")
	forecast := fmt.Sprintf(`{"participant_id":"P01","forecast_time":%q,"horizon":"24h","task":"focus","question":"Kayak?",
		"answer_space":["kayak","other"],"probabilities":{"kayak":0.75,"other":0.25},"model":"m","evidence_tier":"L2","protocol_version":"PWM-0.1"}`, time.Now().Format(time.RFC3339))
	call(t, 1, "bound to other participants", forecast, "seal --ledger b")
	call(t, 0, "forecasts sealed: 1", forecast, "seal --ledger a")
	call(t, 0, "Kayak?", "", "status --ledger b --ledger a")
	call(t, 0, "1 forecast and 0 outcomes", "", "export --ledger a --out handed")
	call(t, 0, "forecasts 1", "", "verify --ledger handed")
	if log, err := os.ReadFile("handed/log.jsonl"); err != nil || strings.Contains(string(log), "ayak") {
		t.Errorf("%v: %s", err, log)
	}
}

func TestInitGivesTheChanceOfAClaim(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "people.txt", "P01\nP02\nP03\nP04\n") // about the smallest study that has a chance
	args := "init --ledger a --roster people.txt --entrant m:L2 --per-day 3.4 --end " + time.Now().AddDate(0, 0, 15).Format(time.RFC3339)
	call(t, 0, "end it 13 days later, or enter history", "", args)
	if testing.Short() {
		t.Skip("the planner takes seconds")
	}
	if out := call(t, 0, "bits", "", args+" --history-days 14"); !strings.Contains(out, "%") || strings.Contains(out, "can be passed") {
		t.Error(out)
	}
}
