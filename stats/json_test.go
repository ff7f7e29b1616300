package stats_test

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/holdout/holdout/stats"
)

func TestUndefinedFiguresAreNullInJSON(t *testing.T) {
	nan := math.NaN()
	for want, result := range map[string]json.Marshaler{
		`"statistic":null`:    stats.DMResult{Statistic: nan},
		`"effective_n":null`:  stats.ClusterResult{DMResult: stats.DMResult{P: nan}, EffectiveN: nan},
		`"p":null`:            stats.TTestResult{P: nan},
		`"low":null`:          stats.BootstrapResult{Low: math.Inf(-1)},
		`"std_err":null`:      stats.DayBlockedResult{StdErr: nan},
		`"arrangements":null`: stats.IdentityResult{Arrangements: math.Inf(1)},
		`"frequency":null`:    stats.CalibrationResult{Bins: []stats.CalibrationBin{{Frequency: nan}}},
	} {
		if got, err := json.Marshal(result); err != nil || !strings.Contains(string(got), want) {
			t.Errorf("%T: got %s, %v; want %s", result, got, err, want)
		}
	}
}
