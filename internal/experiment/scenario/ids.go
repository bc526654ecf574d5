package scenario

import (
	"slices"

	"github.com/relapse/relapse/internal/text/suggest"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// stepIDs is the ids that a script's steps have, and those that it selects.
type stepIDs struct{ given, selected []stepID }

type stepID struct {
	name string
	at   yamlfile.Node
}

// id reads the id beside a step, if there is one.
func (b binder) id(step yamlfile.Node) (id string, err error) {
	n, given := step.Get("id")
	if !given {
		return "", nil
	}
	if _, err := b.decode(n, &id); err != nil {
		return "", err
	}
	if !validName.MatchString(id) {
		return "", n.Errorf("%q cannot be the id of a step: use letters, digits, dots, dashes and underscores", id)
	}
	b.ids.given = append(b.ids.given, stepID{id, n})
	return id, nil
}

// check refuses an id that two steps have, and one that is selected and none has.
func (ids stepIDs) check() error {
	var names []string
	for _, id := range ids.given {
		if slices.Contains(names, id.name) {
			return id.at.Errorf("another step has the id %q too", id.name)
		}
		names = append(names, id.name)
	}
	for _, id := range ids.selected {
		switch {
		case len(names) == 0:
			return id.at.Errorf("no step has an id; write `id: %s` beside the step that this selects", id.name)
		case !slices.Contains(names, id.name):
			return id.at.Locate(suggest.Unknown("step id", id.name, names))
		}
	}
	return nil
}
