package hazards

import (
	"regexp"
	"strconv"
	"strings"
)

// Segment returns what follows key in an ARM id, or "". ARM ignores case.
func Segment(id, key string) string {
	previous := ""
	for part := range strings.SplitSeq(id, "/") {
		if strings.EqualFold(previous, key) {
			return part
		}
		previous = part
	}
	return ""
}

// VM is the address of a scale set instance.
type VM struct {
	// Subscription and ResourceGroup are empty where only a name was known.
	Subscription  string
	ResourceGroup string
	ScaleSet      string
	// InstanceID is decimal, as ARM wants it.
	InstanceID string
}

// ParseVM reads an instance's id, a Node's provider id or a disk's managedBy,
// which may spell the instance as SCALESET_ID.
func ParseVM(id string) (VM, bool) {
	vm := VM{
		Subscription:  Segment(id, "subscriptions"),
		ResourceGroup: Segment(id, "resourceGroups"),
		ScaleSet:      Segment(id, "virtualMachineScaleSets"),
		InstanceID:    Segment(id, "virtualMachines"),
	}
	if i := strings.LastIndexByte(vm.InstanceID, '_'); i > 0 {
		if vm.ScaleSet == "" {
			vm.ScaleSet = vm.InstanceID[:i]
		}
		vm.InstanceID = vm.InstanceID[i+1:]
	}
	if vm.ScaleSet == "" || !isNumber(vm.InstanceID) {
		return VM{}, false
	}
	return vm, true
}

var scaleSetNode = regexp.MustCompile(`^(.+-vmss)([0-9a-z]{6})$`)

// ParseNodeName finds the instance in a name such as aks-main-12345678-vmss00000a,
// whose last six digits are in base 36.
func ParseNodeName(name string) (VM, bool) {
	m := scaleSetNode.FindStringSubmatch(strings.ToLower(name))
	if m == nil {
		return VM{}, false
	}
	id, err := strconv.ParseUint(m[2], 36, 64)
	return VM{ScaleSet: m[1], InstanceID: strconv.FormatUint(id, 10)}, err == nil
}

// NodeName is the name that a Linux instance gives its Node.
func (v VM) NodeName() string {
	id, err := strconv.ParseUint(v.InstanceID, 10, 31)
	if err != nil {
		return ""
	}
	digits := strconv.FormatUint(id, 36)
	return strings.ToLower(v.ScaleSet) + strings.Repeat("0", 6-len(digits)) + digits
}

// Is reports whether two addresses name one instance, as far as both are known.
func (v VM) Is(other VM) bool {
	return v.InstanceID == other.InstanceID && strings.EqualFold(v.ScaleSet, other.ScaleSet) &&
		compatible(v.ResourceGroup, other.ResourceGroup) && compatible(v.Subscription, other.Subscription)
}

// compatible is false only for two parts of an id that are known and differ.
func compatible(a, b string) bool { return a == "" || b == "" || strings.EqualFold(a, b) }

func isNumber(s string) bool {
	return s != "" && strings.Trim(s, "0123456789") == ""
}

// DiskKey is the form in which disks compare. It takes an ARM id, a VHD's URL,
// or an entry of a Node's volumesAttached or volumesInUse.
func DiskKey(id string) string {
	id = strings.ToLower(id)
	for _, prefix := range []string{"kubernetes.io/csi/" + DiskDriver + "^", inTreePrefix} {
		id = strings.TrimPrefix(id, prefix)
	}
	return strings.Trim(id, "/")
}

// DiskDriver is the CSI driver of Azure disks.
const DiskDriver = "disk.csi.azure.com"

const inTreePrefix = "kubernetes.io/azure-disk/"
