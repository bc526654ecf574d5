package apiproxy

import (
	"bytes"
	"encoding/json"
	"errors"
	"strconv"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
)

// protobufPrefix begins every object in Kubernetes' protobuf encoding.
const protobufPrefix = "k8s\x00"

// Encoded is an object as it was on the wire, in JSON or protobuf. It may be empty.
type Encoded []byte

func (e Encoded) envelope() (envelope runtime.Unknown, isProtobuf bool) {
	data, isProtobuf := bytes.CutPrefix(e, []byte(protobufPrefix))
	return envelope, isProtobuf && envelope.Unmarshal(data) == nil
}

// metadata is the kind and the metadata, which every object has in the same place.
func (e Encoded) metadata() (m metav1.PartialObjectMetadata) {
	if envelope, ok := e.envelope(); ok {
		if envelope.Kind != "Status" {
			_ = m.Unmarshal(envelope.Raw) // what has no metadata gives none
		}
		m.APIVersion, m.Kind = envelope.APIVersion, envelope.Kind
		return m
	}
	_ = json.Unmarshal(e, &m) // as above
	return m
}

// Decode returns the object as CEL sees it, and nil for an empty one. Of a kind in
// protobuf that client-go does not know, it gives the metadata.
func (e Encoded) Decode() (object map[string]any, err error) {
	if len(e) == 0 {
		return nil, nil
	}
	envelope, isProtobuf := e.envelope()
	if !isProtobuf {
		return object, utiljson.Unmarshal(e, &object)
	}
	typed, _, err := scheme.Codecs.UniversalDeserializer().Decode(e, nil, nil)
	if runtime.IsNotRegisteredError(err) {
		typed, err = new(e.metadata()), nil
	}
	if err != nil {
		return nil, err
	}
	typed.GetObjectKind().SetGroupVersionKind(envelope.GroupVersionKind())
	return runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
}

func protobufStatus(status *metav1.Status) (Encoded, error) {
	raw, err := status.Marshal()
	envelope, envelopeErr := (&runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: "v1", Kind: "Status"}, Raw: raw}).Marshal()
	return append([]byte(protobufPrefix), envelope...), errors.Join(err, envelopeErr)
}

// versions remembers the last two versions of each object that have passed. The
// reply to a write and its event come in either order, and each wants the one before.
type versions struct {
	mu     sync.Mutex
	latest map[string][2]version
}

type version struct {
	number uint64
	object Encoded
}

// identify fills in a record from its object.
func (v *versions) identify(r *Record, object Encoded, m metav1.PartialObjectMetadata) {
	if m.Name == "" || r.Subresource != "" && r.Subresource != "status" {
		return // a Status, a Scale, a Binding or a token is not the object
	}
	r.Object, r.Name, r.Namespace, r.UID, r.Version = object, m.Name, m.Namespace, string(m.UID), m.ResourceVersion
	number, _ := strconv.ParseUint(m.ResourceVersion, 10, 64) // 0 is older than any
	v.mu.Lock()
	defer v.mu.Unlock()
	known := v.latest[r.key()]
	if number > known[0].number && !r.DryRun && m.Kind != "PartialObjectMetadata" {
		if v.latest == nil {
			v.latest = map[string][2]version{}
		}
		v.latest[r.key()] = [2]version{{number, object}, known[0]}
	}
	for _, earlier := range known {
		if r.Previous == nil && earlier.number < number && r.Verb != Create {
			r.Previous = earlier.object
		}
	}
}

func (v *versions) current(r Record) Encoded {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.latest[r.key()][0].object
}

func (v *versions) forget(r Record) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.latest, r.key())
}
