package scenario

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/relapse/relapse/internal/component/recipes"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// recipe is a component that ships with relapse, and what it adds to a scenario.
type recipe struct {
	Needs     []world.Need      `json:"needs,omitempty"`
	Params    map[string]string `json:"params,omitempty"`
	Component yamlfile.Node     `json:"component"`
}

// declaration is an entry of components, with its recipe written out and its
// params not yet filled in.
type declaration struct {
	name string
	node yamlfile.Node
	recipe
}

// declare reads the names and recipes of the components. root is the file's document.
func (f *File) declare(root yamlfile.Node) error {
	entries := slices.Clone(f.Components)
	// A need that names a recipe is short for using it.
	for _, need := range f.Needs {
		uses := func(n yamlfile.Node) bool { return field(n, "use") == string(need) || field(n, "name") == string(need) }
		if slices.Contains(recipes.Names(), string(need)) && !slices.ContainsFunc(entries, uses) {
			needs, _ := root.Get("needs")
			entry := &yaml.Node{}
			if err := entry.Encode(map[string]string{"use": string(need)}); err != nil {
				return err
			}
			entries = slices.Insert(entries, 0, yamlfile.Node{Node: placedAt(entry, needs.Node), File: root.File})
		}
	}
	for _, entry := range entries {
		d, err := declare(entry)
		if err == nil && slices.Contains(slices.Concat(f.programNames(), world.HostedParts(), []string{"etcd", world.WholeControlPlane, "cni", "disk-driver"}), d.name) {
			err = yamlfile.InField("name", fmt.Errorf("the name %q is taken, by another component, the control plane or a stand-in", d.name))
		}
		if err != nil {
			return entry.Locate(err)
		}
		f.declared = append(f.declared, d)
	}
	return nil
}

func declare(entry yamlfile.Node) (declaration, error) {
	d := declaration{node: entry}
	if !entry.IsMapping() {
		return d, errors.New("a component is a mapping, such as {name: widgets, source: ../widgets} or {use: cluster-api}")
	}
	if use, ok := entry.Get("use"); ok {
		doc, err := recipes.Read(use.Value)
		if err == nil {
			err = yamlfile.Decoder{}.Decode(doc, &d.recipe)
		}
		if err != nil {
			return d, use.Locate(err)
		}
		d.node = overlay(yamlfile.Node{Node: placedAt(d.Component.Node, use.Node), File: entry.File}, entry)
		// A param that the entry has put out of use must not seem to do anything.
		maps.DeleteFunc(d.Params, func(name, _ string) bool { return !mentions(d.node, name) })
	}
	if d.name = field(d.node, "name"); d.name == "" {
		return d, errors.New(`a component needs a "name"`)
	}
	if !validName.MatchString(d.name) {
		return d, yamlfile.InField("name", fmt.Errorf("%q cannot name a component: use letters, digits, dots, dashes and underscores", d.name))
	}
	return d, nil
}

// overlay puts an entry's fields over a recipe's. Lists and mappings that
// configure the program add to the recipe's, and all else replaces.
func overlay(base, entry yamlfile.Node) yamlfile.Node {
	for key, value := range entry.Pairs() {
		old, both := base.Get(key.Value)
		switch {
		case both && old.IsMapping() && value.IsMapping() && key.Value != "ready":
			value = overlay(old, value)
		case both && slices.Contains([]string{"args", "install", "objects"}, key.Value) && !value.IsNull() && !value.IsMapping():
			more := []*yaml.Node{value.Node}
			if value.IsList() {
				more = value.Content
			}
			old.Content = slices.Concat(old.Content, more)
			value = old
		}
		base = base.Without(key.Value)
		base.Content = append(base.Content, key.Node, value.Node)
	}
	return base
}

// placedAt moves n and all below it to the place of at, so that an error points
// at a line of the user's file.
func placedAt(n, at *yaml.Node) *yaml.Node {
	n.Line, n.Column = at.Line, at.Column
	for _, child := range n.Content {
		placedAt(child, at)
	}
	return n
}

// field returns the text under a key of a mapping, if any.
func field(n yamlfile.Node, key string) string {
	if value, ok := n.Get(key); ok {
		return value.Value
	}
	return ""
}

// paramOf returns the param that a field consists of, as in version: ${{ version }}.
func (d declaration) paramOf(key string) string {
	text := field(d.node, key)
	if match := reference.FindStringSubmatch(text); match != nil && match[0] == text {
		return strings.TrimSpace(match[1])
	}
	return ""
}

func mentions(n yamlfile.Node, param string) (found bool) {
	_, _ = n.Rewrite(func(text string) (string, error) { // nothing here fails
		for _, match := range reference.FindAllStringSubmatch(text, -1) {
			found = found || strings.TrimSpace(match[1]) == param
		}
		return text, nil
	})
	return found
}
