package pvu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/subprocess"
	"github.com/holdout/holdout/pvu/internal/gitrepo"
)

// CommandOptions configure [Command]. The zero value is the default.
type CommandOptions struct {
	// Name is the model's name in reports; the default is the command line.
	Name string
	// Version, LLM and Stochastic are declared by the user: see [Identity].
	Version    string
	LLM        bool
	Stochastic bool
	// Cutoff is the [LLMOptions.Cutoff] of its language model. A command's queries are not blind, so with LLM a level needs it.
	Cutoff time.Time
	// Files are the model's code and weights. Arguments of the command that
	// name a file are added by themselves, and a registration also pins the
	// files of the work tree that the code names.
	Files []string
	// EnvironmentCmd is a command line that prints the versions of the model's
	// packages, for the archive (§7). The default for Python is pip freeze.
	EnvironmentCmd string
	// Concurrent lets several copies of the command run at once.
	Concurrent bool
	// Dir is the command's working directory; the default is the current one.
	Dir string
	// Timeout bounds each request; 0 means five minutes.
	Timeout time.Duration
	// MaxReplyBytes bounds each reply; 0 means 16 MiB.
	MaxReplyBytes int
}

const (
	// commandVersion is the format_version of a request.
	commandVersion = 1
	// maxTimeouts is the number of time-outs after which no more cases are tried.
	maxTimeouts = 3
)

// Command returns a model that is a program in any language. The command line
// is split at spaces, with quotes honoured, and run without a shell. Each case
// gets a new process, so nothing learned on one can reach another. In an
// evaluation, PYTHONHASHSEED is set to the low 32 bits of [Config.Seed].
//
// The program reads one JSON object a line, with the fields case_id, domain,
// dates, values, columns, interventions, targets and seed, and answers each with
// the line {"forecast": [one number for each target]} or {"error": "why not"}.
// The first line also has the case's network, population and platform.
func Command(commandLine string, opts CommandOptions) (forecast.SeriesForecaster, error) {
	args, err := subprocess.Split(commandLine)
	if err != nil {
		return nil, err
	}
	if opts.Timeout < 0 || opts.MaxReplyBytes < 0 {
		return nil, invalid.Errorf("the model command's time-out and reply limit must not be negative")
	}
	process := subprocess.Options{Args: args, Dir: opts.Dir, Timeout: cmp.Or(opts.Timeout, subprocess.DefaultTimeout), MaxReplyBytes: opts.MaxReplyBytes}
	var environmentArgs []string
	if opts.EnvironmentCmd != "" {
		if environmentArgs, err = subprocess.Split(opts.EnvironmentCmd); err != nil {
			return nil, fmt.Errorf("CommandOptions.EnvironmentCmd: %w", err)
		}
	}
	commandLine = strings.TrimSpace(commandLine)
	settings := []Setting{{Name: commandSetting, Value: commandLine}}
	if !opts.Cutoff.IsZero() {
		settings = append(settings, cutoffAsSetting(opts.Cutoff))
	}
	return &commandModel{process: process, environmentArgs: environmentArgs, concurrent: opts.Concurrent, identity: Identity{
		Name: cmp.Or(opts.Name, commandLine), Kind: KindCommand, Version: opts.Version, LLM: opts.LLM, Stochastic: opts.Stochastic,
		Settings: settings, Files: commandFiles(args, opts),
	}}, nil
}

type commandModel struct {
	identity        Identity
	process         subprocess.Options
	environmentArgs []string
	concurrent      bool
}

func (m *commandModel) Name() string       { return m.identity.Name }
func (m *commandModel) Identity() Identity { return m.identity }
func (m *commandModel) Concurrent() bool   { return m.concurrent }

func (m *commandModel) Fresh() forecast.SeriesForecaster { return &commandRun{model: m} }

// Predict is reached when a wrapper hides Fresh. It uses the case's process, or
// outside an evaluation a process for this query alone.
func (m *commandModel) Predict(ctx context.Context, query forecast.SeriesQuery) ([]float64, error) {
	run := &commandRun{model: m}
	if scope := scopeOf(ctx); scope != nil {
		shared, _ := scope.processes.LoadOrStore(m, run)
		return shared.(*commandRun).Predict(ctx, query)
	}
	values, err := run.Predict(ctx, query)
	return values, errors.Join(err, run.Close())
}

// A commandRun is the process of one case. It starts at the first query, and
// again if a wrapper retries after a failure.
type commandRun struct {
	model   *commandModel
	mu      sync.Mutex
	process *subprocess.Process
}

type commandRequest struct {
	FormatVersion int `json:"format_version"`
	queryJSON
	Seed int32 `json:"seed"`
	// These are in a process's first request only.
	Population string      `json:"population,omitempty"`
	Platform   string      `json:"platform,omitempty"`
	Network    networkJSON `json:"network,omitzero"`
}

type networkJSON struct {
	Nodes []string   `json:"nodes"`
	Edges []edgeJSON `json:"edges"`
}

type edgeJSON struct {
	Source string  `json:"source"`
	Target string  `json:"target"`
	Weight float64 `json:"weight"`
}

type commandReply struct {
	Forecast []float64 `json:"forecast"`
	Error    string    `json:"error"`
}

func (r *commandRun) Name() string { return r.model.Name() }

func (r *commandRun) Predict(ctx context.Context, query forecast.SeriesQuery) (values []float64, err error) {
	if err := checkCall(ctx, r.model); err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	defer func() {
		if err != nil {
			err = errors.Join(err, r.Close())
			r.process = nil
		}
	}()
	request := commandRequest{FormatVersion: commandVersion, queryJSON: newQueryJSON(query), Seed: portableSeed(query.Seed)}
	if r.process == nil {
		request.Population, request.Platform = query.Population, query.Platform
		request.Network.Nodes = append(request.Network.Nodes, query.Nodes...)
		request.Network.Edges = mapped(query.Edges, func(e forecast.Edge) edgeJSON { return edgeJSON(e) })
		opts := r.model.process
		if scope := scopeOf(ctx); scope != nil {
			opts.Env = append(os.Environ(), "PYTHONHASHSEED="+scope.hashSeed)
		}
		if r.process, err = subprocess.Start(opts); err != nil {
			return nil, stoppingError{err, 1}
		}
	}
	var reply commandReply
	asked := time.Now()
	if err := r.process.Call(ctx, request, &reply); err != nil {
		if time.Since(asked) >= r.model.process.Timeout {
			return nil, stoppingError{err, maxTimeouts}
		}
		return nil, err
	}
	if reply.Error != "" {
		return nil, r.process.Fail(fmt.Errorf("the model command reported %.300q", reply.Error))
	}
	if err := checkReply(reply.Forecast, len(query.Targets)); err != nil {
		return nil, r.process.Fail(err)
	}
	return reply.Forecast, nil
}

func (r *commandRun) Close() error {
	if r.process == nil {
		return nil
	}
	return r.process.Close()
}

// commandSetting names the setting that holds a command line.
const commandSetting = "command"

// commandFiles returns the declared files and those that the arguments name.
func commandFiles(args []string, opts CommandOptions) []string {
	files := without(slices.Concat(opts.Files, argumentFiles(args, opts.Dir)), []string{""})
	return distinct(mapped(files, filepath.Clean))
}

// argumentFiles returns for each argument the file of the model that it names, or "".
func argumentFiles(args []string, dir string) []string {
	files := make([]string, len(args))
	for i, arg := range args {
		_, path := cutFlag(arg)
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		if isFile(path) {
			files[i] = path
		}
	}
	givenFile := slices.ContainsFunc(files[1:], func(path string) bool { return path != "" })
	if files[0] != "" && isInterpreter(args[0], files[0], dir, givenFile) {
		files[0] = ""
	}
	return files
}

// cutFlag splits --name=value after the sign. Any other argument is all value.
func cutFlag(arg string) (flag, value string) {
	if name, value, found := strings.Cut(arg, "="); found && strings.HasPrefix(arg, "-") {
		return name + "=", value
	}
	return "", arg
}

// isInterpreter reports whether a program, as typed and as found at path, is
// the machine's and not the model's. That is one on the PATH, a link, or one at
// an absolute path outside dir, unless it is a script that is given no file to run.
func isInterpreter(program, path, dir string, givenFile bool) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() || filepath.Base(program) == program {
		return true
	}
	dir, err = filepath.Abs(dir)
	if !filepath.IsAbs(program) || err == nil && strings.HasPrefix(program, dir+string(filepath.Separator)) {
		return false
	}
	return givenFile || shebang(path) == ""
}

// fileStart returns a file's first bytes, or none if it cannot be read.
func fileStart(path string) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, 256))
	return start
}

// shebang returns what follows #! on a script's first line, and "" for any other file.
func shebang(path string) string {
	line, _, _ := strings.Cut(string(fileStart(path)), "\n")
	if rest, ok := strings.CutPrefix(line, "#!"); ok {
		return rest
	}
	return ""
}

// portableArgs spells the command line in one way, from whichever folder it was
// typed and wherever its interpreter lies. It also returns that interpreter's file, if it left one out.
func (m *commandModel) portableArgs(repo *gitrepo.Repo) (args []string, interpreter string) {
	args = slices.Clone(m.process.Args)
	files := argumentFiles(args, m.process.Dir)
	_, inside := repo.Rel(files[0])
	ownScript := inside && shebang(files[0]) != ""
	if plain := plainInterpreter(args[0]); plain != "" && !ownScript {
		interpreter = filepath.Clean(files[0])
		args[0], files[0] = plain, ""
	}
	for i, path := range files {
		if flag, _ := cutFlag(args[i]); path != "" {
			args[i] = flag + portableName(repo, path)
		}
	}
	return args, interpreter
}

// otherArguments are those that are no flag and name no file, such as the module after -m. m may be nil.
func (m *commandModel) otherArguments() (args []string) {
	if m == nil {
		return nil
	}
	for i, path := range argumentFiles(m.process.Args, m.process.Dir) {
		if _, value := cutFlag(m.process.Args[i]); i > 0 && path == "" && !strings.HasPrefix(value, "-") {
			args = append(args, value)
		}
	}
	return args
}

// withPlainInterpreter leaves out the interpreter's path, which a stored pin may hold.
func (m modelPin) withPlainInterpreter() modelPin {
	if args, err := subprocess.Split(m.setting(commandSetting)); err == nil && plainInterpreter(args[0]) != "" {
		args[0] = plainInterpreter(args[0])
		return m.withCommandLine(subprocess.Join(args))
	}
	return m
}

// withHashesForPaths puts each file's hash where the command line names the
// file, so that a replication may keep the model in another folder.
func (m modelPin) withHashesForPaths() modelPin {
	args, err := subprocess.Split(m.setting(commandSetting))
	if err != nil {
		return m
	}
	for i, arg := range args {
		flag, name := cutFlag(arg)
		if k := slices.IndexFunc(m.Files, func(f filePin) bool { return f.Name == name }); k >= 0 {
			args[i] = flag + m.Files[k].SHA256
		}
	}
	return m.withCommandLine(subprocess.Join(args))
}

// withCommandLine replaces the command line, also in a name that merely repeats it.
func (m modelPin) withCommandLine(line string) modelPin {
	m.Settings = slices.Clone(m.Settings)
	for i, setting := range m.Settings {
		if setting.Name != commandSetting {
			continue
		}
		m.Settings[i].Value = line
		if m.Name == setting.Value {
			m.Name = line
		}
	}
	return m
}
