package safefile

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/holdout/holdout/internal/invalid"
)

func folderOf(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		if err := Write(filepath.Join(dir, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func namesIn(dir string) (names []string) {
	fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, name)
		}
		return err
	})
	return names
}

// These are the beginnings of files that the first release wrote.
const (
	releasedMetrics  = "{\n  \"format_version\": 1,\n  \"protocol\": \"PWM-0.1\",\n  \"sealed\": false,\n  \"study\": null,\n  \"systems\": ["
	releasedMarkdown = "# No Personal Skill is shown.\n\n*PWM-0.1 report: retrospective*\n"
	releasedHTML     = "<!doctype html>\n<title>PWM-0.1 report: retrospective</title>\n"
	releasedChart    = `<svg viewBox="0 0 680 146.4" font-size="12" width="680" role="img"><title>Skill</title><desc>`
)

func TestARerunRemovesStaleFilesAndKeepsAUsers(t *testing.T) {
	dir := folderOf(t, map[string]string{
		"metrics.json": releasedMetrics, "report.md": strings.ReplaceAll(releasedMarkdown, "\n", "\r\n"), "report.html": releasedHTML,
		"tables/systems.csv": "model\n", "tables/scores.csv": "model,evidence_tier,scorer,mean,r1,r2\n",
		"charts/leaderboard.svg": releasedChart, "charts/system-12-skill-r2.svg": releasedChart,
		"charts/leaderboard-monday.svg": releasedChart, "tables/mine.csv": "a\n", "notes.md": "mine",
	})
	if err := errors.Join(PWMReport.Check(dir), PWMReport.Write(dir, []File{{Name: "report.md", Data: []byte("new")}, {Name: "tables/systems.csv"}})); err != nil {
		t.Fatal(err)
	}
	want := []string{"charts/leaderboard-monday.svg", "notes.md", "report.md", "tables/mine.csv", "tables/systems.csv"}
	if got := namesIn(dir); !slices.Equal(got, want) {
		t.Errorf("the folder holds %q, want %q", got, want)
	}
}

func TestAUsersFileInTheWayIsRefused(t *testing.T) {
	for mine, files := range map[string]map[string]string{
		"report.md":              {"metrics.json": releasedMetrics},
		"metrics.json":           {"report.md": releasedMarkdown},
		"charts/leaderboard.svg": {"report.md": releasedMarkdown},
		"tables/skill.csv":       {},
	} {
		files[mine] = "mine"
		dir := folderOf(t, files)
		for _, err := range []error{PWMReport.Check(dir), PWMReport.Write(dir, []File{{Name: "report.html"}, {Name: mine}})} {
			if !errors.Is(err, invalid.Err) || !strings.Contains(err.Error(), filepath.FromSlash(mine)) {
				t.Errorf("%s: error %v", mine, err)
			}
		}
		wantContents(t, filepath.Join(dir, mine), "mine")
		if got := namesIn(dir); len(got) != len(files) {
			t.Errorf("%s: the folder holds %q", mine, got)
		}
	}
}

func TestAUsersTableWithAnOptionalNameStays(t *testing.T) {
	dir := folderOf(t, map[string]string{"report.md": releasedMarkdown, "tables/scores.csv": "mine"})
	if err := errors.Join(PWMReport.Check(dir), PWMReport.Write(dir, []File{{Name: "report.md"}})); err != nil {
		t.Fatal(err)
	}
	wantContents(t, filepath.Join(dir, "tables", "scores.csv"), "mine")
}

func TestEachKindKnowsWhatTheFirstReleaseWroteAndNoOtherKind(t *testing.T) {
	kinds := map[string]Kind{
		"v1/pwm/checkpoint.txt": Checkpoint, "v1/pwm/receipt.json": Receipt,
		"v1/pvu/registration.json": Registration, "panel/forecasts.jsonl": Forecasts,
	}
	dir := t.TempDir()
	if err := errors.Join(os.CopyFS(dir, os.DirFS("../../testdata")), os.Remove(filepath.Join(dir, "v1/pvu/archive/manifest.json"))); err != nil {
		t.Fatal(err)
	}
	for own, kind := range kinds {
		for _, name := range append(slices.Collect(maps.Keys(kinds)), "panel/questions.jsonl", "panel/outcomes.jsonl", "v1/pvu/pvu-runs.jsonl") {
			if err := kind.Check(filepath.Join(dir, name)); (err == nil) != (name == own) {
				t.Errorf("a %s over %s: %v", kind.Name, name, err)
			}
		}
	}
	report := filepath.Join(dir, "v1/pvu/archive")
	if own, other := PVUReport.Check(report), PWMReport.Check(report); own != nil || other == nil {
		t.Errorf("over a PVU report, another gives %v and a PWM report %v", own, other)
	}
}

func TestAnInputIsKnownUnderAnyName(t *testing.T) {
	dir := folderOf(t, map[string]string{"in/a.jsonl": `{"forecast_time":0,"probabilities":0}`, "empty": ""})
	input, hardLink := filepath.Join(dir, "in", "a.jsonl"), filepath.Join(dir, "b.jsonl")
	if err := os.Link(input, hardLink); err != nil {
		t.Skip(err)
	}
	for _, err := range []error{Forecasts.Check(hardLink, input), Forecasts.Check(input, filepath.Dir(input))} {
		if err == nil || !strings.Contains(err.Error(), "is an input") {
			t.Errorf("error %v", err)
		}
	}
	if err := errors.Join(Forecasts.Check(input), Forecasts.Check(filepath.Join(dir, "empty"), input)); err != nil {
		t.Error(err)
	}
}

func TestLinksAreFollowedAsTheSystemDoes(t *testing.T) {
	t.Chdir(folderOf(t, map[string]string{"deep/er/file": "x"}))
	for name, target := range map[string]string{"short": "deep/er", "dangling": "short/../new/file", "loop": "missing/../loop"} {
		if err := os.Symlink(target, name); err != nil {
			t.Skip(err)
		}
	}
	if err := Write("dangling", []byte("through"), 0o644); err != nil {
		t.Fatal(err)
	}
	wantContents(t, "deep/new/file", "through")
	if err := Write("loop", nil, 0o644); err == nil {
		t.Error("a link to itself was written")
	}
}

// The link stands for the name that a system gives standard output, here redirected by >>.
func TestStandardOutputIsWrittenWhereItStands(t *testing.T) {
	t.Chdir(folderOf(t, map[string]string{"log": "before\n"}))
	log, err := os.OpenFile("log", os.O_WRONLY|os.O_APPEND, 0)
	if err := errors.Join(err, os.Symlink("log", "stdout")); err != nil {
		t.Skip(err)
	}
	defer log.Close()
	stdout := os.Stdout
	os.Stdout = log
	err = Forecasts.Write("stdout", []byte("records\n"))
	os.Stdout = stdout
	if err != nil {
		t.Fatal(err)
	}
	wantContents(t, "log", "before\nrecords\n")
}
