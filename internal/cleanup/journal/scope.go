package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/kube"
)

// Site is where a scope's changes are made. Every field may be left out.
type Site struct {
	// Kube and Azure are plain clients, which the undo goes through.
	Kube  *kube.Client
	Azure *azure.Client
	// Context lets `relapse clean` find Kube's cluster again. Managed says that
	// Azure hands out its credentials. With neither, it is taken to be Disposable.
	Context *kube.Context
	Managed bool
	// Disposable means that another scope removes the cluster, and with Azure
	// its resource group, so the end of the run need undo nothing inside them.
	Disposable bool
	// Namespace is the arm's own, for the scope of an arm.
	Namespace string
	// ReadOnly makes the scope's clients refuse every change.
	ReadOnly bool
	// Tags go on the Azure resources that the scope creates.
	Tags Tags
	// DefaultTimeout is how long to wait for a deletion; 90s if left out.
	DefaultTimeout time.Duration
	// Note is told what the undo has left as someone else changed it.
	Note func(text string)
}

// place is what the file keeps of a Site. It holds no credential.
type place struct {
	Marking string `json:"marking"`
	// Cluster is the UID of kube-system, which no other cluster shares.
	Cluster        string        `json:"cluster,omitempty"`
	Context        string        `json:"context,omitempty"`
	Kubeconfigs    []string      `json:"kubeconfigs,omitempty"`
	Managed        bool          `json:"managed,omitempty"`
	Disposable     bool          `json:"disposable,omitempty"`
	Namespace      string        `json:"namespace,omitempty"`
	DefaultTimeout time.Duration `json:"patience"`
	Azure          azurePlace    `json:"azure,omitzero"`
}

type azurePlace struct {
	Endpoint     string `json:"endpoint"`
	Subscription string `json:"subscription"`
	Group        string `json:"group,omitempty"`
	Cluster      string `json:"cluster,omitempty"`
	NodeGroup    string `json:"nodeGroup,omitempty"`
}

// Scope is a set of changes that are undone together, such as one arm's.
type Scope struct {
	j    *Journal
	id   int
	site Site
	// marking is unique to the scope, even among processes that share a run.
	marking string

	// The journal's mutex guards these.
	place   place
	placed  bool
	entries []*entry

	// gate is held for reading by each change in flight, so that no undo can
	// overtake the change that it undoes.
	gate  sync.RWMutex
	ended bool
	// owned holds the paths of what the scope has created.
	owned sync.Map
	// tried means that an undo has run to its end.
	tried bool

	keyMu sync.Mutex
	key   []byte

	// reach is set in a dead run's scopes.
	reach *reach
	// undone, if set, hears of each thing that is put back.
	undone func(text string)
}

// Scope starts a set of changes.
func (j *Journal) Scope(site Site) *Scope {
	if site.Note == nil {
		site.Note = func(string) {}
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	s := &Scope{j: j, id: len(j.scopes) + 1, site: site, marking: j.run + "/" + utilrand.String(8)}
	j.scopes = append(j.scopes, s)
	return s
}

func (s *Scope) add(ctx context.Context, e *entry) error {
	site := s.site
	where := place{
		Marking: s.marking, Managed: site.Managed, Namespace: site.Namespace, DefaultTimeout: cmp.Or(site.DefaultTimeout, 90*time.Second),
		Disposable: site.Disposable || site.Kube != nil && site.Context == nil && !site.Managed,
	}
	if site.Context != nil {
		where.Context, where.Kubeconfigs = site.Context.Name, site.Context.Files
	}
	if c := site.Azure; c != nil {
		where.Azure = azurePlace{c.Endpoint(), c.Subscription, c.ResourceGroup, c.Cluster, c.NodeResourceGroup}
	}
	if site.Kube != nil {
		uid, known := s.j.clusters.Load(site.Kube)
		if !known {
			var err error
			if uid, err = clusterUID(ctx, site.Kube); err != nil {
				return err
			}
			s.j.clusters.Store(site.Kube, uid)
		}
		where.Cluster = uid.(string)
	}
	return s.j.add(s, where, e)
}

func clusterUID(ctx context.Context, c *kube.Client) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	system, err := c.Typed.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("identify the cluster: %w", err)
	}
	return string(system.UID), nil
}

// begin admits one change, until done is called.
func (s *Scope) begin(what string) (done func(), err error) {
	if s.site.ReadOnly {
		return nil, fmt.Errorf("%s is refused: this run is read-only", what)
	}
	s.gate.RLock()
	if s.ended {
		s.gate.RUnlock()
		return nil, fmt.Errorf("%s is refused: the clean-up has begun", what)
	}
	return s.gate.RUnlock, nil
}

func (s *Scope) end() {
	s.gate.Lock()
	defer s.gate.Unlock()
	s.ended = true
}

// announce journals a change that the caller goes on to make.
func (s *Scope) announce(e *entry) error {
	done, err := s.begin(e.String())
	if err != nil {
		return err
	}
	defer done()
	return s.add(context.Background(), e)
}

func (s *Scope) owns(path string) bool {
	_, ours := s.owned.Load(path)
	return ours
}

// pending returns what is yet to be undone, latest first.
func (s *Scope) pending() []*entry {
	s.j.mu.Lock()
	defer s.j.mu.Unlock()
	entries := slices.DeleteFunc(slices.Clone(s.entries), func(e *entry) bool { return e.kept })
	slices.Reverse(entries)
	return entries
}

// MayChangeAdmission reports whether the undo may touch a policy or a webhook.
func (s *Scope) MayChangeAdmission() bool {
	return slices.ContainsFunc(s.pending(), func(e *entry) bool {
		return e.Command != nil || e.Kube != nil && strings.HasPrefix(e.Kube.Path, "/apis/admissionregistration.k8s.io/")
	})
}

// Keep leaves the scope's changes in place until `relapse clean`.
func (s *Scope) Keep() {
	s.end()
	for _, e := range s.pending() {
		e.kept = true
	}
}

// KeepNamespace does so for the arm's namespace alone, and says if there is one.
func (s *Scope) KeepNamespace() (kept bool) {
	s.end()
	for _, e := range s.pending() {
		if s.isNamespace(e) {
			e.kept, kept = true, true
		}
	}
	return kept
}

// Release gives the scope's changes up: only their expiry tag ends them now.
func (s *Scope) Release() {
	s.end()
	s.j.strike(s, s.pending()...)
}

// Abandon gives up what lies inside a disposable cluster, and undoes the rest.
func (s *Scope) Abandon(ctx context.Context) error {
	s.end()
	s.dropDisposable()
	return s.Undo(ctx)
}

func (s *Scope) dropDisposable() {
	if !s.place.Disposable {
		return
	}
	s.j.strike(s, slices.DeleteFunc(s.pending(), func(e *entry) bool {
		if e.ARM == nil {
			return e.Kube == nil
		}
		group := groupOf(e.ARM.Path)
		return !strings.EqualFold(group, s.place.Azure.Group) && !strings.EqualFold(group, s.place.Azure.NodeGroup)
	})...)
}

func (s *Scope) isNamespace(e *entry) bool {
	return e.Kube != nil && e.Kube.Action == created && e.Kube.Path == namespacePath(s.place.Namespace)
}

// remains lists what could not be undone.
func (j *Journal) remains(scopes ...*Scope) error {
	var lines []string
	for _, s := range scopes {
		for _, e := range s.pending() {
			line := fmt.Sprintf("%s: %v", e, e.failure)
			if line = strings.Join(strings.Fields(line), " "); !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return errors.New(j.secrets.String("the clean-up failed, and this remains for `relapse clean`:\n  " + strings.Join(lines, "\n  ")))
}
