package forecast_test

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
)

// richCase has a column, and an intervention on each date and between each two.
func richCase(values []float64) forecast.Case {
	c := dailyCase(slices.Clone(values)...)
	c.Columns = []forecast.Column{{Name: "volume", Values: slices.Clone(values)}}
	for i, v := range values {
		c.Interventions = append(c.Interventions,
			forecast.Intervention{Date: day(i).Add(-time.Hour), Label: fmt.Sprint("before ", v)},
			forecast.Intervention{Date: day(i), Label: fmt.Sprint("on ", v)})
	}
	c.Note = fmt.Sprint(values)
	return c
}

// A snoop keeps every slice that it was ever given. Its forecast is a checksum
// of all of them, resliced to their capacity, and it may then wipe them.
type snoop struct {
	wipes bool
	kept  []func(read *strings.Builder)
}

func keep[T any](s *snoop, items []T) {
	s.kept = append(s.kept, func(read *strings.Builder) {
		fmt.Fprint(read, items[:cap(items)])
		if s.wipes {
			clear(items[:cap(items)])
		}
	})
}

func (s *snoop) keepSeries(series forecast.Series) {
	keep(s, series.Values)
	keep(s, series.Dates)
	keep(s, series.Interventions)
	for _, column := range series.Columns {
		keep(s, column.Values)
	}
	keep(s, series.Columns)
}

func (s *snoop) Name() string { return "snoop" }

func (s *snoop) Predict(_ context.Context, query forecast.SeriesQuery) ([]float64, error) {
	s.keepSeries(query.History)
	keep(s, query.Targets)
	return s.checksum(len(query.Targets)), nil
}

func (s *snoop) checksum(steps int) []float64 {
	var read strings.Builder
	for _, look := range s.kept {
		look(&read)
	}
	path := slices.Repeat([]float64{float64(crc32.ChecksumIEEE([]byte(read.String())))}, steps)
	keep(s, path)
	return path
}

type learningSnoop struct{ snoop }

func (s *learningSnoop) Fresh() forecast.SeriesForecaster {
	return &learningSnoop{snoop{wipes: s.wipes}}
}

func (s *learningSnoop) Observe(_ context.Context, evidence forecast.Series) error {
	s.keepSeries(evidence)
	return nil
}

func snoops(wipes bool) []forecast.SeriesForecaster {
	inner := &snoop{wipes: wipes}
	function := forecast.SeriesFunc("snoop", func(history []float64, steps int) []float64 {
		keep(inner, history)
		return inner.checksum(steps)
	})
	return []forecast.SeriesForecaster{&snoop{wipes: wipes}, &learningSnoop{snoop{wipes: wipes}}, function, baselines.AR1(), baselines.RandomRegime()}
}

func TestTheFutureChangesNoEarlierForecast(t *testing.T) {
	ctx := t.Context()
	testkit.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(smallNumber, 3, 8).Draw(t, "values")
		nTrain := rapid.IntRange(1, len(values)-1).Draw(t, "nTrain")
		horizon := rapid.IntRange(0, nTrain).Draw(t, "horizon, or 0 for a single origin")
		changed := rapid.IntRange(nTrain-max(0, horizon-1), len(values)-1).Draw(t, "changed")
		wipes, kind := rapid.Bool().Draw(t, "wipes"), rapid.IntRange(0, 4).Draw(t, "kind")
		run := func() []float64 {
			c, model := richCase(values), snoops(wipes)[kind]
			defer func() {
				if diff := cmp.Diff(richCase(values), c); diff != "" {
					t.Errorf("the case was changed:\n%s", diff)
				}
			}()
			if horizon == 0 {
				return must(forecast.SingleOrigin(ctx, c, model, forecast.OriginOptions{Train: nTrain, Seed: 1}))
			}
			return must(forecast.WalkForward(ctx, c, model, forecast.WalkOptions{Train: nTrain, Horizon: horizon, Seed: 1}))
		}
		before := run()
		values[changed] += 100
		for i, after := range run() {
			visible := horizon > 0 && changed <= nTrain+i-horizon
			if after != before[i] && !visible {
				t.Errorf("the forecast of point %d saw point %d", nTrain+i, changed)
			}
			if after == before[i] && visible && kind < 3 {
				t.Errorf("the forecast of point %d did not see point %d", nTrain+i, changed)
			}
		}
	})
}

func TestEachOriginGetsACleanQuery(t *testing.T) {
	values := []float64{1, 2, 3, 4, 5}
	known, seeds := 1, map[uint64]bool{}
	vandal := forecast.Func("vandal", func(ctx context.Context, query forecast.SeriesQuery) ([]float64, error) {
		known++
		want := forecast.SeriesQuery{CaseID: "daily", History: richCase(values[:known]).Series, Targets: []time.Time{day(known), day(known + 1)}, Seed: query.Seed}
		if diff := cmp.Diff(want, query); diff != "" {
			t.Errorf("with %d points known:\n%s", known, diff)
		}
		seeds[query.Seed] = true
		must((&snoop{wipes: true}).Predict(ctx, query))
		return []float64{0, float64(known)}, nil
	})
	if got := must(forecast.WalkForward(t.Context(), richCase(values), vandal, forecast.WalkOptions{Train: 3, Horizon: 2, Seed: 1})); !slices.Equal(got, []float64{2, 3}) || len(seeds) != 2 {
		t.Errorf("forecasts %v with %d seeds, want the last step of each origin with a seed each", got, len(seeds))
	}
}

// A diarist writes down each call.
type diarist struct {
	diary    *[]string
	closeErr error
}

func (d diarist) note(entry string) { *d.diary = append(*d.diary, entry) }
func (d diarist) Name() string      { return "diarist" }

func (d diarist) Observe(_ context.Context, s forecast.Series) error {
	d.note(fmt.Sprint("observe ", s.Values, s.Columns[0].Values, len(s.Interventions)))
	return nil
}

func (d diarist) Predict(_ context.Context, query forecast.SeriesQuery) ([]float64, error) {
	d.note(fmt.Sprint("predict ", query.History.Values))
	return []float64{0}, nil
}

func (d diarist) Close() error {
	d.note("close")
	return d.closeErr
}

type renewedDiarist struct{ diarist }

func (d renewedDiarist) Fresh() forecast.SeriesForecaster {
	d.note("fresh")
	return d.diarist
}

func TestALearnerSeesEachPointOnce(t *testing.T) {
	var diary []string
	c := richCase([]float64{1, 2, 3, 4})
	must(forecast.WalkForward(t.Context(), c, renewedDiarist{diarist{diary: &diary}}, forecast.WalkOptions{Train: 2, Horizon: 1, Seed: 1}))
	if diff := cmp.Diff([]string{"fresh", "observe [1 2] [1 2] 4", "predict []", "observe [3] [3] 2", "predict []", "close"}, diary); diff != "" {
		t.Error(diff)
	}
	wantInvalid(t, errorOf(forecast.SingleOrigin(t.Context(), c, diarist{diary: &diary}, forecast.OriginOptions{Train: 2, Seed: 1})), "Observe but not Fresh")

	stuck := errors.New("stuck")
	_, err := forecast.SingleOrigin(t.Context(), c, renewedDiarist{diarist{&diary, stuck}}, forecast.OriginOptions{Train: 2, Seed: 1})
	if wantInvalid(t, err, "1 values for 2 targets"); !errors.Is(err, stuck) {
		t.Errorf("error %q does not show that the failed model was closed", err)
	}
}

func TestAnAnnouncedInterventionIsToldFromThatDate(t *testing.T) {
	c := richCase([]float64{1, 2, 3, 4, 5})
	c.Interventions = []forecast.Intervention{
		{Date: day(0), Announced: day(3), Label: "revealed"}, {Date: day(3), Label: "sudden"}, {Date: day(9), Announced: day(2), Label: "planned"},
	}
	var told []string
	listener := forecast.Func("listener", func(_ context.Context, query forecast.SeriesQuery) ([]float64, error) {
		var labels []string
		for _, event := range query.History.Interventions {
			labels = append(labels, event.Label)
		}
		told = append(told, strings.Join(labels, " "))
		return []float64{0}, nil
	})
	must(forecast.WalkForward(t.Context(), c, listener, forecast.WalkOptions{Train: 2}))
	if diff := cmp.Diff([]string{"", "planned", "revealed sudden planned"}, told); diff != "" {
		t.Error(diff)
	}
	var diary []string
	must(forecast.WalkForward(t.Context(), c, renewedDiarist{diarist{diary: &diary}}, forecast.WalkOptions{Train: 2}))
	if got := []string{diary[1], diary[3], diary[5]}; !slices.Equal(got, []string{"observe [1 2] [1 2] 0", "observe [3] [3] 1", "observe [4] [4] 2"}) {
		t.Errorf("a learner is told of each once, not as in %q", got)
	}
}

func TestAModelGetsItsOwnCopyOfTheNetwork(t *testing.T) {
	c := dailyCase(1, 2)
	c.Population, c.Nodes, c.Edges = "adults", []string{"a", "b"}, []forecast.Edge{{Source: "a", Target: "b", Weight: 2}}
	vandal := forecast.Func("vandal", func(_ context.Context, query forecast.SeriesQuery) ([]float64, error) {
		if query.Population != "adults" || !slices.Equal(query.Nodes, c.Nodes) || !slices.Equal(query.Edges, c.Edges) {
			t.Errorf("the query is %+v", query)
		}
		clear(query.Nodes)
		clear(query.Edges)
		return []float64{0}, nil
	})
	must(forecast.SingleOrigin(t.Context(), c, vandal, forecast.OriginOptions{Train: 1}))
	if c.Nodes[0] != "a" || c.Edges[0].Weight != 2 {
		t.Errorf("the model wrote to the case: %v, %v", c.Nodes, c.Edges)
	}
}

func TestWalkingReportsFaults(t *testing.T) {
	ctx, c, naive := t.Context(), dailyCase(1, 2, 3, 4), baselines.Naive()
	undefined := forecast.SeriesFunc("m", func([]float64, int) []float64 { return []float64{math.NaN()} })
	for want, err := range map[string]error{
		`case "daily", model "m", origin 2024-01-02: the forecast at index 0 is NaN`: errorOf(forecast.WalkForward(ctx, c, undefined, forecast.WalkOptions{Train: 2, Horizon: 1, Seed: 1})),
		"model is nil":           errorOf(forecast.SingleOrigin(ctx, c, nil, forecast.OriginOptions{Train: 2, Seed: 1})),
		"0 training points of 4": errorOf(forecast.SingleOrigin(ctx, c, naive, forecast.OriginOptions{Train: 0, Seed: 1})),
		"4 training points of 4": errorOf(forecast.SingleOrigin(ctx, c, naive, forecast.OriginOptions{Train: 4, Seed: 1})),
		"horizon is -1":          errorOf(forecast.WalkForward(ctx, c, naive, forecast.WalkOptions{Train: 2, Horizon: -1, Seed: 1})),
		"horizon is 3":           errorOf(forecast.WalkForward(ctx, c, naive, forecast.WalkOptions{Train: 2, Horizon: 3, Seed: 1})),
		"2024-01-02 is +Inf":     errorOf(forecast.SingleOrigin(ctx, dailyCase(1, math.Inf(1)), naive, forecast.OriginOptions{Train: 1, Seed: 1})),
	} {
		wantInvalid(t, err, want)
	}

	peek := forecast.SeriesFunc("peek", func(history []float64, steps int) []float64 { return history[len(history):][:steps] })
	if _, err := forecast.SingleOrigin(ctx, c, peek, forecast.OriginOptions{Train: 2, Seed: 1}); err == nil || !strings.Contains(err.Error(), "panicked") {
		t.Errorf("error = %v, want the panic", err)
	}
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	if _, err := forecast.WalkForward(cancelled, c, naive, forecast.WalkOptions{Train: 2, Horizon: 1, Seed: 1}); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v, want context.Canceled", err)
	}
}

func TestASeriesNeedsNoDates(t *testing.T) {
	var c forecast.Case
	c.Values, c.Columns = []float64{1, 2, 4, 8}, []forecast.Column{{Name: "volume", Values: []float64{10, 20, 30, 40}}}
	lastVolume := forecast.Func("volume", func(_ context.Context, query forecast.SeriesQuery) ([]float64, error) {
		volume := query.History.Columns[0].Values
		return slices.Repeat(volume[len(volume)-1:], len(query.Targets)), nil
	})
	walk := forecast.WalkOptions{Train: 2, Horizon: 2}
	got := [][]float64{
		must(forecast.WalkForward(t.Context(), c, baselines.Naive(), walk)),
		must(forecast.WalkForward(t.Context(), c, lastVolume, walk)),
		must(forecast.SingleOrigin(t.Context(), c, lastVolume, forecast.OriginOptions{Train: 2})),
	}
	if diff := cmp.Diff([][]float64{{1, 2}, {10, 20}, {20, 20}}, got); diff != "" {
		t.Error(diff)
	}

	mute := forecast.SeriesFunc("mute", func([]float64, int) []float64 { return nil })
	wantInvalid(t, errorOf(forecast.WalkForward(t.Context(), c, mute, walk)), `model "mute", origin index 0`)
	c.Values[3] = math.NaN()
	wantInvalid(t, errorOf(forecast.WalkForward(t.Context(), c, mute, walk)), "index 3 is NaN")
	c.Interventions = []forecast.Intervention{{Date: day(1)}}
	wantInvalid(t, errorOf(forecast.WalkForward(t.Context(), c, mute, walk)), "0 dates for 4 values")
}
