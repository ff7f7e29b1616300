package pvu

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
)

// The settings that say what keeps a language model from recalling a test part.
const (
	blindSetting  = "llm_blind"
	cutoffSetting = "llm_cutoff"
)

func cutoffAsSetting(cutoff time.Time) Setting {
	return Setting{Name: cutoffSetting, Value: cutoff.Format(time.DateOnly)}
}

// cutoff returns the end of the latest day that the model declares as a cut-off.
func (m modelPin) cutoff() (end time.Time, declared bool) {
	for _, s := range m.Settings {
		day, err := time.Parse(time.DateOnly, s.Value)
		if s.Name == cutoffSetting && err == nil && day.After(end) {
			end, declared = day.Add(24*time.Hour-1), true
		}
	}
	return end, declared
}

const blindFormatPrompt = "The user's message is a JSON object with the past values of one series from step 1 on, " +
	"further measurements scaled to lie between 0 and 1, the step at which each intervention takes effect, and the target steps. " +
	`Reply with only a JSON object of the form {"forecast": [numbers]}, with exactly one number for each target step, in order.`

// A blindQuery holds numbers only, and none that tells the place or the time.
type blindQuery struct {
	Values        []float64   `json:"values"`
	Columns       [][]float64 `json:"columns"`
	Interventions []int       `json:"interventions"`
	Targets       []int       `json:"targets"`
	Steps         int         `json:"number_of_targets"`
}

func newBlindQuery(query forecast.SeriesQuery) blindQuery {
	history := query.History
	q := blindQuery{Values: history.Values, Steps: len(query.Targets)}
	q.Columns = mapped(history.Columns, rescaled)
	dates := slices.Concat(history.Dates, query.Targets)
	for _, event := range history.Interventions {
		before, _ := slices.BinarySearchFunc(dates, event.Date, time.Time.Compare)
		q.Interventions = append(q.Interventions, before+1)
	}
	for k := range query.Targets {
		q.Targets = append(q.Targets, len(history.Values)+k+1)
	}
	return q
}

// rescaled maps a column onto [0, 1], since it may hold the year or a country's population. A gap stays one.
func rescaled(column forecast.Column) []float64 {
	known := where(column.Values, isFinite)
	if len(known) == 0 {
		return column.Values
	}
	low, high := slices.Min(known), slices.Max(known)
	return mapped(column.Values, func(v float64) float64 { return math.Round((v-low)/cmp.Or(high-low, 1)*1e4) / 1e4 })
}

// checkModel refuses a nil model, and a blind LLM whose user's prompt names what its queries hide.
func (p *plan) checkModel(model forecast.SeriesForecaster) error {
	if model == nil {
		return errNilModel
	}
	m, ok := findLayer[*llmModel](model)
	if !ok || !m.blind() || m.opts.Prompt == "" {
		return nil
	}
	const shortest = 3 // the id "a" is also a word
	prompt := spacedWords(m.opts.Prompt)
	for _, c := range p.all {
		for _, name := range tellingNames(c.Case) {
			if words := spacedWords(name); len(strings.TrimSpace(words)) >= shortest && strings.Contains(prompt, words) {
				return invalid.Errorf("the LLM's prompt has %q, by which it could recall case %q: "+
					"take that out, or declare the end of its training data in LLMOptions.Cutoff", name, c.ID)
			}
		}
	}
	return nil
}

// tellingNames are the texts and years by which a case could be known.
func tellingNames(c forecast.Case) []string {
	names := slices.Concat([]string{c.ID, c.ClusterID, c.Domain, c.Source, c.Population, c.Platform}, c.Shocks)
	for _, event := range c.Interventions {
		names = append(names, event.Label)
	}
	for _, date := range c.Dates {
		names = append(names, strconv.Itoa(date.Year()))
	}
	return slices.Compact(names)
}

// spacedWords gives text in lower case, with one space around each word and no punctuation.
func spacedWords(text string) string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return fmt.Sprintf(" %s ", strings.Join(words, " "))
}
