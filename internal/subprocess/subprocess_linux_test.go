package subprocess

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

type message struct {
	N    int    `json:"n"`
	Text string `json:"text,omitempty"`
}

func startShell(t *testing.T, script string, timeout time.Duration) *Process {
	t.Helper()
	p, err := Start(Options{Args: []string{"sh", "-c", script}, Timeout: timeout, MaxReplyBytes: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close() })
	return p
}

func TestRepliesFollowRequests(t *testing.T) {
	p := startShell(t, "cat", 0)
	for n := range 3 {
		// More than a pipe holds, so the child prints before it has read it all.
		request, reply := message{n, strings.Repeat("x", 500_000)}, message{}
		if err := p.Call(t.Context(), request, &reply); err != nil || reply != request {
			t.Fatalf("call %d: reply %d, error %v", n, reply.N, err)
		}
	}
	if err := p.Close(); err != nil {
		t.Error(err)
	}
}

func TestFailuresAreExplainedAndLeaveNoProcess(t *testing.T) {
	for name, test := range map[string]struct{ script, want string }{
		"crash":    {"echo KeyError >&2; exit 3", "(exit status 3) without a reply"},
		"hang":     {"wait", "no reply within"},
		"rubbish":  {"echo loading model; wait", `replied "loading model"`},
		"bad type": {`echo '{"n":"one"}'; wait`, "not the JSON expected"},
		"endless":  {"cat /dev/zero", "longer than 1048576 bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			p := startShell(t, `sleep 600 & read x; echo "{\"n\":$!}"; read x; `+test.script, 0)
			var grandchild message
			if err := p.Call(t.Context(), message{}, &grandchild); err != nil {
				t.Fatal(err)
			}
			if name == "hang" {
				p.opts.Timeout = 50 * time.Millisecond
			}
			err := p.Call(t.Context(), message{}, &message{})
			if err == nil || !strings.Contains(err.Error(), test.want) || name == "crash" && !strings.HasSuffix(err.Error(), "KeyError") {
				t.Errorf("got %v, want %q", err, test.want)
			}
			awaitDeath(t, p.cmd.Process.Pid)
			awaitDeath(t, grandchild.N)
		})
	}
}

func awaitDeath(t *testing.T, pid int) {
	t.Helper()
	for range 1000 {
		stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
		if err != nil || strings.Contains(string(stat), ") Z ") {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Errorf("process %d is still running", pid)
}

func TestCancellingEndsTheChild(t *testing.T) {
	p := startShell(t, "sleep 600", 0)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := p.Call(ctx, message{}, &message{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want a cancellation", err)
	}
	awaitDeath(t, p.cmd.Process.Pid)
}

func TestSurplusOutputIsAnError(t *testing.T) {
	p := startShell(t, `read x; echo '{"n":1}'; echo '{"n":2}'`, 0)
	if err := p.Call(t.Context(), message{}, &message{}); err != nil {
		t.Fatal(err)
	}
	if err := p.Close(); err == nil || !strings.Contains(err.Error(), "answers no request") {
		t.Errorf("got %v", err)
	}
}

func TestSplit(t *testing.T) {
	got, err := Split(` python3  "my model.py" --dir=C:\m '' 'a|"b'`)
	if want := []string{"python3", "my model.py", `--dir=C:\m`, "", `a|"b`}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	for _, bad := range []string{"", " ", `a "b`, "a | b"} {
		if _, err := Split(bad); err == nil {
			t.Errorf("Split(%q) succeeded", bad)
		}
	}
}
