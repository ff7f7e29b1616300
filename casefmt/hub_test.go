package casefmt_test

import (
	"fmt"
	"maps"
	"math"
	"strings"
	"testing"

	"github.com/holdout/holdout/casefmt"
)

func week(n int) string { return day(2024, 1, 6+7*n).Format("2006-01-02") }

// hubForecasts has 30 rounds of two models, at horizons −1 to 2. Week n is observed
// as 100 + n in location 01 and 200 + n in US, and the medians are 1 and 3 too high.
func hubForecasts() files {
	hub := files{"hub-config/tasks.json": `{"rounds": [{"model_tasks": [{"output_type": {"pmf": {"output_type_id": {"required": ["low", "mid", "high"]}}}}]}]}`}
	for model, miss := range map[string]int{"team-near": 1, "team-far": 3} {
		for round := 1; round <= 30; round++ {
			const header = "reference_date,horizon,target_end_date,location,target,output_type,output_type_id,value"
			hub[fmt.Sprintf("model-output/%s/%s-%[1]s.csv", model, week(round))] = rowsOf(header, 8, func(i int) string {
				horizon := i/2 - 1
				task := fmt.Sprintf("%s,%d,%s,%s,", week(round), horizon, week(round+horizon), []string{"01", "US"}[i%2])
				median := 100*(1+i%2) + round + horizon + miss
				return fmt.Sprintf("%swk hosp,quantile,0.25,%d\n%[1]swk hosp,quantile,0.5,%[3]d\n%[1]swk hosp,quantile,0.75,%[4]d\n", task, median-1, median, median+1) +
					fmt.Sprintf("%strend,pmf,high,0.%d\n%[1]strend,pmf,low,0.1\n%[1]strend,pmf,mid,0.%[3]d", task, miss, 9-miss)
			})
		}
	}
	return hub
}

// observations writes weeks 0 to 31, so that the last round's horizon 2 has none.
func observations(header string, row func(date, location string, y int) string) string {
	return rowsOf(header, 64, func(i int) string { return row(week(i/2), []string{"01", "US"}[i%2], 100*(1+i%2)+i/2) })
}

func hubWith(t testing.TB, more files) string {
	hub := hubForecasts()
	maps.Copy(hub, more)
	return hub.write(t)
}

func where(column string, values ...string) casefmt.Filter {
	return casefmt.Filter{Column: column, Values: values}
}

var (
	admissions = casefmt.TableOptions{Where: []casefmt.Filter{where("target", "wk hosp")}}
	oracle     = observations("target_end_date,location,target,output_type,output_type_id,oracle_value", func(date, location string, y int) string {
		return fmt.Sprintf("%s,wk hosp,quantile,NA,%d\n%[1]s,trend,pmf,low,0\n%[1]s,trend,pmf,mid,1\n%[1]s,trend,pmf,high,0", date+","+location, y)
	})
)

func TestEachFormOfAHubsObservations(t *testing.T) {
	shifted := func(header, rest string, by int) string {
		return observations(header, func(date, location string, y int) string {
			return fmt.Sprintf("%s,%s,%s%d", date, location, rest, y+by)
		})
	}
	const bare = "date,location,observation"
	for name, truth := range map[string]files{
		"oracle first": {"target-data/oracle-output.csv": oracle, "target-data/time-series.csv": shifted(bare, "", 50)},
		"versions": {"target-data/time-series.csv": observations("as_of,date,location,target,observation", func(date, location string, y int) string {
			return fmt.Sprintf("2025-01-08,%s,7\n2025-02-01,%[1]s,%d\n2025-01-01,%[1]s,8", date+","+location+",wk hosp", y)
		})},
		"partitions": {
			"target-data/time-series/target=wk%20hosp/as_of=2025-01-01/part-0.csv": shifted(bare, "", 9),
			"target-data/time-series/target=wk%20hosp/as_of=2025-02-01/part-0.csv": shifted(bare, "", 0),
			"target-data/time-series/target=wk%20rate/as_of=2025-03-01/part-0.csv": shifted(bare, "", 5),
		},
		"date_col": {
			"hub-config/target-data.json": `{"date_col": "week_ending"}`,
			"target-data/time-series.csv": shifted("week_ending,location,target,observation", "wk hosp,", 0),
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := mustCompare(t, hubWith(t, truth), "", admissions)
			// Twice the mean of the three pinball losses: 0 + 0.5 + 0.5, and 1.5 + 1.5 + 1.
			wantLosses(t, c, map[string]float64{"team-near": 2.0 / 3, "team-far": 8.0 / 3})
			wantSame(t, []int{c.Shared, c.Unscored, c.Series, c.Horizon}, []int{238, 2, 2, 4}, nil)
		})
	}
}

func TestAHubsOverlapAndCategories(t *testing.T) {
	hub := hubWith(t, files{"target-data/oracle-output.csv": oracle})
	for horizons, want := range map[string]int{"0": 1, "0,1,2": 3, "-1,0": 2, "2": 3} {
		c := mustCompare(t, hub, "", casefmt.TableOptions{Where: []casefmt.Filter{where("target", "wk hosp"), where("horizon", strings.Split(horizons, ",")...)}})
		if c.Horizon != want {
			t.Errorf("horizons %s overlap by %d, want %d", horizons, c.Horizon, want)
		}
	}
	trend := casefmt.TableOptions{Where: []casefmt.Filter{where("output_type", "pmf")}}
	wantLosses(t, mustCompare(t, hub, "log", trend), map[string]float64{"team-near": -math.Log(0.8), "team-far": -math.Log(0.6)})
	table, _, err := casefmt.ReadTable(t.Context(), hub, trend)
	wantSame(t, table.Categories, []string{"low", "mid", "high"}, err)
	_, _, err = casefmt.ReadTable(t.Context(), hub, casefmt.TableOptions{})
	wantRefusal(t, err, "cannot be averaged", "TableOptions.Where")

	trend.Workers = 5
	again, _, err := casefmt.ReadTable(t.Context(), hub, trend)
	table.Position, again.Position = nil, nil
	wantSame(t, fmt.Sprint(*again), fmt.Sprint(*table), err)
}

func TestHubsThatGetNoVerdict(t *testing.T) {
	national := rowsOf("date,target,observation", 32, func(i int) string { return fmt.Sprint(week(i), ",wk hosp,", i) })
	noTarget := observations("date,location,observation", func(date, location string, y int) string { return fmt.Sprint(date, ",", location, ",", y) })
	for column, truth := range map[string]string{`"location"`: national, `"target"`: noTarget} {
		if c := mustCompare(t, hubWith(t, files{"target-data/time-series.csv": truth}), "", admissions); c.Calibrated || !strings.Contains(c.Summary, column) {
			t.Errorf("observations with no %s: %s", column, c.Summary)
		}
	}
	for want, changed := range map[string]files{
		"0 of observations":                 {},
		"another value for the same target": {"target-data/time-series.csv": national + week(3) + ",wk hosp,99\n"},
		"tasks.json":                        {"target-data/oracle-output.csv": oracle, "hub-config/tasks.json": "{"},
		"casefmt/parquet":                   {"target-data/oracle-output.csv": oracle, "model-output/team-far/x.parquet": "PAR1\x15"},
		"same columns":                      {"target-data/oracle-output.csv": oracle, "model-output/team-far/x.csv": "output_type,value\nmean,1\n"},
	} {
		_, _, err := casefmt.ReadTable(t.Context(), hubWith(t, changed), admissions)
		wantRefusal(t, err, want)
	}
}

func TestAHubMayRenameItsFolderOfForecasts(t *testing.T) {
	hub := files{"hub-config/admin.json": `{"model_output_dir": "forecasts"}`, "target-data/oracle-output.csv": oracle}
	for name, text := range hubForecasts() {
		hub[strings.Replace(name, "model-output", "forecasts", 1)] = text
	}
	wantSame(t, mustCompare(t, hub.write(t), "", admissions).Shared, 238, nil)
}

func TestAColumnOfOneFileMayBeIgnored(t *testing.T) {
	for _, model := range []string{"team-far", "team-near"} {
		name := fmt.Sprintf("model-output/%s/%s-%[1]s.csv", model, week(1))
		hub := hubWith(t, files{"target-data/oracle-output.csv": oracle, name: strings.ReplaceAll(hubForecasts()[name], "\n", ",note\n")})
		_, _, err := casefmt.ReadTable(t.Context(), hub, admissions)
		wantRefusal(t, err, `"note"`)
		wantSame(t, mustCompare(t, hub, "", casefmt.TableOptions{Where: admissions.Where, Ignore: []string{"note"}}).Shared, 238, nil)
	}
}
