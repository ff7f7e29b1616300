package pvu

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/holdout/holdout/internal/subprocess"
)

// Provenance says what a run was made with (§7). An archive has it in manifest.json.
type Provenance struct {
	// Commit is the one checked out. It is empty outside git.
	Commit string
	// Dirty is true when a tracked file other than the run log, or a file of the model, was not as committed.
	Dirty bool
	// Interpreter and HashSeed are the version and the PYTHONHASHSEED of a [Command].
	Interpreter, HashSeed string
	// Served counts the replies of an [LLM] by what answered.
	Served []Served
}

var (
	pythonName      = regexp.MustCompile(`^(py|(python|pypy)[\d.]*[tw]?)$`)
	interpreterName = regexp.MustCompile(`^(Rscript|R|julia|octave|node|deno|bun|ruby|perl|java|go|bash|sh|uv|poetry|pipenv|conda|pixi|env)$`)
)

func programName(program string) string {
	return strings.TrimSuffix(program[strings.LastIndexAny(program, `/\`)+1:], ".exe")
}

// plainInterpreter returns the name that a well-known interpreter has on any machine, or "".
func plainInterpreter(program string) string {
	name := programName(program)
	if pythonName.MatchString(name) {
		return "python"
	}
	return interpreterName.FindString(name)
}

// An environment is what a command ran in.
type environment struct {
	Interpreter string `json:"interpreter"`
	// PackagesFrom is the command whose output is the archive's environment.txt.
	PackagesFrom string `json:"packages_from"`
	HashSeed     string `json:"pythonhashseed"`
	packages     []byte
}

// listPackages prints what pip freeze does, for an environment that has no pip.
const listPackages = `import importlib.metadata as m; print("\n".join(sorted({f"{d.name}=={d.version}" for d in m.distributions()})))`

// environment asks the command's interpreter for its version and packages. Only
// the failure of a command that the user named is an error.
func (m *commandModel) environment(ctx context.Context) (*environment, error) {
	output := func(args ...[]string) ([]byte, error) {
		return subprocess.Output(ctx, subprocess.Options{Args: slices.Concat(args...), Dir: m.process.Dir})
	}
	env := new(environment)
	interpreter, isPython := m.interpreter()
	if len(interpreter) > 0 {
		version, _ := output(interpreter, []string{"--version"}) // not every one has this flag
		env.Interpreter, _, _ = strings.Cut(strings.TrimSpace(string(version)), "\n")
	}
	var err error
	if args := m.environmentArgs; len(args) > 0 {
		if env.packages, err = output(args); err != nil {
			return nil, fmt.Errorf("the command that lists the model's environment failed: %w", err)
		}
		env.PackagesFrom = subprocess.Join(slices.Concat([]string{programName(args[0])}, args[1:]))
	} else if isPython {
		if env.packages, err = output(interpreter, []string{"-m", "pip", "freeze"}); err == nil {
			env.PackagesFrom = "pip freeze"
		} else if env.packages, err = output(interpreter, []string{"-c", listPackages}); err == nil {
			env.PackagesFrom = "importlib.metadata"
		}
	}
	return env, ctx.Err()
}

// interpreter returns the words that start the command's interpreter, such as
// "uv run python". It returns none for an unknown program, which may be the model itself.
func (m *commandModel) interpreter() (args []string, isPython bool) {
	args = m.process.Args
	if plainInterpreter(args[0]) == "" {
		script := args[0]
		if !filepath.IsAbs(script) {
			script = filepath.Join(m.process.Dir, script)
		}
		args = strings.Fields(shebang(script))
	}
	if len(args) == 0 || plainInterpreter(args[0]) == "" {
		return nil, false
	}
	if i := slices.IndexFunc(args, func(arg string) bool { return plainInterpreter(arg) == "python" }); i >= 0 {
		return args[:i+1], true
	}
	if len(args) > 1 && plainInterpreter(args[0]) == "env" && plainInterpreter(args[1]) != "" {
		return args[:2], false
	}
	return args[:1], false
}

// hashSeed is the PYTHONHASHSEED of a run's commands. It follows from the run's
// seed, so that the caller's environment cannot change a forecast.
func (p *plan) hashSeed() string {
	return strconv.FormatUint(uint64(uint32(p.cfg.Seed)), 10)
}

// recordEnvironment adds a command's environment to the manifest.
func (r *runner) recordEnvironment(ctx context.Context) (err error) {
	command, ok := findLayer[*commandModel](r.model)
	if !ok || r.archived != nil {
		return nil
	}
	if r.manifest.Environment, err = command.environment(ctx); err == nil {
		r.manifest.Environment.HashSeed = r.plan.hashSeed()
	}
	return err
}
