package forecast_test

import (
	"fmt"
	"math"
	"strconv"
	"testing"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
)

func BenchmarkCompareTable(b *testing.B) {
	for _, size := range []struct {
		series, origins, steps, models int
		missing                        float64
	}{{1, 1000, 1, 500, 0}, {1, 10_000, 1, 100, 0}, {30_000, 3, 28, 4, 0}, {1, 1000, 1, 200, 0.1}} {
		b.Run(fmt.Sprintf("%+v", size), func(b *testing.B) {
			table, random := new(forecast.Table), rng.New(1)
			for n := range size.origins*size.steps + 1 {
				table.Time.Values = append(table.Time.Values, day(n))
			}
			table.Origin.Values = table.Time.Values
			for s := range size.series {
				table.Series.Values = append(table.Series.Values, strconv.Itoa(s))
				for n := range size.origins * size.steps {
					table.Series.Codes = append(table.Series.Codes, int32(s))
					table.Time.Codes = append(table.Time.Codes, int32(n+1))
					table.Origin.Codes = append(table.Origin.Codes, int32(n/size.steps*size.steps))
					table.Actual = append(table.Actual, random.NormFloat64())
				}
			}
			for m := range size.models {
				values := make([]float64, table.Len())
				for i := range values {
					values[i] = random.NormFloat64()
					if random.Float64() < size.missing {
						values[i] = math.NaN()
					}
				}
				table.Models = append(table.Models, forecast.Column{Name: strconv.Itoa(m), Values: values})
			}
			b.ReportAllocs()
			for b.Loop() {
				must(forecast.CompareTable(b.Context(), table, must(table.Scorer("")), options{Pairwise: size.missing > 0}))
			}
		})
	}
}
