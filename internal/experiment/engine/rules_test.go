package engine

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	history "github.com/relapse/relapse/internal/experiment/judge"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/reports"
)

const (
	none        = `{of: NOTHING, all: "objects.all(o, o.data.tier == 'gold')", for: 200ms`
	deadWebhook = `
guard:
  - apply:
      object:
        apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingWebhookConfiguration
        metadata: {name: "${{ namespace }}"}
        webhooks:
          - name: guard.example.com
            admissionReviewVersions: [v1]
            sideEffects: None
            clientConfig: {service: {name: never-deployed, namespace: nowhere}}
            namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: "${{ namespace }}"}}
            rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: ["*"]}]
`
	other = "object: {apiVersion: v1, kind: ConfigMap, metadata: {name: other}}"
)

func brokenPolicy() string {
	return strings.Replace(policy("'*'"), `expression: "false"`, `expression: "object.data.teir == 'gold'"`, 1)
}

// printsDenial is a fault whose script is denied a write to the named ConfigMap.
func printsDenial(name string) string {
	return `fault: [{run: {command: [sh, -c, "echo 'configmaps \"` + name + `\" is forbidden: admission webhook \"a\" denied the request'; exit 1"], landed: {of: SETTINGS, each: "object.data.tier == 'lead'"}}}]`
}

func TestWhatCouldNotHaveBeenSeenIsNeverHeld(t *testing.T) {
	const held, inconclusive, regressed, failed = reports.Held, reports.Inconclusive, reports.Regressed, reports.Error
	together(t, map[string]experiment{
		"all over nothing":                  {"expect: [{name: x, always: " + none + "}}]", inconclusive, "add mayBeEmpty"},
		"all over nothing, by design":       {"expect: [{name: x, always: " + none + ", mayBeEmpty: true}}]", held, ""},
		"false over nothing":                {"expect: [{name: x, always: {of: NOTHING, all: 'objects.exists(o, true)'}}]", regressed, "0 ConfigMaps"},
		"nothing, and the control broke it": {policy("CREATE") + "fault: [{apply: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: nothing}, data: {tier: lead}}}}]\nexpect: [{name: x, always: " + none + "}}]", held, ""},
		"an exercise that selects nothing":  {"exercise: [{delete: {of: NOTHING}}]" + alwaysGold, inconclusive, "exercise step 1 (delete) selected nothing"},
		"an exercise that waits on nothing": {"exercise: [{wait: " + none + "}}]" + alwaysGold, inconclusive, "selected nothing"},
		"an exercise that changes nothing":  {"exercise: [HEAL]" + alwaysGold, held, ""},
		"a keep that never held":            {policy("UPDATE") + "fault: [BREAK]" + alwaysGold + "keep: [{name: x, always: {of: NOTHING, all: size(objects) == 1}}]", inconclusive, `baseline of the guarded arm was not healthy: "x"`},
		"a keep that the guard broke":       {"guard: [{apply: OTHER}]" + remedied + eventuallyGold + "keep: [{name: x, always: {of: {apiVersion: v1, kind: ConfigMap, name: other}, all: size(objects) == 0}}]", regressed, `"x" broke`},
		"one write across selections":       {"exercise: [BREAK, HEAL]\nexpect: [{name: x, always: {of: {apiVersion: v1, kind: Namespace, name: default}, with: {live: SETTINGS}, each: \"live[0].data.tier == 'gold'\", for: 0s}}]", regressed, `live[settings].data.tier is "lead"`},
		"a dead webhook is no denial":       {deadWebhook + "expect: [{name: x, denies: {message: guard.example.com, " + other + "}}]", inconclusive, "a webhook could not be called"},
		"unless that is what is asked for":  {deadWebhook + "expect: [{name: x, denies: {message: failed calling, " + other + "}}]", held, ""},
		"a dead webhook breaks admits":      {deadWebhook + "expect: [{name: x, admits: OTHER}]", regressed, "failed calling"},
		"a broken policy is no denial":      {brokenPolicy() + "expect: [{name: x, denies: OTHER}]", inconclusive, "a policy's CEL failed"},
		"nor does it stop a fault":          {brokenPolicy() + "fault: [BREAK]" + alwaysGold, failed, "that is no denial"},
		"unless mayFail names it":           {brokenPolicy() + "fault: [{patch: {of: SETTINGS, merge: {data: {tier: lead}}}, mayFail: PolicyError}]" + alwaysGold, held, ""},
		"and it breaks an exercise":         {brokenPolicy() + "exercise: [{apply: OTHER}]" + alwaysGold, regressed, "legitimate work was refused"},
		"a script denied its fault":         {"control: none\nguard: [{apply: OTHER}]\n" + printsDenial("settings") + alwaysGold, held, ""},
		"a denial with no guard or control": {"control: none\n" + printsDenial("settings") + alwaysGold, inconclusive, "did not land"},
		"an excused typo with no control":   {"control: none\nfault: [{run: {command: ['false'], mayFail: 1, landed: {of: NOTHING, all: size(objects) == 1}}}]" + alwaysGold, inconclusive, "the command that failed hit nothing"},
		"a script denied something else":    {"control: none\n" + printsDenial("readme") + alwaysGold, failed, "may have stopped before its fault"},
		"work that gets done":               {"control: none\nfault: [{apply: OTHER}]\nexpect: [{name: x, eventually: {of: {apiVersion: v1, kind: ConfigMap, name: other}, all: size(objects) == 1, baseline: false}}]", held, ""},
		"work that does not":                {"control: none\nfault: [BREAK]\nexpect: [{name: x, eventually: {of: NOTHING, all: size(objects) == 1, within: 200ms, baseline: false}}]", regressed, `"x" broke`},
	}, func(t *testing.T, e experiment) { e.test(t) })
}

func TestWithNoControlAFaultMustBeSeenToHit(t *testing.T) {
	for happened, verdict := range map[bool]reports.Verdict{true: reports.Held, false: reports.Inconclusive} {
		b := &bench{own: step.Kinds{"lurk": &action{func(_ context.Context, arm *step.Arm) error {
			arm.AwaitHit(step.Hit{Name: "it", Happened: func(context.Context) (bool, error) { return happened, nil }})
			return nil
		}}}}
		result := b.run(t, "control: none\nfault: [{lurk: {}}]"+alwaysGold)
		if want(t, result, verdict, ""); result.Controlled || len(result.Arms) != 1 {
			t.Errorf("controlled: %t, with %d arms", result.Controlled, len(result.Arms))
		}
	}
}

func TestAUsersCureIsJudgedOnTheControlsParams(t *testing.T) {
	const body = `
params: {tier: gold}
control: {params: {tier: lead}}
fault: [{patch: {of: SETTINGS, merge: {data: {tier: "${{ tier }}", other: x}}}}]` + alwaysGold
	b := &bench{cure: scenario.Cure{Remedy: "true"}}
	want(t, b.run(t, body), reports.Regressed, `data.tier is "lead"`)
	job := b.job(t, body)
	job.Set = map[string]string{"tier": "gold"}
	want(t, b.engine(t).Run(t.Context(), job), reports.Held, "")
}

func TestTheControlsNamespaceIsNotTheGuardedArmsDamage(t *testing.T) {
	b := &bench{traits: world.Traits{Shared: true}}
	want(t, b.run(t, `
params: {tier: gold}
control: {params: {tier: leftover}}
fault: [{patch: {of: SETTINGS, merge: {data: {tier: "${{ tier }}", other: x}}}}]`+alwaysGold+`
keep: [{name: x, always: {of: {apiVersion: v1, kind: ConfigMap, name: settings, namespace: "*"}, each: "object.?data.?tier.orValue('') != 'leftover'", for: 0s}}]`), reports.Held, "")
}

func TestAWindowInWhichTheAPIServerStalledIsMadeUp(t *testing.T) {
	var stalled atomic.Pointer[chan struct{}]
	b := &bench{
		wrap: func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(r *http.Request) (*http.Response, error) {
				if over := stalled.Load(); over != nil {
					<-*over
				}
				return next.RoundTrip(r)
			})
		},
		// The server stands still for longer than the window, and the cluster then needs a moment.
		own: step.Kinds{"stall": background(func(ctx context.Context, client *kube.Client, namespace string, _ int) bool {
			time.Sleep(100 * time.Millisecond)
			over := make(chan struct{})
			stalled.Store(&over)
			time.Sleep(4 * time.Second)
			close(over)
			time.Sleep(200 * time.Millisecond)
			setTier(ctx, client, namespace, "gold")
			return false
		})},
	}
	want(t, b.run(t, "exercise: [BREAK, {stall: {}}]\nexpect: [{name: gold, eventually: {of: SETTINGS, GOLD, within: 3500ms}}]"), reports.Held, "")
}

func TestAFailureLeavesWhatExplainsIt(t *testing.T) {
	b := &bench{}
	e := b.engine(t)
	job := b.job(t, "fault: [{run: {command: [sh, -c, exit 7], mayFail: 7, landed: {of: NOTHING, all: size(objects) == 1}}}, BREAK]"+alwaysGold+
		"keep: [{name: few, always: {of: NOTHING, all: size(objects) == 0, for: 0s}}]")
	dir := filepath.Join(e.Out, "arms", "test", "seed1", reports.Guarded)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "mine.log"), []byte("my notes"), 0o644); err != nil {
		t.Fatal(err)
	}
	e.Run(t.Context(), job)
	result := e.Run(t.Context(), job)
	want(t, result, reports.Regressed, `ConfigMap settings`)
	if text := result.Text(false); result.FailedArm != reports.Guarded || !strings.Contains(text, "fault step 1 (run) failed in a way that mayFail allows") {
		t.Errorf("the failed arm is %q, and the text:\n%s", result.FailedArm, text)
	}
	for name, part := range map[string]string{"dump/arm-configmaps.json": `"tier": "lead"`, "mine.log": "my notes"} {
		if data, _ := os.ReadFile(filepath.Join(dir, name)); !strings.Contains(string(data), part) {
			t.Errorf("%s holds %q", name, data)
		}
	}
	saved, err := os.Open(filepath.Join(dir, "history.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	defer saved.Close()
	if again, err := history.Replay(t.Context(), saved); err != nil || again.Final()["gold"] != reports.StateBroken {
		t.Errorf("the saved history does not show the damage: %v", err)
	}
}

func TestASecretThatIsLearntLateIsMaskedInEarlierLogs(t *testing.T) {
	b := &bench{}
	e := b.engine(t)
	result := e.Run(t.Context(), b.job(t, `
  - run: {command: [sh, -c, "echo early known-only-later"]}
  - apply: {object: {apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {a: known-only-later}}}`+alwaysGold))
	want(t, result, reports.Held, "")
	if log, _ := os.ReadFile(filepath.Join(e.Out, result.Arms[0].Dir, "run-sh.log")); string(log) != "early [redacted]\n" {
		t.Errorf("the log holds %q", log)
	}
}

func TestAStepThatFloodsItsLogIsStopped(t *testing.T) {
	want(t, (&bench{}).run(t, "exercise: [{run: {command: [yes, '"+strings.Repeat(".", 200)+"']}}]"+alwaysGold), reports.Error, "limit of a step's log")
}
