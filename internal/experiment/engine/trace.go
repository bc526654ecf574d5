package engine

import (
	"bufio"
	"encoding/json"
	"errors"
	"slices"
	"sync"

	"github.com/relapse/relapse/internal/component/apiproxy"
	"github.com/relapse/relapse/reports"
)

// startTrace prepares a proxy for each program that a fault or the job names, and
// saves what passes through them. Call stop once the programs have ended.
func (a *arm) startTrace() (stop func() error, err error) {
	// The guarded arm's script has every step of the control's, so both arms get the same proxies.
	programs, err := a.job.Scenario.Programs(a.job.Set, true)
	clients := slices.Concat(programs.Proxied, a.job.Traced)
	if err != nil || len(clients) == 0 && !a.engine.Trace {
		return func() error { return nil }, err
	}
	file, err := a.files.open("trace.jsonl")
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	buffer := bufio.NewWriterSize(file, 32<<10)
	lines := json.NewEncoder(buffer)
	a.proxies = &apiproxy.Set{
		Clients: clients, All: a.engine.Trace,
		OnHit: func(text string) { a.events.add(reports.EventFault, text) },
		Record: func(r apiproxy.Record) {
			if a.job.OnTrace != nil {
				a.job.OnTrace(r)
			}
			mu.Lock()
			defer mu.Unlock()
			_ = lines.Encode(r) // the buffer keeps the error for Flush
		},
	}
	return func() error {
		err := a.proxies.Close()
		mu.Lock()
		defer mu.Unlock()
		return errors.Join(err, buffer.Flush(), file.Close())
	}, nil
}
