package pvu

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/strictjson"
	"github.com/holdout/holdout/internal/textfile"
	"github.com/holdout/holdout/pvu/internal/texthash"
)

const (
	configVersion  = 1
	maxConfigBytes = 1 << 20
	// maxConfigProblems is the number of problems reported together.
	maxConfigProblems = 20
)

// ReadConfig reads a pvu.yaml. A key that is left out keeps its default, and an
// unknown key is an error. For a file that is not Unicode, see [DecodeConfig].
func ReadConfig(path string) (Config, error) {
	text, err := textfile.Read(path, maxConfigBytes, textfile.UTF8)
	if err != nil {
		return Config{}, invalid.Errorf("%s: %w", path, err)
	}
	return DecodeConfig(text, path)
}

// A configFile has the known keys of pvu.yaml.
type configFile struct {
	CasesDir  string         `yaml:"cases_dir"`
	OutputDir string         `yaml:"output_dir"`
	Settings  storedSettings `yaml:",inline"`
}

// nullableKeys may be null, which leaves the default.
var nullableKeys = []string{"cases_dir", "output_dir", "val_ratio", "independence_statement", "statistics.win_share"}

// DecodeConfig is [ReadConfig] for UTF-8 text, which errors call name.
func DecodeConfig(text []byte, name string) (Config, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return Config{}, invalid.Errorf("%s: the file is empty: write some settings in it, or do without it", name)
	}
	root, err := textfile.ParseYAML(text)
	if err != nil {
		return Config{}, invalid.Errorf("%s: %v", name, err)
	}
	file := configFile{Settings: DefaultConfig().stored()}
	lines := map[string]int{}
	var problems []error
	for _, e := range configEntries(root, "") {
		// A newer file's keys would all be unknown, so its version is the only problem reported.
		if version, _ := strconv.Atoi(e.value.Value); e.key == "format_version" && version > configVersion {
			return Config{}, invalid.Errorf("%s:%d: the file has format version %d, and this release reads up to version %d: upgrade holdout",
				name, e.line, version, configVersion)
		}
		if len(problems) == maxConfigProblems {
			continue
		}
		if line, repeated := lines[e.key]; repeated {
			problems = append(problems, invalid.Errorf("%s:%d: %.60s is also set on line %d: keep one", name, e.line, e.key, line))
		} else if err := file.set(e.key, e.value); err != nil {
			problems = append(problems, invalid.Errorf("%s:%d: %v", name, e.line, err))
		}
		lines[e.key] = e.line
	}
	cfg := file.Settings.config()
	cfg.checkRanges(func(key string, fault error) {
		problems = append(problems, fmt.Errorf("%s:%d: %w", name, lines[key], fault))
	})
	if len(problems) > 0 {
		return Config{}, errors.Join(problems...)
	}
	cfg.CasesDir, cfg.OutputDir = file.CasesDir, file.OutputDir
	return cfg, nil
}

type configEntry struct {
	key   string
	line  int
	value *yaml.Node
}

func isConfigBlock(key string) bool { return key == "turning_points" || key == "statistics" }

// configEntries lists a mapping's entries. Each block is followed by its own, under dotted keys.
func configEntries(mapping *yaml.Node, prefix string) (entries []configEntry) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		e := configEntry{key: prefix + pair[0].Value, line: pair[0].Line, value: cmp.Or(pair[1].Alias, pair[1])}
		entries = append(entries, e)
		if isConfigBlock(e.key) && e.value.Kind == yaml.MappingNode {
			entries = append(entries, configEntries(e.value, e.key+".")...)
		}
	}
	return entries
}

// set decodes one entry, so that an error can name its key.
func (f *configFile) set(key string, value *yaml.Node) error {
	switch {
	case key == "pvu_levels": // ignored, as by the protocol's own runner
		return nil
	case key == "format_version":
		if version, _ := strconv.Atoi(value.Value); version != configVersion {
			return fmt.Errorf("format_version is %.40q: it must be %d", value.Value, configVersion)
		}
		return nil
	case isConfigBlock(key):
		if value.Kind != yaml.MappingNode && !textfile.IsNull(value) {
			return fmt.Errorf(`%s is a block: indent "key: value" lines under it`, key)
		}
		return nil
	case textfile.IsNull(value) && slices.Contains(nullableKeys, key):
		return nil
	}
	text := func(s string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s} }
	entry := yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{text(key), text(value.Value)}}
	err := entry.Load(f, yaml.WithKnownFields())
	var want mustBe
	failure, failed := errors.AsType[*yaml.LoadError](err)
	badValue := failed && errors.As(failure, &want)
	switch {
	case err != nil && !badValue:
		return fmt.Errorf("unknown key %.60q: the keys are %s. A dotted key may be indented under its block", key, configKeys())
	case value.Kind != yaml.ScalarNode:
		return fmt.Errorf("%s is a list or a block: it must be a single value", key)
	case textfile.IsNull(value):
		return fmt.Errorf("%s has no value: give one, or remove the line for the default", key)
	case badValue:
		return fmt.Errorf("%s is %.60q: %w", key, value.Value, want)
	}
	return nil
}

func configKeys() string {
	var mapping yaml.Node
	mapping.Encode(configFile{}) // it holds only scalars
	return strings.Join(mapped(configEntries(&mapping, ""), func(e configEntry) string { return e.key }), ", ")
}

// These types read a value as it was typed, in quotes or not. YAML's own rules would read 010 as 8, and 1.5 as 1.
type (
	seedValue uint64
	intValue  int
	realValue float64
	boolValue bool
)

// mustBe says how a value has to be written.
type mustBe string

func (want mustBe) Error() string { return "it must be " + string(want) }

func (n *seedValue) UnmarshalYAML(node *yaml.Node) error { return parseWhole(node.Value, 64, n) }
func (n *intValue) UnmarshalYAML(node *yaml.Node) error  { return parseWhole(node.Value, 31, n) }

func parseWhole[T seedValue | intValue](text string, bits int, value *T) error {
	digits := strings.TrimPrefix(strings.TrimSpace(text), "+")
	n, err := strconv.ParseUint(digits, 10, bits)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return mustBe("a smaller number")
	case err != nil || len(digits) > 1 && digits[0] == '0':
		return mustBe("a whole number of 0 or more, with no point and no leading zero")
	}
	*value = T(n)
	return nil
}

func (x *realValue) UnmarshalYAML(node *yaml.Node) error {
	value, err := strconv.ParseFloat(strings.TrimSpace(node.Value), 64)
	if err != nil || !isFinite(value) {
		return mustBe("a plain number with a decimal point, such as 0.05")
	}
	*x = realValue(value)
	return nil
}

func (b *boolValue) UnmarshalYAML(node *yaml.Node) error {
	switch foldName(node.Value) {
	case "true", "yes", "on":
		*b = true
	case "false", "no", "off":
		*b = false
	default:
		return mustBe("true or false")
	}
	return nil
}

// storedSettings are the part of a [Config] that can change a result, as
// pvu.yaml, a registration and the run log's digest hold it. The digest is of
// its JSON, so the fields keep their order, and a new one must be omitzero.
type storedSettings struct {
	Seed             seedValue `json:"seed" yaml:"seed"`
	TrainRatio       realValue `json:"train_ratio" yaml:"train_ratio"`
	ValRatio         realValue `json:"val_ratio" yaml:"val_ratio"`
	Rehearsal        boolValue `json:"rehearsal" yaml:"rehearsal"`
	WalkForward      intValue  `json:"walk_forward" yaml:"walk_forward"`
	ConsistencyCheck boolValue `json:"consistency_check" yaml:"consistency_check"`
	Statement        string    `json:"independence_statement,omitempty" yaml:"independence_statement"`
	TurningPoints    struct {
		Order         intValue  `json:"order" yaml:"turning_points.order"`
		MinProminence realValue `json:"min_prominence" yaml:"turning_points.min_prominence"`
		Tolerance     intValue  `json:"tolerance" yaml:"turning_points.tolerance"`
	} `json:"turning_points" yaml:",inline"`
	Statistics struct {
		Alpha          realValue `json:"alpha" yaml:"statistics.alpha"`
		DMHorizon      intValue  `json:"dm_horizon" yaml:"statistics.dm_horizon"`
		WinShare       realValue `json:"win_share" yaml:"statistics.win_share"`
		BootstrapDraws intValue  `json:"bootstrap_draws" yaml:"statistics.bootstrap_draws"`
	} `json:"statistics" yaml:",inline"`
}

func (c Config) stored() storedSettings { return strictjson.CopyByKey(c, storedSettings{}) }

// config has the default for whatever is not stored.
func (s storedSettings) config() Config { return strictjson.CopyByKey(s, DefaultConfig()) }

// digest identifies the settings in the run log. The statement changes no figure, so it is left out.
func (s storedSettings) digest() string {
	s.Statement = ""
	data, _ := strictjson.MarshalLine(s) // valid settings are all finite
	return texthash.Sum(data)
}

// yaml returns the pvu.yaml of an archive.
func (s storedSettings) yaml() []byte {
	text := fmt.Appendf(nil, "format_version: %d\nseed: %v\ntrain_ratio: %v\nval_ratio: %v\n", configVersion, s.Seed, s.TrainRatio, s.ValRatio)
	text = fmt.Appendf(text, "rehearsal: %v\nwalk_forward: %v\nconsistency_check: %v\n", s.Rehearsal, s.WalkForward, s.ConsistencyCheck)
	if s.Statement != "" {
		// Go's escapes are all YAML's too.
		text = fmt.Appendf(text, "independence_statement: %q\n", s.Statement)
	}
	tp, st := s.TurningPoints, s.Statistics
	text = fmt.Appendf(text, "turning_points:\n  order: %v\n  min_prominence: %v\n  tolerance: %v\n", tp.Order, tp.MinProminence, tp.Tolerance)
	return fmt.Appendf(text, "statistics:\n  alpha: %v\n  dm_horizon: %v\n  win_share: %v\n  bootstrap_draws: %v\n",
		st.Alpha, st.DMHorizon, st.WinShare, st.BootstrapDraws)
}

func (x realValue) String() string { return strconv.FormatFloat(float64(x), 'f', -1, 64) }
