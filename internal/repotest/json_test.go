package repotest

import (
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pvu"
	"github.com/holdout/holdout/pwm"
	"github.com/holdout/holdout/stats"
)

// results are the values that calls return. Their parts are found by reflection.
var results = []any{
	stats.AheadResult{}, stats.BlockLengths{}, stats.BootstrapResult{}, stats.CORPResult{}, stats.CalibrationResult{}, stats.ClusterResult{}, stats.DMResult{},
	stats.DayBlockedResult{}, stats.IdentityResult{}, stats.MCSResult{}, stats.MonitorResult{}, stats.PairResult{}, stats.PermutationResult{}, stats.RelativeResult{}, stats.TTestResult{},
	forecast.Table{}, forecast.Comparison{}, forecast.DirectionScore{}, forecast.MonitorStatus{}, forecast.TurningPointScore{}, casefmt.TidyTable{},
	pvu.Result{}, pvu.RunResult{}, pvu.CaseResult{}, pvu.Verification{}, pvu.Polarization{}, pwm.Result{},
}

// alwaysDefined are the types whose own figures are settings, or are never NaN.
// They have no JSON methods, which a user's struct that embeds them would inherit.
var alwaysDefined = strings.Fields(`stats.BlockLengths stats.CORPResult stats.CORPStep stats.MCSResult stats.MonitorOptions stats.PermutationResult stats.RelativeResult
	forecast.Comparison forecast.TurningPointOptions pvu.Config pvu.StatisticsConfig pvu.Polarization pwm.Settings`)

// fill sets each figure of v to x, gives each slice and map an element, and
// adds the module's structs that it passes to parts.
func fill(v reflect.Value, x float64, parts map[reflect.Type]bool) {
	switch t := v.Type(); t.Kind() {
	case reflect.Float64:
		v.SetFloat(x)
	case reflect.String:
		v.SetString("<text>")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int:
		v.SetInt(1)
	case reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		fill(v.Elem(), x, parts)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(t, 1, 1))
		fill(v.Index(0), x, parts)
	case reflect.Map:
		key, element := reflect.New(t.Key()).Elem(), reflect.New(t.Elem()).Elem()
		fill(key, x, parts)
		fill(element, x, parts)
		v.Set(reflect.MakeMap(t))
		v.SetMapIndex(key, element)
	case reflect.Struct:
		if !strings.HasPrefix(t.PkgPath(), module) {
			return
		}
		parts[t] = true
		for field, value := range v.Fields() {
			if !field.IsExported() || field.Tag.Get("json") == "-" {
				continue
			}
			if slices.Contains(alwaysDefined, t.String()) && strings.HasSuffix(field.Type.String(), "float64") {
				fill(value, 0.5, parts)
			} else {
				fill(value, x, parts)
			}
		}
	}
}

func resultsAndParts() map[reflect.Type]bool {
	parts := map[reflect.Type]bool{}
	for _, result := range results {
		fill(reflect.New(reflect.TypeOf(result)).Elem(), 0, parts)
	}
	return parts
}

func holdsPValue(t reflect.Type) bool {
	return slices.ContainsFunc(reflect.VisibleFields(t), func(field reflect.StructField) bool {
		return strings.HasSuffix(field.Name, "P")
	})
}

func TestJSONCarriesEveryResultAndEachPartWithAPValue(t *testing.T) {
	for part := range resultsAndParts() {
		isResult := slices.ContainsFunc(results, func(result any) bool { return reflect.TypeOf(result) == part })
		if !isResult && !holdsPValue(part) {
			continue
		}
		for _, x := range []float64{0.25, math.NaN()} {
			want, got := reflect.New(part), reflect.New(part)
			fill(want.Elem(), x, map[reflect.Type]bool{})
			data, err := json.Marshal(want.Elem().Interface())
			if err == nil {
				err = json.Unmarshal(data, got.Interface())
			}
			if err != nil {
				t.Errorf("%v with figures of %v: %v", part, x, err)
			} else if diff := cmp.Diff(want.Interface(), got.Interface(), cmpopts.EquateNaNs(), cmp.Exporter(func(reflect.Type) bool { return true })); diff != "" {
				t.Errorf("%v with figures of %v (-wrote +read):\n%s", part, x, diff)
			}
		}
	}
}

func TestNoResultIsMissingFromTheJSONTest(t *testing.T) {
	listed := map[string]bool{}
	for part := range resultsAndParts() {
		listed[part.String()] = true
	}
	for pkg := range mayImport {
		sources, _ := filepath.Glob(filepath.Join(root, pkg, "*.go"))
		for _, source := range sources {
			if strings.HasSuffix(source, "_test.go") {
				continue
			}
			file, err := parser.ParseFile(token.NewFileSet(), source, nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			for node := range ast.Preorder(file) {
				spec, ok := node.(*ast.TypeSpec)
				if ok && spec.Name.IsExported() && strings.HasSuffix(spec.Name.Name, "Result") && !listed[pkg+"."+spec.Name.Name] {
					t.Errorf("add %s.%s to results", pkg, spec.Name.Name)
				}
			}
		}
	}
}
