package hunt

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/relapse/relapse/internal/component/supervisor"
	"github.com/relapse/relapse/internal/experiment/engine"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/hunt/oracle"
	"github.com/relapse/relapse/internal/kube/collector"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// bench is a control plane on which the workload is played again and again.
type bench struct {
	*engine.Bench
	hunt     *Hunt
	recorder *recorder
	cluster  *cluster
	programs []*supervisor.Program

	// runs counts those begun here.
	runs int
	// disturbed says that the last fault has cost the subjects their watches, which
	// they make again with a backoff that grows.
	disturbed bool
}

func (h *Hunt) openBench(ctx context.Context) (_ *bench, err error) {
	b := &bench{hunt: h, recorder: newRecorder(h.subjects)}
	job := h.job
	job.Scenario = renamed(job.Scenario, fmt.Sprintf("search-%d", h.benches.Add(1)))
	job.Traced, job.OnTrace = h.subjects, b.recorder.add
	if b.Bench, err = h.engine.OpenBench(ctx, job); err != nil {
		return nil, err
	}
	if err := b.prepare(); err != nil {
		return nil, errors.Join(err, b.Close())
	}
	return b, nil
}

// renamed gives the arm of a scenario a folder of its own.
func renamed(s *scenario.Scenario, suffix string) *scenario.Scenario {
	s = new(*s)
	s.Name += "-" + suffix
	return s
}

func (b *bench) prepare() error {
	h, ctx := b.hunt, b.Context()
	namespace, err := b.Arm().Namespace(ctx)
	if err != nil {
		return err
	}
	for _, name := range h.subjects {
		program, err := step.World(b.Arm()).Programs.Find(name)
		if err != nil {
			return err
		}
		program.JudgeExits(true)
		b.programs = append(b.programs, program)
	}
	b.cluster = &cluster{client: step.Kube(b.Arm()), namespace: namespace, secrets: &h.engine.Secrets, seed: h.digestSeed, served: map[string]servedResource{}}
	if _, err := b.cluster.discover(); err != nil {
		return err
	}
	if _, err := b.do("setup", h.workload.once); err != nil {
		return err
	}
	if err := b.adoptKinds(); err != nil {
		return err
	}
	return b.cluster.takeBaseline(ctx, b.scaled(firstPatience))
}

// adoptKinds has the garbage collector follow owners of the kinds that steps have
// added. By itself it would begin at some moment in the next 30 s.
func (b *bench) adoptKinds() error {
	added, err := b.cluster.discover()
	if err != nil || len(added) == 0 {
		return err
	}
	b.hunt.addsKinds.Store(true)
	if err := step.World(b.Arm()).Rediscover(b.Context()); err != nil {
		return err
	}
	return collector.Await(b.Context(), b.Arm().Kubernetes(), b.cluster.namespace, added, b.Arm().DefaultTimeout())
}

func (b *bench) scaled(d time.Duration) time.Duration {
	return time.Duration(float64(d) * b.hunt.engine.TimeScale)
}

// do plays steps, and returns the faults that they have put in force.
func (b *bench) do(phase string, steps []yamlfile.Node) (hits []step.Hit, err error) {
	if len(steps) == 0 {
		return nil, nil
	}
	s := *b.hunt.job.Scenario
	s.Setup, s.Guard, s.Exercise, s.Expect, s.Keep = steps, nil, nil, nil, nil
	script, err := b.Bind(&s)
	if err != nil {
		return nil, err
	}
	for i, bound := range script.Setup {
		more, err := b.Do(phase, i, bound)
		if hits = append(hits, more...); err != nil {
			return hits, err
		}
	}
	return hits, nil
}

// reset undoes the last run. A component then gets a new process, so that it
// remembers nothing. The control plane's programs take long to start, and keep theirs.
func (b *bench) reset() error {
	b.recorder.pause()
	resources := b.resources()
	if err := b.cluster.restore(b.Context(), resources, b.scaled(2*firstPatience)); err != nil {
		return err
	}
	components := b.hunt.job.Scenario.ComponentNames()
	fresh := slices.DeleteFunc(slices.Clone(b.hunt.subjects), func(name string) bool { return !b.disturbed && !slices.Contains(components, name) })
	if err := b.restart(fresh); err != nil {
		return err
	}
	for _, program := range b.programs {
		program.ForgetRestarts()
	}
	step.Proxies(b.Arm()).ForgetWrites()
	// One look at everything shows whether the workload leaves anything where no run looks.
	if b.disturbed = false; b.runs == 1 {
		resources = b.cluster.everything()
	}
	return b.cluster.restore(b.Context(), resources, b.scaled(firstPatience))
}

// restart spares each new process the wait for the old one's lease to run out.
func (b *bench) restart(names []string) error {
	for _, name := range names {
		if _, err := b.do("restart", []yamlfile.Node{controllerStep("stopController", name)}); err != nil {
			return err
		}
		for _, lease := range b.recorder.leasesOf(name) {
			err := b.Arm().Kubernetes().CoordinationV1().Leases(lease.Namespace).Delete(b.Context(), lease.Name, metav1.DeleteOptions{})
			if err != nil && !apierrors.IsNotFound(err) {
				return fmt.Errorf("release the lease of %s: %w", name, err)
			}
		}
		if _, err := b.do("restart", []yamlfile.Node{controllerStep("startController", name)}); err != nil {
			return err
		}
	}
	return nil
}

// resources lists those in which a run may have left something.
func (b *bench) resources() []string {
	all := slices.Concat(b.hunt.resourcesInUse(), b.recorder.writtenResources())
	slices.Sort(all)
	return slices.Compact(all)
}

// health is where the subjects' exits and logs stood as a run began.
type health struct{ exits, lines map[string]int }

func (b *bench) health() health {
	h := health{map[string]int{}, map[string]int{}}
	for _, p := range b.programs {
		lines, _ := p.Log.Lines() // of a log that is too long, the latest process is judged
		h.exits[p.Name], h.lines[p.Name] = p.Status().Exits, len(lines)
	}
	return h
}

// crashesSince returns a line for each subject that has exited, and for each that has panicked.
func (b *bench) crashesSince(start health) (exits, panics map[string]string) {
	exits, panics = map[string]string{}, map[string]string{}
	for _, p := range b.programs {
		if status := p.Status(); status.Exits > start.exits[p.Name] {
			exits[p.Name] = status.LastExit
		}
		lines, err := p.Log.Lines()
		if err != nil {
			lines = p.Log.Latest()
		} else {
			lines = lines[start.lines[p.Name]:]
		}
		if i := slices.IndexFunc(lines, oracle.IsPanic); i >= 0 {
			panics[p.Name] = b.hunt.short(lines[i])
		}
	}
	return exits, panics
}
