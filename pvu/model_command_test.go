package pvu

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/subprocess"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pvu/internal/gitrepo"
)

// childCommand runs this test binary as a model, in TestActAsModel.
func childCommand(t *testing.T, opts CommandOptions, args ...string) forecast.SeriesForecaster {
	t.Helper()
	t.Setenv("GORACE", "atexit_sleep_ms=0")
	model, err := Command(fmt.Sprintf("'%s' -test.run=^TestActAsModel$ '%s'", os.Args[0], strings.Join(args, "' '")), opts)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

// TestActAsModel takes a behaviour and a folder in which to leave its requests under its pid.
func TestActAsModel(t *testing.T) {
	if flag.NArg() != 2 {
		t.Skip("runs only as a child of the command tests")
	}
	behaviour, record := flag.Arg(0), filepath.Join(flag.Arg(1), strconv.Itoa(os.Getpid()))
	requests := bufio.NewScanner(os.Stdin)
	for answered := 0; requests.Scan(); answered++ {
		var query struct{ Targets []string }
		if json.Unmarshal(requests.Bytes(), &query) != nil || os.WriteFile(record, requests.Bytes(), 0o600) != nil {
			os.Exit(1)
		}
		fmt.Fprintln(os.Stderr, "last words")
		switch behaviour {
		case "count":
			values, _ := json.Marshal(slices.Repeat([]float64{float64(answered) / 8}, len(query.Targets)))
			fmt.Printf("{\"forecast\": %s}\n", values)
		case "hang":
			time.Sleep(time.Hour)
		case "crash":
			os.Exit(3)
		default:
			fmt.Println(behaviour)
		}
	}
	os.Exit(0)
}

func TestACommandGetsAFreshProcessForEachCase(t *testing.T) {
	dir := t.TempDir()
	cases := []forecast.Case{dailyCase("a", 1, make([]float64, 10)...), dailyCase("b", 1, make([]float64, 10)...)}
	r := mustEvaluate(t, cases, childCommand(t, CommandOptions{Stochastic: true, Concurrent: true}, "count", dir), walking(1))
	for _, c := range r.Cases {
		if !cmp.Equal(c.Forecast, []float64{0, 0.125, 0.25}) || len(c.Consistency.MAEs) != 5 {
			t.Errorf("%s: forecasts %v, consistency %+v", c.ID, c.Forecast, c.Consistency)
		}
	}
	if n := endedProcesses(t, dir); n != 10 {
		t.Errorf("%d processes for two cases and five seeds", n)
	}
}

// endedProcesses counts the children that left a record in dir, and checks that none is left.
func endedProcesses(t *testing.T, dir string) int {
	t.Helper()
	records, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, record := range records {
		if _, err := os.Stat("/proc/" + record.Name()); runtime.GOOS == "linux" && err == nil {
			t.Errorf("process %s is still there", record.Name())
		}
	}
	return len(records)
}

func TestACommandSeesOnlyThePast(t *testing.T) {
	dir := t.TempDir()
	c := dailyCase("a", 1, .1, .2, .3, .4, .91, .92, .93)
	c.Domain, c.Note = "polls", "It ends badly."
	c.Columns = []forecast.Column{{Name: "volume", Values: []float64{1, math.NaN(), 3, 4, 5, 6, 7}}}
	c.Interventions = []forecast.Intervention{{Date: c.Dates[3], Label: "vote", Source: "gazette"}, {Date: c.Dates[4], Label: "riot"}}
	mustEvaluate(t, []forecast.Case{c}, childCommand(t, CommandOptions{}, "count", dir))
	records, _ := filepath.Glob(filepath.Join(dir, "*"))
	request, _ := os.ReadFile(records[0])
	want := `{"format_version":1,"case_id":"a","domain":"polls","dates":["2000-01-01","2000-01-02","2000-01-03","2000-01-04"],` +
		`"values":[0.1,0.2,0.3,0.4],"columns":{"volume":[1,null,3,4]},"interventions":[{"date":"2000-01-04","label":"vote","source":"gazette"}],` +
		`"targets":["2000-01-05","2000-01-06","2000-01-07"],`
	got, seed, _ := strings.Cut(strings.TrimSuffix(string(request), "}"), `"seed":`)
	if _, err := strconv.ParseUint(seed, 10, 31); got != want || err != nil {
		t.Errorf("the request is\n%s\nwant\n%s", request, want)
	}
}

func TestAFailingCommandIsExplainedAndLeavesNoProcess(t *testing.T) {
	cases := []forecast.Case{dailyCase("north", 1, make([]float64, 10)...), dailyCase("south", 1, make([]float64, 10)...)}
	for behaviour, want := range map[string]string{
		"crash":                      "exit status 3",
		"Loading weights":            `replied "Loading weights"`,
		`{"forecast": [1, 2]}`:       "2 values for 3 targets",
		`{"prediction": [1, 2, 3]}`:  "0 values for 3 targets",
		`{"forecast": [1, null, 3]}`: "value 2 of the reply is null",
		`{"forecast": [1, NaN, 3]}`:  "not the JSON expected",
		`{"error": "no data"}`:       `reported "no data"`,
		strings.Repeat("x", 5000):    "longer than 4096 bytes",
	} {
		dir := t.TempDir()
		_, err := Evaluate(t.Context(), cases, childCommand(t, CommandOptions{Name: "m", MaxReplyBytes: 4096}, behaviour, dir), DefaultConfig())
		if errorMentions(t, err, want, "north", "south", "last words"); endedProcesses(t, dir) != 2 {
			t.Errorf("%.20s: not every case was tried", behaviour)
		}
	}
}

func TestACommandThatHangsOrIsMissingStopsTheRun(t *testing.T) {
	dir, cases := t.TempDir(), generated(t, SyntheticOptions{Cases: 9})
	_, err := Evaluate(t.Context(), cases, childCommand(t, CommandOptions{Timeout: 200 * time.Millisecond}, "hang", dir), DefaultConfig())
	errorMentions(t, err, "no reply within 200ms", "flush", "failed on 3 cases, and the run was stopped", "sample_case_001")
	endedProcesses(t, dir)

	missing, err := Command(filepath.ToSlash(filepath.Join(dir, "absent")), CommandOptions{})
	if err != nil {
		t.Fatal(err)
	}
	_, err = Evaluate(t.Context(), cases, missing, DefaultConfig())
	errorMentions(t, err, "cannot start", "failed on 1 case")
	_, err = Command(" ", CommandOptions{})
	errorMentions(t, err, "empty")
}

func TestACommandsIdentityNamesItsFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"run", "model.py", "weights.bin", "python3"} {
		if err := os.WriteFile(name, nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for line, want := range map[string][]string{
		"python3 ./model.py --weights=weights.bin -n 3": {"lib.py", "model.py", "weights.bin"},
		"./run .":                                {"lib.py", "run"},
		fmt.Sprintf("'%s' model.py", os.Args[0]): {"lib.py", "model.py"},
	} {
		model, err := Command(line, CommandOptions{Version: "2", LLM: true, Files: []string{"lib.py"}})
		if err != nil {
			t.Fatal(err)
		}
		wanted := Identity{Name: line, Kind: KindCommand, Version: "2", LLM: true, Settings: []Setting{{"command", line}}, Files: want}
		if diff := cmp.Diff(wanted, identify(model)); diff != "" {
			t.Error(diff)
		}
	}
}

func TestThePythonModelMatchesItsGoTwin(t *testing.T) {
	// Asking for the interpreter itself spares each case a version manager's wrapper.
	python, err := exec.Command("python3", "-c", "import sys; print(sys.executable)").Output()
	if err != nil {
		t.Skip("python3 is not installed")
	}
	script, err := Command(fmt.Sprintf("'%s' -S ../testdata/models/reverting.py", strings.TrimSpace(string(python))), CommandOptions{Concurrent: true})
	if err != nil {
		t.Fatal(err)
	}
	twin := forecast.SeriesFunc("twin", func(history []float64, steps int) (next []float64) {
		level := mean(history[max(0, len(history)-8):])
		for k := 1; k <= steps; k++ {
			next = append(next, level+(history[len(history)-1]-level)*math.Pow(0.5, float64(k)))
		}
		return next
	})
	compare := func(t *testing.T, cases []forecast.Case, h int) {
		got, want := mustEvaluate(t, cases, script, walking(h)), mustEvaluate(t, cases, twin, walking(h))
		// Python 3.12 and later compensate their sums, so last bits may differ.
		if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(Result{}, "Model"), cmpopts.EquateNaNs(), cmpopts.EquateApprox(1e-9, 1e-12)); diff != "" {
			t.Error(diff)
		}
	}
	t.Run("walk-forward", func(t *testing.T) { compare(t, generated(t, SyntheticOptions{Cases: 2}), 2) })
	t.Run("real data", func(t *testing.T) { compare(t, polarizationCases(t), 0) })
}

func TestACommandIsOneModelFromAnyFolder(t *testing.T) {
	study := testkit.NewRepo(t)
	for name, text := range map[string]string{
		"my models/a.py": "#!/usr/bin/env python3\n", "copy/b.py": "#!/usr/bin/env python3\n",
		"copy/edited.py": "#!/usr/bin/env python3\npass\n", "w.bin": "1", "sub/note": "",
	} {
		study.Write(name, text)
	}
	repo, err := gitrepo.Find(t.Context(), study.Dir)
	if err != nil {
		t.Fatal(err)
	}
	pin := func(dir, line string) modelPin {
		t.Helper()
		t.Chdir(study.Path(dir))
		model, err := Command(line, CommandOptions{})
		if err != nil {
			t.Fatal(err)
		}
		pin, _, err := pinModel(t.Context(), model, newSourceRule(repo, model, nil))
		if err != nil {
			t.Fatal(err)
		}
		return pin
	}
	const interpreted, direct = `python3 "my models/a.py" --weights=w.bin`, `"my models/a.py"`
	for _, tc := range []struct {
		registered, dir, line string
		same                  bool
	}{
		{interpreted, ".", `python3   './my models/a.py' --weights=./w.bin`, true},
		{interpreted, "sub", `python3 "../my models/a.py" --weights=../w.bin`, true},
		{interpreted, "copy", `python3 b.py --weights=../w.bin`, true},
		{interpreted, "copy", `python3 edited.py --weights=../w.bin`, false},
		{interpreted, ".", `python3 w.bin "--weights=my models/a.py"`, false},
		{interpreted, ".", interpreted + " -n 3", false},
		{direct, "sub", `"../my models/a.py"`, true},
		{direct, "sub", `"` + study.Path("my models/a.py") + `"`, true},
		{direct, "sub", `../copy/edited.py`, false},
	} {
		was, now := pin(".", tc.registered), pin(tc.dir, tc.line)
		if was.Name != strings.Replace(tc.registered, "python3", "python", 1) || len(now.Files) != len(was.Files) || (was.digest() == now.digest()) != tc.same {
			t.Errorf("%s in %s: the same model should be %v:\n%+v\n%+v", tc.line, tc.dir, tc.same, was, now)
		}
	}
}

func TestARespeltCommandLineSplitsIntoTheSameWords(t *testing.T) {
	words := []string{os.Args[0], "", "two words", `it's "so"`, "a|b", `C:\models`}
	if got, err := subprocess.Split(subprocess.Join(words)); err != nil || !slices.Equal(got, words) {
		t.Errorf("%q, %v", got, err)
	}
}
