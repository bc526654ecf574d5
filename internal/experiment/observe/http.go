package observe

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/relapse/relapse/internal/experiment/judge"
	"github.com/relapse/relapse/internal/target/world"
)

// serviceHost matches web.svc, web.shop.svc and web.shop.svc.cluster.local.
var serviceHost = regexp.MustCompile(`^([a-z0-9-]+)(?:\.([a-z0-9-]+))?\.svc(?:\.cluster\.local\.?)?$`)

// checkURL does not quote the text, which may hold a password.
func checkURL(text string) error {
	if address, err := url.Parse(text); err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Hostname() == "" {
		return errors.New("this is no URL; write one such as https://shop.example.com/healthz, or http://web.svc:8080/healthz for a Service")
	}
	return nil
}

// NamesService says whether the selection asks a Service, which takes pods that really run.
func (s Selection) NamesService() bool {
	address, err := url.Parse(cmp.Or(s.HTTP, s.URL))
	return err == nil && serviceHost.MatchString(address.Hostname())
}

func (s Selection) hasCredentials() bool {
	for name := range s.Headers {
		if strings.EqualFold(name, "Authorization") {
			return true
		}
	}
	address, err := url.Parse(cmp.Or(s.HTTP, s.URL))
	return err == nil && address.User != nil
}

// response is what a server has answered. Its status is 0 if it has not, and silence then says why.
type response struct {
	status  int
	body    text
	silence error
}

func (s Selection) askHTTP(ctx context.Context, scope world.Scope) ([]unstructured.Unstructured, error) {
	address, err := url.Parse(s.HTTP)
	if err != nil {
		return nil, err
	}
	started := time.Now()
	got, err := s.get(ctx, scope, address)
	if err != nil {
		return nil, err
	}
	object := judge.Object{"name": s.question(), "status": int64(got.status), "seconds": time.Since(started).Seconds(), "error": ""}
	if got.silence != nil {
		object["error"] = got.silence.Error()
	}
	got.body.addTo(object, "body")
	got.body.addJSONTo(object)
	return []unstructured.Unstructured{{Object: object}}, nil
}

// get fails only if nothing is learnt of the server, not even that it is silent.
func (s Selection) get(ctx context.Context, scope world.Scope, address *url.URL) (response, error) {
	if password, given := address.User.Password(); given {
		scope.Secrets.Add(password)
	}
	for name, values := range address.Query() {
		scope.Secrets.AddNamed(name, values[0])
	}
	if service := serviceHost.FindStringSubmatch(address.Hostname()); service != nil {
		return s.getFromService(ctx, scope, address, service[1], cmp.Or(service[2], scope.Namespace))
	}
	// A connection that is kept would go on answering after its listener has gone.
	return s.send(ctx, scope, &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}, address), nil
}

func (s Selection) send(ctx context.Context, scope world.Scope, transport http.RoundTripper, address *url.URL) (got response) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return response{silence: err}
	}
	for name, value := range s.Headers {
		scope.Secrets.AddArguments([]string{name + ": " + value})
		request.Header.Set(name, value)
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	client := http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	answer, err := client.Do(request)
	if err == nil {
		defer func() { _ = answer.Body.Close() }()
		got.status = answer.StatusCode
		_, err = io.Copy(&got.body, io.LimitReader(answer.Body, maxText+1))
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if err != nil {
		return response{silence: cmp.Or(context.Cause(ctx), err)}
	}
	return got
}

// getFromService tells the API server's own troubles from those of the Service.
func (s Selection) getFromService(ctx context.Context, scope world.Scope, address *url.URL, name, namespace string) (response, error) {
	transport, err := rest.TransportFor(scope.Kube.Config)
	if err != nil {
		return response{}, err
	}
	port := cmp.Or(address.Port(), map[string]string{"http": "80", "https": "443"}[address.Scheme])
	proxy := scope.Kube.Typed.CoreV1().RESTClient().Get().Namespace(namespace).Resource("services").Name(address.Scheme + ":" + name + ":" + port).SubResource("proxy").URL()
	proxy.RawPath = proxy.EscapedPath() + cmp.Or(address.EscapedPath(), "/")
	proxy.Path, proxy.RawQuery = proxy.Path+cmp.Or(address.Path, "/"), address.RawQuery
	got := s.send(ctx, scope, transport, proxy)
	var status metav1.Status
	switch {
	case got.silence != nil && ctx.Err() != nil && answers(ctx, scope):
		return got, nil
	case got.silence != nil:
		return got, unanswered{fmt.Errorf("the API server: %w", got.silence)}
	case got.status == http.StatusTooManyRequests && strings.HasPrefix(string(got.body.data), "Too many requests, please try again later."):
		return got, unanswered{errors.New("the API server is throttling")}
	case json.Unmarshal(got.body.data, &status) != nil || status.Kind != "Status" || status.Status != metav1.StatusFailure:
		return got, nil
	case status.Code == http.StatusServiceUnavailable || status.Code == http.StatusNotFound:
		// There is no such Service, it has no endpoints, or the one that was tried is down.
		return response{silence: errors.New(status.Message)}, nil
	case status.Code == http.StatusForbidden:
		return got, errors.New(status.Message)
	}
	return got, unanswered{errors.New("the API server: " + status.Message)}
}

// answers says whether the API server does, after a request through it has timed out.
func answers(ctx context.Context, scope world.Scope) bool {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), scope.Timing.Of(lateness)/2)
	defer cancel()
	return scope.Kube.Typed.Discovery().RESTClient().Get().AbsPath("/version").Do(ctx).Error() == nil
}
