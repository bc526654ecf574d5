package faults

import (
	"slices"

	"github.com/relapse/relapse/internal/azure/emulatorapi"
)

// Boot is what a label loss is matched against.
type Boot struct {
	Region, Pool, Node string
	Instance           int
	Reimage            bool
}

// AddLoss starts a label loss, and returns it with its ID.
func (s *Set) AddLoss(l emulatorapi.LabelLoss) emulatorapi.LabelLoss {
	s.mu.Lock()
	defer s.mu.Unlock()
	l.ID, l.Nodes = s.nextID(), []string{}
	stored := l
	s.losses = append(s.losses, &stored)
	return l
}

// Losses returns the label losses in the order they were added.
func (s *Set) Losses() []emulatorapi.LabelLoss {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := []emulatorapi.LabelLoss{}
	for _, l := range s.losses {
		list = append(list, *l) // Nodes is only ever appended to
	}
	return list
}

// RemoveLoss ends a label loss.
func (s *Set) RemoveLoss(id string) (emulatorapi.LabelLoss, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, l := range s.losses {
		if l.ID == id {
			s.losses = slices.Delete(s.losses, i, i+1)
			return *l, true
		}
	}
	return emulatorapi.LabelLoss{}, false
}

// Lose says whether a boot loses its pool's labels and taints, and which system labels go too.
func (s *Set) Lose(b Boot) (lost bool, systemLabels []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.losses {
		covered := unsetOr(l.Region, b.Region) && unsetOr(l.Pool, b.Pool) &&
			(len(l.Instances) == 0 || slices.Contains(l.Instances, b.Instance)) &&
			(!b.Reimage || l.SurvivesReimage)
		if !covered || !s.seed.chance(l.Rate, b.Region, b.Pool, b.Instance) {
			continue
		}
		lost, systemLabels = true, append(systemLabels, l.SystemLabels...)
		if !b.Reimage || !slices.Contains(l.Nodes, b.Node) {
			l.Nodes = append(l.Nodes, b.Node)
		}
	}
	return lost, systemLabels
}
