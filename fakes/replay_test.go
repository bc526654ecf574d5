package fakes_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/relapse/relapse/fakes"
	"github.com/relapse/relapse/fakes/internal/doc"
	"github.com/relapse/relapse/internal/testenv/sharedtest"
)

// cassette is a go-vcr recording of real ARM traffic.
type cassette struct {
	Interactions []struct {
		Request struct {
			Method, URL, Body string
			Headers           http.Header
		}
		Response struct {
			Code    int
			Body    string
			Headers http.Header
		}
	}
}

var (
	// Azure generates these, so only their presence can be compared.
	generated = regexp.MustCompile(`\.(etag|message|nextLink|tenantId|resourceUID|fqdn|azurePortalFQDN|internalDomainNameSuffix)$|osDisk\.(name|managedDisk\.id)$|disks\[\d+\]\.name$`)
	// The recorder has overwritten GUIDs and times.
	scrubbed = regexp.MustCompile(`(^|publicIPAddresses/)00000000-0000-0000-0000-000000000000$|^2001-02-03T04:05:06Z$`)
	// The known differences, which docs/emulator.md lists.
	differences = regexp.MustCompile(`\.(tags\.createdAt|osName|osVersion|vmAgent|exactVersion)$`)
)

func TestRecordedTrafficReplays(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(sharedtest.Path(t, "arm-recordings"), "*.yaml"))
	if len(files) == 0 {
		t.Fatal("there are no recordings in ../shared/arm-recordings")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			var c cassette
			if err := yaml.Unmarshal(must(os.ReadFile(file)), &c); err != nil || len(c.Interactions) == 0 {
				t.Fatalf("no interactions: %v", err)
			}
			replay(newRig(t, fakes.Options{KubernetesVersion: "1.30.9"}), c) // AKS's default when it was recorded
		})
	}
}

func replay(r *rig, c cassette) {
	// Recorded links, and the emulator's own in their place.
	polls, pages := map[string]string{}, map[string]string{}
	compared := 0
	for i, step := range c.Interactions {
		request, want := step.Request, step.Response
		address := canonical(request.URL)
		where := fmt.Sprintf("#%d %s %s", i, request.Method, must(url.Parse(address)).Path)
		var header []string
		for _, name := range []string{"If-Match", "If-None-Match"} {
			header = append(header, name, request.Headers.Get(name))
		}

		var got response
		switch {
		case polls[address] != "":
			got = r.poll(polls[address]) // the recorder dropped the polls that were in progress
		case pages[address] != "":
			got = r.send(request.Method, pages[address], "")
		default:
			got = r.send(request.Method, address, request.Body, header...)
		}
		if got.status != want.Code {
			r.Fatalf("%s: status %d, recorded %d: %v", where, got.status, want.Code, got.Object)
		}
		for _, name := range []string{"Azure-AsyncOperation", "Location", "Etag"} {
			ours, theirs := got.header.Get(name), want.Headers.Get(name)
			if (ours == "") != (theirs == "") {
				r.Errorf("%s: header %s is %q, recorded %q", where, name, ours, theirs)
			}
			if theirs != "" && name != "Etag" {
				polls[canonical(theirs)] = ours
				equal(r, where+": "+name, filepath.Dir(must(url.Parse(ours)).Path), filepath.Dir(must(url.Parse(theirs)).Path))
			}
		}
		if want.Body == "" {
			equal(r, where+": body", got.Object, nil)
			continue
		}
		recorded := must(doc.Parse([]byte(want.Body)))
		if link := recorded.Text("nextLink"); link != "" {
			pages[canonical(link)] = got.Text("nextLink")
		}
		if recorded.Text("status") == "Succeeded" {
			recorded.Delete("error") // AKS has been seen to attach one to a success
		}
		compared += compare(r, where+": ", recorded, got.Object)
	}
	r.Logf("%d interactions, %d values compared", len(c.Interactions), compared)
}

// canonical is a URL's path and sorted query.
func canonical(address string) string {
	parsed := must(url.Parse(address))
	return parsed.Path + "?" + parsed.Query().Encode()
}

// compare demands every recorded value of the emulator, which may say more. It returns how many it compared.
func compare(t testing.TB, path string, recorded, got any) (count int) {
	if differences.MatchString(path) {
		return 0
	}
	switch want := recorded.(type) {
	case doc.Object:
		object, _ := got.(doc.Object)
		for _, key := range slices.Sorted(maps.Keys(want)) {
			count += compare(t, path+"."+key, want[key], object[key])
		}
		return count
	case []any:
		list, isList := got.([]any)
		if !isList || len(list) != len(want) {
			t.Errorf("%s is %v, recorded a list of %d", path, got, len(want))
			return 1
		}
		for i := range want {
			count += compare(t, fmt.Sprintf("%s[%d]", path, i), want[i], list[i])
		}
		return count
	case string:
		text, _ := got.(string)
		if text != "" && (generated.MatchString(path) || scrubbed.MatchString(want)) {
			return 1
		}
		if strings.HasPrefix(want, "/subscriptions/") && strings.EqualFold(want, text) {
			return 1
		}
	}
	if !doc.Equal(recorded, got) {
		t.Errorf("%s is %v, recorded %v", path, got, recorded)
	}
	return 1
}
