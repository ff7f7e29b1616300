package forecast_test

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"testing"

	"github.com/holdout/holdout/forecast"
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
