package yamlfile

import (
	"encoding"
	"encoding/json"
	"reflect"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/relapse/relapse/internal/text/suggest"
)

// Decoder fills structs by their json tags. An unknown field is an error, and so is a
// missing one whose tag lacks omitempty and omitzero. A type may implement
// UnmarshalNode, UnmarshalText or UnmarshalJSON, and Validate() error. Numbers and
// booleans may be quoted, since a param inside braces has to be. A single scalar is
// accepted as a list of one.
type Decoder struct {
	// Complete, if set, is given a pointer to each struct before its Validate.
	Complete func(value any) error
}

// Decode fills what into points at.
func (d Decoder) Decode(n Node, into any) error { return d.value(n, reflect.ValueOf(into).Elem()) }

func (d Decoder) value(n Node, v reflect.Value) error {
	if v.Type() == reflect.TypeFor[Node]() {
		v.Set(reflect.ValueOf(n))
		return nil
	}
	if n.IsNull() && v.Kind() != reflect.Struct {
		return nil
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		return d.value(n, v.Elem())
	}
	if err := d.fill(n, v); err != nil {
		return n.Locate(err)
	}
	return d.finish(n, v)
}

func (d Decoder) finish(n Node, v reflect.Value) error {
	if v.Kind() == reflect.Struct && d.Complete != nil {
		if err := d.Complete(v.Addr().Interface()); err != nil {
			return n.Locate(err)
		}
	}
	if validator, ok := v.Addr().Interface().(interface{ Validate() error }); ok {
		return n.Locate(validator.Validate())
	}
	return nil
}

func (d Decoder) fill(n Node, v reflect.Value) (err error) {
	scalar := n.Kind == yaml.ScalarNode
	switch own := v.Addr().Interface().(type) {
	case interface{ UnmarshalNode(Decoder, Node) error }:
		return own.UnmarshalNode(d, n)
	case *time.Duration:
		if *own, err = time.ParseDuration(n.Value); err != nil {
			return n.Errorf("expected a duration such as 30s or 48h, found %s", n.describe())
		}
		return nil
	case encoding.TextUnmarshaler:
		if !scalar {
			return n.Errorf("expected text, found %s", n.describe())
		}
		return own.UnmarshalText([]byte(n.Value))
	case json.Unmarshaler:
		data, err := json.Marshal(n.JSON())
		if err != nil {
			return err
		}
		return own.UnmarshalJSON(data)
	}
	switch v.Kind() {
	case reflect.Struct:
		return d.structure(n, v)
	case reflect.Map:
		return d.mapping(n, v)
	case reflect.Slice:
		return d.list(n, v)
	case reflect.Interface:
		v.Set(reflect.ValueOf(n.JSON()))
		return nil
	}
	return scalarInto(n, v)
}

func scalarInto(n Node, v reflect.Value) error {
	var want string
	var err error
	switch {
	case v.Kind() == reflect.String:
		want = "text"
		v.SetString(n.Value)
	case v.Kind() == reflect.Bool:
		var b bool
		want = "true or false"
		b, err = strconv.ParseBool(n.Value)
		v.SetBool(b)
	case v.CanInt():
		var i int64
		want = "a whole number"
		i, err = strconv.ParseInt(n.Value, 10, v.Type().Bits())
		v.SetInt(i)
	case v.CanUint():
		var u uint64
		want = "a whole number that is not negative"
		u, err = strconv.ParseUint(n.Value, 10, v.Type().Bits())
		v.SetUint(u)
	case v.CanFloat():
		var f float64
		want = "a number"
		if f, err = strconv.ParseFloat(n.Value, 64); f-f != 0 {
			err = strconv.ErrRange
		}
		v.SetFloat(f)
	default:
		return n.Errorf("a field of Go type %s cannot be read from YAML", v.Type())
	}
	if err != nil || n.Kind != yaml.ScalarNode {
		return n.Errorf("expected %s, found %s", want, n.describe())
	}
	return nil
}

func (d Decoder) list(n Node, v reflect.Value) error {
	items := n.Items()
	if n.Kind == yaml.ScalarNode && v.Type().Elem().Kind() == reflect.String {
		items = []Node{n}
	} else if !n.IsList() {
		return n.Errorf("expected a list, found %s", n.describe())
	}
	v.Set(reflect.MakeSlice(v.Type(), len(items), len(items)))
	for i, item := range items {
		if err := d.value(item, v.Index(i)); err != nil {
			return err
		}
	}
	return nil
}

func (d Decoder) mapping(n Node, v reflect.Value) error {
	if !n.IsMapping() {
		return n.Errorf("expected a mapping, found %s", n.describe())
	}
	v.Set(reflect.MakeMap(v.Type()))
	for keyNode, valueNode := range n.Pairs() {
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		if err := d.value(keyNode, key); err != nil {
			return err
		}
		if err := d.value(valueNode, value); err != nil {
			return err
		}
		v.SetMapIndex(key, value)
	}
	return nil
}

func (d Decoder) structure(n Node, v reflect.Value) error {
	if !n.IsMapping() && !n.IsNull() {
		return n.Errorf("expected a mapping, found %s", n.describe())
	}
	fields := Fields(v.Type())
	byName := make(map[string]Field, len(fields))
	names := make([]string, len(fields))
	for i, f := range fields {
		byName[f.Key], names[i] = f, f.Key
	}
	for key, value := range n.Pairs() {
		f, known := byName[key.Value]
		if !known {
			return key.Locate(suggest.Unknown("field", key.Value, names))
		}
		if err := d.value(value, v.FieldByIndex(f.Index)); err != nil {
			return err
		}
	}
	for _, f := range fields {
		if value, given := n.Get(f.Key); f.Required && (!given || value.IsNull()) {
			return n.Errorf("missing field %q", f.Key)
		}
	}
	// Validate embedded structs first, because the outer struct's Validate may shadow theirs.
	for i := range v.NumField() {
		if f := v.Type().Field(i); embedded(f) && f.IsExported() {
			if err := d.finish(n, v.Field(i)); err != nil {
				return err
			}
		}
	}
	return nil
}

// Field is a struct field and its key in YAML files.
type Field struct {
	reflect.StructField
	// Owner is the struct that declares the field.
	Owner    reflect.Type
	Key      string
	Required bool
}

func embedded(f reflect.StructField) bool {
	key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	return f.Anonymous && key == "" && f.Type.Kind() == reflect.Struct
}

// Fields lists the fields of a struct type, those of embedded structs included.
func Fields(t reflect.Type) []Field {
	var fields []Field
	for i := range t.NumField() {
		f := t.Field(i)
		tag, tagged := f.Tag.Lookup("json")
		key, options, _ := strings.Cut(tag, ",")
		switch {
		case embedded(f):
			for _, inner := range Fields(f.Type) {
				inner.Index = append([]int{i}, inner.Index...)
				fields = append(fields, inner)
			}
		case f.IsExported() && key != "-":
			if key == "" {
				key = strings.ToLower(f.Name[:1]) + f.Name[1:]
			}
			fields = append(fields, Field{f, t, key, tagged && !strings.Contains(options, "omit")})
		}
	}
	return fields
}
