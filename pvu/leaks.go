package pvu

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/holdout/holdout/pvu/internal/runlog"
)

// The rules of §3, by their numbers.
const (
	ruleEarlyLook = iota + 1
	ruleAdjusted
	ruleSelected
	ruleRepeated
	rulePrompt
)

var leakCodes = [...]string{
	ruleEarlyLook: "early_look",
	ruleAdjusted:  "adjusted_after_results",
	ruleSelected:  "cases_selected",
	ruleRepeated:  "repeated_run",
	rulePrompt:    "test_values_in_prompt",
}

// A leakChecker compares one registered run with the run log.
type leakChecker struct {
	registration   string
	family         []runlog.Member
	model          modelPin
	settingsDigest string
	walkForward    bool
	series         []runlog.Series
	index          *runlog.Index
	plan           *plan
}

// A leakFindings is what the log says about a run.
type leakFindings struct {
	leaks []Leak
	// evidence are the entries behind the leaks.
	evidence   []*runlog.Entry
	unfinished int
	// original is the entry of the run that this one reproduces, if any.
	original *runlog.Entry
}

func newLeakChecker(p *plan, model modelPin, registration string) *leakChecker {
	series := p.scoredSeries()
	return &leakChecker{registration, nil, model, p.cfg.stored().digest(), p.cfg.WalkForward > 0, series, runlog.NewIndex(series), p}
}

func (c *leakChecker) isOwn(e *runlog.Entry) bool {
	return c.registration != "" && e.Registration == c.registration
}

// check applies the five rules to a run with the given forecasts, which are nil
// when none have been made. A reproduction gets the result of the run that it
// repeats, so entries after that run are ignored.
func (c *leakChecker) check(entries []*runlog.Entry, forecasts *runlog.Sketch) leakFindings {
	var v leakFindings
	finished := map[string]bool{}
	for _, e := range entries {
		finished[e.Attempt] = true
	}
	broken := leakSet{}
	for _, e := range entries {
		switch {
		case c.isOwn(e) && e.Forecasts == nil:
			if !finished[e.ID] {
				v.unfinished++
			}
		case c.isOwn(e) && forecasts != nil && forecasts.Same(e.Forecasts):
			v.original = e
		case c.isOfFamily(e):
		default:
			if exposed := c.exposedBy(e); len(exposed) > 0 {
				v.evidence = append(v.evidence, e)
				c.addBrokenRules(broken, e, exposed, forecasts)
			}
		}
		if v.original != nil {
			break
		}
	}
	if c.model.LLM && c.walkForward {
		broken.add(rulePrompt, nil, "Walking forward puts test values into the prompt of a language model.")
	}
	v.leaks = c.plan.withTrainingLeak(broken.sorted())
	return v
}

const leakInTraining = "test_values_in_training"

// withTrainingLeak adds the leak that the cases themselves show, if any, to leaks that lack it.
func (p *plan) withTrainingLeak(leaks []Leak) []Leak {
	exposed := p.copies().exposed
	if len(exposed) == 0 || slices.ContainsFunc(leaks, func(l Leak) bool { return l.Code == leakInTraining }) {
		return leaks
	}
	return append(slices.Clip(leaks), Leak{
		Rule: rulePrompt, Code: leakInTraining, Cases: p.ids(exposed),
		Message: "Test values are also in the training part of another case, or in a column that the model is given.",
	})
}

// isResult reports whether e is a finished run of the registration.
func (c *leakChecker) isResult(e *runlog.Entry) bool { return c.isOwn(e) && e.Forecasts != nil }

// importNearbyEntries copies into log the entries of other logs that saw
// these test parts. It stops once the registration has a result: what someone who
// reproduces it has seen is no leak of the study's.
func (c *leakChecker) importNearbyEntries(ctx context.Context, log runlog.Log, dir string) error {
	nearby, err := log.Nearby(ctx, dir)
	nearby = slices.DeleteFunc(nearby, func(e *runlog.Entry) bool { return len(c.exposedBy(e)) == 0 })
	if err != nil || len(nearby) == 0 {
		return err
	}
	return log.Update(ctx, func(known []*runlog.Entry) ([]*runlog.Entry, error) {
		if slices.ContainsFunc(known, c.isResult) {
			return nil, nil
		}
		return nearby, nil
	})
}

// exposedBy returns the ids of the cases whose test part the entry's run saw some of.
func (c *leakChecker) exposedBy(e *runlog.Entry) []string {
	exposed := map[string]bool{}
	for _, part := range e.Parts {
		for i := range c.index.Exposed(part) {
			exposed[c.series[i].ID] = true
		}
	}
	return slices.Sorted(maps.Keys(exposed))
}

// addBrokenRules adds the rules that are broken by running after e.
func (c *leakChecker) addBrokenRules(broken leakSet, e *runlog.Entry, exposed []string, forecasts *runlog.Sketch) {
	if c.isOwn(e) {
		broken.add(ruleRepeated, exposed, "This registration was run before, and gave other forecasts.")
		return
	}
	earlier := fmt.Sprintf("log entry %s", e.ID)
	broken.add(ruleEarlyLook, exposed, fmt.Sprintf("Test data were opened before this run, by %s (%s).", describeRun(e), earlier))
	if e.Forecasts == nil && RunKind(e.Kind) != RunRehearsal {
		return // no result was seen, or a later entry records it
	}
	if RunKind(e.Kind) == RunRehearsal {
		broken.add(ruleAdjusted, exposed, fmt.Sprintf("The split has moved, so that data rehearsed on are now tested on (%s).", earlier))
		return
	}
	switch {
	case e.ModelDigest != c.model.digest():
		broken.add(ruleAdjusted, exposed, fmt.Sprintf("The model is not the one whose test results were seen (%s).", earlier))
	case e.SettingsDigest != c.settingsDigest:
		broken.add(ruleAdjusted, exposed, fmt.Sprintf("The settings have changed since test results were seen (%s).", earlier))
	}
	if !c.sameCases(e) {
		broken.add(ruleSelected, exposed, fmt.Sprintf("Cases were dropped, added, renamed or regrouped after test results were seen (%s).", earlier))
	} else if e.Model == c.model.Name && forecasts != nil && !forecasts.Same(e.Forecasts) {
		broken.add(ruleRepeated, exposed, fmt.Sprintf("The model was tested on these cases before, with other forecasts (%s).", earlier))
	}
}

func (c *leakChecker) sameCases(e *runlog.Entry) bool {
	return slices.EqualFunc(e.Parts, c.series, func(part runlog.Part, s runlog.Series) bool {
		return part.Case == s.ID && part.Cluster == s.Cluster
	})
}

func describeRun(e *runlog.Entry) string {
	switch RunKind(e.Kind) {
	case RunRehearsal:
		return "a rehearsal"
	case RunRegistered:
		return "a run of another registration"
	}
	return "an exploratory run"
}

// A leakSet has one leak for each broken rule, worded after the first breach.
type leakSet map[int]*Leak

func (s leakSet) add(rule int, cases []string, message string) {
	if s[rule] == nil {
		s[rule] = &Leak{Rule: rule, Code: leakCodes[rule], Message: message}
	}
	s[rule].Cases = append(s[rule].Cases, cases...)
}

func (s leakSet) sorted() []Leak {
	var leaks []Leak
	for _, rule := range slices.Sorted(maps.Keys(s)) {
		leak := *s[rule]
		slices.Sort(leak.Cases)
		leak.Cases = slices.Compact(leak.Cases)
		leaks = append(leaks, leak)
	}
	return leaks
}

func (f *predictions) sketch() *runlog.Sketch {
	var sketch runlog.Sketch
	for _, c := range f.cases {
		sketch.Add(c.model)
	}
	return &sketch
}
