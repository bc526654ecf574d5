package oracle

import (
	"fmt"
	"slices"

	"github.com/relapse/relapse/internal/component/apiproxy"
	"github.com/relapse/relapse/internal/component/apitrace"
	"github.com/relapse/relapse/internal/kube/fieldpath"
)

// authorship is what the subjects have written, by the UID of the object.
type authorship map[string][]apitrace.Entry

func authorshipOf(run Run) authorship {
	a := authorship{}
	for _, stage := range run.Stages {
		for _, e := range stage.Trace {
			if e.Verb.IsWrite() && e.Succeeded() {
				a[e.UID] = append(a[e.UID], e)
			}
		}
	}
	return a
}

func (a authorship) wrote(o Object, is func(fieldpath.Field) bool) bool {
	return slices.ContainsFunc(a[o.UID], func(e apitrace.Entry) bool { return slices.ContainsFunc(e.Added, is) })
}

func (a authorship) created(o Object) bool {
	return slices.ContainsFunc(a[o.UID], func(e apitrace.Entry) bool { return e.Verb == apiproxy.Create })
}

// leftovers finds unfinished business at the end of a fault-free run. A workload may
// leave such things on purpose, so only what the subjects have written counts.
func (m *Model) leftovers(run Run) (all Symptoms) {
	s, authors := m.stateAt(run, len(run.Stages)-1), authorshipOf(run)
	ids := groupsOf(s)
	for _, id := range ids {
		c := compare(id, s, s, ids)
		for _, o := range c.got.objects {
			ownFinalizer := func(f fieldpath.Field) bool {
				return f.Path.Under("metadata", "finalizers") && slices.Contains(o.Finalizers, fmt.Sprint(f.Value))
			}
			if o.Deleting && authors.wrote(o, ownFinalizer) {
				all = append(all, Symptom{
					Oracle: StuckFinalizer, rank: rankStuck, Key: "more " + id.resource, Text: c.stuck(o),
					Check: c.check("no deletion of "+id.resource+" is stuck", c.list()+".all(x, !has(x.metadata.deletionTimestamp))"),
				})
			}
			if o.Behind && !o.Deleting && authors.wrote(o, func(f fieldpath.Field) bool { return f.Path.Under("status", "observedGeneration") }) {
				all = append(all, c.stale())
			}
			// A status may rightly remember what has gone.
			for _, f := range o.Fields {
				if !authors.created(o) || !f.Path.Under("spec") && !f.Path.Under("metadata", "ownerReferences") {
					continue
				}
				f = s.field(f)
				if target, gone := s.deleted[fmt.Sprint(f.Value)]; gone && target.Namespace == o.Namespace && f.Path.Expressible() {
					all = append(all, c.dangling(f.Path, target))
				}
			}
		}
	}
	return all
}

// restartChanges finds what a quiet subject does only when it is restarted, which
// shows that it has missed a wake-up or forgets what it has done.
func (m *Model) restartChanges(run Run) (all Symptoms) {
	if run.Restart == nil {
		return nil
	}
	before, after := byUID(run.Stages[len(run.Stages)-1].Objects), byUID(run.Restart.Objects)
	for _, e := range run.Restart.Trace {
		if !e.Verb.IsWrite() || !e.Changes() || all.Has("restart "+e.GroupResource()) {
			continue
		}
		old, was := before[e.UID]
		now, is := after[e.UID]
		var what string
		switch {
		case is && !was:
			what = "creates " + e.GroupResource()
		case was && !is:
			what = "deletes " + e.GroupResource()
		case was:
			what = m.lastingChange(old, now)
		}
		if what != "" {
			all = append(all, Symptom{
				Oracle: RestartChanges, rank: rankRestart, Key: "restart " + e.GroupResource(),
				Text: fmt.Sprintf("%s had come to rest, and once restarted it %s", e.Client, what),
				Check: &Check{
					Name: "a restart changes no " + e.GroupResource(), Always: true, Of: Selection{Writes: e.Client},
					All: fmt.Sprintf("!objects.exists(x, x.changed && %s)", sameRequest(e)),
				},
			})
		}
	}
	return all
}

func byUID(objects []Object) map[string]Object {
	index := map[string]Object{}
	for _, o := range objects {
		index[o.UID] = o
	}
	return index
}

// lastingChange passes over a status or an annotation that differs in every run, such
// as the identity of the process. A random value anywhere else should stay put.
func (m *Model) lastingChange(old, now Object) string {
	for _, f := range slices.Concat(fieldpath.Diff(old.Fields, now.Fields)) {
		if notes := f.Path.Under("status") || f.Path.Under("metadata", "annotations"); !notes || !m.masks(now.Resource, f.Path) {
			return fmt.Sprintf("changes %s of %s", f.Path, now.Resource)
		}
	}
	return ""
}
