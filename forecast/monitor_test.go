package forecast_test

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/stats"
)

func newWatch(opts stats.MonitorOptions) *forecast.Monitor[float64, float64] {
	return must(forecast.NewMonitor(forecast.AbsoluteError{}, "old", []string{"new", "bad"}, opts))
}

// deliver has "new" gain about 0.1 and "bad" lose about as much, with no error in binary.
func deliver(m *forecast.Monitor[float64, float64], n int, bad float64) (bool, error) {
	noise := float64((7919*n*n+104729*n)%10007%64) / 64
	return m.Observe(day(n), []float64{0}, map[string][]float64{"old": {1}, "new": {1.375 - noise}, "bad": {bad + noise}})
}

func TestMonitorCountsEachPeriodOnceAcrossRestarts(t *testing.T) {
	m := newWatch(stats.MonitorOptions{})
	for n := range 300 {
		if n == 100 {
			continue
		}
		saved := must(json.Marshal(m))
		m = newWatch(stats.MonitorOptions{})
		if err := json.Unmarshal(saved, m); err != nil || !must(deliver(m, n, 0.625)) || must(deliver(m, n, 0.625)) || must(deliver(m, n/4, 0.625)) {
			t.Fatalf("day %d was not counted exactly once; error %v", n, err)
		}
	}
	saved := must(json.Marshal(m))
	wantInvalid(t, errorOf(deliver(m, 100, 0.625)), "out of order")
	wantInvalid(t, errorOf(deliver(m, 299, 2)), "other losses")
	wantInvalid(t, errorOf(deliver(m, 300, math.NaN())), `"bad"`, "finite")
	wantInvalid(t, m.UnmarshalJSON(bytes.Replace(saved, []byte(`"old"`), []byte(`"odd"`), 1)), "damaged")
	wantInvalid(t, newWatch(stats.MonitorOptions{Horizon: 2}).UnmarshalJSON(saved), "Horizon 1", "Horizon 2")
	if !bytes.Equal(saved, must(json.Marshal(m))) {
		t.Error("an error changed the state")
	}
	frozen := newWatch(stats.MonitorOptions{})
	if err := json.Unmarshal(must(os.ReadFile("../testdata/v2/forecast/monitor.json")), frozen); err != nil {
		t.Fatal(err)
	}
	if s := frozen.Status(); s.Promote != "new" || s.Periods != 299 || s.Challengers[0].Result.Winner != stats.Champion || s.Summary != m.Status().Summary {
		t.Errorf("got %+v", s)
	}
}

func TestAStoredMonitorIsWrittenBackByteForByte(t *testing.T) {
	stored := bytes.TrimSpace(must(os.ReadFile("../testdata/v2/forecast/monitor.json")))
	var tree any
	if err := json.Unmarshal(stored, &tree); err != nil {
		t.Fatal(err)
	}
	integer := regexp.MustCompile(`(":\d+)([,}])`)
	for store, data := range map[string][]byte{
		"unchanged":       stored,
		"sorted keys":     must(json.MarshalIndent(tree, "", " ")),
		"only floats":     integer.ReplaceAll(stored, []byte("$1.0$2")),
		"other exponents": bytes.ReplaceAll(stored, []byte("0.05"), []byte("5E-2")),
	} {
		m := newWatch(stats.MonitorOptions{})
		if err := json.Unmarshal(data, m); err != nil || !bytes.Equal(must(json.Marshal(m)), stored) {
			t.Errorf("%s: error %v, state %s", store, err, must(json.Marshal(m)))
		}
	}
}

func TestOneChallengersErrorLeavesTheOthersAsTheyWere(t *testing.T) {
	m := newWatch(stats.MonitorOptions{Bound: 1})
	before := must(json.Marshal(m))
	wantInvalid(t, errorOf(m.Observe(day(0), []float64{0}, map[string][]float64{"old": {1}, "bad": {1.5}, "new": {3}})), `"new"`, "Bound")
	wantInvalid(t, errorOf(m.Observe(day(0), []float64{0}, map[string][]float64{"old": {1}, "bad": {1.5}})), `"new"`, "0 forecasts")
	wantInvalid(t, errorOf(m.Observe(time.Time{}, []float64{0}, nil)), "give its date")
	wantInvalid(t, m.UnmarshalJSON(regexp.MustCompile(`^\{"format_version":\d`).ReplaceAll(before, []byte(`{"format_version":3`))), "version 3")
	if must(m.Observe(day(0), nil, nil)) || !bytes.Equal(before, must(json.Marshal(m))) {
		t.Error("the state changed")
	}
	for _, challengers := range [][]string{nil, {"old"}, {""}, {"\xff"}} {
		wantInvalid(t, errorOf(forecast.NewMonitor(forecast.AbsoluteError{}, "old", challengers, stats.MonitorOptions{})))
	}
	wantInvalid(t, json.Unmarshal(before, new(forecast.Monitor[float64, float64])), "NewMonitor")
}

func TestMonitorTellsSeenPeriodsFromNewOnes(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		m, seen, last := newWatch(stats.MonitorOptions{}), map[int]bool{}, 0
		for _, move := range rapid.SliceOfN(rapid.IntRange(-6, 3), 1, 60).Draw(t, "moves") {
			n := max(0, last+move)
			isNew := len(seen) == 0 || n > last
			if counted, err := deliver(m, n, 1); counted != isNew || (err == nil) != (isNew || seen[n]) {
				t.Fatalf("day %d after %v: counted %v, error %v", n, seen, counted, err)
			}
			if isNew {
				seen[n], last = true, n
			}
		}
	})
}

func TestMonitorStateStaysSmallOnIrregularPeriods(t *testing.T) {
	m := newWatch(stats.MonitorOptions{})
	for n := range 5000 {
		if n%7 < 5 {
			must(deliver(m, n, 0.5))
		}
	}
	if size := len(must(json.Marshal(m))); size > 12_000 {
		t.Errorf("the state has %d bytes", size)
	}
	wantInvalid(t, errorOf(deliver(m, 8, 0.5)), "too old")
}

func TestAWinnerThatFellBehindIsNotPromoted(t *testing.T) {
	m := must(forecast.NewMonitor(forecast.AbsoluteError{}, "old", []string{"new"}, stats.MonitorOptions{Bound: 1}))
	// A constant gain of 0.1 under a bound of 1 wins at step 49.
	for n, loss := range slices.Concat(slices.Repeat([]float64{0.9}, 49), slices.Repeat([]float64{2}, 6)) {
		must(m.Observe(day(n), []float64{0}, map[string][]float64{"old": {1}, "new": {loss}}))
		if s := m.Status(); n == 48 && (s.Promote != "new" || s.Summary != "After 49 periods, new beat old (decided at 2024-02-18).") {
			t.Errorf("got %+v", s)
		}
	}
	if s := m.Status(); s.Promote != "" || !strings.Contains(s.Summary, "changed sides") {
		t.Errorf("got %+v", s)
	}
}

func TestAMonitorPassesOverUnknownOutcomes(t *testing.T) {
	nan := math.NaN()
	m := must(forecast.NewMonitor(forecast.AbsoluteError{}, "old", []string{"new"}, stats.MonitorOptions{}))
	first := must(m.Observe(day(1), []float64{10, nan, 20}, map[string][]float64{"old": {13, 0, 25}, "new": {11, nan, 21}}))
	second := must(m.Observe(day(2), []float64{nan}, map[string][]float64{"old": {1}, "new": {2}}))
	if status := m.Status(); !first || second || status.Periods != 1 || status.Challengers[0].Result.Mean != 3 {
		t.Errorf("counted %v and %v: %+v", first, second, status)
	}
	wantInvalid(t, errorOf(m.Observe(day(3), []float64{1, nan}, map[string][]float64{"old": {1}, "new": {1, 2}})), "1 forecasts for 2")

	// The sample is this monitor, whose first period had two outcomes.
	stored := must(forecast.NewMonitor(forecast.AbsoluteError{}, "old", []string{"new"}, stats.MonitorOptions{}))
	if err := json.Unmarshal(must(os.ReadFile("../testdata/v3/forecast/monitor.json")), stored); err != nil {
		t.Fatal(err)
	}
	must(stored.Observe(day(2), []float64{0}, map[string][]float64{"old": {4}, "new": {2}}))
	testkit.Close(t, "the mean of 3 and of 2 at half weight", stored.Status().Challengers[0].Result.Mean, (3+2*0.5)/2, 1e-15)
}
