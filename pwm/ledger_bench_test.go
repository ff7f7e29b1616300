package pwm_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pwm"
)

// manyForecasts have five answers, and probabilities of full precision.
func manyForecasts(n, people int) []forecast.Forecast {
	forecasts := make([]forecast.Forecast, n)
	for i := range forecasts {
		f, p := dailyForecast(fmt.Sprintf("P%03d", i%people), 0), 1/float64(3+i)
		f.Time = f.Time.Add(time.Duration(i/people) * time.Hour)
		f.Answers = []string{"research", "hardware", "family", "energy", "other"}
		f.Probabilities = []float64{p, (1 - p) * 0.4, (1 - p) * 0.3, (1 - p) * 0.2, (1 - p) * 0.1}
		forecasts[i] = f
	}
	return forecasts
}

func BenchmarkLedgerSealBatch(b *testing.B) {
	forecasts := manyForecasts(100_000, 400)
	for b.Loop() {
		l := newTestLedger(b, pwm.Study{})
		l.ok(l.seal(forecasts...))
	}
	b.ReportMetric(float64(b.N*len(forecasts))/b.Elapsed().Seconds(), "records/s")
}

// A write decodes the records of the people whom it is about, so one person is the worst case.
func BenchmarkLedgerOpenAndSealOneMore(b *testing.B) {
	for _, people := range []int{400, 1} {
		b.Run(fmt.Sprint("people=", people), func(b *testing.B) {
			l := newTestLedger(b, pwm.Study{})
			l.ok(l.seal(manyForecasts(100_000, people)...))
			for day := 10_000; b.Loop(); day++ {
				var err error
				l.Ledger, err = pwm.OpenLedger(b.Context(), l.dir, l.options())
				noLedgerError(b, err)
				l.ok(l.seal(dailyForecast("P000", day)))
			}
		})
	}
}

func BenchmarkLedgerVerify(b *testing.B) {
	l := newTestLedger(b, pwm.Study{})
	l.ok(l.seal(manyForecasts(100_000, 400)...))
	l.Ledger = nil
	for b.Loop() {
		l.status()
	}
}
