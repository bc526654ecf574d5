// Package emulator is Azure Resource Manager and three of its resource
// providers, as an HTTP handler.
//
// The protocol (routing, errors, paging, ETags, long-running operations) is
// shared, and each resource type is a kind in a file of its own. One lock
// guards all state. Handlers and operations hold it throughout, except while
// they wait for Kubernetes or for another operation.
package emulator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/relapse/relapse/fakes/internal/faults"
	"github.com/relapse/relapse/fakes/internal/signin"
	"github.com/relapse/relapse/internal/azure/emulatorapi"
)

// Subscription is the one that GET /subscriptions lists. Any other id works too.
const Subscription = "00000000-0000-0000-0000-000000000000"

// Config shapes a Server. Only StartCluster and OnRequest may be left out.
type Config struct {
	StartCluster      func(context.Context, ClusterSpec) (Cluster, error)
	OnRequest         func(Request)
	Token             string
	Seed              int64
	KubernetesVersion string
	PageSize          int
	DrainTimeout      time.Duration
}

// Request is one that the emulator has answered.
type Request struct {
	// Operation is ARM's name for it, such as Microsoft.Compute/disks/write.
	// It is empty for sign-in and control requests.
	Method, Path, Operation string
	// Status is 0 if the caller gave up first.
	Status int
}

// String returns the method, the path and the status.
func (r Request) String() string { return fmt.Sprintf("%s %s %d", r.Method, r.Path, r.Status) }

// Server is the emulator.
type Server struct {
	config    Config
	seed      faults.Seed
	faults    *faults.Set
	authority signin.Authority
	mux       *http.ServeMux
	kinds     map[string]*kind

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu         sync.Mutex
	resources  map[string]*resource
	operations map[string]*operation
	created    int
	quirks     quirks
}

// New returns an emulator with no resources.
func New(config Config) *Server {
	s := &Server{
		config:     config,
		seed:       faults.Seed(config.Seed),
		faults:     faults.NewSet(faults.Seed(config.Seed)),
		authority:  signin.Authority{Token: config.Token},
		mux:        http.NewServeMux(),
		kinds:      map[string]*kind{},
		resources:  map[string]*resource{},
		operations: map[string]*operation{},
		quirks:     quirks{emulatorapi.DefaultProvider()},
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	for _, k := range []*kind{
		s.groupKind(), s.clusterKind(), s.poolKind(), s.scaleSetKind(), s.instanceKind(), s.diskKind(),
		s.networkKind(), s.subnetKind(), s.routeTableKind(), s.routeKind(),
		s.securityGroupKind(), s.securityRuleKind(), s.interfaceKind(),
	} {
		s.kinds[strings.ToLower(k.name)] = k
	}
	s.authority.Register(s.mux)
	return s
}

// Close ends every operation and stops every cluster.
func (s *Server) Close(ctx context.Context) error {
	s.mu.Lock()
	s.cancel() // under the lock, so that no handler starts an operation afterwards
	s.mu.Unlock()
	s.workers.Wait()

	s.mu.Lock()
	defer s.mu.Unlock()
	var errs []error
	for _, cluster := range s.everywhere(clusterType) {
		errs = append(errs, s.stopKubernetes(ctx, cluster))
	}
	return errors.Join(errs...)
}

// ServeHTTP answers sign-in, control and ARM requests.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set(emulatorapi.Header, "true")
	w.Header().Set("X-Ms-Request-Id", uuid.NewString())
	w.Header().Set("X-Ms-Correlation-Request-Id", uuid.NewString())
	r.Body = http.MaxBytesReader(w, r.Body, 4<<20) // ARM's limit
	event := Request{Method: r.Method, Path: r.URL.Path}
	// Told before the answer is sent, so that the caller's next request is never logged first.
	out := &reporter{ResponseWriter: w, report: func(status int) {
		event.Status = status
		if s.config.OnRequest != nil {
			s.config.OnRequest(event)
		}
	}}

	if _, pattern := s.mux.Handler(r); pattern != "" && !strings.Contains(r.URL.Path, "//") {
		s.mux.ServeHTTP(out, r)
		return
	}
	var answer reply
	var err error
	switch {
	case !s.authority.Accepts(r):
		err = unauthorized(r)
	case strings.HasPrefix(r.URL.Path, "/relapse/"):
		answer, err = s.control(r)
	default:
		c := s.parse(r)
		event.Operation = c.operation
		answer, err = s.serve(c)
	}
	if errors.Is(err, context.Canceled) {
		out.report(0)
		panic(http.ErrAbortHandler) // returning would send an empty 200
	}
	if err != nil {
		answer = asError(err).reply()
	}
	answer.write(out)
}

type reporter struct {
	http.ResponseWriter
	report func(status int)
}

func (r *reporter) WriteHeader(status int) {
	r.report(status)
	r.ResponseWriter.WriteHeader(status)
}

type reply struct {
	status int
	header http.Header
	body   any
}

func ok(body any) reply { return reply{status: http.StatusOK, body: body} }

func (r reply) write(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.header)
	if r.body == nil {
		w.WriteHeader(r.status)
		return
	}
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(r.status)
	_ = json.NewEncoder(w).Encode(r.body) // the caller has hung up
}

// unlocked runs f without the lock. Any resource may have changed when it returns.
func (s *Server) unlocked(f func() error) error {
	s.mu.Unlock()
	defer s.mu.Lock()
	return f()
}
