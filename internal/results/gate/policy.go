// Package gate decides whether there is evidence enough for a release. It
// fails closed: what it cannot see, it does not assume.
package gate

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/relapse/relapse/internal/text/yamlfile"
)

// Policy says what evidence a release needs.
type Policy struct {
	// APIVersion is relapse/v1.
	APIVersion string `json:"apiVersion"`
	// Kind is Gate.
	Kind string `json:"kind"`
	// MaxAge is how long a run counts, from its start, such as 48h. Without
	// it, evidence never goes stale.
	MaxAge *time.Duration `json:"maxAge,omitempty"`
	// AllowSimulated lets results on emulated Azure count for the aks and
	// existing targets, in every rule.
	AllowSimulated bool `json:"allowSimulated,omitempty"`
	// Require lists the rules. All of them must be met.
	Require []Rule `json:"require"`
	// Waivers excuse what would block, each for a reason and until a date.
	Waivers []Waiver `json:"waivers,omitempty"`
}

// Rule demands evidence for every scenario, on every target, in every region
// that it names; or for every JUnit case that it names.
type Rule struct {
	// Scenarios are names or globs. One that matches nothing blocks.
	Scenarios []Glob `json:"scenarios,omitempty"`
	// Targets are names or globs. Without them, each target that has results
	// is judged.
	Targets []Glob `json:"targets,omitempty"`
	// Regions are names or globs. Without them, each region that has results
	// is judged.
	Regions []Glob `json:"regions,omitempty"`
	// Tests are globs over the cases of JUnit files, by name or by
	// classname.name. A rule has either scenarios or tests.
	Tests []Glob `json:"tests,omitempty"`
	// MinRuns is how many runs each needs. The default is 1.
	MinRuns *int `json:"minRuns,omitempty"`
	// MaxFailureRate, between 0 and 1, is held against the exact one-sided 95%
	// upper bound of the failure rate. Without it, any failure blocks.
	MaxFailureRate *float64 `json:"maxFailureRate,omitempty"`
	// Match narrows the evidence to what is about this release.
	Match *Match `json:"match,omitempty"`
	// AllowSimulated lets results on emulated Azure count for the aks and
	// existing targets, in this rule.
	AllowSimulated bool `json:"allowSimulated,omitempty"`
}

// Match says which results count. All that it names must agree.
type Match struct {
	// Components gives a glob for the version of each named component.
	Components map[string]Glob `json:"components,omitempty"`
	// Params gives a glob for each named param of the scenario.
	Params map[string]Glob `json:"params,omitempty"`
	// Meta gives a glob for each named --meta value of the run.
	Meta map[string]Glob `json:"meta,omitempty"`
	// Digest lists globs, one of which the result's digest must match. The
	// digest covers the scenario's files and any --guard or --remedy.
	Digest []Glob `json:"digest,omitempty"`
	// Controlled, if true, counts only results whose control arm ran.
	Controlled *bool `json:"controlled,omitempty"`
	// Real, if true, counts only results whose subject is real, and if false only
	// those whose subject is a model. A result with no subject is neither.
	Real *bool `json:"real,omitempty"`
	// Variant gives a glob for each named key of a matrix, such as kubernetes.
	Variant Variant `json:"variant,omitempty"`
}

// Waiver excuses a scenario or a test, whether it failed or has no evidence.
type Waiver struct {
	// Scenario is a name or a glob. A waiver has either scenario or test.
	Scenario Glob `json:"scenario,omitempty"`
	// Target narrows the waiver to some targets.
	Target Glob `json:"target,omitempty"`
	// Region narrows the waiver to some regions.
	Region Glob `json:"region,omitempty"`
	// Variant narrows the waiver to some variants, with a glob for each named key.
	Variant Variant `json:"variant,omitempty"`
	// Test is a glob over the cases of JUnit files.
	Test Glob `json:"test,omitempty"`
	// Reason says why, for whoever reads the decision.
	Reason string `json:"reason"`
	// Expires is the last day of the waiver, in UTC, such as 2027-01-31. After
	// it, the waiver itself blocks until it is renewed or removed.
	Expires Date `json:"expires"`
}

// Load reads a policy file.
func Load(path string) (Policy, error) {
	var root yamlfile.Node
	if err := yamlfile.Load(path, &root); err != nil {
		return Policy{}, err
	}
	var p Policy
	if err := (yamlfile.Decoder{}).Decode(root, &p); err != nil {
		return p, err
	}
	return p, refuseBlanks(root)
}

// refuseBlanks keeps a variable that expanded to nothing from turning a limit off.
func refuseBlanks(n yamlfile.Node) error {
	for key, value := range n.Pairs() {
		switch {
		case key.Value == "waivers" && value.IsList() && len(value.Content) == 0:
			continue // no waiver is the strictest policy
		case isBlank(value):
			return key.Errorf("%s has no value; give it one, or leave it out", key.Value)
		case key.Value == "params" && !hasNull(value):
			continue // "" is a value that params have, and it matches no other
		}
		if err := refuseBlanks(value); err != nil {
			return err
		}
	}
	if !n.IsList() {
		return nil
	}
	for _, item := range n.Items() {
		if isBlank(item) {
			return item.Errorf("this item has no value; give it one, or leave it out")
		}
		if err := refuseBlanks(item); err != nil {
			return err
		}
	}
	return nil
}

// isBlank is true of null, of text that is all space, and of an empty list or map.
func isBlank(n yamlfile.Node) bool {
	return n.IsNull() || len(n.Content) == 0 && strings.TrimSpace(n.Value) == ""
}

func hasNull(n yamlfile.Node) bool {
	for _, value := range n.Pairs() {
		if value.IsNull() {
			return true
		}
	}
	return false
}

func wrong(field, format string, args ...any) error {
	return yamlfile.InField(field, fmt.Errorf(format, args...))
}

// Validate refuses a policy that could pass without any evidence.
func (p Policy) Validate() error {
	switch {
	case p.APIVersion != "relapse/v1":
		return wrong("apiVersion", "apiVersion is %q; it must be relapse/v1", p.APIVersion)
	case p.Kind != "Gate":
		return wrong("kind", "kind is %q; it must be Gate", p.Kind)
	case p.MaxAge != nil && *p.MaxAge <= 0:
		return wrong("maxAge", "maxAge must be longer than 0")
	case len(p.Require) == 0:
		return wrong("require", "require has no rule, so anything would pass")
	}
	return nil
}

// Validate refuses a rule that demands nothing, or what no evidence can show.
func (r Rule) Validate() error {
	switch {
	case (len(r.Scenarios) > 0) == (len(r.Tests) > 0):
		return errors.New("a rule needs either scenarios or tests; for both, write two rules")
	case len(r.Tests) > 0 && (r.Targets != nil || r.Regions != nil || r.Match != nil):
		return errors.New("JUnit cases have no targets, regions or match; those belong in a rule with scenarios")
	case r.Targets != nil && len(r.Targets) == 0:
		return wrong("targets", "targets is empty; name some, or leave it out")
	case r.Regions != nil && len(r.Regions) == 0:
		return wrong("regions", "regions is empty; name some, or leave it out")
	case r.MinRuns != nil && *r.MinRuns < 1:
		return wrong("minRuns", "minRuns must be at least 1")
	case r.MaxFailureRate != nil && (math.IsNaN(*r.MaxFailureRate) || *r.MaxFailureRate < 1e-6 || *r.MaxFailureRate >= 1):
		return wrong("maxFailureRate", "maxFailureRate must be from 0.000001 to under 1, such as 0.05 for 5%%; to block on any failure, leave it out")
	}
	return nil
}

// Validate refuses a waiver that does not say what it excuses, or why.
func (w Waiver) Validate() error {
	switch {
	case (w.Scenario == "") == (w.Test == ""):
		return errors.New("a waiver needs either scenario or test")
	case w.Test != "" && (w.Target != "" || w.Region != "" || w.Variant != nil):
		return errors.New("JUnit cases have no target or region, and no variant")
	case strings.TrimSpace(w.Reason) == "":
		return wrong("reason", "a waiver needs a reason")
	}
	return nil
}

// Date is a day, such as 2027-01-31, or a moment, such as 2027-01-31T12:00:00Z.
type Date string

// UnmarshalText accepts only what cannot be read in two ways.
func (d *Date) UnmarshalText(text []byte) error {
	if *d = Date(text); d.end().IsZero() {
		return fmt.Errorf("%q is not a date; write one such as 2027-01-31", text)
	}
	return nil
}

func (d Date) end() time.Time {
	if day, err := time.Parse(time.DateOnly, string(d)); err == nil {
		return day.AddDate(0, 0, 1)
	}
	moment, _ := time.Parse(time.RFC3339, string(d))
	return moment
}
