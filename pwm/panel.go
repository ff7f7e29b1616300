package pwm

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/holdout/holdout/internal/parallel"
	"github.com/holdout/holdout/internal/routine"
)

// A panel is a join put in a canonical order, with the baselines' scores. Every
// sum is taken in this order, so no figure depends on that of the input.
type panel struct {
	join *Join
	opts Options
	zone *time.Location
	// people and tasks are sorted; personRank and taskRank map the join's numbers to their places.
	people, tasks        []string
	personRank, taskRank []int32
	primary              []bool // by task

	// resolved and rows describe the resolved instances, by task, time and person.
	resolved []routine.Instance
	rows     []row
	// taskRows[t] is the first row of task t. It has one more element than tasks.
	taskRows []int
	// days are the distinct days of the rows, in order.
	days []int32
	// habits holds the habit baseline's probabilities for each row.
	habits []float64
	// r1 and r2 hold those of R1 and R2, at the same offsets, if there are added scorers.
	r1, r2 []float64

	counts     Counts
	nearMisses int
}

type row struct {
	r1Loss, r2Loss, habitLoss float64
	vector                    int   // where its probabilities start in habits
	offered                   int32 // as in [routine.Prediction]
	instance                  int32
	task                      int32
	day                       int32 // an index in days
	warm                      bool
}

func newPanel(ctx context.Context, j *Join, opts Options) (*panel, error) {
	zone, err := opts.location()
	if err != nil {
		return nil, err
	}
	p := &panel{join: j, opts: opts, zone: zone}
	p.people, p.personRank = sortedWithRanks(j.people.List)
	p.tasks, p.taskRank = sortedWithRanks(j.tasks.List)
	p.markPrimary()
	p.count()
	p.resolved, p.rows = make([]routine.Instance, 0, p.counts.Resolved), make([]row, 0, p.counts.Resolved)
	p.addRows()
	p.linkTasks()
	p.indexDays()
	p.warmUp()
	return p, p.scoreBaselines(ctx)
}

func sortedWithRanks[T cmp.Ordered](names []T) ([]T, []int32) {
	sorted, ranks := slices.Sorted(slices.Values(names)), make([]int32, len(names))
	for id, name := range names {
		rank, _ := slices.BinarySearch(sorted, name)
		ranks[id] = int32(rank)
	}
	return sorted, ranks
}

func (p *panel) count() {
	j := p.join
	p.counts = Counts{People: len(p.people), Tasks: len(p.tasks), Forecasts: len(j.entries), Instances: len(j.instances), Repeats: j.repeats}
	for i := range j.instances {
		switch in := &j.instances[i]; in.state {
		case statePending:
			p.counts.Pending++
		case stateUnresolved:
			p.counts.Unresolved++
		case stateResolved:
			p.counts.Resolved++
			if in.latest == noEntry {
				p.counts.History++
			}
		}
	}
}

// addRows lists the resolved instances, and counts the near misses among all.
func (p *panel) addRows() {
	j := p.join
	byTask := make([][]int32, len(p.tasks))
	for i := range int32(len(j.instances)) {
		task := p.taskRank[j.instances[i].task]
		byTask[task] = append(byTask[task], i)
	}
	p.taskRows = []int{0}
	for task, instances := range byTask {
		slices.SortFunc(instances, func(a, b int32) int {
			x, y := &j.instances[a], &j.instances[b]
			return cmp.Or(cmp.Compare(x.at, y.at), cmp.Compare(p.personRank[x.person], p.personRank[y.person]))
		})
		previous := map[int32]placed{} // each person's latest instance
		for _, i := range instances {
			in := &j.instances[i]
			clock := p.clock(in)
			here := placed{instance: i, day: clock.Day()}
			before, seen := previous[in.person]
			near := seen && in.at-j.instances[before.instance].at < int64(time.Minute)
			p.nearMisses += oneIf(near && !j.distinct(before.instance, i))
			if seen && before.day == here.day {
				here.place = before.place + 1
			}
			previous[in.person] = here
			if in.state == stateResolved {
				query := routine.Query{Clock: clock, Person: p.personRank[in.person], Answers: j.catalog.ByID(in.answers), Question: in.text, Place: here.place}
				p.resolved = append(p.resolved, routine.Instance{Query: query, ResolvedAt: in.closedAt, Outcome: in.outcome})
				p.rows = append(p.rows, row{instance: i, task: int32(task)})
			}
		}
		p.taskRows = append(p.taskRows, len(p.rows))
	}
}

// A placed is an instance with its place among those of its person, task and day.
type placed struct{ instance, day, place int32 }

// linkTasks tells each row what its person had answered in other tasks.
func (p *panel) linkTasks() {
	if len(p.tasks) < 2 {
		return
	}
	var diary routine.Diary
	for r, row := range p.rows {
		diary.Add(p.tasks[row.task], &p.resolved[r])
	}
	for r, row := range p.rows {
		diary.Fill(p.tasks[row.task], &p.resolved[r].Query)
	}
}

func (p *panel) clock(in *instance) routine.Clock {
	if p.zone != nil {
		return routine.ClockOf(time.Unix(0, in.at).In(p.zone))
	}
	return routine.Clock{At: in.at, Offset: in.offset}
}

func (p *panel) horizon(r int32) time.Duration { return p.join.instances[p.rows[r].instance].horizon }

func (p *panel) indexDays() {
	var days routine.Names[int32]
	for r := range p.rows {
		p.rows[r].day = days.ID(p.resolved[r].Day())
	}
	var ranks []int32
	p.days, ranks = sortedWithRanks(days.List)
	for r := range p.rows {
		p.rows[r].day = ranks[p.rows[r].day]
	}
}

// warmUp marks the rows of which every answer was first offered to the person, in
// a resolved instance of the task, at least the warm-up before.
func (p *panel) warmUp() {
	type offer struct{ person, label int32 }
	for task := range p.tasks {
		firstDays := map[offer]int32{}
		for r := p.taskRows[task]; r < p.taskRows[task+1]; r++ {
			in := &p.resolved[r]
			day, newest := in.Day(), int32(0)
			for _, label := range in.Answers.IDs {
				first, seen := firstDays[offer{in.Person, label}]
				if !seen || day < first {
					first = day
					firstDays[offer{in.Person, label}] = day
				}
				newest = max(newest, first)
			}
			p.rows[r].warm = int(day-newest) >= p.opts.WarmUpDays
		}
	}
}

// habit returns the habit baseline's forecast of a row.
func (p *panel) habit(r int32) []float64 {
	return p.habits[p.rows[r].vector:][:len(p.resolved[r].Answers.Index)]
}

func (p *panel) scoreBaselines(ctx context.Context) error {
	var size int
	for r := range p.rows {
		p.rows[r].vector = size
		size += len(p.resolved[r].Answers.Index)
	}
	p.habits = make([]float64, size)
	if len(p.opts.Scorers) > 0 {
		p.r1, p.r2 = make([]float64, size), make([]float64, size)
	}
	progress := parallel.NewCounter(p.opts.Progress, "baselines", len(p.tasks))
	return parallel.For(ctx, len(p.tasks), p.opts.Workers, func(_, task int) error {
		defer progress.Add(1)
		from, to := p.taskRows[task], p.taskRows[task+1]
		if err := p.checkOpenMemory(p.resolved[from:to]); err != nil {
			return err
		}
		_, err := routine.Replay(ctx, p.opts.routineParams(), p.resolved[from:to], p.opts.Workers, func(i int, predicted *routine.Prediction) {
			row, outcome := &p.rows[from+i], p.resolved[from+i].Outcome
			copy(p.habits[row.vector:], predicted.Habit)
			row.offered = predicted.Offered
			row.r1Loss = -p.flooredLog(predicted.Population, outcome)
			row.r2Loss = -p.flooredLog(predicted.Routine, outcome)
			row.habitLoss = -p.flooredLog(predicted.Habit, outcome)
			if p.r1 != nil {
				copy(p.r1[row.vector:], predicted.Population)
				copy(p.r2[row.vector:], predicted.Routine)
			}
		})
		return err
	})
}

func (s Settings) routineParams() routine.Params {
	return routine.Params{BucketHours: s.BucketHours, HalfLifeDays: [2]float64{s.FastHalfLifeDays, s.SlowHalfLifeDays}, LearningRate: s.LearningRate}
}

// flooredLog is log₂((1−ε)·q_k + ε/K).
func (p *panel) flooredLog(q []float64, k int32) float64 {
	return math.Log((1-p.opts.Floor)*q[k]+p.opts.Floor/float64(len(q))) * math.Log2E
}
