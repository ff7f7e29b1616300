package forecast_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
)

// sales returns 400 days of made-up sales, with a weekly pattern and a few rushes.
func sales() forecast.Case {
	random := rand.New(rand.NewPCG(1, 2))
	c := forecast.Case{ID: "sales"}
	for i := range 400 {
		value := 100 + 20*math.Sin(2*math.Pi*float64(i)/7) + 5*random.ExpFloat64()
		c.Dates = append(c.Dates, time.Date(2024, 1, 1+i, 0, 0, 0, 0, time.UTC))
		c.Values = append(c.Values, value)
	}
	return c
}

// stockCost is a Scorer of our own: a lost sale costs twice as much as a leftover.
type stockCost struct{}

func (stockCost) Name() string { return "stock_cost" }

func (stockCost) Score(stocked, sold float64) (float64, error) {
	return max(stocked-sold, 2*(sold-stocked)), nil
}

// weekdayMedian is a Baseline of our own: the median of the weekday's last nine values.
type weekdayMedian struct{}

func (weekdayMedian) Name() string { return "weekday_median" }

func (weekdayMedian) Predict(_ context.Context, query forecast.SeriesQuery) ([]float64, error) {
	var path []float64
	for _, target := range query.Targets {
		var same []float64
		for i, date := range slices.Backward(query.History.Dates) {
			if date.Weekday() == target.Weekday() && len(same) < 9 {
				same = append(same, query.History.Values[i])
			}
		}
		slices.Sort(same)
		path = append(path, same[len(same)/2])
	}
	return path, nil
}

// A scorer and a baseline of your own work like the built-in ones.
func Example_ownScorerAndBaseline() {
	ctx, c, nTrain := context.Background(), sales(), 100
	var baseline forecast.Baseline[forecast.SeriesQuery, []float64] = weekdayMedian{}

	var losses []forecast.Column
	for _, model := range []forecast.SeriesForecaster{baseline, baselines.SeasonalNaive(7), baselines.DampedTrend()} {
		predicted, err := forecast.WalkForward(ctx, c, model, forecast.WalkOptions{Train: nTrain, Horizon: 1})
		if err != nil {
			log.Fatal(err)
		}
		values, err := forecast.Losses(stockCost{}, predicted, c.Values[nTrain:])
		if err != nil {
			log.Fatal(err)
		}
		losses = append(losses, forecast.Column{Name: model.Name(), Values: values})
	}
	result, err := forecast.Compare(ctx, nil, losses, forecast.CompareOptions{Baseline: baseline.Name(), Horizon: 1})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Summary)
	// Output: The baseline weekday_median is the best of 3 models: 24% less loss than seasonal_naive_7, lower in 175 of 300 periods.
}

func ExampleCompareTable_columns() {
	y := sales().Values
	backtest := &forecast.Table{
		Actual: y[7:],
		Models: []forecast.Column{{Name: "naive", Values: y[6:399]}, {Name: "last_week", Values: y[:393]}},
	}
	result, err := forecast.CompareTable(context.Background(), backtest, forecast.AbsoluteError{}, forecast.CompareOptions{Horizon: 1})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Summary)
	fmt.Println(result.Independence)
	// Output:
	// last_week is better than the baseline naive: 60% less loss, lower in 329 of 393 periods.
	// Losses are pooled by date into 393 periods, and only periods far apart are treated as independent.
}

func ExampleWalkForward() {
	c := forecast.Case{Series: forecast.Series{Values: []float64{10, 12, 15, 15, 14, 16}}} // dates are optional
	momentum := forecast.SeriesFunc("momentum", func(history []float64, steps int) []float64 {
		n := len(history)
		return slices.Repeat([]float64{2*history[n-1] - history[n-2]}, steps)
	})
	fmt.Println(forecast.WalkForward(context.Background(), c, momentum, forecast.WalkOptions{Train: 3, Horizon: 1}))
	// Output: [18 15 13] <nil>
}

func ExampleSingleOrigin() {
	c := forecast.Case{Series: forecast.Series{Values: []float64{10, 12, 14, 15, 19}}}
	predicted, err := forecast.SingleOrigin(context.Background(), c, baselines.Drift(), forecast.OriginOptions{Train: 3})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(predicted)
	fmt.Println(forecast.MASE(predicted, c.Values[3:], c.Values[:3], 1))
	// Output:
	// [16 18]
	// 0.5 <nil>
}

// Two rain forecasters are compared under the Brier score. Only one has looked at the sky.
func ExampleCompare() {
	random := rand.New(rand.NewPCG(1, 2))
	var sky, climate []float64
	for range 200 {
		chance, rained := random.Float64(), 0.0
		if random.Float64() < chance {
			rained = 1
		}
		sky = append(sky, 2*math.Pow(chance-rained, 2))
		climate = append(climate, 2*math.Pow(0.5-rained, 2))
	}
	losses := []forecast.Column{{Name: "climate", Values: climate}, {Name: "sky", Values: sky}}
	result, err := forecast.Compare(context.Background(), nil, losses, forecast.CompareOptions{Baseline: "climate", Horizon: 1})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Summary)
	// Output: sky is better than the baseline climate: 37% less loss, lower in 143 of 200 periods.
}

func ExampleLosses() {
	upperQuartile, observed := []float64{10, 10, 12}, []float64{14, 6, 12}
	fmt.Println(forecast.Losses(forecast.Pinball{Level: 0.75}, upperQuartile, observed))
	// Output: [3 1 0] <nil>
}

func ExampleLogScore() {
	d, err := forecast.NewDistribution([]string{"work", "home", "gym"}, []float64{0.5, 0.25, 0.25})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(forecast.LogScore{}.Score(d, "home"))
	// Output: 2 <nil>
}

func ExampleCRPS() {
	fmt.Println(forecast.CRPS{}.Score([]float64{4, 1, 3, 2}, 2.5))
	// Output: 0.375 <nil>
}

func ExampleScoreTurningPoints() {
	observed := []float64{.1, .2, .4, .3, .2, .1, .2, .3, .4}
	predicted := []float64{.1, .2, .3, .4, .3, .2, .2, .1, .1}
	score, err := forecast.ScoreTurningPoints(predicted, observed, forecast.DefaultTurningPointOptions())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%v %v F1 %.2f\n", score.Predicted, score.Observed, score.F1)
	// Output: [3] [2 5] F1 0.67
}

func ExampleCompareTable() {
	ctx, start := context.Background(), time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	var sales []float64
	for day := range 60 {
		sales = append(sales, float64(16+day*day%11))
	}

	table := &forecast.Table{Kind: forecast.Quantiles, Levels: []float64{0.1, 0.5, 0.9}}
	for day, sold := range sales {
		target := forecast.Target{Time: start.AddDate(0, 0, day+1), Origin: start.AddDate(0, 0, day)}
		err := errors.Join(table.Add("naive", target, sold, 0, 10, 40), table.Add("tuned", target, sold, 17, 20, 23))
		if err != nil {
			log.Fatal(err)
		}
	}
	result, err := forecast.CompareTable(ctx, table, forecast.WeightedIntervalScore{Levels: table.Levels}, forecast.CompareOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Best, result.BeatsBaseline)
	// Output: tuned [tuned]
}
