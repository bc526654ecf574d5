package engine

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/kube"
	"github.com/relapse/relapse/reports"
)

const (
	alwaysGold     = "\nexpect: [{name: gold, always: {of: SETTINGS, GOLD, for: 200ms}}]\n"
	eventuallyGold = "\nexpect: [{name: gold, eventually: {of: SETTINGS, GOLD, within: 1s}}]\n"
	remedied       = "\nfault: [BREAK]\nremedy: [HEAL]\n"
)

type experiment struct {
	body    string
	verdict reports.Verdict
	reason  string
}

func (e experiment) test(t *testing.T) { want(t, (&bench{}).run(t, e.body), e.verdict, e.reason) }

func TestWhatHolds(t *testing.T) {
	together(t, map[string]string{
		"a guard that refuses the fault": policy("UPDATE") + "fault: [BREAK]" + alwaysGold + "keep: [{name: other, admits: OTHER}]",
		"a remedy that heals":            remedied + eventuallyGold,
		"a canary":                       alwaysGold,
		"preserved":                      policy("UPDATE") + "fault: [BREAK]\nexpect: [{name: kept, preserved: {of: SETTINGS, value: object.data, for: 200ms}}]",
		"denies": policy("CREATE") + `fault: [BREAK]
expect: [{name: refused, denies: {message: "hands o.f", object: {apiVersion: v1, kind: ConfigMap, metadata: {name: other}}}}]`,
		"a failure that mayFail names": "fault: [BREAK, {run: {command: [sh, -c, exit 7], mayFail: 7, landed: {of: SETTINGS, GOLD}}}]\nremedy: [HEAL]" + eventuallyGold,
		"a wait that may time out":     "fault: [BREAK, {wait: {of: SETTINGS, GOLD, within: 200ms}, mayFail: Timeout}]\nremedy: [HEAL]" + eventuallyGold,
		"the control's own params": `
params: {tier: gold}
control: {params: {tier: lead}}
fault: [{patch: {of: SETTINGS, merge: {data: {tier: "${{ tier }}", at: "${{ now + 1h }}"}}}}]` + alwaysGold + `
keep: [{name: later, eventually: {of: SETTINGS, each: "timestamp(object.data.at) > now + duration('50m')"}}]`,
		"a check across selections": remedied + `
expect:
  - name: same
    eventually: {of: SETTINGS, with: {all: {apiVersion: v1, kind: ConfigMap, selector: app=x}}, each: "size(all) == 1 && all[0].data.tier == 'gold'", within: 1s}`,
		"a program that keeps running": `
exercise: [{start: {command: [sleep, "600"], ready: {eventually: {of: SETTINGS, GOLD}}}}]` + alwaysGold,
	}, func(t *testing.T, body string) { experiment{body, reports.Held, ""}.test(t) })
}

func TestWhatNeverHolds(t *testing.T) {
	const inconclusive, regressed, failed = reports.Inconclusive, reports.Regressed, reports.Error
	together(t, map[string]experiment{
		"a fault that selects nothing":         {"fault: [{delete: {of: NOTHING}}]" + alwaysGold, inconclusive, "did not land in the control arm"},
		"a fault that changes nothing":         {"fault: [HEAL]" + alwaysGold, inconclusive, "did not land"},
		"a fault that only waits":              {"fault: [{wait: {of: SETTINGS, GOLD}}]" + alwaysGold, inconclusive, "none of its steps changes anything"},
		"a fault of which one step misses":     {"fault: [BREAK, {delete: {of: NOTHING}}]\nremedy: [HEAL]" + eventuallyGold, inconclusive, "fault step 2 (delete)"},
		"a fault that applies what is there":   {"fault: [{apply: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, labels: {app: x}}, data: {tier: gold}}}}]" + alwaysGold, inconclusive, "did not land"},
		"a command that has no effect":         {"fault: [{run: {command: ['true'], landed: {of: NOTHING, all: size(objects) == 1, within: 200ms}}}]" + alwaysGold, inconclusive, "did not land"},
		"a fault refused in the control too":   {policy("UPDATE")[len("\nguard:\n"):] + "fault: [BREAK]" + alwaysGold, inconclusive, "hands off"},
		"a control that breaks no check":       {"fault: [{apply: OTHER}]" + alwaysGold, inconclusive, `"gold" did not break in the control arm`},
		"a control that breaks only some":      {remedied + "expect: [{name: gold, eventually: {of: SETTINGS, GOLD, within: 1s}}, {name: there, always: {of: SETTINGS, all: size(objects) == 1, for: 200ms}}]", inconclusive, `"there" did not break`},
		"a control that heals by itself":       {"fault: [BREAK, HEAL]" + eventuallyGold, inconclusive, "did not break"},
		"always, broken before the fault":      {"  - BREAK\nfault: [{apply: OTHER}]" + alwaysGold, inconclusive, "baseline"},
		"eventually, broken before the fault":  {"  - BREAK\nfault: [{apply: OTHER}]\nremedy: [HEAL]" + eventuallyGold, inconclusive, "baseline"},
		"always, each over nothing":            {"expect: [{name: x, always: {of: NOTHING, each: 'true', for: 200ms}}]", inconclusive, "never saw a ConfigMap nothing"},
		"eventually, each over nothing":        {"expect: [{name: x, eventually: {of: NOTHING, each: 'true', within: 200ms}}]", inconclusive, "never saw"},
		"preserved over nothing":               {"expect: [{name: x, preserved: {of: NOTHING, value: object.data, for: 200ms}}]", inconclusive, "blind"},
		"settles over nothing":                 {"expect: [{name: x, settles: {of: NOTHING, for: 200ms}}]", inconclusive, "blind"},
		"a keep check over nothing":            {remedied + eventuallyGold + "keep: [{name: x, always: {of: NOTHING, each: 'true', for: 200ms}}]", inconclusive, `"x" was blind in the guarded arm`},
		"a remedy that deletes the patient":    {"fault: [BREAK]\nremedy: [{delete: {of: SETTINGS}}]" + eventuallyGold, regressed, "no ConfigMap settings left"},
		"a CEL error at run time":              {"expect: [{name: x, always: {of: SETTINGS, each: object.data.missing == 'x', for: 200ms}}]", inconclusive, "no such key: missing"},
		"a CEL error that passes":              {"exercise: [{patch: {of: SETTINGS, merge: {data: {tier: null}}}}, HEAL]" + alwaysGold, inconclusive, "CEL failed"},
		"a CEL error in place of damage":       {"fault: [{patch: {of: SETTINGS, merge: {data: {tier: null}}}}]\nremedy: [HEAL]" + eventuallyGold, inconclusive, "blind in the control arm"},
		"CEL that is not true or false":        {"expect: [{name: x, eventually: {of: SETTINGS, each: object.data.tier, within: 200ms}}]", inconclusive, "not true or false"},
		"a violation that lasts one write":     {"exercise: [BREAK, HEAL]\nexpect: [{name: gold, always: {of: SETTINGS, GOLD, for: 0s}}]", regressed, `"gold" broke`},
		"an object that lasts one write":       {"exercise: [{apply: OTHER}, {delete: {of: {apiVersion: v1, kind: ConfigMap, name: other}}}]\nexpect: [{name: none, always: {of: {apiVersion: v1, kind: ConfigMap, name: other}, all: size(objects) == 0}}]", regressed, "1 ConfigMap: other"},
		"a change that oldObject shows":        {"exercise: [BREAK]\nexpect: [{name: x, always: {of: SETTINGS, each: oldObject == null || oldObject.data == object.data}}]", regressed, "broke"},
		"a state that heals and breaks again":  {"fault: [BREAK]\nremedy: [HEAL, {wait: {of: SETTINGS, GOLD}}, BREAK]" + eventuallyGold, regressed, `"gold" broke`},
		"no cure at all":                       {"fault: [BREAK]" + alwaysGold, regressed, `data.tier is "lead"`},
		"a guard that denies everything":       {policy("'*'") + "fault: [BREAK]" + alwaysGold + "keep: [{name: other, admits: OTHER}]", regressed, "hands off"},
		"a guard that refuses legitimate work": {policy("'*'") + "fault: [BREAK]\nexercise: [{apply: OTHER}]" + alwaysGold, regressed, "legitimate work was refused"},
		"legitimate work that never ends":      {"exercise: [{wait: {of: NOTHING, all: size(objects) == 1, within: 200ms}}]" + alwaysGold, regressed, "did not go through"},
		"a guard that stops one write of two": {policy("UPDATE") + `
fault: [{apply: {object: {apiVersion: v1, kind: List, items: [{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {tier: lead}}, {apiVersion: v1, kind: ConfigMap, metadata: {name: nothing}}]}}}]
expect: [{name: none, always: {of: NOTHING, all: size(objects) == 0}}]`, regressed, `"none" broke`},
		"a denial with another message":        {policy("CREATE") + "expect: [{name: x, denies: {message: too big, object: {apiVersion: v1, kind: ConfigMap, metadata: {name: other}}}}]", regressed, "another message"},
		"a denial that is only a typo":         {"expect: [{name: x, denies: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: Not_Valid}}}}]", inconclusive, "by no policy or webhook"},
		"a remedy that harms a bystander":      {"  - apply: OTHER\nfault: [BREAK]\nremedy: [HEAL, {delete: {of: {apiVersion: v1, kind: ConfigMap, name: other}}}]" + eventuallyGold + "keep: [{name: x, preserved: {of: {apiVersion: v1, kind: ConfigMap}, value: object.metadata.uid}}]", regressed, "ConfigMap other gone"},
		"a remedy that fails":                  {"fault: [BREAK]\nremedy: [{run: {command: [sh, -c, 'echo no luck; exit 3']}}]" + eventuallyGold, failed, "no luck"},
		"a remedy that hangs":                  {"fault: [BREAK]\nremedy: [{run: {command: [sleep, '600'], timeout: 200ms}}]" + eventuallyGold, failed, "timed out"},
		"a failure that mayFail does not name": {"fault: [{run: {command: [sh, -c, exit 8], mayFail: 7, landed: {of: SETTINGS, GOLD}}}]" + alwaysGold, failed, "fault step 1 (run)"},
		"a blind wait that may time out":       {"exercise: [{wait: {of: NOTHING, each: 'true', within: 200ms}, mayFail: Timeout}]" + alwaysGold, failed, "never saw"},
		"a program that exits early":           {"exercise: [{start: {command: ['true'], ready: {of: SETTINGS, GOLD}}}]\nexpect: [{name: x, always: {of: SETTINGS, GOLD, for: 1m}}]", failed, "exited before the arm ended"},
		"a kind that is not served":            {"expect: [{name: x, always: {of: {apiVersion: v1, kind: ConfigMapp}, all: size(objects) == 0}}]", failed, "ConfigMapp"},
		"a need that is not met":               {"needs: [nodes]" + alwaysGold, reports.Skipped, "needs nodes: the bench has no nodes"},
	}, func(t *testing.T, e experiment) { e.test(t) })
}

func TestACommandLandsOnlyIfItMakesItsCheckTrue(t *testing.T) {
	const (
		lead   = `{of: SETTINGS, each: "object.data.tier == 'lead'", within: 1s}`
		before = `fault step 1 (run) shows no effect: "landed" held before the command`
		after  = `fault step 1 (run) shows no effect: "landed" was not true`
	)
	// The command makes a file and waits until it is gone, and relay makes the change.
	const command = `[sh, -c, "touch $RELAPSE_NAMESPACE; while [ -e $RELAPSE_NAMESPACE ]; do sleep 0.05; done"]`
	relay := &action{func(ctx context.Context, arm *step.Arm) error {
		dir, err := arm.Dir()
		if err != nil {
			return err
		}
		_, err = background(func(ctx context.Context, client *kube.Client, namespace string, _ int) bool {
			file := filepath.Join(dir, namespace)
			if _, err := os.Stat(file); err != nil {
				time.Sleep(10 * time.Millisecond)
				return true
			}
			setTier(ctx, client, namespace, "lead")
			return os.Remove(file) != nil
		}).Do(ctx, arm)
		return err
	}}
	together(t, map[string]experiment{
		"false, then true":     {lead, reports.Held, ""},
		"true all along":       {"{of: SETTINGS, all: size(objects) == 1}", reports.Inconclusive, before},
		"always true":          {"{always: {of: SETTINGS, all: size(objects) == 1, for: 0s}}", reports.Inconclusive, before},
		"admitted all along":   {"{admits: OTHER}", reports.Inconclusive, before},
		"at rest all along":    {"{settles: {of: SETTINGS, for: 100ms}}", reports.Inconclusive, before},
		"false all along":      {"{of: NOTHING, all: size(objects) == 1, within: 200ms}", reports.Inconclusive, after},
		"a kind not yet there": {"{of: {apiVersion: example.com/v1, kind: Later}, all: 'true'}", reports.Error, "(run): landed: "},
	}, func(t *testing.T, c experiment) {
		b := &bench{own: step.Kinds{"relay": relay}}
		e := b.engine(t)
		e.Control = false
		want(t, e.Run(t.Context(), b.job(t, `  - relay: {}
fault: [{run: {command: `+command+`, landed: `+c.body+`}}]
expect: [{name: there, always: {of: SETTINGS, all: size(objects) == 1, for: 200ms}}]`)), c.verdict, c.reason)
	})
}
