package scenarios

import (
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
)

// Step is one action of a scenario:
//
//	Do(ctx context.Context, arm *Arm) (changed []string, err error)
//
// Do acts, reads its effect back, and names what it found changed. A fault that
// changed nothing did not land.
//
// A step is a struct whose json tags name its fields in a scenario file; one
// without omitempty is required. If it has a method Validate() error, that is
// called when the file is loaded.
type Step = step.Step

// Steps maps the names of your own steps to pointers to their types. Each use
// in a file starts from a copy of that value. Yours win over built-in ones.
type Steps = step.Kinds

// Planner is a step that says beforehand what it would touch:
//
//	Plan(ctx context.Context, arm *Arm) ([]Change, error)
//
// Plan only reads, and a step that plans nothing is not asked to land. A step
// without it is taken to change the whole cluster: on a shared cluster it runs
// alone, and on yours it needs consent.
type Planner = step.Planner

// Change is one thing that a step would do:
//
//	Text        string // for --dry-run and the consent prompt
//	ClusterWide bool   // it lies outside the arm's namespace
//	Verbatim    bool   // the scenario file spells it out, so only as a fault does it need consent
type Change = step.Change

// SelfTimed is a step whose fields set its time limit. It says so with an empty
// method SetsOwnTimeout(). Any other is stopped after the arm's DefaultTimeout.
type SelfTimed = step.SelfTimed

// NoEffect is the error of a step that can say why it changed nothing. It is no
// failure, but a fault that returns it did not land.
type NoEffect = step.NoEffect

// Hit tells whether a fault that stays in force after its step has had an effect:
//
//	Name     string
//	Happened func(ctx) (bool, error) // asked when the arm's checks have ended
//	Holding  func() bool             // optional; the arm is watched until after it is false
//	Required bool                    // without it, a hit is needed only under control: none
type Hit = step.Hit

// Arm hands a step its cluster and its cloud. Built-in steps get the same one.
// Nothing in it says whether it is the control or the guarded arm.
//
// The cluster. On a shared one, what is changed through these clients is undone afterwards.
//
//	Kubernetes() kubernetes.Interface
//	Dynamic() dynamic.Interface
//	RESTConfig() *rest.Config
//	Namespace(ctx) (string, error)       // the arm's own, made on first use
//	NamespaceName() string               // the same, without making it
//
// What the scenario must list under needs:
//
//	Azure() (Azure, error)               // azure
//	AddAzurePolicy(policy.Policy) error  // azure; later steps' requests pass through it
//	Listen(ctx) (*Listener, error)       // host-webhooks
//	Controllers() (Controllers, error)   // control-plane
//	Kubelets() (Kubelets, error)         // disposable-nodes
//
// The run:
//
//	Seed() int64                         // the same in both arms
//	Region() string
//	Duration(Duration) time.Duration     // on this target, stretched by --time-scale
//	DefaultTimeout() time.Duration       // for work that has no limit of its own
//	Dir() (string, error)                // the scenario's folder on disk
//	Env() []string                       // NAME=value, to lead a program to the cluster and the cloud
//
// The record:
//
//	Logf(format, args...)                // a note in the arm's events
//	OpenLog(name) (io.WriteCloser, error) // a log file, redacted
//	AddSecret(value)                     // keeps it out of every report and log
//	SelectedNothing(what)                // the step found nothing to act on
//	AwaitHit(Hit)                        // the step leaves a fault in force, which has yet to hit
//	AddComponent(reports.Component)      // lists a program or a stand-in that the step runs
//
// Work that goes on after its step:
//
//	Context() context.Context            // ends with the arm
//	Fail(error)                          // ends the arm with an error
//	Defer(func(ctx) error)               // runs when the arm ends, latest first
//	DeferCommand(command, dir) error     // the same, or by relapse clean after a crash
type Arm = step.Arm

// State returns the arm's map of type M, which starts empty. A step leaves
// something there, such as a running server, for a later step to find. Declare a
// type of your own for M. Steps run one at a time, so they need no lock.
func State[M ~map[K]V, K comparable, V any](arm *Arm) M { return step.State[M](arm) }

// Azure is what the constructor of any Azure SDK client needs (Subscription,
// Credential, Options), and the names of the arm's managed cluster
// (ResourceGroup, Cluster, NodeResourceGroup).
type Azure = step.Azure

// Listener is a net.Listener that the API server can reach, with the TLS
// configuration to serve, and the URL and CABundle for a webhook's clientConfig.
type Listener = world.Listener

// Controllers has Stop(ctx, name) and Start(ctx, name), for a controller such as kube-scheduler.
type Controllers = world.Controllers

// Kubelets has Stop(ctx, node) and Start(ctx, node), which act as a power cut would.
type Kubelets = world.Kubelets

// Duration is a literal such as "2s", or one of the intervals below. As the
// field of a step, it is checked when the file is loaded. Arm.Duration gives its length.
type Duration = world.Duration

// The intervals, whose lengths depend on the target.
const (
	// Reconcile is time enough for a controller to act on a change.
	Reconcile = world.Reconcile
	// PodReady is time enough for a pod to be placed and started.
	PodReady = world.PodReady
	// NodeReady is time enough for a booted machine to become a Ready Node.
	NodeReady = world.NodeReady
	// CloudOperation is time enough for a long-running ARM operation.
	CloudOperation = world.CloudOperation
)
