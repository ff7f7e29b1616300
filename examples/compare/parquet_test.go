package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/internal/testkit"
)

// The file was written by pyarrow.
func TestParquetTypes(t *testing.T) {
	const want = `unique_id,ds,local,utc,y,a,b,c,n
01,2024-01-02,2024-01-01T08:30:00,2024-01-01T08:30:00Z,1,0.1,0.5,125e-2,7
"a,""b""",1969-12-31,,2024-01-01T09:00:00Z,0,,-2,-310e-2,-8
`
	var got strings.Builder
	if err := (parquetFiles{}).WriteCSV(&got, "testdata/types.parquet"); err != nil || got.String() != want {
		t.Errorf("got %s, error %v", &got, err)
	}
}

func TestParquetIsCompared(t *testing.T) {
	type row struct {
		Step    int64 `parquet:"ds"`
		Model   string
		Y, Yhat float64
	}
	var rows []row
	for step := range int64(3000) {
		y := float64(step) / 8
		rows = append(rows, row{step, "a", y, y + 1}, row{step, "b", y, y - 3})
	}
	path := filepath.Join(t.TempDir(), "backtest.parquet")
	if err := parquet.WriteFile(path, rows); err != nil {
		t.Fatal(err)
	}
	c, models := comparisonOf(t, path)
	testkit.Close(t, "targets", float64(c.Shared), 3000, 0)
	testkit.Close(t, "a", models["a"].MeanLoss, 1, 1e-12)
	testkit.Close(t, "b", models["b"].MeanLoss, 9, 1e-12)

	if err := os.Truncate(path, 1000); err != nil {
		t.Fatal(err)
	}
	if got := cli.Capture(t.Context(), run, "", path); got.Code != 1 || !strings.Contains(got.Stderr, "not a Parquet file") {
		t.Errorf("a file cut short: %+v", got)
	}
}
