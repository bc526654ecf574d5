package reports

import (
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"

	"github.com/relapse/relapse/internal/text/plaintext"
)

// detail is one result, shown in full on the page.
type detail struct {
	*Result
	Anchor             string
	Open               bool
	Findings, Commands []fact
	Timeline           *timeline
	Checks             []checkRow
	Changes            []changeView
	Parts              []part
	Logs               []armLog
}

// checkRow is one check across the arms, with nil for an arm that lacks it.
type checkRow struct {
	Name  string
	Keep  bool
	ByArm []*Check
}

// part is a component, with the control arm's version if that differs.
type part struct {
	Component
	InControl string
}

type armLog struct {
	Arm
	More int
}

type changeView struct {
	Arm, Object, What string
	Lines             []diffLine
}

// diffLine has the Sign "+", "-", " ", or "@" for a gap.
type diffLine struct{ Sign, Text string }

func newDetail(r *Result, anchor string) detail {
	const maxEvents, maxChanges = 60, 3
	d := detail{Result: r, Anchor: anchor, Findings: r.findings(), Commands: r.commands(), Timeline: newTimeline(r.Arms)}
	for _, c := range r.Components {
		d.Parts = append(d.Parts, part{Component: c})
	}
	for i, arm := range r.Arms {
		d.addChecks(i)
		for j := range d.Parts {
			if k := slices.IndexFunc(arm.Components, func(c Component) bool { return c.Name == d.Parts[j].Name }); k >= 0 && arm.Name == Control && arm.Components[k].Version != d.Parts[j].Version {
				d.Parts[j].InControl = arm.Components[k].Version
			}
		}
		log := armLog{Arm: arm, More: max(len(arm.Events)-maxEvents, 0)}
		if log.More > 0 { // drop ARM calls first: they are many, and say the least
			log.Events = slices.DeleteFunc(slices.Clone(arm.Events), func(e Event) bool { return e.Kind == EventARM })
			log.Events = log.Events[:min(len(log.Events), maxEvents)]
			log.More = len(arm.Events) - len(log.Events)
		}
		if len(arm.Events)+len(arm.Phases) > 0 {
			d.Logs = append(d.Logs, log)
		}
	}
	for _, arm := range slices.Backward(r.Arms) { // the guarded arm's changes come first
		for _, check := range arm.Checks {
			if c := check.Change; c != nil && len(d.Changes) < maxChanges &&
				!slices.ContainsFunc(d.Changes, func(v changeView) bool { return v.Arm == arm.Name && v.Object == c.Object }) {
				d.Changes = append(d.Changes, c.view(arm.Name))
			}
		}
	}
	return d
}

func (d *detail) addChecks(arm int) {
	for i := range d.Arms[arm].Checks {
		check := &d.Arms[arm].Checks[i]
		at := slices.IndexFunc(d.Checks, func(row checkRow) bool { return row.Name == check.Name && row.ByArm[arm] == nil })
		if at < 0 {
			at = len(d.Checks)
			d.Checks = append(d.Checks, checkRow{Name: check.Name, Keep: check.Keep, ByArm: make([]*Check, len(d.Arms))})
		}
		d.Checks[at].ByArm[arm] = check
	}
}

func (c *Change) view(arm string) changeView {
	const maxLines = 60
	v := changeView{Arm: arm, Object: c.Object, What: "changed"}
	switch {
	case c.Before == "":
		v.What = "appeared"
	case c.After == "":
		v.What = "was deleted"
	}
	before, after := lines(c.Before), lines(c.After)
	add := func(sign string, texts ...string) {
		for _, text := range texts {
			v.Lines = append(v.Lines, diffLine{sign, plaintext.Cap(text, 300)})
		}
	}
	for i, group := range difflib.NewMatcher(before, after).GetGroupedOpCodes(3) {
		if i > 0 || group[0].I1 > 0 {
			add("@", "…")
		}
		for _, op := range group {
			if op.Tag == 'e' {
				add(" ", before[op.I1:op.I2]...)
			} else {
				add("-", before[op.I1:op.I2]...)
				add("+", after[op.J1:op.J2]...)
			}
		}
	}
	if len(v.Lines) == 0 {
		v.What = "did not change"
		add(" ", after...)
	}
	if more := len(v.Lines) - maxLines; more > 0 {
		v.Lines = v.Lines[:maxLines]
		add("@", "… "+plaintext.Count(more, "more line")+" in run.json")
	}
	return v
}

func lines(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(plaintext.Clean(plaintext.Cap(text, 64<<10)), "\n"), "\n")
}
