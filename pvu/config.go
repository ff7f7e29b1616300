package pvu

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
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
	// Scorers are your own losses, reported as [Result.Scores]. They decide
	// nothing and are not registered. They get the clipped forecasts, one call at a time.
	Scorers []forecast.Scorer[float64, float64] `json:"-"`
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
	for _, key := range new(configFile).keys(&c) {
		problems = append(problems, key.checkRange())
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
	for i, scorer := range c.Scorers {
		sameName := func(other forecast.Scorer[float64, float64]) bool {
			return other != nil && other.Name() == scorer.Name()
		}
		if scorer == nil || scorer.Name() == "" || slices.ContainsFunc(c.Scorers[:i], sameName) {
			problems = append(problems, invalid.Errorf("Config.Scorers[%d] is nil, or its name is empty or taken: give each scorer a name of its own", i))
		}
	}
	return errors.Join(problems...)
}

// horizon is the h of the run's Diebold–Mariano tests.
func (c Config) horizon() int {
	if c.WalkForward > 0 {
		return c.WalkForward
	}
	return c.Statistics.DMHorizon
}

// heldOut names the points that a run is scored on.
func (c Config) heldOut() string {
	if c.Rehearsal {
		return "validation part"
	}
	return "test part"
}

// settings returns c without what cannot change a result or cannot be stored.
func (c Config) settings() Config {
	c.CasesDir, c.OutputDir = "", ""
	c.ExtraBaselines, c.Scorers = nil, nil
	c.Workers, c.Progress = 0, nil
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
	// maxConfigKeys bounds a block, since the decoder compares every pair of its keys.
	maxConfigKeys = 100
	// maxConfigProblems is the number of problems reported together.
	maxConfigProblems = 20
)

// ReadConfig reads a pvu.yaml. A key that is left out keeps its default, and an
// unknown key is an error. The encoding is as in casefmt.Options: "" is UTF-8.
func ReadConfig(path, encoding string) (Config, error) {
	text, err := textfile.Read(path, maxConfigBytes, encoding)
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
	text := fmt.Sprintf("format_version: %d\n", configVersion)
	for _, key := range new(configFile).keys(&cfg) {
		if block, _, nested := strings.Cut(key.path, "."); nested && !strings.Contains(text, "\n"+block+":\n") {
			text += block + ":\n"
		}
		if _, name, nested := strings.Cut(key.path, "."); nested {
			text += "  " + name + ": " + key.format() + "\n"
		} else if key.format() != `""` {
			text += key.path + ": " + key.format() + "\n"
		}
	}
	_, err := io.WriteString(w, text)
	return err
}

// A configFile has the known fields of pvu.yaml. They are nodes, which keep the
// line and the text as typed: the decoder would read 010 as 8, and 1.5 as 1.
type configFile struct {
	Version     yaml.Node `yaml:"format_version"`
	Levels      yaml.Node `yaml:"pvu_levels"` // ignored, as by the protocol's own runner
	CasesDir    yaml.Node `yaml:"cases_dir"`
	OutputDir   yaml.Node `yaml:"output_dir"`
	Seed        yaml.Node `yaml:"seed"`
	TrainRatio  yaml.Node `yaml:"train_ratio"`
	ValRatio    yaml.Node `yaml:"val_ratio"`
	Rehearsal   yaml.Node `yaml:"rehearsal"`
	WalkForward yaml.Node `yaml:"walk_forward"`
	Consistency yaml.Node `yaml:"consistency_check"`
	Statement   yaml.Node `yaml:"independence_statement"`

	// A nested setting is written in its block, or with a dotted key.
	TurningPoints yaml.Node `yaml:"turning_points"`
	Order         yaml.Node `yaml:"turning_points.order"`
	Prominence    yaml.Node `yaml:"turning_points.min_prominence"`
	Tolerance     yaml.Node `yaml:"turning_points.tolerance"`
	Statistics    yaml.Node `yaml:"statistics"`
	Alpha         yaml.Node `yaml:"statistics.alpha"`
	Horizon       yaml.Node `yaml:"statistics.dm_horizon"`
	WinShare      yaml.Node `yaml:"statistics.win_share"`
	Draws         yaml.Node `yaml:"statistics.bootstrap_draws"`
}

// A configKey ties a key of pvu.yaml to its field of a Config.
type configKey struct {
	path string
	node *yaml.Node
	// field is a *string, *bool, *float64, *int or *uint64.
	field any
	// inRange is of the value when the key was listed. want describes the range.
	inRange bool
	want    string
}

// nullableKeys may be null, which leaves the default.
var nullableKeys = []string{"cases_dir", "output_dir", "val_ratio", "independence_statement", "statistics.win_share"}

// keys lists the keys in the order in which they are written.
func (f *configFile) keys(c *Config) []configKey {
	tp, st := &c.TurningPoints, &c.Statistics
	steps := func(path string, node *yaml.Node, field *int, least int, want string) configKey {
		return configKey{path, node, field, *field >= least && *field <= maxSteps, want + ", and at most a million"}
	}
	draws := st.BootstrapDraws
	return []configKey{
		{"cases_dir", &f.CasesDir, &c.CasesDir, true, ""},
		{"output_dir", &f.OutputDir, &c.OutputDir, true, ""},
		{"seed", &f.Seed, &c.Seed, true, ""},
		{"train_ratio", &f.TrainRatio, &c.TrainRatio, c.TrainRatio > 0 && c.TrainRatio < 1, "above 0 and below 1, such as 0.7"},
		{"val_ratio", &f.ValRatio, &c.ValRatio, c.ValRatio >= 0 && c.ValRatio < 1, "at least 0 and below 1, such as 0.3"},
		{"rehearsal", &f.Rehearsal, &c.Rehearsal, true, ""},
		steps("walk_forward", &f.WalkForward, &c.WalkForward, 0, "a horizon in steps, or 0 for a single origin"),
		{"consistency_check", &f.Consistency, &c.ConsistencyCheck, true, ""},
		{"independence_statement", &f.Statement, &c.IndependenceStatement, true, ""},
		steps("turning_points.order", &f.Order, &tp.Order, 1, "at least 1"),
		{"turning_points.min_prominence", &f.Prominence, &tp.MinProminence, tp.MinProminence >= 0 && tp.MinProminence <= 1, "between 0 and 1"},
		steps("turning_points.tolerance", &f.Tolerance, &tp.Tolerance, 0, "at least 0"),
		{"statistics.alpha", &f.Alpha, &st.Alpha, st.Alpha > 0 && st.Alpha < 1, "above 0 and below 1, such as 0.05"},
		steps("statistics.dm_horizon", &f.Horizon, &st.DMHorizon, 1, "at least 1"),
		{"statistics.win_share", &f.WinShare, &st.WinShare, st.WinShare >= 0 && st.WinShare <= 1, "between 0 and 1"},
		{"statistics.bootstrap_draws", &f.Draws, &st.BootstrapDraws, draws == 0 || draws >= 100 && draws <= maxBootstrapDraws, "between 100 and ten million, or 0 for no interval"},
	}
}

func (k configKey) checkRange() error {
	if k.inRange {
		return nil
	}
	return invalid.Errorf("%s is %s: it must be %s", k.path, k.format(), k.want)
}

func (k configKey) format() string {
	switch field := k.field.(type) {
	case *string:
		return strconv.Quote(strings.ToValidUTF8(*field, "\uFFFD")) // Go's escapes are all YAML's too
	case *float64:
		return strconv.FormatFloat(*field, 'f', -1, 64)
	}
	text, _ := json.Marshal(k.field) // a whole number or a bool
	return string(text)
}

// parse sets the field. Its error says what the text must be.
func (k configKey) parse(text string) error {
	switch field := k.field.(type) {
	case *string:
		*field = text
	case *uint64:
		return parseWhole(text, 64, field)
	case *int:
		return parseWhole(text, 31, field)
	case *float64:
		x, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil {
			return errors.New("a plain number with a decimal point, such as 0.05")
		}
		*field = x
	case *bool:
		*field = slices.Contains([]string{"true", "yes", "on"}, foldName(text))
		if !*field && !slices.Contains([]string{"false", "no", "off"}, foldName(text)) {
			return errors.New("true or false")
		}
	}
	return nil
}

// parseWhole refuses a leading zero, which some YAML readers take for octal.
func parseWhole[T int | uint64](text string, bits int, field *T) error {
	digits := strings.TrimPrefix(strings.TrimSpace(text), "+")
	n, err := strconv.ParseUint(digits, 10, bits)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return errors.New("a smaller number")
	case err != nil || len(digits) > 1 && digits[0] == '0':
		return errors.New("a whole number of 0 or more, with no point and no leading zero")
	}
	*field = T(n)
	return nil
}

// decodeConfig reads the text of the pvu.yaml called name.
func decodeConfig(text []byte, name string) (Config, error) {
	root, err := parseYAML(text)
	if err != nil {
		return Config{}, invalid.Errorf("%s: %v", name, err)
	}
	cfg := DefaultConfig()
	d := configDecoder{name: name}
	d.keys = d.file.keys(&cfg)
	d.load(root, "")
	// A newer file's keys would all be unknown, so its version is the only problem reported.
	if node := &d.file.Version; !node.IsZero() {
		if version, err := strconv.Atoi(node.Value); err != nil || version < 1 {
			return Config{}, invalid.Errorf("%s:%d: format_version is %.40q: it must be %d", name, node.Line, node.Value, configVersion)
		} else if version > configVersion {
			return Config{}, invalid.Errorf("%s:%d: the file has format version %d, and this release reads up to version %d: upgrade holdout", name, node.Line, version, configVersion)
		}
	}
	d.load(&d.file.TurningPoints, "turning_points.")
	d.load(&d.file.Statistics, "statistics.")
	for _, key := range d.keys {
		d.set(key)
	}
	for _, key := range d.file.keys(&cfg) {
		if err := key.checkRange(); err != nil {
			d.problem(key.node.Line, "%v", err)
		}
	}
	if len(d.problems) > 0 {
		return Config{}, errors.Join(d.problems...)
	}
	return cfg, nil
}

// yaml12 matches the directive %YAML 1.2. The parser reads that syntax, but accepts only the number 1.1.
var yaml12 = regexp.MustCompile(`\A((?:\s*[#%].*\n)*\s*%YAML[ \t]+1\.)2\b`)

// parseYAML returns the root of the one document in text that is not empty.
func parseYAML(text []byte) (*yaml.Node, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, errors.New("the file is empty: write some settings in it, or do without it")
	}
	decoder := yaml.NewDecoder(bytes.NewReader(yaml12.ReplaceAll(text, []byte("${1}1"))))
	root := new(yaml.Node)
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case err == io.EOF:
			return root, nil
		case err != nil:
			return nil, fmt.Errorf("not valid YAML (%v): %s", err, syntaxRemedy(text))
		case len(document.Content) == 0 || isNull(document.Content[0]):
		case !root.IsZero():
			return nil, fmt.Errorf("line %d starts a second YAML document: keep one", document.Line)
		default:
			root = document.Content[0]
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
	name     string
	file     configFile
	keys     []configKey
	problems []error
}

func (d *configDecoder) problem(line int, format string, args ...any) {
	if len(d.problems) < maxConfigProblems {
		d.problems = append(d.problems, invalid.Errorf("%s:%d: %s", d.name, line, fmt.Sprintf(format, args...)))
	}
}

// load decodes a block into d.file, with prefix put before each of its keys.
func (d *configDecoder) load(block *yaml.Node, prefix string) {
	mapping := *cmp.Or(block.Alias, block)
	if mapping.IsZero() || isNull(&mapping) {
		return
	}
	if mapping.Kind != yaml.MappingNode || len(mapping.Content) > 2*maxConfigKeys {
		d.problem(block.Line, `expected "key: value" lines here, with keys among %s`, d.namesIn(prefix))
		return
	}
	mapping.Content = slices.Clone(mapping.Content)
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		mapping.Content[i] = &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: prefix + key.Value, Line: key.Line}
		if k := slices.IndexFunc(d.keys, func(k configKey) bool { return k.path == prefix+key.Value }); k >= 0 && !d.keys[k].node.IsZero() {
			d.problem(key.Line, "%s is also set on line %d: keep one", d.keys[k].path, d.keys[k].node.Line)
		}
	}
	err := mapping.Load(&d.file, yaml.WithKnownFields())
	if failures, ok := errors.AsType[*yaml.LoadErrors](err); ok {
		for _, failure := range failures.Errors {
			if path, _, unknown := strings.Cut(strings.TrimPrefix(failure.Message, "field "), " not found in type"); unknown {
				d.problem(failure.Mark.Line, "unknown key %.60q: %s", path, d.hint(strings.TrimPrefix(path, prefix), prefix))
			} else {
				d.problem(failure.Mark.Line, "%.120s: keep one", failure.Message)
			}
		}
	} else if err != nil {
		d.problem(block.Line, "%v", err)
	}
}

func (d *configDecoder) set(key configKey) {
	switch value := cmp.Or(key.node.Alias, key.node); {
	case value.IsZero(), isNull(value) && slices.Contains(nullableKeys, key.path):
	case value.Kind != yaml.ScalarNode:
		d.problem(key.node.Line, "%s is a list or a block: it must be a single value", key.path)
	case isNull(value):
		d.problem(key.node.Line, "%s has no value: give one, or remove the line for the default", key.path)
	default:
		if err := key.parse(value.Value); err != nil {
			d.problem(key.node.Line, "%s is %.60q: it must be %v", key.path, value.Value, err)
		}
	}
}

// hint returns the remedy for an unknown key, which may be a known one at the wrong depth.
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
