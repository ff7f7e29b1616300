// Package pvuflags holds the flags that pvu-run and pvu-register share, so that
// a run can name its cases, settings and model exactly as its registration did.
package pvuflags

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdout/holdout/baselines"
	"github.com/holdout/holdout/casefmt"
	"github.com/holdout/holdout/examples/internal/cli"
	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/textfile"
	"github.com/holdout/holdout/pvu"
)

// ReadCases reads the cases in dir. Without one it returns the built-in
// samples, and says so.
func ReadCases(ctx context.Context, env *cli.Env, dir string, opts casefmt.Options) ([]forecast.Case, []forecast.Warning, error) {
	if dir == "" {
		fmt.Fprintln(env.Stderr, "No --cases given, so the built-in synthetic samples are used.")
		cases, err := pvu.SyntheticCases(pvu.SyntheticOptions{})
		return cases, nil, err
	}
	return casefmt.ReadCases(ctx, dir, opts)
}

// Settings are the flags that make a [pvu.Config].
type Settings struct {
	flags     *cli.Flags
	file      string
	given     pvu.Config
	baselines *[]string
}

// DefineCases adds --cases.
func DefineCases(flags *cli.Flags) *Settings {
	s := &Settings{flags: flags}
	flags.StringVar(&s.given.CasesDir, "cases", "", "the `dir` of case folders")
	return s
}

// DefineConfig adds --config and the flags that win over that file.
func (s *Settings) DefineConfig() {
	flags := s.flags
	flags.StringVar(&s.file, "config", "", "read settings from this pvu.yaml `file`; flags win over it")
	flags.Uint64Var(&s.given.Seed, "seed", pvu.DefaultConfig().Seed, "the seed `n` of all randomness")
	flags.IntVar(&s.given.WalkForward, "walk-forward", 0, "forecast each test point from `h` steps before it, instead of all from one origin")
	flags.BoolVar(&s.given.ConsistencyCheck, "consistency-check", false, "run the model with five seeds, and flag it if its MAE varies by over 15%")
	flags.StringVar(&s.given.IndependenceStatement, "independence", "", "`text` that says why the units are independent although their test windows overlap")
	s.baselines = flags.Strings("baseline", "add the baseline of this `name`, which Silver must beat too: "+baselineNames)
	flags.IntVar(&s.given.Workers, "workers", 0, "use `n` cores instead of all; it changes no result")
}

// Config returns the --config file, or else base, with the flags applied. The
// registered baselines are added unless --baseline names others.
func (s *Settings) Config(base pvu.Config, registered ...string) (pvu.Config, error) {
	cfg := base
	if s.file != "" {
		text, err := textfile.Read(s.file, maxTextBytes, s.flags.Encoding())
		if err != nil {
			return cfg, fmt.Errorf("%s: %w", s.file, err)
		}
		if cfg, err = pvu.DecodeConfig(text, s.file); err != nil {
			return cfg, err
		}
	}
	if s.given.WalkForward < 0 || s.given.Workers < 0 {
		return cfg, cli.Usagef("--walk-forward and --workers cannot be negative")
	}
	if s.flags.Given("cases") && s.given.CasesDir == "" {
		return cfg, cli.Usagef("--cases is empty: name the folder that holds the case folders")
	}
	override(s.flags, "cases", &cfg.CasesDir, s.given.CasesDir)
	override(s.flags, "seed", &cfg.Seed, s.given.Seed)
	override(s.flags, "walk-forward", &cfg.WalkForward, s.given.WalkForward)
	override(s.flags, "consistency-check", &cfg.ConsistencyCheck, s.given.ConsistencyCheck)
	override(s.flags, "independence", &cfg.IndependenceStatement, s.given.IndependenceStatement)
	cfg.Workers = s.given.Workers
	override(s.flags, "baseline", &registered, *s.baselines)
	for _, name := range registered {
		extra := baselineNamed(name)
		if extra == nil {
			return cfg, cli.Usagef("the baseline %q cannot be added: "+
				"naive, moving_average (of 4), ar1 and random_regime always run, and the others are %s", name, baselineNames)
		}
		cfg.ExtraBaselines = append(cfg.ExtraBaselines, extra)
	}
	return cfg, nil
}

const baselineNames = "drift, historical_mean, damped_trend, moving_average_N or seasonal_naive_N"

type baseline = forecast.Baseline[forecast.SeriesQuery, []float64]

func baselineNamed(name string) baseline {
	all := []baseline{baselines.Drift(), baselines.HistoricalMean(), baselines.DampedTrend()}
	if n, err := strconv.Atoi(name[strings.LastIndex(name, "_")+1:]); err == nil && n > 0 {
		all = append(all, baselines.MovingAverage(n), baselines.SeasonalNaive(n))
	}
	if i := slices.IndexFunc(all, func(b baseline) bool { return b.Name() == name }); i >= 0 {
		return all[i]
	}
	return nil
}

func override[T any](flags *cli.Flags, name string, setting *T, value T) {
	if flags.Given(name) {
		*setting = value
	}
}

const maxTextBytes = 1 << 20

// Model holds the flags that choose and describe a model.
type Model struct {
	flags                      *cli.Flags
	useLLM                     bool
	commandLine, table, prompt string
	files                      *[]string
	command                    pvu.CommandOptions
	llm                        pvu.LLMOptions
}

// DefineModel adds the flags that choose a model.
func DefineModel(flags *cli.Flags) *Model {
	m := &Model{flags: flags}
	flags.StringVar(&m.commandLine, "model-cmd", "", "test a `command` that answers JSON Lines on standard input and output")
	flags.StringVar(&m.table, "forecasts", "", "test the forecasts in this `csv` of case_id,date,forecast. "+
		"Scoring them OPENS THE TEST PARTS for good, unless you rehearse")
	flags.BoolVar(&m.useLLM, "llm", false, "test a language model, with OPENROUTER_API_KEY, OPENAI_API_KEY or --llm-url")
	flags.Bool("offline", false, "test the built-in damped-trend model, as is done when no model is named")
	return m
}

// DefineIdentity adds the flags that describe the model, and that a registration pins.
func (m *Model) DefineIdentity() {
	flags := m.flags
	flags.StringVar(&m.command.Name, "model-name", "", "the `name` of the command or of the forecasts in reports")
	flags.StringVar(&m.command.Version, "model-version", "", "the `version` that you declare for the command")
	m.files = flags.Strings("model-file", "a `file` of the command's code or weights to hash, besides those that its arguments and its code name")
	flags.BoolVar(&m.command.LLM, "model-uses-llm", false, "declare that the command shows its queries to a language model; a level then needs --llm-cutoff")
	flags.StringVar(&m.llm.Model, "llm-model", "", "the server's `name` for the language model; --llm needs it")
	flags.StringVar(&m.llm.URL, "llm-url", "", "the base `url` of an OpenAI-compatible server; its key, if any, is HOLDOUT_LLM_KEY")
	flags.StringVar(&m.prompt, "llm-prompt", "", "a `file` whose text replaces the description of the task")
	flags.Func("llm-cutoff", "the last `date` of the language model's training data. Without it --llm is blind; "+
		"with it the model sees names and dates, and a level needs test parts that start later", m.setCutoff)
	flags.Float64Var(&m.llm.Temperature, "llm-temperature", 0, "the temperature `t`, which is sent even when it is 0")
	flags.IntVar(&m.llm.MaxTokens, "llm-max-tokens", 0, "allow a reply `n` tokens (default 8192)")
	flags.BoolVar(&m.llm.OmitTemperature, "llm-omit-temperature", false, "send no temperature, for a server that refuses one")
	flags.BoolVar(&m.llm.OmitSeed, "llm-omit-seed", false, "send no seed, for a server that refuses one")
	flags.BoolVar(&m.llm.OmitMaxTokens, "llm-omit-max-tokens", false, "send no limit on tokens, for a server that refuses one")
}

func (m *Model) setCutoff(text string) error {
	day, err := time.Parse(time.DateOnly, text)
	if err != nil {
		return errors.New("write the day as 2024-06-30")
	}
	m.llm.Cutoff, m.command.Cutoff = day, day
	return nil
}

// DefineRunning adds the flags that matter only when the model is run.
func (m *Model) DefineRunning() {
	flags := m.flags
	flags.StringVar(&m.command.EnvironmentCmd, "environment-cmd", "", "a `command` that prints the model's package versions for "+
		"the archive (default for Python: pip freeze)")
	flags.BoolVar(&m.command.Concurrent, "model-concurrent", false, "run the command on several cases at once")
	flags.IntVar(&m.llm.Concurrency, "llm-concurrency", 0, "keep at most `n` requests in flight (default 4)")
	flags.DurationVar(&m.command.Timeout, "timeout", 0, "the longest `time` that the command or LLM may take over one request, such as 30s (default 5m)")
	flags.IntVar(&m.command.MaxReplyBytes, "max-reply-bytes", 0, "refuse a reply of the command or LLM that is over `n` bytes (default 16777216)")
}

var choices = []string{"offline", "llm", "model-cmd", "forecasts"}

// Named reports whether the command line chose a model.
func (m *Model) Named() bool { return m.flags.Given(choices...) }

// AnnounceDefault says which model is tested when the command line names none.
func (m *Model) AnnounceDefault(env *cli.Env) {
	if !m.Named() {
		fmt.Fprintln(env.Stderr, "No model given, so the built-in damped-trend model is used, as with --offline.")
	}
}

// Check returns a usage error for flags that do not fit together. A flag of
// another model is never passed over, as the wrong model would then be tested.
func (m *Model) Check() error {
	if err := m.flags.Exclusive(choices...); err != nil {
		return err
	}
	if err := m.flags.Exclusive("llm-max-tokens", "llm-omit-max-tokens"); err != nil {
		return err
	}
	var given []*flag.Flag
	m.flags.Visit(func(f *flag.Flag) { given = append(given, f) })
	for _, f := range given {
		ofCommand := strings.HasPrefix(f.Name, "model-") || f.Name == "environment-cmd"
		namesTable := f.Name == "model-name" && m.table != ""
		switch {
		case (f.Name == "model-cmd" || f.Name == "forecasts") && strings.TrimSpace(f.Value.String()) == "":
			return cli.Usagef("--%s is empty", f.Name)
		case f.Name == "llm-cutoff" && m.command.LLM:
		case strings.HasPrefix(f.Name, "llm-") && !m.useLLM:
			return cli.Usagef("--%s needs --llm", f.Name)
		case (f.Name == "timeout" || f.Name == "max-reply-bytes") && m.commandLine == "" && !m.useLLM:
			return cli.Usagef("--%s needs --model-cmd or --llm", f.Name)
		case ofCommand && m.commandLine == "" && !namesTable:
			return cli.Usagef("--%s needs --model-cmd", f.Name)
		}
	}
	if m.useLLM && m.llm.Model == "" {
		return cli.Usagef("--llm needs --llm-model, the server's name for the model: no model is chosen for you")
	}
	return nil
}

// Build returns the model, and the warnings of reading its file. An LLM keeps
// its replies in replyDir.
func (m *Model) Build(input casefmt.Options, replyDir string) (forecast.SeriesForecaster, []forecast.Warning, error) {
	switch {
	case m.table != "":
		rows, warnings, err := casefmt.ReadForecastTable(m.table, input)
		return pvu.Table(cmp.Or(m.command.Name, "forecast table"), rows), warnings, err
	case m.commandLine != "":
		m.command.Files = *m.files
		model, err := pvu.Command(m.commandLine, m.command)
		return model, nil, err
	case m.useLLM:
		model, err := m.buildLLM(replyDir)
		return model, nil, err
	}
	return baselines.DampedTrend(), nil, nil
}

func (m *Model) buildLLM(replyDir string) (forecast.SeriesForecaster, error) {
	opts := m.llm
	opts.ReplyDir, opts.Timeout, opts.MaxReplyBytes = replyDir, m.command.Timeout, m.command.MaxReplyBytes
	if m.prompt != "" {
		text, err := textfile.Read(m.prompt, maxTextBytes, m.flags.Encoding())
		if err != nil {
			return nil, fmt.Errorf("--llm-prompt %s: %w", m.prompt, err)
		}
		opts.Prompt = string(text)
	}
	return pvu.LLM(opts)
}
