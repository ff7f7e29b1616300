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

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/textfile"
)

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
