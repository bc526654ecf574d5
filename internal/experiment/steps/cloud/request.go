package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/azure"
	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/text/nested"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// ARMRequest changes a resource out of band, as a person, a template or another
// controller would, and waits for the operation to end.
type ARMRequest struct {
	// Method is PUT (the default), PATCH, POST or DELETE.
	Method string `json:"method,omitempty"`
	// Of selects the resources; each gets one request.
	Of *observe.Selection `json:"of,omitempty"`
	// Path is a child or an action of each selected resource, such as
	// subnets/firewall. Without of, it is a whole id, or a resource in the node
	// resource group, such as Microsoft.Compute/disks/scratch.
	Path string `json:"path,omitempty"`
	// APIVersion defaults to the one that the Azure SDK sends.
	APIVersion string `json:"apiVersion,omitempty"`
	// From is the base that body is merged into: nothing (the default), current for a
	// read-modify-write, or the name of a copy that copyResource took.
	From string `json:"from,omitempty"`
	// Body is in ARM's REST shape. With from, it is a JSON merge patch, except that
	// lists of named objects merge by name.
	Body map[string]any `json:"body,omitempty"`
	// With maps names to selections of one resource each. In the body, $(NAME) is
	// replaced by that resource's id.
	With map[string]observe.Selection `json:"with,omitempty"`
	// Omit lists fields to leave out of the request, such as sku or
	// properties.subnets. An empty entry is ignored, so a param can turn one off.
	Omit []string `json:"omit,omitempty"`
	// IfMatch sends the ETag of the base chosen by from, so that the request fails with
	// PreconditionFailed if the resource has changed since.
	IfMatch bool `json:"ifMatch,omitempty"`
}

const (
	fromNothing = "nothing"
	fromCurrent = "current"
)

var reference = regexp.MustCompile(`\$\([\w-]+\)`)

// Validate checks the fields when the scenario is loaded.
func (r *ARMRequest) Validate() error {
	switch {
	case !slices.Contains([]string{http.MethodPut, http.MethodPatch, http.MethodPost, http.MethodDelete}, r.method()):
		return yamlfile.InField("method", fmt.Errorf("%q is not PUT, PATCH, POST or DELETE", r.Method))
	case r.Of == nil && r.Path == "":
		return errors.New("name the resource with of, path or both")
	case strings.ContainsAny(r.Path, "?#") || strings.Contains(r.Path, "//") || slices.Contains(strings.Split(r.Path, "/"), ".."):
		return yamlfile.InField("path", fmt.Errorf("%q is not a plain ARM path; write it without a host, a query or dots", r.Path))
	case r.IfMatch && r.from() == fromNothing:
		return yamlfile.InField("ifMatch", errors.New("there is no ETag to send; add from: current, or the name of a copy"))
	case r.method() == http.MethodPut && r.Body == nil && r.from() == fromNothing:
		return errors.New("a PUT needs body, from or both")
	}
	var err error
	if r.Of != nil {
		err = requireAzureSelection("of", *r.Of)
	}
	for _, selection := range r.With {
		err = cmp.Or(err, requireAzureSelection("with", selection))
	}
	mapText(r.Body, func(text string) string {
		for _, ref := range reference.FindAllString(text, -1) {
			if _, named := r.With[strings.Trim(ref, "$()")]; !named {
				err = yamlfile.InField("body", fmt.Errorf("%s is not named under with", ref))
			}
		}
		return text
	})
	return err
}

func (r *ARMRequest) method() string { return strings.ToUpper(cmp.Or(r.Method, http.MethodPut)) }
func (r *ARMRequest) from() string   { return cmp.Or(r.From, fromNothing) }

// Do sends the requests, and returns the resources that a GET shows to have changed. A
// POST has nothing to read back, so it counts as a change if it succeeds.
func (r *ARMRequest) Do(ctx context.Context, arm *step.Arm) (changed []string, err error) {
	az, err := step.AzureClient(arm)
	if err != nil {
		return nil, err
	}
	targets, err := r.targets(ctx, arm, az)
	if err != nil {
		return nil, err
	}
	for _, target := range targets {
		differs, err := r.send(ctx, arm, az, target)
		if err != nil {
			return changed, fmt.Errorf("%s %s: %w", r.method(), shortID(target), err)
		}
		if differs {
			changed = append(changed, shortID(target))
		}
	}
	return changed, nil
}

func (r *ARMRequest) targets(ctx context.Context, arm *step.Arm, az *azure.Client) ([]string, error) {
	query := ""
	if r.APIVersion != "" {
		query = "?api-version=" + r.APIVersion
	}
	switch {
	case r.Of == nil && strings.HasPrefix(r.Path, "/"):
		return []string{r.Path + query}, nil
	case r.Of == nil:
		return []string{az.GroupID(az.NodeResourceGroup) + "/providers/" + r.Path + query}, nil
	}
	selected, err := r.Of.List(ctx, step.Scope(arm))
	if err == nil && len(selected) == 0 {
		arm.SelectedNothing(r.Of.String())
	}
	var targets []string
	for _, resource := range selected {
		targets = append(targets, strings.TrimSuffix(nested.Text(resource.Object, "id")+"/"+strings.Trim(r.Path, "/"), "/")+query)
	}
	return targets, err
}

func (r *ARMRequest) send(ctx context.Context, arm *step.Arm, az *azure.Client, target string) (differs bool, err error) {
	read := func() (map[string]any, error) {
		if r.method() == http.MethodPost {
			return nil, nil
		}
		resource, err := az.Do(ctx, http.MethodGet, target, nil)
		if azure.IsNotFound(err) {
			return nil, nil
		}
		return resource, err
	}
	before, err := read()
	if err != nil {
		return false, err
	}
	base, err := r.base(arm, before)
	if err != nil {
		return false, err
	}
	var options []azure.Option
	if r.IfMatch {
		if azure.ETag(base) == "" {
			return false, errors.New("the resource has no ETag to send as If-Match")
		}
		options = append(options, azure.IfMatch(azure.ETag(base)))
	}
	body, err := r.body(ctx, arm, base)
	if err != nil {
		return false, err
	}
	if _, err := az.Do(ctx, r.method(), target, body, options...); err != nil {
		return false, err
	}
	after, err := read()
	return r.method() == http.MethodPost || !reflect.DeepEqual(before, after), err
}

func (r *ARMRequest) base(arm *step.Arm, current map[string]any) (map[string]any, error) {
	switch r.from() {
	case fromNothing:
		return nil, nil
	case fromCurrent:
		if current == nil {
			return nil, errors.New("from is current, but there is no such resource to read")
		}
		return current, nil
	}
	copied, taken := step.State[copies](arm)[r.From]
	if !taken {
		return nil, fmt.Errorf("no earlier copyResource took a copy as %q; set from to nothing, current or the name of a copy", r.From)
	}
	return copied, nil
}

func (r *ARMRequest) body(ctx context.Context, arm *step.Arm, base map[string]any) (any, error) {
	if r.method() == http.MethodDelete || r.Body == nil && base == nil {
		return nil, nil
	}
	var ids []string
	for name, selection := range r.With {
		resource, err := one(ctx, arm, selection)
		if err != nil {
			return nil, fmt.Errorf("with %s: %w", name, err)
		}
		ids = append(ids, "$("+name+")", nested.Text(resource, "id"))
	}
	body := mapText(r.Body, strings.NewReplacer(ids...).Replace)
	if base != nil {
		// Drop the ETag: some providers treat one in the body as a precondition, which
		// only ifMatch should add.
		body = merge(without(without(base, []string{"etag"}), []string{"eTag"}), body)
	}
	for _, field := range r.Omit {
		body = without(body, strings.Split(field, "."))
	}
	return body, nil
}
