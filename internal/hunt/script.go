package hunt

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/relapse/relapse/internal/component/apiproxy"
	"github.com/relapse/relapse/internal/hunt/plan"
	"github.com/relapse/relapse/internal/kube/fieldpath"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// relistWithin covers the pause of client-go before it lists again, which is up to 1.6 s.
const relistWithin = 2500 * time.Millisecond

// script writes a plan as the steps of a scenario. The search and a finding play the same ones.
type script struct {
	workload
	subjects []string
	// windows is, by stage, the silence after which the subjects count as quiet.
	windows []time.Duration
	// plan is nil without a fault.
	plan *plan.Plan
}

// mapping makes a node of keys and values, less the values that are zero.
func mapping(pairs ...any) yamlfile.Node {
	n := &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map"}
	for pair := range slices.Chunk(pairs, 2) {
		if value := nodeOf(pair[1]); value != nil {
			n.Content = append(n.Content, nodeOf(pair[0]), value)
		}
	}
	return yamlfile.Node{Node: n, File: "a plan of hunt"}
}

func nodeOf(value any) *yaml.Node {
	switch v := value.(type) {
	case yamlfile.Node:
		return v.Node
	case []yamlfile.Node:
		if len(v) == 0 {
			return nil
		}
		list := &yaml.Node{Kind: yaml.SequenceNode, Tag: "!!seq"}
		for _, item := range v {
			list.Content = append(list.Content, item.Node)
		}
		return list
	}
	n := &yaml.Node{}
	// Only strings, numbers and structs of those are given, which always encode.
	if value == nil || value == "" || value == 0 || value == time.Duration(0) || n.Encode(value) != nil {
		return nil
	}
	return n
}

// flow has a mapping written on one line.
func flow(n yamlfile.Node) yamlfile.Node {
	n.Style = yaml.FlowStyle
	return n
}

func asJSON(n yamlfile.Node) string {
	text, _ := json.Marshal(n.JSON()) // only a description
	return string(text)
}

// literal keeps text from a cluster from being read as a param, and puts the arm's namespace back in.
func literal(text string) string {
	return strings.NewReplacer("${{", "$${{", fieldpath.Symbol("namespace"), "${{ namespace }}").Replace(text)
}

func (s script) quiet(window time.Duration) (steps []yamlfile.Node) {
	for _, name := range s.subjects {
		steps = append(steps, mapping("waitQuiet", flow(mapping("client", name, "for", window, "within", firstPatience+window))))
	}
	return steps
}

func controllerStep(kind, name string) yamlfile.Node {
	return mapping(kind, flow(mapping("name", name)))
}

func restarts(names []string) (steps []yamlfile.Node) {
	for _, name := range names {
		steps = append(steps, controllerStep("restartController", name))
	}
	return steps
}

func (s script) beginFault() yamlfile.Node {
	p := s.plan
	if p.Kind == plan.Down {
		return controllerStep("stopController", p.Client)
	}
	var count int
	if p.Verb != "" && (p.Duration == 0 || p.Kind == apiproxy.Delay) {
		count = 1
	}
	return mapping("injectAPIFault", mapping(
		"client", p.Client, "kind", string(p.Kind), "verb", string(p.Verb), "resource", p.Resource, "subresource", p.Subresource,
		"objectName", p.ObjectName, "when", literal(p.When), "skip", p.Skip, "count", count, "duration", p.Duration,
	))
}

func (s script) endFault() yamlfile.Node {
	if s.plan.Kind == plan.Down {
		return controllerStep("startController", s.plan.Client)
	}
	return controllerStep("endAPIFault", string(s.plan.Kind))
}

func (s script) covers(stage int) bool {
	return s.plan != nil && stage >= s.plan.Stage && stage <= s.plan.Last()
}

// underFault returns the steps of a stage in which the fault is in force. The
// workload's own waits are left out, since the fault may keep them from coming true.
func (s script) underFault(stage int) (steps []yamlfile.Node) {
	p, window := s.plan, s.windows[stage]
	if stage == p.Stage {
		steps = append(steps, s.beginFault())
	}
	steps = append(steps, s.stages[stage].steps...)
	if p.Kind != plan.Down || stage < p.Last() {
		steps = append(steps, s.quiet(window)...)
	}
	if stage < p.Last() {
		return steps
	}
	steps = append(steps, s.endFault())
	if p.Reconnects() {
		window = max(window, relistWithin)
	}
	if p.Holds() {
		steps = append(steps, s.quiet(window)...)
	}
	return steps
}

// exercise returns the whole workload as a finding plays it.
func (s script) exercise() (steps []yamlfile.Node) {
	for i := 1; i < len(s.stages); i++ {
		stage := s.stages[i]
		if s.covers(i) {
			steps = append(steps, s.underFault(i)...)
		} else {
			steps = append(steps, stage.steps...)
		}
		// What is wrong at the last stage is for the check to say.
		waits := i < s.steps() && (!s.covers(i) || i == s.plan.Last())
		if waits {
			for _, wait := range stage.waits {
				steps = append(steps, withField(wait, "mayFail", "Timeout"))
			}
		}
		if !s.covers(i) {
			steps = append(steps, s.quiet(s.windows[i])...)
		}
	}
	return steps
}

// withField returns a copy of a mapping in which a key has a value.
func withField(n yamlfile.Node, key string, value any) yamlfile.Node {
	n = n.Without(key)
	n.Content = append(n.Content, mapping(key, value).Content...)
	return n
}
