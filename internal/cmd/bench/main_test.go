package main

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// TestMain lets the test binary stand in for the command when a bench starts a child.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == childCommand {
		main()
		return
	}
	os.Exit(m.Run())
}

func smallInput(t *testing.T, in input) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), in.String())
	if err := writeInput(path); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEveryGoJobRunsOnASmallInput(t *testing.T) {
	for _, load := range workloads() {
		if load.trial.runner != inGo {
			continue
		}
		do, err := loadTask(t.Context(), load.trial.job, smallInput(t, input{load.trial.input.kind, 2, 40}))
		for i := 0; i < 2 && err == nil; i++ {
			_, err = do()
		}
		if err != nil {
			t.Errorf("%s: %v", load.trial.job, err)
		}
	}
}

func TestTheYardstickParsesEveryPoint(t *testing.T) {
	cases, err := parseCases(smallInput(t, input{casesInput, 3, 40}))
	if err != nil || len(cases) != 3 {
		t.Fatalf("got %v, %v; want three cases", cases, err)
	}
	for name, c := range cases {
		if len(c.values) != 40 || len(c.documents) == 0 || c.documents[0] == nil {
			t.Errorf("%s is %v, want 40 points and its metadata", name, c)
		}
	}
}

func TestAJobIsTimedInItsOwnProcess(t *testing.T) {
	b := &bench{dir: t.TempDir()}
	got, err := b.timeProcess(t.Context(), trial{job: "signflip", input: input{lossesInput, 1, 12}})
	if err != nil || len(got.Seconds) == 0 || got.Answer != 1.0/4096 {
		t.Errorf("got %d timings, answer %v, error %v; want some, and p = 1/4096 for 12 positive values", len(got.Seconds), got.Answer, err)
	}
	if runtime.GOOS == "linux" && (got.peakBytes < 1e6 || got.peakBytes > 1e10) {
		t.Errorf("the peak memory is %v bytes", got.peakBytes)
	}
}

func TestReportJudgesMediansAgainstTargets(t *testing.T) {
	small, large := input{seriesInput, 1, 10}, input{seriesInput, 1, 100}
	own := trial{job: "own", input: large}
	measured := map[trial]measurement{
		own:                            {timings{"", []float64{9, 0.02, 0.01}, 1}, 30e6, nil},
		{job: "own", input: small}:     {timings{"", []float64{0.001}, 1}, 10e6, nil},
		{inPython, "slow", large, ""}:  {timings{"Slow", []float64{24, 26}, 1}, 0, nil},
		{inPython, "quick", large, ""}: {timings{"Quick", []float64{0.03}, 1}, 1e9, nil},
		{inPython, "wrong", large, ""}: {timings{"Wrong", []float64{99}, 2}, 1e9, nil},
	}
	var order []string
	b := &bench{interpreters: map[runner]string{inPython: "python"}, timeOne: func(_ context.Context, t trial) (measurement, error) {
		order = append(order, t.job)
		return measured[t], nil
	}}
	var out strings.Builder
	err := b.report(t.Context(), &out, []workload{
		{title: "Speed", trial: own, maxBytes: 50e6, peers: []peer{{inPython, "slow", 1000}, {inPython, "wrong", 2}, {inPython, "quick", 2}, {inR, "absent", 2}}},
		{title: "Scaling", trial: own, tenth: small},
	})
	want := speedHeader +
		"| Speed | holdout | 20 ms | 30 MB |  | < 50 MB | yes |\n" +
		"|  | Slow | 25 s | unknown | 1250× | ≥ 1000× | yes |\n" +
		"|  | wrong | failed |  |  |  |  |\n" +
		"|  | Quick | 30 ms | 1000 MB | 1.5× | ≥ 2× | **no** |\n" +
		"\n" + scalingHeader +
		"| Scaling | 1 ms → 20 ms | 10 MB → 30 MB | 20× | 3× | ≤ 12× | **no** |\n"
	if !strings.HasSuffix(out.String(), want) {
		t.Errorf("got\n%s\nwant it to end with\n%s", &out, want)
	}
	if got, want := strings.Join(order, " "), strings.Repeat("own slow wrong quick ", 3)+"own own"; !strings.HasPrefix(got, want) {
		t.Errorf("the trials ran in the order %q, want it to start with %q", got, want)
	}
	if err == nil || !strings.Contains(err.Error(), "Wrong answers 2 and holdout 1") {
		t.Errorf("error = %v, want one about the peer that disagrees", err)
	}
}

func TestAnUnknownWorkloadIsBadUsage(t *testing.T) {
	if err := run(t.Context(), []string{"--only", "dm,nope"}); err == nil || !strings.Contains(err.Error(), `"nope": choose from dm, bootstrap`) {
		t.Errorf("got %v", err)
	}
}
