package supervisor

// A controller calls itself healthy well before it acts: its informers have yet
// to list, and its workers to go through what they listed. This file holds the
// signs that an unmodified controller gives of both.

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Get returns the body of an answer with status 200.
func Get(ctx context.Context, client *http.Client, url string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 16<<20))
	if response.StatusCode != http.StatusOK {
		return "", &statusError{response.StatusCode, fmt.Sprintf("%s answered %s: %.1000s", url, response.Status, body)}
	}
	return string(body), err
}

type statusError struct {
	code int
	text string
}

func (e *statusError) Error() string { return e.text }

// Healthy asks a server's /readyz, or its /healthz where it has only that.
func Healthy(ctx context.Context, client *http.Client, server string) error {
	_, err := Get(ctx, client, server+"/readyz")
	if status, ok := errors.AsType[*statusError](err); ok && status.code == http.StatusNotFound {
		_, err = Get(ctx, client, server+"/healthz")
	}
	return err
}

// controllerName matches klog's text, zap's console and JSON.
var controllerName = regexp.MustCompile(`\bcontroller"?[=:] ?"([^"]+)"`)

// Startup reads the lines that client-go and controller-runtime log as a
// controller starts. begun says that there are any, and err names what the
// program still waits for.
func Startup(lines []string) (begun bool, err error) {
	unsynced := 0
	working := map[string]bool{}
	for _, line := range lines {
		switch {
		case strings.Contains(line, "Waiting for caches to sync"):
			begun = true
			unsynced++
		case strings.Contains(line, "Caches are synced"):
			unsynced--
		case strings.Contains(line, "Starting EventSource"), strings.Contains(line, "Starting workers"):
			if name := controllerName.FindStringSubmatch(line); name != nil {
				begun = true
				working[name[1]] = working[name[1]] || strings.Contains(line, "Starting workers")
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(working)) {
		if !working[name] {
			return true, fmt.Errorf("its controller %q has not started its workers: a kind that it watches may be missing, or forbidden to it", name)
		}
	}
	if unsynced > 0 {
		return true, errors.New("its caches have not synced: a kind that it watches may be missing, or forbidden to it")
	}
	return begun, nil
}

// Queue counts the items of a client-go work queue.
type Queue struct{ Added, Done float64 }

var queueMetric = regexp.MustCompile(`(?m)^workqueue_(adds_total|work_duration_seconds_count)\{(?:.*,)?name="([^"]*)".*\} (\S+)$`)

// Queues finds the work queues in a program's Prometheus metrics.
func Queues(metrics string) map[string]Queue {
	queues := map[string]Queue{}
	for _, sample := range queueMetric.FindAllStringSubmatch(metrics, -1) {
		queue := queues[sample[2]]
		count, _ := strconv.ParseFloat(sample[3], 64) // what is no number counts nothing
		if sample[1] == "adds_total" {
			queue.Added += count
		} else {
			queue.Done += count
		}
		queues[sample[2]] = queue
	}
	return queues
}

// Drained returns a test that passes once each queue has handled as many items
// as it had been given at the first call. Waiting for empty queues would never
// end beside a busy controller.
func Drained(client *http.Client, url string) func(context.Context) error {
	var first map[string]Queue
	return func(ctx context.Context) error {
		metrics, err := Get(ctx, client, url)
		if err != nil {
			return err
		}
		now := Queues(metrics)
		if first == nil {
			first = now
		}
		for name, queue := range first {
			if left := queue.Added - now[name].Done; left > 0 {
				return fmt.Errorf("its queue %s still holds %.0f items from its start", name, left)
			}
		}
		return nil
	}
}
