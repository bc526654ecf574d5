package aks

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/target/readiness"
)

// offer is what one region gives the subscription. Each part has the error that kept it from being read.
type offer struct {
	region   string
	versions azure.Versions
	sizes    []azure.Size
	free     map[string]int

	versionsErr, sizesErr, quotaErr error
}

func (o offer) checkVersion(asked string) readiness.Finding {
	subject := "version in " + o.region
	switch code := azure.Code(o.versionsErr); {
	case code == "NoRegisteredProviderFound" || code == "LocationNotAvailableForResourceType":
		return readiness.Finding{State: readiness.Stops, Subject: subject, Seen: o.versionsErr.Error(), Mend: "give a --region that has AKS"}
	case o.versionsErr != nil:
		return readiness.Unknown(subject, o.versionsErr)
	case len(o.versions.Minors) == 0:
		return readiness.Unknown(subject, errors.New("AKS lists no version"))
	case asked == "":
		return readiness.Fine(subject, "AKS's default, now %s", cmp.Or(o.versions.Default, "not named"))
	case slices.Contains(o.versions.Minors, asked) || slices.Contains(o.versions.Patches, asked):
		return readiness.Fine(subject, "Kubernetes %s is offered", asked)
	}
	return readiness.Finding{State: readiness.Stops, Subject: subject, Seen: fmt.Sprintf("AKS does not create Kubernetes %s there", asked),
		Mend: "leave out --kubernetes-version, or give one of " + strings.Join(o.versions.Minors, ", ")}
}

// checkMachines checks that a size is open, and that the quota has room for that many.
func (o offer) checkMachines(name string, machines int) readiness.Report {
	subject := "VM size in " + o.region
	if o.sizesErr != nil {
		return readiness.Report{readiness.Unknown(subject, o.sizesErr), readiness.Unknown("quota in "+o.region, errors.New("the size's vCPUs are not known"))}
	}
	i := slices.IndexFunc(o.sizes, func(s azure.Size) bool { return strings.EqualFold(s.Name, name) })
	if i < 0 {
		return readiness.Report{{State: readiness.Likely, Subject: subject, Seen: name + " is not among the region's sizes", Mend: o.otherSize(machines)}}
	}
	size := o.sizes[i]
	if size.Closed != "" {
		return readiness.Report{{State: readiness.Stops, Subject: subject,
			Seen: fmt.Sprintf("%s is closed to this subscription (%s)", name, size.Closed), Mend: o.otherSize(machines)}}
	}
	return readiness.Report{readiness.Fine(subject, "%s is open", name), o.checkQuota(size, machines)}
}

func (o offer) checkQuota(size azure.Size, machines int) readiness.Finding {
	subject, need := "quota in "+o.region, fmt.Sprintf("%d vCPUs for %d × %s", machines*size.VCPUs, machines, size.Name)
	if o.quotaErr != nil {
		return readiness.Unknown(subject, o.quotaErr)
	}
	quota, free, known := o.tightest(size)
	switch {
	case !known:
		return readiness.Unknown(subject, errors.New("no vCPU quota is listed"))
	case free >= machines*size.VCPUs:
		return readiness.Fine(subject, "the run needs %s, and %d are free", need, free)
	}
	return readiness.Finding{State: readiness.Stops, Subject: subject, Seen: fmt.Sprintf("the run needs %s, and the quota %s has %d free", need, quota, free),
		Mend: "ask Azure to raise that quota, or " + o.otherSize(machines)}
}

// tightest returns whichever has less left: the region's quota, or that of the size's family.
func (o offer) tightest(size azure.Size) (quota string, free int, known bool) {
	for _, name := range []string{azure.RegionalCores, size.Family} {
		if left, listed := o.free[strings.ToLower(name)]; listed && (!known || left < free) {
			quota, free, known = name, left, true
		}
	}
	return quota, free, known
}

// smallGeneralPurpose matches the current x86 sizes that can be a system node and take a premium disk.
var smallGeneralPurpose = regexp.MustCompile(`^Standard_D[24]a?d?s_v[5-9]$`)

// otherSize names sizes that would work.
func (o offer) otherSize(machines int) string {
	sizes := slices.DeleteFunc(slices.Clone(o.sizes), func(size azure.Size) bool {
		_, free, known := o.tightest(size)
		return !smallGeneralPurpose.MatchString(size.Name) || size.Closed != "" || known && free < machines*size.VCPUs
	})
	if len(sizes) == 0 {
		return "give another --region"
	}
	slices.SortFunc(sizes, func(a, b azure.Size) int { return cmp.Or(cmp.Compare(a.VCPUs, b.VCPUs), cmp.Compare(a.Name, b.Name)) })
	var names []string
	for _, size := range sizes[:min(len(sizes), 3)] {
		names = append(names, size.Name)
	}
	return "give a --vm-size that is open and has quota, such as " + strings.Join(names, ", ")
}
