package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/testenv/planetest"
	"github.com/relapse/relapse/reports"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

// badLine stands between the arm and the API server. Its first watch delivers
// nothing and drops when told to; later ones are answered by resumed.
func badLine(resumed func(http.RoundTripper, *http.Request) (*http.Response, error)) *bench {
	reader, writer := io.Pipe()
	var watches atomic.Int32
	return &bench{
		own: step.Kinds{"drop": &action{func(context.Context, *step.Arm) error { return writer.Close() }}},
		wrap: func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(r *http.Request) (*http.Response, error) {
				if r.URL.Query().Get("watch") != "true" {
					return next.RoundTrip(r)
				}
				if watches.Add(1) > 1 {
					return resumed(next, r)
				}
				context.AfterFunc(r.Context(), func() { writer.Close() })
				return answer(http.StatusOK, reader), nil
			})
		},
	}
}

func answer(code int, body io.ReadCloser) *http.Response {
	return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}
}

func TestAWatchThatDrops(t *testing.T) {
	const blip = "exercise: [BREAK, HEAL, {drop: {}}]" + alwaysGold
	together(t, map[string]func(*testing.T){
		"resumes, and sees what it missed": func(t *testing.T) {
			want(t, badLine(http.RoundTripper.RoundTrip).run(t, blip), reports.Regressed, `"gold" broke`)
		},
		"cannot resume": func(t *testing.T) {
			expired := func(http.RoundTripper, *http.Request) (*http.Response, error) {
				return answer(http.StatusOK, io.NopCloser(strings.NewReader(`{"type":"ERROR","object":{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Expired","code":410,"message":"too old"}}`))), nil
			}
			want(t, badLine(expired).run(t, blip), reports.Inconclusive, "had a gap")
		},
		"is refused from then on": func(t *testing.T) {
			refused := func(http.RoundTripper, *http.Request) (*http.Response, error) {
				return answer(http.StatusForbidden, http.NoBody), nil
			}
			want(t, badLine(refused).run(t, `
exercise: [{drop: {}}, {apply: OTHER}, {delete: {of: &other {apiVersion: v1, kind: ConfigMap, name: other}}}]
expect: [{name: none, always: {of: *other, all: size(objects) == 0, for: 1s}}]`), reports.Error, "watch ConfigMap other")
		},
		"goes silent": func(t *testing.T) {
			want(t, badLine(nil).run(t, "exercise: [BREAK, HEAL]"+alwaysGold), reports.Inconclusive, "fell behind")
		},
		"lags behind another selection": func(t *testing.T) {
			// The settings change first, so a fresh read never shows the other ConfigMap without them.
			result := badLine(http.RoundTripper.RoundTrip).only("settings").run(t, `
exercise: [BREAK, {apply: OTHER}, {run: {command: [sleep, "0.3"]}}, {drop: {}}]
expect:
  - name: in order
    always:
      of: {apiVersion: v1, kind: ConfigMap, name: other}
      with: {settings: SETTINGS}
      all: size(objects) == 0 || settings[0].data.tier == 'lead'
      for: 200ms`)
			want(t, result, reports.Held, "")
		},
	}, func(t *testing.T, test func(*testing.T)) { test(t) })
}

// only keeps the bench's trouble to requests that name something.
func (b *bench) only(name string) *bench {
	trouble := b.wrap
	b.wrap = func(next http.RoundTripper) http.RoundTripper {
		troubled := trouble(next)
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if strings.Contains(r.URL.RawQuery, name) {
				return troubled.RoundTrip(r)
			}
			return next.RoundTrip(r)
		})
	}
	return b
}

func TestAnAPIServerKilledMidRun(t *testing.T) {
	// Nothing tells the engine of the exit here: its own reads must find it.
	mortal, err := planetest.New()
	if err != nil {
		t.Fatal(err)
	}
	defer mortal.Close()
	kill := &action{func(context.Context, *step.Arm) error {
		time.AfterFunc(300*time.Millisecond, func() { _ = mortal.Stop(context.Background(), "kube-apiserver") })
		return nil
	}}
	b := &bench{plane: mortal, own: step.Kinds{"kill": kill}}
	want(t, b.run(t, "exercise: [{kill: {}}]\nexpect: [{name: gold, always: {of: SETTINGS, GOLD, for: 3s}}]"), reports.Error, "connection refused")
}

// background is a step that starts a loop of writes, as a controller would.
func background(write func(ctx context.Context, client *kube.Client, namespace string, n int) bool) *action {
	return &action{func(_ context.Context, arm *step.Arm) error {
		go func() {
			for n := 0; arm.Context().Err() == nil && write(arm.Context(), step.Kube(arm), arm.NamespaceName(), n); n++ {
			}
		}()
		return nil
	}}
}

func setTier(ctx context.Context, client *kube.Client, namespace, tier string) {
	_, _ = client.Typed.CoreV1().ConfigMaps(namespace).Patch(ctx, "settings", types.MergePatchType, fmt.Appendf(nil, `{"data":{"tier":%q}}`, tier), metav1.PatchOptions{})
}

func breed(ctx context.Context, client *kube.Client, namespace string, _ int) bool {
	_, _ = client.Typed.CoreV1().ConfigMaps(namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "young-", Labels: map[string]string{"young": "true"}}}, metav1.CreateOptions{})
	time.Sleep(10 * time.Millisecond)
	return true
}

// later breaks the settings after a delay.
type later struct {
	After time.Duration `json:"after"`
}

func (l *later) Do(ctx context.Context, arm *step.Arm) ([]string, error) {
	return background(func(ctx context.Context, client *kube.Client, namespace string, _ int) bool {
		time.Sleep(l.After)
		setTier(ctx, client, namespace, "lead")
		return false
	}).Do(ctx, arm)
}

func TestWhatHappensAfterTheLastStep(t *testing.T) {
	b := &bench{own: step.Kinds{"later": &later{}, "breed": background(breed), "quarrel": background(func(ctx context.Context, client *kube.Client, namespace string, n int) bool {
		setTier(ctx, client, namespace, fmt.Sprint(n))
		time.Sleep(20 * time.Millisecond)
		return true
	})}}
	const young = "{apiVersion: v1, kind: ConfigMap, selector: young}"
	together(t, map[string]experiment{
		// The guarded arm's own window is over at once: only the control's time keeps it open.
		"a guard that only delays the damage": {`
params: {delay: 4500ms, window: 0s}
control: {params: {delay: 3s, window: 1m}}
fault: [{later: {after: "${{ delay }}"}}]
expect: [{name: gold, always: {of: SETTINGS, GOLD, for: "${{ window }}"}}]`, reports.Regressed, `"gold" broke`},
		"a remedy that does not last": {"fault: [BREAK]\nremedy: [HEAL, {later: {after: 1s}}]\nexpect: [{name: gold, eventually: {of: SETTINGS, GOLD, within: 2s, for: 5s}}]", reports.Regressed, `"gold" broke`},
		"writes that never settle":    {"fault: [{quarrel: {}}]\nexpect: [{name: rest, settles: {of: SETTINGS, within: 300ms, for: 5s}}]", reports.Regressed, "no rest"},
		"writes that keep the value":  {"exercise: [{quarrel: {}}]\nexpect: [{name: rest, settles: {of: SETTINGS, value: object.metadata.labels, within: 300ms, for: 500ms}}]", reports.Held, ""},
		"a runaway, stopped at once":  {"fault: [{breed: {}}]\nexpect: [{name: few, always: {of: " + young + ", all: size(objects) <= 1, for: 1h}}]", reports.Regressed, "2 ConfigMaps"},
		"a runaway past the cap":      {"maxObjects: 20\nfault: [{breed: {}}]\nexpect: [{name: few, always: {of: " + young + ", all: size(objects) >= 0, for: 1h}}]", reports.Error, "more than 20 new ConfigMaps"},
	}, func(t *testing.T, e experiment) { want(t, b.run(t, e.body), e.verdict, e.reason) })
}

func TestWithoutAControlTheWholeWindowIsWatched(t *testing.T) {
	b := &bench{own: step.Kinds{"later": &later{}}}
	e := b.engine(t)
	e.Control = false
	want(t, e.Run(t.Context(), b.job(t, "fault: [{later: {after: 500ms}}]\nexpect: [{name: gold, eventually: {of: SETTINGS, GOLD, within: 3s}}]")), reports.Regressed, `"gold" broke`)
}

func TestFailuresAroundTheExperiment(t *testing.T) {
	leaky := &bench{closeErr: errors.New("a disk remains")}
	want(t, leaky.run(t, alwaysGold), reports.Error, "clean-up: a disk remains")
	want(t, leaky.run(t, "exercise: [BREAK]"+alwaysGold), reports.Regressed, "also, guarded arm: clean-up: a disk remains")

	var closed atomic.Bool
	panicky := &bench{closed: func() { closed.Store(true) }, own: step.Kinds{"oops": &action{func(context.Context, *step.Arm) error { panic("oops") }}}}
	if want(t, panicky.run(t, "exercise: [{oops: {}}]"+alwaysGold), reports.Error, "panic: oops"); !closed.Load() {
		t.Error("the world was left behind")
	}

	asserting := &bench{asserts: []Assertion{{"in Go", func(context.Context, *step.Arm) error { return errors.New("not so") }}}}
	want(t, asserting.run(t, alwaysGold), reports.Regressed, `"in Go" broke: not so`)

	fatal := &bench{asserts: []Assertion{{"in Go", func(context.Context, *step.Arm) error { runtime.Goexit(); return nil }}}}
	want(t, fatal.run(t, alwaysGold), reports.Regressed, "ended its goroutine")

	ctx, interrupt := context.WithCancel(t.Context())
	interrupted := &bench{own: step.Kinds{"interrupt": &action{func(context.Context, *step.Arm) error { interrupt(); return nil }}}}
	want(t, interrupted.engine(t).Run(ctx, interrupted.job(t, "exercise: [{interrupt: {}}]"+alwaysGold)), reports.Error, "interrupted")
}

func TestSecretsReachNoOutput(t *testing.T) {
	const secret = "hunter2-very-private"
	b := &bench{}
	e := b.engine(t)
	result := e.Run(t.Context(), b.job(t, `
  - apply: {object: {apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {password: `+secret+`}}}
exercise:
  - run: {command: [echo, `+secret+`]}
  - patch: {of: &key {apiVersion: v1, kind: Secret, name: key}, merge: {stringData: {password: another-private-one}}}
expect: [{name: kept, preserved: {of: *key, value: object.data}}]`))
	want(t, result, reports.Regressed, "Secret key changed")
	if err := reports.Write(e.Out, reports.Run{Format: reports.Format, ID: "x", StartedAt: time.Now(), Results: []reports.Result{result}}); err != nil {
		t.Fatal(err)
	}
	files := 0
	_ = filepath.WalkDir(e.Out, func(path string, _ os.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		files += min(len(data), 1)
		for _, text := range []string{secret, "aHVudGVyMi12ZXJ5LXByaXZhdGU", "another-private-one", "YW5vdGhlci1wcml2YXRlLW9uZQ"} {
			if strings.Contains(string(data), text) {
				t.Errorf("%s holds %s", path, text)
			}
		}
		return nil
	})
	if files < 5 {
		t.Errorf("searched only %d files", files)
	}
}

func TestOnASharedClusterOnlyNamespacedArmsOverlap(t *testing.T) {
	for body, overlap := range map[string]bool{
		"expect: [{name: gold, always: {of: SETTINGS, GOLD, for: 2s}}]": true,
		policy("UPDATE") + alwaysGold:                                   false,
	} {
		var open atomic.Int32
		var overlapped atomic.Bool
		b := &bench{traits: world.Traits{Shared: true}, closed: func() { open.Add(-1) }, opened: func() {
			if open.Add(1) > 1 {
				overlapped.Store(true)
			}
		}}
		e := b.engine(t)
		var running sync.WaitGroup
		for seed := range 2 {
			job := b.job(t, body)
			job.Seed = int64(seed)
			running.Go(func() { want(t, e.Run(t.Context(), job), reports.Held, "") })
		}
		if running.Wait(); overlapped.Load() != overlap {
			t.Errorf("arms overlapped: %t, want %t, in%s", overlapped.Load(), overlap, body)
		}
	}
}

func TestExploreBrakesARunawayAndWantsDamage(t *testing.T) {
	b := &bench{own: step.Kinds{"breed": background(breed)}}
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	job := b.job(t, "fault: [{breed: {}}]\nexpect: [{name: few, always: {of: {apiVersion: v1, kind: ConfigMap, selector: young}, all: size(objects) <= 1, for: 1m}}]")
	var refusal error
	err := b.engine(t).Explore(ctx, job, reports.Control, func(scene Scene) error {
		defer leave()
		namespace := strings.TrimPrefix(scene.Env[len(scene.Env)-1], "RELAPSE_NAMESPACE=")
		_, refusal = plane.Kube.Typed.CoreV1().ConfigMaps(namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "more"}}, metav1.CreateOptions{})
		return nil
	})
	if err != nil || !kube.Refused(refusal) {
		t.Errorf("Explore: %v; a further create: %v", err, refusal)
	}

	err = b.engine(t).Explore(t.Context(), b.job(t, "fault: [{apply: OTHER}]"+alwaysGold), reports.Control, func(Scene) error { return errors.New("opened") })
	if !errors.Is(err, ErrNoDamage) {
		t.Errorf("without damage: %v", err)
	}
}
