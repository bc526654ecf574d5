package emulator

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/relapse/relapse/fakes/internal/faults"
	"github.com/relapse/relapse/internal/azure/emulatorapi"
)

// control serves the routes under /relapse/.
func (s *Server) control(r *http.Request) (reply, error) {
	if id, found := strings.CutPrefix(r.URL.Path, emulatorapi.FaultsPath); found {
		return collection[emulatorapi.Fault]{
			add: s.faults.Add, list: s.faults.List, remove: s.faults.Remove,
			id: func(f emulatorapi.Fault) string { return f.ID },
		}.serve(r, strings.TrimPrefix(id, "/"))
	}
	if id, found := strings.CutPrefix(r.URL.Path, emulatorapi.LabelLossesPath); found {
		return collection[emulatorapi.LabelLoss]{
			add: s.faults.AddLoss, list: s.faults.Losses, remove: s.faults.RemoveLoss,
			id: func(l emulatorapi.LabelLoss) string { return l.ID },
		}.serve(r, strings.TrimPrefix(id, "/"))
	}
	switch r.Method + " " + r.URL.Path {
	case "GET " + emulatorapi.ProviderPath:
		return ok(s.SetProvider(emulatorapi.Provider{})), nil
	case "PATCH " + emulatorapi.ProviderPath:
		change, err := decodeStrictly[emulatorapi.Provider](r)
		if err != nil {
			return reply{}, err
		}
		return ok(s.SetProvider(change)), nil
	case "GET " + emulatorapi.InstancesPath:
		s.mu.Lock()
		defer s.mu.Unlock()
		list := []emulatorapi.Instance{}
		for _, instance := range s.everywhere(instanceType) {
			list = append(list, instanceRecord(instance))
		}
		return ok(list), nil
	}
	return reply{}, notImplemented("%s %s", r.Method, r.URL.Path)
}

// Faults returns the faults and label losses in force.
func (s *Server) Faults() *faults.Set { return s.faults }

type validator interface{ Validate() error }

// collection is a control route whose items are added, read and removed by id.
type collection[T validator] struct {
	add    func(T) T
	list   func() []T
	remove func(id string) (T, bool)
	id     func(T) string
}

func (c collection[T]) serve(r *http.Request, id string) (reply, error) {
	switch {
	case id == "" && r.Method == http.MethodPost:
		item, err := decodeStrictly[T](r)
		if err != nil {
			return reply{}, err
		}
		return reply{status: http.StatusCreated, body: c.add(item)}, nil
	case id == "" && r.Method == http.MethodGet:
		return ok(c.list()), nil
	case r.Method == http.MethodGet:
		for _, item := range c.list() {
			if c.id(item) == id {
				return ok(item), nil
			}
		}
	case id != "" && r.Method == http.MethodDelete:
		if item, found := c.remove(id); found {
			return ok(item), nil
		}
	default:
		return reply{}, notImplemented("%s %s", r.Method, r.URL.Path)
	}
	return reply{}, refuse(http.StatusNotFound, "NotFound", "There is nothing at %s.", r.URL.Path)
}

// decodeStrictly refuses unknown fields, since a misspelt scope would widen a fault in silence.
func decodeStrictly[T validator](r *http.Request) (value T, err error) {
	decoder := json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(&value); err == nil {
		err = value.Validate()
	}
	if err != nil {
		return value, badRequest("InvalidRequestContent", "%v", err)
	}
	return value, nil
}
