package casefmt_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

// roundOf writes an entry of rounds in tasks.json, with one model task.
func roundOf(id, task string) string {
	return fmt.Sprintf(`{"round_id_from_variable": true, "round_id": %q, "model_tasks": [{%s}]}`, id, task)
}

func stepsOf(unit string) string {
	return fmt.Sprintf(`"target_metadata": [{"target_keys": null, "is_step_ahead": true, "time_unit": %q}]`, unit)
}

// smallHub has one file of forecasts, and what else is given.
func smallHub(t *testing.T, rounds, forecasts, truth string, more files) string {
	hub := files{
		"hub-config/tasks.json":         `{"rounds": [` + rounds + `]}`,
		"model-output/a/1.csv":          forecasts,
		"target-data/oracle-output.csv": truth,
	}
	maps.Copy(hub, more)
	return hub.write(t)
}

func readHub(t *testing.T, path string, opts casefmt.TableOptions) *forecast.Table {
	t.Helper()
	table, _, err := casefmt.ReadTable(t.Context(), path, opts)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func TestAHubsDateIsTheOriginPlusTheHorizon(t *testing.T) {
	for _, c := range []struct {
		unit, origin string
		horizon      int
		date         string
		delayInDays  time.Duration
	}{
		{"day", "2024-02-28", 2, "2024-03-01", 1},
		{"day", "2024-02-28", 0, "2024-02-28", 1},
		{"week", "2024-01-06", -1, "2023-12-30", 14},
		{"month", "2024-11-15", 3, "2025-02-15", 28},
		{"month", "2024-01-30", 1, "2024-02-29", 28},
		{"month", "2024-04-30", 1, "2024-05-31", 28},
	} {
		forecasts := fmt.Sprintf("nowcast_date,horizon,output_type,output_type_id,value\n%s,%d,mean,NA,5\n", c.origin, c.horizon)
		for _, truth := range []string{
			"date,oracle_value\n2020-01-01,1\n" + c.date + ",7\n",
			fmt.Sprintf("nowcast_date,horizon,oracle_value\n%s,9,1\n%[1]s,%d,7\n", c.origin, c.horizon),
		} {
			table := readHub(t, smallHub(t, roundOf("nowcast_date", stepsOf(c.unit)), forecasts, truth, nil), casefmt.TableOptions{})
			got := []any{table.Origin.At(0).Format(time.DateOnly), table.Time.At(0).Format(time.DateOnly), table.Actual[0], table.Delay, table.Unclear}
			wantSame(t, got, []any{c.origin, c.date, 7.0, c.delayInDays * 24 * time.Hour, ""}, nil)
		}
	}
}

func TestAHorizonGivesNoDateToATargetThatIsNoStepAhead(t *testing.T) {
	rounds := roundOf("origin_date", `"target_metadata": [{"is_step_ahead": false, "time_unit": "week"}]`)
	forecasts := "origin_date,horizon,output_type,output_type_id,value\n2024-01-06,0,mean,NA,5\n2024-01-13,0,mean,NA,6\n"
	table := readHub(t, smallHub(t, rounds, forecasts, "date,oracle_value\n2024-01-06,1\nNA,7\n", nil), casefmt.TableOptions{})
	wantSame(t, []any{table.Actual, strings.Contains(table.Unclear, "no date")}, []any{[]float64{7, 7}, true}, nil)
}

func TestAHubsRoundsMayDifferInTheirTaskIDs(t *testing.T) {
	rounds := roundOf("origin_date", `"task_ids": {"origin_date": {}, "horizon": {}, "location": {"required": ["01"]}}, `+stepsOf("week")) + "," +
		roundOf("reference_date", `"task_ids": {"reference_date": {}, "horizon": {}, "target_date": {}, "location": {"optional": ["01"]},
			"age": {"optional": ["old"]}}, `+stepsOf("week"))
	first := "origin_date,horizon,location,output_type,output_type_id,value\n2024-01-06,1,1,mean,,5\n"
	second := "reference_date,horizon,target_date,location,age,output_type,output_type_id,value\n2024-01-13,1,2024-01-20,01,old,mean,NA,6\n"
	truth := "date,location,age,oracle_value\n2024-01-13,1.0,,50\n2024-01-13,01,old,9\n2024-01-20,01,old,60\n2024-01-20,01,NA,9\n"
	table := readHub(t, smallHub(t, rounds, first, truth, files{"model-output/a/2.csv": second}), casefmt.TableOptions{})
	wantSame(t, []any{table.Actual, table.Origin.At(1), table.Unclear}, []any{[]float64{50, 60}, day(2024, 1, 13), ""}, nil)

	for want, text := range map[string]string{
		"needs a value": strings.Replace(first, ",1,1,", ",1,NA,", 1),
		"same columns":  "origin_date,horizon,output_type,output_type_id,value\n2024-01-13,1,mean,NA,5\n",
	} {
		hub := smallHub(t, rounds, first, truth, files{"model-output/b/1.csv": text})
		_, _, err := casefmt.ReadTable(t.Context(), hub, casefmt.TableOptions{})
		wantRefusal(t, err, "location", want)
		wantSame(t, readHub(t, hub, casefmt.TableOptions{Ignore: []string{"b"}}).Actual, []float64{50}, nil)
	}
}

func TestAHubsIDsAreSpeltByItsTasks(t *testing.T) {
	forecasts := "reference_date,target_date,location,output_type,output_type_id,value\n" +
		"2024-01-06,2024-01-13,1,mean,NA,5\n2024-01-13,2024-01-20,01,mean,NA,5\n2024-01-13,2024-01-20,US,mean,NA,5\n"
	truth := "date,location,oracle_value\n2024-01-13,1,7\n2024-01-20,01,8\n2024-01-20,US,9\n"
	for listed, want := range map[string]string{`["01"]`: "01 US", `[1]`: "1 US", `["1", "01"]`: "1 01 US", `null`: "unclear", `["001", "01"]`: "unclear"} {
		rounds := roundOf("reference_date", `"task_ids": {"location": {"optional": `+listed+`}}`)
		table := readHub(t, smallHub(t, rounds, forecasts, truth, nil), casefmt.TableOptions{})
		got := strings.Join(table.Series.Values, " ")
		if strings.Contains(table.Unclear, "may be the same location") {
			got = "unclear"
		}
		wantSame(t, []any{listed, got, table.Actual}, []any{listed, want, []float64{7, 8, 9}}, nil)
	}
}

func TestAHubsCategoriesInEachSchema(t *testing.T) {
	forecasts := rowsOf("reference_date,target_date,output_type,output_type_id,value", 3, func(i int) string {
		return "2024-01-06,2024-01-13,pmf," + []string{"some,0.5", "all,0.3", "none,0.2"}[i]
	})
	truth := "date,output_type,output_type_id,oracle_value\n2024-01-13,pmf,none,1\n2024-01-13,pmf,some,0\n"
	pmf := func(ids string) string { return roundOf("reference_date", `"output_type": {"pmf": {`+ids+`}}`) }
	const list = `["none", "some", "all"]`
	for rounds, ordered := range map[string]bool{
		pmf(`"output_type_id": {"required": ` + list + `}`):                                                                         true,
		pmf(`"output_type_id": {"required": null, "optional": ` + list + `}`):                                                       true,
		pmf(`"type_id": {"required": ` + list + `, "optional": null}`):                                                              true,
		pmf(`"output_type_id": {"required": ["none", "all"], "optional": ["some"]}`):                                                false,
		pmf(`"type_id": {"required": `+list+`}`) + "," + pmf(`"type_id": {"required": ["some", "none", "all"]}`):                    false,
		roundOf("", `"output_type": {"pmf": {"type_id": {"required": `+list+`}}}, "target_metadata": [{"target_type": "nominal"}]`): false,
	} {
		table := readHub(t, smallHub(t, rounds, forecasts, truth, nil), casefmt.TableOptions{})
		isListed := strings.Join(table.Categories, " ") == "none some all"
		if table.Unordered == ordered || ordered && !isListed || table.Categories[int(table.Actual[0])] != "none" {
			t.Errorf("%s: the categories are %q, unordered %t, and the outcome %v", rounds, table.Categories, table.Unordered, table.Actual)
		}
	}
}

func TestAPeaksWeeksAreInTheOrderOfTheCalendar(t *testing.T) {
	forecasts := "reference_date,output_type,output_type_id,value\n2024-11-02,pmf,2025-01-04,0.5\n2024-11-02,pmf,2024-12-28,0.5\n"
	truth := "output_type,output_type_id,oracle_value\npmf,2025-01-04,1\n"
	table := readHub(t, smallHub(t, "", forecasts, truth, nil), casefmt.TableOptions{})
	wantSame(t, []any{table.Categories, table.Unordered, table.Actual}, []any{[]string{"2024-12-28", "2025-01-04"}, false, []float64{1}}, nil)
}

func TestAHubsTargetKeyMayHaveAnyName(t *testing.T) {
	rounds := roundOf("reference_date", `"target_metadata": [{"target_keys": {"outcome": "cases"}}, {"target_keys": {"outcome": "deaths"}}]`)
	forecasts := "reference_date,target_date,outcome,output_type,output_type_id,value\n" +
		"2024-01-06,2024-01-13,cases,mean,NA,5\n2024-01-06,2024-01-13,deaths,mean,NA,1\n2024-01-06,2024-01-13,beds,mean,NA,1\n"
	hub := smallHub(t, rounds, forecasts, "date,outcome,oracle_value\n2024-01-13,cases,7\n2024-01-13,deaths,2\n", files{"model-output/b/1.csv": forecasts})
	_, _, err := casefmt.ReadTable(t.Context(), hub, casefmt.TableOptions{})
	wantRefusal(t, err, "cannot be averaged", "outcome")
	tables, warnings, err := casefmt.ReadTables(t.Context(), hub, casefmt.TableOptions{By: []string{"outcome"}})
	if err != nil || len(tables) != 2 || len(warnings) != 1 || !strings.Contains(warnings[0].Message, "beds") {
		t.Fatalf("%d tables, %v, %v", len(tables), warnings, err)
	}
	wantSame(t, []float64{tables[0].Actual[0], tables[1].Actual[0]}, []float64{7, 2}, nil)
}

func TestTargetsThatOnlyTheirIDsTellApart(t *testing.T) {
	task := func(id, places string) string {
		return roundOf("reference_date", fmt.Sprintf(`"task_ids": {"location": {"optional": %s}}, "output_type": {"mean": {}},
			"target_metadata": [{"target_id": %q, "target_keys": null}]`, places, id))
	}
	rounds := task("cases", `["01", "02"]`) + "," + task("deaths", `["US"]`)
	const header = "reference_date,target_date,location,output_type,output_type_id,value"
	forecasts := rowsOf(header, 3, func(i int) string { return "2024-01-06,2024-01-13," + []string{"1", "02", "US"}[i] + ",mean,NA,5" })
	truth := "date,location,oracle_value\n2024-01-13,01,7\n2024-01-13,02,8\n2024-01-13,US,9\n"
	hub := smallHub(t, rounds, forecasts, truth, nil)
	if table := readHub(t, hub, casefmt.TableOptions{}); !strings.Contains(table.Unclear, `"cases", "deaths"`) {
		t.Errorf("both targets together: %q", table.Unclear)
	}
	table := readHub(t, hub, casefmt.TableOptions{Where: []casefmt.Filter{where("location", "01", "02")}})
	wantSame(t, []any{table.Actual, table.Unclear}, []any{[]float64{7, 8}, ""}, nil)

	named := rowsOf(header+",target_id", 2, func(i int) string { return "2024-01-06,2024-01-13,US,mean,NA,5," + []string{"cases", "deaths"}[i] })
	hub = smallHub(t, task("cases", `["US"]`)+","+task("deaths", `["US"]`), named,
		"date,location,target_id,oracle_value\n2024-01-13,US,cases,7\n2024-01-13,US,deaths,2\n", nil)
	_, _, err := casefmt.ReadTable(t.Context(), hub, casefmt.TableOptions{})
	wantRefusal(t, err, "cannot be averaged", "target_id")
	table = readHub(t, hub, casefmt.TableOptions{Where: []casefmt.Filter{where("target_id", "deaths")}})
	wantSame(t, []any{table.Actual, table.Unclear}, []any{[]float64{2}, ""}, nil)
}

func TestHubsThatTheirConfigurationDoesNotSettle(t *testing.T) {
	const forecasts = "origin_date,horizon,target,output_type,output_type_id,value\n2024-01-06,1,cases,mean,NA,5\n"
	const truth = "date,target,oracle_value\n2024-01-13,cases,7\n"
	for want, changed := range map[string]files{
		"tasks.json:2":          {"hub-config/tasks.json": "{\n,}"},
		"no dates to count":     {"model-output/a/1.csv": strings.Replace(forecasts, "origin_date", "issued", 1)},
		"time_unit":             {"hub-config/tasks.json": "{}"},
		"allows no object":      {"hub-config/tasks.json": `{"rounds": {}}`},
		"outside the hub":       {"hub-config/admin.json": `{"model_output_dir": "../forecasts"}`},
		"whole number of weeks": {"model-output/a/1.csv": strings.Replace(forecasts, ",1,", ",1.5,", 1)},
		"no observations of":    {"target-data/oracle-output.csv": strings.Replace(truth, "cases", "deaths", 1)},
		"no observation has":    {"target-data/oracle-output.csv": strings.Replace(truth, "-13", "-14", 1)},
		"date_col":              {"target-data/oracle-output.csv": strings.Replace(truth, "date", "week_ending", 1)},
	} {
		_, _, err := casefmt.ReadTable(t.Context(), smallHub(t, roundOf("origin_date", stepsOf("week")), forecasts, truth, changed), casefmt.TableOptions{})
		wantRefusal(t, err, want)
	}
}

func TestTheOrderOfAHubsRowsChangesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	hub := hubForecasts()
	hub["target-data/oracle-output.csv"] = oracle
	trend := casefmt.TableOptions{Where: []casefmt.Filter{where("target", "trend")}}
	want := mustCompare(t, hub.write(t), "rps", trend)
	for range 3 {
		for name, text := range hub {
			rows := strings.Split(strings.TrimSpace(text), "\n")
			random.Shuffle(len(rows)-1, func(i, j int) { rows[i+1], rows[j+1] = rows[j+1], rows[i+1] })
			hub[name] = strings.Join(rows, "\n") + "\n"
		}
		// The cumulative probabilities miss by 0.1 and 0.1, and by 0.1 and 0.3.
		got := mustCompare(t, hub.write(t), "rps", trend)
		wantLosses(t, got, map[string]float64{"team-near": 0.02, "team-far": 0.1})
		wantSame(t, got.Summary, want.Summary, nil)
	}
}

// A hub keeps the task ids of a run of rows once, and a plain table keeps every row.
func TestAHubHoldsWhatItsPlainTableDoes(t *testing.T) {
	const header = "reference_date,target_end_date,location,output_type,output_type_id,value"
	testkit.Check(t, func(rt *rapid.T) {
		outputType := rapid.SampledFrom([]string{"quantile", "sample"}).Draw(rt, "output type")
		hub := files{"target-data/time-series.csv": "date,location,observation\n2024-01-13,a,1\n2024-01-13,b,1\n2024-01-13,c,1\n"}
		plain := "model,observed," + header + "\n"
		for _, model := range []string{"m", "n"} {
			var rows []string
			for i := range rapid.IntRange(7, 9).Draw(rt, "rows") {
				value := rapid.IntRange(0, 50).Draw(rt, "value")
				rows = append(rows, fmt.Sprintf("2024-01-06,2024-01-13,%c,%s,0.%d,%d\n", 'a'+i/3, outputType, 1+i%3, value))
			}
			if rapid.Bool().Draw(rt, "shuffled") {
				rows = rapid.Permutation(rows).Draw(rt, "order")
			}
			cut := rapid.IntRange(1, len(rows)-1).Draw(rt, "end of the first file")
			hub["model-output/"+model+"/1.csv"] = header + "\n" + strings.Join(rows[:cut], "")
			hub["model-output/"+model+"/2.csv"] = header + "\n" + strings.Join(rows[cut:], "")
			plain += model + ",1," + strings.Join(rows, model+",1,")
		}
		hub["plain.csv"] = plain
		dir := hub.write(t)
		opts := casefmt.TableOptions{Series: []string{"location"}}
		if rapid.Bool().Draw(rt, "filtered") {
			opts.Where = append(opts.Where, where("location", "a", "c"))
		}
		got, want := readHub(t, dir, opts), readHub(t, filepath.Join(dir, "plain.csv"), opts)
		if fmt.Sprint(got.Models, got.Levels, got.Series.Values) != fmt.Sprint(want.Models, want.Levels, want.Series.Values) {
			rt.Fatalf("the hub has %v of %v, and the table %v of %v", got.Models, got.Series, want.Models, want.Series)
		}
	})
}

func TestAProblemInsideAHubsForecastNamesItsLine(t *testing.T) {
	const truth = "date,target,oracle_value\n2024-01-13,cases,7\n2024-01-13,deaths,2\n"
	rows := func(outputType, last string) string {
		text := "reference_date,target_date,target,output_type,output_type_id,value\n"
		for _, row := range []string{"cases,%s,0.25,1", "cases,%s,0.5,2", "deaths,%s,0.25,1", "deaths,%s,0.5,2", "deaths,%s," + last} {
			text += "2024-01-06,2024-01-13," + fmt.Sprintf(row, outputType) + "\n"
		}
		return text
	}
	for _, c := range []struct{ outputType, last, want string }{
		{"quantile", "0.5,3", "2.csv:5 gives the same model another value"},
		{"quantile", "7,3", "between 0 and 1"},
		{"quantile", "0.75,many", "many"},
		{"quantile", "0.75,-999", "code for no value"},
		{"sample", "0.5,3", "2.csv:5 has the same sample"},
	} {
		hub := smallHub(t, "", rows(c.outputType, "0.75,3"), truth, files{"model-output/b/2.csv": rows(c.outputType, c.last)})
		_, _, err := casefmt.ReadTables(t.Context(), hub, casefmt.TableOptions{By: []string{"target"}})
		wantRefusal(t, err, "2.csv:6", c.want)
	}
}
