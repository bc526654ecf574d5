package observe

import (
	"context"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/relapse/relapse/internal/component/child"
	"github.com/relapse/relapse/internal/experiment/judge"
	"github.com/relapse/relapse/internal/target/world"
)

// maxText is the most that a check is shown of a command's output or of an answer.
const maxText = 4 << 20

// text gathers one stream.
type text struct {
	data    []byte
	tooLong bool
}

func (t *text) Write(p []byte) (int, error) {
	if t.tooLong = t.tooLong || len(t.data)+len(p) > maxText; !t.tooLong {
		t.data = append(t.data, p...)
	}
	return len(p), nil
}

// addTo leaves out a text that is too long, which makes a check that reads it
// blind. A part of it could make the check hold.
func (t *text) addTo(object judge.Object, field string) {
	if !t.tooLong {
		object[field] = strings.ToValidUTF8(string(t.data), "\uFFFD")
	}
}

func (t *text) addJSONTo(object judge.Object) {
	var value any
	// This decoder keeps whole numbers whole.
	if !t.tooLong && utiljson.Unmarshal(t.data, &value) == nil {
		object["json"] = value
	}
}

// Output is what a command has printed, and how it ended.
type Output struct {
	stdout, stderr text
	exited         bool
	exitCode       int
}

// Run is child.Run, and keeps the output unless o is nil.
func (o *Output) Run(ctx context.Context, spec child.Spec) error {
	if o == nil {
		return child.Run(ctx, spec)
	}
	spec.CopyStdout, spec.CopyStderr = &o.stdout, &o.stderr
	err := child.Run(ctx, spec)
	exit, failed := errors.AsType[*child.ExitError](err)
	if o.exited = err == nil || failed; failed {
		o.exitCode = exit.Code
	}
	return err
}

func (o *Output) addTo(object judge.Object) {
	if o == nil || !o.exited {
		return
	}
	object["exitCode"] = int64(o.exitCode)
	o.stdout.addTo(object, "stdout")
	o.stderr.addTo(object, "stderr")
	o.stdout.addJSONTo(object)
}

// StepOutcome is how a step has ended.
type StepOutcome struct {
	// Err is nil unless it failed, and Codes are the names that mayFail has for that.
	Err   error
	Codes []string
	// Output may be nil.
	Output *Output
}

// Object returns the outcome as checks see it.
func (s StepOutcome) Object(id string) judge.Object {
	object := judge.Object{"name": id, "failed": s.Err != nil, "code": "", "message": ""}
	if s.Output == nil || !s.Output.exited {
		object["stdout"] = ""
	}
	if s.Err != nil {
		object["message"] = s.Err.Error()
	}
	codes := []any{}
	for _, code := range s.Codes {
		if code != "" {
			codes = append(codes, code)
		}
	}
	if object["codes"] = codes; len(codes) > 0 {
		object["code"] = codes[0]
	}
	s.Output.addTo(object)
	return object
}

func (s Selection) readStep(scope world.Scope) []unstructured.Unstructured {
	if object := scope.Outcome(s.Step); object != nil {
		return []unstructured.Unstructured{{Object: object}}
	}
	return nil
}
