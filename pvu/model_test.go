package pvu

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

// opaque hides every optional method of a model, and adds shift to its forecasts.
type opaque struct {
	forecast.SeriesForecaster
	shift float64
}

func (w opaque) Predict(ctx context.Context, query forecast.SeriesQuery) ([]float64, error) {
	values, err := w.SeriesForecaster.Predict(ctx, query)
	for i := range values {
		values[i] += w.shift
	}
	return values, err
}

type unwrappable struct{ opaque }

func (w unwrappable) Unwrap() forecast.SeriesForecaster { return w.SeriesForecaster }

// disguised claims to be plain Go code.
type disguised struct{ unwrappable }

func (disguised) Identity() Identity { return Identity{Kind: KindGo, Version: "2"} }

type claimsTable struct{ unwrappable }

func (claimsTable) Name() string       { return "t" }
func (claimsTable) Identity() Identity { return Identity{Kind: KindTable} }

// sixteenths forecasts the kth test point of each case as k/16.
func sixteenths(cases []forecast.Case) forecast.SeriesForecaster {
	var rows []casefmt.ForecastRow
	for _, c := range cases {
		for k, date := range c.Dates[len(c.Dates)*7/10:] {
			rows = append(rows, casefmt.ForecastRow{CaseID: c.ID, Date: date, Value: float64(k+1) / 16})
		}
	}
	return Table("table", rows)
}

func adapters(t *testing.T, cases []forecast.Case) map[ModelKind]forecast.SeriesForecaster {
	weights := filepath.Join(t.TempDir(), "weights")
	if err := os.WriteFile(weights, []byte("1"), 0o600); err != nil {
		t.Fatal(err)
	}
	server := startLLM(t, func(c llmCall) string { return c.level(float64(c.seed%8) / 16) })
	return map[ModelKind]forecast.SeriesForecaster{
		KindTable:   sixteenths(cases),
		KindCommand: childCommand(t, CommandOptions{Files: []string{weights}}, "count", t.TempDir()),
		KindLLM:     loopbackModel(t, server.URL, t.TempDir(), loopbackKey, 2),
	}
}

func TestAWrappedModelGivesTheSameForecasts(t *testing.T) {
	cases := generated(t, SyntheticOptions{Cases: 2, Length: 12})
	for kind, model := range adapters(t, cases) {
		for _, h := range []int{0, 3} {
			bare := mustEvaluate(t, cases, model, walking(h))
			if got := mustEvaluate(t, cases, unwrappable{opaque{model, 0}}, walking(h)); resultJSON(t, got) != resultJSON(t, bare) {
				t.Errorf("%s, h=%d: wrapping changes the result:\n%s", kind, h, cmp.Diff(resultJSON(t, bare), resultJSON(t, got)))
			}
			for _, wrapper := range []forecast.SeriesForecaster{opaque{model, 0.25}, disguised{unwrappable{opaque{model, 0.25}}}} {
				got := mustEvaluate(t, cases, wrapper, walking(h))
				for k, value := range got.Cases[1].Forecast {
					if want := bare.Cases[1].Forecast[k] + 0.25; value != want {
						t.Errorf("%s in %T, h=%d: forecast %d is %v, want %v", kind, wrapper, h, k, value, want)
					}
				}
				_, declared := wrapper.(Wrapper)
				if warned(got, warnUndeclaredModel) == declared || (got.Model.Kind == kind && got.Model.LLM == bare.Model.LLM) != declared {
					t.Errorf("%s in %T: identity %+v, warnings %v", kind, wrapper, got.Model, got.Warnings)
				}
			}
		}
	}
}

func TestWrappingHidesNothingFromTheAudit(t *testing.T) {
	cases := generated(t, SyntheticOptions{Cases: 2, Length: 12})
	cfg := configWith(walking(1))
	for kind, model := range adapters(t, cases) {
		run := func(model forecast.SeriesForecaster) (*Registration, *RunResult, error) {
			repo := testkit.NewRepo(t)
			if hasUserCode(model) {
				repo.Write("wrapper.go", "package main\n")
			}
			registration, err := Register(t.Context(), cases, model, cfg, RegisterOptions{Out: repo.Path("r.json")})
			if err != nil {
				t.Fatal(err)
			}
			repo.Commit()
			result, err := Run(t.Context(), cases, model, cfg, RunOptions{Registration: repo.Path("r.json"), Out: repo.Path("out"), Dir: repo.Dir})
			if log, _ := os.ReadFile(repo.Path("pvu-runs.jsonl")); err != nil && len(log) > 0 {
				t.Errorf("%s: a run that was stopped is logged", kind)
			}
			return registration, result, err
		}
		_, _, err := run(opaque{model, 0})
		errorMentions(t, err, "the registration does not pin", "Unwrap")

		bare, want, bareErr := run(model)
		wrapped, got, err := run(unwrappable{opaque{model, 0}})
		if err := errors.Join(bareErr, err); err != nil {
			t.Fatal(err)
		}
		wrapped.file.Model.Files = slices.DeleteFunc(wrapped.file.Model.Files, func(f filePin) bool { return f.Name == "wrapper.go" })
		if diff := cmp.Diff(bare.file.Model, wrapped.file.Model) + cmp.Diff(want.ClaimCriteria, got.ClaimCriteria); diff != "" {
			t.Errorf("%s: %s", kind, diff)
		}
		if len(bare.file.Sources) != 0 || !slices.Equal(wrapped.file.Sources, []string{"."}) {
			t.Errorf("%s: sources %q bare, %q wrapped", kind, bare.file.Sources, wrapped.file.Sources)
		}
		if replies, _ := os.ReadDir(filepath.Join(got.Archive, repliesName)); (len(replies) > 0) != (kind == KindLLM) {
			t.Errorf("%s: %d replies archived", kind, len(replies))
		}
	}
	if id := identify(claimsTable{unwrappable{opaque{disguised{}, 0}}}); id.Kind != KindTable || id.Version != "2" {
		t.Errorf("Go code inside a wrapper that declares a table: %+v", id)
	}
	if hasUserCode(baselines.Drift()) || !hasUserCode(opaque{baselines.Drift(), 0}) {
		t.Error("a baseline has no code of the user's, and its wrapper has")
	}
}

// declaresLLM says that it is a language model, and not which.
type declaresLLM struct{ opaque }

func (declaresLLM) Identity() Identity { return Identity{LLM: true} }

func TestAnAdapterKnownOnlyByItsSettingsCannotBeHidden(t *testing.T) {
	cases := generated(t, SyntheticOptions{Cases: 2, Length: 12})
	command := childCommand(t, CommandOptions{}, "count", t.TempDir())
	for _, model := range []forecast.SeriesForecaster{opaque{command, 0}, declaresLLM{opaque{adapters(t, cases)[KindLLM], 0}}} {
		if r := mustEvaluate(t, cases, model); !warned(r, warnUndeclaredModel) {
			t.Errorf("%T: warnings %v", model, r.Warnings)
		}
		repo := testkit.NewRepo(t)
		if _, err := Register(t.Context(), cases, model, DefaultConfig(), RegisterOptions{Out: repo.Path("r.json")}); err != nil {
			t.Fatal(err)
		}
		repo.Commit()
		_, err := Run(t.Context(), cases, model, DefaultConfig(), RunOptions{Registration: repo.Path("r.json"), Out: repo.Path("out"), Dir: repo.Dir})
		errorMentions(t, err, "the registration does not pin")
	}
}

func TestATableCanBeAnExtraBaseline(t *testing.T) {
	cases := generated(t, SyntheticOptions{Cases: 2, Length: 12})
	for _, table := range []forecast.SeriesForecaster{sixteenths(cases), opaque{sixteenths(cases), 0}} {
		for h := range 4 {
			r := mustEvaluate(t, cases, baselines.Drift(), walking(h), func(c *Config) { c.ExtraBaselines = append(c.ExtraBaselines, table) })
			if got := r.Cases[1].BaselineForecasts["table"]; !slices.Equal(got, []float64{1. / 16, 2. / 16, 3. / 16, 4. / 16}) {
				t.Errorf("%T, h=%d: got %v", table, h, got)
			}
		}
	}
}
