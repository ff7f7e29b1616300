package pwm

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/rng"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pwm/internal/protocol"
	"github.com/holdout/holdout/stats"
)

// A plainMember is a resolved forecast with the habit baseline's, both floored and by label.
type plainMember struct {
	forecast.Outcome
	q, habit map[string]float64
}

func (m plainMember) position() int { return slices.Index(m.Answers, m.Answer) }

func flooredByLabel(f forecast.Forecast) map[string]float64 {
	floored := map[string]float64{}
	for k, answer := range f.Answers {
		floored[answer] = 0.9999*f.Probabilities[k] + 0.0001/float64(len(f.Answers))
	}
	return floored
}

// plainSlots relies on each person's records being in time order.
func plainSlots(t rapid.TB, records recordSet) (slots map[string][]plainMember, scored int) {
	outcomes, habits := map[string]forecast.Outcome{}, map[string]forecast.Forecast{}
	for i, f := range records.walked(t, baselines.Habit()) {
		outcomes[records.outcomes[i].Ref()], habits[f.Ref()] = records.outcomes[i], f
	}
	slots, ordinals := map[string][]plainMember{}, map[string]int{}
	for _, f := range records.forecasts {
		if o := outcomes[f.Ref()]; o.Resolved {
			occasion := fmt.Sprintln(f.Task, f.Horizon, f.Time.Format(time.DateOnly), f.Time.Hour()/6)
			ordinals[occasion+f.ParticipantID]++
			key := fmt.Sprint(occasion, ordinals[occasion+f.ParticipantID])
			slots[key], scored = append(slots[key], plainMember{o, flooredByLabel(f), flooredByLabel(habits[f.Ref()])}), scored+1
		}
	}
	return slots, scored
}

// plainIdentity visits every pair of people in every slot.
type plainIdentity struct {
	group   stats.IdentityGroup
	matched float64
}

func (p *plainIdentity) addSlot(members []plainMember) {
	byLabel, shortest := true, math.MaxInt
	for _, m := range members {
		byLabel, shortest = byLabel && protocol.CheckAnswerSets(m.Answers, members[0].Answers) == nil, min(shortest, len(m.Answers))
	}
	members = slices.DeleteFunc(members, func(m plainMember) bool { return m.position() >= shortest })
	if len(members) < 2 {
		return
	}
	score := func(i, j int) float64 {
		if byLabel {
			return math.Log2(members[i].q[members[j].Answer])
		}
		return math.Log2(members[i].q[members[i].Answers[members[j].position()]])
	}
	n, grand := float64(len(members)), 0.0
	rows, columns := make([]float64, len(members)), make([]float64, len(members))
	for i := range members {
		for j := range members {
			rows[i], columns[j], grand = rows[i]+score(i, j)/n, columns[j]+score(i, j)/n, grand+score(i, j)/n/n
		}
	}
	for i, a := range members {
		for j, b := range members {
			cell := int(a.ParticipantID[1]-'0')*p.group.Size + int(b.ParticipantID[1]-'0')
			p.group.Scores[cell] += score(i, j) - rows[i] - columns[j] + grand
			p.group.Counts[cell]++
		}
		p.matched++
	}
}

// plainSwap returns the sums of the surviving share for two slots, by visiting every two people.
func plainSwap(first, second []plainMember) (own, swapped float64) {
	tilt := func(m plainMember, answer string) (t float64) {
		for _, other := range m.Answers {
			t += (math.Log2(m.q[answer]/m.habit[answer]) - math.Log2(m.q[other]/m.habit[other])) / float64(len(m.Answers))
		}
		return t
	}
	residual := func(m plainMember, answer string) float64 {
		return float64(oneIf(answer == m.Answer)) - (m.habit[answer]-0.0001/float64(len(m.Answers)))/0.9999
	}
	var a, b []float64
	for _, x := range first {
		for _, y := range second {
			if x.ParticipantID != y.ParticipantID || protocol.CheckAnswerSets(x.Answers, y.Answers) != nil {
				continue
			}
			a, b = append(a, 0), append(b, 0)
			for _, answer := range x.Answers {
				a[len(a)-1] += tilt(x, answer) * tilt(y, answer)
				b[len(b)-1] += residual(x, answer) * residual(y, answer)
			}
		}
	}
	for i := range a {
		for j := range b {
			if i != j {
				own += a[i] * b[i] / float64(len(a)-1)
				swapped += a[i] * b[j] / float64(len(a)-1)
			}
		}
	}
	return own, swapped
}

func checkSurvivingShare(t rapid.TB, records recordSet, paired func(first, second plainMember) bool) {
	slots, _ := plainSlots(t, records)
	var own, swapped float64
	for _, first := range slots {
		for _, second := range slots {
			if first[0].Task == second[0].Task && paired(first[0], second[0]) {
				o, s := plainSwap(first, second)
				own, swapped = own+o, swapped+s
			}
		}
	}
	want := math.NaN()
	if own > 1e-9 {
		want = math.Sqrt(max(0, swapped) / own)
	}
	result, err := records.join(t).Evaluate(context.Background(), noWarmUp())
	if err != nil {
		t.Fatal(err)
	}
	testkit.Close(t, "surviving share", result.Systems[0].Permutation.SurvivingShare, want, 1e-7)
}

func dayOf(m plainMember) int { return m.ForecastTime.YearDay() - dayZero.YearDay() }

func TestTheSurvivingShareAgreesWithVisitingEveryPair(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		checkSurvivingShare(t, drawRecords(t), func(first, second plainMember) bool { return dayOf(second)-dayOf(first) >= 3 })
	})
}

func TestALongStudyPairsASlotWith256EvenlySpreadOnes(t *testing.T) {
	var records recordSet
	random := rng.New(1)
	for n := range 3 * 290 {
		q := random.Float64()
		records.add(n/3, fmt.Sprint("p", n%3), []string{"tea", "coffee"}[oneIf(random.Float64() > q)], q)
	}
	checkSurvivingShare(t, records, func(first, second plainMember) bool {
		// Some j has ⌊j·earlier/256⌋ = day.
		day, earlier := dayOf(first), dayOf(second)-2
		return day < earlier && (earlier <= 256 || (day*256+earlier-1)/earlier*earlier/256 == day)
	})
}

func TestSlotsAgreeWithVisitingEveryPair(t *testing.T) {
	testkit.Check(t, func(t *rapid.T) {
		records := drawRecords(t)
		plain := plainIdentity{group: stats.IdentityGroup{Size: 7, Scores: make([]float64, 49), Counts: make([]int32, 49)}}
		slots, scored := plainSlots(t, records)
		for _, members := range slots {
			plain.addSlot(members)
		}
		want, err := stats.IdentityPermutation(t.Context(), []stats.IdentityGroup{plain.group}, stats.IdentityOptions{})
		if err != nil {
			t.Fatal(err)
		}
		result, err := records.join(t).Evaluate(t.Context(), noWarmUp())
		if err != nil {
			t.Fatal(err)
		}
		got := result.Systems[0].Permutation
		testkit.Close(t, "statistic", got.Statistic, want.Statistic, 1e-10)
		testkit.Close(t, "p", got.P, want.P, 0)
		testkit.Close(t, "matched share", got.MatchedShare, plain.matched/float64(scored), 1e-15)
		var counted int
		for _, bin := range got.Null {
			counted += bin.Count
		}
		if counted != len(want.Null) {
			t.Fatalf("the histogram holds %d of %d permutations", counted, len(want.Null))
		}
		if counted > 0 {
			testkit.Close(t, "least of the null", got.Null[0].From, slices.Min(want.Null), 1e-9)
		}
	})
}

func TestPermutationByHand(t *testing.T) {
	var records recordSet
	records.add(0, "ann", "tea", 0.8)
	records.add(0, "bo", "coffee", 0.2)
	records.add(1, "cy", "tea", 0.5)
	opts := noWarmUp()
	opts.Floor = 1e-15
	got := records.evaluate(t, opts).Systems[0].Permutation
	// R2 is uniform. Each of the two gets log₂ 0.8 alone and log₂ 0.2 when swapped.
	testkit.Close(t, "statistic", got.Statistic, 1, 1e-12)
	testkit.Close(t, "p", got.P, 0.5, 0)
	testkit.Close(t, "matched share", got.MatchedShare, 2.0/3, 0)
	if got.Verdict != Inconclusive || got.More.People != 1 {
		t.Errorf("with three people the gate is %+v", got.Gate)
	}
}

func TestIdentityTestWithPrivateLabels(t *testing.T) {
	records := syntheticRecords(t, SyntheticOptions{PrivateLabels: true, StaggerDays: 20, Shock: 0.7})
	for _, groupPeople := range []int{2000, 15} {
		opts := DefaultOptions()
		opts.MaxGroupPeople = groupPeople
		result := records.evaluate(t, opts)
		personal, crowd := systemNamed(t, result, "personal").Permutation, systemNamed(t, result, "crowd").Permutation
		if personal.Verdict != Pass || crowd.Verdict != Fail || crowd.P < 0.05 {
			t.Errorf("in groups of %d:\npersonal %+v\ncrowd %+v", groupPeople, personal.Gate, crowd.Gate)
		}
		if !(personal.MatchedShare > 0.5 && personal.MatchedShare < 1) {
			t.Errorf("matched share %v", personal.MatchedShare)
		}
	}
}

func TestSkillFromASharedShockDoesNotPass(t *testing.T) {
	for _, private := range []bool{false, true} {
		s := systemNamed(t, syntheticRecords(t, SyntheticOptions{Shock: 1, Signal: 0.01, PrivateLabels: private}).evaluate(t, Options{}), "personal")
		if s.Skill.Verdict != Pass || !(s.Permutation.P < 0.05) || s.Verdict != Inconclusive || !(s.Permutation.SurvivingShare > 0.8) {
			t.Errorf("private labels %v: %s %+v", private, s.Reason, s.Permutation.Gate)
		}
	}
}

func TestAStoredResultHasNoSurvivingShare(t *testing.T) {
	var stored Result
	if err := json.Unmarshal([]byte(textOf(t, "../testdata/v2/evidence/metrics.json")), &stored); err != nil {
		t.Fatal(err)
	}
	if share := stored.Systems[0].Permutation.SurvivingShare; !math.IsNaN(share) {
		t.Errorf("it reads as %v", share)
	}
}
