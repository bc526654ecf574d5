package released

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/relapse/relapse/"

var pin = flag.String("pin", "", "rewrite testdata/api.txt from the release checked out in this `folder`")

func TestExportedAPIAndVariables(t *testing.T) {
	describe := func(root string) []string { return append(exportedAPI(t, root), variables(t, root)...) }
	if *pin != "" {
		Pin(t, "testdata/api.txt", describe(*pin))
	}
	Compare(t, "testdata/api.txt", describe("../../.."))
}

var (
	variable   = regexp.MustCompile(`"(RELAPSE_[A-Z_]+)[="]`)
	testHelper = regexp.MustCompile(`test(env|data)?/`)
)

// variables lists those that the code reads or sets by name. The ones that stand
// for flags have a test in cmd/relapse. Reading every source file also tells
// go test that its cached result depends on them.
func variables(t *testing.T, root string) (lines []string) {
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") || testHelper.MatchString(strings.TrimPrefix(path, root)) {
			return err
		}
		source, err := os.ReadFile(path)
		for _, m := range variable.FindAllStringSubmatch(string(source), -1) {
			lines = append(lines, "variable "+m[1])
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

// exportedAPI gives a line to each name, field and method that another module can reach.
func exportedAPI(t *testing.T, root string) []string {
	public := []string{"fakes", "fixtures", "fixtures/e2ekind", "reports", "scenarios", "suites"}
	list := exec.CommandContext(t.Context(), "go", "list", "-tags=kustomize_disable_go_plugin_support", "-export", "-deps", "-f={{.ImportPath}} {{.Export}}")
	for _, name := range public {
		list.Args = append(list.Args, module+name)
	}
	list.Dir, list.Stderr = root, t.Output()
	out, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	compiled := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		compiled[path] = file
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })

	var a api
	for _, name := range public {
		pkg, err := packages.Import(module + name)
		if err != nil {
			t.Fatal(err)
		}
		for _, id := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(id); object.Exported() {
				a.object(name+"."+id, object)
			}
		}
	}
	return a.lines
}

type api struct {
	lines []string
	// open is the internal types that are being listed, so that a cycle ends.
	open []*types.Named
}

func (a *api) add(format string, args ...any) {
	a.lines = append(a.lines, fmt.Sprintf(format, args...))
}

func (a *api) object(name string, object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		a.add("%s const %s = %s", name, a.spell(name, object.Type()), object.Val().ExactString())
	case *types.TypeName:
		if object.IsAlias() {
			a.add("%s = %s", name, a.spell(name, object.Type()))
		} else {
			a.members(name, object.Type().(*types.Named))
		}
	default:
		if name == "fixtures.Open" {
			a.add("%s", name) // deprecated: no other module can name its argument
			return
		}
		a.add("%s %s", name, a.spell(name, object.Type()))
	}
}

func (a *api) members(name string, named *types.Named) {
	switch shape := named.Underlying().(type) {
	case *types.Struct:
		a.add("%s struct", name)
		// A struct with hidden fields is a handle, which nobody compares by value.
		hidden := slices.ContainsFunc(slices.Collect(shape.Fields()), func(f *types.Var) bool { return !f.Exported() })
		if !hidden && types.Comparable(named) {
			a.add("%s is comparable", name)
		}
		for i := range shape.NumFields() {
			if field := shape.Field(i); field.Exported() {
				path := name + "." + field.Name()
				key, _, _ := strings.Cut(reflect.StructTag(shape.Tag(i)).Get("json"), ",")
				a.add("%s", strings.TrimSpace(path+" "+a.spell(path, field.Type())+" "+key))
			}
		}
	case *types.Interface:
		// One line has them all, since a new method breaks those who implement it.
		var methods []string
		for method := range shape.Methods() {
			methods = append(methods, method.Name())
		}
		a.add("%s interface %s", name, methods)
	default:
		a.add("%s %s", name, a.spell(name, shape))
	}
	for receiver, t := range map[string]types.Type{"method": named, "pointer method": types.NewPointer(named)} {
		for method := range types.NewMethodSet(t).Methods() {
			if path := name + "." + method.Obj().Name(); method.Obj().Exported() {
				a.add("%s %s %s", path, receiver, a.spell(path, method.Type()))
			}
		}
	}
}

// spell writes a type without the names of parameters. An internal type may move
// or be renamed, so it is written as "internal", and its members are listed under
// the path by which a user gets to it.
func (a *api) spell(path string, t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		pkg := t.Obj().Pkg()
		if pkg == nil || !strings.HasPrefix(pkg.Path(), module) || t.Obj().Exported() && !strings.Contains(pkg.Path(), "/internal/") {
			return strings.ReplaceAll(t.String(), module, "")
		}
		if !slices.Contains(a.open, t) {
			a.open = append(a.open, t)
			a.members(path, t)
			a.open = a.open[:len(a.open)-1]
		}
		return "internal"
	case *types.Pointer:
		return "*" + a.spell(path, t.Elem())
	case *types.Slice:
		return "[]" + a.spell(path+"[]", t.Elem())
	case *types.Map:
		return "map[" + a.spell(path+"[key]", t.Key()) + "]" + a.spell(path+"[]", t.Elem())
	case *types.Signature:
		params := a.tuple(path+"/in", t.Params())
		if t.Variadic() {
			params += "..."
		}
		return "func(" + params + ") (" + a.tuple(path+"/out", t.Results()) + ")"
	default:
		return t.String()
	}
}

func (a *api) tuple(path string, tuple *types.Tuple) string {
	var spelled []string
	for i := range tuple.Len() {
		spelled = append(spelled, a.spell(fmt.Sprint(path, i), tuple.At(i).Type()))
	}
	return strings.Join(spelled, ", ")
}
