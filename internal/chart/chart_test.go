package chart

import (
	"bytes"
	"encoding/xml"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/testkit"
)

func labels(ticks []tick) []string {
	var out []string
	for _, t := range ticks {
		out = append(out, t.label)
	}
	return out
}

func TestTicksAreRound(t *testing.T) {
	date := func(s string) float64 {
		at, err := time.Parse(time.DateTime, s)
		if err != nil {
			t.Fatal(err)
		}
		return Time(at)
	}
	for _, c := range []struct {
		kind      Kind
		low, high float64
		want      []string
	}{
		{Numbers, 0, 1, []string{"0", "0.2", "0.4", "0.6", "0.8", "1.0"}},
		{Numbers, -0.012, 0.013, []string{"−0.010", "−0.005", "0", "0.005", "0.010"}},
		{Numbers, 0, 3e-9, []string{"0", "1e−09", "2e−09", "3e−09"}},
		{Counts, 0.5, 2.5, []string{"1", "2"}},
		{Dates, date("1900-01-01 00:00:00"), date("2024-01-01 00:00:00"), []string{"1900", "1925", "1950", "1975", "2000"}},
		{Dates, date("2023-10-15 00:00:00"), date("2024-03-10 00:00:00"), []string{"Nov 2023", "Dec", "Jan 2024", "Feb", "Mar"}},
		{Dates, date("2023-12-30 00:00:00"), date("2024-01-02 00:00:00"), []string{"30 Dec 2023", "31 Dec", "1 Jan 2024", "2 Jan"}},
		{Dates, date("2024-05-01 17:00:00"), date("2024-05-02 04:00:00"), []string{"1 May 18:00", "21:00", "2 May 00:00", "03:00"}},
	} {
		got := labels(Axis{Kind: c.kind}.ticks(span{c.low, c.high, true}, 6))
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%v to %v (-want +got):\n%s", c.low, c.high, diff)
		}
	}
}

func TestAConstantSeriesSitsInTheMiddleOfItsAxis(t *testing.T) {
	for _, v := range []float64{0, 0.5, -3e9} {
		s := scale{Axis{}.cover(span{v, v, true}), 0, 100}
		testkit.Close(t, "position", s.at(v), 50, 1e-9)
	}
}

func TestThinningKeepsEndsOrderAndExtremes(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		ys := rapid.SliceOfN(rapid.Float64Range(0, 100), 2, 300).Draw(t, "y")
		points := make([]point, len(ys))
		for i, y := range ys {
			points[i] = point{float64(i) / 10, y}
		}
		kept := thin(slices.Clone(points), 1)
		var keptY []float64
		for i, p := range kept {
			if !slices.Contains(points, p) || i > 0 && p.x <= kept[i-1].x {
				t.Fatalf("point %v is new or out of order", p)
			}
			keptY = append(keptY, p.y)
		}
		if kept[0] != points[0] || kept[len(kept)-1] != points[len(points)-1] ||
			slices.Max(keptY) != slices.Max(ys) || slices.Min(keptY) != slices.Min(ys) || len(kept) > len(ys)/5+4 {
			t.Errorf("kept %v", kept)
		}
	})
}

func TestPathsAreRelativeAndBreakAtUndefinedValues(t *testing.T) {
	c := canvas{step: 1, column: 1}
	unit := scale{span{0, 100, true}, 0, 100}
	Line{Style{Color: Blue}, []float64{0, 10, 20.26, 30, 40, 50}, []float64{50, 40, 45, math.NaN(), 5, 5}}.paint(&c, unit, unit)
	if want := `d="M0 50l10-10 10.3 5M40 5l10 0"`; !strings.Contains(string(c.buf), want) {
		t.Errorf("got %s, want %s", c.buf, want)
	}
}

func TestABandGoesOutAlongItsLowEndsAndBackAlongItsHighOnes(t *testing.T) {
	c := canvas{step: 1, column: 1}
	unit := scale{span{0, 100, true}, 0, 100}
	Band{Style{}, []float64{0, 10, math.NaN(), 50}, []float64{1, 2, 0, 5}, []float64{7, 9, 0, 8}}.paint(&c, unit, unit)
	if want := `d="M0 1l10 1 0 7-10-2zM48 5l4 0 0 3-4 0z"`; !strings.Contains(string(c.buf), want) {
		t.Errorf("got %s, want %s", c.buf, want)
	}
}

func TestAnUnboundedEndIsAnArrowAndAFiniteOneABar(t *testing.T) {
	c := canvas{step: 1, column: 1}
	Row{Value: 20, Low: math.Inf(-1), High: 30}.paint(&c, scale{span{0, 100, true}, 0, 100}, 10)
	if want := `d="M0 10l30 0M7 6l-7 4 7 4M30 6l0 4 0 4"`; !strings.Contains(string(c.buf), want) {
		t.Errorf("got %s, want %s", c.buf, want)
	}
}

func TestLongNamesKeepBothEnds(t *testing.T) {
	got := fit("approval_of_the_government_in_2019", 120)
	if !strings.HasPrefix(got, "approv") || !strings.HasSuffix(got, "2019") || textWidth(got) > 120 {
		t.Errorf("got %q", got)
	}
}

func TestAnyDataAndTextGiveWellFormedInertSVG(t *testing.T) {
	number := rapid.OneOf(rapid.Float64(), rapid.Float64Range(-1, 1), rapid.SampledFrom([]float64{math.NaN(), math.Inf(1), math.Inf(-1)}))
	words := rapid.OneOf(rapid.String(), rapid.Just("</text><script>\"'&\x00\uffff\xff"))
	allowed := []string{"svg", "title", "desc", "rect", "path", "g", "text"}
	testkit.Check(t, func(t *rapid.T) {
		v := rapid.SliceOfN(number, 4, 4).Draw(t, "values")
		s := words.Draw(t, "text")
		style := Style{Label: s, Color: Blue, Shape: Circle}
		axis := Axis{Label: s, Kind: Kind(rapid.IntRange(0, 2).Draw(t, "kind"))}
		for _, drawing := range []Drawing{
			Plot{X: axis, Y: Axis{Label: s}, Height: 100, Header: []Annotation{{0, s}}, Layers: []Layer{
				Line{style, v[:2], v[2:]}, Points{style, v[:2], v[2:]}, Rules{style, v[:1], v[3:]},
				Boxes{style, []Box{{v[0], v[1], v[2], v[3]}}, true}, Band{style, v[:2], v[1:3], v[2:]},
			}},
			Ranking{Label: s, Rows: []Row{{s, v[0], v[1], v[2], style, true, []Mark{{v[3], style}}}}, Lowest: -1},
			Grid{Kinds: []CellKind{{s, Blue, "1", Circle}}, Rows: []GridRow{{s, []int{0}, s}}, Columns: []string{s}},
			Plot{}, Ranking{},
		} {
			svg := Chart{s, s, drawing}.SVG()
			for decoder := xml.NewDecoder(bytes.NewReader(svg)); ; {
				token, err := decoder.Token()
				if err == io.EOF {
					break
				} else if err != nil {
					t.Fatalf("%v in %s", err, svg)
				}
				if tag, ok := token.(xml.StartElement); ok {
					if !slices.Contains(allowed, tag.Name.Local) {
						t.Fatalf("element %s in %s", tag.Name.Local, svg)
					}
					for _, a := range tag.Attr {
						// An undefined coordinate turns into a huge integer.
						if strings.Contains(a.Value, "92233720368") || strings.Contains(a.Value, "21474836") {
							t.Fatalf("%s=%q", a.Name.Local, a.Value)
						}
					}
				}
			}
		}
	})
}
