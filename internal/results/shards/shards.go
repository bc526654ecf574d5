// Package shards finds the missing shards of a sharded run.
package shards

import (
	"fmt"
	"strings"
)

// Set collects the shards that are present. Its zero value is empty.
type Set struct {
	splits []*Split
	index  map[string]*Split
}

// Split is one run that was cut into shards.
type Split struct {
	plan    string
	count   int
	present map[int]bool
}

// Add records a shard and returns its Split. Shards with the same plan, count and meta
// belong together. The meta keeps separate runs of one plan apart, such as two
// nights'.
func (s *Set) Add(index, count int, plan string, meta map[string]string) *Split {
	key := fmt.Sprintf("%q %d %q", plan, count, meta)
	if s.index == nil {
		s.index = map[string]*Split{}
	}
	if s.index[key] == nil {
		s.index[key] = &Split{plan: plan, count: count, present: map[int]bool{}}
		s.splits = append(s.splits, s.index[key])
	}
	s.index[key].present[index] = true
	return s.index[key]
}

// Incomplete returns the splits that lack a shard.
func (s *Set) Incomplete() []*Split {
	var incomplete []*Split
	for _, split := range s.splits {
		if len(split.present) < split.count {
			incomplete = append(incomplete, split)
		}
	}
	return incomplete
}

// Gap reads "missing shard 2/4 of plan 3fa9c1".
func (s *Split) Gap() string {
	const named = 8
	var missing []string
	for i := 0; i < s.count && len(missing) < named; i++ {
		if !s.present[i] {
			missing = append(missing, fmt.Sprintf("%d/%d", i, s.count))
		}
	}
	text := "missing shard " + strings.Join(missing, ", ")
	if more := s.count - len(s.present) - len(missing); more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	if s.plan != "" {
		text += fmt.Sprintf(" of plan %.19s", s.plan)
	}
	return text
}
