package scenario

import (
	"go.yaml.in/yaml/v3"

	"github.com/relapse/relapse/internal/text/yamlfile"
)

// withExpect gives an empty list of checks to a file that has none.
func withExpect(root yamlfile.Node) yamlfile.Node {
	if checks, _ := root.Get("expect"); !root.IsMapping() || !checks.IsNull() {
		return root
	}
	root = root.Without("expect")
	root.Content = append(root.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: "expect"}, &yaml.Node{Kind: yaml.SequenceNode, Tag: "!!seq"})
	return root
}

// ComponentNames lists the scenario's components, those that its needs bring included.
func (f *File) ComponentNames() []string { return f.programNames()[len(controlPlane()):] }
