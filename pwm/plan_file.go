package pwm

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/holdout/holdout/internal/invalid"
	"github.com/holdout/holdout/internal/textfile"
	"github.com/holdout/holdout/pwm/internal/protocol"
)

// A planFile has the keys of a plan. Values are read as typed, so that 010 and no stay text.
type planFile struct {
	Name         string         `yaml:"name"`
	End          string         `yaml:"end"`
	Zone         string         `yaml:"zone"`
	People       []string       `yaml:"people"`
	FollowDays   string         `yaml:"follow_days"`
	Private      bool           `yaml:"private"`
	PublicLabels []string       `yaml:"public_labels"`
	Questions    []planQuestion `yaml:"questions"`
	Entrants     []planSystem   `yaml:"entrants"`
	Baselines    []planSystem   `yaml:"baselines"`
}

type planQuestion struct {
	Task       string              `yaml:"task"`
	Text       string              `yaml:"text"`
	Answers    []string            `yaml:"answers"`
	OwnAnswers map[string][]string `yaml:"own_answers"`
	At         []string            `yaml:"at"`
	Horizon    string              `yaml:"horizon"`
	Primary    bool                `yaml:"primary"`
}

type planSystem struct {
	Name    string `yaml:"name"`
	Tier    string `yaml:"tier"`
	Command string `yaml:"command"`
	LLM     string `yaml:"llm"`
	URL     string `yaml:"url"`
	Timeout string `yaml:"timeout"`
}

func decodePlanFile(text []byte, name string) (file planFile, root planPlace, err error) {
	node, err := textfile.ParseYAML(text)
	if err != nil {
		return file, root, invalid.Errorf("%s: %v", name, err)
	}
	if node.IsZero() {
		return file, root, invalid.Errorf("%s: the plan is empty: give its end, zone, people, questions and entrants", name)
	}
	root = planPlace{name, node.Line, node}
	if err := root.checkValues(); err != nil {
		return file, root, err
	}
	err = node.Load(&file, yaml.WithKnownFields())
	if failure, found := errors.AsType[*yaml.LoadError](err); found {
		root.line = failure.Mark.Line
		err = errors.New(planRemedy(failure.Message))
	}
	return file, root, root.wrap(err)
}

// planRemedy rewords a message of the YAML library, which ends with the Go type that it was filling.
func planRemedy(message string) string {
	wanted := message[strings.LastIndex(message, " ")+1:]
	for _, block := range []reflect.Type{reflect.TypeFor[planFile](), reflect.TypeFor[planQuestion](), reflect.TypeFor[planSystem]()} {
		if key, unknown := strings.CutSuffix(message, " not found in type "+block.String()); unknown {
			var keys []string
			for field := range block.Fields() {
				keys = append(keys, field.Tag.Get("yaml"))
			}
			return fmt.Sprintf("unknown key %.60q: the keys here are %s", strings.TrimPrefix(key, "field "), strings.Join(keys, ", "))
		}
	}
	switch {
	case !strings.HasPrefix(message, "cannot construct"):
		return message + ": give each key once, with a plain value"
	case wanted == "bool":
		return "the value must be true or false, without quotes"
	case wanted == "string":
		return "a single value belongs here: put it in quotes if it has a colon or brackets"
	case wanted == "[]string":
		return "a list belongs here: write it in brackets, as [a, b]"
	case strings.HasPrefix(wanted, "[]"):
		return `a list belongs here: start each item with "- "`
	}
	return `keys belong here: write each as "key: value"`
}

// A planPlace is a value of a plan file, with the line that errors name.
type planPlace struct {
	file string
	line int
	node *yaml.Node // nil for a key that the file lacks
}

func (p planPlace) errorf(format string, args ...any) error {
	return p.wrap(fmt.Errorf(format, args...))
}

func (p planPlace) wrap(err error) error {
	if err == nil {
		return nil
	}
	return invalid.Errorf("%s:%d: %w", p.file, p.line, err)
}

func (p planPlace) children() []*yaml.Node {
	if p.node == nil {
		return nil
	}
	return cmp.Or(p.node.Alias, p.node).Content
}

func (p planPlace) key(name string) planPlace {
	for pair := range slices.Chunk(p.children(), 2) {
		if pair[0].Value == name {
			return planPlace{p.file, pair[0].Line, pair[1]}
		}
	}
	return planPlace{file: p.file, line: p.line}
}

func (p planPlace) item(i int) planPlace {
	if items := p.children(); i < len(items) {
		return planPlace{p.file, items[i].Line, items[i]}
	}
	return p
}

// require refuses a block that lacks a key, or has a blank text or an empty list for it.
func (p planPlace) require(keys ...string) error {
	for _, key := range keys {
		at := p.key(key)
		if at.node == nil || len(at.children()) == 0 && protocol.NormalName(cmp.Or(at.node.Alias, at.node).Value) == "" {
			return at.errorf("%q is missing or empty: this part of the plan needs %s", key, joinAll(keys))
		}
	}
	return nil
}

// checkValues refuses a null, which the library would pass over: "private:" must not mean false.
func (p planPlace) checkValues() error {
	for _, node := range p.node.Content {
		at := planPlace{p.file, node.Line, node}
		if textfile.IsNull(node) {
			return at.errorf("a value is missing: give one, in quotes if it is the word null, or remove the line")
		}
		if err := at.checkValues(); err != nil {
			return err
		}
	}
	return nil
}
