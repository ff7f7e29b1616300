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
