package pwm

import (
	"slices"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/pwm/internal/protocol"
)

// checkSpellings refuses two spellings of one person, task or model, at a record that has the later one.
func (j *Join) checkSpellings() error {
	refuse := func(at origin, err error) error {
		return locatedAt(forecast.Position{File: j.files.List[at.file], Line: int(at.line)}, err)
	}
	firstWith := func(has func(instance) bool) origin {
		return j.firstOrigin(&j.instances[slices.IndexFunc(j.instances, has)])
	}
	if i, err := protocol.CheckSpellings("participant", j.people.List); err != nil {
		return refuse(firstWith(func(in instance) bool { return int(in.person) == i }), err)
	}
	if i, err := protocol.CheckSpellings("task", j.tasks.List); err != nil {
		return refuse(firstWith(func(in instance) bool { return int(in.task) == i }), err)
	}
	if i, err := protocol.CheckSpellings("model", modelsOf(j.systems.List)); err != nil {
		first := slices.IndexFunc(j.entries, func(e entry) bool { return int(e.system) == i })
		return refuse(j.entries[first].origin, err)
	}
	return nil
}

// checkSpellings is for a new study alone, since a frozen one cannot be mended.
func (s Study) checkSpellings() error {
	tasks := slices.Clone(s.PrimaryTasks)
	for _, q := range s.Schedule {
		tasks = append(tasks, q.Task)
	}
	if _, err := protocol.CheckSpellings("participant", s.Roster); err != nil {
		return err
	}
	if _, err := protocol.CheckSpellings("task", tasks); err != nil {
		return err
	}
	_, err := protocol.CheckSpellings("model", append(modelsOf(s.Entrants), s.Baselines...))
	return err
}

func modelsOf(systems []SystemID) []string {
	return mapped(systems, func(id SystemID) string { return id.Model })
}
