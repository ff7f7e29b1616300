package pvu_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pvu"
)

// addNetworks gives each case a ring of six nodes, and an intervention that is announced before its test part.
func (s *study) addNetworks() {
	for i := range s.cases {
		c := &s.cases[i]
		c.Nodes, c.Edges = nil, nil
		for k := range 6 {
			c.Nodes = append(c.Nodes, fmt.Sprint(c.ID, "/", k))
			c.Edges = append(c.Edges, forecast.Edge{Source: c.Nodes[k], Target: fmt.Sprint(c.ID, "/", (k+1)%6), Weight: 1})
		}
		c.Interventions = []forecast.Intervention{{Date: c.Dates[119].AddDate(0, 0, 1), Announced: c.Dates[80], Label: "referendum"}}
	}
}

func TestTheWholeCaseIsPinned(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	s.addNetworks()
	outcome := s.final()
	wantClaim(t, outcome, pvu.Bronze)
	for _, tc := range []struct {
		want string
		edit func(*forecast.Case)
	}{
		{"its network", func(c *forecast.Case) { c.Edges[0].Weight = 2 }},
		{"its network", func(c *forecast.Case) { c.Edges[0].Target = c.Nodes[3] }},
		{"its network", func(c *forecast.Case) { slices.Reverse(c.Nodes) }},
		{"its domain", func(c *forecast.Case) { c.Domain = "rising" }},
		{"its grouping", func(c *forecast.Case) { c.Population = "rising" }},
		{"its grouping", func(c *forecast.Case) { c.Platform = "rising" }},
		{"announced interventions", func(c *forecast.Case) { c.Interventions[0].Announced = c.Dates[81] }},
		{"announced interventions", func(c *forecast.Case) { c.Interventions[0].Label = "rising" }},
	} {
		s.cases = studyCases("ours", 10, 120)
		s.addNetworks()
		tc.edit(&s.cases[2])
		_, err := s.try(s.registered())
		if wantRefusal(t, err, "case ours-02", tc.want); !errors.Is(err, pvu.ErrRefused) {
			t.Errorf("%v is no refusal", err)
		}
		wantDifference(t, s.verify(outcome.Archive), tc.want)
	}
}

// registerAsVersion commits a registration that has only the pins of an earlier format.
func (s *study) registerAsVersion(version int) {
	s.register()
	text := regexp.MustCompile(`,\s*"(network|context)_sha256": "\w+"`).ReplaceAllString(s.Read("registration.json"), "")
	s.Write("registration.json", strings.Replace(text, `"format_version": 3`, fmt.Sprint(`"format_version": `, version), 1))
	s.Commit()
}

func TestAnOlderRegistrationHandsOverOnlyWhatItPinned(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	s.addNetworks()
	oracle := s.model
	s.model = forecast.Func("oracle", func(ctx context.Context, query forecast.SeriesQuery) ([]float64, error) {
		if len(query.Edges) > 0 || len(query.History.Interventions) > 0 {
			t.Errorf("the model was given %v and %v", query.Edges, query.History.Interventions)
		}
		return oracle.Predict(ctx, query)
	})
	s.registerAsVersion(2)
	s.cases[2].Domain = "rising"
	_, err := s.try(s.registered())
	wantRefusal(t, err, "case ours-02", "domain")
	s.cases[2].Domain = "opinion"
	outcome := s.run(s.registered())
	wantClaim(t, outcome, pvu.Bronze)
	if v := s.verify(outcome.Archive); !v.OK() || v.Level != pvu.Bronze || len(s.cases[0].Edges) != 6 {
		t.Errorf("verification %+v", v)
	}
	// The manifest of a run that an earlier release allowed has other descriptions than its registration.
	const manifest = "reports/run-2/manifest.json"
	s.Write(manifest, strings.Replace(s.Read(manifest), `"description_sha256": "`, `"description_sha256": "0`, 1))
	wantDifference(t, s.verify(outcome.Archive), "domains_pinned")
}

func TestAVersion1RunThatTheLogLacksHasNoLevel(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	s.registerAsVersion(1)
	s.run(s.registered())
	s.wantConfirmed()
	s.Remove(runLog)
	other := s.colleague()
	got := other.verify(other.Path(firstArchive))
	if wantText(t, got.Warnings, "does not have this run"); !got.OK() || got.Level != pvu.NoLevel {
		t.Errorf("verification %+v", got)
	}
}

func TestCodeThatIsNotPinnedRulesOutAClaim(t *testing.T) {
	t.Parallel()
	noFile, ignoredFile := newStudy(t, 10), newStudy(t, 10)
	noFile.Remove("oracle.go")
	noFile.model = forecast.Func("oracle", noFile.model.Predict)
	ignoredFile.Write("model.py", "import core\n")
	ignoredFile.Write("core.py", "")
	ignoredFile.Write(".gitignore", "core.py\n")
	ignoredFile.model = withFile{ignoredFile.model, ignoredFile.Path("model.py")}
	for found, s := range map[string]*study{"no file of it": noFile, "git ignores core.py": ignoredFile} {
		if r := s.register(); r.Attainable != pvu.NoLevel || r.Blockers[0].Found != found {
			t.Errorf("attainable %v, blockers %+v", r.Attainable, r.Blockers)
		}
		outcome := s.run(s.registered())
		wantClaim(t, outcome, pvu.NoLevel, "code_pinned")
		if v := s.verify(outcome.Archive); !v.OK() || v.Level != pvu.NoLevel {
			t.Errorf("verification %+v", v)
		}
	}
}

func TestACommandGetsTheNetworkOnceForEachCase(t *testing.T) {
	t.Parallel()
	python(t)
	s := newStudy(t, 1)
	s.addNetworks()
	c := s.cases[0]
	c.Population, c.Platform, c.Note, c.Edges = "adults", "radio", "spoiler", []forecast.Edge{{Source: c.Nodes[0], Target: c.Nodes[1], Weight: -0.5}}
	s.Write("echo.py", "import sys\nfor line in sys.stdin:\n open('seen', 'a').write(line)\n print('{\"forecast\": [0]}', flush=True)\n")
	model, err := pvu.Command("python3 -BS echo.py", pvu.CommandOptions{Dir: s.Dir})
	if err == nil {
		_, err = forecast.WalkForward(t.Context(), c, model, forecast.WalkOptions{Train: 118})
	}
	if err != nil {
		t.Fatal(err)
	}
	first, second, _ := strings.Cut(s.Read("seen"), "\n")
	wantText(t, strings.ReplaceAll(first, `"`, ""), "population:adults,platform:radio,network:{nodes:[ours-00/0,", "ours-00/5],",
		"edges:[{source:ours-00/0,target:ours-00/1,weight:-0.5}]", "{date:1950-05-01,label:referendum,source:,announced:1950-03-22}")
	if strings.Contains(first, "spoiler") || strings.Contains(second, "network") || !strings.Contains(second, "referendum") {
		t.Errorf("the command was sent\n%s\n%s", first, second)
	}
}

func TestTheSimulatorRunsFromTheNetworkInItsQuery(t *testing.T) {
	t.Parallel()
	python(t)
	s := newStudy(t, 1) // its cases are in no file
	s.addNetworks()
	model, err := pvu.Command("python3 -BS ../testdata/models/opinion_dynamics.py", pvu.CommandOptions{})
	if err != nil {
		t.Fatal(err)
	}
	// The last of three queries must still have the network, which only the first was sent.
	var ends []float64
	for _, weight := range []float64{1, -1} {
		for i := range s.cases[0].Edges {
			s.cases[0].Edges[i].Weight = weight
		}
		path, err := forecast.WalkForward(t.Context(), s.cases[0], model, forecast.WalkOptions{Train: 117, Horizon: 3})
		if err != nil {
			t.Fatal(err)
		}
		ends = append(ends, path[2])
	}
	if ends[0] == ends[1] {
		t.Errorf("the weights change nothing: %v", ends)
	}
	s.cases[0].Edges = nil
	_, err = pvu.Evaluate(t.Context(), s.cases, model, s.cfg)
	wantRefusal(t, err, "the case has no edges")
}

func TestAnExportHoldsNothingOfTheTestPart(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	s.addNetworks()
	c := &s.cases[0]
	c.Note, c.Shocks, c.Extra = "spoiler", []string{"spoiler"}, []forecast.Field{{Name: "ending", JSON: `"spoiler"`}}
	c.Interventions = slices.Insert(c.Interventions, 0, forecast.Intervention{Date: c.Dates[84], Label: "spoiler"})
	export := func(name string) error {
		return pvu.ExportTraining(t.Context(), s.cases, s.cfg, pvu.RunOptions{Out: s.Path(name), Dir: s.Dir})
	}
	for name, points := range map[string]int{"training": 84, "fit": 58} {
		s.cfg.Rehearsal = name == "fit"
		err := export(name)
		got, _, readErr := casefmt.ReadCases(t.Context(), s.Path(name), casefmt.Options{})
		if err := errors.Join(err, readErr); err != nil {
			t.Fatal(err)
		}
		text := fmt.Sprint(got[0])
		if len(got) != 10 || !slices.Equal(got[0].Values, c.Values[:points]) || !slices.Equal(got[0].Edges, c.Edges) ||
			strings.Contains(text, "spoiler") || strings.Contains(text, "referendum") != (points > 80) {
			t.Errorf("%s holds %s", name, text)
		}
	}
	wantRefusal(t, export("training"), "not a new or empty one")
	s.cfg.Rehearsal, s.cfg.TrainRatio = false, 0.8
	wantRefusal(t, export("more"), "train_ratio above 0.7")
	s.cfg.TrainRatio = 0.69
	wantLeaks(t, s.final(), 1, 2)
}
