// Package subprocess talks to a user's model that runs as a child process: one
// line of JSON on its standard input, one line back on its standard output.
package subprocess

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/internal/wording"
)

// The limits that apply when an option is zero.
const (
	DefaultTimeout       = 5 * time.Minute
	DefaultMaxReplyBytes = 16 << 20
)

// exitGrace is how long a child may take to exit once its input has ended.
const exitGrace = 2 * time.Second

// Options say what to start.
type Options struct {
	// Args is the program and its arguments, as [Split] gives them. No shell is involved.
	Args []string
	Dir  string
	// Env, if not nil, replaces the environment.
	Env []string
	// Timeout bounds one request and its reply.
	Timeout       time.Duration
	MaxReplyBytes int
}

// A Process is a running child. Its calls must not overlap, and it must be closed.
type Process struct {
	opts    Options
	cmd     *exec.Cmd
	stdin   io.WriteCloser
	stdout  *os.File
	replies *bufio.Scanner
	stderr  tail
	exited  chan struct{}
	// failure is the error that ended the child. Every later call repeats it.
	failure error
}

// Start starts the child in a process group of its own.
func Start(opts Options) (*Process, error) {
	if opts.Timeout < 0 || opts.MaxReplyBytes < 0 {
		return nil, invalid.Errorf("the model command's time-out and reply limit must not be negative")
	}
	opts.Timeout = cmp.Or(opts.Timeout, DefaultTimeout)
	opts.MaxReplyBytes = cmp.Or(opts.MaxReplyBytes, DefaultMaxReplyBytes)
	p := &Process{opts: opts, cmd: exec.Command(opts.Args[0], opts.Args[1:]...), exited: make(chan struct{})}
	if err := p.start(); err != nil {
		return nil, fmt.Errorf("cannot start the model command %q: %w (it is run without a shell: "+
			"check the program's name and that it is executable)", opts.Args[0], err)
	}
	return p, nil
}

func (p *Process) start() error {
	// Cmd.StdoutPipe would be closed when the child exits, and lose its last reply.
	stdout, childStdout, err := os.Pipe()
	if err != nil {
		return err
	}
	defer childStdout.Close()
	p.cmd.Dir, p.cmd.Env, p.cmd.SysProcAttr = p.opts.Dir, p.opts.Env, ownGroup
	p.cmd.Stdout, p.cmd.Stderr = childStdout, &p.stderr
	p.cmd.WaitDelay = 200 * time.Millisecond // a grandchild may hold standard error open
	if p.stdin, err = p.cmd.StdinPipe(); err != nil {
		return errors.Join(err, stdout.Close())
	}
	started := make(chan error)
	go p.supervise(started)
	if err := <-started; err != nil {
		return errors.Join(err, stdout.Close())
	}
	p.stdout, p.replies = stdout, bufio.NewScanner(stdout)
	p.replies.Buffer(nil, p.opts.MaxReplyBytes)
	return nil
}

// Output runs a command that reads nothing, and returns its standard output.
func Output(ctx context.Context, opts Options) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(opts.Timeout, DefaultTimeout))
	defer cancel()
	var stderr tail
	cmd := exec.CommandContext(ctx, opts.Args[0], opts.Args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = opts.Dir, opts.Env, &stderr, exitGrace
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w%s", opts.Args[0], err, stderr.describe())
	}
	return out, nil
}

// supervise starts the child, waits for it and kills whatever it left behind.
func (p *Process) supervise(started chan<- error) {
	// Linux ties the parent-death signal to the thread that started the child.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	err := p.cmd.Start()
	started <- err
	if err == nil {
		p.cmd.Wait() // the status is read from ProcessState
		killGroup(p.cmd.Process)
	}
	close(p.exited)
}

// Call sends request and reads the reply into reply. After an error the child
// and its children are gone, and the error shows the end of its standard error.
func (p *Process) Call(ctx context.Context, request, reply any) error {
	if p.failure != nil {
		return p.failure
	}
	line, err := strictjson.MarshalLine(request)
	if err != nil {
		return err
	}
	answer, err := p.exchange(ctx, line)
	if err != nil {
		return p.Fail(err)
	}
	if err := strictjson.Unmarshal(answer, reply); err != nil {
		return p.Fail(fmt.Errorf("the model command replied %.120q, which is not the JSON expected (%v): "+
			"print one JSON object a line, and send other output to standard error", answer, err))
	}
	return nil
}

// Fail ends the child because of cause, and adds its standard error to that.
func (p *Process) Fail(cause error) error {
	select {
	case <-p.exited:
	default:
		killGroup(p.cmd.Process)
		<-p.exited
	}
	p.stdout.Close()
	p.failure = fmt.Errorf("%w%s", cause, p.stderr.describe())
	return p.failure
}

func (p *Process) exchange(ctx context.Context, request []byte) ([]byte, error) {
	// Writing and reading go on at once, or a child that prints before it has
	// read a large request would block both sides. A failed write shows as an exit.
	written, scanned := make(chan struct{}), make(chan bool, 1)
	go func() {
		p.stdin.Write(request)
		close(written)
	}()
	go func() {
		ok := p.scanLine()
		if ok && bytes.HasPrefix(bytes.TrimSpace(p.replies.Bytes()), []byte("{")) {
			<-written
		}
		scanned <- ok
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(p.opts.Timeout):
		return nil, fmt.Errorf("the model command gave no reply within %v: flush its output after each line, or raise the time-out", p.opts.Timeout)
	case ok := <-scanned:
		if !ok {
			return nil, p.whyNoReply()
		}
		return p.replies.Bytes(), nil
	}
}

func (p *Process) scanLine() bool {
	for p.replies.Scan() {
		if len(bytes.TrimSpace(p.replies.Bytes())) > 0 {
			return true
		}
	}
	return false
}

func (p *Process) whyNoReply() error {
	if errors.Is(p.replies.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("the model command's reply is longer than %d bytes: end each reply with a newline, or raise the limit", p.opts.MaxReplyBytes)
	}
	if !p.exitsWithin(exitGrace) {
		return errors.New("the model command closed its standard output without a reply")
	}
	return fmt.Errorf("the model command ended (%v) without a reply: it must answer each line of its input with one line", p.cmd.ProcessState)
}

// Close ends the child's input, lets it exit, and kills what is left of its
// process group. It reports output that no request asked for, since the
// replies may then have been paired with the wrong requests.
func (p *Process) Close() error {
	if p.failure != nil {
		return nil
	}
	p.stdin.Close()
	surplus := make(chan bool, 1)
	go func() { surplus <- p.scanLine() }()
	p.exitsWithin(exitGrace)
	select {
	case found := <-surplus:
		if found {
			return p.Fail(fmt.Errorf("the model command printed %.120q, which answers no request: print exactly one line for each request", p.replies.Bytes()))
		}
	case <-time.After(exitGrace / 10):
	}
	p.Fail(errors.New("the model command was closed"))
	return nil
}

func (p *Process) exitsWithin(limit time.Duration) bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(limit):
		return false
	}
}

const (
	tailBytes = 2000
	tailLines = 12
)

// A tail keeps the end of what is written to it. It is read only once the child has exited.
type tail struct{ kept []byte }

func (t *tail) Write(data []byte) (int, error) {
	t.kept = append(t.kept, data...)
	t.kept = t.kept[max(0, len(t.kept)-tailBytes):]
	return len(data), nil
}

// describe returns the kept lines as the end of an error message.
func (t *tail) describe() string {
	text := strings.TrimSpace(strings.ReplaceAll(string(t.kept), "\r\n", "\n"))
	if text == "" {
		return ""
	}
	lines := strings.Split(wording.TerminalLines(text), "\n")
	lines = lines[max(0, len(lines)-tailLines):]
	return "\nits standard error ended with:\n    " + strings.Join(lines, "\n    ")
}
