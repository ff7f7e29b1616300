package pwm_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pwm"
)

const fullPlan = `end: 2027-03-01
zone: Europe/Berlin
people: [P02, 010, no]
private: true
questions:
  - task: attention
    text: What will get most of your time?
    answers: [work, home, rest, other]
    at: [8:00, "12:00"]
    horizon: 4h
    primary: true
  - task: sleep
    text: Asleep by midnight?
    answers: [yes, no]
    own_answers: {P02: [ja, nein]}
    at: ["20:00"]
    horizon: 1d
entrants:
  - {name: mine, tier: L2, command: python3 model.py}
  - {name: lean, tier: L1, llm: some/model, timeout: 30s}
baselines:
  - {name: calendar, command: python3 calendar.py}
`

func TestAPlanGivesItsStudy(t *testing.T) {
	plan, err := pwm.DecodePlan([]byte(fullPlan), "study.yaml")
	noLedgerError(t, err)
	want := pwm.Study{
		Settings: pwm.DefaultSettings(), End: time.Date(2027, 2, 28, 23, 0, 0, 0, time.UTC), Private: true,
		Roster: []string{"010", "P02", "no"}, PrimaryTasks: []string{"attention"}, Baselines: []string{"calendar"},
		Entrants: []pwm.SystemID{{Model: "lean", EvidenceTier: "L1"}, {Model: "mine", EvidenceTier: "L2"}},
		Schedule: []pwm.ScheduledQuestion{
			{Task: "attention", At: []string{"08:00", "12:00"}, Horizon: 4 * time.Hour},
			{Task: "sleep", At: []string{"20:00"}, Horizon: 24 * time.Hour},
		},
	}
	want.Settings.Zone = "Europe/Berlin"
	if diff := cmp.Diff(want, plan.Study()); diff != "" {
		t.Error(diff)
	}
	if size := plan.Size(studyOpens); size != (pwm.StudyPlan{Start: studyOpens, ForecastsPerDay: 2, Horizon: 4 * time.Hour}) {
		t.Errorf("the size is %+v", size)
	}
}

func TestABadPlanIsRefusedWithItsLineAndTheRemedy(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{fullPlan, "# to do", ": the plan is empty"},
		{"zone: Europe/Berlin\n", "", `:1: "zone" is missing`},
		{"Europe/Berlin", "Berlin", ":2: the zone \"Berlin\" is not known: give an IANA name"},
		{"2027-03-01", "1.3.2027", ":1: the end \"1.3.2027\" is not a date: write it as"},
		{"[P02, 010, no]", "P02, P03", ":3: a list belongs here: write it in brackets"},
		{"[P02, 010, no]", "[]", `:3: "people" is missing or empty`},
		{"010", "P02", `:3: the roster lists "P02" twice`},
		{"010", "p02", `:3: the participant "p02" differs from "P02" only by case`},
		{"private: true", "private:", ":4: a value is missing"},
		{"private: true", "private: ja", ":4: the value must be true or false"},
		{"private: true", "privat: true", `:4: unknown key "privat": the keys here are name, end`},
		{"private: true", "private: true\nprivate: false", `:5: mapping key "private" already defined at line 4`},
		{"private: true", "public_labels: [other]", ":4: the study lists public labels and is not private"},
		{"private: true", "private: true\npublic_labels: [Other]", `:5: the public label "Other" differs from "other"`},
		{"private: true", "private: true\npublic_labels:\n- other\n- NEIN", `:7: the public label "NEIN" differs from "nein"`},
		{"private: true", "private: true\npublic_labels: [ho me]", `:5: the public label "ho me" differs from "home"`},
		{"private: true", "follow_days: 1.5", ":4: follow_days is \"1.5\": give a whole number"},
		{"    text: What will get most of your time?\n", "", `:6: "text" is missing`},
		{"text: Asleep by midnight?", "text: [a]", ":13: a single value belongs here"},
		{"text: Asleep by midnight?", "text: Tonight: asleep?", "put a text with a colon in quotes"},
		{"[work, home, rest, other]", "[work]", ":8: a question needs at least 2 answers"},
		{"[work, home, rest, other]", "[work, null]", ":8: a value is missing"},
		{"rest, other", "rest, Work", `:8: the answer "Work" differs from "work"`},
		{"8:00", "8pm", `:9: question 1 of the schedule is asked at "8pm": write a time of day`},
		{"8:00", "12:00", `:9: the schedule asks the task "attention" twice at 12:00`},
		{"8:00", "12:00:30", ":9: the question is asked at 12:00 and 12:00:30"},
		{"horizon: 4h", "horizon: 4", `:10: the horizon is "4"`},
		{"horizon: 4h", "horizont: 4h", `:10: unknown key "horizont": the keys here are task, text`},
		{"task: sleep", "task: attention", ":12: only some questions of the task"},
		{"task: sleep", "task: Attention", `:12: the task "Attention" differs`},
		{"{P02: [ja", "{P2: [ja", `:15: "P2" is not one of the plan's people`},
		{"ja, nein", "ja, ja", `:15: answer "ja" is listed twice`},
		{"tier: L2, ", "", `:19: "tier" is missing`},
		{"tier: L2", "tier: 2", `:19: the tier is "2": give one of L0`},
		{", command: python3 model.py}", "}", `:19: "mine": nothing makes its forecasts`},
		{"model.py}", "model.py, llm: m}", ":19: \"mine\": it has both"},
		{"model.py}", "model.py, url: x}", ":19: \"mine\": it has a url and no llm"},
		{"command: python3 model.py}", "llm: m, url: localhost}", `:19: "mine": `},
		{"lean, tier: L1", "mine, tier: L2", ":20: the entrant \"mine (L2)\" is listed twice"},
		{"python3 calendar.py", `" "`, `:22: "calendar": `},
		{"30s", "30", ":20: the timeout is \"30\""},
		{"name: calendar", "name: mine", `:22: "mine" cannot be a baseline`},
		{"  - {name: calendar, command: python3 calendar.py}", "  - calendar", ":22: keys belong here"},
		{"  - {name: calendar,", "  {name: calendar,", ":22: a list belongs here: start each item"},
	} {
		_, err := pwm.DecodePlan([]byte(strings.Replace(fullPlan, c.old, c.new, 1)), "study.yaml")
		wantLedgerError(t, err, forecast.ErrInvalid, c.want)
	}
}

type forgetfulLearner struct{ forecast.ChoiceForecaster }

func (forgetfulLearner) Observe(context.Context, forecast.Observation) error { return nil }

func TestGoModelsMustFitThePlan(t *testing.T) {
	_, err := pwm.DecodePlan([]byte(fullPlan), "study.yaml", evenModel("mine"))
	wantLedgerError(t, err, forecast.ErrInvalid, `no place for the model "mine"`)
	_, err = pwm.DecodePlan([]byte(tickPlan), "study.yaml", forgetfulLearner{evenModel("a")}, evenModel("b"))
	wantLedgerError(t, err, forecast.ErrInvalid, "give it a Fresh method")
}
