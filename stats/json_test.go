package stats_test

import (
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/holdout/holdout/stats"
)

func TestUndefinedFiguresSurviveJSON(t *testing.T) {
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
		got, err := json.Marshal(result)
		if err != nil || !strings.Contains(string(got), want) {
			t.Errorf("%T: got %s, %v; want %s", result, got, err, want)
			continue
		}
		// A null that came back as 0 would be written as 0.
		back := reflect.New(reflect.TypeOf(result)).Interface()
		if err := json.Unmarshal(got, back); err != nil {
			t.Errorf("%T: %v", result, err)
		}
		if again, _ := json.Marshal(back); string(again) != string(got) {
			t.Errorf("%T: wrote %s, and read it back as %s", result, got, again)
		}
	}
}
