package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"reflect"
	"strings"

	"github.com/relapse/relapse/internal/text/yamlfile"
)

// comments holds doc comments by "package.Type" and "package.Type.Field".
type comments map[string]string

func readComments(root string) (comments, error) {
	docs := comments{}
	err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return err
		}
		for _, declaration := range file.Decls {
			if group, ok := declaration.(*ast.GenDecl); ok && group.Tok == token.TYPE {
				for _, spec := range group.Specs {
					docs.add(file.Name.Name, spec.(*ast.TypeSpec), group.Doc)
				}
			}
		}
		return nil
	})
	return docs, err
}

func (c comments) add(pkg string, spec *ast.TypeSpec, doc *ast.CommentGroup) {
	key := pkg + "." + spec.Name.Name
	c[key] = strings.Join(strings.Fields(doc.Text()+spec.Doc.Text()), " ")
	if structure, ok := spec.Type.(*ast.StructType); ok {
		for _, field := range structure.Fields.List {
			for _, name := range field.Names {
				c[key+"."+name.Name] = strings.Join(strings.Fields(field.Doc.Text()), " ")
			}
		}
	}
}

// ofType returns a type's doc comment, with its Go name replaced by its name in YAML.
func (c comments) ofType(t reflect.Type, name string) string {
	return rename(c[t.String()], t.Name(), name)
}

func (c comments) ofField(f yamlfile.Field) string {
	return rename(c[f.Owner.String()+"."+f.Name], f.Name, f.Key)
}

func rename(doc, goName, name string) string {
	if rest, ok := strings.CutPrefix(doc, goName); ok && name != "" && strings.IndexAny(rest, " ,") == 0 {
		return "`" + name + "`" + rest
	}
	return doc
}
