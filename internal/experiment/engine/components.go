package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/component"
	"github.com/relapse/relapse/internal/component/port"
	"github.com/relapse/relapse/internal/component/supervisor"
	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/reports"
)

// startWithin is how long a component gets to start, unless its ready check says otherwise.
const startWithin world.Duration = "1m"

// demands is what an arm's programs ask of the target and of this machine.
type demands struct {
	// specs is the components, and what steps will upgrade them to.
	specs []*component.Spec
	needs []world.Need
	// ports names the component that insists on each port.
	ports     map[int]string
	addsKinds bool
}

// demandsOf reads the components' manifests, but builds nothing. It stops early
// if the target lacks a need that is known without them.
func (e *Engine) demandsOf(ctx context.Context, job Job, guarded bool) (demands, error) {
	programs, err := job.Scenario.Programs(job.Set, guarded)
	d := demands{needs: programs.Needs, ports: map[int]string{}}
	if err != nil || e.lacksAny(d.needs) != "" {
		return d, err
	}
	for _, c := range programs.Components {
		d.specs = append(d.specs, &c.Spec)
	}
	d.specs = append(d.specs, programs.Upgrades...)
	for i, spec := range d.specs {
		manifests, err := e.Components.Manifests(ctx, spec)
		if err != nil {
			return d, err
		}
		if manifests.HasWebhooks() {
			d.needs = append(d.needs, world.HostWebhooks)
		}
		d.addsKinds = d.addsKinds || i < len(programs.Components) && manifests.AddsKinds()
		for _, number := range component.FixedPorts(spec, manifests) {
			if other, taken := d.ports[number]; taken && other != spec.Name {
				return d, fmt.Errorf("the components %s and %s both listen on port %d; tell one of them another, as with --webhook-port=${{ ports.webhook }}", other, spec.Name, number)
			}
			d.ports[number] = spec.Name
		}
	}
	return d, nil
}

func (e *Engine) lacksAny(needs []world.Need) string {
	for _, need := range needs {
		if why := e.Target.Lacks(need); why != "" {
			return fmt.Sprintf("needs %s: %s", need, why)
		}
	}
	return ""
}

// surveyComponents says why the target cannot run a job's components, if so,
// and whether its arms must take turns at a port. Each arm reports any error.
func (e *Engine) surveyComponents(ctx context.Context, job Job) (lacks string, takeTurns bool) {
	d, _ := e.demandsOf(ctx, job, true)
	if controlled, _ := e.HasControl(job); controlled {
		control, _ := e.demandsOf(ctx, job, false)
		d.needs = append(d.needs, control.needs...)
		maps.Copy(d.ports, control.ports)
	}
	return e.lacksAny(d.needs), len(d.ports) > 0
}

// buildComponents does whatever may take minutes before anything is left
// running, and then waits for the ports that components insist on.
func (a *arm) buildComponents(ctx context.Context) (release func(), err error) {
	d, err := a.engine.demandsOf(ctx, a.job, a.guarded())
	if err != nil {
		return nil, err
	}
	for _, spec := range d.specs {
		program, err := a.engine.Components.Program(ctx, spec)
		switch {
		case err != nil:
			return nil, err
		case program.Missing != nil:
			a.noteFallback(spec, program.Missing)
		default:
			a.withoutControllers = append(a.withoutControllers, spec.Replaces...)
		}
	}
	a.addsKinds = d.addsKinds
	var held []*port.Port
	release = func() {
		for _, p := range held {
			p.Release()
		}
	}
	// In one order, so that two arms never wait for each other.
	for _, number := range slices.Sorted(maps.Keys(d.ports)) {
		p, err := port.Await(ctx, number)
		if err != nil {
			release()
			return nil, fmt.Errorf("component %s needs port %d: %w", d.ports[number], number, err)
		}
		held = append(held, p)
	}
	return release, nil
}

// playWithComponents plays the arm once its components are at work.
func (a *arm) playWithComponents(ctx context.Context) (err error) {
	// A refused host is also the likely cause of any other error.
	defer func() { err = errors.Join(a.checkEgress(), err) }()
	if err := a.startComponents(ctx); err != nil {
		return fmt.Errorf("provision: %w", err)
	}
	if a.lend != nil {
		return a.lend(ctx)
	}
	if err := a.play(ctx); err != nil {
		return err
	}
	return errors.Join(a.checkFallbacks(), a.unjudgedExits())
}

func (a *arm) checkEgress() (err error) {
	for _, instance := range step.State[component.Instances](a.handle) {
		err = errors.Join(err, instance.CheckEgress())
	}
	return err
}

// startComponents returns once the arm's components are at work. They end with the arm.
func (a *arm) startComponents(ctx context.Context) error {
	components := a.script.Programs.Components
	if len(components) == 0 {
		return a.judgeExits()
	}
	site, err := a.componentSite(ctx)
	if err != nil {
		return err
	}
	instances := make([]*component.Instance, len(components))
	for i, c := range components {
		if instances[i], err = a.addComponent(site, c); err != nil {
			return err
		}
	}
	if err := a.judgeExits(); err != nil {
		return err
	}
	err = site.Start(ctx, instances...)
	for _, instance := range instances {
		a.handle.AddComponent(instance.Report())
	}
	return err
}

func (a *arm) componentSite(ctx context.Context) (*component.Site, error) {
	w, handle := a.world, a.handle
	namespace, err := handle.Namespace(ctx)
	if err != nil {
		return nil, err
	}
	note := func(text string) { handle.Logf("%s", text) }
	if w.Programs == nil {
		if w.Programs, err = supervisor.NewGroup(supervisor.Options{Log: handle.OpenLog, Fail: handle.Fail, Note: note, Proxies: a.proxies}); err != nil {
			return nil, err
		}
		handle.Defer(func(context.Context) error { return w.Programs.Close() })
		w.Controllers = controllers{w.Programs, w.Controllers}
	}
	site := &component.Site{
		Builder: &a.engine.Components, Programs: w.Programs, Kube: w.Kube, Namespace: namespace, Env: handle.Env(),
		Host: w.Host, UserOwned: a.engine.Target.Traits().UserOwned, Rediscover: w.Rediscover,
		Timeout: handle.Duration(startWithin), Secrets: &a.engine.Secrets, Note: note,
	}
	env := map[string]string{}
	for _, variable := range w.Env {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	site.Kubeconfig = env["KUBECONFIG"]
	if az := w.Azure; az != nil && az.Simulated {
		site.Emulator = &component.Emulator{
			Endpoint: az.Endpoint(), CAFile: env["RELAPSE_ARM_CA"], Token: env["RELAPSE_ARM_TOKEN"],
			Subscription: az.Subscription, NodeResourceGroup: az.NodeResourceGroup, Region: az.Region,
		}
	}
	return site, nil
}

func (a *arm) addComponent(site *component.Site, c *scenario.Component) (*component.Instance, error) {
	instance, err := site.Add(&c.Spec)
	if err != nil {
		return nil, err
	}
	if c.Ready != nil {
		instance.Ready = func(ctx context.Context) error { return c.Ready.Wait(ctx, step.Scope(a.handle), startWithin) }
	}
	step.State[component.Instances](a.handle)[c.Name] = instance
	a.handle.Defer(func(ctx context.Context) error {
		defer instance.Close()
		if kept := a.engine.KeepFailed && a.failed(a.record.Name); a.engine.Target.Traits().Shared && !kept {
			return instance.DeleteObjects(ctx)
		}
		return nil
	})
	return instance, nil
}

// judgeExits leaves the exits of programs that a check selects to that check. It
// goes by the guarded arm's script, which has every check of the control's.
func (a *arm) judgeExits() error {
	selections, err := a.job.Scenario.Programs(a.job.Set, true)
	if err != nil {
		return err
	}
	for _, name := range slices.Concat(selections.Selected, selections.LogSelected) {
		program, err := a.world.Programs.Find(name)
		if err != nil {
			return err
		}
		program.JudgeExits(true)
		if !slices.Contains(selections.Selected, name) && !slices.Contains(a.judgedByLog, program) {
			a.judgedByLog = append(a.judgedByLog, program)
		}
	}
	return nil
}

// unreadExit describes an exit of a component that the named check selects, where
// no check looks at exits. A restart would otherwise hide it.
func (a *arm) unreadExit(name string) string {
	checks := slices.Concat(a.script.Expect, a.script.Keep)
	check := checks[slices.IndexFunc(checks, func(c observe.Check) bool { return c.Name == name })]
	for _, s := range check.Selections() {
		judged := slices.ContainsFunc(checks, func(c observe.Check) bool {
			return slices.ContainsFunc(c.Selections(), s.Equal) && c.Reads("exits", "restarts", "lastExit")
		})
		if s.Component == "" || judged {
			continue
		}
		if program, err := a.world.Programs.Find(s.Component); err == nil && program.Status().Exits > 0 {
			return fmt.Sprintf("%s exited unexpectedly: %s", s.Component, program.Status().LastExit)
		}
	}
	return ""
}

// unjudgedExits reports the exits that were left to a check of a log, if no
// check broke. An arm must not hold over a crash that nothing was looking for.
func (a *arm) unjudgedExits() (err error) {
	if slices.ContainsFunc(a.checks, func(c reports.Check) bool { return c.State == reports.StateBroken }) {
		return nil
	}
	for _, program := range a.judgedByLog {
		if status := program.Status(); status.Exits > 0 {
			err = errors.Join(err, fmt.Errorf("%s exited unexpectedly: %s", program.Name, status.LastExit))
		}
	}
	return err
}

// planComponents lists what installing and running the components would change.
func (a *arm) planComponents(ctx context.Context) (planned []Planned, err error) {
	for _, c := range a.script.Programs.Components {
		manifests, err := a.engine.Components.Manifests(ctx, &c.Spec)
		if err != nil {
			return nil, err
		}
		add := func(text string) {
			planned = append(planned, Planned{"components", c.Name, step.Change{Text: text, ClusterWide: true}})
		}
		for _, object := range manifests.Installed() {
			add("install " + object.GetKind() + " " + object.GetName())
		}
		identity := "with your own rights"
		if c.ServiceAccount != "" {
			identity = "as the service account " + c.ServiceAccount
		}
		add("run it on this machine, " + identity + "; what it writes outside the arm's namespace is not undone")
	}
	return planned, nil
}

// controllers adds the programs on this machine to those of a target, which may be nil.
type controllers struct {
	here   *supervisor.Group
	target world.Controllers
}

func (c controllers) of(name string) world.Controllers {
	if _, err := c.here.Find(name); err != nil && c.target != nil {
		return c.target
	}
	return c.here
}

func (c controllers) Stop(ctx context.Context, name string) error { return c.of(name).Stop(ctx, name) }

func (c controllers) Start(ctx context.Context, name string) error {
	return c.of(name).Start(ctx, name)
}
