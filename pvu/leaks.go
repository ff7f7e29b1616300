package pvu

import (
	"cmp"
	"context"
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
	*plan
	registration string
	family       []runlog.Member
	model        modelPin
	index        *runlog.Index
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
	index := runlog.NewIndex(mapped(p.cases, (*splitCase).logged))
	return &leakChecker{plan: p, registration: registration, model: model, index: index}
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
	var broken leakSet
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
			if exposed := c.index.Exposed(e.Parts...); len(exposed) > 0 {
				v.evidence = append(v.evidence, e)
				c.addBrokenRules(&broken, e, exposed, forecasts)
			}
		}
		if v.original != nil {
			break
		}
	}
	if c.model.LLM && c.cfg.WalkForward > 0 {
		broken.add(rulePrompt, nil, "Walking forward puts test values into the prompt of a language model.")
	}
	v.leaks = c.withTrainingLeak(where(broken[:], func(l Leak) bool { return l.Rule > 0 }))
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
	nearby = slices.DeleteFunc(nearby, func(e *runlog.Entry) bool { return len(c.index.Exposed(e.Parts...)) == 0 })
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

// addBrokenRules adds the rules that are broken by running after e, which saw some of the exposed cases' test parts.
func (c *leakChecker) addBrokenRules(broken *leakSet, e *runlog.Entry, exposed []string, forecasts *runlog.Sketch) {
	if c.isOwn(e) {
		broken.add(ruleRepeated, exposed, "This registration was run before, and gave other forecasts.")
		return
	}
	add := func(rule int, message string) { broken.add(rule, exposed, message+" (log entry "+e.ID+").") }
	others := map[RunKind]string{RunRehearsal: "a rehearsal", RunRegistered: "a run of another registration"}
	add(ruleEarlyLook, "Test data were opened before this run, by "+cmp.Or(others[RunKind(e.Kind)], "an exploratory run"))
	switch {
	case RunKind(e.Kind) == RunRehearsal:
		add(ruleAdjusted, "The split has moved, so that data rehearsed on are now tested on")
		return
	case e.Forecasts == nil:
		return // no result was seen, or a later entry records it
	case e.ModelDigest != c.model.digest():
		add(ruleAdjusted, "The model is not the one whose test results were seen")
	case e.SettingsDigest != c.cfg.stored().digest():
		add(ruleAdjusted, "The settings have changed since test results were seen")
	}
	sameCase := func(part runlog.Part, c *splitCase) bool { return part.Case == c.ID && part.Cluster == c.ClusterID }
	if !slices.EqualFunc(e.Parts, c.cases, sameCase) {
		add(ruleSelected, "Cases were dropped, added, renamed or regrouped after test results were seen")
	} else if e.Model == c.model.Name && forecasts != nil && !forecasts.Same(e.Forecasts) {
		add(ruleRepeated, "The model was tested on these cases before, with other forecasts")
	}
}

// A leakSet has a leak at the number of each broken rule, worded after the first breach.
type leakSet [len(leakCodes)]Leak

func (s *leakSet) add(rule int, cases []string, message string) {
	was := s[rule]
	s[rule] = Leak{Rule: rule, Code: leakCodes[rule], Message: cmp.Or(was.Message, message), Cases: distinct(append(was.Cases, cases...))}
}

func (f *predictions) sketch() *runlog.Sketch {
	var sketch runlog.Sketch
	sketch.Add(slices.Concat(f.ofModel[0]...))
	return &sketch
}
