package pwm

import (
	"fmt"
	"testing"

	"github.com/holdout/holdout/forecast"
)

// Everyone gains alike, so the jackknife adds nothing, and t on 39 degrees of
// freedom alone would give a narrower interval than four runs of days do.
func TestIntervalForPeopleInGeneralHoldsThatForThesePeople(t *testing.T) {
	var records recordSet
	for day := range 16 {
		for person := range 40 {
			records.add(day, fmt.Sprint(person), "tea", 0.3+float64(day*day%7)/10)
		}
	}
	opts := noWarmUp()
	opts.ExtraBaselines = []forecast.ChoiceForecaster{forecast.ChoiceFunc("coin", func(forecast.ChoiceQuery) []float64 { return []float64{0.5, 0.5} })}
	gain := records.evaluate(t, opts).Systems[0].Skill.Added[0]
	const t39 = 2.0227 // qt(0.975, 39)
	if !(gain.High-gain.Low > 2*t39*gain.StdErr) || !(gain.GeneralLow <= gain.Low && gain.GeneralHigh >= gain.High) {
		t.Errorf("%+v", gain)
	}
}
