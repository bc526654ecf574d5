package observe

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/relapse/relapse/internal/experiment/judge"
	"github.com/relapse/relapse/internal/target/world"
)

// manyLines is how many new lines are judged together and not one by one, which
// would take a check of the whole log quadratic time.
const manyLines = 20

// program names the program whose status, log or writes are selected, if any.
func (s Selection) program() string { return cmp.Or(s.Component, s.Log, s.Writes) }

func (s Selection) validateProgram() error {
	if s.Component+s.Log+s.Writes != s.program() || s.APIVersion+s.Kind+s.Azure+s.Name+s.Selector+s.Namespace != "" {
		return errors.New(`a selection with "component", "log" or "writes" takes no other field; narrow it in the check's CEL`)
	}
	return nil
}

// programWrites returns the statuses that a program has had, or the lines that
// it has printed, from the nth on. Both lists only grow, so a late read misses nothing.
func (s Selection) programWrites(scope world.Scope, from int) ([]unstructured.Unstructured, error) {
	if scope.Programs == nil {
		return nil, fmt.Errorf("relapse does not run %s here", s.program())
	}
	program, err := scope.Programs.Find(s.program())
	if err != nil {
		return nil, err
	}
	var items []unstructured.Unstructured
	if s.Component != "" {
		for _, status := range program.History()[from:] {
			items = append(items, unstructured.Unstructured{Object: map[string]any{
				"name": program.Name, "running": status.Running, "restarts": int64(status.Restarts), "exits": int64(status.Exits), "lastExit": status.LastExit,
			}})
		}
		return items, nil
	}
	lines := program.Log.Latest()
	if !s.LatestProcess {
		if lines, err = program.Log.Lines(); err != nil {
			return nil, err
		}
	}
	for i := from; i < len(lines); i++ {
		// Objects are ordered by id, as text. The name is the line's number in the log file.
		items = append(items, unstructured.Unstructured{Object: map[string]any{"id": fmt.Sprintf("%07d", i+1), "name": strconv.Itoa(i + 1), "text": lines[i]}})
	}
	return items, nil
}

// readProgram returns what is selected now.
func (s Selection) readProgram(scope world.Scope) ([]unstructured.Unstructured, error) {
	if s.Writes != "" {
		return nil, nil // a single read has watched no write
	}
	items, err := s.programWrites(scope, 0)
	return s.current(items), err
}

// current drops the statuses that a later one has replaced.
func (s Selection) current(writes []unstructured.Unstructured) []unstructured.Unstructured {
	if s.Component != "" {
		return writes[max(0, len(writes)-1):]
	}
	return writes
}

func (f *feed) sinceLastPoll(scope world.Scope) ([]unstructured.Unstructured, error) {
	if f.Writes != "" {
		return f.newRequests(scope)
	}
	return f.programWrites(scope, len(f.lastPoll.items))
}

// pollProgram gives the judge every write since the last poll, so that it also
// sees a program that was down only between two polls.
func (o *Observer) pollProgram(f *feed) error {
	f.reading.Lock()
	defer f.reading.Unlock()
	since, last := time.Now(), f.lastPoll
	fresh, err := f.sinceLastPoll(o.scope)
	if err != nil {
		return fmt.Errorf("read %s: %w", f, err)
	}
	f.lastPoll = poll{append(last.items, fresh...), time.Now(), tick}
	var entries []judge.Entry
	if last.ended.IsZero() || f.Component == "" && len(fresh) > manyLines {
		entries, fresh = append(entries, listed(f, f.current(f.lastPoll.items), "")), nil
	}
	for _, item := range fresh {
		entries = append(entries, judge.Entry{Event: judge.Written, Source: f.source, Objects: []judge.Object{item.Object}})
	}
	o.record(append(entries, judge.Entry{Event: judge.CaughtUp, Source: f.source, Since: since})...)
	return nil
}
