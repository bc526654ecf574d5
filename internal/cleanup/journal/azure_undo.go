package journal

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/text/nested"
)

// operationTimeout is more than AKS takes to create or delete a cluster.
const operationTimeout = time.Hour

var errBusy = errors.New("another operation on it has not ended")

// revertResource waits for what it starts, and for an operation in its way:
// the one that a killed run began goes on without it.
func (s *Scope) revertResource(ctx context.Context, batch []*entry) (did string, err error) {
	if s.site.Azure == nil {
		if s.site.Azure, err = s.reach.azure(ctx, s); err != nil {
			return "", err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, operationTimeout)
	defer cancel()
	for start := time.Now(); ; {
		did, err = s.tryResource(ctx, batch)
		status := azure.Status(err)
		passing := errors.Is(err, errBusy) || slices.Contains([]int{http.StatusConflict, http.StatusPreconditionFailed, http.StatusTooManyRequests}, status)
		if !passing || time.Since(start) > s.place.DefaultTimeout || sleep(ctx, s.site.Azure.PollEvery()) != nil {
			return did, err
		}
	}
}

func (s *Scope) tryResource(ctx context.Context, batch []*entry) (string, error) {
	e := batch[0]
	c := e.ARM
	now, etag, err := s.readResource(ctx, c)
	if err != nil {
		return "", err
	}
	state := strings.ToLower(nested.Text(now, "properties", "provisioningState"))
	// A deletion may overtake any other operation.
	if !slices.Contains([]string{"", "succeeded", "failed", "canceled"}, state) && (c.Action != created || state == "deleting") {
		return "", fmt.Errorf("%w: it is %s", errBusy, state)
	}
	switch {
	case c.Action == deleted && now == nil:
		_, err = s.site.Azure.Do(ctx, http.MethodPut, c.url(), c.Before)
		return "restored", err
	case c.Action == changed && now == nil:
		s.leave(e, "it has been deleted since")
		return "", nil
	case c.Action == deleted, now == nil:
		return "", nil
	case c.Action == created && c.Mark != "" && tagOf(now, RunTag) != c.Mark:
		s.leave(e, "it does not carry this run's tag")
		return "", nil
	case c.Action == created:
		if _, err = s.site.Azure.Do(ctx, http.MethodDelete, c.url(), nil); azure.IsNotFound(err) {
			err = nil
		}
		return "removed", err
	}
	var changes []fields
	for _, e := range batch {
		changes = append(changes, e.ARM.fields)
	}
	now = settings(c.Path, now)
	restored, left := rewind(now, changes, true)
	did := ""
	if !difference(now, restored).empty() {
		// A network PUT drops what it leaves out, so it needs no empty stand-in.
		if tags, _ := restored["tags"].(object); len(tags) == 0 && isNetwork(c.Path) {
			delete(restored, "tags")
		}
		var options []azure.Option
		if etag != "" {
			options = append(options, azure.IfMatch(etag))
		}
		if _, err := s.site.Azure.Do(ctx, http.MethodPut, c.url(), writeBack(c.Path, now, restored), options...); err != nil {
			return "", err
		}
		did = "restored"
	}
	s.leaveFields(e, left)
	return did, nil
}

// writeBack is the body that takes a resource from now to restored. An AKS machine's
// image lies in a subscription of Microsoft's, and ARM forbids a write that repeats it.
func writeBack(id string, now, restored object) object {
	var path []string
	switch typeOf(id) {
	case "microsoft.compute/virtualmachinescalesets/virtualmachines":
		path = []string{"properties", "storageProfile"}
		disks := object{"properties": object{"storageProfile": object{"dataDisks": nested.Get(restored, "properties", "storageProfile", "dataDisks")}}}
		if difference(overlay(now, disks), restored).empty() && nested.Get(disks, "properties", "storageProfile", "dataDisks") != nil {
			return disks
		}
	case "microsoft.compute/virtualmachinescalesets":
		path = []string{"properties", "virtualMachineProfile", "storageProfile"}
	default:
		return restored
	}
	body := settings(id, restored) // a copy
	if storage, ok := nested.Get(body, path...).(object); ok && reflect.DeepEqual(storage["imageReference"], nested.Get(now, append(path, "imageReference")...)) {
		delete(storage, "imageReference")
	}
	return body
}
