package parquet

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	writer "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"pgregory.net/rapid"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

// figures returns all that a comparison finds about models and pairs.
func figures(t rapid.TB, path string, opts casefmt.TableOptions) string {
	t.Helper()
	table, _, err := casefmt.ReadTable(context.Background(), path, opts)
	if err != nil {
		t.Fatal(err)
	}
	scorer, err := table.Scorer("")
	if err != nil {
		t.Fatal(err)
	}
	c, err := forecast.CompareTable(context.Background(), table, scorer, forecast.CompareOptions{})
	if err != nil {
		t.Fatal(err)
	}
	text, err := json.MarshalIndent([]any{c.Summary, c.Shared, c.Models, c.Pairs}, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func save(t rapid.TB, path string, data []byte) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, data, 0o600)); err != nil {
		t.Fatal(err)
	}
}

func TestFilesGiveTheFiguresOfTheirTwin(t *testing.T) {
	spark := t.TempDir()
	for name, data := range map[string][]byte{
		"part-00000.snappy.parquet":      contents(t, "testdata/parquet-parts/part-0.parquet"),
		"000001_0":                       contents(t, "testdata/parquet-parts/part-1.parquet"),
		".part-00000.snappy.parquet.crc": []byte("crc\x00"),
		"_SUCCESS":                       nil,
		"_temporary/0/part-2.parquet":    contents(t, "testdata/parquet-parts/part-1.parquet"),
	} {
		save(t, filepath.Join(spark, name), data)
	}
	if _, warnings, err := casefmt.ReadTable(t.Context(), spark, casefmt.TableOptions{}); err != nil || len(warnings) > 0 {
		t.Errorf("Spark's folder: %v, %v", warnings, err)
	}
	for path, opts := range map[string]casefmt.TableOptions{
		"testdata/parquet-bool.parquet":    {},
		"testdata/parquet-uint32.parquet":  {},
		"testdata/parquet-2262.parquet":    {},
		"testdata/parquet-int96.parquet":   {},
		"testdata/parquet-float16.parquet": {},
		"testdata/parquet-list.parquet":    {},
		"testdata/parquet-extension.pq":    {Where: []casefmt.Filter{{Column: "ds", Operator: ">", Values: []string{"2024-01-05"}}}},
		"testdata/parquet-parts":           {},
		"testdata/parquet-hive":            {},
		"testdata/parquet-hive/":           {Ignore: []string{"cutoff"}, Where: []casefmt.Filter{{Column: "unique_id", Values: []string{"s2"}}}},
		spark:                              {},
	} {
		twin := "testdata/parquet.clean.csv"
		if strings.Contains(path, "uint32") {
			twin = "testdata/parquet-uint32.clean.csv" // the same values plus 2³¹ − 100, which changes the percentage errors
		}
		if diff := cmp.Diff(figures(t, twin, opts), figures(t, path, opts)); diff != "" {
			t.Errorf("%s: %s", path, diff)
		}
	}
}

func TestRefusals(t *testing.T) {
	dir, whole := t.TempDir(), contents(t, "testdata/parquet-list.parquet")
	for name, data := range map[string][]byte{
		"short": whole[:2000], "parts/0.parquet": whole, "parts/1.parquet": nil, "delta/0.parquet": whole, "delta/_delta_log/0.json": nil,
		"empty/_SUCCESS": nil, "hub/hub-config/admin.json": []byte("{}"), "hub/0.parquet": whole,
	} {
		save(t, filepath.Join(dir, name), data)
	}
	limits := func(l casefmt.Limits) casefmt.TableOptions {
		return casefmt.TableOptions{Options: casefmt.Options{Limits: l}}
	}
	const list, nested = "testdata/parquet-list.parquet", `the column "tags" holds lists or records`
	for _, c := range []struct {
		path string
		opts casefmt.TableOptions
		want string
	}{
		{"testdata/parquet-crc.parquet", casefmt.TableOptions{}, `the column "good" is damaged: a page does not match its checksum`},
		{"testdata/long-cell.parquet", casefmt.TableOptions{}, `in the column "note", a cell is longer than 1048576 bytes`},
		{list, casefmt.TableOptions{Series: []string{"tags"}}, nested},
		{list, casefmt.TableOptions{Actual: "tags"}, nested},
		{list, casefmt.TableOptions{Where: []casefmt.Filter{{Column: "tags", Values: []string{"a"}}}}, nested},
		{list, limits(casefmt.Limits{Rows: 79}), "Limits.Rows"},
		{list, limits(casefmt.Limits{Cells: 100}), "Limits.Cells"},
		{list, limits(casefmt.Limits{MemoryBytes: 1000}), "Limits.MemoryBytes"},
		{list, limits(casefmt.Limits{Columns: 6}), "Limits.Columns"},
		{list, limits(casefmt.Limits{LineBytes: 1}), "Limits.LineBytes"},
		{list, limits(casefmt.Limits{MetadataBytes: 100}), "Limits.MetadataBytes"},
		{"testdata/long-cell.parquet", limits(casefmt.Limits{LineBytes: 1 << 30, TableBytes: 1 << 20}), "unpacks to more than 1048576 bytes"},
		{"testdata/types-brotli.parquet", limits(casefmt.Limits{TableBytes: 10000}), "unpacks to more than 10000 bytes"},
		{filepath.Join(dir, "short"), casefmt.TableOptions{}, "damaged or cut short"},
		{filepath.Join(dir, "parts"), casefmt.TableOptions{}, "1.parquet"},
		{filepath.Join(dir, "delta"), casefmt.TableOptions{}, "deleted rows"},
		{filepath.Join(dir, "empty"), casefmt.TableOptions{}, "no tables"},
		{filepath.Join(dir, "hub"), casefmt.TableOptions{}, "model-output"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, _, err := casefmt.ReadTable(t.Context(), c.path, c.opts)
		runtime.ReadMemStats(&after)
		refusal, ok := errors.AsType[*casefmt.InputError](err)
		if !ok || len(refusal.Problems) != 1 || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want once: %s", c.path, err, c.want)
		}
		// The long cell has 100 MB.
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 20<<20 {
			t.Errorf("%s: %d bytes were allocated", c.path, allocated)
		}
	}
}

func TestAHeaderThatStartsLikeParquetIsText(t *testing.T) {
	path := filepath.Join(t.TempDir(), "table.parquet")
	save(t, path, []byte("PARENT,y,a,b\nx,1,2,3\nz,2,3,5\n"))
	if table, _, err := casefmt.ReadTable(t.Context(), path, casefmt.TableOptions{}); err != nil || !cmp.Equal(table.Actual, []float64{1, 2}) {
		t.Errorf("%v, %v", table, err)
	}
}

type row struct {
	Series int64     `parquet:"unique_id,delta"`
	Date   time.Time `parquet:"ds,timestamp(microsecond)"`
	Cutoff int32     `parquet:"cutoff,date"`
	Region string    `parquet:"region,dict"`
	Y      int32     `parquet:"y,dict"`
	Naive  float64   `parquet:"naive,split"`
	A      *float64  `parquet:"a,optional"`
	B      float32   `parquet:"b,dict"`
}

func (r row) String() string {
	a := ""
	if r.A != nil {
		a = fmt.Sprint(*r.A)
	}
	cutoff := time.Unix(int64(r.Cutoff)*secondsPerDay, 0).UTC().Format(time.DateOnly)
	return fmt.Sprintf("%d,%s,%s,%s,%d,%v,%s,%v\n", r.Series, r.Date.Format(time.RFC3339), cutoff, r.Region, r.Y, r.Naive, a, float64(r.B))
}

func csvOf(rows []row) []byte {
	text := []byte("unique_id,ds,cutoff,region,y,naive,a,b\n")
	for _, r := range rows {
		text = append(text, r.String()...)
	}
	return text
}

func TestNoFigureChangesBetweenCSVAndParquet(t *testing.T) {
	codecs := []compress.Codec{&writer.Uncompressed, &writer.Snappy, &writer.Gzip, &writer.Lz4Raw, &writer.Zstd}
	filters := [][]casefmt.Filter{
		nil,
		{{Column: "region", Values: []string{"north"}}},
		{{Column: "y", Operator: ">=", Values: []string{"52"}}, {Column: "cutoff", Operator: "!=", Values: []string{"2022-01-10"}}},
	}
	top := t.TempDir()
	testkit.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		firstID, days := rapid.SampledFrom([]int64{-1, 1 << 60}).Draw(t, "first id"), rapid.IntRange(12, 40).Draw(t, "days")
		var rows []row
		for i := range days * rapid.IntRange(1, 3).Draw(t, "series") {
			series, day, y := i/days, 19000+i%days, 50+random.IntN(20)
			near := func() float64 { return float64(y) + 4*random.NormFloat64() }
			r := row{
				Series: firstID + int64(series), Date: time.Unix(int64(day+1)*secondsPerDay, 0).UTC(), Cutoff: int32(day),
				Region: []string{"north", "süd"}[series%2], Y: int32(y), Naive: near(), A: new(near()), B: float32(near()),
			}
			if random.IntN(15) == 0 {
				r.A = nil
			}
			rows = append(rows, r)
		}
		random.Shuffle(len(rows), func(i, j int) { rows[i], rows[j] = rows[j], rows[i] })
		dir, err := os.MkdirTemp(top, "")
		if err != nil {
			t.Fatal(err)
		}
		save(t, dir+".csv", csvOf(rows))
		// The first part and the last are Parquet, and may be empty. Any between them is CSV.
		from := rapid.IntRange(0, len(rows)).Draw(t, "end of the first part")
		to := rapid.IntRange(from, len(rows)).Draw(t, "start of the last part")
		if from < to {
			save(t, filepath.Join(dir, "1.csv"), csvOf(rows[from:to]))
		}
		for i, part := range [][]row{rows[:from], rows[to:]} {
			err = errors.Join(err, writer.WriteFile(filepath.Join(dir, fmt.Sprint(2*i)), part,
				writer.Compression(codecs[random.IntN(len(codecs))]), writer.DataPageVersion(1+random.IntN(2)),
				writer.PageBufferSize(64<<random.IntN(6)), writer.MaxRowsPerRowGroup(int64(10+random.IntN(100)))))
		}
		if err != nil {
			t.Fatal(err)
		}
		opts := casefmt.TableOptions{Where: rapid.SampledFrom(filters).Draw(t, "filters")}
		if diff := cmp.Diff(figures(t, dir+".csv", opts), figures(t, dir, opts)); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestAPageIsAddedInParts(t *testing.T) {
	type cells struct {
		Text   *string  `parquet:"text,optional,plain"`
		Number *float64 `parquet:"number,optional,plain"`
		Coded  *int32   `parquet:"coded,optional,dict"`
	}
	rows, want := make([]cells, partRows+100), make([]string, partRows+100)
	for i := range rows {
		if i%7 != 0 {
			want[i] = fmt.Sprint(i % 1000)
			rows[i] = cells{&want[i], new(float64(i % 1000)), new(int32(i % 1000))}
		}
	}
	var file bytes.Buffer
	if err := writer.Write(&file, rows, writer.PageBufferSize(1<<24)); err != nil {
		t.Fatal(err)
	}
	for _, asText := range []bool{true, false} {
		f, err := readAll(file.Bytes(), asText)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range f.Columns {
			if !slices.Equal(c.Cells(), want) {
				t.Errorf("%s, as text %v: the last cells are %q", c.Name, asText, c.Cells()[partRows:])
			}
		}
	}
}

func TestAHubMixesCSVAndParquet(t *testing.T) {
	type submission struct {
		Origin   int32   `parquet:"reference_date,date"`
		Date     int32   `parquet:"target_end_date,date"`
		Horizon  int32   `parquet:"horizon"`
		Location string  `parquet:"location"`
		Type     string  `parquet:"output_type"`
		Level    float32 `parquet:"output_type_id"`
		Value    float64 `parquet:"value"`
	}
	hub, text := t.TempDir(), "location,reference_date,target_end_date,horizon,output_type,output_type_id,value\n"
	var rows []submission
	for i, level := range []float32{0.1, 0.5, 0.9} {
		rows = append(rows, submission{0, 7, 1, "01", "quantile", level, 1.125 + float64(i)})
		text += fmt.Sprintf("01,1970-01-01,1970-01-08,1,quantile,%v,%d\n", level, 5+i)
	}
	save(t, filepath.Join(hub, "target-data/oracle-output.csv"), []byte("location,target_end_date,oracle_value\n01,1970-01-08,4\n"))
	save(t, filepath.Join(hub, "model-output/b/round.csv"), []byte(text))
	for _, model := range []string{"a", "c"} {
		path := filepath.Join(hub, "model-output", model, "round.parquet")
		save(t, path, nil)
		if err := writer.WriteFile(path, rows); err != nil {
			t.Fatal(err)
		}
	}
	table, _, err := casefmt.ReadTable(t.Context(), hub, casefmt.TableOptions{})
	if err != nil {
		t.Fatal(err)
	}
	got := fmt.Sprint(table.Levels, table.Actual)
	for _, model := range table.Models {
		got += fmt.Sprint(" ", model.Name, model.Values)
	}
	if want := "[0.1 0.5 0.9] [4] a[1.125 2.125 3.125] b[5 6 7] c[1.125 2.125 3.125]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
