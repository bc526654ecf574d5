package main

import (
	"encoding"
	"encoding/json"
	"reflect"
	"time"

	"github.com/relapse/relapse/internal/experiment/observe"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/experiment/steps"
	"github.com/relapse/relapse/internal/results/gate"
	"github.com/relapse/relapse/internal/target/world"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// schema is the part of JSON Schema that is used here.
type schema struct {
	Schema      string             `json:"$schema,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        []string           `json:"type,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Properties  map[string]*schema `json:"properties,omitempty"`
	Required    []string           `json:"required,omitempty"`
	// Additional is false or a *schema.
	Additional any                `json:"additionalProperties,omitempty"`
	Items      *schema            `json:"items,omitempty"`
	MinItems   int                `json:"minItems,omitempty"`
	AnyOf      []*schema          `json:"anyOf,omitempty"`
	Defs       map[string]*schema `json:"$defs,omitempty"`
}

func typed(names ...string) *schema { return &schema{Type: names} }

// scalar accepts any type that unquoted YAML text may parse as.
func scalar() *schema { return typed("string", "number", "boolean") }

// reflector mirrors what yamlfile.Decoder accepts.
type reflector struct {
	docs comments
	defs map[string]*schema
}

func (r reflector) of(t reflect.Type) *schema {
	switch pointer := reflect.New(t).Interface().(type) {
	case *yamlfile.Node, json.Unmarshaler:
		if _, text := pointer.(encoding.TextUnmarshaler); !text {
			return &schema{}
		}
		return scalar()
	case *world.Need:
		need := &schema{}
		for _, known := range world.Needs() {
			need.Enum = append(need.Enum, string(known))
		}
		return need
	case *observe.Probe:
		short, whole := r.structure(reflect.TypeFor[observe.Condition]()), r.structure(reflect.TypeFor[observe.Check]())
		short.Properties["name"], whole.Required = scalar(), nil
		r.defs["probe"] = &schema{AnyOf: []*schema{short, whole}}
		return &schema{Ref: "#/$defs/probe"}
	case *scenario.Control:
		return &schema{AnyOf: []*schema{r.structure(t), {Enum: []string{scenario.None}}, typed("null")}}
	case *time.Duration, encoding.TextUnmarshaler:
		return scalar()
	}
	switch t.Kind() {
	case reflect.Pointer:
		return r.of(t.Elem())
	case reflect.Interface:
		return &schema{}
	case reflect.String:
		return scalar()
	case reflect.Struct:
		if r.defs[t.String()] == nil {
			r.defs[t.String()] = &schema{}
			r.defs[t.String()] = r.structure(t)
		}
		return &schema{Ref: "#/$defs/" + t.String()}
	case reflect.Map:
		return &schema{Type: []string{"object", "null"}, Additional: r.of(t.Elem())}
	case reflect.Slice:
		list := &schema{Type: []string{"array", "null"}, Items: r.of(t.Elem())}
		if t.Elem().Kind() == reflect.String {
			return &schema{AnyOf: []*schema{list, list.Items}}
		}
		return list
	case reflect.Bool:
		return &schema{Type: []string{"boolean", "string"}, Pattern: `^(true|false)$|\$\{\{`}
	}
	return &schema{Type: []string{"number", "string"}, Pattern: `^[-+.0-9eE]+$|\$\{\{`}
}

func (r reflector) structure(t reflect.Type) *schema {
	s := &schema{Type: []string{"object"}, Properties: map[string]*schema{}, Additional: false}
	for _, f := range yamlfile.Fields(t) {
		s.Properties[f.Key] = r.of(f.Type)
		s.Properties[f.Key].Description = r.docs.ofField(f)
		if f.Required {
			s.Required = append(s.Required, f.Key)
		}
	}
	return s
}

func (r reflector) document(root *schema, kind string) string {
	root.Schema, root.Defs = "https://json-schema.org/draft/2020-12/schema", r.defs
	root.Properties["apiVersion"], root.Properties["kind"] = &schema{Enum: []string{"relapse/v1"}}, &schema{Enum: []string{kind}}
	data, _ := json.MarshalIndent(root, "", " ") // a schema holds nothing that cannot be JSON
	return string(data) + "\n"
}

func gateSchema(docs comments) string {
	r := reflector{docs, map[string]*schema{}}
	return r.document(r.structure(reflect.TypeFor[gate.Policy]()), "Gate")
}

func scenarioSchema(docs comments) string {
	r := reflector{docs, map[string]*schema{}}
	mayFail := &schema{Ref: "#/$defs/mayFail"}
	r.defs["mayFail"] = r.of(reflect.TypeFor[[]string]())
	r.defs["mayFail"].Description = "Error codes that do not make the step an error."
	// A step of the user's own, written in Go, may have any other name.
	step := &schema{Type: []string{"object"}, Properties: map[string]*schema{"mayFail": mayFail, "id": scalar()}}
	step.Properties["id"].Description = "The name by which a check selects the step's outcome."
	include := r.of(reflect.TypeFor[scenario.Include]())
	step.Properties["include"] = include
	for name, zero := range steps.Builtin() {
		t := reflect.TypeOf(zero).Elem()
		fields := r.structure(t)
		fields.Description, fields.Properties["mayFail"] = docs.ofType(t, name), mayFail
		if len(fields.Required) == 0 {
			fields.Type = append(fields.Type, "null")
		}
		step.Properties[name] = fields
	}
	r.defs["step"] = step
	root := r.structure(reflect.TypeFor[scenario.File]())
	for _, list := range []string{"setup", "guard", "fault", "remedy", "exercise"} {
		root.Properties[list].Items = &schema{Ref: "#/$defs/step"}
	}
	for _, list := range []string{"expect", "keep"} {
		root.Properties[list].Items = &schema{AnyOf: []*schema{
			r.of(reflect.TypeFor[observe.Check]()),
			{Type: []string{"object"}, Properties: map[string]*schema{"include": include}, Required: []string{"include"}, Additional: false},
		}}
	}
	root.Properties["components"].Items = r.of(reflect.TypeFor[scenario.Component]())
	root.Properties["expect"].MinItems = 1
	return r.document(root, "Scenario")
}
