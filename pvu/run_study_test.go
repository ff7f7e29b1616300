package pvu_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pvu"
)

// A study is a git repository with cases, settings and a model, for tests to
// register, run and meddle with.
type study struct {
	*testkit.Repo
	t     *testing.T
	cases []forecast.Case
	cfg   pvu.Config
	model forecast.SeriesForecaster
	by    string
	runs  int
}

// newStudy has n independent cases that pass for real, and a model that is nearly perfect on them.
func newStudy(t *testing.T, n int) *study {
	s := &study{Repo: testkit.NewRepo(t), t: t, cases: studyCases("ours", n, 120), cfg: pvu.DefaultConfig(), by: "first lab"}
	s.cfg.Statistics.BootstrapDraws = 100
	s.model = s.oracle(nearlyPerfect)
	s.Write("oracle.go", "package oracle\n")
	return s
}

// studyCases climb to 0.5, rest there at the end of the training part, and then
// swing around it. So naive forecasts 0.5, and no other baseline does better.
func studyCases(name string, n, length int) []forecast.Case {
	cases := make([]forecast.Case, n)
	for i := range cases {
		c := &cases[i]
		c.ID, c.Domain, c.Source, c.License = fmt.Sprintf("%s-%02d", name, i), "opinion", "a survey", "CC0"
		random := rng.New(rng.Derive(1, "study", c.ID))
		nTrain, amplitude := length*7/10, 0.08+0.02*random.Float64()
		for k := range length {
			value := 0.5
			if k < nTrain-4 {
				value = 0.1 + 0.2*float64(k)/float64(nTrain) + 0.05*random.Float64()
			} else if k >= nTrain {
				value += amplitude*math.Sin(2*math.Pi*float64(k-nTrain)/12) + 0.004*(random.Float64()-0.5)
			}
			c.Dates = append(c.Dates, time.Date(1950, 1, 1+i*length+k, 0, 0, 0, 0, time.UTC))
			c.Values = append(c.Values, math.Round(value*1e6)/1e6)
		}
	}
	return cases
}

// A shape makes the forecast of case i from the values that it is to predict.
type shape func(i int, actual []float64) []float64

func shifted(actual []float64, by float64) []float64 {
	values := make([]float64, len(actual))
	for k, v := range actual {
		values[k] = v + by
	}
	return values
}

func nearlyPerfect(_ int, actual []float64) []float64 { return shifted(actual, 0.001) }

// oracle returns a model that reads the future from the study, so that a test
// can dial in any figure. It is always the same model by name.
func (s *study) oracle(forecastOf shape) forecast.SeriesForecaster {
	model := forecast.Func("oracle", func(_ context.Context, query forecast.SeriesQuery) ([]float64, error) {
		i := slices.IndexFunc(s.cases, func(c forecast.Case) bool { return c.ID == query.CaseID })
		from := len(query.History.Values)
		return forecastOf(i, s.cases[i].Values[from:from+len(query.Targets)]), nil
	})
	return withFile{model, s.Path("oracle.go")}
}

// withFile declares a model's code, so that an unregistered run hashes it too.
type withFile struct {
	forecast.SeriesForecaster
	path string
}

func (m withFile) Identity() pvu.Identity { return pvu.Identity{Files: []string{m.path}} }

func (s *study) tryRegister(opts pvu.RegisterOptions) (*pvu.Registration, error) {
	if opts.By = s.by; opts.Out == "" {
		opts.Out = s.Path("registration.json")
	}
	return pvu.Register(s.t.Context(), s.cases, s.model, s.cfg, opts)
}

// register writes registration.json and commits everything.
func (s *study) register() *pvu.Registration {
	s.t.Helper()
	registration, err := s.tryRegister(pvu.RegisterOptions{})
	if err != nil {
		s.t.Fatal(err)
	}
	s.Commit()
	return registration
}

// try runs into a new folder unless opts names one.
func (s *study) try(opts pvu.RunOptions) (*pvu.RunResult, error) {
	if s.runs++; opts.Out == "" {
		opts.Out = s.Path(fmt.Sprint("reports/run-", s.runs))
	}
	opts.Dir = s.Dir
	return pvu.Run(s.t.Context(), s.cases, s.model, s.cfg, opts)
}

func (s *study) run(opts pvu.RunOptions) *pvu.RunResult {
	s.t.Helper()
	outcome, err := s.try(opts)
	if err != nil {
		s.t.Fatal(err)
	}
	return outcome
}

func (s *study) registered() pvu.RunOptions {
	return pvu.RunOptions{Registration: s.Path("registration.json")}
}

// final registers the study and runs it.
func (s *study) final() *pvu.RunResult {
	s.t.Helper()
	s.register()
	return s.run(s.registered())
}

func (s *study) peek() { s.t.Helper(); s.run(pvu.RunOptions{OpenTest: true}) }

// colleague commits the study, and returns it in a fresh clone.
func (s *study) colleague(gitSettings ...string) *study {
	s.Commit()
	other := *s
	other.Repo = s.Clone(gitSettings...)
	return &other
}

func (s *study) verify(dir string) *pvu.Verification {
	s.t.Helper()
	v, err := pvu.Verify(s.t.Context(), s.cases, dir, pvu.VerifyOptions{})
	if err != nil {
		s.t.Fatal(err)
	}
	return v
}

// wantClaim checks the level, and that exactly the named criteria keep it from the next.
func wantClaim(t *testing.T, got *pvu.RunResult, level pvu.Level, missed ...string) {
	t.Helper()
	var codes []string
	for _, c := range slices.Concat(got.Criteria, got.ClaimCriteria) {
		if !c.Met && c.Level == level+1 {
			codes = append(codes, c.Code)
			if c.Needed == "" || c.Found == "" || c.Remedy == "" {
				t.Errorf("criterion %+v does not explain itself", c)
			}
		}
	}
	if got.Level != level || len(missed) > 0 && !slices.Equal(codes, missed) {
		t.Errorf("level %v for missing %q, want %v for missing %q; leaks %+v", got.Level, codes, level, missed, got.Leaks)
	}
}

// wantLeaks checks that a run lost its level for the given rules of §3 alone.
func wantLeaks(t *testing.T, got *pvu.RunResult, rules ...int) {
	t.Helper()
	wantClaim(t, got, pvu.NoLevel, "clean")
	var broken []int
	for _, leak := range got.Leaks {
		broken = append(broken, leak.Rule)
	}
	if !slices.Equal(broken, rules) {
		t.Errorf("broke rules %v, want %v: %+v", broken, rules, got.Leaks)
	}
}

// wantText checks that text, or a list of warnings with their codes, holds each of the words.
func wantText[T string | []forecast.Warning](t *testing.T, text T, words ...string) {
	t.Helper()
	for _, word := range words {
		if got := fmt.Sprintf("%#v", text); !strings.Contains(got, word) {
			t.Errorf("%.2000s lacks %q", got, word)
		}
	}
}

func wantRefusal(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("error %v, want one with %q", err, word)
		}
	}
}
