package apiproxy

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	apirequest "k8s.io/apiserver/pkg/endpoints/request"
)

// errNoAnswer makes the server drop the request, as if nothing were there.
var errNoAnswer = errors.New("no answer")

// exchange is one request for a resource, on its way through.
type exchange struct {
	*Proxy
	Record
	request *http.Request
	body    []byte
	// streams says that the answer is a watch, and apply that the request is a server-side apply.
	streams, apply bool
}

func (p *Proxy) roundTrip(request *http.Request) (*http.Response, error) {
	p.mu.Lock()
	crashing := p.crashing
	p.mu.Unlock()
	if crashing || len(p.active(Outage)) > 0 {
		return nil, errNoAnswer
	}
	x, err := p.newExchange(request)
	if err != nil {
		return nil, err
	} else if x == nil {
		return p.upstream.send(request)
	}
	p.count(&p.activity.InFlight, 1)
	defer p.count(&p.activity.InFlight, -1)
	return x.run()
}

// newExchange returns nil for a request that is not for a resource, such as discovery.
func (p *Proxy) newExchange(request *http.Request) (*exchange, error) {
	paths := apirequest.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}
	asSent := *request
	asSent.URL = new(*request.URL)
	asSent.URL.Path = strings.TrimPrefix(request.URL.Path, strings.TrimSuffix(p.upstream.url.Path, "/"))
	info, err := paths.NewRequestInfo(&asSent)
	if err != nil || !info.IsResourceRequest {
		return nil, nil //nolint:nilerr // the API server will say what is wrong with it
	}
	query := request.URL.Query()
	x := &exchange{
		Proxy: p, request: request, streams: info.Verb == "watch", apply: strings.HasPrefix(request.Header.Get("Content-Type"), "application/apply-patch"),
		Record: Record{
			Verb: Verb(strings.TrimSuffix(info.Verb, "collection")), Group: info.APIGroup, Resource: info.Resource, Subresource: info.Subresource,
			Namespace: info.Namespace, Name: info.Name, DryRun: query.Has("dryRun"),
		},
	}
	if x.streams && query.Get("sendInitialEvents") == "true" {
		x.Verb = List
	}
	if x.Verb.IsWrite() && request.Body != nil {
		x.body, err = io.ReadAll(request.Body)
	}
	return x, err
}

func (x *exchange) run() (*http.Response, error) {
	ctx := x.request.Context()
	for _, in := range x.active(Fail, HoldWrite) {
		if !in.mayMatch(x.Record) || in.Kind == Fail && in.Status == http.StatusConflict && !x.mayConflict() || !in.strikes(ctx, x.predict(in)) {
			continue
		}
		if x.Fault = in.Name; in.Kind == Fail {
			x.record(x.Record)
			return x.refuse(in.Status)
		}
		if x.hold(in); ctx.Err() != nil {
			x.record(x.Record)
			return nil, ctx.Err()
		}
	}
	response, err := x.forward()
	if err != nil {
		x.record(x.Record)
		return nil, err
	}
	in := x.faultOnAnswer()
	x.record(x.Record)
	if in == nil {
		return response, nil
	}
	return x.spoil(in, response)
}

// mayConflict says whether the API server could answer 409 Conflict: the request
// has a precondition, or is a create that a quota counts.
func (x *exchange) mayConflict() bool {
	return x.Verb == Create || x.Verb == Update && Encoded(x.body).metadata().ResourceVersion != "" ||
		x.Verb.IsWrite() && bytes.Contains(x.body, []byte(`"resourceVersion"`))
}

// predict returns the record that the request would leave, as far as a fault needs
// it. Only a dry run can tell what a patch makes, and whether an apply creates.
func (x *exchange) predict(in *Injection) Record {
	r := x.Record
	r.Previous = x.versions.current(r)
	switch {
	case r.Verb == Create || r.Verb == Update:
		if r.Object = x.body; r.Name == "" {
			r.Name = r.Object.metadata().Name
		}
	case r.Verb == Delete:
		r.Object = r.Previous
	case r.Verb == Patch && (in.When != nil || x.apply && in.Verb != ""):
		trial := x.outgoing()
		query := trial.URL.Query()
		query.Set("dryRun", metav1.DryRunAll)
		trial.URL.RawQuery = query.Encode()
		if response, body, err := x.sendWhole(trial); err == nil && response.StatusCode/100 == 2 {
			if r.Object = body; response.StatusCode == http.StatusCreated {
				r.Verb = Create
			}
		}
	}
	return r
}

func (x *exchange) outgoing() *http.Request {
	request := x.request.Clone(x.request.Context())
	if len(x.body) > 0 {
		request.Body = io.NopCloser(bytes.NewReader(x.body))
	}
	return request
}

func (x *exchange) sendWhole(request *http.Request) (*http.Response, []byte, error) {
	response, err := x.upstream.send(request)
	if err != nil {
		return nil, nil, err
	}
	body, err := io.ReadAll(response.Body)
	err = errors.Join(err, response.Body.Close())
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, body, err
}

// forward passes the request on, and fills in the record from the answer.
func (x *exchange) forward() (*http.Response, error) {
	if !x.Verb.IsWrite() {
		response, err := x.upstream.send(x.request)
		if err != nil {
			return nil, err
		}
		if x.Status = response.StatusCode; x.streams && x.Succeeded() {
			response.Body = x.newStream(response)
		}
		return response, nil
	}
	before := x.versions.current(x.Record)
	response, body, err := x.sendWhole(x.outgoing())
	if err != nil {
		return nil, err
	}
	if x.Status = response.StatusCode; x.Status == http.StatusCreated && x.Verb == Patch {
		x.Verb = Create
	}
	if x.Succeeded() {
		x.versions.identify(&x.Record, body, Encoded(body).metadata())
	}
	if x.Verb == Delete && x.Object == nil {
		x.Object, x.Previous, x.UID = before, before, string(before.metadata().UID)
	} else if x.Version != "" {
		was := before.metadata()
		if x.Version == was.ResourceVersion {
			x.Previous = before
		}
		x.Unchanged = changesNothing(x.Verb, was.ObjectMeta, x.Object.metadata().ObjectMeta)
	}
	return response, nil
}

// changesNothing compares the last version that has passed with the reply to a write.
func changesNothing(verb Verb, was, is metav1.ObjectMeta) bool {
	if verb == Delete {
		// Others may have written to the object since its deletion began.
		return was.UID == is.UID && was.DeletionTimestamp != nil && was.DeletionTimestamp.Equal(is.DeletionTimestamp)
	}
	// A write that removes the last finalizer is answered with the old resource version.
	return was.ResourceVersion == is.ResourceVersion && slices.Equal(was.Finalizers, is.Finalizers)
}

func (x *exchange) faultOnAnswer() *Injection {
	active := x.active(LoseReply, Crash, Delay)
	i := slices.IndexFunc(active, func(in *Injection) bool {
		return (x.Succeeded() || in.Kind == Delay) && x.Verb != Watch && in.strikes(x.request.Context(), x.Record)
	})
	if i < 0 {
		return nil
	}
	x.Fault = active[i].Name
	return active[i]
}

// spoil does to an answer what its fault says.
func (x *exchange) spoil(in *Injection, response *http.Response) (*http.Response, error) {
	switch in.Kind {
	case LoseReply:
		return x.refuse(http.StatusGatewayTimeout)
	case Crash:
		x.crash()
		return nil, errNoAnswer
	}
	x.hold(in)
	return response, nil
}

// hold returns when a fault lets the request go, or the client gives it up.
func (x *exchange) hold(in *Injection) {
	var timeUp <-chan time.Time
	if in.Kind == Delay && in.Duration > 0 {
		timeUp = time.After(in.Duration)
		// A delay of every request has no end that anyone could wait for.
		if in.Count > 0 {
			x.count(&x.activity.TimedFaults, 1)
			defer x.count(&x.activity.TimedFaults, -1)
		}
	} else {
		x.count(&x.activity.HeldRequests, 1)
		defer x.count(&x.activity.HeldRequests, -1)
	}
	select {
	case <-timeUp:
	case <-in.ended:
	case <-x.request.Context().Done():
	}
}

func (p *Proxy) crash() {
	p.mu.Lock()
	already := p.crashing
	p.crashing = true
	p.mu.Unlock()
	if already {
		return
	}
	p.options.Crash()
	p.mu.Lock()
	p.crashing = false
	p.mu.Unlock()
}

// refuse answers without Retry-After, with which client-go would try again by itself.
func (x *exchange) refuse(code int) (*http.Response, error) {
	resource := schema.GroupResource{Group: x.Group, Resource: x.Resource}
	// As a POST, a 409 would read as AlreadyExists, which says that the object is there.
	status := apierrors.NewGenericServerResponse(code, http.MethodPut, resource, x.Name, "a fault injected by relapse", 0, false).Status()
	status.APIVersion, status.Kind = "v1", "Status"
	body, err := json.Marshal(status)
	return &http.Response{
		StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
	}, err
}
