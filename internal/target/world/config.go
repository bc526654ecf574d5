package world

import (
	"errors"
	"time"
)

// DefaultKubernetesVersion is what local and kind provision unless told otherwise. On aks, AKS chooses.
const DefaultKubernetesVersion = "1.34.3"

// Config is the settings that choose and shape a target.
type Config struct {
	// Target is local, kind, aks or existing.
	Target            string
	RunID             string
	KubernetesVersion string
	// KubernetesVersions is every version that the user has named, KubernetesVersion first.
	KubernetesVersions []string
	TimeScale          float64
	Regions            []string
	KeepFailed         bool
	// DryRun forbids the target to create even a cluster of its own.
	DryRun bool

	// KubeBin is a folder of control plane programs, for local.
	KubeBin string

	KindImage string
	KindLoad  []string
	// KindWorkers is how many instances the pools of an arm can have in all.
	KindWorkers int
	// KindCluster names a cluster that outlives the run, for the next to reuse.
	KindCluster string

	// Context and Kubeconfig name the cluster, for existing.
	Context    string
	Kubeconfig string

	// ARMEndpoint, ARMCA (a file) and ARMToken stand in for Azure's endpoint
	// and credential chain.
	ARMEndpoint   string
	ARMCA         string
	ARMToken      string
	Cloud         string
	Subscription  string
	ResourceGroup string
	Cluster       string
	// VMSize is that of the system pool of a cluster that aks creates.
	VMSize string
	// PoolMachines is, by scenario, the most machines of that size that its pools have at once.
	PoolMachines map[string]int
	// ExpireAfter sets the expiry tag of Azure resources.
	ExpireAfter time.Duration

	// Status tells the user what is happening now, in one line.
	Status func(text string)
	// Confirm shows what is about to be done, and fails unless the user agrees
	// or gave --yes.
	Confirm func(plan string) error
}

// ErrUsage marks an error as a wrong call, found before anything has started.
var ErrUsage = errors.New("wrong call")
