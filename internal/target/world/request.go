package world

import (
	"io"
	"slices"

	"github.com/relapse/relapse/reports"
)

// Wants says whether the arm lists any of needs.
func (r Request) Wants(needs ...Need) bool {
	return slices.ContainsFunc(needs, func(need Need) bool { return slices.Contains(r.Needs, need) })
}

// WithDefaults returns r with a function that does nothing in place of each
// that is missing.
func (r Request) WithDefaults() Request {
	if r.Log == nil {
		r.Log = func(string) (io.WriteCloser, error) { return noLog{io.Discard}, nil }
	}
	if r.Event == nil {
		r.Event = func(reports.EventKind, string) {}
	}
	if r.Conceal == nil {
		r.Conceal = func(string) {}
	}
	if r.Fail == nil {
		r.Fail = func(error) {}
	}
	return r
}

type noLog struct{ io.Writer }

func (noLog) Close() error { return nil }
