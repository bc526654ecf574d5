// Package hunttest makes up the runs of a controller, for the tests and benchmarks of
// hunt's pure parts. Every name, UID, address and time that can be random is.
package hunttest

import (
	"encoding/json"
	"fmt"
	"hash/maphash"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/relapse/relapse/internal/component/apiproxy"
	"github.com/relapse/relapse/internal/component/apitrace"
	"github.com/relapse/relapse/internal/hunt/oracle"
)

// Object is an object of a World.
type Object = unstructured.Unstructured

// World is a cluster whose one controller, named subject, watches everything.
type World struct {
	Random  *rand.Rand
	Objects map[types.UID]*Object
	// Records is the present stage as a proxy would report it.
	Records []apiproxy.Record
	// Fault marks the next write as hit.
	Fault string
	Now   time.Time

	run     oracle.Run
	version int
}

// New returns a world whose setup is over, and whose first step has begun.
func New(seed uint64) *World {
	w := &World{Random: rand.New(rand.NewPCG(seed, 2)), Objects: map[types.UID]*Object{}, Now: time.Unix(1e9+int64(seed)*1000, 0)}
	w.run.Namespace = "ns-" + w.Word()
	w.EndStage()
	return w
}

// Word returns random letters.
func (w *World) Word() string { return fmt.Sprintf("w%06x", w.Random.IntN(1<<24)) }

// Create adds an object. A name that ends in a dash is generated. One without an owner is the workload's.
func (w *World) Create(kind, name string, owner *Object, fields map[string]any) *Object {
	o := &Object{Object: map[string]any{"apiVersion": "example.com/v1", "kind": kind}}
	maps.Copy(o.Object, fields)
	if strings.HasSuffix(name, "-") {
		name += w.Word()
	}
	o.SetName(name)
	o.SetNamespace(w.run.Namespace)
	o.SetUID(types.UID(fmt.Sprintf("%08x-0000-4000-8000-%012x", w.Random.Uint32(), w.Random.Uint32())))
	o.SetGeneration(1)
	verb := apiproxy.Verb("")
	if owner != nil {
		verb = apiproxy.Create
		o.Object["metadata"].(map[string]any)["ownerReferences"] = []any{map[string]any{"kind": owner.GetKind(), "name": owner.GetName(), "uid": string(owner.GetUID())}}
	}
	w.Objects[o.GetUID()] = o
	w.write(verb, watch.Added, o, nil)
	return o
}

// Set has the controller change one field.
func (w *World) Set(o *Object, value any, path ...string) {
	before := encode(o)
	if err := unstructured.SetNestedField(o.Object, value, path...); err != nil {
		panic(err)
	}
	w.write(apiproxy.Update, watch.Modified, o, before)
}

// Delete has the controller delete an object.
func (w *World) Delete(o *Object) {
	delete(w.Objects, o.GetUID())
	w.write(apiproxy.Delete, watch.Deleted, o, encode(o))
}

// Refuse has the API server turn down an update.
func (w *World) Refuse(o *Object, status int) {
	r := w.record(o)
	r.Verb, r.Status, r.Fault, w.Fault = apiproxy.Update, status, w.Fault, ""
	w.Records = append(w.Records, r)
}

func encode(o *Object) []byte {
	data, err := json.Marshal(o.Object)
	if err != nil {
		panic(err)
	}
	return data
}

func (w *World) record(o *Object) apiproxy.Record {
	w.Now = w.Now.Add(time.Duration(1+w.Random.IntN(20)) * time.Millisecond)
	return apiproxy.Record{At: w.Now, Client: "subject", Group: "example.com", Resource: strings.ToLower(o.GetKind()) + "s", Namespace: o.GetNamespace(), Name: o.GetName()}
}

func (w *World) write(verb apiproxy.Verb, event watch.EventType, o *Object, before []byte) {
	w.version++
	o.SetResourceVersion(fmt.Sprint(w.version))
	r := w.record(o)
	r.UID, r.Version, r.Object, r.Previous = string(o.GetUID()), o.GetResourceVersion(), encode(o), before
	if request := r; verb != "" {
		request.Verb, request.Status, request.Fault, w.Fault = verb, 200, w.Fault, ""
		w.Records = append(w.Records, request)
	}
	r.Event = event
	w.Records = append(w.Records, r)
}

// EndStage ends a stage after a quiet second, and returns the run so far.
func (w *World) EndStage() oracle.Run {
	w.Now = w.Now.Add(time.Second)
	return w.BreakOff(true)
}

// BreakOff ends a stage now.
func (w *World) BreakOff(quiet bool) oracle.Run {
	stage := oracle.Stage{Began: w.Now, Ended: w.Now, Quiet: quiet}
	for i, r := range w.Records {
		if stage.Trace = append(stage.Trace, apitrace.Describe(r)); i == 0 {
			stage.Began = r.At
		}
	}
	for _, uid := range slices.Sorted(maps.Keys(w.Objects)) {
		o := w.Objects[uid]
		stage.Objects = append(stage.Objects, oracle.NewObject(strings.ToLower(o.GetKind())+"s.example.com", o, maphash.Seed{}))
	}
	w.run.Stages, w.Records = append(slices.Clip(w.run.Stages), stage), nil
	return w.run
}

// Fleet is an owner with a stable name, its children, and a grandchild for each.
type Fleet struct {
	Owner                   *Object
	Children, Grandchildren []*Object
}

// Fleet plays the usual work of a controller, in a random order.
func (w *World) Fleet(size int) Fleet {
	f := Fleet{Owner: w.Create("Fleet", "main", nil, map[string]any{"spec": map[string]any{"size": int64(size)}})}
	w.Set(f.Owner, []any{"example.com/cleanup"}, "metadata", "finalizers")
	for range size {
		child := w.Create("Ship", "main-", f.Owner, map[string]any{"spec": map[string]any{"color": "red", "home": "main." + w.run.Namespace + ".svc"}})
		f.Children, f.Grandchildren = append(f.Children, child), append(f.Grandchildren, w.Create("Sail", child.GetName()+"-", child, nil))
	}
	var names []any
	for _, i := range w.Random.Perm(size) {
		w.Set(f.Children[i], f.Grandchildren[i].GetName(), "spec", "sail")
		w.Set(f.Children[i], map[string]any{"phase": "Ready", "address": fmt.Sprintf("10.0.%d.%d", w.Random.IntN(256), w.Random.IntN(256))}, "status")
		names = append(names, f.Children[i].GetName())
	}
	w.Set(f.Owner, map[string]any{
		"observedGeneration": int64(1), "ready": int64(size), "ships": names, "at": w.Now.UTC().Format(time.RFC3339),
		"token": w.Word(), "sessions": map[string]any{w.Word(): "open", "limit": "5"},
	}, "status")
	return f
}

// Learn returns the model of three fault-free runs of a fleet.
func Learn(seed uint64, size int) *oracle.Model {
	var references []oracle.Run
	for i := range uint64(3) {
		w := New(1e6 + 3*seed + i)
		w.Fleet(size)
		references = append(references, w.EndStage())
	}
	return oracle.Learn(references)
}
