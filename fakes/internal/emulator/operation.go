package emulator

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/relapse/relapse/fakes/internal/doc"
	"github.com/relapse/relapse/internal/azure/emulatorapi"
)

// Operations take just long enough for a client to see them running.
const (
	latency    = 30 * time.Millisecond
	aksLatency = 80 * time.Millisecond
)

// task is what an operation does. Its functions run under the lock, and any may be nil.
type task struct {
	// state is the resource's provisioningState meanwhile. Empty leaves that alone, also afterwards.
	state string
	// instant shows no state unless a fault strikes, as for a write that changes nothing.
	instant bool
	work    func(context.Context) error
	// after runs however the operation ends, once the resource has its final state.
	after func(error)
	// result is the body at the Location URL.
	result func() doc.Object
}

// operation is a long-running operation.
type operation struct {
	id, region, state string
	kind              *kind
	latency           time.Duration
	start, end        time.Time
	cancel            context.CancelCauseFunc
	done              chan struct{}

	status string
	err    *azureError
	result doc.Object
}

// begin starts an operation on c.resource.
func (s *Server) begin(c *call, t task) *operation {
	r := c.resource
	op := &operation{
		id: uuid.NewString(), region: r.region(), state: t.state, kind: r.kind,
		latency: latency, start: time.Now(), done: make(chan struct{}), status: "InProgress",
	}
	if r.kind.provider() == aksProvider {
		op.latency = aksLatency
	}
	s.operations[op.id] = op
	slow := s.faults.Strike(c.scope(), emulatorapi.SlowOperation)
	fail := s.faults.Strike(c.scope(), emulatorapi.FailOperation)
	ctx, cancel := context.WithCancelCause(s.ctx)
	op.cancel = cancel

	finish := func(err error) {
		op.end, op.status = time.Now(), succeeded
		if err != nil && ctx.Err() != nil {
			op.status, op.err = canceled, asError(context.Cause(ctx))
		} else if err != nil {
			op.status, op.err = failed, asError(err)
		} else if t.result != nil {
			op.result = t.result()
		}
		r.running = slices.DeleteFunc(r.running, func(other *operation) bool { return other == op })
		if t.state != "" && !slices.ContainsFunc(r.running, func(other *operation) bool { return other.state != "" }) {
			r.state = op.status
		}
		if t.after != nil {
			t.after(err)
		}
		cancel(nil)
		close(op.done)
	}
	if t.instant && slow == nil && fail == nil {
		finish(nil)
		return op
	}
	r.state = cmp.Or(t.state, r.state)
	r.running = append(r.running, op)
	s.workers.Go(func() {
		err := cmp.Or(pause(ctx, op.latency, nil), hold(ctx, slow))
		s.mu.Lock()
		defer s.mu.Unlock()
		switch err = cmp.Or(err, ctx.Err()); {
		case err == nil && fail != nil:
			err = injected(fail)
		case err == nil && t.work != nil:
			err = t.work(ctx)
		}
		finish(err)
	})
	return op
}

func (s *Server) await(op *operation) {
	_ = s.unlocked(func() error { <-op.done; return nil })
}

// urls returns the Azure-AsyncOperation and Location URLs, which each provider spells its own way.
func (op *operation) urls(c *call) (status, result string) {
	base := "https://" + c.Host + "/subscriptions/" + c.subscription
	regional := base + "/providers/" + op.kind.provider() + "/locations/" + op.region
	end := "/" + op.id + "?api-version=" + c.version
	switch {
	case op.kind.name == groupType:
		return "", base + "/operationresults" + end
	case op.kind.name == diskType:
		return regional + "/DiskOperations" + end, regional + "/DiskOperations" + end + "&monitor=true"
	case op.kind.provider() == computeProvider:
		return regional + "/operations" + end, regional + "/operations" + end + "&monitor=true"
	case op.kind.provider() == aksProvider:
		end = "/" + op.id + "?api-version=2017-08-31"
		return regional + "/operations" + end, regional + "/operationresults" + end
	}
	return regional + "/operations" + end, regional + "/operationResults" + end
}

// pollHeader paces clients in milliseconds. Retry-After is only for those that know
// nothing finer and would wait 5 or 10 s, since az would prefer it.
func (op *operation) pollHeader(c *call) http.Header {
	elapsed := time.Since(op.start)
	wait := min(max(op.latency-elapsed, elapsed/4, 10*time.Millisecond), 500*time.Millisecond)
	header := http.Header{"Retry-After-Ms": {strconv.FormatInt(wait.Milliseconds()+1, 10)}}
	if agent := strings.ToLower(c.UserAgent()); strings.Contains(agent, "go-autorest") || strings.Contains(agent, "hashicorp") {
		header.Set("Retry-After", "1")
	}
	return header
}

// accepted is the 202 of a DELETE or POST.
func (op *operation) accepted(c *call) reply {
	answer := reply{status: http.StatusAccepted, header: op.pollHeader(c)}
	status, result := op.urls(c)
	if status != "" {
		answer.header.Set("Azure-AsyncOperation", status)
	}
	answer.header.Set("Location", result)
	return answer
}

// written is the answer to a PUT or PATCH, which shows the resource.
func (op *operation) written(c *call, status int) reply {
	answer := op.accepted(c)
	shown := c.resource.reply(status)
	answer.status, answer.body = status, shown.body
	if status != http.StatusAccepted {
		answer.header.Del("Location")
	}
	if etag := shown.header.Get("Etag"); etag != "" && op.kind.provider() == computeProvider {
		answer.header.Set("Etag", etag)
	}
	return answer
}

func (c *call) polls() bool {
	return c.kind == nil && c.Method == http.MethodGet && (c.tailIs("operationresults", "*") ||
		c.tailIs("providers", "*", "locations", "*", "*", "*") && strings.Contains(strings.ToLower(c.tail[4]), "operation"))
}

// polled returns the operation that c asks about, or nil.
func (s *Server) polled(c *call) *operation {
	if !c.polls() {
		return nil
	}
	return s.operations[strings.ToLower(c.tail[len(c.tail)-1])]
}

func (s *Server) poll(c *call) (reply, error) {
	op := s.polled(c)
	if op == nil {
		return reply{}, refuse(http.StatusNotFound, "NotFound", "Operation '%s' was not found.", c.tail[len(c.tail)-1])
	}
	if !strings.EqualFold(c.tail[len(c.tail)-2], "operationresults") && !c.URL.Query().Has("monitor") {
		return op.statusReply(c), nil
	}
	switch {
	case op.end.IsZero():
		answer := op.accepted(c)
		answer.header.Del("Azure-AsyncOperation")
		return answer, nil
	case op.err != nil:
		return reply{}, op.err
	case op.result != nil:
		return ok(op.result), nil
	case op.kind.provider() == aksProvider:
		return reply{status: http.StatusNoContent}, nil
	}
	return reply{status: http.StatusOK}, nil
}

func (op *operation) statusReply(c *call) reply {
	body := doc.Object{"name": op.id, "status": op.status, "startTime": timestamp(op.start)}
	if op.end.IsZero() {
		return reply{http.StatusOK, op.pollHeader(c), body}
	}
	body["endTime"] = timestamp(op.end)
	if op.err != nil {
		body["error"] = op.err
	}
	if op.result != nil {
		body.Set("properties.output", op.result)
	}
	return ok(body)
}
