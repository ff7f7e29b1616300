package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

const sample = "../../testdata/backtest.csv"

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "backtest.csv")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// table has n rows under the header, in which the second model is far worse.
func table(header, prefix string, n int) string {
	text := header + "\n"
	for i := range n {
		text += fmt.Sprintf("%s%d,%d,%d,%d\n", prefix, i+1, i, i+i*i%3, i+5+i*i%7)
	}
	return text
}

func TestTextAndMessages(t *testing.T) {
	rolling := write(t, table("ds,y,a,b", "", 60))
	for _, c := range []struct {
		args []string
		code int
		want string
	}{
		{[]string{sample}, 0, "weekday_mean_6 leads 4 models and is better than the baseline naive: 88% less loss, lower in 58 of 60 days " +
			"and 3 of 3 series. It is ahead of 2 of its 3 rivals, but not shown to be the best; 3 models beat the baseline.\n"},
		{[]string{rolling}, 0, "--single-origin"},
		{[]string{rolling, "--horizon", "2"}, 0, "a is better than b: "},
		{[]string{rolling, "--single-origin"}, 0, "No winner can be named"},
		{[]string{write(t, table("cutoff,ds,y,a,b", "0,", 60))}, 0, "A path forecast from one origin is in effect one observation"},
		{[]string{write(t, table("ds,sold,a,b", "", 60)), "--actual", "sold"}, 0, "cosine p"},
		{[]string{write(t, table("ds,y,a,b", "", 60)+"61,3,NA,4\n")}, 0, `1 of 61 targets ("a" lacks 1)`},
		{[]string{write(t, table("ds,y,a,naive", "", 2))}, 1, "only 2 rows: a ranking needs at least 3"},
		{[]string{write(t, "y,a\n1,2\n2,3\n4,4\n")}, 0, "One model gets no verdict"},
		{[]string{write(t, table("ds,sold,a,b", "", 9))}, 1, "with --actual"},
		{[]string{write(t, "ds,y,model,forecast\n1,2,ets,3\n1,2,naive,4\n")}, 1, "only 1 row"},
		{[]string{write(t, table("cutoff,ds,y,a,b", "3,", 9))}, 1, ".csv:2 (step 1) has the cutoff step 3"},
		{[]string{sample, "--max-rows", "9"}, 1, "--max-rows"},
		{[]string{sample, "--drop-missing"}, 2, "drop-missing"},
		{[]string{sample, "--baseline", "arima"}, 1, "choose one of"},
		{[]string{sample, "--loss", "cubic"}, 2, "squared or absolute"},
		{[]string{sample, "--horizon", "0"}, 2, "from 1 to 1000000"},
		{[]string{sample, "--alpha", "5"}, 2, "between 0 and 1"},
		{nil, 2, "an argument is missing"},
	} {
		out := cli.Capture(t.Context(), run, "", c.args...)
		if out.Code != c.code || !strings.Contains(out.Stdout+out.Stderr, c.want) {
			t.Errorf("%q: want exit %d with %q, got %+v", c.args, c.code, c.want, out)
		}
	}
}

func TestJSON(t *testing.T) {
	out := cli.Capture(t.Context(), run, "", "--json", "--baseline", "a", "--loss", "absolute", write(t, "y,a,b\n1,2,3\n2,2,5\n4,2,0\n"))
	var c forecast.Comparison
	if err := json.Unmarshal([]byte(out.Stdout), &c); err != nil {
		t.Fatalf("%v in %+v", err, out)
	}
	if c.FormatVersion != 1 || c.Loss != "absolute_error" || c.Calibrated || !strings.Contains(out.Stdout, `"skill_low": null`) {
		t.Errorf("got %s", out.Stdout)
	}
	if !math.IsNaN(c.Pairs[0].CosineP) || !math.IsNaN(c.Models[1].SkillLow) {
		t.Errorf("null was read back as a number: %+v", c)
	}
	testkit.Close(t, "mean loss of b", c.Models[1].MeanLoss, 3, 1e-15)
	testkit.Close(t, "skill of b", c.Models[1].Skill, -2, 1e-15)
}

func TestNamesStayPlainText(t *testing.T) {
	path := write(t, table("ds,y,a\x1b[2Jz,b\u202e|<i>", "", 60)+"61,3,NA,4\n")
	out := cli.Capture(t.Context(), run, "", path, "--horizon", "1")
	if strings.ContainsAny(out.Stdout+out.Stderr, "\x1b\u202e") || !strings.Contains(out.Stdout, `a\x1b[2Jz is better than b`) {
		t.Errorf("got %#v", out)
	}
}

func TestSeriesOfOneOriginEachAreNotAskedForTheirSteps(t *testing.T) {
	text := "unique_id,cutoff,ds,y,a,naive\n"
	for i := range 60 {
		text += fmt.Sprintf("s%d,%d,%d,10,11,%d\n", i, 20+i, 21+i, 12+i%3)
	}
	c, _ := comparisonOf(t, write(t, text))
	if c.Calibrated || !strings.Contains(c.Summary, "each series was forecast from one origin") {
		t.Error(c.Summary)
	}
}
