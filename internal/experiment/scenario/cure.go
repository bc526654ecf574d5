package scenario

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/experiment/steps/generic"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// None takes a guard or a remedy away.
const None = "none"

// Cure is the user's own guard and remedy. What is empty stays the scenario's.
type Cure struct {
	// Guard is a file of manifests, or of a list of steps.
	Guard string
	// Remedy is a shell command, run in the caller's folder.
	Remedy string
}

// SetCure puts c on trial in place of the scenario's own.
func (s *Scenario) SetCure(c Cure) { s.cure = c }

// OtherCure is "guard" or "remedy" where the scenario's own stands beside a
// user's cure of the other sort.
func (s *Scenario) OtherCure() string {
	switch {
	case s.cure.Guard == "" && len(s.Guard) > 0 && s.cure.Remedy != "" && s.cure.Remedy != None:
		return "guard"
	case s.cure.Remedy == "" && len(s.Remedy) > 0 && s.cure.Guard != "" && s.cure.Guard != None:
		return "remedy"
	}
	return ""
}

func (b binder) guard() ([]Step, error) {
	switch b.cure.Guard {
	case "":
		return b.steps(b.Guard, false)
	case None:
		return nil, nil
	}
	b.from = folder{dir: filepath.Dir(b.cure.Guard)}
	name := filepath.Base(b.cure.Guard)
	docs, err := b.documents(name, nil)
	if err != nil {
		return nil, fmt.Errorf("--guard: %w", err)
	}
	if len(docs) == 1 && docs[0].IsList() {
		if len(docs[0].Items()) == 0 {
			return nil, docs[0].Errorf("the list of steps is empty; for no guard, write --guard none")
		}
		return b.steps(docs[0].Items(), false)
	}
	apply := &generic.Apply{}
	apply.File = name
	if err := b.complete(&apply.Source, &expander{values: b.values, budget: b.budget}); err != nil {
		if _, located := errors.AsType[*yamlfile.Error](err); !located {
			err = fmt.Errorf("--guard: %w", err)
		}
		return nil, err
	}
	return fixed("apply", apply), nil
}

func (b binder) remedy() ([]Step, error) {
	switch b.cure.Remedy {
	case "":
		return b.steps(b.Remedy, false)
	case None:
		return nil, nil
	}
	b.from = folder{dir: "."}
	b.files.noteScripts(b.from, []string{b.cure.Remedy})
	dir, err := filepath.Abs(".")
	return fixed("run", &generic.Run{Program: generic.Program{Command: []string{"sh", "-c", b.cure.Remedy}, Dir: dir}}), err
}

func fixed(kind string, action step.Step) []Step {
	return []Step{{Kind: kind, Build: func() (step.Step, error) { return action, nil }}}
}
