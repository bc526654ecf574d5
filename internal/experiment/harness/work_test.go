package harness

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/reports"
)

func prepare(t *testing.T, args ...string) (*Settings, Work) {
	t.Helper()
	catalog := fstest.MapFS{}
	for _, name := range []string{"one", "two", "three"} {
		catalog[name+"/scenario.yaml"] = &fstest.MapFile{Data: []byte(`{apiVersion: relapse/v1, kind: Scenario, name: ` + name + `, params: {p: ""},
  expect: [{name: x, always: {of: {apiVersion: v1, kind: Pod}, all: "true"}}]}`)}
	}
	list, err := scenario.Library{Catalog: catalog}.Find()
	if err != nil {
		t.Fatal(err)
	}
	s, flags := Defaults()
	if err := flags.Parse(args); err != nil {
		t.Fatal(err)
	}
	if err := s.ReadEnvironment(flags); err != nil {
		t.Fatal(err)
	}
	work, err := s.Prepare(list)
	if err != nil {
		t.Fatal(err)
	}
	return s, work
}

func names(work Work) (names []string) {
	for _, job := range work.Jobs {
		names = append(names, fmt.Sprint(job.Scenario.Name, job.Region, job.Seed))
	}
	return names
}

func TestShardsSplitTheWorkEvenly(t *testing.T) {
	matrix := []string{"--region=a,b", "--region=B", "--repeat=5", "--seed=40"}
	_, whole := prepare(t, matrix...)
	want := slices.Compact(slices.Sorted(slices.Values(names(whole))))
	if len(want) != 3*2*5 {
		t.Fatalf("the whole is %v", names(whole))
	}
	for _, count := range []int{1, 4, 7, 31} {
		var got []string
		plans := map[string]bool{}
		for index := range count {
			t.Setenv("JOB_COMPLETION_INDEX", fmt.Sprint(index))
			_, part := prepare(t, append(matrix, fmt.Sprint("--shard=", count))...)
			if extra := len(part.Jobs) - len(want)/count; extra != 0 && extra != 1 || part.Shard.Index != index {
				t.Errorf("shard %d/%d has %d jobs", part.Shard.Index, count, len(part.Jobs))
			}
			got, plans[part.Shard.Plan] = append(got, names(part)...), true
		}
		if slices.Sort(got); !slices.Equal(got, want) || len(plans) != 1 {
			t.Errorf("%d shards of %d plans hold %v", count, len(plans), got)
		}
	}
}

func TestFlagsBeatVariablesAndCommandsAreQuoted(t *testing.T) {
	t.Setenv("RELAPSE_SEED", "9")
	t.Setenv("RELAPSE_REGION", "uksouth")
	t.Setenv("RELAPSE_SET", `"p=a,b $(x)"`)
	s, work := prepare(t, "--seed=7", "--remedy=echo 'hi'")
	want := `relapse run one --region uksouth --set 'p=a,b $(x)' --remedy 'echo '"'"'hi'"'"'' --seed 7`
	if got := s.command("run", work.Jobs[0], ""); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if got := s.command("up", work.Jobs[0], reports.Control); strings.Contains(got, "remedy") {
		t.Errorf("the control arm takes no remedy: %s", got)
	}
	if got := s.command("up", work.Jobs[0], reports.Guarded); !strings.Contains(got, "--remedy") {
		t.Errorf("the guarded arm takes the remedy: %s", got)
	}
}

func TestABadLabelFilterIsExplainedInPlainText(t *testing.T) {
	_, err := (&Settings{LabelFilter: "(nodes"}).choose(nil)
	if err == nil || !strings.HasPrefix(err.Error(), `--label-filter "(nodes": Mismatched '('`) || strings.ContainsAny(err.Error(), "\n\x1b") {
		t.Errorf("got %q", err)
	}
}
