package supervisor_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/relapse/relapse/internal/component/supervisor"
	"github.com/relapse/relapse/internal/kube/poll"
)

// script returns a program that is at work once it has printed "up".
func script(t *testing.T, text string) (*supervisor.Program, <-chan error) {
	t.Helper()
	failures := make(chan error, 100)
	group, err := supervisor.NewGroup(supervisor.Options{Fail: func(err error) { failures <- err }})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = group.Close() })
	p, err := group.Add("widgets")
	if err != nil {
		t.Fatal(err)
	}
	p.Configure(supervisor.Launch{Command: []string{"sh", "-c", text}, Dir: p.Dir, AtWork: func(ctx context.Context) error {
		return poll.Until(ctx, time.Millisecond, time.Minute, func(context.Context) error {
			if !slices.Contains(p.Log.Latest(), "up") {
				return errors.New("not up")
			}
			return nil
		})
	}})
	return p, failures
}

func start(t *testing.T, p *supervisor.Program) {
	t.Helper()
	if err := p.Start(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, p *supervisor.Program, wanted func(supervisor.Status) bool) {
	t.Helper()
	err := poll.Until(t.Context(), time.Millisecond, time.Minute, func(context.Context) error {
		if status := p.Status(); !wanted(status) {
			return fmt.Errorf("the status is %+v", status)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestARestartThatWasAskedForIsNoExit(t *testing.T) {
	p, failures := script(t, "echo up; printf unfinished; exec sleep 600")
	start(t, p)
	p.Stop()
	if p.Status().Running || p.Pid() != 0 {
		t.Errorf("stopped, it has the status %+v", p.Status())
	}
	start(t, p)
	lines, err := p.Log.Lines()
	if got := p.Status(); got != (supervisor.Status{Running: true, Restarts: 1}) || len(failures) > 0 {
		t.Errorf("got %+v and %d failures", got, len(failures))
	}
	if lines = slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return line == "unfinished" }); err != nil || !slices.Equal(lines, []string{"up", "up"}) {
		t.Errorf("the log is %q, %v", lines, err)
	}
}

func TestAnUnaskedExitQuotesItsPanicAndIsRestarted(t *testing.T) {
	p, failures := script(t, `trap 'echo "panic: boom"; seq 200; exit 2' USR1; echo up; while :; do sleep 0.02; done`)
	start(t, p)
	if err := syscall.Kill(p.Pid(), syscall.SIGUSR1); err != nil {
		t.Fatal(err)
	}
	await(t, p, func(s supervisor.Status) bool { return s.Running && s.Exits == 1 && s.Restarts == 1 })
	if got := (<-failures).Error(); !strings.HasPrefix(got, "widgets exited unexpectedly: exit status 2: panic: boom") || !strings.HasSuffix(got, "199\n200") {
		t.Errorf("got %s", got)
	}
}

func TestExitsThatAreJudgedAreCountedOnceTheProgramHasWorked(t *testing.T) {
	p, failures := script(t, `[ -e ran ] && exit 1; touch ran; echo up; exec sleep 600`)
	p.JudgeExits(true)
	start(t, p)
	p.Stop()
	start(t, p)
	await(t, p, func(s supervisor.Status) bool { return s.Exits >= 2 })
	if len(failures) > 0 {
		t.Errorf("got %v", <-failures)
	}
}

func TestAProgramThatNeverWorksIsAnErrorAndIsLeftStopped(t *testing.T) {
	p, failures := script(t, "echo unknown flag; exit 1")
	p.JudgeExits(true)
	if err := p.Start(t.Context()); err == nil || !strings.Contains(err.Error(), "widgets exited while starting: exit status 1; its last lines:\nunknown flag") {
		t.Errorf("got %v", err)
	}

	var pid int
	p.Configure(supervisor.Launch{Command: []string{"sleep", "600"}, AtWork: func(context.Context) error {
		pid = p.Pid()
		return errors.New("no answer")
	}})
	if err := p.Start(t.Context()); err == nil || !strings.Contains(err.Error(), "widgets did not get ready: no answer") {
		t.Errorf("got %v", err)
	}
	if syscall.Kill(pid, 0) == nil || p.Status() != (supervisor.Status{}) || len(failures) > 0 {
		t.Errorf("the process may live on; its status is %+v, with %d failures", p.Status(), len(failures))
	}
}

func TestALogThatHasLostLinesSaysSo(t *testing.T) {
	var log supervisor.Log
	line := []byte(strings.Repeat("x", 1<<19) + "\r\n")
	for range 70 {
		_, _ = log.Write(line)
	}
	if _, err := log.Lines(); !errors.Is(err, supervisor.ErrLogTooLong) || len(log.Latest()[0]) != 1<<19 {
		t.Errorf("got %v", err)
	}
}

func TestStartupFollowsEachFormatOfLog(t *testing.T) {
	for _, c := range []struct {
		log   string
		begun bool
		waits string
	}{
		{"listening", false, ""},
		{`I0101 controller.go:1] "Starting EventSource" controller="a"`, true, `"a"`},
		{`INFO Starting EventSource {"controller": "a"}|INFO Starting EventSource {"controller": "b"}|INFO Starting workers {"controller": "a"}`, true, `"b"`},
		{`{"msg":"Starting workers","controller":"a"}|{"msg":"Starting EventSource","controller":"a"}`, true, ""},
		{"Waiting for caches to sync for x|Waiting for caches to sync for y|Caches are synced for x", true, "caches"},
		{"Waiting for caches to sync for x|Caches are synced for x", true, ""},
	} {
		begun, err := supervisor.Startup(strings.Split(c.log, "|"))
		if begun != c.begun || (err == nil) != (c.waits == "") || err != nil && !strings.Contains(err.Error(), c.waits) {
			t.Errorf("%s: got %t, %v", c.log, begun, err)
		}
	}
}

func TestABusyQueueIsDrainedOfWhatItHeldAtFirst(t *testing.T) {
	samples := make(chan [2]int, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		sample := <-samples
		fmt.Fprintf(w, "workqueue_adds_total{controller=\"a\",name=\"a\"} %d\nworkqueue_work_duration_seconds_count{controller=\"a\",name=\"a\"} %d\n", sample[0], sample[1])
	}))
	defer server.Close()
	drained := supervisor.Drained(server.Client(), server.URL)
	for i, sample := range [][2]int{{5, 0}, {9, 4}, {20, 5}} {
		samples <- sample
		if err := drained(t.Context()); (err == nil) != (i == 2) {
			t.Errorf("with %d added and %d done: %v", sample[0], sample[1], err)
		}
	}
}
