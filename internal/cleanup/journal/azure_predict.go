package journal

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/text/nested"
)

// ARM has no dry run, so what a write will do is worked out here.

// settings is a copy of a resource without what only the provider writes, the
// secrets that it never reads back, and the disks that are on their way out.
func settings(id string, resource object) object {
	noise := []string{
		"provisioningState", "etag", "eTag", "resourceGuid", "systemData", "instanceView", "toBeDetached",
		"secret", "serverAppSecret", "adminPassword", "protectedSettings", "customData",
	}
	if strings.HasPrefix(typeOf(id), "microsoft.network/virtualnetworks") {
		noise = append(noise, "ipConfigurations")
	}
	var strip func(any) any
	strip = func(value any) any {
		switch value := value.(type) {
		case object:
			kept := object{}
			for key, field := range value {
				if !slices.Contains(noise, key) {
					put(kept, key, strip(field))
				}
			}
			return kept
		case []any:
			kept := []any{}
			for _, item := range value {
				if o, _ := item.(object); o["toBeDetached"] != true {
					kept = append(kept, strip(item))
				}
			}
			return kept
		}
		return value
	}
	stripped := strip(resource).(object)
	for _, key := range []string{"id", "name", "type"} {
		delete(stripped, key)
	}
	return stripped
}

// predict returns a resource as a write will leave it. A field that is left
// out stays, except where its provider is known to drop it: to assume more
// would have the undo bring back a disk that someone else has detached.
func predict(method string, c *change, before, sent object) object {
	after := overlay(before, sent)
	if method != http.MethodPut {
		return after
	}
	put(after, "tags", sent["tags"])
	switch {
	case isNetwork(c.Path):
		properties := maps.Clone(ensure(sent, "properties"))
		if typeOf(c.Path) == "microsoft.network/virtualnetworks" && properties["subnets"] == nil && c.Version >= "2023-09-01" {
			put(properties, "subnets", nested.Get(before, "properties", "subnets"))
		}
		after["properties"] = properties
	case isPool(c.Path):
		properties := maps.Clone(ensure(after, "properties"))
		for _, key := range []string{"tags", "nodeLabels", "nodeTaints"} {
			put(properties, key, nested.Get(sent, "properties", key))
		}
		after["properties"] = properties
	}
	return after
}

func overlay(before, sent object) object {
	after := object{}
	maps.Copy(after, before)
	for key, value := range sent {
		old, wasObject := before[key].(object)
		if fields, isObject := value.(object); isObject && wasObject && !isDictionary(key) {
			value = overlay(old, fields)
		}
		after[key] = value
	}
	return after
}

// isDictionary is true of the objects that a write replaces whole.
func isDictionary(field string) bool { return field == "tags" || field == "nodeLabels" }

// actions turns the POSTs that change a resource into the PATCH that would do the same.
func actions() map[string]func(before, sent object) object {
	return map[string]func(before, sent object) object{
		"attachdetachdatadisks": moveDisks,
		"deletemachines": func(before, sent object) object {
			count, _ := nested.Get(before, "properties", "count").(json.Number)
			machines, _ := count.Int64()
			names, _ := sent["machineNames"].([]any)
			return object{"properties": object{"count": json.Number(fmt.Sprint(machines - int64(len(names))))}}
		},
	}
}

func moveDisks(before, sent object) object {
	disks, _ := nested.Get(before, "properties", "storageProfile", "dataDisks").([]any)
	disks = append([]any{}, disks...)
	detach, _ := sent["dataDisksToDetach"].([]any)
	for _, item := range detach {
		leaving, _ := item.(object)
		disks = slices.DeleteFunc(disks, func(disk any) bool {
			return contains(disk, object{"managedDisk": object{"id": nested.Text(leaving, "diskId")}})
		})
	}
	attach, _ := sent["dataDisksToAttach"].([]any)
	for _, item := range attach {
		coming, _ := item.(object)
		disks = append(disks, object{"managedDisk": object{"id": coming["diskId"]}})
	}
	return object{"properties": object{"storageProfile": object{"dataDisks": disks}}}
}
