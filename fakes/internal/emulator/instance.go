package emulator

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/relapse/relapse/fakes/internal/doc"
	"github.com/relapse/relapse/internal/azure/emulatorapi"
)

const (
	instanceType = scaleSetType + "/virtualMachines"
	instanceNICs = "properties.networkProfileConfiguration.networkInterfaceConfigurations"
	deallocated  = "deallocated"
)

type instanceState struct {
	number   int
	reimages int
	power    string
	// model is what the scale set's profile was when it was last applied.
	model doc.Object
	// image is imageOf the pool at the last boot, and empty before the first.
	image string
	// surge marks a machine that an upgrade has added, which its pool does not count.
	surge     bool
	addresses map[lease]string

	// machine orders the calls to Kubernetes for this instance, and guards
	// removed, so that a late boot cannot bring a deleted node back.
	machine sync.Mutex
	removed bool
}

func (s *Server) instanceKind() *kind {
	k := &kind{
		name:    instanceType,
		model:   func() any { return new(armcompute.VirtualMachineScaleSetVM) },
		put:     s.putInstance,
		actions: s.instanceActions(),
		reads: map[string]handler{
			"instanceview":      func(c *call) (reply, error) { return ok(instanceView(c.resource)), nil },
			"networkinterfaces": s.listInstanceInterfaces,
		},
		missing: func(c *call) error {
			if _, err := strconv.ParseUint(c.name, 10, 64); err != nil || c.Method == http.MethodPost {
				return unknownInstance(c.name)
			}
			if c.Method == http.MethodPut {
				return notFound(c.kind, c.parent, c.name)
			}
			return nil
		},
		busy: func(c *call) error {
			if err := s.overtake(c); err != nil {
				return err
			}
			if len(c.resource.running) > 0 && c.Method != http.MethodDelete {
				return conflict("Conflict", "The request failed due to conflict with a concurrent request on '%s'.", instanceName(c.resource))
			}
			return nil
		},
		etag:    computeETag,
		show:    showInstance,
		release: func(ctx context.Context, r *resource) error { return s.removeInstances(ctx, []*resource{r}) },
	}
	k.actions["attachdetachdatadisks"] = s.attachDetach
	k.actions["simulateeviction"] = s.simulateEviction
	return k
}

func unknownInstance(id string) error {
	if _, err := strconv.ParseUint(id, 10, 64); err != nil {
		return invalidParameter("instanceId", "Virtual Machine Scale Set VM instanceId must be a number.")
	}
	return invalidParameter("instanceIds", "The provided instanceId %s is not an active Virtual Machine Scale Set VM instanceId.", id)
}

func instanceName(r *resource) string { return r.parent.name + "_" + r.name }

func nodeName(r *resource) string { return r.body.Text("properties.osProfile.computerName") }

func (s *Server) addInstance(set *resource) *resource {
	number := set.scaleSet.next
	set.scaleSet.next++
	profile := set.body.Object(vmProfile)
	r := s.create(set, instanceType, strconv.Itoa(number), doc.Object{
		"location": set.region(), "instanceId": strconv.Itoa(number),
		"properties": doc.Object{
			"modelDefinitionApplied": "VirtualMachineScaleSet", "resilientVMDeletionStatus": "Disabled", "timeCreated": timestamp(time.Now()),
			"osProfile": profile.Get("osProfile"), "storageProfile": profile.Get("storageProfile"),
		},
	})
	r.state, r.instance = creating, &instanceState{number: number, power: "running", addresses: map[lease]string{}}
	if zones := set.body.Texts("zones"); len(zones) > 0 {
		r.body.Set("zones", []string{zones[number%len(zones)]})
	}
	suffix := strconv.FormatInt(int64(number), 36)
	r.body.Set("properties.osProfile.computerName", fmt.Sprintf("%s%06s", profile.Text("osProfile.computerNamePrefix"), suffix))
	r.body.Delete("properties.osProfile.computerNamePrefix")

	storage := r.body.Object("properties.storageProfile")
	storage.Fill(doc.Object{"dataDisks": []any{}})
	nameOwnDisk(r, storage.Object("osDisk"), "OS__1")
	for _, disk := range storage.Objects("dataDisks") {
		nameOwnDisk(r, disk, fmt.Sprint("disk", disk.Int("lun")+2))
	}
	applyModel(r)
	r.version = 1
	return r
}

// nameOwnDisk names a disk that lives and dies with its instance, and is no resource of its own.
func nameOwnDisk(instance *resource, disk doc.Object, role string) {
	set := instance.parent
	name := fmt.Sprintf("%s_%s_%s_%s", set.name, instanceName(instance), role, strings.ReplaceAll(instance.derivedGUID(role), "-", ""))
	disk.Set("name", name)
	disk.Set("managedDisk.id", set.parent.id+"/providers/"+diskType+"/"+name)
}

// modelOf is the part of a scale set that reaches an existing instance only when it is applied.
func modelOf(set *resource) doc.Object {
	return doc.Object{"size": set.body.Text("sku.name"), "network": set.body.Get(vmProfile + ".networkProfile")}
}

func applyModel(r *resource) {
	set, body := r.parent, r.body.Clone()
	r.instance.model = modelOf(set).Clone()
	body.Set("sku", doc.Object{"name": set.body.Text("sku.name"), "tier": set.body.Text("sku.tier")})
	body.Set("properties.hardwareProfile.vmSize", set.body.Text("sku.name"))
	body.Set("properties.networkProfileConfiguration", set.body.Get(vmProfile+".networkProfile"))
	r.replace(body)
}

func showInstance(r *resource, view doc.Object) {
	view["name"] = instanceName(r)
	view.Set("tags", r.parent.body.Get("tags"))
	view.Set("properties.vmId", r.guid)
	view.Set("properties.latestModelApplied", doc.Equal(r.instance.model, modelOf(r.parent)))
	var nics []string
	for _, nic := range r.body.Objects(instanceNICs) {
		nics = append(nics, r.id+"/networkInterfaces/"+nic.Text("name"))
	}
	view.Set("properties.networkProfile.networkInterfaces", references(nics))
	view["emulator"] = instanceRecord(r)
}

func instanceRecord(r *resource) emulatorapi.Instance {
	record := emulatorapi.Instance{ID: r.id, Node: nodeName(r), Reimages: r.instance.reimages}
	if pool := r.parent.scaleSet.pool; pool != nil {
		record.Pool = pool.name
	}
	return record
}

func instanceView(r *resource) doc.Object {
	provisioning := func(state string) doc.Object {
		state = strings.ToLower(state)
		return doc.Object{
			"code": "ProvisioningState/" + state, "level": "Info", "displayStatus": "Provisioning " + state,
			"time": r.body.Text("properties.timeCreated"),
		}
	}
	disks := []doc.Object{r.body.Object("properties.storageProfile.osDisk")}
	disks = append(disks, r.body.Objects(dataDisks)...)
	for i, disk := range disks {
		disks[i] = doc.Object{"name": disk.Text("name"), "statuses": []doc.Object{provisioning(succeeded)}}
	}
	return doc.Object{
		"placementGroupId": r.parent.guid, "platformUpdateDomain": 0, "platformFaultDomain": 0, "hyperVGeneration": "V1",
		"computerName": nodeName(r), "disks": disks,
		"statuses": []doc.Object{
			provisioning(r.state),
			{"code": "PowerState/" + r.instance.power, "level": "Info", "displayStatus": "VM " + r.instance.power},
		},
	}
}

// differs reports whether sent says anything that stored does not. Clients send
// back what they have read, less the fields that their version does not know.
func differs(sent, stored any) bool {
	switch sent := sent.(type) {
	case nil:
		return false
	case doc.Object:
		known, _ := stored.(doc.Object)
		for key, value := range sent {
			if differs(value, known[key]) {
				return true
			}
		}
		return false
	case []any:
		known, _ := stored.([]any)
		return !slices.EqualFunc(sent, known, func(a, b any) bool { return !differs(a, b) })
	case string:
		known, _ := stored.(string)
		return !strings.EqualFold(sent, known)
	case bool:
		known, _ := stored.(bool)
		return sent != known
	}
	return !doc.Equal(sent, stored)
}

// putInstance changes the data disks. The rest of an instance, its tags
// included, comes from its scale set.
func (s *Server) putInstance(c *call) (reply, error) {
	if err := s.checkImageReference(c, "properties"); err != nil {
		return reply{}, err
	}
	r := c.resource
	for _, field := range []string{"sku.name", "properties.hardwareProfile.vmSize", "properties.networkProfileConfiguration", "properties.protectionPolicy"} {
		if differs(c.body.Get(field), r.body.Get(field)) {
			return reply{}, notImplemented("a change to %s of one instance", field)
		}
	}
	wanted := r.body.Objects(dataDisks)
	if c.body.Has(dataDisks) {
		wanted = c.body.Objects(dataDisks)
	}
	t, err := s.changeDisks(r, wanted)
	if err != nil {
		return reply{}, err
	}
	if policy := c.body.Get("properties.protectionPolicy"); policy != nil {
		r.set("properties.protectionPolicy", policy)
	}
	return s.begin(c, t).written(c, http.StatusOK), nil
}
