package scenario

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/text/yamlfile"
)

// maxEntries is how many steps and checks an arm may get from included files.
const maxEntries = 10_000

// Include stands for the steps of another file, or in expect and keep for its checks.
type Include struct {
	// File holds a list. It sees the scenario's params, and its own paths start in its folder.
	File string `json:"file"`
	// Params are further values for that file alone.
	Params map[string]string `json:"params,omitempty"`
}

// eachEntry visits the entries of a list of steps or checks, with those of each
// included file in its place.
func (b binder) eachEntry(nodes []yamlfile.Node, visit func(binder, yamlfile.Node) error) error {
	// A step of the user's own may have had the name first.
	_, taken := b.kinds["include"]
	for _, n := range nodes {
		var err error
		if fields, includes := n.Get("include"); !includes || taken && !b.inCheck {
			err = visit(b, n)
		} else if len(n.Content) != 2 {
			err = n.Errorf("nothing can stand beside include; put it beside an entry of the included file")
		} else {
			err = b.include(fields, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b binder) include(fields yamlfile.Node, visit func(binder, yamlfile.Node) error) error {
	var include Include
	if _, err := b.decode(fields, &include); err != nil {
		return err
	}
	from := b.folderOf(include.File)
	path := from.path(include.File)
	if slices.Contains(b.including, path) {
		return fields.Errorf("%s includes itself: %s", include.File, strings.Join(append(b.including, path), " -> "))
	}
	b.from, b.values = from, maps.Clone(b.values)
	for name, value := range include.Params {
		if has(b.values, name) || name == "now" || !validParam.MatchString(name) {
			return fields.Errorf("%q cannot name a param of an included file: it is taken, or not a plain word", name)
		}
		b.values[name] = value
	}
	docs, err := b.documents(include.File, nil)
	switch {
	case err != nil:
		return fields.Locate(err)
	case len(docs) != 1 || len(docs[0].Items()) == 0:
		return fields.Errorf("%s must hold one list, with at least one entry; for manifests, write apply: {file: %[1]s}", include.File)
	}
	if *b.entries -= len(docs[0].Items()); *b.entries < 0 {
		return fields.Errorf("the included files add more than %d steps and checks, which is the limit", maxEntries)
	}
	b.from.dir, b.including = filepath.Dir(path), append(slices.Clone(b.including), path)
	return b.eachEntry(docs[0].Items(), visit)
}
