// Package observe holds the checks of a scenario file, and watches an arm's world
// for them.
//
// Feeds turn watches and polls into the entries of a history. Package judge
// decides the checks from that history alone. The Observer joins the two, saves
// the history, and knows when an arm has been watched long enough.
package observe

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/relapse/relapse/internal/experiment/judge"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

const (
	defaultFor    world.Duration = "2s"
	defaultWithin                = world.PodReady
)

// Check is a named claim about the world. It has exactly one of the kinds.
type Check struct {
	// Name says what should be so, in the words that a report will use.
	Name string `json:"name"`
	Claim
}

// Claim is one of the kinds of check.
type Claim struct {
	Always     *Always    `json:"always,omitempty"`
	Eventually *Condition `json:"eventually,omitempty"`
	Preserved  *Preserved `json:"preserved,omitempty"`
	Settles    *Settles   `json:"settles,omitempty"`
	Admits     *Admits    `json:"admits,omitempty"`
	Denies     *Denies    `json:"denies,omitempty"`
}

// Validate asks for exactly one kind.
func (c *Claim) Validate() error {
	given := []bool{c.Always != nil, c.Eventually != nil, c.Preserved != nil, c.Settles != nil, c.Admits != nil, c.Denies != nil}
	if len(slices.DeleteFunc(given, func(is bool) bool { return !is })) != 1 {
		return errors.New("a check needs exactly one of always, eventually, preserved, settles, admits and denies")
	}
	return nil
}

// Selections lists what the claim reads, its main selection first.
func (c *Claim) Selections() []Selection {
	switch {
	case c.Always != nil:
		return c.Always.selections()
	case c.Eventually != nil:
		return c.Eventually.selections()
	case c.Preserved != nil:
		return []Selection{c.Preserved.Of}
	case c.Settles != nil:
		return []Selection{c.Settles.Of}
	}
	return nil
}

// rule words the claim for the judge, less its name and sources.
func (c *Claim) rule(timing world.Timing) judge.Rule {
	switch {
	case c.Always != nil:
		return judge.Rule{Kind: judge.Always, Expression: c.Always.program, Describe: c.Always.describe, MayBeEmpty: c.Always.MayBeEmpty, For: timing.Of(c.Always.For.Or(defaultFor))}
	case c.Eventually != nil:
		e := c.Eventually
		return judge.Rule{
			Kind: judge.Eventually, Expression: e.program, Describe: e.describe, MayBeEmpty: e.MayBeEmpty,
			Within: timing.Of(e.Within.Or(defaultWithin)), For: timing.Of(e.For), Baseline: e.hasBaseline(),
		}
	case c.Preserved != nil:
		return judge.Rule{Kind: judge.Preserved, Expression: c.Preserved.program, For: timing.Of(c.Preserved.For.Or(defaultFor))}
	case c.Settles != nil:
		s := c.Settles
		return judge.Rule{Kind: judge.Settles, Expression: s.program, Within: timing.Of(s.Within.Or(defaultWithin)), For: timing.Of(s.For.Or(defaultFor))}
	}
	return judge.Rule{Kind: judge.DryRun}
}

// Reads says whether the claim's CEL reads a field of one of these names.
func (c *Claim) Reads(fields ...string) bool {
	program := c.rule(world.Timing{}).Expression
	return program != nil && slices.ContainsFunc(fields, program.ReadsField)
}

// DryRuns says whether the claim sends requests through admission, for which
// it needs the right to write.
func (c *Claim) DryRuns() bool { return c.Admits != nil || c.Denies != nil }

// Predicate is a CEL expression over selections.
type Predicate struct {
	// Of is what is judged.
	Of Selection `json:"of"`
	// MayBeEmpty lets the check hold though a selection that it ranges over never
	// had an object. Without it such a check is blind, unless it broke in the control.
	MayBeEmpty bool `json:"mayBeEmpty,omitempty"`
	// Each is CEL over `object`, and must be true of every one. `oldObject` is
	// its previous version, or null.
	Each string `json:"each,omitempty"`
	// All is CEL over `objects`, the whole selection.
	All string `json:"all,omitempty"`
	// With names further selections, each a list in the expression.
	With map[string]Selection `json:"with,omitempty"`
	// Describe is CEL over the same variables, whose text a report shows as what was seen.
	Describe string `json:"describe,omitempty"`

	program, describe *judge.Expression
}

// Validate compiles the expression.
func (p *Predicate) Validate() (err error) {
	if p.program != nil {
		return nil
	}
	if (p.Each == "") == (p.All == "") {
		return errors.New(`give either "each" or "all"`)
	}
	for _, name := range p.withNames() {
		if !judge.IsFreeName(name) {
			return yamlfile.InField("with", fmt.Errorf("%q cannot name a selection in CEL; use a plain word such as pools", name))
		}
	}
	if p.Describe != "" {
		if p.describe, err = (judge.CEL{Text: p.Describe, All: p.All != "", With: p.withNames(), AnyValue: true}).Compile(); err != nil {
			return yamlfile.InField("describe", err)
		}
	}
	if p.Each != "" {
		p.program, err = judge.CEL{Text: p.Each, With: p.withNames()}.Compile()
		return yamlfile.InField("each", err)
	}
	p.program, err = judge.CEL{Text: p.All, All: true, With: p.withNames()}.Compile()
	return yamlfile.InField("all", err)
}

func (p *Predicate) withNames() []string { return slices.Sorted(maps.Keys(p.With)) }

func (p *Predicate) selections() []Selection {
	all := []Selection{p.Of}
	for _, name := range p.withNames() {
		all = append(all, p.With[name])
	}
	return all
}

// Always holds if it is true at every change, from the start of the fault on.
type Always struct {
	Predicate
	// For is how long to watch after the last step. The default is 2s.
	For world.Duration `json:"for,omitempty"`
}

// Condition holds if it comes true after the last step, and is still true when
// the arm ends.
type Condition struct {
	Predicate
	// Within is how long it may take. The default is pod-ready.
	Within world.Duration `json:"within,omitempty"`
	// For is how long it must then stay true. The default is no time.
	For world.Duration `json:"for,omitempty"`
	// Baseline is false for something that is to get done, and so is not true
	// before the fault. The default is true, unless the check selects a step.
	Baseline *bool `json:"baseline,omitempty"`
}

func (c *Condition) hasBaseline() bool {
	if c.Baseline != nil {
		return *c.Baseline
	}
	return !slices.ContainsFunc(c.selections(), func(s Selection) bool { return s.Step != "" })
}

// Preserved holds if each object that was selected before the fault stays, and
// keeps its value.
type Preserved struct {
	// Of is what must stay.
	Of Selection `json:"of"`
	// Value is CEL over `object`.
	Value string `json:"value"`
	// For is how long to watch after the last step. The default is 2s.
	For world.Duration `json:"for,omitempty"`

	program *judge.Expression
}

// Validate compiles the expression.
func (p *Preserved) Validate() (err error) {
	p.program, err = judge.CEL{Text: p.Value, AnyValue: true}.Compile()
	return yamlfile.InField("value", err)
}

// Settles holds if the selection comes to rest after the last step: nothing
// appears, goes or changes its value any more.
type Settles struct {
	// Of is what must come to rest.
	Of Selection `json:"of"`
	// Value is CEL over `object`. Without it, any write is a change, or for http another status or body.
	Value string `json:"value,omitempty"`
	// Within is how long changes may go on. The default is pod-ready.
	Within world.Duration `json:"within,omitempty"`
	// For is how long the rest must last. The default is 2s.
	For world.Duration `json:"for,omitempty"`

	program *judge.Expression
}

// Validate compiles the expression.
func (s *Settles) Validate() (err error) {
	if s.Value == "" && s.Of.HTTP != "" {
		s.Value = "[object.status, object.?body]" // seconds differs every time
	}
	if s.Value != "" {
		s.program, err = judge.CEL{Text: s.Value, AnyValue: true}.Compile()
	}
	return yamlfile.InField("value", err)
}
