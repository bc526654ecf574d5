package gate

import (
	"slices"

	"github.com/relapse/relapse/internal/results/shards"
)

// runs blocks on a run that is not whole, since what it lacks might have
// failed. Runs that are stale or about another release are left alone.
func (j *judge) runs() {
	filled, relevant := j.relevance()
	var present shards.Set
	matters := map[*shards.Split]bool{}
	for i, source := range j.run.Merged {
		if j.staleness(&source) != "" {
			continue
		}
		elsewhere := filled[i] && !relevant[i] || !slices.ContainsFunc(j.policy.Require, func(rule Rule) bool {
			return rule.Match == nil || differs("meta", rule.Match.Meta, source.Meta) == ""
		})
		if shard := source.Shard; shard != nil {
			split := present.Add(shard.Index, shard.Count, shard.Plan, source.Meta)
			matters[split] = matters[split] || !elsewhere
		}
		if elsewhere {
			continue
		}
		subject := "run " + source.ID
		if source.Interrupted {
			j.block(subject, "it was interrupted, so results are missing")
		}
		for _, text := range source.Errors {
			j.block(subject, "it ended with an error: "+brief(text))
		}
		if !filled[i] && source.Shard == nil {
			j.block(subject, "missing: it holds no results")
		}
	}
	for _, split := range present.Incomplete() {
		if matters[split] {
			j.block("a sharded run", split.Gap()+"; only shards within maxAge and with the same --meta make a set")
		}
	}
}

// relevance says which sources hold anything, and which of those hold
// something that is not about another release.
func (j *judge) relevance() (filled, relevant []bool) {
	filled, relevant = make([]bool, len(j.run.Merged)), make([]bool, len(j.run.Merged))
	for i := range j.run.Results {
		r := &j.run.Results[i]
		filled[r.From] = true
		relevant[r.From] = relevant[r.From] || slices.ContainsFunc(j.policy.Require, func(rule Rule) bool {
			return len(rule.Scenarios) > 0 && rule.Match.mismatch(r, &j.run.Merged[r.From]) == ""
		})
	}
	for _, t := range j.run.Tests {
		filled[t.From], relevant[t.From] = true, true
	}
	return filled, relevant
}
