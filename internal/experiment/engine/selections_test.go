package engine

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/relapse/relapse/reports"
)

type verdictCase struct {
	body    string
	verdict reports.Verdict
	reason  string
}

func TestChecksOnTheOutcomeOfAStep(t *testing.T) {
	const fails = `
exercise:
  - {id: plan, mayFail: 3, run: {command: [sh, -c, "echo '{\"changes\": 2}'; echo locked >&2; exit 3"]}}
  - {id: odd, mayFail: Invalid, apply: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: Not_A_Name}}}}
  - {id: fine, run: {command: [echo, hello]}}
expect:
  - name: x
    `
	together(t, map[string]verdictCase{
		"a command that fails": {fails + `eventually: {of: {step: plan}, each: "object.failed && object.code == '3' && object.exitCode == 3 && object.message.contains('locked') && object.json.changes == 2 && !object.stdout.contains('locked')"}`, reports.Held, ""},
		"one that succeeds":    {fails + `always: {of: {step: fine}, for: 0s, each: "!object.failed && object.code == '' && object.stdout.trim() == 'hello'"}`, reports.Held, ""},
		"an API error":         {fails + `always: {of: {step: odd}, for: 0s, each: "object.code == 'Invalid' && '422' in object.codes"}`, reports.Held, ""},
		"a failure is seen":    {fails + `always: {of: {step: plan}, for: 0s, each: "!object.failed"}`, reports.Regressed, "step plan: failed is true"},
		"in its own words":     {fails + `always: {of: {step: plan}, for: 0s, each: "!object.failed", describe: "'exit ' + object.code"}`, reports.Regressed, "broke: exit 3"},
		"not before it ran":    {fails + `preserved: {of: {step: plan}, for: 0s, value: object.failed}`, reports.Inconclusive, "saw no step plan before"},
	}, func(t *testing.T, c verdictCase) { want(t, (&bench{}).run(t, c.body), c.verdict, c.reason) })
}

func TestChecksOnACommand(t *testing.T) {
	// The fault returns once the poll has met it, so no case depends on timing.
	scenario := func(poll, change, check string) string {
		return fmt.Sprintf(`
  - run: {command: [sh, -c, "echo '{\"up\": 2}' > state"]}
exercise:
  - run: {command: [sh, -c, "%s; rm -f polled; until [ -e polled ]; do sleep 0.05; done; rm polled; until [ -e polled ]; do sleep 0.05; done"]}
expect:
  - name: x
    %s`, change, strings.ReplaceAll(check, "POLL", `of: {command: [sh, -c, "touch polled; `+poll+`"], every: 50ms}`))
	}
	const kill, read = "[ ! -e broken ] || kill -9 $$; cat state", "cat state"
	const killOnce = "if rm broken; then kill -9 $$; fi; cat state"
	together(t, map[string]verdictCase{
		"holds":             {scenario(read, "true", `always: {POLL, for: 0s, each: "object.exitCode == 0 && object.json.up == 2"}`), reports.Held, ""},
		"sees the arm":      {scenario("echo $RELAPSE_NAMESPACE", "true", `always: {POLL, for: 0s, each: "object.stdout.trim() == '${{ namespace }}'"}`), reports.Held, ""},
		"an exit status":    {scenario(read, "rm state", `always: {POLL, for: 0s, each: "object.exitCode == 0"}`), reports.Regressed, "exitCode is 1"},
		"preserved":         {scenario(read, "echo 1 > new; mv new state", `preserved: {POLL, for: 0s, value: object.stdout}`), reports.Regressed, "changed"},
		"never settles":     {scenario("echo $$", "true", `settles: {POLL, within: 0s, for: 5s}`), reports.Regressed, "no rest"},
		"always, one gap":   {scenario(killOnce, "touch broken", `always: {POLL, for: 0s, each: "object.exitCode == 0"}`), reports.Inconclusive, "signal: killed"},
		"eventually, a gap": {scenario(killOnce, "touch broken", `eventually: {POLL, each: "object.exitCode == 0"}`), reports.Held, ""},
		"eventually, dead":  {scenario(kill, "touch broken", `eventually: {POLL, within: 0s, each: "object.exitCode == 0"}`), reports.Inconclusive, "signal: killed"},
		"settles, dead":     {scenario(kill, "touch broken", `settles: {POLL, within: 0s, for: 0s}`), reports.Inconclusive, "signal: killed"},
		"preserved, dead":   {scenario(kill, "touch broken", `preserved: {POLL, for: 0s, value: object.stdout}`), reports.Inconclusive, "signal: killed"},
		"never an answer":   {`expect: [{name: x, always: {of: {command: [sleep, "60"], timeout: 100ms}, for: 0s, all: "size(objects) == 1"}}]`, reports.Inconclusive, "no answer within 100ms"},
		"no such program":   {`expect: [{name: x, always: {of: {command: [no-such-program]}, each: "true"}}]`, reports.Error, "no-such-program"},
	}, func(t *testing.T, c verdictCase) { want(t, (&bench{}).run(t, c.body), c.verdict, c.reason) })
}

func TestChecksOnAURL(t *testing.T) {
	var calls atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/flaky" && calls.Add(1) == 5:
			http.Error(w, "overloaded", http.StatusServiceUnavailable)
		case r.URL.Path == "/hangs":
			<-r.Context().Done()
		case r.URL.Path == "/private" && r.Header.Get("Authorization") != "Bearer open-sesame":
			w.WriteHeader(http.StatusUnauthorized)
		default:
			_, _ = fmt.Fprint(w, `{"replicas": 3}`)
		}
	}))
	defer server.Close()
	check := func(text string) string {
		return "expect: [{name: x, " + strings.ReplaceAll(text, "URL", server.URL) + "}]"
	}
	together(t, map[string]verdictCase{
		"holds":          {check(`always: {of: {http: "URL/private", headers: {Authorization: Bearer open-sesame}}, for: 0s, each: "object.status == 200 && object.json.replicas == 3 && object.seconds > 0"}`), reports.Held, ""},
		"one bad answer": {check(`always: {of: {http: "URL/flaky", every: 50ms}, for: 1m, each: "object.status == 200"}`), reports.Regressed, "status is 503"},
		"no answer":      {check(`always: {of: {http: "URL/hangs", timeout: 100ms}, for: 0s, each: "object.status == 200"}`), reports.Regressed, "status is 0"},
		"settles":        {check(`settles: {of: {http: "URL", every: 50ms}, within: 0s, for: 500ms}`), reports.Held, ""},
	}, func(t *testing.T, c verdictCase) { want(t, (&bench{}).run(t, c.body), c.verdict, c.reason) })
}
