package scenario

import "embed"

//go:embed healthy.yaml
var healthy embed.FS

// Healthy returns the scenario of a managed cluster with nothing wrong.
func (l Library) Healthy() ([]*Scenario, error) {
	s, err := l.load(folder{healthy, "."}, "healthy.yaml")
	return []*Scenario{s}, err
}
