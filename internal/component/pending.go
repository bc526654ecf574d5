package component

import "fmt"

// Pending says what getting a component's program would take, or "" if it is at hand.
func (b *Builder) Pending(s *Spec) string {
	switch {
	case len(s.Command) > 0 || s.unlisted() != nil:
		return ""
	case !s.fromModule():
		return fmt.Sprintf("%s: build from %s", s.Name, s.Source)
	case b.Store.HasProgram(s.release(s.Version)):
		return ""
	}
	return fmt.Sprintf("%s %s: download the Go module %s, and build it, which takes minutes", s.Name, s.Version, s.Module)
}
