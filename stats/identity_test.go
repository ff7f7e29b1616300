package stats_test

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/stats"
)

func identityGroup(size int, cell func(i, j int) (score float64, count int32)) stats.IdentityGroup {
	group := stats.IdentityGroup{Size: size}
	for n := range size * size {
		score, count := cell(n/size, n%size)
		group.Scores, group.Counts = append(group.Scores, score), append(group.Counts, count)
	}
	return group
}

func identityTest(t *testing.T, opts stats.IdentityOptions, groups ...stats.IdentityGroup) stats.IdentityResult {
	t.Helper()
	result, err := stats.IdentityPermutation(t.Context(), groups, opts)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func TestIdentityPermutationMatchesBruteForce(t *testing.T) {
	testkit.Check(t, func(rt *rapid.T) {
		// People meet only within their team.
		teams := rapid.SliceOfN(rapid.IntRange(0, 1), 1, 5).Draw(rt, "teams")
		size := len(teams)
		group := identityGroup(size, func(i, j int) (float64, int32) {
			if teams[i] != teams[j] {
				return 0, 0
			}
			return float64(rapid.IntRange(-3, 3).Draw(rt, "score")), rapid.Int32Range(1, 3).Draw(rt, "count")
		})
		var means []float64 // the first is that of the identity
		var extend func(partners []int, score, count float64)
		extend = func(partners []int, score, count float64) {
			i := len(partners)
			if i == size {
				means = append(means, score/count)
				return
			}
			for j := range size {
				if teams[i] == teams[j] && !slices.Contains(partners, j) {
					extend(append(partners, j), score+group.Scores[i*size+j], count+float64(group.Counts[i*size+j]))
				}
			}
		}
		extend(nil, 0, 0)
		all, observed := float64(len(means)), means[0]
		extreme := slices.DeleteFunc(means, func(mean float64) bool { return mean < observed })

		got := identityTest(t, stats.IdentityOptions{}, group)
		testkit.Close(rt, "arrangements", got.Arrangements, all, 0)
		testkit.Close(rt, "statistic", got.Statistic, observed, 1e-12)
		testkit.Close(rt, "p", got.P, float64(len(extreme))/all, 1e-12)
	})
}

func TestIdentityPermutationDraws(t *testing.T) {
	// Only person 0 is recognised, so a permutation is extreme when it fixes them: 1 in 10.
	group := identityGroup(10, func(i, j int) (float64, int32) { return float64(max(0, 1-i-j)), 1 })
	got := identityTest(t, stats.IdentityOptions{Workers: 1}, group)
	testkit.Close(t, "p", got.P, 0.1, 4*math.Sqrt(0.1*0.9/9999))
	if got.Exact || !reflect.DeepEqual(got, identityTest(t, stats.IdentityOptions{Workers: 8}, group)) {
		t.Error("want a sampled test that is the same for 1 and 8 workers")
	}

	// Only one of 20! permutations fits everyone, and no draw finds it.
	unique := identityGroup(20, func(i, j int) (float64, int32) { return -math.Abs(float64(i - j)), 1 })
	testkit.Close(t, "p when no draw is extreme", identityTest(t, stats.IdentityOptions{Draws: 99}, unique).P, 0.01, 0)

	ties := identityGroup(10, func(_, j int) (float64, int32) { return 0.1 * float64(j), 1 })
	testkit.Close(t, "p when every arrangement ties", identityTest(t, stats.IdentityOptions{}, ties).P, 1, 0)
}

func TestIdentityPermutationWithoutScoresIsExtreme(t *testing.T) {
	// Only person 0 has forecasts of their own; swapping the two leaves one cell of score −1.
	group := stats.IdentityGroup{Size: 2, Scores: []float64{1, -1, 0, 0}, Counts: []int32{1, 1, 0, 0}}
	testkit.Close(t, "p", identityTest(t, stats.IdentityOptions{}, group).P, 0.5, 0)

	chain := stats.IdentityGroup{Size: 3, Scores: []float64{5, 0, 0, 0, 0, 0, 0, 0, 0}, Counts: []int32{1, 1, 0, 0, 0, 1, 0, 0, 0}}
	// Orders 012 and 021 score 5 and 2.5, 102 and 120 score 0, and 201 and 210 have no count.
	testkit.Close(t, "p", identityTest(t, stats.IdentityOptions{}, chain).P, 3.0/6, 0)

	group.Scores[0] = math.NaN()
	if _, err := stats.IdentityPermutation(t.Context(), []stats.IdentityGroup{group}, stats.IdentityOptions{}); !errors.Is(err, stats.ErrInvalid) {
		t.Errorf("a NaN score: got %v", err)
	}
}
