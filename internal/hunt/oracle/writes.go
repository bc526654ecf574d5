package oracle

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/relapse/relapse/internal/component/apiproxy"
	"github.com/relapse/relapse/internal/component/apitrace"
	"github.com/relapse/relapse/internal/text/plaintext"
)

const createsKey = "create "

// requestOf reads "update jobs.batch/status".
func requestOf(e apitrace.Entry) string {
	return strings.TrimSuffix(string(e.Verb)+" "+e.GroupResource()+"/"+e.Subresource, "/")
}

// sameRequest is CEL that is true of a write x like e.
func sameRequest(e apitrace.Entry) string {
	return fmt.Sprintf("x.verb == %q && x.resource == %q && x.subresource == %q", e.Verb, e.Resource, e.Subresource)
}

// atMost is a check that counts the writes like e, of which the CEL also, if any, is true.
func atMost(allowed int, e apitrace.Entry, also, name string) *Check {
	counted := sameRequest(e)
	if also != "" {
		counted += " && " + also
	}
	size := "size(objects.filter(x, " + counted + "))"
	return &Check{
		Name: name, Always: true, Of: Selection{Writes: e.Client},
		All: fmt.Sprintf("%s <= %d", size, allowed), Describe: fmt.Sprintf("%q + string(%s) + ' times'", requestOf(e)+" ", size),
	}
}

// writesIn sorts the writes of some stages by request.
func writesIn(stages []Stage) map[string][]apitrace.Entry {
	writes := map[string][]apitrace.Entry{}
	for _, stage := range stages {
		for _, e := range stage.Trace {
			if e.Verb.IsWrite() {
				writes[requestOf(e)] = append(writes[requestOf(e)], e)
			}
		}
	}
	return writes
}

func count(entries []apitrace.Entry, is func(apitrace.Entry) bool) (n int) {
	for _, e := range entries {
		if is(e) {
			n++
		}
	}
	return n
}

// usualCounts returns, by request, the most and the fewest writes that pass a test
// in any reference, from the workload's first step to a stage.
func (m *Model) usualCounts(stage int, is func(apitrace.Entry) bool) (most, fewest map[string]int) {
	most, fewest = map[string]int{}, map[string]int{}
	var all []map[string][]apitrace.Entry
	for _, run := range m.References {
		writes := writesIn(run.Stages[1 : stage+1])
		all = append(all, writes)
		for request, entries := range writes {
			most[request] = max(most[request], count(entries, is))
		}
	}
	for request, n := range most {
		for _, writes := range all {
			n = min(n, count(writes[request], is))
		}
		fewest[request] = n
	}
	return most, fewest
}

// extraWrites counts creates and deletes. Extra updates are normal after a fault.
func (m *Model) extraWrites(run Run) (all Symptoms) {
	stage := len(run.Stages) - 1
	// Nothing shows whether the delete of a collection has found anything to delete.
	ofOneObject := func(e apitrace.Entry) bool { return e.Changes() && e.Name != "" }
	most, fewest := m.usualCounts(stage, ofOneObject)
	writes, undone := writesIn(run.Stages[1:]), rolledBack(run)
	for _, request := range slices.Sorted(maps.Keys(writes)) {
		e := writes[request][0]
		if e.Subresource != "" || e.Verb != apiproxy.Create && e.Verb != apiproxy.Delete {
			continue
		}
		// Where the references disagree, three of them have not shown the whole range.
		allowed := 2*most[request] - fewest[request] + undone[e.GroupResource()]
		made := count(writes[request], ofOneObject)
		if made <= allowed {
			continue
		}
		s := Symptom{
			Oracle: ExtraCreate, rank: rankCreates, Key: request,
			Text: fmt.Sprintf("%s makes %s of %s where a fault-free run makes %d", e.Client, plaintext.Count(made, string(e.Verb)), e.GroupResource(), most[request]),
			Check: atMost(allowed, e, "x.changed && x.objectName != ''",
				fmt.Sprintf("%s makes at most %s of %s", e.Client, plaintext.Count(allowed, string(e.Verb)), e.GroupResource())),
		}
		if e.Verb == apiproxy.Delete {
			s.Oracle, s.rank = ExtraDelete, rankDeletes
		}
		all = append(all, s)
	}
	return all
}

// rolledBack counts, by resource, the objects that a subject made, and deleted again
// when a fault had broken off its work and before it made another. That is sound.
func rolledBack(run Run) map[string]int {
	undone := map[string]int{}
	for _, stage := range run.Stages {
		// made holds the resource of each object from before the last hit.
		made, since := map[string]string{}, map[string]string{}
		remade := map[string]bool{}
		for _, e := range stage.Trace {
			if e.Verb == apiproxy.Create && e.Changes() {
				since[e.GroupResource()+"/"+e.Name], remade[e.GroupResource()] = e.GroupResource(), true
			}
			if e.Verb != "" && e.Fault != "" {
				maps.Copy(made, since)
				clear(remade)
			}
			if key := e.GroupResource() + "/" + e.Name; e.Verb == apiproxy.Delete && e.Changes() && made[key] != "" && !remade[made[key]] {
				undone[made[key]]++
				delete(made, key)
				delete(since, key)
			}
		}
	}
	return undone
}

// loops finds a request that was still being repeated when the last stage ended.
// A slow write of timestamps alone is a heartbeat, and no loop.
func (m *Model) loops(run Run, compared bool) (all Symptoms) {
	const fewestRepeats, hotPerSecond = 10, 4
	stage := len(run.Stages) - 1
	last, usual := run.Stages[stage], map[string]int{}
	if compared {
		usual, _ = m.usualCounts(stage, func(apitrace.Entry) bool { return true })
	}
	writes := writesIn(run.Stages[min(1, stage):])
	for _, request := range slices.Sorted(maps.Keys(writes)) {
		entries := writes[request]
		hot := count(entries, func(e apitrace.Entry) bool { return last.Ended.Sub(e.At) < time.Second }) >= hotPerSecond
		steady := !last.Quiet && count(entries, func(e apitrace.Entry) bool { return last.Ended.Sub(e.At) < 3*time.Second && e.Active() }) >= 2
		allowed := fewestRepeats + 2*usual[request]
		if e := entries[len(entries)-1]; len(entries) > allowed && (hot || steady) {
			all = append(all, Symptom{
				Oracle: EndlessWrites, rank: rankEndless, Key: "endless " + request,
				Text: fmt.Sprintf("%s never stops: it has sent %s %d times, and was last answered %d", e.Client, request, len(entries), e.Status),
				Check: atMost(max(allowed, min(len(entries)/2, 20*allowed)), e, "",
					fmt.Sprintf("%s stops sending %s", e.Client, request)),
			})
		}
	}
	return all
}

// rejections finds a request that the API server keeps refusing, which no watch shows.
// Without a fault only invalid requests count, since a workload may set a quota or a policy.
func (m *Model) rejections(run Run, compared bool) (all Symptoms) {
	const fewestRejections = 3
	stage := len(run.Stages) - 1
	rejected := func(e apitrace.Entry) bool {
		return e.Status == http.StatusBadRequest || e.Status == http.StatusUnprocessableEntity || compared && e.Status == http.StatusForbidden
	}
	usual := map[string]int{}
	if compared {
		usual, _ = m.usualCounts(stage, rejected)
	}
	writes := writesIn(run.Stages[1:])
	for _, request := range slices.Sorted(maps.Keys(writes)) {
		latest := writes[request][max(0, len(writes[request])-fewestRejections):]
		if e := latest[0]; count(latest, rejected) == fewestRejections && usual[request] == 0 && !heardOfSince(run, latest[len(latest)-1]) {
			all = append(all, Symptom{
				Oracle: RejectedWrites, rank: rankRejected, Key: "rejected " + request,
				Text: fmt.Sprintf("the API server keeps answering %d to %s from %s", e.Status, request, e.Client),
				Check: atMost(fewestRejections-1, e, fmt.Sprint("x.status == ", e.Status),
					fmt.Sprintf("the API server accepts %s from %s", request, e.Client)),
			})
		}
	}
	return all
}

// heardOfSince says that a subject has seen an object change after its last write of
// that sort. That write came from a stale cache, and the subject has not repeated it.
func heardOfSince(run Run, write apitrace.Entry) (heard bool) {
	for _, stage := range run.Stages {
		for _, e := range stage.Trace {
			if e.Verb.IsWrite() && requestOf(e) == requestOf(write) {
				heard = false
			} else if e.Event != "" && e.Client == write.Client && e.GroupResource() == write.GroupResource() && e.Name == write.Name {
				heard = true
			}
		}
	}
	return heard
}
