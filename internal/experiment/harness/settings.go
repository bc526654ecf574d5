package harness

import (
	"encoding/csv"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/relapse/relapse/internal/cleanup/journal"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/suggest"
)

// Settings is what the flags of `relapse run`, or their variables, say.
type Settings struct {
	world.Config
	Cure        scenario.Cure
	Out         string
	LabelFilter string
	Set, Meta   Pairs
	Matrix      Matrix
	Control     string
	Repeat      int
	Parallel    int
	Shard       string
	Seed        int64
	Yes         bool
	Trace       bool
}

// WorldFlags declares the flags that `run` and `up` share.
func (s *Settings) WorldFlags(f *pflag.FlagSet) {
	f.StringVar(&s.Target, "target", "local", "where to run: local, kind, aks or existing")
	f.StringSliceVar(&s.KubernetesVersions, "kubernetes-version", nil, "the `version` to provision; repeat it for more (default the scenario's, or "+world.DefaultKubernetesVersion+"; on aks, AKS's own)")
	f.StringSliceVar(&s.Regions, "region", nil, "the Azure `region`; repeat it for more")
	f.StringVar(&s.Out, "out", "relapse-out", "the `folder` for reports and logs")
	f.Var(&s.Set, "set", "give a param a value")
	f.StringVar(&s.Cure.Guard, "guard", "", "try this `file` of manifests or steps in place of the guard, or none")
	f.StringVar(&s.Cure.Remedy, "remedy", "", "try this shell `command` in place of the remedy, or none")
	f.Int64Var(&s.Seed, "seed", 1, "the seed of the first repetition; the next ones count up")
	f.Float64Var(&s.TimeScale, "time-scale", 1, "stretch every duration by this factor")
	f.BoolVar(&s.Yes, "yes", false, "agree to create Azure resources, and to cluster-wide faults on an existing cluster")
	f.BoolVar(&s.Trace, "trace", false, "put the API proxy before every program on this machine, and save what each one does")
	f.StringVar(&s.KubeBin, "kube-bin", "", "local: a `folder` that holds the control plane's programs")
	f.StringVar(&s.KindImage, "kind-image", "", "kind: the node `image`")
	f.StringSliceVar(&s.KindLoad, "kind-load", nil, "kind: an `image` to load into the nodes")
	f.IntVar(&s.KindWorkers, "kind-workers", 0, "kind: the `number` of workers, which all pools share (default 4)")
	f.StringVar(&s.KindCluster, "kind-cluster", "", "kind: keep the cluster as relapse-`NAME`, and reuse it in later runs")
	f.StringVar(&s.Context, "context", "", "existing: the `name` of the kubeconfig context")
	f.StringVar(&s.Kubeconfig, "kubeconfig", "", "existing: the kubeconfig `file`, if not the usual ones")
	f.StringVar(&s.ARMEndpoint, "arm-endpoint", "", "the `URL` of an ARM other than Azure's own")
	f.StringVar(&s.Cloud, "cloud", "", "the `name` of a sovereign Azure cloud")
	f.StringVar(&s.Subscription, "subscription", "", "the Azure subscription `id`")
	f.StringVar(&s.ResourceGroup, "resource-group", "", "the resource `group` of a cluster that exists")
	f.StringVar(&s.Cluster, "cluster", "", "the `name` of an AKS cluster that exists")
	f.StringVar(&s.VMSize, "vm-size", "", "aks: the `size` of a new cluster's system node (default Standard_D2ds_v5)")
	f.DurationVar(&s.ExpireAfter, "expire-after", journal.DefaultLifetime, "aks: when clean --expired may remove what this run makes")
}

// RunFlags declares the flags of `run` alone.
func (s *Settings) RunFlags(f *pflag.FlagSet) {
	f.StringVar(&s.LabelFilter, "label-filter", "", "run the scenarios whose labels fit this `query`, such as 'nodes && !canary'")
	f.Var(&s.Matrix, "matrix", "run with each of these values of a param; repeat it for more params")
	f.Var(&s.Meta, "meta", "note something in the record, such as a build")
	f.StringVar(&s.Control, "control", "auto", "when to run the control arm: auto, always or never")
	f.IntVar(&s.Repeat, "repeat", 1, "how often to run each scenario")
	f.IntVar(&s.Parallel, "parallel", min(runtime.NumCPU()+1, 8), "how many scenarios run at once")
	f.StringVar(&s.Shard, "shard", "", "run part `I/N` of the work, I from 0; with N alone, I is JOB_COMPLETION_INDEX")
	f.BoolVar(&s.KeepFailed, "keep-failed", false, "keep the cluster of a result that did not hold")
	f.BoolVar(&s.DryRun, "dry-run", false, "existing, aks: print each change, and make none")
}

// Defaults returns the settings of a run with no flags, and those flags.
func Defaults() (*Settings, *pflag.FlagSet) {
	s, f := &Settings{}, pflag.NewFlagSet("relapse", pflag.ContinueOnError)
	s.WorldFlags(f)
	s.RunFlags(f)
	return s, f
}

// ReadEnvironment gives each flag that was not set the value of its variable:
// RELAPSE_TIME_SCALE for --time-scale.
func (s *Settings) ReadEnvironment(f *pflag.FlagSet) (err error) {
	// A token has no flag, since anyone can read a command line.
	s.ARMCA, s.ARMToken = os.Getenv("RELAPSE_ARM_CA"), os.Getenv("RELAPSE_ARM_TOKEN")
	f.VisitAll(func(flag *pflag.Flag) {
		name := "RELAPSE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := os.Getenv(name)
		if flag.Changed || value == "" || flag.Name == "help" {
			return
		}
		values := []string{value}
		var bad error
		if _, pairs := flag.Value.(*Pairs); pairs {
			values, bad = csv.NewReader(strings.NewReader(value)).Read()
		}
		if _, matrix := flag.Value.(*Matrix); matrix {
			values = strings.Split(value, ";")
		}
		for _, v := range values {
			bad = errors.Join(bad, flag.Value.Set(v))
		}
		if bad != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", name, bad))
		}
	})
	return err
}

var regionName = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)

func (s *Settings) validate() error {
	var regions []string
	for _, given := range s.Regions {
		// The portal's "Sweden Central" is ARM's swedencentral.
		region := strings.ToLower(strings.ReplaceAll(given, " ", ""))
		if !regionName.MatchString(region) {
			return fmt.Errorf("--region %q is not the name of a region, such as swedencentral", given)
		}
		if !slices.Contains(regions, region) {
			regions = append(regions, region)
		}
	}
	s.Regions = regions
	targets, controls := []string{"local", "kind", "aks", "existing"}, []string{"auto", "always", "never"}
	switch {
	case !slices.Contains(targets, s.Target):
		return suggest.Unknown("target", s.Target, targets)
	case !slices.Contains(controls, s.Control):
		return suggest.Unknown("value of --control", s.Control, controls)
	case s.Repeat < 1 || s.Parallel < 1:
		return errors.New("--repeat and --parallel must be at least 1")
	case s.Repeat > maxRepeat:
		return fmt.Errorf("--repeat %d is above the limit of %d", s.Repeat, maxRepeat)
	case !(s.TimeScale > 0 && s.TimeScale <= 1000):
		return errors.New("--time-scale must be above 0, and at most 1000")
	case s.Out == "":
		return errors.New("--out must name a folder")
	case s.Context != "" && s.Target != "existing":
		return fmt.Errorf("--context names a cluster for --target existing, and the target is %s", s.Target)
	case s.borrowed() && len(s.Regions) > 1:
		return errors.New("one cluster that exists is in one region; give --region at most once")
	case s.DryRun && s.Target != "existing" && s.Target != "aks":
		return errors.New("--dry-run is for --target existing and aks; elsewhere relapse changes only what it has made")
	}
	return s.validateMatrix()
}

// borrowed says that the cluster is the user's, and not one that relapse makes.
func (s *Settings) borrowed() bool {
	return s.Target == "existing" || s.Target == "aks" && s.Cluster != ""
}

// shard returns the index and the count, which is 0 for a run that is not split.
func (s *Settings) shard() (index, count int, err error) {
	if s.Shard == "" {
		return 0, 0, nil
	}
	i, n, both := strings.Cut(s.Shard, "/")
	if !both {
		i, n = "", i
	}
	if i == "" || i == "auto" {
		if i = os.Getenv("JOB_COMPLETION_INDEX"); i == "" {
			return 0, 0, fmt.Errorf("--shard %s gives no index, and JOB_COMPLETION_INDEX is not set; write I/N, such as 0/4", s.Shard)
		}
	}
	index, indexErr := strconv.Atoi(i)
	count, countErr := strconv.Atoi(n)
	if indexErr != nil || countErr != nil || index < 0 || index >= count {
		return 0, 0, fmt.Errorf("--shard %s/%s: write I/N, with I from 0 to N-1", i, n)
	}
	return index, count, nil
}

// Pairs is a flag that takes K=V, any number of times.
type Pairs map[string]string

// Set adds one pair.
func (p *Pairs) Set(pair string) error {
	key, value, ok := strings.Cut(pair, "=")
	if !ok || key == "" {
		return errors.New("write NAME=VALUE")
	}
	if *p == nil {
		*p = Pairs{}
	}
	(*p)[key] = value
	return nil
}

// Type is for the help text.
func (*Pairs) Type() string { return "K=V" }

func (*Pairs) String() string { return "" }
