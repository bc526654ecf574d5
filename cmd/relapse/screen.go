package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
	"k8s.io/klog/v2"

	"github.com/relapse/relapse/internal/experiment/engine"
	"github.com/relapse/relapse/internal/experiment/harness"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/plaintext"
)

// screen shows progress on standard error: on a terminal, a line for each
// running job, redrawn in place; elsewhere, plain lines.
type screen struct {
	color bool
	close func()

	mu          sync.Mutex
	live        bool
	rows        []*row
	drawn       int
	done, total int
}

type row struct {
	title   string
	started time.Time
	arms    map[string]string
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) && os.Getenv("TERM") != "dumb" }

// newScreen starts the display, and sets the Status and Confirm callbacks of settings.
func newScreen(ctx context.Context, settings *harness.Settings, jobs int) *screen {
	// Silence client-go's log: relapse reports those errors itself.
	klog.SetLogger(klog.Logger{})
	plain := os.Getenv("NO_COLOR") != ""
	s := &screen{color: isTerminal(os.Stdout) && !plain, live: isTerminal(os.Stderr) && os.Getenv("CI") == "" && !plain, total: jobs}
	settings.Status = s.status
	if isTerminal(os.Stdin) && isTerminal(os.Stderr) {
		settings.Confirm = func(plan string) error { return s.confirm(ctx, plan) }
	}
	forget := context.AfterFunc(ctx, func() { s.status("interrupted; cleaning up (interrupt again to leave that to `relapse clean`)") })
	stop := make(chan struct{})
	s.close = sync.OnceFunc(func() {
		forget()
		close(stop)
		s.above(func() { s.live = false })
	})
	go func() {
		for ticks := time.Tick(200 * time.Millisecond); ; {
			select {
			case <-stop:
				return
			case <-ticks:
				s.above(func() {})
			}
		}
	}()
	return s
}

// above erases the progress lines, runs print, and redraws them below its output.
func (s *screen) above(print func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.drawn > 0 {
		fmt.Fprintf(os.Stderr, "\x1b[%dF\x1b[J", s.drawn)
		s.drawn = 0
	}
	print()
	if !s.live || len(s.rows) == 0 {
		return
	}
	width, height, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || width < 2 || height < 3 {
		width, height = 80, 24
	}
	var lines strings.Builder
	for _, r := range s.rows[:min(len(s.rows), height-2)] {
		line := fmt.Sprintf("%4.0fs  %s", time.Since(r.started).Seconds(), r.title)
		for _, arm := range []string{"control", "guarded"} {
			if phase := r.arms[arm]; phase != "" {
				line += fmt.Sprintf("  %s: %s", arm, phase)
			}
		}
		fmt.Fprintf(&lines, "%.*s\n", width-1, line)
		s.drawn++
	}
	fmt.Fprintf(os.Stderr, "%s%d of %d done\n", lines.String(), s.done, s.total)
	s.drawn++
}

func (s *screen) status(text string) {
	s.above(func() { fmt.Fprintln(os.Stderr, plaintext.Clean(text)) })
}

func (s *screen) title(job engine.Job) string {
	title := plaintext.Line(job.Name())
	if job.Repetition > 0 {
		title += fmt.Sprintf(" #%d", job.Repetition+1)
	}
	return title
}

func (s *screen) phase(job engine.Job, arm, phase string) {
	title := s.title(job)
	s.above(func() {
		i := slices.IndexFunc(s.rows, func(r *row) bool { return r.title == title })
		if i < 0 {
			i, s.rows = len(s.rows), append(s.rows, &row{title, time.Now(), map[string]string{}})
			if !s.live {
				fmt.Fprintf(os.Stderr, "starting %s\n", title)
			}
		}
		s.rows[i].arms[arm] = phase
	})
}

func (s *screen) finished(job engine.Job, print func()) {
	title := s.title(job)
	s.above(func() {
		s.done++
		s.rows = slices.DeleteFunc(s.rows, func(r *row) bool { return r.title == title })
		print()
	})
}

func (s *screen) confirm(ctx context.Context, plan string) error {
	answers := make(chan string, 1)
	var answer string
	s.above(func() {
		fmt.Fprintf(os.Stderr, "%s\nContinue? [y/N] ", plaintext.Clean(plan))
		go func() {
			line, _ := bufio.NewReader(os.Stdin).ReadString('\n')
			answers <- line
		}()
		select {
		case answer = <-answers:
		case <-ctx.Done():
		}
	})
	if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
		return fmt.Errorf("%w: not confirmed, so nothing was changed", world.ErrUsage)
	}
	return nil
}
