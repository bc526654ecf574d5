package admission

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
)

// handler answers the API server's admission reviews.
type handler struct {
	name      string
	behaviour *Behaviour
	health    *atomic.Value
	// backend, if set, says why the webhook's workloads cannot answer.
	backend func(context.Context) error
	logf    func(format string, args ...any)
	// fail ends the arm: the failure policy must not hide a mistake in the scenario.
	fail func(error)

	notes atomic.Int64
}

// maxNotes limits how many calls are logged, so that a looping controller cannot flood
// the arm's events.
const maxNotes = 20

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 8<<20)).Decode(&review); err != nil || review.Request == nil {
		http.Error(w, "expected an AdmissionReview that holds a request", http.StatusBadRequest)
		return
	}
	request := review.Request
	if err := h.await(r.Context()); err != nil {
		h.note(request, "did not answer: "+err.Error())
		panic(http.ErrAbortHandler) // drops the connection, as a dead server would
	}
	response, err := h.behaviour.answer(r.Context(), request)
	switch {
	case err != nil:
		h.fail(fmt.Errorf("the webhook %s, on %s: %w", h.name, describe(request), err))
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	case !response.Allowed:
		h.note(request, "refused it")
	case response.Patch != nil:
		h.note(request, "changed it")
	}
	w.Header().Set("Content-Type", "application/json")
	// A write error means that the API server has disconnected, so ignore it.
	_ = json.NewEncoder(w).Encode(admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response})
}

// await returns once the webhook can answer, or says why it will not.
func (h *handler) await(ctx context.Context) error {
	state, _ := h.health.Load().(health)
	if state.called != nil {
		state.called.Store(true)
	}
	if state.down {
		return errors.New("it is stopped")
	}
	select {
	case <-time.After(state.delay):
	case <-ctx.Done():
		return errors.New("the API server gave up waiting")
	}
	if h.backend != nil {
		return h.backend(ctx)
	}
	return nil
}

func (h *handler) note(request *admissionv1.AdmissionRequest, what string) {
	if request.DryRun != nil && *request.DryRun {
		return
	}
	switch n := h.notes.Add(1); {
	case n <= maxNotes:
		h.logf("%s: the webhook %s %s", describe(request), h.name, what)
	case n == maxNotes+1:
		h.logf("further calls of the webhook %s are not logged", h.name)
	}
}

func describe(request *admissionv1.AdmissionRequest) string {
	return fmt.Sprintf("%s %s/%s", request.Operation, request.Kind.Kind, cmp.Or(request.Name, "(not yet named)"))
}
