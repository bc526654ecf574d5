package judge

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/relapse/relapse/internal/text/plaintext"
	"github.com/relapse/relapse/reports"
)

// predicateState follows a predicate as its views change. For `each` it
// evaluates only the objects that changed.
type predicateState struct {
	rule  Rule
	views []*view

	// pending is the changes of the main view that are not yet evaluated, and
	// whole says that everything must be.
	pending map[string]Change
	whole   bool

	// failing and erring go by the object's key, which is "" for `all`.
	failing map[string]Change
	erring  map[string]error
	// tooCostly is set once the expression has passed its cost limit. It is not run again.
	tooCostly  error
	hadObjects bool
	latest     Change
	// culprit is the key that failed last.
	culprit     string
	evaluatedAt time.Time
	evaluations int
}

func newPredicateState(rule Rule, views []*view) *predicateState {
	return &predicateState{rule: rule, views: views, whole: true, hadObjects: len(views[0].keys) > 0,
		pending: map[string]Change{}, failing: map[string]Change{}, erring: map[string]error{}}
}

func (p *predicateState) each() bool { return !p.rule.Expression.All }

// note remembers what an update leaves to be evaluated.
func (p *predicateState) note(u update) {
	if u.view == nil && p.rule.Expression.timed || len(u.changes) > 0 && slices.Contains(p.views[1:], u.view) {
		p.whole = true
	}
	if u.view != p.views[0] {
		return
	}
	for _, c := range u.changes {
		p.hadObjects, p.latest = true, c
		key := Key(c.Latest())
		if earlier, ok := p.pending[key]; ok {
			c.Before = earlier.Before
		}
		p.pending[key] = c
	}
}

func (p *predicateState) stale() bool { return p.whole || len(p.pending) > 0 }

func (p *predicateState) variables() map[string]any {
	variables := map[string]any{"now": p.evaluatedAt, "objects": p.views[0].objects}
	for i, name := range p.rule.Expression.With {
		variables[name] = p.views[i+1].objects
	}
	return variables
}

// evaluate returns what it cost.
func (p *predicateState) evaluate(ctx context.Context, now time.Time) int {
	p.evaluatedAt = now
	of, variables, budget := p.views[0], p.variables(), newBudget(ctx)
	if !p.each() {
		p.pending = map[string]Change{"": p.latest}
	}
	for i := 0; p.each() && p.whole && i < len(of.keys); i++ {
		if _, changed := p.pending[of.keys[i]]; !changed {
			p.pending[of.keys[i]] = Change{After: of.at(i)}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(p.pending)) {
		p.test(budget, key, p.pending[key], variables)
	}
	p.pending, p.whole = map[string]Change{}, false
	return budget.spent
}

func (p *predicateState) test(budget *budget, key string, c Change, variables map[string]any) {
	_, wasFailing := p.failing[key]
	delete(p.failing, key)
	delete(p.erring, key)
	if p.each() && c.After == nil || p.tooCostly != nil {
		return
	}
	p.evaluations++
	bindChange(variables, c)
	switch is, err := p.rule.Expression.test(budget, variables); {
	case errors.Is(err, errTooCostly):
		p.tooCostly = err
	case err != nil && p.each():
		p.erring[key] = fmt.Errorf("%w, on %s %s", err, p.views[0].Noun, Name(c.After))
	case err != nil:
		p.erring[key] = err
	case !is:
		p.failing[key] = c
		if !wasFailing {
			p.culprit = key
		}
	}
}

// isFalse leaves an empty `each` selection aside: see state.
func (p *predicateState) isFalse() bool { return len(p.failing) > 0 }

func (p *predicateState) err() error {
	if len(p.erring) == 0 {
		return p.tooCostly
	}
	return p.erring[slices.Min(slices.Collect(maps.Keys(p.erring)))]
}

// state is the status of the predicate at this moment, given the error that
// counts against it. An empty `each` selection is damage where it once had
// objects, and blind where it never did.
func (p *predicateState) state(isFalse bool, err error) Status {
	of := p.views[0]
	empty := p.each() && len(of.keys) == 0 && !p.rule.MayBeEmpty
	switch {
	case isFalse:
		return Status{State: reports.StateBroken, finding: p.finding}
	case empty && p.hadObjects:
		return broken(Finding{What: "no " + of.Name + " left", Change: p.latest})
	case empty:
		return blind("it never saw a " + of.Name)
	case err != nil:
		return blind(err.Error())
	}
	return held()
}

// finding names what made the predicate false, and the values that it read.
func (p *predicateState) finding() Finding {
	of, e, variables := p.views[0], p.rule.Expression, p.variables()
	c, ok := p.failing[p.culprit]
	if !ok {
		c = p.failing[slices.Min(slices.Collect(maps.Keys(p.failing)))]
	}
	if text := p.describe(c); text != "" {
		return Finding{What: text, Change: c}
	}
	if p.each() {
		f := Finding{What: of.Noun + " " + Name(c.After), Change: c}
		if others := len(p.failing) - 1; others > 0 {
			f.What += fmt.Sprintf(" and %d more", others)
		}
		bindChange(variables, c)
		f.Detail = strings.Join(e.explain(variables), ", ")
		return f
	}
	variables["objects"] = p.offenders()
	values := e.explain(variables)
	if !e.readsFieldsOf("objects") && len(of.keys) > 0 {
		values = slices.Insert(values, 0, plaintext.Enumerate(of.names()))
	}
	return Finding{What: of.count(), Detail: strings.Join(values, ", "), Change: c}
}

// describe returns the rule's own words for a violation. If it has none, or
// their CEL fails, the values that were read must do.
func (p *predicateState) describe(c Change) string {
	if p.rule.Describe == nil {
		return ""
	}
	variables := p.variables()
	bindChange(variables, c)
	value, err := p.rule.Describe.value(newBudget(context.Background()), variables)
	if err != nil {
		return ""
	}
	text, _ := value.Value().(string)
	return text
}

// offenders returns the objects that would each make `all` false if it were
// alone in the selection, or else every object.
func (p *predicateState) offenders() []any {
	all := p.views[0].objects
	if !p.rule.Expression.readsFieldsOf("objects") {
		return all
	}
	variables, budget := p.variables(), newBudget(context.Background())
	budget.spent = maxCost - maxCost/50 // an explanation must not hold the arm up
	var offenders []any
	for _, o := range all {
		variables["objects"] = []any{o}
		if is, err := p.rule.Expression.test(budget, variables); err == nil && !is {
			offenders = append(offenders, o)
		}
	}
	if len(offenders) == 0 {
		return all
	}
	return offenders
}

func (p *predicateState) progress() Progress {
	of := p.views[0]
	progress := Progress{Evaluations: p.evaluations, Quantity: of.Plural, Value: len(of.keys), WantsTick: p.rule.Expression.timed}
	if p.each() {
		progress.Quantity, progress.Value = of.Plural+" that break it", len(p.failing)
	}
	return progress
}
