package generic

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/component/child"
	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/kube"
)

var (
	// refusedObject finds `configmaps "settings" is forbidden` and `The Pod "web" is invalid`.
	refusedObject = regexp.MustCompile(`([A-Za-z]+)[\w.-]* "([^"]+)" is (?:forbidden|invalid)`)
	severalCalls  = regexp.MustCompile("[;&|\n`]|\\$\\(")
)

// classify gives a command's failure the type of the refusal that it has printed.
//
// A script may be refused one thing and stop before it tries the fault. So where
// landed says what the fault is, a denial counts only if it is about that.
func (r *Run) classify(err error) error {
	exit, exited := errors.AsType[*child.ExitError](err)
	if !exited {
		return err
	}
	refusal := printedRefusal(err)
	switch {
	case refusal == kube.NotRefused:
		return err
	case refusal == kube.Denied && r.Landed != nil && !r.oneCall() && !deniesAny(exit.Output, r.Landed.Selections()):
		return fmt.Errorf("%w\nThis denial names nothing that \"landed\" selects by name, so the command may have stopped before its fault. If the denial is the guard at work, add mayFail: %d", err, exit.Code)
	}
	return &kube.RefusedError{Refusal: refusal, Err: err}
}

func printedRefusal(err error) kube.Refusal {
	if exit, exited := errors.AsType[*child.ExitError](err); exited {
		return kube.ParseRefusal(exit.Output)
	}
	return kube.NotRefused
}

// oneCall says that the command is a single call of kubectl, with or without a shell.
func (r *Run) oneCall() bool {
	if line := strings.TrimSpace(r.Command[len(r.Command)-1]); len(r.Command) == 3 && strings.HasSuffix(r.Command[0], "sh") && strings.HasSuffix(r.Command[1], "c") {
		return strings.HasPrefix(line, "kubectl ") && !severalCalls.MatchString(line)
	}
	return filepath.Base(r.Command[0]) == "kubectl"
}

func deniesAny(output string, selections []observe.Selection) bool {
	return slices.ContainsFunc(refusedObject.FindAllStringSubmatch(output, -1), func(refused []string) bool {
		return slices.ContainsFunc(selections, func(s observe.Selection) bool {
			return s.HasNoun(refused[1]) && s.Name == refused[2]
		})
	})
}
