package plan

import (
	"slices"

	"github.com/relapse/relapse/internal/component/apiproxy"
)

// Case is a plan, and the part of the workload that it is played in.
type Case struct {
	// Steps lists the workload's steps that are kept, from 1. The plan's stage counts among these.
	Steps []int
	// Plan is nil for what is wrong without a fault.
	Plan *Plan
}

// Whole returns the case of a plan in the first steps of its workload.
func Whole(p *Plan, steps int) Case {
	c := Case{Plan: p}
	for step := range steps {
		c.Steps = append(c.Steps, step+1)
	}
	return c
}

// Shrink returns a smaller case of which shows is still true, after at most tries calls.
// It narrows the fault to one step, drops the steps that the fault does not touch, and
// then takes the clock off the fault.
func Shrink(c Case, tries int, shows func(Case) bool) Case {
	adopt := func(smaller Case) {
		if tries--; tries >= 0 && shows(smaller) {
			c = smaller
		}
	}
	if c.Plan == nil {
		return c
	}
	for _, shift := range []int{0, 1} {
		if c.Plan.Across {
			adopt(c.with(func(p *Plan) { p.Stage, p.Across = p.Stage+shift, false }))
		}
	}
	// The last step is where the symptom shows.
	for stage := len(c.Steps) - 1; stage >= 1; stage-- {
		if stage < c.Plan.Stage || stage > c.Plan.Last() {
			adopt(c.without(stage))
		}
	}
	if c.Plan.Duration > 0 && c.Plan.Kind != apiproxy.Delay {
		adopt(c.with(func(p *Plan) { p.Duration = 0 }))
	}
	return c
}

func (c Case) with(edit func(*Plan)) Case {
	c.Plan = new(*c.Plan)
	edit(c.Plan)
	return c
}

func (c Case) without(stage int) Case {
	c.Steps = slices.Delete(slices.Clone(c.Steps), stage-1, stage)
	return c.with(func(p *Plan) {
		if stage < p.Stage {
			p.Stage--
		}
	})
}
