package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/relapse/relapse/internal/diagnose/document"
	"github.com/relapse/relapse/internal/diagnose/hazards"
)

const (
	supplyRendered  = "the rendered manifest, as from clusterctl generate, envsubst or helm template"
	mutatingKind    = "MutatingWebhookConfiguration"
	restoreWebhooks = "Restore capi-mutating-webhook-configuration from Cluster API's release manifest, and guard it with the policy of the scenario."
)

func groupName(g hazards.MachineGroup) string {
	return object(g.Kind, g.Namespace, cmp.Or(g.Name, "(generateName)"))
}

// groupSeverity is Warning for a paused object, which creates no more Machines, and otherwise Error.
func (a *auditor) groupSeverity(g hazards.MachineGroup) (Severity, string) {
	if g.IsPaused(a.PausedClusters) {
		return Warning, " It is paused, so this starts when it is unpaused."
	}
	return Error, ""
}

func (a *auditor) selectors() {
	for _, g := range a.MachineGroups {
		if g.Placeholder != "" {
			a.skip(CAPISelector, g.Source, groupName(g), "its selector or labels are the placeholder "+g.Placeholder, supplyRendered)
			continue
		}
		verdict := hazards.JudgeSelector(g)
		severity, pause := a.groupSeverity(g)
		proven := slices.IndexFunc(verdict.Mismatches, func(m hazards.Mismatch) bool { return !mayMatchOnceRendered(g, m) })
		switch {
		case verdict.Empty:
			a.find(CAPISelector, severity, g.Source, groupName(g),
				"Its stored selector is empty. Cluster API v1.8 takes that to match nothing and creates MachineSets endlessly; v1.13 stops with an error."+pause,
				"Pause it with relapse repair, delete the surplus MachineSets, and create it again with the defaulting webhook in place.")
		case verdict.Unusable:
			harm := "It never gets a Machine."
			if g.Kind == hazards.MachineSet {
				harm = "v1.13 then sees no Machines and creates more endlessly; v1.8 creates none."
			}
			a.find(CAPISelector, severity, g.Source, groupName(g),
				"Its selector has terms other than key=value. Cluster API accepts it, but cannot list Machines with it. "+harm+pause,
				"Use only matchLabels, or In with one value.")
		case proven >= 0:
			message, fix := describeMismatch(g, verdict.Mismatches[proven])
			a.find(CAPISelector, severity, g.Source, groupName(g), message+pause, fix)
		case verdict.Blind():
			m := verdict.Mismatches[0]
			a.skip(CAPISelector, g.Source, groupName(g), fmt.Sprintf("whether the selector's %s matches %q depends on a placeholder", m.Key+"="+m.Wants, m.Gets), supplyRendered)
			continue
		}
		a.judged(CAPISelector)
	}
}

// mayMatchOnceRendered reports whether filling in variables could make a mismatch go away.
func mayMatchOnceRendered(g hazards.MachineGroup, m hazards.Mismatch) bool {
	if !m.Labelled {
		for key := range g.TemplateLabels {
			if document.MayBeEqual(key, m.Key) {
				return true
			}
		}
		return document.MayBeEqual(hazards.SetNameLabel, m.Key)
	}
	return m.Gets != hazards.Generated && document.MayBeEqual(m.Wants, m.Gets)
}

func describeMismatch(g hazards.MachineGroup, m hazards.Mismatch) (message, fix string) {
	harm := fmt.Sprintf("The controller never sees the %ss that it creates, and creates more endlessly.", m.Child)
	forced := fmt.Sprintf("Its selector asks for %s, but the controller labels each %s %s=%s. %s", m.Key+"="+m.Wants, m.Child, m.Key, m.Gets, harm)
	switch {
	case !m.Forced:
		message = fmt.Sprintf("Its selector asks for %s, which the template's labels do not match. Cluster API's validating webhook refuses that; without the webhook the controller creates objects endlessly.", m.Key+"="+m.Wants)
		fix = "Make the template's labels match the selector."
	case g.Name == "" && g.HasEmptySelector():
		message = "It has generateName and no selector, so the selector is filled in while the name is still blank. " + harm
		fix = "Give it a name, or a selector on a label of your own."
	case m.Gets == hazards.Generated:
		message, fix = forced, "Take "+m.Key+" out of the selector."
	default:
		message, fix = forced, fmt.Sprintf("Set %s to %s in the selector and the template, or take it out of both.", m.Key, m.Gets)
	}
	if g.Stored {
		fix = "Pause it with relapse repair and delete the surplus. " + fix
	}
	return message, fix
}

func (a *auditor) capiWebhooks() {
	validating := slices.IndexFunc(a.Webhooks, func(w hazards.Webhook) bool {
		return !w.Mutating && w.Reaches(hazards.ClusterAPIGroup, "machinedeployments", admissionv1.Create) == hazards.ByName
	})
	if a.ClusterAPI == nil && validating < 0 && len(a.MachineGroups) == 0 {
		return
	}
	missing := slices.DeleteFunc([]string{hazards.MachineDeployment, hazards.MachineSet}, func(kind string) bool {
		return hazards.Defaults(a.Webhooks, kind)
	})
	if len(missing) == 0 {
		a.judged(CAPIWebhookMissing)
		return
	}
	var at hazards.Source
	switch {
	case validating >= 0:
		at = a.Webhooks[validating].Source
	case a.ClusterAPI != nil:
		at = *a.ClusterAPI
	default:
		at = a.MachineGroups[0].Source
	}
	// A webhook is proven missing only if the input is a cluster's complete list, or a release manifest.
	whole := a.Whole(mutatingKind) || a.ClusterAPI != nil && validating >= 0 && !a.Lacks(mutatingKind)
	if whole {
		a.judged(CAPIWebhookMissing)
		a.find(CAPIWebhookMissing, Error, at, mutatingKind+" capi-mutating-webhook-configuration",
			fmt.Sprintf("Cluster API is installed, but no webhook defaults its %ss. Stock templates leave the selector empty for that webhook to fill in, "+
				"and v1.8 creates MachineSets endlessly for a MachineDeployment stored like that.", strings.Join(missing, "s and ")), restoreWebhooks)
		return
	}
	for _, g := range a.MachineGroups {
		if g.Placeholder == "" && hazards.JudgeSelector(g).Empty && missing[0] == hazards.MachineDeployment {
			severity, _ := a.groupSeverity(g)
			a.judged(CAPIWebhookMissing)
			a.find(CAPIWebhookMissing, severity, g.Source, groupName(g), "It was stored with an empty selector, so Cluster API's defaulting webhook was not there when it was written.", restoreWebhooks)
		}
	}
	if validating >= 0 || len(missing) == 1 {
		a.skip(CAPIWebhookMissing, at, "Cluster API", "some of its webhooks are in the input, but not those that default "+strings.Join(missing, "s and ")+"s",
			"kubectl get mutatingwebhookconfigurations -o json")
	}
}
