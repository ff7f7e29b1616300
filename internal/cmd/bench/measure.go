package main

import (
	"bytes"
	"cmp"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"
)

//go:embed peers.py table_peers.py peers.R
var peerCode embed.FS

var peerScripts = map[runner]string{
	inPython: "peers.py", inArchPython: "peers.py", inR: "peers.R", asPythonProgram: "table_peers.py",
}

const examples = "github.com/holdout/holdout/examples/"

// A bench runs trials in a scratch folder, one process at a time.
type bench struct {
	dir          string
	interpreters map[runner]string
	// timeOne is [bench.timeProcess], except in tests.
	timeOne func(context.Context, trial) (measurement, error)
}

type measurement struct {
	timings
	// peakBytes is 0 on a system that does not report it.
	peakBytes float64
	err       error
}

func (m measurement) median() float64 {
	sorted := slices.Sorted(slices.Values(m.Seconds))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// measure times the trials in turn, round after round, so that a slow spell of the machine falls on all alike.
// Seconds gets each round's median. There are 3 rounds, and up to 15 while they have taken under 20 seconds.
func (b *bench) measure(ctx context.Context, trials ...trial) []measurement {
	all, spent := make([]measurement, len(trials)), 0.0
	for round := 0; round < 3 || round < 15 && spent < 20; round++ {
		for i, t := range trials {
			if all[i].err != nil {
				continue
			}
			m, err := b.timeOne(ctx, t)
			if err != nil {
				all[i].err = fmt.Errorf("%s on %s: %w", t.job, t.input, err)
				continue
			}
			spent += floats.Sum(m.Seconds)
			m.Seconds, m.peakBytes = append(all[i].Seconds, m.median()), max(all[i].peakBytes, m.peakBytes)
			all[i] = m
		}
	}
	return all
}

func (b *bench) timeProcess(ctx context.Context, t trial) (measurement, error) {
	command, err := b.prepare(ctx, t)
	if err != nil {
		return measurement{}, err
	}
	if t.runner >= asExample {
		return b.timeFromOutside(ctx, command)
	}
	return readOwnTimings(ctx, command)
}

// makeInput leaves the writing to a child, because a process starts with its parent's peak memory.
func (b *bench) makeInput(ctx context.Context, self string, in input) (path string, err error) {
	path = filepath.Join(b.dir, in.String())
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	command := []string{self, childCommand, "write-input", path}
	if in.kind == parquetInput {
		text, err := b.makeInput(ctx, self, input{backtestInput, in.count, in.length})
		if err != nil {
			return "", err
		}
		command = b.script(asPythonProgram, "write_parquet", text, path)
	}
	_, _, err = execute(ctx, "", command...)
	return path, err
}

func (b *bench) script(r runner, args ...string) []string {
	return append([]string{b.interpreters[r], filepath.Join(b.dir, peerScripts[r])}, args...)
}

// prepare makes the input and the program of a trial, and returns its command line.
func (b *bench) prepare(ctx context.Context, t trial) ([]string, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	path, err := b.makeInput(ctx, self, t.input)
	if err != nil {
		return nil, err
	}
	switch t.runner {
	case inGo, asGoProgram:
		return []string{self, childCommand, t.job, path}, nil
	case asExample:
		command := []string{filepath.Join(b.dir, t.job+filepath.Ext(self))}
		for arg := range strings.FieldsSeq(t.args) {
			command = append(command, strings.Replace(arg, "INPUT", path, 1))
		}
		_, _, err := execute(ctx, "", "go", "build", "-o", command[0], examples+t.job)
		return command, err
	}
	return b.script(t.runner, t.job, path), nil
}

// timeFromOutside starts each run in an empty folder. A peer prints its label.
func (b *bench) timeFromOutside(ctx context.Context, command []string) (m measurement, err error) {
	var label string
	m.timings, err = repeat(func() (float64, error) {
		dir, err := os.MkdirTemp(b.dir, "run")
		if err != nil {
			return 0, err
		}
		stdout, peak, err := execute(ctx, dir, command...)
		label = strings.TrimSpace(string(stdout))
		m.peakBytes = max(m.peakBytes, peak)
		return 0, err
	})
	m.Label = label
	return m, err
}

func readOwnTimings(ctx context.Context, command []string) (m measurement, err error) {
	var stdout []byte
	if stdout, m.peakBytes, err = execute(ctx, "", command...); err != nil {
		return m, err
	}
	if err := json.Unmarshal(stdout, &m.timings); err != nil || len(m.Seconds) == 0 {
		return m, fmt.Errorf("%s printed no timings: %.200q", command[0], stdout)
	}
	return m, nil
}

func execute(ctx context.Context, dir string, command ...string) (stdout []byte, peak float64, err error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	// Some systems set these to force an old kernel on OpenBLAS, which would slow the peers.
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(setting string) bool {
		return strings.HasPrefix(setting, "OPENBLAS_CORETYPE=") || strings.HasPrefix(setting, "OPENBLAS_L2_SIZE=")
	})
	if stdout, err = cmd.Output(); err != nil {
		return nil, 0, fmt.Errorf("%s: %w\n%s", command[0], cmp.Or(ctx.Err(), err), bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout, peakBytes(cmd.ProcessState), nil
}

// peakBytes returns the largest resident set of a process that has ended, or 0 on a system with no Maxrss.
func peakBytes(state *os.ProcessState) float64 {
	peak := reflect.ValueOf(state.SysUsage()).Elem().FieldByName("Maxrss")
	switch {
	case !peak.IsValid():
		return 0
	case runtime.GOOS == "darwin":
		return float64(peak.Int())
	}
	return float64(peak.Int()) * 1024
}

const (
	speedHeader   = "| Workload | Program | Median | Peak memory | Time ÷ holdout's | Target | Met |\n|---|---|--:|--:|--:|---|---|\n"
	scalingHeader = "| Ten times the input | Median | Peak memory | Time | Memory | Target | Met |\n|---|--:|--:|--:|--:|---|---|\n"
)

// report prints each workload's rows as they are measured. One that fails does
// not stop the others.
func (b *bench) report(ctx context.Context, w io.Writer, chosen []workload) error {
	fmt.Fprintf(w, "%s, %d cores, %s %s/%s\n", processor(), runtime.GOMAXPROCS(0), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	var failures []error
	var printed string
	for _, load := range chosen {
		header, rows := speedHeader, b.speedRows
		if load.tenth != (input{}) {
			header, rows = scalingHeader, b.scalingRows
		}
		text, err := rows(ctx, load)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if text != "" && header != printed {
			text, printed = "\n"+header+text, header
		}
		_, writeErr := io.WriteString(w, text)
		failures = append(failures, err, writeErr)
	}
	return errors.Join(failures...)
}

func (b *bench) speedRows(ctx context.Context, load workload) (string, error) {
	peers := slices.DeleteFunc(slices.Clone(load.peers), func(p peer) bool { return p.runner != asGoProgram && b.interpreters[p.runner] == "" })
	trials := []trial{load.trial}
	for _, p := range peers {
		trials = append(trials, trial{runner: p.runner, job: p.job, input: load.trial.input})
	}
	measured := b.measure(ctx, trials...)
	own := measured[0]
	if own.err != nil {
		return "", own.err
	}
	target, met := "", ""
	switch {
	case load.maxSeconds > 0:
		target, met = "≤ "+duration(load.maxSeconds), yesOrNo(own.median() <= load.maxSeconds)
	case load.maxBytes > 0 && own.peakBytes > 0:
		target, met = "< "+memory(load.maxBytes), yesOrNo(own.peakBytes < load.maxBytes)
	}
	text := row(load.title, "holdout", duration(own.median()), memory(own.peakBytes), "", target, met)
	var failures []error
	for i, p := range peers {
		other := measured[1+i]
		err := other.err
		if err == nil && !(math.Abs(other.Answer-own.Answer) <= load.tolerance) {
			err = fmt.Errorf("%s: %s answers %v and holdout %v, so they did not do the same work", load.name, other.Label, other.Answer, own.Answer)
		}
		if err != nil {
			failures, text = append(failures, err), text+row("", p.job, "failed", "", "", "", "")
			continue
		}
		ratio := other.median() / own.median()
		target, met = "", ""
		if p.ratio > 0 {
			target, met = "≥ "+times(p.ratio), yesOrNo(ratio >= p.ratio)
		}
		text += row("", other.Label, duration(other.median()), memory(other.peakBytes), times(ratio), target, met)
	}
	return text, errors.Join(failures...)
}

func (b *bench) scalingRows(ctx context.Context, load workload) (string, error) {
	tenth := load.trial
	tenth.input = load.tenth
	measured := b.measure(ctx, tenth, load.trial)
	small, large := measured[0], measured[1]
	if err := errors.Join(small.err, large.err); err != nil {
		return "", err
	}
	most := cmp.Or(load.maxGrowth, maxTenfoldCost)
	slower, larger := large.median()/small.median(), large.peakBytes/small.peakBytes
	return row(load.title, duration(small.median())+" → "+duration(large.median()), memory(small.peakBytes)+" → "+memory(large.peakBytes),
		times(slower), times(larger), "≤ "+times(most), yesOrNo(slower <= most && !(larger > most))), nil
}

func row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func yesOrNo(met bool) string {
	if met {
		return "yes"
	}
	return "**no**"
}

// rounded keeps three significant digits, and never uses an exponent.
func rounded(x float64) string {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	return strconv.FormatFloat(x, 'f', -1, 64)
}

func duration(seconds float64) string {
	if seconds < 1 {
		return rounded(seconds*1000) + " ms"
	}
	return rounded(seconds) + " s"
}

func memory(bytes float64) string {
	if bytes == 0 {
		return "unknown"
	}
	return fmt.Sprintf("%.0f MB", bytes/1e6)
}

func times(ratio float64) string {
	if math.IsNaN(ratio) {
		return "unknown"
	}
	return rounded(ratio) + "×"
}

func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	if match := regexp.MustCompile(`(?m)^model name\s*: (.+)$`).FindSubmatch(info); match != nil {
		return string(match[1])
	}
	return "Unknown processor"
}
