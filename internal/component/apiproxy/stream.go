package apiproxy

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
)

// stream is the body of one watch. It keeps reading from the API server while a
// fault holds events back, or the server would drop it as too slow.
type stream struct {
	proxy   *Proxy
	ctx     context.Context
	request Record
	framing framing
	source  io.Closer
	// unsent is the rest of the frame that the client is reading.
	unsent  []byte
	expired bool

	mu    sync.Mutex
	queue []event
	// err is why the server's stream ended.
	err     error
	arrived chan struct{}
}

// event is one frame, and the faults that must end before it goes out. As frames
// go out in order, those after it wait too, bookmarks included.
type event struct {
	Record
	frame []byte
	holds []*Injection
}

func (x *exchange) newStream(response *http.Response) *stream {
	s := &stream{proxy: x.Proxy, ctx: x.request.Context(), request: x.Record, framing: jsonLines{}, source: response.Body, arrived: make(chan struct{}, 1)}
	if strings.Contains(response.Header.Get("Content-Type"), "protobuf") {
		s.framing = protobufFrames{}
	}
	s.proxy.count(&s.proxy.activity.Watches, 1)
	go s.receive(bufio.NewReader(response.Body))
	return s
}

func (s *stream) receive(from *bufio.Reader) {
	// A streamed list is never held: a client cannot work before it has its cache.
	listing := s.request.Verb == List
	for {
		decoded, frame, err := s.framing.read(from)
		e := event{frame: frame, Record: Record{Event: watch.EventType(decoded.Type), Group: s.request.Group, Resource: s.request.Resource}}
		if err == nil {
			metadata := Encoded(decoded.Object.Raw).metadata()
			s.proxy.versions.identify(&e.Record, decoded.Object.Raw, metadata)
			if !listing {
				e.holds = s.holdsOn(&e.Record)
			}
			if e.Event == watch.Deleted {
				s.proxy.versions.forget(e.Record)
			}
			listing = listing && metadata.Annotations[metav1.InitialEventsAnnotationKey] != "true"
		}
		if !s.enqueue(e, err) {
			return
		}
	}
}

// holdsOn returns the faults that hold an event: those that it sets off, and those
// that an earlier event of the resource has, on this watch or on another.
func (s *stream) holdsOn(r *Record) []*Injection {
	return slices.DeleteFunc(s.proxy.active(HoldWatch, ExpireWatch), func(in *Injection) bool {
		if r.Name != "" {
			in.strikes(s.ctx, *r)
		}
		hits, _ := in.Hits()
		holds := hits > 0 && in.covers(*r)
		if holds {
			r.Fault = in.Name
		}
		return !holds
	})
}

func (s *stream) enqueue(e event, err error) (goOn bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return false
	}
	if s.err = err; err == nil {
		s.queue = append(s.queue, e)
		s.proxy.count(&s.proxy.activity.HeldEvents, min(len(e.holds), 1))
	}
	select {
	case s.arrived <- struct{}{}:
	default:
	}
	return err == nil
}

// next returns the oldest event once it is there, and leaves it in the queue.
func (s *stream) next() (event, error) {
	for {
		s.mu.Lock()
		queue, err := s.queue, s.err
		s.mu.Unlock()
		if len(queue) > 0 {
			return queue[0], nil
		} else if err != nil {
			return event{}, err
		}
		select {
		case <-s.arrived:
		case <-s.ctx.Done():
			return event{}, s.ctx.Err()
		}
	}
}

func (s *stream) drop(count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	count = min(count, len(s.queue))
	for _, e := range s.queue[:count] {
		s.proxy.count(&s.proxy.activity.HeldEvents, -min(len(e.holds), 1))
	}
	s.queue = s.queue[count:]
}

func (s *stream) Read(p []byte) (n int, err error) {
	if len(s.unsent) == 0 {
		if s.unsent, err = s.nextFrame(); err != nil {
			return 0, err
		}
	}
	n = copy(p, s.unsent)
	s.unsent = s.unsent[n:]
	return n, nil
}

func (s *stream) nextFrame() ([]byte, error) {
	if s.expired {
		return nil, io.EOF
	}
	e, err := s.next()
	if err != nil {
		return nil, err
	}
	for _, in := range e.holds {
		select {
		case <-in.ended:
		case <-s.ctx.Done():
			return nil, s.ctx.Err()
		}
		if s.expired = in.Kind == ExpireWatch; s.expired {
			s.proxy.record(Record{Event: watch.Error, Group: e.Group, Resource: e.Resource, Status: http.StatusGone, Fault: in.Name})
			return s.framing.failure(expiredStatus())
		}
	}
	if e.Event != watch.Bookmark {
		s.proxy.record(e.Record)
	}
	s.drop(1)
	return e.frame, nil
}

var errClosed = errors.New("the client has ended the watch")

func (s *stream) Close() error {
	s.enqueue(event{}, errClosed)
	s.drop(math.MaxInt)
	s.proxy.count(&s.proxy.activity.Watches, -1)
	return s.source.Close()
}
