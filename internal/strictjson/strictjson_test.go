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

// Embedded has methods, which a struct that embeds it inherits.
type Embedded struct {
	P float64 `json:"p"`
}

func (e Embedded) MarshalJSON() ([]byte, error)     { return MarshalFields(e) }
func (e *Embedded) UnmarshalJSON(data []byte) error { return UnmarshalFields(data, e) }

func TestFieldsPassByTheMethodsOfAnEmbeddedStruct(t *testing.T) {
	type outer struct {
		Embedded
		Ranges map[string][]float64 `json:"ranges"`
		None   []int                `json:"none"`
		Hidden int                  `json:"-"`
	}
	data, err := MarshalFields(outer{Embedded{math.NaN()}, map[string][]float64{"a": {0.5, math.Inf(1)}}, nil, 1})
	if want := `{"p":null,"ranges":{"a":[0.5,null]},"none":[]}`; err != nil || string(data) != want {
		t.Fatalf("got %s, %v; want %s", data, err, want)
	}
	back := outer{Hidden: 2}
	for _, text := range []string{string(data), `{"later":true}`, "null"} {
		err := UnmarshalFields([]byte(text), &back)
		if err != nil || !math.IsNaN(back.P) || !math.IsNaN(back.Ranges["a"][1]) || back.Hidden != 2 {
			t.Errorf("%s: got %+v, %v", text, back, err)
		}
	}
	for _, bad := range []string{`[]`, `{"p":"x"}`, `{"none":1}`, `{"p":1,"p":0}`} {
		if UnmarshalFields([]byte(bad), &back) == nil {
			t.Errorf("read %s", bad)
		}
	}
}
