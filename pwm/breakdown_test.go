package pwm

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/mat"
	"pgregory.net/rapid"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pwm/internal/protocol"
)

// addCrowd asks the people numbered from first, for count, one question.
func (r *recordSet) addCrowd(day int, task string, horizon time.Duration, first, count int) {
	for person := first; person < first+count; person++ {
		r.add(day, fmt.Sprint(person), "tea", 0.75)
		f, o := &r.forecasts[len(r.forecasts)-1], &r.outcomes[len(r.outcomes)-1]
		f.Task, f.Horizon, o.Task = task, horizon, task
	}
}

func shownCells(cells []Cell) (names []string) {
	for _, cell := range cells {
		if !cell.Withheld {
			names = append(names, cell.Name)
		}
	}
	return names
}

func TestASmallCellTakesASecondWithIt(t *testing.T) {
	var records recordSet
	records.addCrowd(0, "big", time.Hour, 0, 9)
	records.addCrowd(0, "middling", time.Hour, 0, 5)
	records.addCrowd(0, "small", time.Hour, 0, 4)
	b := records.evaluate(t, noWarmUp()).Systems[0].Breakdowns
	if !slices.Equal(shownCells(b.Task), []string{"big"}) || b.Task[0].People != 9 || b.Horizon[0].Scored != 18 || b.Week[0].Name != "2026-03-02" {
		t.Errorf("breakdowns = %+v", b)
	}
	if small := b.Task[2]; small.People != 0 || small.Scored != 0 || !math.IsNaN(small.LogScoreBits+small.R1Bits) || !math.IsNaN(small.R2Bits) {
		t.Errorf("a withheld cell shows %+v", small)
	}
	testkit.Close(t, "skill of a cell", b.Task[0].R2Bits, 1+math.Log2(0.9999*0.75+0.00005), 1e-12)
}

func TestOneBreakdownDoesNotGiveAwayAnother(t *testing.T) {
	// The 1h horizon less the task "big" would be the task "small".
	var records recordSet
	records.addCrowd(0, "big", time.Hour, 0, 9)
	records.addCrowd(0, "small", time.Hour, 0, 1)
	records.addCrowd(0, "slow", 2*time.Hour, 0, 5)
	if b := records.evaluate(t, noWarmUp()).Systems[0].Breakdowns; len(shownCells(b.Task)) != 1 || len(shownCells(b.Horizon)) != 0 {
		t.Errorf("breakdowns = %+v", b)
	}
}

func TestThinDaysAreJoined(t *testing.T) {
	var records recordSet
	for day, people := range map[int]int{0: 5, 1: 2, 2: 5, 3: 1, 7: 3, 14: 5, 15: 5, 21: 5} {
		records.addCrowd(day, "task", time.Hour, 0, people)
	}
	s := records.evaluate(t, noWarmUp()).Systems[0]
	var points []string
	for _, point := range s.Cumulative {
		points = append(points, fmt.Sprint(point.Day.Day(), ":", point.Scored))
	}
	if !slices.Equal(points, []string{"2:5", "5:13", "17:26", "23:31"}) || !slices.Equal(shownCells(s.Breakdowns.Week), []string{"2026-03-02", "2026-03-23"}) {
		t.Errorf("points %v, weeks %v", points, shownCells(s.Breakdowns.Week))
	}
	testkit.Close(t, "the last point", s.Cumulative[3].R2Bits, s.Skill.R2.Bits, 1e-12)
}

func TestSmallBinsAreJoined(t *testing.T) {
	for crowd, want := range map[int]string{6: "0-0.3:6 0.3-1:8", 3: "0-1:withheld"} {
		var records recordSet
		for i := range crowd {
			records.add(0, fmt.Sprint("p", i), "tea", 0.75)
		}
		records.add(0, "odd", "tea", 0.55)
		var bins []string
		for _, bin := range records.evaluate(t, noWarmUp()).Systems[0].Calibration.Bins {
			count := fmt.Sprint(bin.Count)
			if bin.Withheld && bin.Count == 0 && math.IsNaN(bin.Frequency) && math.IsNaN(bin.MeanProbability) {
				count = "withheld"
			}
			bins = append(bins, fmt.Sprint(bin.From, "-", bin.To, ":", count))
		}
		if got := fmt.Sprint(bins); got != "["+want+"]" {
			t.Errorf("with a crowd of %d the bins are %s, want %s", crowd, got, want)
		}
	}
}

// A forecastSet picks the forecasts behind a published sum.
type forecastSet func(forecast.Forecast) bool

func mondayOf(f forecast.Forecast) string {
	return f.Time.AddDate(0, 0, -(int(f.Time.Weekday())+6)%7).Format(time.DateOnly)
}

func publishedSums(s System) []forecastSet {
	sets := []forecastSet{func(forecast.Forecast) bool { return true }}
	for _, name := range shownCells(s.Breakdowns.Task) {
		sets = append(sets, func(f forecast.Forecast) bool { return f.Task == name })
	}
	for _, name := range shownCells(s.Breakdowns.Horizon) {
		sets = append(sets, func(f forecast.Forecast) bool { return protocol.HorizonName(f.Horizon) == name })
	}
	for _, name := range shownCells(s.Breakdowns.Week) {
		sets = append(sets, func(f forecast.Forecast) bool { return mondayOf(f) == name })
	}
	for _, point := range s.Cumulative {
		sets = append(sets, func(f forecast.Forecast) bool { return f.Time.Before(point.Day.AddDate(0, 0, 1)) })
	}
	return sets
}

func rankOver(t *rapid.T, sets []forecastSet, forecasts []forecast.Forecast) int {
	indicators := mat.NewDense(len(sets), len(forecasts), nil)
	for i, set := range sets {
		for k, f := range forecasts {
			if set(f) {
				indicators.Set(i, k, 1)
			}
		}
	}
	var svd mat.SVD
	if !svd.Factorize(indicators, mat.SVDNone) {
		t.Fatal("the decomposition failed")
	}
	return svd.Rank(1e-9)
}

// If some combination of the published sums involved only a few people, leaving
// those people out would lower the rank of the sums.
func TestNoCombinationOfPublishedSumsIsolatesFewPeople(t *testing.T) {
	const people, minPeople = 5, 3
	testkit.Check(t, func(t *rapid.T) {
		var records recordSet
		records.addCrowd(0, "0", time.Hour, 0, people)
		for _, cell := range rapid.SliceOfNDistinct(rapid.IntRange(1, 26), 1, 9, rapid.ID).Draw(t, "cells") {
			first := rapid.IntRange(0, people-1).Draw(t, "first")
			horizon := time.Duration(rapid.IntRange(1, 2).Draw(t, "hours")) * time.Hour
			records.addCrowd(cell/3*3, fmt.Sprint(cell%3), horizon, first, rapid.IntRange(1, people-first).Draw(t, "count"))
		}
		opts := noWarmUp()
		opts.MinCellPeople = minPeople
		result, err := records.join(t).Evaluate(t.Context(), opts)
		if err != nil {
			t.Fatal(err)
		}
		sets := publishedSums(result.Systems[0])
		full := rankOver(t, sets, records.forecasts)
		for pair := range people * people {
			few := []string{fmt.Sprint(pair / people), fmt.Sprint(pair % people)}
			others := slices.DeleteFunc(slices.Clone(records.forecasts), func(f forecast.Forecast) bool { return slices.Contains(few, f.ParticipantID) })
			if few[0] < few[1] && rankOver(t, sets, others) < full {
				t.Fatalf("people %v can be isolated from %+v and %+v", few, result.Systems[0].Breakdowns, result.Systems[0].Cumulative)
			}
		}
	})
}

func TestNoOutputNamesAPersonQuestionOrAnswer(t *testing.T) {
	for _, people := range []int{1, 8} {
		records := syntheticRecords(t, SyntheticOptions{People: people, Days: 20, PrivateLabels: true})
		for i := range records.forecasts {
			f := &records.forecasts[i]
			f.ParticipantID, f.Question, f.Position.File = "secret-"+f.ParticipantID, "A secret question?", "secret.jsonl"
		}
		for i := range records.outcomes {
			records.outcomes[i].ParticipantID = "secret-" + records.outcomes[i].ParticipantID
		}
		records.forecasts = append(records.forecasts, records.forecasts[0])
		result, dir := records.evaluate(t, noWarmUp()), t.TempDir()
		var all strings.Builder
		if err := result.WriteText(&all); err != nil {
			t.Fatal(err)
		}
		if err := result.WriteDir(dir); err != nil {
			t.Fatal(err)
		}
		err := fs.WalkDir(os.DirFS(dir), ".", func(path string, file fs.DirEntry, err error) error {
			if err != nil || file.IsDir() {
				return err
			}
			data, err := fs.ReadFile(os.DirFS(dir), path)
			fmt.Fprintln(&all, path, string(data))
			return err
		})
		if err != nil || !strings.Contains(all.String(), "metrics.json {") || !strings.Contains(all.String(), "report.html <") {
			t.Fatalf("the outputs are incomplete (error %v)", err)
		}
		for _, private := range []string{"secret", "P00", "project-"} {
			if strings.Contains(all.String(), private) {
				t.Errorf("with %d people, an output holds %q", people, private)
			}
		}
	}
}
