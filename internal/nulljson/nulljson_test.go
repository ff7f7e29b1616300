package nulljson

import (
	"math"
	"testing"
)

func TestMarshal(t *testing.T) {
	type test struct {
		P     float64  `json:"p"`
		Notes []string `json:"notes,omitempty"`
	}
	type cluster struct {
		test
		Name   string    `json:"name"`
		Range  []float64 `json:"range"`
		None   []int     `json:"none"`
		Hidden int       `json:"-"`
	}
	got, err := Marshal(cluster{test: test{P: math.NaN()}, Name: `a"b`, Range: []float64{0.5, math.Inf(1)}})
	if want := `{"p":null,"name":"a\"b","range":[0.5,null],"none":[]}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestUnmarshal(t *testing.T) {
	var got struct {
		P      float64   `json:"p"`
		Range  []float64 `json:"range"`
		Hidden int       `json:"-"`
	}
	err := Unmarshal([]byte(`{"p": null , "range": [0.5, null], "-": 1, "later": true}`), &got)
	if err != nil || !math.IsNaN(got.P) || len(got.Range) != 2 || got.Range[0] != 0.5 || !math.IsNaN(got.Range[1]) || got.Hidden != 0 {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, bad := range []string{`[]`, `{"p": "x"}`, `{"range": 1}`, `{"range": ["x"]}`} {
		if Unmarshal([]byte(bad), &got) == nil {
			t.Errorf("read %s", bad)
		}
	}
}
