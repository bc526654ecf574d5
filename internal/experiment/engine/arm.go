package engine

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/relapse/relapse/internal/component/apiproxy"
	"github.com/relapse/relapse/internal/component/supervisor"
	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/reports"
)

var errInterrupted = errors.New("interrupted")

// arm is one side of an experiment, from provisioning to clean-up.
type arm struct {
	armResult
	engine *Engine
	job    Job
	record reports.Arm
	events *eventLog
	files  *armFiles
	region string

	// control is the other arm, for the guarded arm of a controlled job.
	control *arm
	// judged is closed once the arm's checks have ended and timeToDamage is set.
	judged       chan struct{}
	timeToDamage time.Duration
	runaways     []observe.Selection
	// inForce is the faults that have yet to show that they hit something.
	inForce []step.Hit
	// notes are for the result.
	notes []string
	// stay, if set, is called between the judging and the clean-up.
	stay func(ctx context.Context) error
	// lend, if set, has the world in place of the script.
	lend func(ctx context.Context) error

	world  *world.World
	place  scenario.Place
	handle *step.Arm
	script *scenario.Script
	// addsKinds says that the arm's components bring CRDs.
	addsKinds bool
	// withoutControllers is the controllers that its components replace.
	withoutControllers []string
	// judgedByLog is the programs whose log, and nothing else, a check selects.
	judgedByLog []*supervisor.Program
	proxies     *apiproxy.Set
	// background is the context of work that outlives its step.
	background context.Context
}

func (e *Engine) newArm(job Job, name string) *arm {
	dir := filepath.Join("arms", job.Scenario.Name, variantFolder(job.Variant), strings.TrimPrefix(fmt.Sprintf("%s-seed%d", job.Region, job.Seed), "-"), name)
	return &arm{engine: e, job: job, judged: make(chan struct{}), record: reports.Arm{Name: name, Dir: filepath.ToSlash(dir), Checks: []reports.Check{}}}
}

var notInFolderName = regexp.MustCompile(`[^a-z0-9._=,-]+`)

// variantFolder reads "kubernetes=1.32.3". A digest keeps apart the values that
// had to be changed, as some file systems do not tell capitals from small letters.
func variantFolder(variant reports.Variant) string {
	text := strings.ReplaceAll(variant.String(), ", ", ",")
	name := notInFolderName.ReplaceAllString(strings.ToLower(text), "_")
	if name == text && len(name) <= 100 {
		return name
	}
	digest := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%.100s-%x", name, digest[:4])
}

func (a *arm) guarded() bool { return a.record.Name == reports.Guarded }

func (a *arm) params() map[string]string { return a.job.Scenario.ArmParams(a.job.Set, a.guarded()) }

func (a *arm) dir() string { return filepath.Join(a.engine.Out, a.record.Dir) }

func (a *arm) run(parent context.Context) {
	announce := sync.OnceFunc(func() { close(a.judged) })
	defer announce()
	if parent.Err() != nil {
		a.err = errInterrupted
		return
	}
	if a.files, a.err = openArmFiles(a.dir(), &a.engine.Secrets); a.err != nil {
		return
	}
	if a.events, a.err = openEventLog(a.files); a.err != nil {
		return
	}
	defer func() {
		a.err = errors.Join(a.err, a.events.close(&a.record))
	}()
	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	explain := func(err error) error {
		switch {
		case err != nil && parent.Err() != nil:
			return errInterrupted
		case ctx.Err() != nil && parent.Err() == nil:
			return context.Cause(ctx)
		}
		return err
	}

	// Background work of steps ends only at clean-up, not at the first failure.
	background, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	a.background = background

	a.enter("provision")
	releasePorts, err := a.buildComponents(ctx)
	if err != nil {
		a.err = explain(fmt.Errorf("provision: %w", err))
		return
	}
	defer releasePorts()
	stopTrace, err := a.startTrace()
	if err != nil {
		a.err = err
		return
	}
	defer func() { a.err = errors.Join(a.err, stopTrace()) }()
	release, err := a.provision(ctx, fail)
	if err != nil {
		a.err = explain(fmt.Errorf("provision: %w", err))
		return
	}
	defer release()

	a.err = explain(a.playWithComponents(ctx))
	announce()
	if a.stay != nil && a.err == nil {
		a.err = explain(a.stay(ctx))
	}
	a.enter("clean-up")
	a.err = errors.Join(a.err, a.cleanUp(parent, end))
}

func (a *arm) enter(phase string) {
	a.events.enter(phase)
	if a.engine.Progress != nil {
		a.engine.Progress(a.job, a.record.Name, phase)
	}
}

// cleanUp runs to its end even after an interrupt.
func (a *arm) cleanUp(parent context.Context, endBackground func()) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(parent), a.handle.DefaultTimeout())
	defer cancel()
	w := a.world
	failed := parent.Err() == nil && a.stay == nil && a.failed(a.record.Name)
	if failed {
		a.saveEvidence(ctx)
	}
	err := step.End(ctx, a.handle)
	endBackground()
	a.record.Components = w.Components
	if err = errors.Join(err, w.Close(ctx, failed)); err != nil {
		return fmt.Errorf("clean-up: %w", err)
	}
	return nil
}
