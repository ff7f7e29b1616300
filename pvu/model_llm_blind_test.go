package pvu_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pvu"
)

// An oracleServer is a chat server on loopback that knows each of a study's cases by its first value.
type oracleServer struct {
	mu sync.Mutex
	// bodies are the requests, and queries their user's messages.
	bodies, queries []string
	// served gives further members of the reply to case i.
	served func(i int) string
}

func (s *study) useLLM(opts pvu.LLMOptions) *oracleServer {
	o := &oracleServer{served: func(int) string { return `"model":"tiny-1"` }}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		var request struct{ Messages []struct{ Content string } }
		var query struct{ Values []float64 }
		json.Unmarshal(body, &request)
		json.Unmarshal([]byte(request.Messages[1].Content), &query)
		o.mu.Lock()
		defer o.mu.Unlock()
		o.bodies, o.queries = append(o.bodies, string(body)), append(o.queries, request.Messages[1].Content)
		i := slices.IndexFunc(s.cases, func(c forecast.Case) bool { return c.Values[0] == query.Values[0] })
		answer, _ := json.Marshal(nearlyPerfect(i, s.cases[i].Values[len(query.Values):]))
		fmt.Fprintf(w, `{%s,"choices":[{"message":{"content":%q}}]}`, o.served(i), answer)
	}))
	s.t.Cleanup(server.Close)
	opts.Model, opts.URL, opts.ReplyDir, opts.Getenv = "tiny", server.URL, s.t.TempDir(), func(string) string { return "" }
	var err error
	if s.model, err = pvu.LLM(opts); err != nil {
		s.t.Fatal(err)
	}
	return o
}

// wantVerified runs the registered study, and checks its level in the result and in the archive.
func (s *study) wantVerified(level pvu.Level, missed ...string) *pvu.RunResult {
	s.t.Helper()
	outcome := s.final()
	wantClaim(s.t, outcome, level, missed...)
	if v := s.verify(outcome.Archive); !v.OK() || v.Level != level {
		s.t.Errorf("verification %+v", v)
	}
	return outcome
}

func TestABlindPromptHoldsNoIDDomainLabelOrDate(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	s.addNetworks()
	for i := range s.cases {
		c := &s.cases[i]
		c.Population, c.Platform = fmt.Sprint("Chileans ", i), fmt.Sprint("radio ", i)
		c.Interventions = slices.Insert(c.Interventions, 0, forecast.Intervention{Date: c.Dates[3], Label: "coup", Source: "gazette"})
		c.Columns = []forecast.Column{{Name: "year_in_chile"}}
		for k := range c.Dates {
			c.Columns[0].Values = append(c.Columns[0].Values, float64(1950+k/83))
		}
	}
	server := s.useLLM(pvu.LLMOptions{Prompt: "Forecast the index."})
	s.wantVerified(pvu.Bronze)
	for _, word := range []string{"ours", "opinion", "survey", "Chile", "chile", "radio", "coup", "gazette", "referendum", "1950-"} {
		if sent := strings.Join(server.bodies, ""); strings.Contains(sent, word) {
			t.Errorf("a request holds %q", word)
		}
	}
	// The whole message is spelt out, so it has no room for a date or the seed.
	var targets []int
	for k := 85; k <= 120; k++ {
		targets = append(targets, k)
	}
	list := func(v any) string { return strings.ReplaceAll(fmt.Sprint(v), " ", ",") }
	want := fmt.Sprintf(`{"values":%s,"columns":[[%s1]],"interventions":[4,121],"targets":%s,"number_of_targets":36}`,
		list(s.cases[0].Values[:84]), strings.Repeat("0,", 83), list(targets))
	if len(server.queries) != 50 || !slices.Contains(server.queries, want) {
		t.Errorf("none of %d messages is\n%s\nThe first is\n%s", len(server.queries), want, server.queries[0])
	}
}

func TestAUsersPromptCannotUndoTheBlinding(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 2)
	s.addNetworks()
	for prompt, word := range map[string]string{
		"One series is OURS_01.": "ours-01", "It is about opinion.": "opinion", "Mind the Referendum!": "referendum", "They start in 1950.": "1950",
	} {
		server := s.useLLM(pvu.LLMOptions{Prompt: prompt})
		_, err := s.tryRegister(pvu.RegisterOptions{})
		wantRefusal(t, err, "prompt has", word)
		_, err = s.try(pvu.RunOptions{})
		if wantRefusal(t, err, "prompt has", word); len(server.bodies) > 0 {
			t.Errorf("%q was sent", prompt)
		}
	}
}

func TestAnLLMThatSeesDatesNeedsTestPartsAfterItsCutoff(t *testing.T) {
	t.Parallel()
	firstTestDay := time.Date(1950, 1, 85, 0, 0, 0, 0, time.UTC)
	before, on, undeclared := newStudy(t, 10), newStudy(t, 10), newStudy(t, 10)
	server := before.useLLM(pvu.LLMOptions{Cutoff: firstTestDay.AddDate(0, 0, -1), Prompt: "It is about opinion."})
	before.wantVerified(pvu.Bronze)
	wantText(t, strings.Join(server.queries, ""), "ours-00", "opinion", "1950-01-01")
	on.useLLM(pvu.LLMOptions{Cutoff: firstTestDay})
	on.wantVerified(pvu.NoLevel, "beyond_recall")
	undeclared.model = usesLLM{undeclared.model}
	undeclared.wantVerified(pvu.NoLevel, "beyond_recall")
}

type usesLLM struct{ forecast.SeriesForecaster }

func (usesLLM) Identity() pvu.Identity { return pvu.Identity{LLM: true} }

func TestAChangedServedModelRulesOutAClaim(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	s.useLLM(pvu.LLMOptions{}).served = func(i int) string { return fmt.Sprintf(`"model":"tiny-%d"`, i/9) }
	s.wantVerified(pvu.NoLevel, "one_served_model")
}

func TestACutPromptFailsARegisteredRunAndOpensNothing(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	s.useLLM(pvu.LLMOptions{}).served = func(int) string { return `"usage":{"prompt_tokens":128}` }
	s.register()
	_, err := s.try(s.registered())
	wantRefusal(t, err, "cut the prompt")
	s.useLLM(pvu.LLMOptions{})
	s.wantVerified(pvu.Bronze)
}
