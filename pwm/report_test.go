package pwm

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/report"
	"github.com/holdout/holdout/internal/safefile"
	"github.com/holdout/holdout/internal/testkit"
)

// resultToReport scores a synthetic panel, after edit has changed its records or the options.
func resultToReport(t *testing.T, size SyntheticOptions, edit func(*Panel, *Options)) *Result {
	t.Helper()
	p, err := SyntheticPanel(size)
	if err != nil {
		t.Fatal(err)
	}
	opts := DefaultOptions()
	opts.Draws = 999
	if edit != nil {
		edit(p, &opts)
	}
	r, err := Evaluate(t.Context(), p.Forecasts, p.Outcomes, opts)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func everyReportFile(t *testing.T, r *Result) map[string]string {
	return testkit.Outputs(t, r.WriteText, func() ([]safefile.File, error) { return report.Files(r.document(), r.Tables()) })
}

func TestReportOpensWithWhatMayBeClaimed(t *testing.T) {
	only := func(verdict Verdict, claim float64, obstacles ...string) []System {
		return []System{{SystemID: SystemID{"m", "L1"}, Verdict: verdict, PersonalSkillBits: claim, Obstacles: obstacles}}
	}
	none := math.NaN()
	study := StudySummary{Ledgers: 3, End: time.Date(2027, 1, 2, 0, 0, 0, 0, time.UTC), Amended: 4, Voided: 5, Roster: 9, Erased: 2, Missing: 1}
	interim := study
	interim.Interim = true
	for _, c := range []struct {
		result          Result
		headline, later string
	}{
		{Result{Systems: only(Fail, none)}, "No Personal Skill is shown: m (L1) fails.", "retrospective"},
		{Result{Systems: only(Pass, none, "Plain files.")}, "A pass by the numbers, but no claim", "No claim for m (L1). Plain files."},
		{Result{Sealed: true, Study: &interim, Systems: only(Inconclusive, none)}, "Interim result", "2027-01-02"},
		{Result{Sealed: true, Study: &study, Systems: only(Pass, 0.25)}, "Personal Skill is shown: m (L1) gains 0.250 bits", "4 outcomes amended, 5 instances voided"},
		{Result{Systems: only(Pass, none), Warnings: []forecast.Warning{{Code: caveatSynthetic}}}, "Synthetic data, which proves nothing.", ""},
		{Result{}, "No Personal Skill: there is no forecast", ""},
	} {
		for _, text := range []string{testkit.Written(t, c.result.WriteText), testkit.Written(t, c.result.WriteMarkdown)} {
			if !strings.HasPrefix(strings.TrimPrefix(text, "# "), c.headline) || !strings.Contains(text, c.later) {
				t.Errorf("want %q, then %q, in\n%.900s", c.headline, c.later, text)
			}
		}
	}
}

func TestReportShowsEachWarningOnce(t *testing.T) {
	for _, days := range []int{3, 20} { // with and without scored forecasts
		r := resultToReport(t, SyntheticOptions{People: 6, Days: days}, nil)
		codes := []string{"claim_reduced", "partial_baseline", caveatZeroProbability, "few_days", caveatSmallPanel, "from_a_reader"}
		for i, code := range codes {
			list := &r.Systems[0].Warnings
			if i >= 4 {
				list = &r.Warnings
			}
			*list = append(*list, forecast.Warning{Code: code, Message: "Caveat " + code})
		}
		files := everyReportFile(t, r)
		for _, code := range codes {
			for _, name := range []string{"report.md", "report.html"} {
				if n := strings.Count(files[name], "Caveat "+code); n != 1 {
					t.Errorf("after %d days, %s has %s %d times", days, name, code, n)
				}
			}
		}
	}
}

func TestReportKeepsHostileNamesAsTextAndPeopleOut(t *testing.T) {
	r := resultToReport(t, SyntheticOptions{People: 8, Days: 25, PrivateLabels: true}, func(p *Panel, _ *Options) {
		for i := range p.Forecasts {
			f := &p.Forecasts[i]
			f.Model, f.EvidenceTier, f.Task = testkit.Hostile+f.Model, testkit.Hostile, testkit.Hostile
		}
		for i := range p.Outcomes {
			p.Outcomes[i].Task = testkit.Hostile
		}
	})
	private := regexp.MustCompile(`P00\d|project-|most attention`)
	files := everyReportFile(t, r)
	for name, data := range files {
		testkit.Inert(t, name, []byte(data))
		if found := private.FindString(data); found != "" {
			t.Errorf("%s holds %q", name, found)
		}
	}
	for _, name := range []string{"terminal.txt", "report.md", "report.html", "charts/leaderboard.svg", "tables/breakdowns.csv"} {
		if !strings.Contains(files[name], "=evil") {
			t.Errorf("%s does not show the name", name)
		}
	}
}

func TestReportOfOnePersonDrawsNoDayOrBin(t *testing.T) {
	r := resultToReport(t, SyntheticOptions{People: 1, Days: 40}, nil)
	if charts := r.Charts(); len(charts) != 1 || charts[0].Name != "leaderboard" {
		t.Errorf("%d charts", len(charts))
	}
	files := everyReportFile(t, r)
	for name, data := range files {
		if found := regexp.MustCompile(`.{0,30}(NaN|\bInf\b|%!)`).FindString(data); found != "" {
			t.Errorf("%s holds %q", name, found)
		}
	}
	if !strings.Contains(files["terminal.txt"], "not anonymous") || !strings.Contains(files["tables/breakdowns.csv"], "task,attention,true,,,,,\n") {
		t.Errorf("%s\n%s", files["terminal.txt"], files["tables/breakdowns.csv"])
	}
}

func TestReportIsTheSameBytesForAnyWorkers(t *testing.T) {
	run := func(workers int) map[string]string {
		return everyReportFile(t, resultToReport(t, SyntheticOptions{People: 10, Days: 30}, func(_ *Panel, opts *Options) { opts.Workers = workers }))
	}
	if diff := cmp.Diff(run(1), run(8)); diff != "" {
		t.Error(diff)
	}
}

func TestReportChartsTotalsAndLeavesOutWithheldBins(t *testing.T) {
	day := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	r := Result{Systems: []System{{Verdict: Fail, Scored: 30,
		Cumulative: []CumulativeSkill{{day, 10, 1, 0.5}, {day.AddDate(0, 0, 1), 30, 2, -0.25}},
		Calibration: Calibration{Bins: []ReliabilityBin{
			{To: 0.1, Count: 1234, MeanProbability: 0.05, Frequency: 0.25},
			{From: 0.1, To: 0.2, Count: 777, MeanProbability: 0.15, Frequency: 0.99, Withheld: true},
		}}}}}
	var all string
	for _, c := range r.Charts() {
		all += string(c.SVG)
	}
	for text, want := range map[string]bool{"ends at -7.5 bits": true, "ends at +60.0 bits": true, "stated 0.05 and 0.25": true, ">1.2k<": true, ">777<": false} {
		if strings.Contains(all, text) != want {
			t.Errorf("the charts hold %q: %t", text, !want)
		}
	}
}

func TestEachWarningIsEitherInTheTextOrUnshown(t *testing.T) {
	result := syntheticRecords(t, SyntheticOptions{People: 3, Days: 3}).evaluate(t, noWarmUp())
	result.Study, result.Warnings = new(StudySummary), nil
	result.Systems[0].Warnings, result.Systems[1].Warnings = nil, nil
	codes := slices.Concat(verdictCaveats, studyCaveats, []string{"partial_baseline", caveatZeroProbability, "input_other"})
	var messages []string
	for i, list := range []*[]forecast.Warning{&result.Warnings, &result.Systems[0].Warnings} {
		for _, code := range codes {
			messages = append(messages, fmt.Sprintf("W%d-%s.", i, code))
			*list = append(*list, forecast.Warning{Code: code, Message: messages[len(messages)-1]})
		}
	}
	result.Warnings = append(result.Warnings, forecast.Warning{Code: caveatSynthetic, Message: "In the headline."})
	text, unshown := testkit.Written(t, result.WriteText), fmt.Sprint(result.UnshownWarnings())
	for _, message := range messages {
		if strings.Contains(text, message) == strings.Contains(unshown, message) {
			t.Errorf("%s is in both or neither", message)
		}
	}
	if !strings.HasPrefix(text, "Synthetic") || strings.Contains(unshown, "headline") || !strings.Contains(unshown, "crowd (L0): W1-partial_baseline.") {
		t.Errorf("unshown: %s", unshown)
	}
}
