package pwm

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/testkit"
	"github.com/holdout/holdout/pwm/internal/protocol"
	"github.com/holdout/holdout/stats"
)

// A plainMember is a resolved forecast with R2's, both floored and by label.
type plainMember struct {
	forecast.Outcome
	q, r2 map[string]float64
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
func plainSlots(t *rapid.T, records recordSet) (slots map[string][]plainMember, scored int) {
	timeline := Timeline{Outcomes: records.outcomes}
	for _, o := range records.outcomes {
		timeline.Questions = append(timeline.Questions, forecast.Question{ParticipantID: o.ParticipantID, Task: o.Task, Time: o.ForecastTime, Horizon: time.Hour, Answers: o.Answers})
	}
	routine, err := WalkForward(t.Context(), timeline, baselines.Routine(), WalkOptions{})
	if err != nil {
		t.Fatal(err)
	}
	outcomes, r2 := map[string]forecast.Outcome{}, map[string]forecast.Forecast{}
	for i := range routine {
		outcomes[records.outcomes[i].Ref()], r2[routine[i].Ref()] = records.outcomes[i], routine[i]
	}
	slots, ordinals := map[string][]plainMember{}, map[string]int{}
	for _, f := range records.forecasts {
		if o := outcomes[f.Ref()]; o.Resolved {
			occasion := fmt.Sprintln(f.Task, f.Horizon, f.Time.Format(time.DateOnly), f.Time.Hour()/6)
			ordinals[occasion+f.ParticipantID]++
			key := fmt.Sprint(occasion, ordinals[occasion+f.ParticipantID])
			slots[key], scored = append(slots[key], plainMember{o, flooredByLabel(f), flooredByLabel(r2[f.Ref()])}), scored+1
		}
	}
	return slots, scored
}

// plainIdentity visits every pair of people in every slot.
type plainIdentity struct {
	group                   stats.IdentityGroup
	wrongPerson, shared     float64
	matched, matchedByLabel float64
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
			if i != j {
				p.wrongPerson += (score(i, j) - math.Log2(b.r2[b.Answer])) / (n - 1)
			}
		}
		if p.matched++; byLabel {
			p.shared, p.matchedByLabel = p.shared+plainSharedBits(members, i), p.matchedByLabel+1
		}
	}
}

func plainSharedBits(members []plainMember, j int) float64 {
	own, tilted, sum := members[j], map[string]float64{}, 0.0
	for _, answer := range own.Answers {
		tilted[answer] = own.r2[answer]
		for i, other := range members {
			if i != j {
				tilted[answer] *= math.Pow(other.q[answer]/other.r2[answer], 1/float64(len(members)-1))
			}
		}
		sum += tilted[answer]
	}
	return math.Log2(tilted[own.Answer] / sum / own.r2[own.Answer])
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
		testkit.Close(t, "wrong-person skill", got.WrongPersonBits, plain.wrongPerson/plain.matched, 1e-10)
		testkit.Close(t, "shared part", got.SharedBits, plain.shared/plain.matchedByLabel, 1e-10)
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
	testkit.Close(t, "wrong-person skill", got.WrongPersonBits, math.Log2(0.2/0.5), 1e-12)
	testkit.Close(t, "shared part", got.SharedBits, math.Log2(0.2/0.5), 1e-12)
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
		if !warns(systemNamed(t, result, "personal").Warnings, "shared_skill_unmeasured") || personal.CommonLabelShare != 0 {
			t.Errorf("a pass with %v of its labels in common has no warning", personal.CommonLabelShare)
		}
		if !(personal.MatchedShare > 0.5 && personal.MatchedShare < 1) || !math.IsNaN(personal.SharedBits) {
			t.Errorf("matched share %v, shared part %v", personal.MatchedShare, personal.SharedBits)
		}
	}
}

func TestSkillFromASharedShockIsFlagged(t *testing.T) {
	for shock, flagged := range map[float64]bool{0: false, 2: true} {
		s := systemNamed(t, syntheticRecords(t, SyntheticOptions{Shock: shock, Days: 30}).evaluate(t, Options{}), "personal")
		if warns(s.Warnings, "shared_skill") != flagged || warns(s.Warnings, "shared_skill_unmeasured") {
			t.Errorf("shock %v: %v of %v bits are shared, warnings %v", shock, s.Permutation.SharedBits, s.Skill.R2.Bits, s.Warnings)
		}
	}
}
