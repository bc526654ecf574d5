package child

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"
)

// readyWithin only keeps a hung program from hanging the run.
const readyWithin = 5 * time.Minute

// Service is a program that is meant to keep running, and may be stopped and
// started again.
type Service struct {
	Name string
	Spec Spec
	// Ready fails until the program is serving.
	Ready func(context.Context) error
	// Fail, if set, hears of an exit that nobody asked for once Start has returned.
	Fail func(error)

	mu      sync.Mutex
	process *Process
}

// Start returns once the program is ready. It does nothing if it is running.
func (s *Service) Start(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process != nil {
		return nil
	}
	p, err := Start(s.Spec)
	if err != nil {
		return err
	}
	if err := s.await(ctx, p); err != nil {
		p.Stop(0)
		return err
	}
	s.process = p
	go func() {
		<-p.Done()
		s.mu.Lock()
		unasked := s.process == p
		if unasked {
			s.process = nil
		}
		s.mu.Unlock()
		if unasked && s.Fail != nil {
			s.Fail(fmt.Errorf("%s exited unexpectedly: %w", s.Name, exitOf(p)))
		}
	}()
	return nil
}

func (s *Service) await(ctx context.Context, p *Process) error {
	ctx, cancel := context.WithTimeout(ctx, readyWithin)
	defer cancel()
	tick := time.NewTicker(25 * time.Millisecond)
	defer tick.Stop()
	for {
		err := s.Ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.Done():
			return fmt.Errorf("%s exited while starting: %w", s.Name, exitOf(p))
		case <-ctx.Done():
			return fmt.Errorf("%s did not become ready: %w; last: %w", s.Name, context.Cause(ctx), err)
		case <-tick.C:
		}
	}
}

// Stop kills the program, if it is running.
func (s *Service) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process != nil {
		s.process.Stop(0)
		s.process = nil
	}
}

// Pid returns the program's process id, or 0 while it is stopped.
func (s *Service) Pid() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process == nil {
		return 0
	}
	return s.process.Pid()
}

func exitOf(p *Process) error {
	if err := p.Wait(); err != nil {
		return err
	}
	return errors.New("exit status 0")
}

// Answers returns a Ready function that wants status 200 from url.
func Answers(client *http.Client, url string) func(context.Context) error {
	return func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(io.LimitReader(response.Body, 4096))
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("%s answered %s: %s", url, response.Status, body)
		}
		return nil
	}
}
