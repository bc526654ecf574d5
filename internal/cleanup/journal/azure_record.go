package journal

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/relapse/relapse/internal/azure"
)

// azureCallTimeout covers a call with all its retries, not the operation that it starts.
const azureCallTimeout = 5 * time.Minute

// Azure returns a client of the site's subscription that journals every change.
func (s *Scope) Azure() *azure.Client { return s.site.Azure.With(azureRecorder{s}) }

type azureRecorder struct{ *Scope }

func (s azureRecorder) Do(req *policy.Request) (*http.Response, error) {
	method, id := req.Raw().Method, strings.TrimRight(req.Raw().URL.Path, "/")
	lower := strings.ToLower(id)
	if !isWrite(method) || !strings.HasPrefix(lower, "/subscriptions/") || method == http.MethodPost && strings.HasPrefix(path.Base(lower), "list") {
		return req.Next()
	}
	done, err := s.begin(method + " " + id)
	if err != nil {
		return nil, err
	}
	defer done()
	c, err := s.foresee(req, id)
	if err != nil {
		return nil, err
	}
	if c == nil {
		return req.Next()
	}
	e := &entry{ARM: c}
	if err := s.add(req.Raw().Context(), e); err != nil {
		return nil, err
	}
	// As in commit: ARM would go on without us.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(req.Raw().Context()), azureCallTimeout)
	defer cancel()
	var tries atomic.Int32
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { tries.Add(1) }})
	resp, err := req.WithContext(ctx).Next()
	s.j.step("changed")
	switch {
	case err != nil:
	case resp.StatusCode/100 == 2 && c.Action == created:
		s.owned.Store(lower, true)
	case resp.StatusCode/100 == 4 && c.Mark == "" && tries.Load() <= 1:
		// After several tries the entry stays: an earlier one may have gone through.
		s.j.strike(s.Scope, e)
	}
	return resp, err
}

// foresee returns what a request is about to change, or nil if that needs no
// entry. It tags what the request creates.
func (s azureRecorder) foresee(req *policy.Request, id string) (*change, error) {
	method := req.Raw().Method
	body, err := bodyOf(req)
	if err != nil {
		return nil, fmt.Errorf("the journal cannot read the body of %s %s: %w", method, id, err)
	}
	if s.inOurs(id) {
		// A write replaces the tags, and ours must outlast it.
		if (method == http.MethodPut || method == http.MethodPatch && body["tags"] != nil) && s.tag(id, body) {
			return nil, runtime.MarshalAsJSON(req, body)
		}
		return nil, nil
	}
	act := actions()[strings.ToLower(path.Base(id))]
	if method == http.MethodPost {
		if act == nil {
			return nil, nil // such as a reimage, which leaves the resource as it was
		}
		id = path.Dir(id)
	}
	c := &change{Path: id, Version: req.Raw().URL.Query().Get("api-version")}
	before, _, err := s.readResource(req.Raw().Context(), c)
	switch {
	case err != nil:
		return nil, fmt.Errorf("read %s for the journal: %w", id, err)
	case before == nil && method == http.MethodPut:
		c.Action = created
		if !s.tag(id, body) {
			return c, nil
		}
		c.Mark = s.j.run
		return c, runtime.MarshalAsJSON(req, body)
	case before == nil:
		return nil, nil
	case method == http.MethodDelete && !canRecreate(id):
		return nil, fmt.Errorf("%s was there before this arm, and could not be brought back, so it is not deleted", id)
	case method == http.MethodDelete:
		c.Action, c.Before = deleted, settings(id, before)
		return c, nil
	case method == http.MethodPost:
		body = act(before, body)
	}
	before = settings(id, before)
	c.Action, c.fields = changed, difference(before, predict(method, c, before, settings(id, body)))
	if c.empty() {
		return nil, nil
	}
	return c, nil
}

func (s *Scope) inOurs(id string) bool {
	for id = strings.ToLower(id); len(id) > 1; id = path.Dir(id) {
		if s.owns(id) {
			return true
		}
	}
	return false
}

// canRecreate is true of what holds no data.
func canRecreate(id string) bool {
	return isPool(id) || isNetwork(id) && typeOf(id) != "microsoft.network/publicipaddresses"
}

func bodyOf(req *policy.Request) (object, error) {
	body := object{}
	if req.Body() == nil {
		return body, nil
	}
	data, err := io.ReadAll(req.Body())
	if err == nil && len(data) > 0 && string(data) != "null" {
		err = decode(data, &body)
	}
	if err != nil {
		return nil, err
	}
	return body, req.RewindBody()
}

// readResource returns nil for a resource that does not exist.
func (s *Scope) readResource(ctx context.Context, c *change) (resource object, etag string, err error) {
	var raw json.RawMessage
	if err := s.site.Azure.Read(ctx, c.url(), &raw); azure.IsNotFound(err) {
		return nil, "", nil
	} else if err != nil {
		return nil, "", err
	}
	err = decode(raw, &resource)
	return resource, azure.ETag(resource), err
}

func (c *change) url() string {
	if c.Version == "" {
		return c.Path
	}
	return c.Path + "?api-version=" + c.Version
}
