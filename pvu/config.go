package pvu

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/holdout/holdout/forecast"
	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/textfile"
)

// Config holds the settings of an evaluation. Start from [DefaultConfig] or
// [ReadConfig]. The JSON names are the keys of pvu.yaml.
type Config struct {
	// CasesDir and OutputDir are for programs that read pvu.yaml. Evaluation ignores them.
	CasesDir  string `json:"cases_dir,omitempty"`
	OutputDir string `json:"output_dir,omitempty"`

	Seed uint64 `json:"seed"`
	// TrainRatio is the share of each series, rounded down, that precedes the test part.
	TrainRatio float64 `json:"train_ratio"`
	// ValRatio is the share of the training part, at its end, that a rehearsal
	// is scored on. 0 means 0.3.
	ValRatio float64 `json:"val_ratio"`
	// Rehearsal scores the validation share and leaves the test part unread.
	Rehearsal bool `json:"rehearsal"`
	// WalkForward is the horizon h with which point i is forecast from the
	// points up to i−h. 0 means one forecast of the whole test part.
	WalkForward int `json:"walk_forward"`
	// ConsistencyCheck runs the model with five seeds (§6). A model that
	// declares itself stochastic or an LLM is checked in any case.
	ConsistencyCheck bool `json:"consistency_check"`
	// IndependenceStatement says why the units are independent although their
	// test windows overlap (§2.2).
	IndependenceStatement string `json:"independence_statement,omitempty"`

	TurningPoints forecast.TurningPointOptions `json:"turning_points"`
	Statistics    StatisticsConfig             `json:"statistics"`

	// ExtraBaselines join B1 to B4 in the Holm family, and must be beaten for Silver and Gold.
	ExtraBaselines []forecast.SeriesForecaster `json:"-"`
	// Workers is the number of goroutines; 0 means all cores. It never changes a result.
	Workers  int               `json:"-"`
	Progress forecast.Progress `json:"-"`
}

// StatisticsConfig holds the settings of the tests.
type StatisticsConfig struct {
	Alpha float64 `json:"alpha"`
	// DMHorizon is the h of the Diebold–Mariano tests with a single origin.
	// Walk-forward tests use the walk's own horizon.
	DMHorizon int `json:"dm_horizon"`
	// WinShare is the share of units that must win for a baseline to be
	// beaten. 0 asks for one unit.
	WinShare float64 `json:"win_share"`
	// BootstrapDraws is the number of draws behind the interval of the overall
	// ΔMAE, which decides nothing. 0 leaves the interval out.
	BootstrapDraws int `json:"bootstrap_draws"`
}

const (
	defaultValRatio   = 0.3
	maxBootstrapDraws = 10_000_000
	// maxSteps bounds the settings counted in steps, so that sums of them cannot overflow.
	maxSteps = 1_000_000
)

// DefaultConfig returns the protocol's settings: a 70/30 split, a single
// origin, α = 0.05 and seed 42.
func DefaultConfig() Config {
	return Config{
		Seed:          42,
		TrainRatio:    0.7,
		TurningPoints: forecast.DefaultTurningPointOptions(),
		Statistics:    StatisticsConfig{Alpha: 0.05, DMHorizon: 1, BootstrapDraws: 2000},
	}
}

// Validate reports every setting that is out of range, by its key in pvu.yaml.
func (c Config) Validate() error {
	if c.TrainRatio == 0 && c.Statistics == (StatisticsConfig{}) {
		return invalid.Errorf("the configuration is empty: start from pvu.DefaultConfig()")
	}
	var problems []error
	for _, r := range c.ranges() {
		if !r.holds {
			problems = append(problems, r.problem())
		}
	}
	taken := []string{"", "model", Naive, MovingAverage, AR1, RandomRegime}
	for i, baseline := range c.ExtraBaselines {
		switch {
		case baseline == nil:
			problems = append(problems, invalid.Errorf("extra baseline %d is nil: remove it", i+1))
		case slices.Contains(taken, baseline.Name()):
			problems = append(problems, invalid.Errorf("an extra baseline cannot be named %q, which is empty or taken: give it a name of its own", baseline.Name()))
		default:
			taken = append(taken, baseline.Name())
		}
	}
	return errors.Join(problems...)
}

// A settingRange is what one numeric setting must satisfy.
type settingRange struct {
	key   string
	value float64
	holds bool
	want  string
}

func (r settingRange) problem() error {
	return invalid.Errorf("%s is %v: it must be %s", r.key, r.value, r.want)
}

func (c Config) ranges() []settingRange {
	tp, st := c.TurningPoints, c.Statistics
	steps := func(key string, value, least int, want string) settingRange {
		return settingRange{key, float64(value), value >= least && value <= maxSteps, want + ", and at most a million"}
	}
	return []settingRange{
		{"train_ratio", c.TrainRatio, c.TrainRatio > 0 && c.TrainRatio < 1, "above 0 and below 1, such as 0.7"},
		{"val_ratio", c.ValRatio, c.ValRatio >= 0 && c.ValRatio < 1, "at least 0 and below 1, such as 0.3"},
		steps("walk_forward", c.WalkForward, 0, "a horizon in steps, or 0 for a single origin"),
		steps("turning_points.order", tp.Order, 1, "at least 1"),
		{"turning_points.min_prominence", tp.MinProminence, tp.MinProminence >= 0 && tp.MinProminence <= 1, "between 0 and 1"},
		steps("turning_points.tolerance", tp.Tolerance, 0, "at least 0"),
		{"statistics.alpha", st.Alpha, st.Alpha > 0 && st.Alpha < 1, "above 0 and below 1, such as 0.05"},
		steps("statistics.dm_horizon", st.DMHorizon, 1, "at least 1"),
		{"statistics.win_share", st.WinShare, st.WinShare >= 0 && st.WinShare <= 1, "between 0 and 1"},
		{"statistics.bootstrap_draws", float64(st.BootstrapDraws), st.BootstrapDraws == 0 || st.BootstrapDraws >= 100 && st.BootstrapDraws <= maxBootstrapDraws, "between 100 and ten million, or 0 for no interval"},
	}
}

// horizon is the h of the run's Diebold–Mariano tests.
func (c Config) horizon() int {
	if c.WalkForward > 0 {
		return c.WalkForward
	}
	return c.Statistics.DMHorizon
}

// settings returns c without what cannot change a result or cannot be stored.
func (c Config) settings() Config {
	c.CasesDir, c.OutputDir, c.ExtraBaselines, c.Workers, c.Progress = "", "", nil, 0, nil
	return c
}

func (c Config) extraBaselineNames() (names []string) {
	for _, baseline := range c.ExtraBaselines {
		names = append(names, baseline.Name())
	}
	return names
}

const (
	configVersion  = 1
	maxConfigBytes = 1 << 20
	// maxConfigProblems is the number of problems reported together.
	maxConfigProblems = 20
	// ignoredConfigKey is a block that the protocol's own runner accepts and ignores too.
	ignoredConfigKey = "pvu_levels"
)

// ReadConfig reads a pvu.yaml. A key that is left out keeps its default, and an
// unknown key is an error.
func ReadConfig(path string) (Config, error) {
	text, err := textfile.Read(path, maxConfigBytes)
	if err != nil {
		return Config{}, invalid.Errorf("%s: %w", path, err)
	}
	return decodeConfig(text, path)
}

// WriteConfig writes every setting as a pvu.yaml that [ReadConfig] reads back.
func WriteConfig(w io.Writer, cfg Config) error {
	if err := cfg.Validate(); err != nil {
		return err
	}
	var text bytes.Buffer
	fmt.Fprintf(&text, "format_version: %d\n", configVersion)
	lastBlock := ""
	for _, key := range cfg.keys() {
		value := key.value.String()
		if value == `""` {
			continue
		}
		block, name, nested := strings.Cut(key.path, ".")
		if !nested {
			fmt.Fprintf(&text, "%s: %s\n", key.path, value)
			continue
		}
		if block != lastBlock {
			fmt.Fprintf(&text, "%s:\n", block)
		}
		fmt.Fprintf(&text, "  %s: %s\n", name, value)
		lastBlock = block
	}
	_, err := w.Write(text.Bytes())
	return err
}

// decodeConfig reads the text of the pvu.yaml called name.
func decodeConfig(text []byte, name string) (Config, error) {
	root, err := parseYAML(text)
	if err != nil {
		return Config{}, invalid.Errorf("%s: %v", name, err)
	}
	cfg := DefaultConfig()
	d := configDecoder{file: name, keys: cfg.keys(), lines: map[string]int{}}
	if err := d.checkVersion(root); err != nil {
		return Config{}, err
	}
	d.block(root, "")
	for _, r := range cfg.ranges() {
		if !r.holds {
			d.problem(d.lines[r.key], "%v", r.problem())
		}
	}
	if len(d.problems) > 0 {
		return Config{}, errors.Join(d.problems...)
	}
	return cfg, nil
}

// parseYAML returns the root of the one document in text. Nodes keep each value
// as it was typed, and aliases are not expanded.
func parseYAML(text []byte) (*yaml.Node, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New("the file is empty: write some settings in it, or do without it")
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	root := &yaml.Node{Kind: yaml.MappingNode}
	for found := false; ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case err == io.EOF:
			return root, nil
		case err != nil:
			return nil, fmt.Errorf("not valid YAML (%v): %s", err, syntaxRemedy(text))
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case found:
			return nil, fmt.Errorf("line %d starts a second YAML document: keep one", document.Line)
		default:
			root, found = document.Content[0], true
		}
	}
}

func syntaxRemedy(text []byte) string {
	if before, _, found := bytes.Cut(text, []byte("\u00a0")); found {
		return fmt.Sprintf("line %d has a no-break space, as text copied from a web page does: type a plain space", 1+bytes.Count(before, []byte("\n")))
	}
	return `write each setting as "key: value", and indent with spaces, not tabs`
}

func isNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }

type configDecoder struct {
	file string
	keys []configKey
	// lines says where each key was met.
	lines    map[string]int
	problems []error
}

func (d *configDecoder) problem(line int, format string, args ...any) {
	if len(d.problems) < maxConfigProblems {
		d.problems = append(d.problems, invalid.Errorf("%s:%d: %s", d.file, line, fmt.Sprintf(format, args...)))
	}
}

// checkVersion comes first, since a newer file's keys would all be unknown.
func (d *configDecoder) checkVersion(root *yaml.Node) error {
	for i := 0; root.Kind == yaml.MappingNode && i < len(root.Content); i += 2 {
		if root.Content[i].Value != "format_version" {
			continue
		}
		node := root.Content[i+1]
		if version, err := strconv.Atoi(node.Value); err != nil || version < 1 {
			d.problem(node.Line, "format_version is %.40q: it must be %d", node.Value, configVersion)
		} else if version > configVersion {
			d.problem(node.Line, "the file has format version %d, and this release reads up to version %d: upgrade holdout", version, configVersion)
		}
	}
	return errors.Join(d.problems...)
}

// block reads a mapping whose keys' paths start with prefix.
func (d *configDecoder) block(node *yaml.Node, prefix string) {
	if isNull(node) {
		return
	}
	if node.Kind != yaml.MappingNode {
		d.problem(node.Line, "expected \"key: value\" lines here, with keys among %s", d.namesIn(prefix))
		return
	}
	for i := 0; i < len(node.Content); i += 2 {
		key, value := node.Content[i], node.Content[i+1]
		if value.Alias != nil {
			value = value.Alias
		}
		path := prefix + key.Value
		if first, repeated := d.lines[path]; repeated {
			d.problem(key.Line, "%.60q was already set on line %d: keep one", path, first)
			continue
		}
		d.lines[path] = key.Line
		d.entry(path, prefix, value)
	}
}

func (d *configDecoder) entry(path, prefix string, value *yaml.Node) {
	line := d.lines[path]
	k := slices.IndexFunc(d.keys, func(key configKey) bool { return key.path == path })
	switch {
	case path == "format_version" || path == ignoredConfigKey:
	case d.namesIn(path+".") != "":
		d.block(value, path+".")
	case k < 0:
		d.problem(line, "unknown key %.60q: %s", path, d.hint(strings.TrimPrefix(path, prefix), prefix))
	case value.Kind != yaml.ScalarNode:
		d.problem(line, "%s is a list or a block: it must be a single value", path)
	case isNull(value) && d.keys[k].optional:
	case isNull(value):
		d.problem(line, "%s has no value: give one, or remove the line for the default", path)
	default:
		if err := d.keys[k].value.Set(value.Value); err != nil {
			d.problem(line, "%s is %.60q: it must be %v", path, value.Value, err)
		}
	}
}

// hint recognises a known key at the wrong depth.
func (d *configDecoder) hint(name, prefix string) string {
	for _, key := range d.keys {
		if block, last, nested := strings.Cut(key.path, "."); nested && last == name {
			return "indent it under " + block
		} else if !nested && key.path == name {
			return "it belongs at the top level, not indented"
		}
	}
	return "the keys here are " + d.namesIn(prefix)
}

func (d *configDecoder) namesIn(prefix string) string {
	var names []string
	for _, key := range d.keys {
		if rest, inside := strings.CutPrefix(key.path, prefix); inside {
			name, _, _ := strings.Cut(rest, ".")
			names = append(names, name)
		}
	}
	return strings.Join(slices.Compact(names), ", ")
}

// A configKey ties a key of pvu.yaml to its field.
type configKey struct {
	path  string
	value configValue
	// optional keys may be null, which leaves the default.
	optional bool
}

// A configValue converts between a field and YAML. Set's error says what the text must be.
type configValue interface {
	Set(text string) error
	String() string
}

// keys lists the keys in the order in which they are written.
func (c *Config) keys() []configKey {
	tp, st := &c.TurningPoints, &c.Statistics
	return []configKey{
		{"cases_dir", (*textValue)(&c.CasesDir), true},
		{"output_dir", (*textValue)(&c.OutputDir), true},
		{"seed", (*seedValue)(&c.Seed), false},
		{"train_ratio", (*numberValue)(&c.TrainRatio), false},
		{"val_ratio", (*numberValue)(&c.ValRatio), true},
		{"rehearsal", (*switchValue)(&c.Rehearsal), false},
		{"walk_forward", (*countValue)(&c.WalkForward), false},
		{"consistency_check", (*switchValue)(&c.ConsistencyCheck), false},
		{"independence_statement", (*textValue)(&c.IndependenceStatement), true},
		{"turning_points.order", (*countValue)(&tp.Order), false},
		{"turning_points.min_prominence", (*numberValue)(&tp.MinProminence), false},
		{"turning_points.tolerance", (*countValue)(&tp.Tolerance), false},
		{"statistics.alpha", (*numberValue)(&st.Alpha), false},
		{"statistics.dm_horizon", (*countValue)(&st.DMHorizon), false},
		{"statistics.win_share", (*numberValue)(&st.WinShare), true},
		{"statistics.bootstrap_draws", (*countValue)(&st.BootstrapDraws), false},
	}
}

type (
	textValue   string
	seedValue   uint64
	countValue  int
	numberValue float64
	switchValue bool
)

// Go's escapes are all escapes of a double-quoted YAML string too.
func (v *textValue) String() string   { return strconv.Quote(strings.ToValidUTF8(string(*v), "\uFFFD")) }
func (v *seedValue) String() string   { return strconv.FormatUint(uint64(*v), 10) }
func (v *countValue) String() string  { return strconv.Itoa(int(*v)) }
func (v *numberValue) String() string { return strconv.FormatFloat(float64(*v), 'f', -1, 64) }
func (v *switchValue) String() string { return strconv.FormatBool(bool(*v)) }

func (v *textValue) Set(text string) error {
	*v = textValue(text)
	return nil
}

func (v *seedValue) Set(text string) error {
	n, err := parseWhole(text, 64)
	if err == nil {
		*v = seedValue(n)
	}
	return err
}

func (v *countValue) Set(text string) error {
	n, err := parseWhole(text, 31)
	if err == nil {
		*v = countValue(n)
	}
	return err
}

// parseWhole refuses a leading zero, which some YAML readers take for octal.
func parseWhole(text string, bits int) (uint64, error) {
	digits := strings.TrimPrefix(strings.TrimSpace(text), "+")
	n, err := strconv.ParseUint(digits, 10, bits)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return 0, errors.New("a smaller number")
	case err != nil || len(digits) > 1 && digits[0] == '0':
		return 0, errors.New("a whole number of 0 or more, with no point and no leading zero")
	}
	return n, nil
}

func (v *numberValue) Set(text string) error {
	x, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil {
		return errors.New("a plain number with a decimal point, such as 0.05")
	}
	*v = numberValue(x)
	return nil
}

func (v *switchValue) Set(text string) error {
	switch foldName(text) {
	case "true", "yes", "on":
		*v = true
	case "false", "no", "off":
		*v = false
	default:
		return errors.New("true or false")
	}
	return nil
}
