package apiproxy

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"io"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// framing is how the events of a watch lie on the wire.
type framing interface {
	// read returns the next event, and its bytes as they came.
	read(*bufio.Reader) (metav1.WatchEvent, []byte, error)
	// failure returns the bytes of an ERROR event.
	failure(*metav1.Status) ([]byte, error)
}

// jsonLines has an event on each line.
type jsonLines struct{}

func (jsonLines) read(r *bufio.Reader) (event metav1.WatchEvent, frame []byte, err error) {
	if frame, err = r.ReadBytes('\n'); err != nil {
		return event, nil, err
	}
	return event, frame, json.Unmarshal(frame, &event)
}

func (jsonLines) failure(status *metav1.Status) ([]byte, error) {
	frame, err := json.Marshal(metav1.WatchEvent{Type: string(watch.Error), Object: runtime.RawExtension{Object: status}})
	return append(frame, '\n'), err
}

// protobufFrames has four bytes of length before each event.
type protobufFrames struct{}

func (protobufFrames) read(r *bufio.Reader) (event metav1.WatchEvent, frame []byte, err error) {
	length, err := r.Peek(4)
	if err != nil {
		return event, nil, err
	}
	frame = make([]byte, 4+binary.BigEndian.Uint32(length))
	if _, err := io.ReadFull(r, frame); err != nil {
		return event, nil, err
	}
	return event, frame, event.Unmarshal(frame[4:])
}

func (protobufFrames) failure(status *metav1.Status) ([]byte, error) {
	object, err := protobufStatus(status)
	if err != nil {
		return nil, err
	}
	event, err := (&metav1.WatchEvent{Type: string(watch.Error), Object: runtime.RawExtension{Raw: object}}).Marshal()
	return slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(len(event))), event), err
}

func expiredStatus() *metav1.Status {
	status := apierrors.NewResourceExpired("too old resource version").Status()
	status.APIVersion, status.Kind = "v1", "Status"
	return &status
}
