package pwm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/chat"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/subprocess"
	"github.com/holdout/holdout/internal/textfile"
	"github.com/holdout/holdout/pwm/internal/ledger"
	"github.com/holdout/holdout/pwm/internal/protocol"
)

const maxPlanBytes = 1 << 20

// A Plan is a study with what its clients need to run it: the questions' texts
// and answers, and the models. A ledger freezes only [Plan.Study], and
// [Ledger.Tick] does the rest. docs/pwm-study.md gives the keys of its file.
type Plan struct {
	name      string
	endLine   int
	study     Study
	questions []planQuestion // as in study.Schedule
	systems   []plannedSystem
}

// A plannedSystem is an entrant or a baseline.
type plannedSystem struct {
	SystemID
	// timeout bounds one question.
	timeout time.Duration
	// model returns the model for one person, which may keep files in their folder.
	model func(folder string) (forecast.ChoiceForecaster, error)
}

// ReadPlan reads and checks a plan file, whose commands will run in its folder.
// Each entrant or baseline that has neither a command nor an llm takes the next
// of the models that has its name. Errors give the line and the remedy.
func ReadPlan(path string, models ...forecast.ChoiceForecaster) (*Plan, error) {
	text, err := textfile.Read(path, maxPlanBytes, textfile.UTF8)
	if err != nil {
		return nil, invalid.Errorf("%s: %w", path, err)
	}
	return DecodePlan(text, path, models...)
}

// DecodePlan is [ReadPlan] for the UTF-8 text of a file at path.
func DecodePlan(text []byte, path string, models ...forecast.ChoiceForecaster) (*Plan, error) {
	file, root, err := decodePlanFile(text, path)
	if err != nil {
		return nil, err
	}
	if slices.Contains(models, nil) {
		return nil, invalid.Errorf("a model is nil: make one with forecast.ChoiceFunc")
	}
	b := planBuilder{Plan: Plan{name: path}, models: slices.Clone(models)}
	if err := b.build(file, root); err != nil {
		return nil, err
	}
	if len(b.models) > 0 {
		return nil, invalid.Errorf("%s has no place for the model %q: list it as an entrant or a baseline, with no command or llm",
			path, b.models[0].Name())
	}
	b.study = b.study.normalized()
	return &b.Plan, nil
}

// Study returns what a ledger freezes. It is the same at every client.
func (p *Plan) Study() Study {
	if p == nil {
		return Study{}
	}
	return p.study.normalized()
}

// CreateLedger is [CreateLedger] with the plan's study.
func (p *Plan) CreateLedger(ctx context.Context, dir string, opts LedgerOptions) (*Ledger, error) {
	if err := p.checkRead(); err != nil {
		return nil, err
	}
	l, err := CreateLedger(ctx, dir, p.study, opts)
	if errors.Is(err, errEnded) {
		return nil, planPlace{file: p.name, line: p.endLine}.errorf("the end has passed: give the day after the study's last")
	}
	return l, err
}

func (p *Plan) checkRead() error {
	if p == nil || len(p.systems) == 0 {
		return invalid.Errorf("the plan is empty: get one from pwm.ReadPlan")
	}
	return nil
}

// Size returns the size of the plan's study if it starts at a time, for
// [Study.Obstacles] and [Study.Power].
func (p *Plan) Size(start time.Time) StudyPlan {
	size, study := StudyPlan{Start: start}, p.Study()
	for _, q := range study.Schedule {
		if study.isPrimary(q.Task) {
			size.ForecastsPerDay += float64(len(q.At))
			size.Horizon = max(size.Horizon, q.Horizon)
		}
	}
	return size
}

// question returns what the plan asks of a person at a scheduled time.
func (p *Plan) question(person string, asked asking) forecast.Question {
	q := p.questions[asked.index]
	if own, found := q.OwnAnswers[person]; found {
		q.Answers = own
	}
	return forecast.Question{ParticipantID: person, Task: asked.Task, Time: asked.time, Horizon: asked.Horizon, Text: q.Text, Answers: q.Answers}
}

// A planBuilder adds one part of the file at a time and checks the study so far,
// so that the study's own rules can name a line.
type planBuilder struct {
	Plan
	models  []forecast.ChoiceForecaster // those not yet taken
	answers protocol.Spellings
}

func (b *planBuilder) check(at planPlace) error {
	study := b.study.normalized()
	if err := study.validate(); err != nil {
		return at.wrap(err)
	}
	return at.wrap(study.checkSpellings())
}

func (b *planBuilder) build(file planFile, root planPlace) error {
	if err := root.require("end", "zone", "people", "questions", "entrants"); err != nil {
		return err
	}
	b.study = Study{Name: file.Name, Settings: DefaultSettings(), Private: file.Private}
	b.endLine = root.key("end").line
	days, err := strconv.Atoi(cmp.Or(file.FollowDays, "0"))
	if err != nil {
		return root.key("follow_days").errorf("follow_days is %.40q: give a whole number", file.FollowDays)
	}
	for _, part := range []struct {
		key string
		add func()
	}{
		{"zone", func() { b.study.Settings.Zone = protocol.NormalName(file.Zone) }},
		{"end", func() { b.study.End, err = ParseEnd(protocol.NormalName(file.End), b.study.Settings.Zone) }},
		{"follow_days", func() { b.study.FollowDays = days }},
		{"public_labels", func() { b.study.PublicLabels = file.PublicLabels }},
		{"people", func() { b.study.Roster = file.People }},
	} {
		if part.add(); err != nil {
			return root.key(part.key).wrap(err)
		}
		if err := b.check(root.key(part.key)); err != nil {
			return err
		}
	}
	for i, q := range file.Questions {
		if err := b.addQuestion(q, root.key("questions").item(i)); err != nil {
			return err
		}
	}
	for i, label := range file.PublicLabels { // one that respells an answer would leave that private
		if err := b.answers.Check("public label", protocol.NormalName(label)); err != nil {
			return root.key("public_labels").item(i).wrap(err)
		}
	}
	for i, s := range file.Entrants {
		b.study.Entrants = append(b.study.Entrants, SystemID{Model: s.Name, EvidenceTier: s.Tier})
		if err := b.addSystem(s, root.key("entrants").item(i), "name", "tier"); err != nil {
			return err
		}
	}
	for i, s := range file.Baselines {
		at := root.key("baselines").item(i)
		if slices.Contains(b.study.Baselines, protocol.NormalName(s.Name)) {
			return at.errorf("the baseline %q is listed twice: give each its own name", s.Name)
		}
		b.study.Baselines = append(b.study.Baselines, protocol.NormalName(s.Name))
		if err := b.addSystem(s, at, "name"); err != nil {
			return err
		}
	}
	return nil
}

func (b *planBuilder) addQuestion(q planQuestion, at planPlace) error {
	if err := at.require("task", "text", "answers", "at", "horizon"); err != nil {
		return err
	}
	horizon, err := casefmt.ParseHorizon(protocol.NormalName(q.Horizon))
	if err != nil {
		return at.key("horizon").errorf("the horizon is %.40q: %v", q.Horizon, err)
	}
	frozen := ScheduledQuestion{Task: q.Task, At: q.At, Horizon: horizon}.normalized()
	q.Task = frozen.Task
	if slices.ContainsFunc(b.questions, func(other planQuestion) bool { return other.Task == q.Task && other.Primary != q.Primary }) {
		return at.errorf("only some questions of the task %q are primary: mark all or none, or give this one its own task", q.Task)
	}
	b.study.Schedule = append(b.study.Schedule, frozen)
	if err := at.key("task").wrap(b.study.normalized().checkSpellings()); err != nil {
		return err
	}
	if q.Primary {
		b.study.PrimaryTasks = append(b.study.PrimaryTasks, q.Task)
	}
	if err := b.check(at.key("at")); err != nil {
		return err
	}
	for i := 1; i < len(frozen.At); i++ {
		earlier, _ := parseTimeOfDay(frozen.At[i-1])
		if later, _ := parseTimeOfDay(frozen.At[i]); later-earlier < time.Minute {
			return at.key("at").errorf("the question is asked at %s and %s: space its times by a minute", frozen.At[i-1], frozen.At[i])
		}
	}
	if q.Answers, err = b.addAnswers(q.Answers); err != nil {
		return at.key("answers").wrap(err)
	}
	own := map[string][]string{}
	for _, person := range slices.Sorted(maps.Keys(q.OwnAnswers)) {
		id, place := protocol.NormalName(person), at.key("own_answers").key(person)
		if !slices.Contains(nameSet(b.study.Roster), id) {
			return place.errorf("%q is not one of the plan's people: check the id", person)
		}
		if own[id], err = b.addAnswers(q.OwnAnswers[person]); err != nil {
			return place.wrap(err)
		}
	}
	q.OwnAnswers = own
	b.questions = append(b.questions, q)
	return nil
}

// addAnswers checks a list of answers, and spells them as a ledger will give them back.
func (b *planBuilder) addAnswers(answers []string) ([]string, error) {
	normal := normalNames(answers)
	if _, err := protocol.CheckSpellings("answer", normal); err != nil {
		return nil, err
	}
	b.answers.Add(normal...)
	_, err := forecast.NewDistribution(normal, slices.Repeat([]float64{1 / float64(len(normal))}, len(normal)))
	return normal, err
}

func (b *planBuilder) addSystem(s planSystem, at planPlace, required ...string) (err error) {
	if err := at.require(required...); err != nil {
		return err
	}
	if err := b.check(at); err != nil {
		return err
	}
	system := plannedSystem{SystemID: SystemID{Model: s.Name, EvidenceTier: cmp.Or(s.Tier, protocolTiers[0])}.normalized()}
	if !slices.Contains(protocolTiers, system.EvidenceTier) {
		return at.key("tier").errorf("the tier is %.40q: give one of %s", s.Tier, joinAll(protocolTiers))
	}
	if system.timeout, err = casefmt.ParseHorizon(cmp.Or(s.Timeout, "5m")); err != nil {
		return at.key("timeout").errorf("the timeout is %.40q: write it like 30s or 10m", s.Timeout)
	}
	switch {
	case s.Command != "" && s.LLM != "":
		err = errors.New("it has both a command and an llm: keep one")
	case s.URL != "" && s.LLM == "":
		err = errors.New("it has a url and no llm: name the model, or remove the url")
	case s.Command != "":
		err = b.bindCommand(&system, s.Command)
	case s.LLM == "":
		err = b.bindModel(&system)
	default:
		system.model = func(folder string) (forecast.ChoiceForecaster, error) {
			return LLM(LLMOptions{Model: s.LLM, Name: system.Model, ReplyDir: folder, URL: s.URL, Timeout: system.timeout})
		}
		if s.URL != "" { // the keys are for a tick to find, which may run in another environment
			err = chat.CheckURL(s.URL)
		}
	}
	if err != nil {
		return at.errorf("%q: %v", s.Name, err)
	}
	b.systems = append(b.systems, system)
	return nil
}

func (b *planBuilder) bindCommand(system *plannedSystem, commandLine string) error {
	args, err := subprocess.Split(commandLine)
	if err != nil {
		return err
	}
	dir, err := filepath.Abs(filepath.Dir(b.name))
	if err != nil {
		return err
	}
	if filepath.Base(args[0]) != args[0] && !filepath.IsAbs(args[0]) {
		args[0] = filepath.Join(dir, args[0])
	}
	// The tick sets the time limit, which is never above this one.
	model := command{name: system.Model, opts: subprocess.Options{Args: args, Dir: dir, Timeout: ledger.MaxSealDelay}}
	system.model = func(string) (forecast.ChoiceForecaster, error) {
		if _, err := exec.LookPath(args[0]); err != nil {
			return nil, fmt.Errorf("%w: check the program's name, and the PATH that the scheduler gives", err)
		}
		return model, nil
	}
	return nil
}

func (b *planBuilder) bindModel(system *plannedSystem) error {
	i := slices.IndexFunc(b.models, func(m forecast.ChoiceForecaster) bool { return protocol.NormalName(m.Name()) == system.Model })
	if i < 0 {
		return errors.New("nothing makes its forecasts: give it a command or an llm")
	}
	model := b.models[i]
	_, learns := model.(forecast.Learner[forecast.Observation])
	_, renews := model.(forecast.Renewer[forecast.ChoiceQuery, forecast.Distribution])
	if learns && !renews {
		return errors.New("each question replays the past, so a learner would see it again: give it a Fresh method")
	}
	b.models = slices.Delete(b.models, i, i+1)
	system.model = func(string) (forecast.ChoiceForecaster, error) { return model, nil }
	return nil
}
