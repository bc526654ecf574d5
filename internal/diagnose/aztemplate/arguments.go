package aztemplate

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/relapse/relapse/internal/diagnose/document"
)

// override gives parameters the values from a command line, each read as its declared type.
func (s *scope) override(values map[string]string) {
	fromFile := s.given
	s.given = func(name string) (any, bool) {
		for key, value := range values {
			if strings.EqualFold(key, name) {
				return typed(name, value, s.template.Get("parameters", name, "type").Text()), true
			}
		}
		return fromFile(name)
	}
}

func typed(name, value, declared string) any {
	switch declared = strings.ToLower(declared); declared {
	case "string", "securestring":
		return value
	case "int":
		if n, err := strconv.Atoi(value); err == nil {
			return n
		}
	case "bool":
		if b, err := strconv.ParseBool(strings.ToLower(value)); err == nil {
			return b
		}
	default:
		if file, err := document.Parse([]byte(value)); err == nil && len(file.Documents) == 1 && file.Documents[0].Kind() >= document.Object {
			return newScope().evaluate(file.Documents[0])
		} else if declared == "" {
			return value
		}
	}
	return unresolved("--parameter " + name + ", which is not of type " + declared)
}

// Library holds templates by the names of their files, in lower case.
type Library map[string][]Template

// NewLibrary indexes templates for links to find.
func NewLibrary(templates []Template) Library {
	l := Library{}
	for _, t := range templates {
		name := strings.ToLower(filepath.Base(t.File))
		l[name] = append(l[name], t)
	}
	return l
}

var linkedPath = regexp.MustCompile(`(?i)[\w./-]+\.json`)

// find follows a templateLink in the file from. A relativePath names the file exactly. A uri
// points to where the files are uploaded, so the one whose path ends most like it is taken.
func (l Library) find(s *scope, link document.Value, from string) (Template, bool) {
	if relative := text(s.evaluate(link.Get("relativePath"))); relative != "" {
		want := absolute(filepath.Join(filepath.Dir(from), relative))
		named := l[strings.ToLower(filepath.Base(want))]
		if i := slices.IndexFunc(named, func(t Template) bool { return strings.EqualFold(absolute(t.File), want) }); i >= 0 {
			return named[i], true
		}
		return Template{}, false
	}
	paths := linkedPath.FindAllString(strings.ReplaceAll(text(s.evaluate(link.Get("uri"))), unresolvedSlash, "/"), -1)
	if len(paths) == 0 {
		return Template{}, false
	}
	uri := paths[len(paths)-1]
	var best []Template
	longest := 0
	for _, t := range l[strings.ToLower(filepath.Base(uri))] {
		switch shared := sharedEnding(uri, filepath.ToSlash(t.File)); {
		case t.File == from:
		case shared > longest:
			best, longest = []Template{t}, shared
		case shared == longest:
			best = append(best, t)
		}
	}
	if len(best) != 1 {
		return Template{}, false
	}
	return best[0], true
}

func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}

// sharedEnding counts the last segments that two paths have in common.
func sharedEnding(a, b string) int {
	x, y := strings.Split(a, "/"), strings.Split(b, "/")
	n := 0
	for n < min(len(x), len(y)) && strings.EqualFold(x[len(x)-1-n], y[len(y)-1-n]) {
		n++
	}
	return n
}
