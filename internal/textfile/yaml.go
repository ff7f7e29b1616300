package textfile

import (
	"bytes"
	"fmt"
	"io"
	"regexp"

	"go.yaml.in/yaml/v4"
)

// yaml12 matches the directive %YAML 1.2. The parser reads that syntax, but accepts only the number 1.1.
var yaml12 = regexp.MustCompile(`\A((?:\s*[#%].*\n)*\s*%YAML[ \t]+1\.)2\b`)

// ParseYAML returns the mapping of the one document in text that is not empty, or a zero node.
func ParseYAML(text []byte) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(yaml12.ReplaceAll(text, []byte("${1}1"))))
	root := new(yaml.Node)
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case err == io.EOF:
			return root, nil
		case err != nil:
			return nil, fmt.Errorf("not valid YAML (%v): %s", err, syntaxRemedy(text))
		case len(document.Content) == 0 || IsNull(document.Content[0]):
		case !root.IsZero():
			return nil, fmt.Errorf("line %d starts a second YAML document: keep one", document.Line)
		case document.Content[0].Kind != yaml.MappingNode:
			return nil, fmt.Errorf("line %d is no setting: %s", document.Content[0].Line, syntaxRemedy(text))
		default:
			root = document.Content[0]
		}
	}
}

func syntaxRemedy(text []byte) string {
	if before, _, found := bytes.Cut(text, []byte("\u00a0")); found {
		line := 1 + bytes.Count(before, []byte("\n"))
		return fmt.Sprintf("line %d has a no-break space, as text copied from a web page does: type a plain space", line)
	}
	return `write each setting as "key: value", and indent with spaces, not tabs; put a text with a colon in quotes`
}

// IsNull reports whether a key or an item has no value.
func IsNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null" }
