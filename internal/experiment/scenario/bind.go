package scenario

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/relapse/relapse/internal/experiment/manifest"
	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/suggest"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

const defaultMaxObjects = 500

// Script is what one arm does and checks. The control's has no guard, remedy,
// exercise or keep.
type Script struct {
	Setup, Guard, Fault, Remedy, Exercise []Step
	Expect, Keep                          []observe.Check
	MaxObjects                            int
	Programs                              Programs

	ids stepIDs
}

// Step is one entry of a list of steps.
type Step struct {
	Kind string
	// ID, if set, is the name by which checks select the step's outcome.
	ID string
	// MayFail lists error codes that do not make the step an error.
	MayFail []string
	// Build returns the action. One that uses ${{ now }} is made anew.
	Build func() (step.Step, error)
}

// Check finds whatever would go wrong in binding either arm.
func (s *Scenario) Check(set map[string]string) error {
	_, guardedErr := s.ArmKubernetes(set, true, false)
	_, controlErr := s.ArmKubernetes(set, false, false)
	if err := cmp.Or(guardedErr, controlErr); err != nil {
		return err
	}
	for _, guarded := range []bool{true, false} {
		script, err := s.Bind(s.ArmParams(set, guarded), nowhere(), guarded)
		// A user's own cure may have taken the place of a step that a check selects.
		if err == nil && guarded && s.cure == (Cure{}) {
			err = script.ids.check()
		}
		if err != nil || len(s.Control.Params) == 0 {
			return err
		}
	}
	return nil
}

// Preview binds the guarded arm before it has a place to run in.
func (s *Scenario) Preview(set map[string]string) (*Script, error) {
	return s.Bind(s.ArmParams(set, true), nowhere(), true)
}

// Bind fills in the values of one arm.
func (s *Scenario) Bind(params map[string]string, place Place, guarded bool) (*Script, error) {
	values := s.builtins(place)
	maps.Copy(values, params)
	script := &Script{MaxObjects: defaultMaxObjects}
	b := binder{Scenario: s, from: s.home, values: values, budget: new(maxExpansion), programs: &script.Programs, ids: &script.ids, entries: new(maxEntries)}
	b.usersValues = guarded && s.cure.Guard != None && !s.TriesUsersCureAlone()
	if err := b.components(); err != nil {
		return script, err
	}
	var errs [8]error
	script.Setup, errs[0] = b.steps(s.Setup, false)
	script.Fault, errs[2] = b.steps(s.Fault, true)
	script.Expect, errs[5] = b.checks(s.Expect, nil)
	if guarded {
		script.Guard, errs[1] = b.guard()
		script.Remedy, errs[3] = b.remedy()
		script.Exercise, errs[4] = b.steps(s.Exercise, false)
		script.Keep, errs[6] = b.checks(s.Keep, script.Expect)
	}
	if !s.MaxObjects.IsNull() {
		if _, errs[7] = b.decode(s.MaxObjects, &script.MaxObjects); errs[7] == nil && script.MaxObjects < 1 {
			errs[7] = s.MaxObjects.Errorf("maxObjects must be at least 1")
		}
	}
	return script, errors.Join(errs[:]...)
}

type binder struct {
	*Scenario
	from   folder
	values map[string]string
	budget *int
	// programs collects what the script says of components.
	programs *Programs
	ids      *stepIDs
	// at is the step or check that is being read.
	at yamlfile.Node
	// including is the files whose includes lead here, and entries is how many more they may add.
	including []string
	entries   *int
	// usersValues says that the params are the defaults and --set, and not the control's.
	usersValues bool
	// inReady says that a component's own check is being read.
	inReady bool
	// inCheck says that an entry of expect or keep is being read.
	inCheck bool
}

// decode fills in params and reads the files that n names. timed says that the
// result holds the present time.
func (b binder) decode(n yamlfile.Node, into any) (timed bool, err error) {
	b.at = n
	e := &expander{values: b.values, budget: b.budget}
	if n, err = n.Rewrite(e.expand); err != nil {
		return false, err
	}
	err = yamlfile.Decoder{Complete: func(value any) error { return b.complete(value, e) }}.Decode(n, into)
	return e.timed, err
}

// command is a step that runs a program in the scenario's folder.
type command interface {
	Words() []string
	SetDir(string)
}

func (b binder) complete(value any, e *expander) error {
	if err := b.prepare(value); err != nil {
		return err
	}
	switch v := value.(type) {
	case *manifest.Source:
		return v.Load(func(name string) ([]yamlfile.Node, error) { return b.manifests(name, e) })
	case *observe.Selection:
		return b.selection(v)
	case step.FileReader:
		return v.ReadFiles(stepFiles{b, e})
	case step.Needy:
		b.programs.Needs = append(b.programs.Needs, v.Needs()...)
	case *step.Program:
		v.IsComponent = !slices.Contains(controlPlane(), v.Name)
		return yamlfile.InField("name", b.refer(v.Name, world.ControlPlane))
	case *step.Client:
		return yamlfile.InField("client", b.proxy(v.Name))
	case *step.Upgrade:
		return b.upgrade(v)
	case command:
		dir, err := b.commandDir(v.Words())
		v.SetDir(dir)
		return err
	}
	return nil
}

// commandDir returns where a command runs, which in the catalog is not known yet.
func (b binder) commandDir(command []string) (string, error) {
	b.files.noteScripts(b.from, command)
	if b.from.catalog != nil {
		return "", nil
	}
	return filepath.Abs(b.from.dir)
}

func (b binder) selection(s *observe.Selection) (err error) {
	switch {
	case s.Azure != "" && !slices.Contains(b.Needs, world.Azure):
		return yamlfile.InField("azure", errors.New(`to select ARM resources, add azure to "needs"`))
	case s.Step != "":
		b.ids.selected = append(b.ids.selected, stepID{s.Step, b.at})
	case s.Command != nil:
		s.Dir, err = b.commandDir(s.Command)
	case s.NamesService():
		b.programs.Needs = append(b.programs.Needs, world.RealKubelets)
	}
	return cmp.Or(err, b.referBySelection(s))
}

func (b binder) documents(name string, e *expander) ([]yamlfile.Node, error) {
	data, err := b.files.read(b.from, name)
	if err != nil {
		return nil, err
	}
	docs, err := yamlfile.Parse(b.from.path(name), data)
	for i := 0; err == nil && e != nil && i < len(docs); i++ {
		docs[i], err = docs[i].Rewrite(e.expand)
	}
	return docs, err
}

func (b binder) steps(nodes []yamlfile.Node, fault bool) ([]Step, error) {
	var steps []Step
	err := b.eachEntry(nodes, func(b binder, n yamlfile.Node) error {
		s, err := b.step(n, fault)
		steps = append(steps, s)
		return err
	})
	return steps, err
}

func (b binder) step(n yamlfile.Node, fault bool) (s Step, err error) {
	entry := n.Without("mayFail").Without("id")
	if !n.IsMapping() || len(entry.Content) != 2 {
		for key := range entry.Pairs() {
			if _, known := b.kinds[key.Value]; !known && key.Node != entry.Content[0] {
				return s, key.Errorf("%q stands beside the step; indent it to make it one of its fields", key.Value)
			}
		}
		return s, n.Errorf("a step is one name and its fields, such as apply: {file: policy.yaml}")
	}
	name := yamlfile.Node{Node: entry.Content[0], File: n.File}
	fields, _ := entry.Get(name.Value)
	zero, known := b.kinds[name.Value]
	if !known {
		return s, name.Locate(suggest.Unknown("step", name.Value, slices.Collect(maps.Keys(b.kinds))))
	}
	prototype := reflect.Indirect(reflect.ValueOf(zero))
	if !prototype.IsValid() {
		return s, name.Errorf("the step %q is nil in Go; give a value of its type, as in &MyStep{}", name.Value)
	}
	s.Kind = name.Value
	if s.ID, err = b.id(n); err != nil {
		return s, err
	}
	for _, holder := range []yamlfile.Node{n, fields} {
		if codes, ok := holder.Get("mayFail"); ok {
			if _, err := b.decode(codes, &s.MayFail); err != nil {
				return s, err
			}
		}
	}
	build := func() (step.Step, bool, error) {
		action := reflect.New(prototype.Type())
		// What a user's prototype holds, such as a client, reaches each copy.
		action.Elem().Set(prototype)
		timed, err := b.decode(fields.Without("mayFail"), action.Interface())
		return action.Interface().(step.Step), timed, err
	}
	action, timed, err := build()
	if limited, ok := action.(interface{ ValidateAsFault() error }); ok && err == nil && fault {
		err = name.Locate(limited.ValidateAsFault())
	}
	s.Build = func() (step.Step, error) {
		if !timed {
			return action, nil
		}
		b.budget = new(maxExpansion) // the first build has counted already
		fresh, _, err := build()
		return fresh, err
	}
	return s, err
}

func (b binder) checks(nodes []yamlfile.Node, others []observe.Check) ([]observe.Check, error) {
	b.inCheck = true
	var list []observe.Check
	err := b.eachEntry(nodes, func(b binder, n yamlfile.Node) error {
		var check observe.Check
		if _, err := b.decode(n, &check); err != nil {
			return err
		}
		sameName := func(c observe.Check) bool { return c.Name == check.Name }
		if slices.ContainsFunc(list, sameName) || slices.ContainsFunc(others, sameName) {
			return n.Errorf("another check is named %q too, and a report could not tell them apart", check.Name)
		}
		list = append(list, check)
		return nil
	})
	return list, err
}
