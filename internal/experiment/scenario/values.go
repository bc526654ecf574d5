package scenario

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/relapse/relapse/internal/component"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/suggest"
)

// defaults is the declared params, and those that recipes bring.
func (f *File) defaults() map[string]string {
	params := map[string]string{}
	for _, d := range f.declared {
		maps.Copy(params, d.Params)
	}
	maps.Copy(params, f.Params)
	return params
}

// ParamNames lists what --set may change.
func (f *File) ParamNames() []string { return slices.Sorted(maps.Keys(f.defaults())) }

// ArmParams returns an arm's params, given what --set holds for the whole run.
func (s *Scenario) ArmParams(set map[string]string, guarded bool) map[string]string {
	params := s.defaults()
	if s.TriesUsersCureAlone() {
		maps.Copy(params, s.Control.Params)
	}
	for name, value := range set {
		if has(params, name) {
			params[name] = value
		}
	}
	if !guarded || s.cure.Guard == None {
		// A checkout beats a version, so it must not follow a pinned version here.
		for _, d := range s.declared {
			if source := d.paramOf("source"); field(d.node, "module") != "" && has(s.Control.Params, d.paramOf("version")) && has(params, source) {
				params[source] = ""
			}
		}
		maps.Copy(params, s.Control.Params)
	}
	return params
}

// Place is the built-in values that depend on where an arm runs.
type Place struct {
	Namespace, Region                                       string
	Seed                                                    int64
	Subscription, ResourceGroup, NodeResourceGroup, Cluster string
}

func (f *File) builtins(p Place) map[string]string {
	values := map[string]string{"namespace": p.Namespace, "region": p.Region, "seed": fmt.Sprint(p.Seed)}
	if slices.Contains(f.Needs, world.Azure) {
		maps.Copy(values, map[string]string{"subscription": p.Subscription, "resourceGroup": p.ResourceGroup, "nodeResourceGroup": p.NodeResourceGroup, "cluster": p.Cluster})
	}
	// A scenario's own param of one of these names wins, so that a value added
	// in a later release breaks no file.
	maps.DeleteFunc(values, func(name, _ string) bool { return name != "namespace" && has(f.Params, name) })
	return values
}

// nowhere stands in for a place while a file is only being judged.
func nowhere() Place {
	return Place{"namespace", "region", 1, "00000000-0000-0000-0000-000000000000", "group", "node-group", "cluster"}
}

func (f *File) placeholders() map[string]string { return f.builtins(nowhere()) }

var (
	reference = regexp.MustCompile(`\$?\$\{\{(.*?)(\}\}|$)`)
	nowOffset = regexp.MustCompile(`^now\s*(?:([+-])\s*(\S+))?$`)
)

// expander fills in ${{ name }}. A value is never expanded again.
type expander struct {
	values map[string]string
	// atStart allows the values that are chosen when a component starts.
	atStart bool
	// timed says that the time has been asked for.
	timed bool
	// budget is how many more bytes the values of an arm may add to its files.
	budget *int
}

const maxExpansion = 16 << 20

func (e *expander) expand(text string) (string, error) {
	if !strings.Contains(text, "${{") {
		return text, nil
	}
	var failure error
	expanded := reference.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, "$$") {
			return match[1:]
		}
		value, err := e.lookUp(match)
		if *e.budget -= len(value); *e.budget < 0 {
			value, err = "", fmt.Errorf("the values of ${{ }} add more than %d MiB to the scenario, which is the limit", maxExpansion>>20)
		}
		if failure == nil {
			failure = err
		}
		return value
	})
	return expanded, failure
}

func (e *expander) lookUp(match string) (string, error) {
	inner, closed := strings.CutSuffix(match[len("${{"):], "}}")
	if !closed {
		return "", fmt.Errorf("%.40q lacks its closing }}", match)
	}
	name := strings.TrimSpace(inner)
	if value, ok := e.values[name]; ok {
		return value, nil
	}
	if text, ok := component.Placeholder(name); ok && e.atStart {
		return text, nil
	}
	parts := nowOffset.FindStringSubmatch(name)
	if parts == nil {
		return "", suggest.Unknown("param", name, append(slices.Collect(maps.Keys(e.values)), "now"))
	}
	var offset time.Duration
	if parts[1] != "" {
		var err error
		if offset, err = time.ParseDuration(parts[1] + parts[2]); err != nil {
			return "", fmt.Errorf("%s: write an offset such as now + 30s", match)
		}
	}
	e.timed = true
	return time.Now().Add(offset).UTC().Format(time.RFC3339), nil
}
