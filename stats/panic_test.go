package stats_test

import (
	"testing"

	"github.com/holdout/holdout/stats"
)

func TestAPanicInProgressReachesTheCaller(t *testing.T) {
	defer func() {
		if got := recover(); got != "mine" {
			t.Errorf("recovered %v, want the callback's panic", got)
		}
	}()
	progress := func(string, int, int) { panic("mine") }
	must(stats.BootstrapMean(t.Context(), noise(1, 20_000, 0), stats.BootstrapOptions{Workers: 8, Progress: progress}))
}
