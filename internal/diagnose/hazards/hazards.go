// Package hazards recognises the conditions behind the catalog's incidents. Its
// detectors are pure functions of small typed inputs, so that files, a live cluster
// and a remedy's final check before a change are all judged alike.
package hazards

// Source is where an input was read. It is zero for what came from an API.
type Source struct {
	File string
	Line int
}

func deref[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}
