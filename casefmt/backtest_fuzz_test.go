package casefmt_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
)

// comparesOrRefuses fails on any error that does not blame the input, such as a recovered panic.
func comparesOrRefuses(t *testing.T, path string, flags byte) {
	opts := casefmt.TableOptions{Bounds: flags&1 != 0, Events: flags&2 != 0, Options: casefmt.Options{Workers: 1, Limits: casefmt.Limits{Models: 8, Cells: 1e5}}}
	if flags&4 != 0 {
		opts.By = []string{"target"}
	}
	tables, _, err := casefmt.ReadTables(t.Context(), path, opts)
	for _, table := range tables {
		scorer, unsuited := table.Scorer("")
		if unsuited != nil {
			t.Fatal(unsuited)
		}
		if _, err = forecast.CompareTable(t.Context(), table, scorer, forecast.CompareOptions{Pairwise: flags&8 != 0, DropInvalid: flags&16 != 0, Workers: 1}); err != nil {
			break
		}
	}
	if err != nil && !errors.Is(err, forecast.ErrInvalid) {
		t.Fatal(err)
	}
}

// threeTimes repeats the rows of a table with three dates for @.
func threeTimes(text string) string {
	header, rows, _ := strings.Cut(text, "\n")
	return rowsOf(header, 3, func(i int) string { return strings.ReplaceAll(rows, "@", week(i+1)) })
}

func FuzzReadTable(f *testing.F) {
	for i, seed := range []string{
		"unique_id,ds,cutoff,y,a,b\nx,@,2024-01-01,1,2,3",
		"ds,y,a,a-lo-80,a-hi-80,b_ql0.1,b,b_ql0.9\n@,5,5,3,7,6,7,8",
		"sku;week;fold;y;a;b\nx;@;1;1,5;2;3\nz;@;1;2,5;NA;3",
		"date,horizon,model,quantile,observed,predicted\n@,1,a,0.5,5,7\n@,1,a,0.1,5,3\n@,1,b,0.1,5,6\n@,1,b,0.5,5,7",
		"date,target,model,sample,y,value\n@,x,a,1,2,1\n@,x,b,2,2,3\n@,z,a,1,2,4\n@,z,b,1,2,5",
		"date,model,predicted_label,observed,predicted\n@,a,up,up,0.2\n@,a,down,up,0.8\n@,b,down,up,0.5\n@,b,up,up,0.5",
		"date,y,a,b\n@,1,0.9,0.5\n@,0,0.4,0.5",
		"model_name,task,MASE\na,t@,0.5\nb,t@,2",
	} {
		f.Add(threeTimes(seed), byte(i))
	}
	f.Fuzz(func(t *testing.T, text string, flags byte) { comparesOrRefuses(t, tempFile(t, text), flags) })
}

func FuzzHub(f *testing.F) {
	const header = "reference_date,horizon,target_end_date,location,target,output_type,output_type_id,value\n"
	for _, seed := range [][2]string{
		{header + "@,0,@,US,x,quantile,0.5,3\n@,0,@,US,x,quantile,0.9,4", "as_of,target_end_date,location,oracle_value\n2025-01-01,@,US,5"},
		{header + "@,0,@,US,x,pmf,up,0.5\n@,0,@,US,x,pmf,down,0.5", "target_end_date,location,output_type,output_type_id,oracle_value\n@,US,pmf,up,1\n@,US,pmf,down,0"},
	} {
		f.Add(threeTimes(seed[0]), threeTimes(seed[0]), threeTimes(seed[1]), `{"rounds": []}`, byte(0))
	}
	f.Fuzz(func(t *testing.T, a, b, truth, tasks string, flags byte) {
		hub := files{"model-output/a/1.csv": a, "model-output/b/1.csv": b, "target-data/oracle-output/target=x/0.csv": truth, "hub-config/tasks.json": tasks}
		comparesOrRefuses(t, hub.write(t), flags)
	})
}
