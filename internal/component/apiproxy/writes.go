package apiproxy

import (
	"maps"
	"slices"
)

// maxWrites bounds the writes that are remembered of a program that never stops.
const maxWrites = 100_000

// dispatch hands a record to all who want it.
func (s *Set) dispatch(r Record) {
	s.listening.Lock()
	if r.Verb.IsWrite() && !r.Routine() && len(s.writes[r.Client]) < maxWrites {
		if s.writes == nil {
			s.writes = map[string][]Record{}
		}
		bare := r
		bare.Object, bare.Previous = nil, nil
		s.writes[r.Client] = append(s.writes[r.Client], bare)
	}
	listeners := slices.Collect(maps.Keys(s.listeners))
	s.listening.Unlock()
	if s.Record != nil {
		s.Record(r)
	}
	for _, listen := range listeners {
		(*listen)(r)
	}
}

// Subscribe tells listen of each record, from many goroutines, until cancel.
func (s *Set) Subscribe(listen func(Record)) (cancel func()) {
	s.listening.Lock()
	defer s.listening.Unlock()
	if s.listeners == nil {
		s.listeners = map[*func(Record)]bool{}
	}
	s.listeners[&listen] = true
	return func() {
		s.listening.Lock()
		defer s.listening.Unlock()
		delete(s.listeners, &listen)
	}
}

// Writes returns the writes that a program has sent, less routine ones and without their objects.
func (s *Set) Writes(client string) ([]Record, error) {
	if _, err := s.Find(client); err != nil {
		return nil, err
	}
	s.listening.Lock()
	defer s.listening.Unlock()
	return slices.Clip(s.writes[client]), nil
}

// ForgetWrites starts the lists of writes afresh. No check may be reading them.
func (s *Set) ForgetWrites() {
	s.listening.Lock()
	defer s.listening.Unlock()
	s.writes = nil
}
