package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
)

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
	own, err := b.measure(ctx, load.trial)
	if err != nil {
		return "", err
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
	for _, p := range load.peers {
		if p.runner != asGoProgram && b.interpreters[p.runner] == "" {
			continue
		}
		other, err := b.measure(ctx, trial{runner: p.runner, job: p.job, input: load.trial.input})
		if err == nil && !(math.Abs(other.Answer-own.Answer) <= load.tolerance) {
			err = fmt.Errorf("%s: %s answers %v and holdout %v, so they did not do the same work", load.name, other.Label, other.Answer, own.Answer)
		}
		if err != nil {
			failures, text = append(failures, err), text+row("", p.job, "failed", "", "", "", "")
			continue
		}
		ratio := other.median() / own.median()
		text += row("", other.Label, duration(other.median()), memory(other.peakBytes), times(ratio), "≥ "+times(p.ratio), yesOrNo(ratio >= p.ratio))
	}
	return text, errors.Join(failures...)
}

func (b *bench) scalingRows(ctx context.Context, load workload) (string, error) {
	tenth := load.trial
	tenth.input = load.tenth
	small, err := b.measure(ctx, tenth)
	if err != nil {
		return "", err
	}
	large, err := b.measure(ctx, load.trial)
	if err != nil {
		return "", err
	}
	slower, larger := large.median()/small.median(), large.peakBytes/small.peakBytes
	return row(load.title, duration(small.median())+" → "+duration(large.median()), memory(small.peakBytes)+" → "+memory(large.peakBytes),
		times(slower), times(larger), "≤ "+times(maxTenfoldCost), yesOrNo(slower <= maxTenfoldCost && !(larger > maxTenfoldCost))), nil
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
