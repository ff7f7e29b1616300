package routine_test

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/routine"
	"github.com/holdout/holdout/internal/testkit"
)

func drawInstances(t *rapid.T) []*plainInstance {
	lists := [][]string{{"a", "b", "c"}, {"c", "a", "b"}, {"b", "x", "a"}, {"y", "z"}, {"a", "b"}, {"d", "c", "b", "a"}, {"e", "f", "g", "h", "i", "j"}}
	// The long step spans enough half-lives to move the anchors of the recency weights.
	step := rapid.SampledFrom([]time.Duration{5 * time.Hour, 24 * time.Hour, 200 * 24 * time.Hour}).Draw(t, "step")
	start := time.Date(1969, 12, 20, 0, 0, 0, 0, time.UTC)
	var instances []*plainInstance
	for i := range rapid.IntRange(1, 25).Draw(t, "steps") {
		for _, person := range rapid.SliceOfNDistinct(rapid.IntRange(0, 3), 0, 4, rapid.ID).Draw(t, "people") {
			at := start.Add(time.Duration(i) * step).In(time.FixedZone("", 3600*rapid.IntRange(-11, 13).Draw(t, "offset")))
			answers := rapid.SampledFrom(lists).Draw(t, "answers")
			instances = append(instances, &plainInstance{
				person: person, at: at, resolved: at.Add(step / 2 * time.Duration(rapid.IntRange(1, 6).Draw(t, "delay"))),
				answers: answers, outcome: rapid.SampledFrom(answers).Draw(t, "outcome"),
				question: rapid.Int32Range(0, 2).Draw(t, "question"), place: rapid.Int32Range(0, 1).Draw(t, "place"),
				elsewhere: rapid.Int32Range(0, 1).Draw(t, "elsewhere"),
			})
		}
	}
	slices.SortFunc(instances, func(a, b *plainInstance) int { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.person, b.person)) })
	return instances
}

func engineInstances(plain []*plainInstance) []routine.Instance {
	var catalog routine.Catalog
	instances := make([]routine.Instance, len(plain))
	for i, in := range plain {
		query := routine.Query{Clock: routine.ClockOf(in.at), Person: int32(in.person), Answers: catalog.Intern(in.answers)}
		query.Question, query.Place, query.Elsewhere[0] = in.question, in.place, 1+in.elsewhere
		instances[i] = routine.Instance{Query: query, ResolvedAt: in.resolved.UnixNano(), Outcome: query.Answers.Find(in.outcome)}
	}
	return instances
}

func TestReplayAgreesWithTheDefinitions(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		plain := drawInstances(t)
		plainReplay(plain)
		instances := engineInstances(plain)
		visited := 0
		_, err := routine.Replay(t.Context(), routine.Standard(), instances, 1, func(i int, p *routine.Prediction) {
			visited++
			for position, k := range instances[i].Answers.Index {
				testkit.Close(t, "R1", p.Population[k], plain[i].r1[position], 1e-12)
				testkit.Close(t, "f", p.Frequency[k], plain[i].f[position], 1e-12)
				testkit.Close(t, "R2", p.Routine[k], plain[i].r2[position], 1e-12)
			}
		})
		if err != nil || visited != len(plain) {
			t.Fatalf("visited %d of %d instances, error %v", visited, len(plain), err)
		}
	})
}

func TestReplayStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := routine.Replay(ctx, routine.Standard(), longHistory(), 1, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v, want context.Canceled", err)
	}
}

func TestClockAgreesWithPackageTime(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		zone := time.FixedZone("", 900*rapid.IntRange(-48, 56).Draw(t, "quarter hours"))
		at := time.Unix(rapid.Int64Range(-2208988800, 6942499199).Draw(t, "seconds"), 0).In(zone)
		if err := routine.CheckTime(at); err != nil {
			t.Fatal(err)
		}
		clock := routine.ClockOf(at)
		if got, want := routine.Date(clock.Day()).Format(time.DateOnly), at.Format(time.DateOnly); got != want {
			t.Errorf("date of %v = %s", at, got)
		}
		if time.Weekday((clock.Day()+1)%7) != at.Weekday() || clock.Bucket(6) != at.Hour()/6 || clock.Time().String() != at.String() {
			t.Errorf("%v has day %d, bucket %d and time %v", at, clock.Day(), clock.Bucket(6), clock.Time())
		}
	})
}

// crowd fills a circle, and makes batches for several workers.
const crowd = 150

// longHistory has outcomes that arrive hours late or after the end.
func longHistory() []routine.Instance {
	var catalog routine.Catalog
	lists := []*routine.Answers{catalog.Intern([]string{"a", "b", "c"}), catalog.Intern([]string{"d", "c", "b", "a"})}
	random, instances := rng.New(1), make([]routine.Instance, 12_000)
	for i := range instances {
		query := routine.Query{Clock: routine.Clock{At: int64(i/crowd) * int64(time.Hour)}, Person: int32(i % crowd), Answers: lists[random.IntN(2)]}
		delay := []time.Duration{1, 2, 5, 300}[random.IntN(4)] * time.Hour
		instances[i] = routine.Instance{Query: query, ResolvedAt: query.At + int64(delay), Outcome: random.Int32N(3)}
	}
	return instances
}

func TestReplayEqualsOneCallAtATime(t *testing.T) {
	instances, plain := longHistory(), routine.New(routine.Standard())
	want, due := make([]routine.Prediction, len(instances)), map[int64][]int{}
	for hour := range int64(800) {
		now := hour * int64(time.Hour)
		for _, i := range due[now] {
			plain.Absorb(&want[i], instances[i].Outcome)
		}
		for i := crowd * int(hour); i < min(crowd*int(hour+1), len(instances)); i++ {
			plain.Predict(instances[i].Query, &want[i])
			due[instances[i].ResolvedAt] = append(due[instances[i].ResolvedAt], i)
		}
	}
	var agreed atomic.Int64
	engine, err := routine.Replay(t.Context(), routine.Standard(), instances, 3, func(i int, p *routine.Prediction) {
		if slices.Equal(p.Routine, want[i].Routine) && slices.Equal(p.Population, want[i].Population) && slices.Equal(p.Habit, want[i].Habit) {
			agreed.Add(1)
		}
	})
	if err != nil || int(agreed.Load()) != len(instances) {
		t.Fatalf("they agree on %d of %d instances, error %v", agreed.Load(), len(instances), err)
	}
	light := routine.Standard()
	light.SkipHabit = true
	_, err = routine.Replay(t.Context(), light, instances, 1, func(i int, p *routine.Prediction) {
		if !slices.Equal(p.Routine, want[i].Routine) || !slices.Equal(p.Population, want[i].Population) {
			t.Fatalf("without the habit baseline, instance %d has R1 %v and R2 %v", i, p.Population, p.Routine)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	var got, next routine.Prediction
	query := routine.Query{Clock: routine.Clock{At: 800 * int64(time.Hour)}, Answers: instances[0].Answers}
	engine.Predict(query, &got)
	if plain.Predict(query, &next); !slices.Equal(got.Routine, next.Routine) {
		t.Errorf("the engine goes on to predict %v, want %v", got.Routine, next.Routine)
	}
}

func TestNamesAndAnswersAreNumberedAsByAMap(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		var names routine.Names[string]
		var catalog routine.Catalog
		want := map[string]int32{}
		for _, name := range rapid.SliceOf(rapid.SampledFrom([]string{"a b", "b a", "a b c", "a c", "c b"})).Draw(t, "names") {
			if _, known := want[name]; !known {
				want[name] = int32(len(want))
			}
			if id, answers := names.ID(name), catalog.Intern(strings.Fields(name)); id != want[name] || answers.ID != id {
				t.Fatalf("%q is name %d and list %d, want %d", name, id, answers.ID, want[name])
			}
		}
	})
}

// The forecasters of package baselines rebuild their engine when an outcome
// comes late, and keep the predictions that are still open.
func TestAnEngineLearnsFromAnothersPrediction(t *testing.T) {
	var catalog routine.Catalog
	ab, xy := catalog.Intern([]string{"a", "b"}), catalog.Intern([]string{"x", "y"})
	ask := func(e *routine.Engine, day int64, person int32, answers *routine.Answers) *routine.Prediction {
		p := new(routine.Prediction)
		e.Predict(routine.Query{Clock: routine.Clock{At: day * int64(24*time.Hour)}, Person: person, Answers: answers}, p)
		return p
	}
	first, second := routine.New(routine.Standard()), routine.New(routine.Standard())
	ask(first, 0, 0, xy) // never resolved, so only this engine knows x and y
	engines := []*routine.Engine{first, second}
	for _, e := range engines {
		e.Absorb(ask(e, 1, 0, ab), 0)
	}
	open, newcomer := ask(first, 2, 0, ab), ask(first, 2, 1, ab)
	for _, e := range engines {
		e.Absorb(open, 0)
		e.Absorb(newcomer, 1)
	}
	if got, want := ask(second, 3, 0, ab).Habit, ask(first, 3, 0, ab).Habit; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
