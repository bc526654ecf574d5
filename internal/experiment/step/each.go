package step

import (
	"errors"

	"github.com/relapse/relapse/internal/kube"
)

// Each writes to each item, and gathers what changed. It goes on past a refusal:
// a guard that stops only the first of several writes must not pass for one that
// stops them all.
func Each[T any](items []T, write func(T) (changed []string, err error)) ([]string, error) {
	var changed []string
	var refusals []error
	for _, item := range items {
		names, err := write(item)
		changed = append(changed, names...)
		if kube.Refused(err) {
			refusals = append(refusals, err)
		} else if err != nil {
			return changed, err
		}
	}
	return changed, errors.Join(refusals...)
}
