package apiproxy_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/relapse/relapse/internal/component/apiproxy"
)

// transcript is what one watch has delivered.
type transcript struct {
	mu             sync.Mutex
	events         []string
	synced, closed bool
	err            error
}

func follow(t *testing.T, w watch.Interface) *transcript {
	t.Cleanup(w.Stop)
	s := &transcript{}
	go func() {
		for event := range w.ResultChan() {
			s.mu.Lock()
			switch object, _ := event.Object.(*corev1.ConfigMap); event.Type {
			case watch.Error:
				s.err = apierrors.FromObject(event.Object)
			case watch.Bookmark:
				s.synced = s.synced || object.Annotations[metav1.InitialEventsAnnotationKey] == "true"
			default:
				s.events = append(s.events, fmt.Sprint(event.Type, object.Name, object.ResourceVersion, object.Data))
			}
			s.mu.Unlock()
		}
		s.mu.Lock()
		s.closed = true
		s.mu.Unlock()
	}()
	return s
}

func (s *transcript) now() transcript {
	s.mu.Lock()
	defer s.mu.Unlock()
	return transcript{events: slices.Clone(s.events), synced: s.synced, closed: s.closed, err: s.err}
}

func (r *rig) write(t *testing.T, random *rand.Rand, n int) {
	name, ctx := fmt.Sprint("c", random.IntN(3)), t.Context()
	switch {
	case !r.exists(t, name):
		must(r.direct.Create(ctx, configMap(name, fmt.Sprint(n)), metav1.CreateOptions{}))
	case random.IntN(3) == 0:
		must(0, r.direct.Delete(ctx, name, metav1.DeleteOptions{}))
	default:
		must(r.direct.Update(ctx, configMap(name, fmt.Sprint(n)), metav1.UpdateOptions{}))
	}
}

// Whatever faults come and go, a client sees the API server's own history: all of
// it, or a start of it and then a 410. While a fault holds, it sees nothing new.
func TestAWatchShowsOnlyTheRealHistory(t *testing.T) {
	inBothEncodings(t, func(t *testing.T, r *rig) {
		random, expiries, written := rand.New(rand.NewPCG(1, 2)), 0, 0
		for round := range 12 {
			from := metav1.ListOptions{LabelSelector: "test", AllowWatchBookmarks: true}
			from.ResourceVersion = must(r.direct.List(t.Context(), from)).ResourceVersion
			real, seen := follow(t, must(r.direct.Watch(t.Context(), from))), follow(t, must(r.proxied.Watch(t.Context(), from)))
			total, expiredAt := 0, -1
			for i := 0; i < 3 && expiredAt < 0; i++ {
				fault := apiproxy.Fault{Kind: apiproxy.HoldWatch, Resource: "configmaps", Skip: random.IntN(3)}
				if random.IntN(5) == 0 {
					fault.Kind, expiredAt = apiproxy.ExpireWatch, total+fault.Skip
					expiries++
				}
				in, held := r.Inject(fault), 1+random.IntN(3)
				for range fault.Skip + held {
					written++
					r.write(t, random, written)
				}
				await(t, "the hold", func() bool { return r.Activity().HeldEvents == held && len(seen.now().events) >= total+fault.Skip })
				if got := len(seen.now().events); got != total+fault.Skip {
					t.Fatalf("round %d: %d events came through, want %d", round, got, total+fault.Skip)
				}
				total += fault.Skip + held
				in.End()
				await(t, "the release", func() bool { s := seen.now(); return s.closed || len(s.events) >= total })
			}
			await(t, "the real watch", func() bool { return len(real.now().events) == total })
			want, got := real.now().events, seen.now()
			if expiredAt >= 0 {
				want = want[:expiredAt]
			}
			if !slices.Equal(got.events, want) || apierrors.IsResourceExpired(got.err) != (expiredAt >= 0) {
				t.Fatalf("round %d: got %v and %v, want %v", round, got.events, got.err, want)
			}
			r.Inject(apiproxy.Fault{Kind: apiproxy.Outage}).End()
			await(t, "a new connection", func() bool {
				_, err := r.proxied.List(t.Context(), metav1.ListOptions{})
				return err == nil && r.Activity() == apiproxy.Activity{}
			})
		}
		if expiries == 0 {
			t.Error("no watch was expired")
		}
	})
}

func TestAStreamedListIsNotHeld(t *testing.T) {
	inBothEncodings(t, func(t *testing.T, r *rig) {
		must(r.direct.Create(t.Context(), configMap("old", "1"), metav1.CreateOptions{}))
		in := r.Inject(apiproxy.Fault{Kind: apiproxy.HoldWatch, Resource: "configmaps"})
		seen := follow(t, must(r.proxied.Watch(t.Context(), metav1.ListOptions{
			LabelSelector: "test", SendInitialEvents: new(true), AllowWatchBookmarks: true, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
		})))
		await(t, "the end of the list", func() bool { return seen.now().synced })
		must(r.direct.Create(t.Context(), configMap("new", "1"), metav1.CreateOptions{}))
		if awaitHit(t, in); len(seen.now().events) != 1 {
			t.Errorf("saw %v", seen.now().events)
		}
	})
}
