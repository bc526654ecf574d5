package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"time"

	"al.essio.dev/pkg/shellescape"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/relapse/relapse/internal/component/child"
	"github.com/relapse/relapse/internal/experiment/judge"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// A question is a selection that asks something outside the API server: a command,
// a URL or Prometheus. Each answer shows only its own moment.

const (
	defaultTimeout world.Duration = "5s"
	// lateness is how much longer than planned a pause or a timeout may last, before
	// relapse itself is taken to have stalled.
	lateness world.Duration = "2s"
)

// unanswered is the error of a read that has shown nothing. It makes checks
// blind, where any other error ends the arm.
type unanswered struct{ error }

func (s Selection) asks() bool { return s.Command != nil || s.HTTP+s.PromQL != "" }

// question words what is asked, less any password.
func (s Selection) question() string {
	if s.Command != nil {
		return shellescape.QuoteCommand(s.Command)
	}
	if address, err := url.Parse(s.HTTP); err == nil && s.HTTP != "" {
		return address.Redacted()
	}
	return s.PromQL
}

func (s Selection) validateQuestion() error {
	own := Selection{Every: s.Every, Timeout: s.Timeout, LatestProcess: s.LatestProcess}
	var form string
	var err error
	switch {
	case s.Command != nil:
		own.Command, own.Dir, form = s.Command, s.Dir, `"command" takes only "every" and "timeout"`
		err = yamlfile.InField("command", child.CheckCommand(s.Command))
	case s.HTTP != "":
		own.HTTP, own.Headers, form = s.HTTP, s.Headers, `"http" takes only "headers", "every" and "timeout"`
		err = yamlfile.InField("http", checkURL(s.HTTP))
	case s.URL == "":
		return errors.New(`a selection with "promql" needs "url", the address of Prometheus`)
	default:
		own.PromQL, own.URL, own.Headers, form = s.PromQL, s.URL, s.Headers, `"promql" takes only "url", "headers", "every" and "timeout"`
		err = yamlfile.InField("url", checkURL(s.URL))
	}
	if !s.Equal(own) {
		return errors.New("a selection with " + form)
	}
	if s.NamesService() && s.hasCredentials() {
		return errors.New("a Service is asked through the API server, which passes on no password or Authorization header; give a URL that reaches it directly")
	}
	if length, parseErr := time.ParseDuration(string(s.Timeout)); parseErr == nil && length == 0 {
		return yamlfile.InField("timeout", errors.New("nothing can answer in no time"))
	}
	return err
}

func (s Selection) every(timing world.Timing) time.Duration {
	usual := world.Duration("250ms")
	if s.PromQL != "" {
		usual = "1s"
	}
	// --time-scale gives a slow machine more time. It must not make relapse look less often.
	return max(tick, world.Timing{Intervals: timing.Intervals, Scale: min(timing.Scale, 1)}.Of(s.Every.Or(usual)))
}

func (s Selection) ask(ctx context.Context, scope world.Scope) ([]unstructured.Unstructured, error) {
	timeout := scope.Timing.Of(s.Timeout.Or(defaultTimeout))
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %s", timeout))
	defer cancel()
	switch {
	case s.Command != nil:
		return s.runCommand(ctx, scope)
	case s.HTTP != "":
		return s.askHTTP(ctx, scope)
	}
	return s.askPrometheus(ctx, scope)
}

func (s Selection) runCommand(ctx context.Context, scope world.Scope) (_ []unstructured.Unstructured, err error) {
	scope.Secrets.AddArguments(s.Command)
	spec := child.Spec{Command: s.Command, Dir: s.Dir, Env: scope.Env}
	if spec.Dir == "" {
		if spec.Dir, err = scope.Dir(); err != nil {
			return nil, err
		}
	}
	var output Output
	switch err := output.Run(ctx, spec); {
	case output.exited && output.exitCode < 0, !output.exited && ctx.Err() != nil:
		return nil, unanswered{err}
	case !output.exited:
		return nil, err
	}
	object := judge.Object{"name": s.question()}
	output.addTo(object)
	return []unstructured.Unstructured{{Object: object}}, nil
}

func (o *Observer) pollQuestion(ctx context.Context, f *feed) error {
	f.reading.Lock()
	defer f.reading.Unlock()
	since, last, timing := time.Now(), f.lastPoll, o.scope.Timing
	items, err := f.ask(ctx, o.scope)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if took := time.Since(since); err == nil && took > timing.Of(f.Timeout.Or(defaultTimeout))+timing.Of(lateness) {
		// The timeout has struck late, so the silence was relapse's own.
		err = unanswered{fmt.Errorf("relapse stalled for %.1fs", took.Seconds())}
	}
	f.lastPoll = poll{items, time.Now(), f.every(timing)}
	if _, blind := errors.AsType[unanswered](err); blind {
		if why := fmt.Sprintf("its poll of %s failed: %v", f, err); why != f.failure {
			f.failure = why
			o.record(judge.Entry{Event: judge.Unreadable, Source: f.source, Text: why})
		}
		return nil
	} else if err != nil {
		return fmt.Errorf("read %s: %w", f, err)
	}
	gap, first := f.failure, last.ended.IsZero()
	if unread := since.Sub(last.ended); !first && unread > last.pause+timing.Of(lateness) {
		gap = cmp.Or(gap, fmt.Sprintf("its poll of %s stalled for %.1fs", f, unread.Seconds()))
	}
	var entries []judge.Entry
	if f.failure = ""; gap != "" {
		entries = append(entries, judge.Entry{Event: judge.Gap, Source: f.source, Text: gap})
	}
	if first || gap != "" || !reflect.DeepEqual(items, last.items) {
		entries = append(entries, listed(f, items, ""))
	}
	o.record(append(entries, judge.Entry{Event: judge.CaughtUp, Source: f.source, Since: since})...)
	return nil
}
