package strictjson

import (
	"math"
	"strings"
	"testing"
)

func TestUndefinedNumbersAreNull(t *testing.T) {
	type figures struct {
		P     float64   `json:"p"`
		Range []float64 `json:"range"`
	}
	data, err := MarshalLine(figures{math.NaN(), []float64{0.5, math.Inf(1)}})
	if want := `{"p":null,"range":[0.5,null]}` + "\n"; err != nil || string(data) != want {
		t.Fatalf("got %q, %v; want %q", data, err, want)
	}
	var back figures
	if err := Unmarshal(data, &back); err != nil || !math.IsNaN(back.P) || back.Range[0] != 0.5 || !math.IsNaN(back.Range[1]) {
		t.Errorf("read back %v, %v", back, err)
	}
}

func TestCheckVersion(t *testing.T) {
	if err := CheckVersion([]byte(`{"format_version":1,"more":[]}`), "a.json", 1); err != nil {
		t.Error(err)
	}
	for data, want := range map[string]string{
		`{"format_version":2}`: "a.json has format version 2",
		`{}`:                   "no format_version",
		`{"format_version":`:   "not valid JSON",
	} {
		if err := CheckVersion([]byte(data), "a.json", 1); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", data, err, want)
		}
	}
}
