package scenario

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/relapse/relapse/internal/experiment/steps/controllers"
)

func parse(fields string) (*Scenario, error) {
	text := "apiVersion: relapse/v1\nkind: Scenario\nname: s\nexpect: [{name: x, always: {of: {apiVersion: v1, kind: Pod}, all: 'true'}}]\n" + fields
	list, err := Library{Catalog: fstest.MapFS{"s/" + FileName: {Data: []byte(text)}}, Kinds: controllers.Kinds()}.Find()
	if err != nil {
		return nil, err
	}
	return list[0], list[0].Check(nil)
}

func TestWhichKubernetesAnArmGets(t *testing.T) {
	s, err := parse(`
params: {gate: "true"}
kubernetes: {version: v1.33.4, featureGates: {A: "${{ gate }}", B: true}}
control: {kubernetes: {version: 1.32.3, featureGates: {B: false}}}`)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		guard         string
		guarded, flag bool
		want          string
	}{
		{"", true, false, "1.33.4 map[A:false B:true]"},
		{"", true, true, " map[A:false B:true]"},
		{"", false, true, "1.32.3 map[A:false B:false]"},
		{None, true, true, "1.32.3 map[A:false B:false]"},
		{"mine.yaml", true, false, "1.32.3 map[A:false B:false]"},
		{"mine.yaml", true, true, " map[A:false B:false]"},
	} {
		s.SetCure(Cure{Guard: c.guard})
		k, err := s.ArmKubernetes(map[string]string{"gate": "false"}, c.guarded, c.flag)
		if got := fmt.Sprint(k.Version, " ", k.FeatureGates); err != nil || got != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestMistakesInVersionsAndSubjects(t *testing.T) {
	for fields, want := range map[string]string{
		"kubernetes: {version: 1.30}":                                                       `"1.30" is not a Kubernetes release`,
		"kubernetes: {minVersion: new}":                                                     "write a version",
		"kubernetes: {featureGates: {A: maybe}}":                                            "maybe",
		"kubernetes: {featureGates: {A: }}":                                                 "no value",
		"kubernetes: {featureGates: {'A,B': true}}":                                         "cannot name a feature gate",
		"control: {kubernetes: {minVersion: 1.30.0}}":                                       "minVersion",
		"control: {kubernetes: {version: '${{ bad }}'}}":                                    `"bad"`,
		"kubernetes: {minVersion: 1.30}\ncontrol: {kubernetes: {version: 1.29.4}}":          "needs Kubernetes 1.30 or later",
		"fault: [{upgradeController: {name: control-plane, version: latest}}]":              "not a Kubernetes release",
		"subject: kube-apiservr":                                                            "kube-apiserver",
		"subject: cni":                                                                      "unknown subject",
		"subject: etcd\nfault: [{upgradeController: {name: kube-scheduler, source: here}}]": "not built from a source",
	} {
		if _, err := parse(fields); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: want %q in %v", fields, want, err)
		}
	}
}
