package pwm

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/wording"
	"github.com/holdout/holdout/pwm/internal/protocol"
)

// A TaskSkill is a system's skill on a task that is not primary. It decides
// nothing, and its intervals are at the study's α with no allowance for their number.
type TaskSkill struct {
	Task string `json:"task"`
	// Withheld means that the task has too few people. Its counts are then 0 and its figures NaN.
	Withheld bool     `json:"withheld"`
	People   int      `json:"n_people"`
	R2       Interval `json:"r2"`
	Habit    Interval `json:"habit"`
}

func (p *panel) markPrimary() {
	p.primary = make([]bool, len(p.tasks))
	for t, task := range p.tasks {
		p.primary[t] = len(p.opts.PrimaryTasks) == 0 || slices.Contains(p.opts.PrimaryTasks, protocol.NormalName(task))
	}
}

// primaryObstacles keep a claim from resting on only some of the primary tasks.
func (p *panel) primaryObstacles(card *scorecard) []string {
	var scored []string
	own := card.own()
	for i, s := range own {
		if task := p.rows[s.row].task; i == 0 || task != p.rows[own[i-1].row].task {
			scored = append(scored, protocol.NormalName(p.tasks[task]))
		}
	}
	var obstacles []string
	for _, task := range p.opts.PrimaryTasks {
		if !slices.Contains(scored, task) {
			obstacles = append(obstacles, fmt.Sprintf("The system has no scored forecast of the primary task %q.", task))
		}
	}
	return obstacles
}

// otherTasks measures each task that is not primary. No other figure includes
// their forecasts, so withholding one needs no second to be withheld.
func (p *panel) otherTasks(ctx context.Context, card *scorecard) ([]TaskSkill, error) {
	var skills []TaskSkill
	for rest := card.others; len(rest) > 0; {
		task, part := p.rows[rest[0].row].task, new(scorecard)
		for ; len(rest) > 0 && p.rows[rest[0].row].task == task; rest = rest[1:] {
			part.scored = append(part.scored, rest[0])
			part.horizon = max(part.horizon, p.horizon(rest[0].row))
		}
		_, r2, habit := p.compareWithBaselines(part)
		nan := math.NaN()
		hidden := Interval{Bits: nan, StdErr: nan, Low: nan, High: nan}
		skill := TaskSkill{Task: p.tasks[task], Withheld: !p.publishable(r2, len(p.people)), R2: hidden, Habit: hidden}
		if !skill.Withheld {
			var err error
			skill.People = r2.countPeople()
			if skill.R2, err = r2.interval(ctx, p.opts.Alpha); err != nil {
				return nil, err
			}
			if skill.Habit, err = habit.interval(ctx, p.opts.Alpha); err != nil {
				return nil, err
			}
		}
		skills = append(skills, skill)
	}
	return skills, nil
}

func (b reporter) otherTasks() report.Section {
	interval := report.Confidence(1-b.Settings.Alpha) + " interval"
	t := report.Tabular{Header: []string{"System", "Task", "Skill over R2", interval, "Over habit", interval, "Scored"}, Labels: 2}
	for _, i := range b.order {
		system := b.Systems[i]
		for _, s := range system.OtherTasks {
			if s.Withheld {
				t.Add(system.String(), s.Task, "withheld", "", "", "", "")
				continue
			}
			t.Add(system.String(), s.Task, report.Signed(s.R2.Bits, 3), report.Interval(s.R2.Low, s.R2.High, 3),
				report.Signed(s.Habit.Bits, 3), report.Interval(s.Habit.Low, s.Habit.High, 3), wording.Int(s.R2.Scored))
		}
	}
	s := report.Section{Title: "Other tasks, which decide nothing"}
	s.Summarize(t)
	return s
}

func (s TaskSkill) tidy(t *report.Tidy) {
	t.Text("task", s.Task)
	t.Bool("withheld", s.Withheld)
	t.Number("n_people", publishedCount(s.People, s.Withheld))
	t.Number("n_scored", publishedCount(s.R2.Scored, s.Withheld))
	s.R2.tidyEnds(t, "r2_")
	s.Habit.tidyEnds(t, "habit_")
}
