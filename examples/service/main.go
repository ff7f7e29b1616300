// Command service backtests a challenger on synthetic sales, watches it beside
// the champion across daily restarts, and promotes it. It imports only public packages.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"time"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/stats"
)

func main() {
	if err := run(context.Background(), os.Stdout); err != nil {
		log.Fatal(err)
	}
}

// sales returns three shops' sales up to a day.
func sales(days int) (shops []forecast.Case) {
	for i, name := range []string{"north", "south", "east"} {
		shop, random := forecast.Case{ID: name}, rand.New(rand.NewPCG(1, uint64(i)))
		for day := range days {
			shop.Dates = append(shop.Dates, time.Date(2025, 1, 1+day, 0, 0, 0, 0, time.UTC))
			shop.Values = append(shop.Values, 100+10*random.NormFloat64())
		}
		shops = append(shops, shop)
	}
	return shops
}

func run(ctx context.Context, out io.Writer) error {
	models := []forecast.SeriesForecaster{baselines.Naive(), baselines.MovingAverage(14)}
	champion, challenger := models[0].Name(), models[1].Name()
	backtest, err := forecast.RollingOrigin(ctx, sales(200), models, forecast.RollingOptions{Horizon: 7, Windows: 150})
	if err != nil {
		return err
	}
	comparison, err := forecast.CompareTable(ctx, backtest, forecast.AbsoluteError{}, forecast.CompareOptions{})
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "Backtest:", comparison.Summary)

	var saved []byte // all that outlives a day: keep it in a file or a database
	for day := 201; day <= 600; day++ {
		monitor, err := forecast.NewMonitor(forecast.AbsoluteError{}, champion, []string{challenger}, stats.MonitorOptions{})
		if err == nil && saved != nil {
			err = monitor.UnmarshalJSON(saved)
		}
		if err != nil {
			return err
		}
		// A service would look up what each model forecast yesterday.
		today, err := forecast.RollingOrigin(ctx, sales(day), models, forecast.RollingOptions{Windows: 1})
		if err != nil {
			return err
		}
		forecasts := map[string][]float64{champion: today.Models[0].Values, challenger: today.Models[1].Values}
		if _, err := monitor.Observe(today.Time.At(0), today.Actual, forecasts); err != nil {
			return err
		}
		if saved, err = json.Marshal(monitor); err != nil {
			return err
		}
		if status := monitor.Status(); status.Promote != "" {
			fmt.Fprintf(out, "%s\nPromoting %s.\n", status.Summary, status.Promote)
			return nil
		}
	}
	fmt.Fprintf(out, "Keeping %s.\n", champion)
	return nil
}
