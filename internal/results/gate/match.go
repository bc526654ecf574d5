package gate

import (
	"fmt"
	"maps"
	"slices"

	"github.com/relapse/relapse/reports"
)

// mismatch says why a result is about another release, or "" if it is not.
func (m *Match) mismatch(r *reports.Result, source *reports.Run) string {
	if m == nil {
		return ""
	}
	if why := differs("meta", m.Meta, source.Meta); why != "" {
		return why
	}
	if why := differs("param", m.Params, r.Params); why != "" {
		return why
	}
	if why := differs("variant", m.Variant, r.Variant); why != "" {
		return why
	}
	if why := m.otherSubject(r); why != "" {
		return why
	}
	if !admits(m.Digest, r.Digest) {
		return fmt.Sprintf("the digest is %q", r.Digest)
	}
	versions := make(map[string]string, len(r.Components))
	for _, c := range r.Components {
		versions[c.Name] = c.Version
	}
	// A result that did not hold, and never learnt a component's version, cannot
	// show that it was about another one, so it counts against this one.
	wanted := maps.Clone(m.Components)
	if r.Verdict != reports.Held {
		maps.DeleteFunc(wanted, func(name string, _ Glob) bool { return versions[name] == "" })
	}
	stoppedEarly := r.Verdict == reports.Error || r.Verdict == reports.Skipped
	if why := differs("component", wanted, versions); why != "" {
		return why
	}
	if m.Controlled != nil && *m.Controlled != r.Controlled && !stoppedEarly {
		return fmt.Sprintf("controlled is %t", r.Controlled)
	}
	return ""
}

func (m *Match) otherSubject(r *reports.Result) string {
	switch s := r.Subject; {
	case m.Real == nil:
		return ""
	case s == nil:
		return "the scenario names no subject"
	case s.Real == *m.Real, s.Version == "" && r.Verdict == reports.Error: // it never learnt which it had
		return ""
	case s.Real:
		return fmt.Sprintf("the subject, %s, is real", s.Name)
	}
	return fmt.Sprintf("the subject, %s, is a model", r.Subject.Name)
}

// Variant gives a glob for some keys of a matrix.
type Variant map[string]Glob

func (v Variant) String() string { return v.asWritten().String() }

func (v Variant) asWritten() reports.Variant {
	globs := reports.Variant{}
	for key, glob := range v {
		globs[key] = string(glob)
	}
	return globs
}

// rulesOut says that the match asks for another variant, so that the rule needs
// no evidence of this one.
func (m *Match) rulesOut(variant reports.Variant) bool {
	if m == nil {
		return false
	}
	if differs("variant", m.Variant, variant) != "" {
		return true
	}
	other := func(want map[string]Glob, key, value string) bool {
		glob, named := want[key]
		return named && !glob.matches(value)
	}
	for key, value := range variant {
		if other(m.Params, key, value) || key == "kubernetes" && other(m.Components, "kube-apiserver", "v"+value) {
			return true
		}
	}
	return false
}

func differs(what string, want map[string]Glob, got map[string]string) string {
	for _, key := range slices.Sorted(maps.Keys(want)) {
		switch value, present := got[key]; {
		case !present:
			return fmt.Sprintf("there is no %s %s", what, key)
		case !want[key].matches(value):
			return fmt.Sprintf("%s %s is %q, not %q", what, key, value, want[key])
		}
	}
	return ""
}

// emulated is true where a target that stands for real Azure had none. Nobody
// takes local or kind for it.
func emulated(r *reports.Result) bool {
	return (r.Target == "aks" || r.Target == "existing") &&
		slices.ContainsFunc(r.Components, func(c reports.Component) bool { return c.Name == "azure" && !c.Real })
}
