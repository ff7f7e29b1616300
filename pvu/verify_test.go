package pvu_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/holdout/holdout/pvu"
)

// forge rewrites a file of an archive, and mends its hash in the manifest.
func (s *study) forge(archive, name string, rewrite func(string) string) {
	s.t.Helper()
	hash := func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }
	before := s.Read(archive + "/" + name)
	after := rewrite(before)
	if after == before {
		s.t.Fatalf("the edit did not change %s", name)
	}
	s.Write(archive+"/"+name, after)
	s.Write(archive+"/manifest.json", strings.Replace(s.Read(archive+"/manifest.json"), hash(before), hash(after), 1))
}

// firstMatch replaces the first match of a pattern.
func firstMatch(pattern, replacement string) func(string) string {
	re := regexp.MustCompile(pattern)
	return func(text string) string {
		match := re.FindString(text)
		return strings.Replace(text, match, re.ReplaceAllString(match, replacement), 1)
	}
}

func wantDifference(t *testing.T, v *pvu.Verification, want string) {
	t.Helper()
	if !slices.ContainsFunc(v.Differences, func(d pvu.Difference) bool { return strings.Contains(d.String(), want) }) {
		t.Errorf("differences %v, want one with %q", v.Differences, want)
	}
}

// copyOf returns a study with a copy of the first archive as "copy".
func (s *study) copyOf(t *testing.T) *study {
	other := *s
	other.t, other.cases = t, studyCases("ours", len(s.cases), 120)
	s.Remove("copy")
	if err := os.CopyFS(s.Path("copy"), os.DirFS(s.Path("reports/run-1"))); err != nil {
		t.Fatal(err)
	}
	return &other
}

func TestVerifyNamesWhatDiffers(t *testing.T) {
	t.Parallel()
	base := newStudy(t, 10)
	if v := base.verify(base.final().Archive); !v.OK() || len(v.Warnings) > 0 || v.Level != pvu.Bronze {
		t.Fatalf("the untouched archive: %+v", v)
	}
	forged := func(name, pattern, replacement string) func(*study) {
		return func(s *study) { s.forge("copy", name, firstMatch(pattern, replacement)) }
	}
	for _, tc := range []struct {
		want   string
		change func(*study)
	}{
		{"report.md: the file has changed", func(s *study) { s.Write("copy/report.md", "Gold") }},
		{"metrics.json: the file is missing", func(s *study) { s.Remove("copy/metrics.json") }},
		{"case ours-03: its test part has changed", func(s *study) { s.cases[3].Values[100] += 1e-9 }},
		{"case ours-03: its training part has changed", func(s *study) { s.cases[3].Values[2] += 1e-9 }},
		{`cases: none is among the 10 cases recorded, such as "ours-00"`, func(s *study) { s.cases = studyCases("other", 3, 120) }},
		{"case ours-09: it is missing", func(s *study) { s.cases = s.cases[:9] }},
		{"metrics.json [ours-02].model.mae: archived", forged("forecasts.csv", `(ours-02,[-\d]+),[^,]+`, "$1,0.51")},
		{"no run of this registration gave the archived forecasts", forged("forecasts.csv", `(ours-02,[-\d]+),[^,]+`, "$1,0.51")},
		{"naive of case ours-02 on 1950-11-21: archived 0.9", forged("forecasts.csv", `(ours-02,[-\d]+,[^,]+),[^,]+`, "$1,0.9")},
		{`line 74 has "NaN"`, forged("forecasts.csv", `(ours-02,[-\d]+),[^,]+`, "$1,NaN")},
		{"its baselines are", forged("forecasts.csv", `baseline_ar1`, "baseline_naive")},
		{"metrics.json [ours-00].model.rmse: archived 0.0001", forged("metrics.json", `"rmse": [^,]+`, `"rmse": 0.0001`)},
		{`summary.json level: archived "gold", recomputed "bronze"`, forged("summary.json", `"level": "bronze"`, `"level": "gold"`)},
		{"summary.json criteria[silver units].met", forged("summary.json", `"met": false,\s+"remedy": "Add 10`, `"met": true, "remedy": "`)},
		{"summary.json overall.naive.p: archived absent", forged("summary.json", `(?s)("overall".*?"naive".*?)"p":`, `$1"retired_p":`)},
		{"summary.json overall.ar1: archived absent", forged("summary.json", `(?s)("overall": \{\s+)"ar1": \{.*?\},`, "$1")},
		{"summary.json overall.rival: archived", forged("summary.json", `"overall": \{`, `"overall": {"rival": {"beaten": true},`)},
		{"summary.json consistency: archived", forged("summary.json", `"overall":`, `"consistency": {"cv": 0}, "overall":`)},
		{"summary.json units[extra]: archived", forged("summary.json", `"units": \[`, `"units": [{"id": "extra"},`)},
		{"metrics.json [ours-00]: archived absent", forged("metrics.json", `(?s)\{.*?\n  \},`, "")},
		{"metrics.json [ours-00].model.mae: archived absent", forged("metrics.json", `"mae": [^,]+,`, "")},
		{"setting statistics.alpha", forged("pvu.yaml", `alpha: 0.05`, "alpha: 0.04")},
		{"not the registration that the run names", forged("registration.json", "first lab", "third lab")},
	} {
		t.Run(tc.want, func(t *testing.T) {
			s := base.copyOf(t)
			tc.change(s)
			v := s.verify(s.Path("copy"))
			if wantDifference(t, v, tc.want); v.Level != pvu.NoLevel {
				t.Errorf("an archive that differs keeps the level %v", v.Level)
			}
		})
	}
}

func TestVerifyAllowsForOtherProcessorsAndReleases(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	s.final()
	const archive = "reports/run-1"
	lastBits := func(text string) string {
		return regexp.MustCompile(`\d\.\d{12,}(e-\d+)?`).ReplaceAllStringFunc(text, func(number string) string {
			x, _ := strconv.ParseFloat(number, 64)
			return strconv.FormatFloat(x*(1+1e-15), 'g', -1, 64)
		})
	}
	s.forge(archive, "metrics.json", lastBits)
	s.forge(archive, "summary.json", lastBits)
	s.forge(archive, "report.md", strings.ToUpper)
	s.forge(archive, "summary.json", firstMatch(`"needed": "[^"]+"`, `"needed": "in older words"`))
	// An older release wrote fewer fields and criteria, and a later one writes more in the manifest.
	s.forge(archive, "summary.json", firstMatch(`"family_size": \d+,`, ""))
	s.forge(archive, "summary.json", firstMatch(`\{\s+"level": "bronze",\s+"code": "metadata"[^}]+\},`, ""))
	s.Write(archive+"/manifest.json", strings.Replace(s.Read(archive+"/manifest.json"), "{", `{"added_later": 1,`, 1))
	// It also wrote fields that have been retired.
	s.forge(archive, "summary.json", firstMatch(`"mean_gain":`, `"old_gain": 1, "mean_gain":`))
	s.forge(archive, "metrics.json", firstMatch(`"f1":`, `"old_f1": {"a": 1}, "f1":`))
	v := s.verify(s.Path(archive))
	if !v.OK() || v.Level != pvu.Bronze {
		t.Errorf("level %v, differences %v", v.Level, v.Differences)
	}
	wantText(t, v.Warnings, "overall.ar1.old_gain", "[ours-00].turning_points.old_f1")
}

func TestVerifyChecksCleannessAgainstTheLog(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 10)
	s.peek()
	s.Commit()
	s.Remove("reports")
	s.runs = 0
	s.final()
	s.forge("reports/run-1", "summary.json", func(text string) string {
		text = firstMatch(`(?s)"leaks": \[.*?\n  \],`, "")(text)
		text = firstMatch(`(?s)("code": "clean".*?"met": )false`, "${1}true")(text)
		return firstMatch(`"level": "none"`, `"level": "bronze"`)(text)
	})
	wantDifference(t, s.verify(s.Path("reports/run-1")), "says that the run was clean, but it broke §3.1")

	// Away from the repository nothing can show that, and verification says so.
	away := t.TempDir()
	if err := os.CopyFS(away, os.DirFS(s.Path("reports/run-1"))); err != nil {
		t.Fatal(err)
	}
	if v := s.verify(away); !v.OK() || v.Level != pvu.NoLevel || v.Unconfirmed != pvu.Bronze || len(v.Warnings) != 1 || v.Warnings[0].Code != "history_unchecked" {
		t.Errorf("differences %v, warnings %v", v.Differences, v.Warnings)
	}
}

func TestVerifyARehearsalWithoutItsTestParts(t *testing.T) {
	t.Parallel()
	s := newStudy(t, 3)
	archive := s.run(pvu.RunOptions{}).Archive
	s.cases[0].Values[119] = 0
	if v := s.verify(archive); !v.OK() || v.RunKind != pvu.RunRehearsal {
		t.Errorf("a %s with differences %v", v.RunKind, v.Differences)
	}
	_, err := pvu.Verify(t.Context(), s.cases, s.Dir, pvu.VerifyOptions{})
	wantRefusal(t, err, "is not an archive")
}
