package journal

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"

	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/text/nested"
)

// RunAnnotation names the run that created an object, and after a slash its scope.
const RunAnnotation = "relapse/run"

// Kube returns a client of the site's cluster that journals every change.
func (s *Scope) Kube() (*kube.Client, error) { return s.wrap(s.record) }

// Cordons returns a client that journals its cordons and nothing else: a
// repair is meant to last, but must not leave a node closed.
func (s *Scope) Cordons() (*kube.Client, error) {
	// A node that the user has cordoned is cordoned again after a reimage, for good.
	closed, err := s.site.Kube.Typed.CoreV1().Nodes().List(context.Background(), metav1.ListOptions{FieldSelector: "spec.unschedulable=true"})
	if err != nil {
		return nil, fmt.Errorf("list the cordoned nodes: %w", err)
	}
	return s.wrap(func(w *write) (*http.Response, error) {
		theirs := slices.ContainsFunc(closed.Items, func(node corev1.Node) bool { return node.Name == w.name })
		if theirs || w.qualified() != "nodes" || w.subresource != "" || w.Method != http.MethodPut && w.Method != http.MethodPatch {
			return w.forward()
		}
		return s.update(w, func(node object) object {
			cordon := object{}
			put(cordon, "unschedulable", nested.Get(node, "spec", "unschedulable"))
			return object{"spec": cordon}
		}, nil)
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

func (s *Scope) wrap(record func(*write) (*http.Response, error)) (*kube.Client, error) {
	// A proxy may serve the API under a path of its own.
	var prefix string
	if server, err := url.Parse(s.site.Kube.Config.Host); err == nil && server.Host != "" {
		prefix = strings.TrimRight(server.Path, "/")
	}
	return s.site.Kube.Wrapped(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (_ *http.Response, err error) {
			to, isResource := parseAddress(strings.TrimPrefix(req.URL.Path, prefix))
			if !isResource || !isWrite(req.Method) || storesNothing(to) {
				return next.RoundTrip(req)
			}
			w := &write{Request: req.Clone(req.Context()), address: to, next: next}
			if req.Body != nil {
				defer req.Body.Close()
				if w.body, err = io.ReadAll(req.Body); err != nil {
					return nil, err
				}
			}
			if w.isDryRun() {
				return w.forward()
			}
			done, err := s.begin("the change")
			if err != nil {
				return nil, err
			}
			defer done()
			return record(w)
		})
	})
}

func isWrite(method string) bool {
	return slices.Contains([]string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}, method)
}

func storesNothing(a address) bool {
	return a.group == "authentication.k8s.io" || a.group == "authorization.k8s.io" ||
		slices.Contains([]string{"exec", "attach", "portforward", "proxy", "token"}, a.subresource)
}

func (s *Scope) record(w *write) (*http.Response, error) {
	removal := w.Method == http.MethodDelete || w.subresource == "eviction"
	switch {
	case s.owns(namespacePath(w.namespace)):
		return w.forward()
	case w.Method == http.MethodPost && w.name == "":
		return s.create(w)
	case removal:
		return s.remove(w)
	case w.Method == http.MethodPost:
		return w.forward() // a binding, which nothing can take back
	case !s.owns(w.object()):
		return s.update(w, content, s.addSideEffects)
	case w.isApply() && w.subresource == "":
		// Without the mark, applying the same manifest again would count as a change.
		if err := w.edit(s.mark); err != nil {
			return nil, err
		}
	}
	return w.forward()
}

func (s *Scope) mark(metadata object) { ensure(metadata, "annotations")[RunAnnotation] = s.marking }

func (s *Scope) create(w *write) (*http.Response, error) {
	err := w.edit(func(metadata object) {
		s.mark(metadata)
		// The name must be known before the server has seen it.
		if base := nested.Text(metadata, "generateName"); base != "" && nested.Text(metadata, "name") == "" {
			metadata["name"] = base[:min(len(base), 58)] + utilrand.String(5)
		}
		if w.name == "" {
			w.name = nested.Text(metadata, "name")
		}
	})
	if err != nil {
		return nil, err
	}
	if len(rest.IsValidPathSegmentName(w.name)) > 0 || w.name == "" {
		return w.forward() // for the server to refuse
	}
	sent, err := parse(w.Header.Get("Content-Type"), w.body)
	if err == nil {
		err = s.finder().Create(w.Context(), schema.GroupResource{Group: w.group, Resource: w.resource}, w.namespace, sent)
	}
	if err != nil {
		return nil, fmt.Errorf("the creation is refused: %w", err)
	}
	e := &entry{Kube: &change{Action: created, Path: w.object(), Mark: s.marking}}
	if err := s.add(w.Context(), e); err != nil {
		return nil, err
	}
	got, err := s.commit(w, e)
	if err != nil {
		return nil, err
	}
	if got.StatusCode == http.StatusCreated {
		s.owned.Store(w.object(), true)
		if made, err := got.object(); err == nil {
			s.j.identify(e, &e.Kube.UID, uidOf(made))
			if made["kind"] == "StatefulSet" && nested.Get(made, "spec", "volumeClaimTemplates") != nil &&
				nested.Text(made, "spec", "persistentVolumeClaimRetentionPolicy", "whenDeleted") != "Delete" {
				// They cannot be told from claims that it has found there, whose data must stay.
				s.site.Note(fmt.Sprintf("the claims of StatefulSet %s, and their disks, will outlast the run: delete them from namespace %s yourself", w.name, w.namespace))
			}
		}
	}
	return got.Response, nil
}

// update learns what a request will do from a dry run, which allows for every
// kind of patch, for defaults and for webhooks. It journals what view shows, and
// whatever sideEffects, if given, adds.
func (s *Scope) update(w *write, view func(object) object, sideEffects func(w *write, before, after object) ([]*entry, error)) (*http.Response, error) {
	ctx, at := w.Context(), path.Join(w.object(), w.subresource)
	for range 10 {
		before, err := s.get(ctx, at)
		if err != nil {
			return nil, fmt.Errorf("read %s for the journal: %w", describeObject(at), err)
		}
		if before == nil && w.subresource == "" && (w.isApply() || w.Method == http.MethodPut) {
			return s.create(w)
		}
		trial, err := w.send(ctx, true)
		if err != nil {
			return nil, err
		}
		if !trial.accepted() {
			return trial.Response, nil
		}
		after, err := trial.object()
		if err != nil {
			return nil, err
		}
		if nested.Text(before, "metadata", "resourceVersion") != nested.Text(after, "metadata", "resourceVersion") {
			continue // someone else's change lies between the two
		}
		touched := difference(view(before), view(after))
		if touched.empty() {
			return w.forward()
		}
		// These come first, so that they are made again only once their cause has been undone.
		var entries []*entry
		if sideEffects != nil {
			if entries, err = sideEffects(w, before, after); err != nil {
				return nil, err
			}
		}
		e, err := s.addChange(ctx, &change{Action: changed, Path: at, fields: touched})
		if err != nil {
			s.j.strike(s, entries...)
			return nil, err
		}
		got, err := s.commit(w, append(entries, e)...)
		return got.Response, err
	}
	return nil, fmt.Errorf("%s changes too often for the journal to follow", describeObject(at))
}

// content is an object without the server's bookkeeping.
func content(o object) object {
	o = maps.Clone(o)
	metadata := maps.Clone(ensure(o, "metadata"))
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "deletionTimestamp", "deletionGracePeriodSeconds"} {
		delete(metadata, field)
	}
	o["metadata"] = metadata
	return o
}

func (s *Scope) addChange(ctx context.Context, c *change) (*entry, error) {
	if to, _ := parseAddress(c.Path); to.qualified() == "secrets" {
		if err := s.seal(ctx, c); err != nil {
			return nil, err
		}
	}
	e := &entry{Kube: c}
	return e, s.add(ctx, e)
}

// commit makes a change that has been journalled. Ctrl-C does not cut it off:
// the server might go on, and land it after its undo.
func (s *Scope) commit(w *write, entries ...*entry) (answer, error) {
	if err := w.Context().Err(); err != nil {
		s.j.strike(s, entries...)
		return answer{}, err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.Context()), requestTimeout)
	defer cancel()
	got, err := w.send(ctx, false)
	s.j.step("changed")
	if err != nil {
		return answer{}, err
	}
	if got.refused() {
		s.j.strike(s, entries...)
	}
	return got, nil
}
