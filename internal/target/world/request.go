package world

import (
	"fmt"
	"io"
	"slices"

	"github.com/relapse/relapse/reports"
)

// Wants says whether the arm lists any of needs.
func (r Request) Wants(needs ...Need) bool {
	return slices.ContainsFunc(needs, func(need Need) bool { return slices.Contains(r.Needs, need) })
}

// ReplacesAttachDetach says that a component attaches volumes in the controller manager's place.
func (r Request) ReplacesAttachDetach() bool {
	return slices.Contains(r.WithoutControllers, "attachdetach") || slices.Contains(r.WithoutControllers, "persistentvolume-attach-detach-controller")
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
	if r.AzureCall == nil {
		r.AzureCall = func(AzureCall) {}
	}
	if r.AddSecret == nil {
		r.AddSecret = func(string) {}
	}
	if r.Fail == nil {
		r.Fail = func(error) {}
	}
	return r
}

// AzureCall is one try of one request to ARM. Status is 0 where no answer came.
type AzureCall struct {
	Method, Path string
	Status       int
}

func (c AzureCall) String() string { return fmt.Sprintf("%s %s %d", c.Method, c.Path, c.Status) }

type noLog struct{ io.Writer }

func (noLog) Close() error { return nil }
