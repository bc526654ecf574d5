package harness

import (
	"slices"
	"strings"
	"testing"
)

func TestAMatrixIsSplitAndRepeatedByVariant(t *testing.T) {
	matrix := []string{"--kubernetes-version=1.33.4", "--kubernetes-version=v1.34.3,1.33.4", "--matrix=p=a,b"}
	var all []string
	for _, shard := range []string{"0/2", "1/2"} {
		s, work := prepare(t, append(matrix, "--shard="+shard)...)
		for _, job := range work.Jobs {
			all = append(all, job.Name())
			want := "--kubernetes-version " + job.Variant["kubernetes"] + " --set p=" + job.Variant["p"]
			if got := s.command("run", job, ""); !strings.Contains(got, want) {
				t.Errorf("%s is rerun by %s", job.Name(), got)
			}
		}
	}
	if slices.Sort(all); len(all) != 3*2*2 || len(slices.Compact(all)) != 3*2*2 {
		t.Errorf("the jobs are %q", all)
	}
	_, one := prepare(t, "--matrix=p=a,b", "--shard=0/2")
	_, other := prepare(t, "--matrix=p=a,c", "--shard=1/2")
	if one.Shard.Plan == other.Shard.Plan {
		t.Error("shards of different matrices make a set")
	}
	if _, work := prepare(t, "--kubernetes-version=1.34.3"); work.Jobs[0].Variant != nil || work.Jobs[0].Kubernetes != "1.34.3" {
		t.Errorf("one version gives %+v", work.Jobs[0])
	}
}
