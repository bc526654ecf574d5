package hazards

import (
	"encoding/base64"
	"hash/fnv"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Cluster API's names.
const (
	ClusterAPIGroup     = "cluster.x-k8s.io"
	MachineSet          = "MachineSet"
	MachineDeployment   = "MachineDeployment"
	PausedAnnotation    = "cluster.x-k8s.io/paused"
	ClusterNameLabel    = "cluster.x-k8s.io/cluster-name"
	SetNameLabel        = "cluster.x-k8s.io/set-name"
	DeploymentNameLabel = "cluster.x-k8s.io/deployment-name"
	templateHashLabel   = "machine-template-hash"
)

// Generated stands for a value that is made up at run time, which no selector can name.
const Generated = "(a generated value)"

// MachineGroup is a MachineSet or a MachineDeployment.
type MachineGroup struct {
	Source
	APIVersion, Kind, Namespace string
	// Name is empty where generateName is yet to give one.
	Name           string
	ClusterName    string
	Labels         map[string]string
	Selector       metav1.LabelSelector
	TemplateLabels map[string]string
	// Stored is set for an object read back from a cluster, which has already been through defaulting.
	Stored bool
	Paused bool
	// Placeholder is an unrendered placeholder in place of a whole selector or set of labels, or "".
	Placeholder string
}

// HasEmptySelector reports whether the selector asks for nothing.
func (g MachineGroup) HasEmptySelector() bool {
	return len(g.Selector.MatchLabels)+len(g.Selector.MatchExpressions) == 0
}

// IsPaused reports whether the object is paused, or its Cluster is among those given as NAMESPACE/NAME.
func (g MachineGroup) IsPaused(pausedClusters []string) bool {
	return g.Paused || slices.Contains(pausedClusters, g.Namespace+"/"+g.ClusterName)
}

// Mismatch is a selector term that the objects created by the controller do not match.
type Mismatch struct {
	Key, Wants string
	// Child is the kind that the controller creates and then cannot find.
	Child string
	// Gets is the child's value, if Labelled. Forced says that the controller sets it.
	Gets             string
	Labelled, Forced bool
}

// SelectorVerdict is what a controller will make of a selector.
type SelectorVerdict struct {
	Mismatches []Mismatch
	// Empty means that a MachineDeployment was stored with an empty selector.
	Empty bool
	// Unusable means that the selector has terms other than key=value. It is admitted,
	// but the controllers fail to list Machines by it. v1.8 stops there, and the
	// MachineSet controller of v1.13 goes on as if there were none.
	Unusable bool
}

// Blind reports whether the controller will not see what it creates.
func (v SelectorVerdict) Blind() bool { return v.Empty || v.Unusable || len(v.Mismatches) > 0 }

// JudgeSelector predicts whether the selector will match what the controller creates.
// It applies the defaulting webhook's changes, unless the object is already stored,
// and then the labels that the controllers add.
func JudgeSelector(g MachineGroup) SelectorVerdict {
	if g.Kind == MachineDeployment && g.Stored && g.HasEmptySelector() {
		return SelectorVerdict{Empty: true}
	}
	name, ownLabel := g.Name, DeploymentNameLabel
	if g.Kind == MachineSet {
		name, ownLabel = LabelValue(name), SetNameLabel
	}
	selector := map[string]string{}
	maps.Copy(selector, g.Selector.MatchLabels)
	if !g.Stored && g.HasEmptySelector() {
		selector[ownLabel] = name // still blank under generateName
	}
	if name == "" {
		name = Generated
	}
	forced := map[string]string{ownLabel: name}
	if g.ClusterName != "" {
		forced[ClusterNameLabel] = g.ClusterName
		if g.Kind == MachineSet || !g.Stored {
			selector[ClusterNameLabel] = g.ClusterName
		}
	}

	for _, term := range g.Selector.MatchExpressions {
		if term.Operator != metav1.LabelSelectorOpIn || len(term.Values) != 1 {
			return SelectorVerdict{Unusable: true}
		}
		selector[term.Key] = term.Values[0]
	}

	var v SelectorVerdict
	if g.Kind == MachineDeployment {
		forced[templateHashLabel] = Generated
		v.Mismatches = mismatches(selector, g.TemplateLabels, forced, MachineSet)
		// Its MachineSets inherit the selector.
		forced[SetNameLabel] = Generated
	} else if owner, ok := g.Labels[DeploymentNameLabel]; ok {
		forced[DeploymentNameLabel] = owner
	}
	if len(v.Mismatches) == 0 {
		v.Mismatches = mismatches(selector, g.TemplateLabels, forced, "Machine")
	}
	return v
}

func mismatches(selector, template, forced map[string]string, child string) []Mismatch {
	var found []Mismatch
	for _, key := range slices.Sorted(maps.Keys(selector)) {
		m := Mismatch{Key: key, Wants: selector[key], Child: child}
		if m.Gets, m.Forced = forced[key]; m.Forced {
			m.Labelled = true
		} else {
			m.Gets, m.Labelled = template[key]
		}
		if !m.Labelled || m.Gets != m.Wants {
			found = append(found, m)
		}
	}
	return found
}

// LabelValue is the set-name that Cluster API derives from a MachineSet's name:
// the name, or a hash where it is too long for a label.
func LabelValue(name string) string {
	// A name with a placeholder has no length yet.
	if len(name) <= validation.LabelValueMaxLength || strings.ContainsAny(name, "${<") {
		return name
	}
	sum := fnv.New32a()
	sum.Write([]byte(name))
	return "hash_" + base64.RawURLEncoding.EncodeToString(sum.Sum(nil)) + "_z"
}
