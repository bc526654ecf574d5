package inventory

import (
	"bytes"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/relapse/relapse/internal/diagnose/document"
	"github.com/relapse/relapse/internal/diagnose/hazards"
)

// Manifests is the kind of a Gap that may hide objects of any kind.
const Manifests = "manifests"

var (
	describeStart = regexp.MustCompile(`(?m)^[\s\x{A0}>]*Name:[ \t\x{A0}]+[a-z0-9]`)
	sectionLine   = regexp.MustCompile(`^([A-Z][A-Za-z -]*):(?:[\s\x{A0}]+(.*))?$`)
	labelLine     = regexp.MustCompile(`^[\w./-]+=\S*$`)
	taintLine     = regexp.MustCompile(`^[\w./-]+(=\S*)?:(NoSchedule|PreferNoSchedule|NoExecute)$`)
	ellipsisLine  = regexp.MustCompile(`^[\[(<]?\s*(\.{2,}|…|snip|truncated|omitted)`)
	lineEnds      = strings.NewReplacer("\r\n", "\n", "\r", "\n")
)

// mayBeDescribeOutput is a quick test for the output of kubectl describe, which saves scanning
// every line of a large YAML file.
func mayBeDescribeOutput(text []byte) bool {
	return bytes.Contains(text, []byte("Name:")) && (!bytes.Contains(text[:min(len(text), 4096)], []byte("apiVersion:")) || bytes.Contains(text, []byte("\nRoles:")))
}

// extractDescribedNodes reads any kubectl describe node output in the text, and returns the
// rest to be read as YAML, or nil.
func (r reader) extractDescribedNodes(text []byte) []byte {
	manifests, prose := splitManifests(text)
	if manifests == nil {
		if r.readDescribedNodes(text) {
			return nil
		}
		return text
	}
	if _, err := document.Parse(manifests); err != nil {
		if !r.readDescribedNodes(text) {
			return text
		}
		r.AddGap(Gap{hazards.Source{File: r.file}, Manifests, "they are mixed with other text, and cannot be read as YAML", "the manifests in a file of their own"})
		return nil
	}
	if r.readDescribedNodes(prose) {
		return manifests
	}
	return text
}

// splitManifests separates the YAML documents that have an apiVersion, if there are any, from
// the rest of the text. Both results keep their line numbers.
func splitManifests(text []byte) (manifests, prose []byte) {
	lines := strings.Split(lineEnds.Replace(string(text)), "\n")
	objects, start, found := make([]string, len(lines)), 0, false
	for i := range len(lines) + 1 {
		if i < len(lines) && !strings.HasPrefix(lines[i], "---") && !strings.HasPrefix(lines[i], "Name:") {
			continue
		}
		part := lines[start:i]
		if at := slices.IndexFunc(part, func(line string) bool { return strings.HasPrefix(line, "apiVersion:") }); at >= 0 {
			// Where no separator ends a description, the manifest starts at its apiVersion.
			if strings.HasPrefix(part[0], "Name:") {
				objects[start] = "---"
			} else {
				at = 0
			}
			copy(objects[start+at:], part[at:])
			clear(part[at:])
			found = true
		}
		start = i
	}
	if !found {
		return nil, text
	}
	return []byte(strings.Join(objects, "\n")), []byte(strings.Join(lines, "\n"))
}

// readDescribedNodes reads what kubectl describe node prints, whole or as people paste it
// into an issue: cut down, indented, among prose. It reports whether it found a node.
func (r reader) readDescribedNodes(text []byte) bool {
	lines := strings.Split(lineEnds.Replace(string(text)), "\n")
	var starts []int
	for i, line := range lines {
		lines[i] = strings.TrimSpace(strings.TrimLeft(line, "> \t"))
		if strings.HasPrefix(lines[i], "Name:") {
			starts = append(starts, i)
		}
	}
	found := false
	for k, start := range starts {
		end := len(lines)
		if k+1 < len(starts) {
			end = starts[k+1]
		}
		if node, ok := describedNode(lines[start:end]); ok {
			node.Source = hazards.Source{File: r.file, Line: start + 1}
			r.Nodes, found = append(r.Nodes, node), true
			r.recognised++
		}
	}
	return found
}

// describedNode takes the trimmed lines from one Name: up to the next.
func describedNode(lines []string) (hazards.Node, bool) {
	n := hazards.Node{Labels: map[string]string{}, LabelsPartial: true, TaintsPartial: true, StatusUnknown: true}
	sections := map[string]string{}
	for i, line := range lines {
		m := sectionLine.FindStringSubmatch(line)
		if m == nil {
			continue
		}
		if _, repeated := sections[m[1]]; repeated {
			continue
		}
		sections[m[1]] = m[2]
		switch m[1] {
		case "Labels":
			items, end := describedList(m[2], lines[i+1:], labelLine)
			for _, item := range items {
				key, value, _ := strings.Cut(item, "=")
				n.Labels[key] = value
			}
			n.LabelsPartial = end != closed
			if end == cutOff && len(items) > 0 {
				n.LabelsUpTo = slices.Max(slices.Collect(maps.Keys(n.Labels)))
			}
		case "Taints":
			items, end := describedList(m[2], lines[i+1:], taintLine)
			for _, item := range items {
				n.Taints = append(n.Taints, hazards.ParseTaint(item))
			}
			n.TaintsPartial = end != closed
		}
	}
	n.ReadySince, n.Heartbeat = describedReady(lines)
	n.Name, n.ProviderID, n.KubeletVersion = sections["Name"], sections["ProviderID"], sections["Kubelet Version"]
	n.Unschedulable = sections["Unschedulable"] == "true"

	// kubectl describes every kind in this layout.
	_, namespaced := sections["Namespace"]
	_, hasRoles := sections["Roles"]
	_, hasTaints := sections["Taints"]
	isNode := hasRoles && sections["Labels"] != "" || hasTaints || n.KubeletVersion != "" || n.Labels["kubernetes.io/hostname"] != "" || n.PoolName() != "" && len(n.Labels) > 0
	return n, isNode && !namespaced && n.Name != "" && !strings.Contains(n.Name, " ")
}

// describedReady reads the row of the Ready condition, if it is true.
func describedReady(lines []string) (since, heartbeat time.Time) {
	for _, line := range lines {
		if !strings.HasPrefix(line, "Ready ") {
			continue
		}
		// Each time takes six words.
		if words := strings.Fields(line); len(words) >= 14 && words[1] == "True" {
			heartbeat, _ = time.Parse(time.RFC1123Z, strings.Join(words[2:8], " "))
			since, _ = time.Parse(time.RFC1123Z, strings.Join(words[8:14], " "))
		}
	}
	return since, heartbeat
}

// listEnd is how a list of labels or taints stops.
type listEnd int

const (
	closed   listEnd = iota // by the next section, so it is whole
	cutOff                  // by the end of the paste
	abridged                // with a mark that something was left out
)

func describedList(head string, rest []string, item *regexp.Regexp) (items []string, end listEnd) {
	if head == "<none>" {
		return nil, closed
	}
	marked := false
	end = cutOff
	for i := -1; i < len(rest); i++ {
		line := head
		if i >= 0 {
			line = rest[i]
		}
		if item.MatchString(line) {
			items = append(items, line)
		} else if ellipsisLine.MatchString(line) {
			marked = true
		} else if line != "" {
			if sectionLine.MatchString(line) {
				end = closed
			} else if strings.Contains(line, "=") {
				marked = true // a wrapped or masked item, with more behind it
			}
			break
		}
	}
	if marked {
		return items, abridged
	}
	return items, end
}
