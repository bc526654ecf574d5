package journal

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/relapse/relapse/internal/text/nested"
)

// write is a request that may change the cluster, with its body read.
type write struct {
	*http.Request
	address
	body []byte
	next http.RoundTripper
}

// answer is a response with its body read.
type answer struct {
	*http.Response
	body []byte
}

func (a answer) accepted() bool { return a.StatusCode/100 == 2 }

// refused means that nothing has changed, which a 5xx does not promise.
func (a answer) refused() bool { return a.StatusCode/100 == 4 }

func (a answer) object() (object, error) { return parse(a.Header.Get("Content-Type"), a.body) }

func (w *write) isApply() bool { return strings.Contains(w.Header.Get("Content-Type"), "apply-patch") }

func (w *write) send(ctx context.Context, dryRun bool) (answer, error) {
	req := w.Clone(ctx)
	req.ContentLength = int64(len(w.body))
	req.GetBody = func() (io.ReadCloser, error) {
		if len(w.body) == 0 {
			return http.NoBody, nil
		}
		return io.NopCloser(bytes.NewReader(w.body)), nil
	}
	req.Body, _ = req.GetBody()
	if dryRun {
		query := req.URL.Query()
		query.Set("dryRun", metav1.DryRunAll)
		req.URL.RawQuery = query.Encode()
		req.Header.Set("Accept", runtime.ContentTypeJSON)
	}
	resp, err := w.next.RoundTrip(req)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	read := *resp
	read.Body = io.NopCloser(bytes.NewReader(body))
	return answer{&read, body}, err
}

func (w *write) forward() (*http.Response, error) {
	got, err := w.send(w.Context(), false)
	if err != nil {
		return nil, err
	}
	return got.Response, nil
}

// isDryRun looks in the body too: deletions and evictions say it there.
func (w *write) isDryRun() bool {
	if w.Method != http.MethodDelete && w.subresource != "eviction" || len(w.body) == 0 {
		return w.URL.Query().Has("dryRun")
	}
	sent, _ := parse(w.Header.Get("Content-Type"), w.body)
	if w.Method == http.MethodDelete {
		// With a body, the API server ignores the query.
		return !same(sent["dryRun"], nil)
	}
	return w.URL.Query().Has("dryRun") || !same(nested.Get(sent, "deleteOptions", "dryRun"), nil)
}

// edit rewrites the object that the request sends, as JSON.
func (w *write) edit(change func(metadata object)) error {
	sent, err := parse(w.Header.Get("Content-Type"), w.body)
	if err != nil || sent == nil {
		return fmt.Errorf("the journal cannot read the body of %s %s", w.Method, w.URL.Path)
	}
	change(ensure(sent, "metadata"))
	if w.body, err = json.Marshal(sent); err != nil {
		return err
	}
	if !w.isApply() {
		w.Header.Set("Content-Type", runtime.ContentTypeJSON)
	}
	return nil
}

// parse reads JSON, YAML, or the protobuf that typed clients send.
func parse(contentType string, body []byte) (o object, err error) {
	switch {
	case strings.HasPrefix(contentType, runtime.ContentTypeProtobuf):
		typed, kind, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, nil)
		if err != nil {
			return nil, err
		}
		typed.GetObjectKind().SetGroupVersionKind(*kind)
		if body, err = json.Marshal(typed); err != nil {
			return nil, err
		}
	case !json.Valid(body):
		if body, err = yaml.YAMLToJSON(body); err != nil {
			return nil, err
		}
	}
	return o, decode(body, &o)
}

// call makes a request that is not journalled.
func (s *Scope) call(method, path string) *rest.Request {
	return s.site.Kube.Typed.Discovery().RESTClient().Verb(method).AbsPath(path).Timeout(requestTimeout).
		SetHeader("Accept", runtime.ContentTypeJSON).SetHeader("Content-Type", runtime.ContentTypeJSON)
}

// get returns nil for an object that does not exist.
func (s *Scope) get(ctx context.Context, path string) (object, error) {
	return fetch(ctx, s.call(http.MethodGet, path))
}

func fetch(ctx context.Context, req *rest.Request) (o object, err error) {
	result := req.Do(ctx)
	if err := result.Error(); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	body, _ := result.Raw()
	return o, decode(body, &o)
}

func submit(ctx context.Context, req *rest.Request, body any) error {
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return req.Body(data).Do(ctx).Error()
}
