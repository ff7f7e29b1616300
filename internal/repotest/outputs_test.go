//go:build unix && !aix && !solaris

package repotest

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"net/http/httptest"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/holdout/holdout/internal/testkit"
)

// An output is one path that a program writes to.
type output struct {
	// command has OUT for the path. It runs in the folder that [newWorkspace] makes.
	command string
	// input is a file that the command reads.
	input string
	// file is one of the files in the output, if that is a folder.
	file string
	// whole is true for a folder that holds nothing else, and no link or pipe.
	whole bool
	// readBack is true if the program reads the output again, so that a pipe cannot serve.
	readBack bool
	// below is true for a program that leaves the checks to WriteDir, in folders below the path.
	below bool
	// ledger is true if the output is a ledger, so that another is of its kind.
	ledger bool
}

const (
	scorePanel = "pwm-score --forecasts panel/forecasts.jsonl --outcomes panel/outcomes.jsonl"
	runPanel   = "pwm-run --questions few.jsonl --outcomes panel/outcomes.jsonl --model-cmd ./model.sh"
)

var outputs = []output{
	{command: "quickstart --out OUT", input: "notes.txt", file: "pwm/report.md", below: true},
	{command: "pvu-run --cases cases --offline --out OUT", input: "cases/sample_case_001/timeseries.csv", file: "report.md", whole: true},
	{command: "pvu-run --cases cases --offline --out run --log OUT", input: "cases/sample_case_001/timeseries.csv", readBack: true},
	{command: "pvu-register --cases cases --offline --out OUT", input: "cases/sample_case_001/meta.json"},
	{command: scorePanel + " --out OUT", input: "panel/forecasts.jsonl", file: "report.md"},
	{command: "compare --out OUT backtest.csv", input: "backtest.csv", file: "report.md"},
	{command: "pwm-score --ledger old-ledger --out OUT", input: "old-ledger/checkpoint", file: "metrics.json"},
	{command: runPanel + " --out OUT", input: "few.jsonl", file: "tables/systems.csv"},
	{command: runPanel + " --records OUT", input: "few.jsonl"},
	{command: "pwm-ledger init --end 2099-01-01 --roster people.txt --ledger OUT", input: "people.txt", file: "log.jsonl", whole: true, ledger: true},
	{command: "pwm-ledger checkpoint --ledger ledger --out OUT", input: "ledger/checkpoint"},
	{command: "pwm-ledger checkpoint --ledger ledger --tsa AUTHORITY --out OUT", input: "ledger/checkpoint", readBack: true},
	{command: "pwm-ledger receipt --ledger ledger --ref REF --checkpoint monday.txt --out OUT", input: "monday.txt"},
	{command: "pwm-ledger export --ledger ledger --out OUT", input: "ledger/checkpoint", file: "log.jsonl", whole: true},
	{command: "pwm-ledger backup --ledger ledger --out OUT", input: "ledger/checkpoint", file: "log.jsonl", whole: true},
}

func TestAnOutputReplacesOnlyAnEarlierOneOfItsKind(t *testing.T) {
	bin := t.TempDir()
	if out, err := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", bin, module+"/examples/...").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, o := range outputs {
		t.Run(o.command, func(t *testing.T) {
			if testing.Short() && o.below {
				t.Skip("it does its work before each refusal")
			}
			t.Parallel()
			w := newWorkspace(t, bin)
			w.checkRefusals(o)
			w.checkReruns(o)
			w.checkLinks(o)
			w.checkPipe(o)
		})
	}
}

func (w *workspace) checkRefusals(o output) {
	w.Write(path.Join("mine", o.file), "My own notes.\n")
	w.link("to-input", o.input)
	w.link("to-archive", "archive")
	w.link("to-log", "old-ledger/log.jsonl")
	w.link(path.Join("into-archive", o.file), "archive/report.md")
	w.link(path.Join("into-ledger", o.file), "ledger/log.jsonl")
	targets := []string{
		o.input, "to-input", "mine",
		"archive", "archive/report.md", "archive/new", "archive/tables/new/deeper", "to-archive", "into-archive",
		"old-ledger/log.jsonl", "ledger/private.key", "to-log", "into-ledger",
	}
	if o.file == "" {
		targets = append(targets, "ledger/new")
	} else if !o.below && !o.ledger {
		targets = append(targets, "old-ledger")
	}
	before := w.contents()
	for _, target := range targets {
		stdout, stderr, err := w.run(o.command, target)
		if err == nil || stdout != "" && !o.below || stderr == "" {
			w.t.Errorf("%s was not refused before the work: %v\n%.300s%s", target, err, stdout, stderr)
		}
		after := w.contents()
		for name, text := range before {
			if after[name] != text {
				w.t.Errorf("%s as the output changed %s", target, name)
			}
		}
		for name := range after {
			if top, _, _ := strings.Cut(name, "/"); before[name] == "" && slices.Contains([]string{"archive", "ledger", "old-ledger"}, top) {
				w.t.Errorf("%s as the output added %s", target, name)
			}
		}
		before = after
	}
}

func (w *workspace) checkReruns(o output) {
	w.mustRun(o.command, "new/out")
	shared := o.file != "" && !o.whole
	if shared {
		w.Write("new/out/charts/mine.svg", "<svg/>")
	}
	w.mustRun(o.command, "new/out")
	if w.Read(path.Join("new/out", o.file)) == "" || shared && w.Read("new/out/charts/mine.svg") != "<svg/>" {
		w.t.Error("after a rerun, the output or a user's file beside it is gone")
	}
}

func (w *workspace) checkLinks(o output) {
	w.link("link", "target")
	for range 2 { // the target is not there at first
		w.mustRun(o.command, "link")
		if w.mode("link") != fs.ModeSymlink || w.Read(path.Join("target", o.file)) == "" {
			w.t.Error("the link was not written through")
		}
	}
	if o.file != "" && !o.whole {
		link := path.Join("links", o.file)
		w.link(link, "published")
		w.mustRun(o.command, "links")
		if w.mode(link) != fs.ModeSymlink || w.Read("published") == "" {
			w.t.Error("the link in the folder was not written through")
		}
	}
}

func (w *workspace) checkPipe(o output) {
	pipe := path.Join("pipe", o.file)
	w.must(os.MkdirAll(filepath.Dir(w.Path(pipe)), 0o755))
	w.must(syscall.Mkfifo(w.Path(pipe), 0o600))
	reader, err := os.OpenFile(w.Path(pipe), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	w.must(err)
	defer reader.Close()
	// While this is open, the reader waits for the program.
	writer, err := os.OpenFile(w.Path(pipe), os.O_WRONLY, 0)
	w.must(err)
	received := make(chan int64)
	go func() {
		n, _ := io.Copy(io.Discard, reader)
		received <- n
	}()
	_, stderr, err := w.run(o.command, "pipe")
	writer.Close()
	n, refused := <-received, o.whole || o.readBack
	if w.mode(pipe) != fs.ModeNamedPipe || (err != nil) != refused || (n == 0) != refused {
		w.t.Errorf("the pipe is now of type %v, and got %d bytes: %v\n%s", w.mode(pipe), n, err, stderr)
	}
}

// A workspace is a git work tree with inputs for every program, an archive and two ledgers.
type workspace struct {
	*testkit.Repo
	t   *testing.T
	bin string
	// words stand for what a command cannot spell out.
	words *strings.Replacer
}

func newWorkspace(t *testing.T, bin string) *workspace {
	authority := httptest.NewServer(testkit.NewAuthority(t, time.Now))
	t.Cleanup(authority.Close)
	now := time.Now().UTC().Format(time.RFC3339)
	w := &workspace{testkit.NewRepo(t), t, bin, strings.NewReplacer("AUTHORITY", authority.URL, "REF", "P01-"+now+"-focus")}
	for to, from := range map[string]string{"cases": "v1/pvu/cases", "archive": "v1/pvu/archive", "old-ledger": "v1/pwm/ledger", "panel": "panel"} {
		w.must(os.CopyFS(w.Path(to), os.DirFS("../../testdata/"+from)))
	}
	backtest, err := os.ReadFile("../../testdata/backtest.csv")
	w.must(err)
	w.Write("backtest.csv", string(backtest))
	// Only real cases are logged.
	w.Write("cases/real/timeseries.csv", w.Read("cases/sample_case_001/timeseries.csv"))
	// Forecast records serve as questions, and are of the kind that --records replaces.
	first, _, _ := strings.Cut(w.Read("panel/forecasts.jsonl"), "\n")
	w.Write("few.jsonl", first+"\n")
	w.must(os.WriteFile(w.Path("model.sh"), []byte("#!/bin/sh\n"+
		`while read -r query; do echo '{"probabilities":{"work":0.25,"family":0.25,"leisure":0.25,"errands":0.25}}'; done`), 0o755))
	w.Write("notes.txt", "My own notes.\n")
	w.Write("people.txt", "P01\n")
	w.Write("forecast.json", fmt.Sprintf(`{"participant_id":"P01","forecast_time":%q,"horizon":"24h","task":"focus","question":"?",
		"answer_space":["a","b"],"probabilities":{"a":0.75,"b":0.25},"model":"m","evidence_tier":"L2","protocol_version":"PWM-0.1"}`, now))
	w.mustRun("pwm-ledger init --ledger OUT", "ledger")
	w.mustRun("pwm-ledger seal --ledger OUT forecast.json", "ledger")
	w.mustRun("pwm-ledger checkpoint --ledger ledger --out OUT", "monday.txt")
	return w
}

func (w *workspace) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *workspace) run(command, out string) (stdout, stderr string, err error) {
	ctx, cancel := context.WithTimeout(w.t.Context(), 30*time.Second)
	defer cancel()
	args := strings.Fields(w.words.Replace(strings.Replace(command, "OUT", out, 1)))
	cmd := exec.CommandContext(ctx, filepath.Join(w.bin, args[0]), args[1:]...)
	var messages strings.Builder
	cmd.Dir, cmd.Stderr = w.Dir, &messages
	results, err := cmd.Output()
	if ctx.Err() != nil {
		w.t.Errorf("with %s as the output, the program hangs", out)
	}
	return string(results), messages.String(), err
}

func (w *workspace) mustRun(command, out string) {
	w.t.Helper()
	if _, stderr, err := w.run(command, out); err != nil {
		w.t.Fatalf("%s, with %s: %v\n%s", command, out, err, stderr)
	}
}

func (w *workspace) link(name, target string) {
	w.must(os.MkdirAll(filepath.Dir(w.Path(name)), 0o755))
	w.must(os.Symlink(w.Path(target), w.Path(name)))
}

func (w *workspace) mode(name string) fs.FileMode {
	info, err := os.Lstat(w.Path(name))
	w.must(err)
	return info.Mode().Type()
}

// contents has the type of everything outside .git, and the text of each regular file.
func (w *workspace) contents() map[string]string {
	all := map[string]string{}
	w.must(fs.WalkDir(os.DirFS(w.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == ".git":
			return fs.SkipDir
		}
		all[name] = entry.Type().String()
		if entry.Type().IsRegular() {
			all[name] += w.Read(name)
		}
		return nil
	}))
	return all
}
