package casefmt_test

import (
	"bytes"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/internal/wording"
)

var hostile = []string{
	"=1+1", "+x", "-x", "@x", "'=x", "../../up", `..\up`, "/abs", "..", "CON", "a|b", "<script>", `"q"`, "a,b;c\td", "a\nb", "a\rb", "a\r\nb",
	"\x1b[31m", "a\x00b", "\u202ex", "#x", "sep=;", "é", "😀", "}{", "A", "a", "NA",
}

// labels are in the form in which text is read: trimmed, and NFC.
var labels = rapid.Custom(func(t *rapid.T) string {
	return strings.Join(rapid.SliceOfN(rapid.SampledFrom(hostile), 1, 2).Draw(t, "parts"), "")
})

func distinct(least, most int) *rapid.Generator[[]string] {
	return rapid.SliceOfNDistinct(labels, least, most, rapid.ID)
}

var instants = rapid.Custom(func(t *rapid.T) time.Time {
	zone := time.FixedZone("", 900*rapid.IntRange(-48, 56).Draw(t, "quarter hours"))
	return time.Unix(rapid.Int64Range(-4e9, 4e9).Draw(t, "seconds"), rapid.SampledFrom([]int64{0, 1, 5e8}).Draw(t, "nanoseconds")).In(zone)
})

func drawCase(t *rapid.T, id string) forecast.Case {
	c := forecast.Case{
		ID: id, Domain: labels.Draw(t, "domain"), Source: labels.Draw(t, "source"), License: "MIT", Note: rapid.String().Draw(t, "note"),
		Synthetic: rapid.Bool().Draw(t, "synthetic"), ClusterID: labels.Draw(t, "cluster"), Platform: labels.Draw(t, "platform"),
		Shocks: distinct(0, 2).Draw(t, "shocks"), Nodes: slices.Sorted(slices.Values(distinct(0, 4).Draw(t, "nodes"))),
		Extra: []forecast.Field{{Name: labels.Draw(t, "extra"), JSON: `{"n":[1.50,null]}`}},
	}
	date := day(rapid.IntRange(1, 9000).Draw(t, "year"), 1, 1)
	column := forecast.Column{Name: labels.Draw(t, "column")}
	for i := range rapid.IntRange(1, 5).Draw(t, "rows") {
		date = date.Add(rapid.SampledFrom([]time.Duration{24 * time.Hour, time.Hour, 1}).Draw(t, "step"))
		c.Dates, c.Values = append(c.Dates, date), append(c.Values, rapid.Float64Range(0, 1).Draw(t, "P"))
		column.Values = append(column.Values, []float64{rapid.Float64().Draw(t, "x"), 1.234, math.NaN()}[i%3])
		c.Interventions = append(c.Interventions, forecast.Intervention{Date: date, Label: labels.Draw(t, "label")})
	}
	c.Columns, c.Interventions[0].Announced = []forecast.Column{column}, date
	for i := range rapid.IntRange(0, len(c.Nodes)).Draw(t, "edges") {
		c.Edges = append(c.Edges, forecast.Edge{Source: c.Nodes[i], Target: c.Nodes[i/2], Weight: rapid.Float64Range(-9, 9).Draw(t, "weight")})
	}
	return c
}

func TestCasesSurviveWriting(t *testing.T) {
	root := t.TempDir()
	testkit.Check(t, func(t *rapid.T) {
		var cases []forecast.Case
		for _, id := range slices.Sorted(slices.Values(distinct(1, 2).Draw(t, "ids"))) {
			cases = append(cases, drawCase(t, id))
		}
		dir, err := os.MkdirTemp(root, "")
		if err = errors.Join(err, casefmt.WriteCases(dir, cases)); err != nil {
			t.Fatal(err)
		}
		got, _, err := casefmt.ReadCases(t.Context(), dir, casefmt.Options{})
		wantSame(t, got, cases, err)
	})
}

func TestForecastTablesSurviveWriting(t *testing.T) {
	path := tempFile(t, "")
	testkit.Check(t, func(t *rapid.T) {
		var rows []casefmt.ForecastRow
		for _, id := range distinct(1, 6).Draw(t, "ids") {
			rows = append(rows, casefmt.ForecastRow{CaseID: id, Date: instants.Draw(t, "date").UTC(), Value: rapid.Float64Range(-2, 2).Draw(t, "value")})
		}
		text := []byte("case_id,date,forecast\n")
		for _, row := range rows {
			text = wording.AppendCSV(text, wording.Cell(row.CaseID), row.Date.Format(time.RFC3339Nano), fmt.Sprint(row.Value))
		}
		if err := os.WriteFile(path, text, 0o644); err != nil {
			t.Fatal(err)
		}
		got, _, err := casefmt.ReadForecastTable(path, casefmt.Options{})
		wantSame(t, got, rows, err)
	})
}

// wantNoFormula reads CSV as another program would, and checks a column of text.
func wantNoFormula(t fataler, text []byte, column int) {
	rows, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	for _, row := range rows {
		if strings.ContainsAny(row[column][:min(1, len(row[column]))], "=+-@\t\r") {
			t.Fatalf("a spreadsheet would run %q", row[column])
		}
	}
	wantSame(t, len(rows) > 1, true, err)
}

func survives[T any](t *rapid.T, path string, record T, write func(io.Writer, []T) error,
	read func(context.Context, string, casefmt.Options, func(T) error) ([]forecast.Warning, error)) {
	var text bytes.Buffer
	if err := errors.Join(write(&text, []T{record, record}), os.WriteFile(path, text.Bytes(), 0o644)); err != nil {
		t.Fatal(err)
	}
	var got []T
	warnings, err := read(t.Context(), path, casefmt.Options{}, keep(&got))
	wantSame(t, got, []T{record, record}, err)
	wantSame(t, []int{len(warnings), bytes.Count(text.Bytes(), []byte("\n"))}, []int{0, 2}, nil)
}

func TestRecordsSurviveWriting(t *testing.T) {
	path := tempFile(t, "")
	testkit.Check(t, func(t *rapid.T) {
		text := distinct(5, 5).Draw(t, "text")
		q := forecast.Question{
			ParticipantID: text[0], Task: text[1], Text: text[2], Time: instants.Draw(t, "time"), Answers: distinct(2, 20).Draw(t, "answers"),
			Horizon: time.Duration(rapid.Int64Range(1, 1000).Draw(t, "n")) * rapid.SampledFrom([]time.Duration{1, time.Second, time.Minute, time.Hour}).Draw(t, "unit"),
		}
		f := forecast.Forecast{
			ParticipantID: q.ParticipantID, Task: q.Task, Time: q.Time, Horizon: q.Horizon, Question: q.Text, Answers: q.Answers,
			Probabilities: make([]float64, len(q.Answers)), Model: text[3], EvidenceTier: text[4],
		}
		f.Probabilities[0] = rapid.Float64Range(0, 0.99).Draw(t, "p")
		f.Probabilities[len(q.Answers)-1] = 0.99 - f.Probabilities[0]
		o := forecast.Outcome{ParticipantID: q.ParticipantID, Task: q.Task, ForecastTime: q.Time, Answers: q.Answers, Adjudication: text[3]}
		if o.Resolved = rapid.Bool().Draw(t, "resolved"); o.Resolved {
			o.Answer, o.ResolutionTime = q.Answers[1], q.Time.Add(q.Horizon).UTC()
		}
		survives(t, path, q, casefmt.WriteQuestions, casefmt.ReadQuestions)
		survives(t, path, f, casefmt.WriteForecasts, casefmt.ReadForecasts)
		survives(t, path, o, casefmt.WriteOutcomes, casefmt.ReadOutcomes)
		survives(t, path, forecast.Evidence{ParticipantID: o.Answer, Time: q.Time, Tier: text[4], Kind: text[3], Content: rapid.String().Draw(t, "content")},
			casefmt.WriteEvidence, casefmt.ReadEvidence)
	})
}

func TestNoIDLeavesItsFolderAndNoCellIsAFormula(t *testing.T) {
	var cases []forecast.Case
	for _, id := range hostile {
		series := forecast.Series{Dates: cleanDates, Values: cleanValues, Columns: []forecast.Column{{Name: id, Values: cleanValues}}}
		cases = append(cases, forecast.Case{ID: id, Series: series, Nodes: hostile})
	}
	root := t.TempDir()
	if err := casefmt.WriteCases(filepath.Join(root, "a", "b", "cases"), cases); err != nil {
		t.Fatal(err)
	}
	folders := map[string]bool{}
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		parts := strings.Split(path, "/")
		if len(parts) != 5 || parts[2] != "cases" || strings.ContainsAny(parts[3], `.\:<>|"`+"\n\x1b") {
			t.Fatalf("wrote %q", path)
		}
		folders[strings.ToLower(parts[3])] = true
		text, err := os.ReadFile(filepath.Join(root, path))
		if column, ok := map[string]int{"network.csv": 0, "timeseries.csv": 2}[parts[4]]; ok {
			wantNoFormula(t, text, column)
		}
		return err
	})
	wantSame(t, len(folders), len(hostile), err)
}

func TestMessagesHoldNoControlCharacter(t *testing.T) {
	_, _, err := readSeries(t, "date,P,\x1b[2J\n\"2020\n\x1b[2J\",0.1\n", casefmt.Options{})
	_, warnings, _ := readCase(t, files{"meta.json": `{"case_id": "a\u001b[2J\nb"}`}, casefmt.Options{})
	for _, message := range []string{wantRefusal(t, err).Error(), warnings[0].Message} {
		if strings.ContainsAny(message, "\x1b\n") || !strings.Contains(message, "[2J") {
			t.Errorf("%q", message)
		}
	}
}

func TestRewritingACaseKeepsWhatItLackedAndDropsItsOldNetwork(t *testing.T) {
	dir := files{"a/timeseries.csv": cleanSeries, "a/network.csv": "node\nx\n"}.write(t)
	cases, _, err := casefmt.ReadCases(t.Context(), dir, casefmt.Options{})
	cases[0].Nodes = nil
	wantSame(t, len(cases[0].Absent), 6, errors.Join(err, casefmt.WriteCases(dir, cases)))
	again, _, err := casefmt.ReadCases(t.Context(), dir, casefmt.Options{})
	wantSame(t, again, cases, err)
}

func TestWritersRefuseWhatWouldNotReadBack(t *testing.T) {
	good := forecast.Case{ID: "a", Series: forecast.Series{Dates: cleanDates, Values: cleanValues}}
	clashing, twins := good, cleanForecast
	clashing.ID, clashing.Extra = "b", []forecast.Field{{Name: "Case ID", JSON: "1"}}
	twins.Answers = []string{"café", "cafe\u0301", "home"}
	dir := filepath.Join(t.TempDir(), "cases")
	for name, err := range map[string]error{
		"one id twice":    casefmt.WriteCases(dir, []forecast.Case{good, good}),
		"no series":       casefmt.WriteCases(dir, []forecast.Case{good, {ID: "b"}}),
		"a field twice":   casefmt.WriteCases(dir, []forecast.Case{good, clashing}),
		"one label twice": casefmt.WriteForecasts(io.Discard, []forecast.Forecast{twins}),
		"no answers":      casefmt.WriteQuestions(io.Discard, []forecast.Question{{}}),
		"no tier":         casefmt.WriteEvidence(io.Discard, []forecast.Evidence{{Time: eightAM}}),
	} {
		if !errors.Is(err, forecast.ErrInvalid) {
			t.Errorf("%s: error %v", name, err)
		}
	}
	if _, err := os.Stat(dir); err == nil {
		t.Error("a refused call wrote files")
	}
}
