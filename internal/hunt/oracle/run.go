// Package oracle tells a run with a fault from the fault-free runs of the same
// workload. It needs no assertion, knows no kind, and does no I/O.
package oracle

import (
	"fmt"
	"hash/maphash"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/relapse/relapse/internal/component/apitrace"
	"github.com/relapse/relapse/internal/kube/fieldpath"
	"github.com/relapse/relapse/internal/text/redact"
)

// Run is what one play of a workload has shown.
type Run struct {
	// Namespace is the run's own.
	Namespace string
	// Stages has setup first, and then one for each step of the workload.
	Stages []Stage
	// Restart is what followed when the quiet subjects were restarted, if they were.
	Restart *Stage
	// Broken is the scenario's own checks that broke.
	Broken []BrokenCheck
}

// BrokenCheck is a check of the scenario, and what it saw.
type BrokenCheck struct{ Name, Saw string }

// Stage is a step, and all that came of it.
type Stage struct {
	Began, Ended time.Time
	Trace        []apitrace.Entry
	// Objects is the cluster's state at the end.
	Objects []Object
	// Quiet says that the subjects had come to rest by then.
	Quiet bool
	// Exits and Panics hold a line of text for each subject that has had one.
	Exits, Panics map[string]string
}

// Object is a flattened Kubernetes object.
type Object struct {
	// Resource reads "jobs.batch".
	Resource, APIVersion, Kind string
	Namespace, Name, UID       string
	// OwnerUID is that of its controller, or else of its first owner.
	OwnerUID   string
	Finalizers []string
	Deleting   bool
	// Behind says that status.observedGeneration is not the generation.
	Behind bool
	Fields []fieldpath.Field
}

// NewObject flattens an object. It keeps only a digest of a Secret's values, which
// can be compared with others of the same seed.
func NewObject(resource string, u *unstructured.Unstructured, seed maphash.Seed) Object {
	o := Object{
		Resource: resource, APIVersion: u.GetAPIVersion(), Kind: u.GetKind(), Namespace: u.GetNamespace(), Name: u.GetName(), UID: string(u.GetUID()),
		Finalizers: u.GetFinalizers(), Deleting: u.GetDeletionTimestamp() != nil,
	}
	for _, owner := range u.GetOwnerReferences() {
		if o.OwnerUID == "" || owner.Controller != nil && *owner.Controller {
			o.OwnerUID = string(owner.UID)
		}
	}
	for _, f := range fieldpath.Flatten(u.Object) {
		switch {
		case f.Path[len(f.Path)-1].Key == "observedGeneration":
			// A fault may well cost an extra update, so the number itself says nothing.
			generation, isNumber := f.Value.(int64)
			o.Behind = o.Behind || len(f.Path) == 2 && isNumber && generation < u.GetGeneration()
			continue
		case f.Path.Under("metadata", "annotations") && f.Value == fieldpath.Symbol("time"):
			// It notes when something happened, and a controller may leave that out of a retry.
			continue
		case redact.IsSecret(u.Object) && (f.Path.Under("data") || f.Path.Under("metadata", "annotations")):
			f.Value = fieldpath.Symbol(fmt.Sprintf("secret %04x", maphash.Comparable(seed, f.Value)>>32))
		}
		o.Fields = append(o.Fields, f)
	}
	return o
}

// Window returns how long the subjects must be silent before each stage can be
// taken to be over: half as long again as the longest pause in their work.
func Window(references []Run, stage int) time.Duration {
	const shortest = time.Second // controllers commonly batch for as long
	var longest time.Duration
	for _, run := range references {
		if stage >= len(run.Stages) {
			continue
		}
		last := run.Stages[stage].Began
		for i, e := range run.Stages[stage].Trace {
			if e.Active() {
				// Setup may take its time before the subjects have anything to do.
				if stage > 0 || i > 0 {
					longest = max(longest, e.At.Sub(last))
				}
				last = e.At
			}
		}
	}
	return max(shortest, (longest * 3 / 2).Round(100*time.Millisecond))
}
