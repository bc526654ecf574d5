package journal

import (
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/relapse/relapse/internal/text/nested"
)

func yamlObject(t testing.TB, source string) object {
	t.Helper()
	o, err := parse("", []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	return o
}

func TestRewind(t *testing.T) {
	const a, b = "{key: a, effect: NoSchedule}", "{key: b, effect: NoSchedule}"
	for name, c := range map[string]struct {
		versions  []string // what we found, then what each change of ours made of it
		now, want string
		left      []string
	}{
		"another's label stays":           {[]string{"{l: {a: 1}}", "{l: {a: 2}}"}, "{l: {a: 2, b: 3}}", "{l: {a: 1, b: 3}}", nil},
		"also in a map that we made":      {[]string{"{}", "{l: {a: 2}}"}, "{l: {a: 2, b: 3}}", "{l: {b: 3}}", nil},
		"another's value stays":           {[]string{"{a: 1, b: 1}", "{a: 2, b: 2}"}, "{a: 3, b: 2}", "{a: 3, b: 1}", []string{"a"}},
		"another's removal stays":         {[]string{"{l: {a: 1}}", "{l: {a: 2}}"}, "{}", "{}", []string{"l.a"}},
		"the change never landed":         {[]string{"{a: 1}", "{a: 2}"}, "{a: 1}", "{a: 1}", nil},
		"a chain was undone already":      {[]string{"{a: 1}", "{a: 2}", "{a: 3}"}, "{a: 1}", "{a: 1}", nil},
		"our taint goes, theirs stays":    {[]string{"{}", "{t: [" + a + "]}"}, "{t: [" + a + ", " + b + "]}", "{t: [" + b + "]}", nil},
		"a taint comes back beside one":   {[]string{"{t: [" + a + "]}", "{}"}, "{t: [" + b + "]}", "{t: [" + a + ", " + b + "]}", nil},
		"inside an item":                  {[]string{"{c: [{name: w, image: 1}]}", "{c: [{name: w, image: 2}]}"}, "{c: [{name: w, image: 2, cpu: 1}]}", "{c: [{name: w, image: 1, cpu: 1}]}", nil},
		"finalizers are a set":            {[]string{"{finalizers: [a]}", "{}"}, "{finalizers: [b]}", "{finalizers: [a, b]}", nil},
		"arguments are not":               {[]string{"{args: [a]}", "{args: [a, b]}"}, "{args: [a, b, c]}", "{args: [a, b, c]}", []string{"args"}},
		"an empty object is not absent":   {[]string{"{emptyDir: {}}", "{}"}, "{}", "{emptyDir: {}}", nil},
		"a large number keeps its digits": {[]string{`{"n": 9007199254740993}`, "{}"}, "{}", `{"n": 9007199254740993}`, nil},
	} {
		t.Run(name, func(t *testing.T) {
			var changes []fields
			for i := len(c.versions) - 1; i > 0; i-- {
				changes = append(changes, throughFile(t, difference(yamlObject(t, c.versions[i-1]), yamlObject(t, c.versions[i]))))
			}
			got, left := rewind(yamlObject(t, c.now), changes, false)
			if diff := cmp.Diff(yamlObject(t, c.want), got); diff != "" || !slices.Equal(left, c.left) {
				t.Errorf("left %q, want %q\n%s", left, c.left, diff)
			}
		})
	}
}

func throughFile(t interface{ Fatal(...any) }, f fields) (read fields) {
	data, err := json.Marshal(f)
	if err == nil {
		err = decode(data, &read)
	}
	if err != nil {
		t.Fatal(err)
	}
	return read
}

func TestRewindRestoresAnyHistoryAndIsSafeTwice(t *testing.T) {
	word := rapid.SampledFrom([]string{"a", "b", "c"})
	version := rapid.Custom(func(t *rapid.T) object {
		o := object{}
		for key, value := range rapid.MapOf(word, word).Draw(t, "labels") {
			ensure(o, "metadata", "labels")[key] = value
		}
		var taints []any
		for _, key := range rapid.SliceOfDistinct(word, rapid.ID).Draw(t, "taints") {
			taints = append(taints, object{"key": key, "effect": "NoSchedule", "value": word.Draw(t, "value")})
		}
		if taints != nil {
			ensure(o, "spec")["taints"] = taints
		}
		return o
	})
	rapid.Check(t, func(t *rapid.T) {
		history := rapid.SliceOfN(version, 2, 5).Draw(t, "history")
		var changes []fields
		for i := len(history) - 1; i > 0; i-- {
			changes = append(changes, throughFile(t, difference(history[i-1], history[i])))
		}
		got, left := rewind(history[len(history)-1], changes, false)
		if diff := cmp.Diff(history[0], got); diff != "" || len(left) > 0 {
			t.Fatalf("left %q\n%s", left, diff)
		}
		again, _ := rewind(got, changes, false)
		if diff := cmp.Diff(nested.Get(got, "metadata"), nested.Get(again, "metadata")); diff != "" {
			t.Fatalf("a second undo changed the labels:\n%s", diff)
		}
	})
}

func TestUndoOfAnARMWriteLeavesOthersDisksAlone(t *testing.T) {
	const instance = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Compute/virtualMachineScaleSets/v/virtualMachines/0"
	disks := func(list string) string { return "{properties: {storageProfile: {dataDisks: [" + list + "]}}}" }
	const ours, theirs = "{lun: 0, managedDisk: {id: /ours}}", "{lun: 0, managedDisk: {id: /theirs}}"
	for name, c := range map[string]struct{ before, sent, now, want string }{
		"ours, with ARM's defaults": {disks(""), disks(ours), disks("{lun: 0, caching: None, managedDisk: {id: /OURS}}"), disks("")},
		"theirs on our LUN":         {disks(""), disks(ours), disks(theirs), disks(theirs)},
		"detached by another":       {disks(theirs), "{properties: {}}", disks(""), disks("")},
		"a password is never kept":  {"{}", "{properties: {osProfile: {adminPassword: p}}}", "{properties: {osProfile: {adminPassword: p}}}", "{properties: {osProfile: {adminPassword: p}}}"},
		"detached by us":            {disks(theirs), disks("{lun: 0, toBeDetached: true, managedDisk: {id: /theirs}}"), disks(""), disks(theirs)},
	} {
		before := yamlObject(t, c.before)
		after := predict(http.MethodPut, &change{Path: instance}, before, settings(instance, yamlObject(t, c.sent)))
		got, _ := rewind(yamlObject(t, c.now), []fields{throughFile(t, difference(before, after))}, true)
		if diff := cmp.Diff(yamlObject(t, c.want), got); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}
