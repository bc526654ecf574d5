package journal

import (
	"context"
	"errors"

	"github.com/relapse/relapse/internal/azure/agentpool"
)

// Capacity journals the size of a pool that is about to lose machines. The undo
// scales it back, unless restored has been called.
func (s *Scope) Capacity(was agentpool.Capacity) (restored func(), err error) {
	e := &entry{Capacity: &was}
	if err := s.announce(e); err != nil {
		return nil, err
	}
	return func() { s.j.strike(s, e) }, nil
}

func (s *Scope) restoreCapacity(ctx context.Context, e *entry) (did string, err error) {
	if s.site.Azure == nil {
		if s.site.Azure, err = s.reach.azure(ctx, s); err != nil {
			return "", err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, operationTimeout)
	defer cancel()
	pools := agentpool.Client{Azure: s.site.Azure, BusyTimeout: s.place.DefaultTimeout}
	switch scaled, err := pools.Restore(ctx, *e.Capacity); {
	case errors.Is(err, agentpool.ErrResized):
		s.leave(e, err.Error())
	case err != nil:
		return "", err
	case scaled:
		return "restored", nil
	}
	return "", nil
}
