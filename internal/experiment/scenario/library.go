package scenario

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/text/glob"
	"github.com/relapse/relapse/internal/text/suggest"
	"github.com/relapse/relapse/internal/text/textfile"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// FileName is the name of the scenario in a folder of its own.
const FileName = "scenario.yaml"

// Library finds scenarios, in the catalog and on disk.
type Library struct {
	// Catalog holds a folder for each built-in scenario.
	Catalog fs.FS
	Kinds   step.Kinds
	// Workloads accepts scenarios without checks, for a caller that judges by other means.
	Workloads bool
}

// Names lists the catalog.
func (l Library) Names() []string {
	files, _ := fs.Glob(l.Catalog, "*/"+FileName) // the pattern is well formed
	for i, file := range files {
		files[i] = path.Dir(file)
	}
	return files
}

// Find loads what the arguments name: scenarios of the catalog, globs over
// their names, files and folders. No argument means the whole catalog. Steps
// and checks are judged later, by Check.
func (l Library) Find(args ...string) ([]*Scenario, error) {
	if len(args) == 0 {
		args = []string{"*"}
	}
	var found []*Scenario
	var errs []error
	for _, arg := range args {
		list, err := l.find(arg)
		errs = append(errs, err)
		for _, s := range list {
			i := slices.IndexFunc(found, func(other *Scenario) bool { return other.Name == s.Name })
			if i < 0 {
				found = append(found, s)
			} else if !sameFile(found[i].Source, s.Source) {
				errs = append(errs, fmt.Errorf("%s and %s are both named %q, and their results could not be told apart", found[i].origin(), s.origin(), s.Name))
			}
		}
	}
	return found, errors.Join(errs...)
}

func (s *Scenario) origin() string {
	if s.Source == "" {
		return "a scenario of the catalog"
	}
	return s.Source
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return a == b || errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func (l Library) find(arg string) ([]*Scenario, error) {
	var names []string
	for _, name := range l.Names() {
		if glob.Match(arg, name) {
			names = append(names, name)
		}
	}
	// A copy of a built-in scenario, in a folder of the same name, is not
	// silently passed over for the original.
	if _, err := os.Stat(filepath.Join(arg, FileName)); err == nil && len(names) > 0 {
		return nil, fmt.Errorf("%q is both a built-in scenario and a folder here; write ./%[1]s for the folder, or run from elsewhere", arg)
	}
	if len(names) > 0 {
		return each(names, func(name string) (*Scenario, error) { return l.load(folder{l.Catalog, name}, FileName) })
	}
	paths := []string{arg}
	if _, err := os.Stat(arg); err != nil {
		if paths, _ = filepath.Glob(arg); len(paths) == 0 {
			return nil, l.missing(arg)
		}
	}
	var files []string
	for _, p := range paths {
		in, err := scenarioFiles(p)
		if err != nil {
			return nil, err
		}
		files = append(files, in...)
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s holds no scenario: no %s, and no YAML file of kind Scenario", arg, FileName)
	}
	return each(files, func(file string) (*Scenario, error) {
		s, err := l.load(folder{dir: filepath.Dir(file)}, filepath.Base(file))
		if err == nil {
			s.Source = file
		}
		return s, err
	})
}

func (l Library) missing(arg string) error {
	switch {
	case strings.ContainsAny(arg, "*?["):
		return fmt.Errorf("%q matches no scenario and no file; relapse list shows the catalog", arg)
	case strings.ContainsRune(arg, filepath.Separator) || isYAML(arg):
		return fmt.Errorf("%s: no such file or folder", arg)
	}
	return fmt.Errorf("%w (relapse list shows the catalog)", suggest.Unknown("scenario", arg, l.Names()))
}

func each(names []string, load func(string) (*Scenario, error)) (list []*Scenario, err error) {
	for _, name := range names {
		if s, loadErr := load(name); loadErr != nil {
			err = errors.Join(err, loadErr)
		} else {
			list = append(list, s)
		}
	}
	return list, err
}

func isYAML(name string) bool {
	return slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(name)))
}

// A broken scenario must be reported, not passed over, so this looks at the
// text and does not parse.
var declaresScenario = regexp.MustCompile(`(?m)(^|[{,] *)\s*"?kind"?: *["']?Scenario\b`)

// scenarioFiles returns root if it is a file, and else the scenarios below it.
func scenarioFiles(root string) (files []string, err error) {
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return []string{root}, err
	}
	// The separator makes the walk follow a root that is a link.
	start := root + string(filepath.Separator)
	err = filepath.WalkDir(start, func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && file != start && strings.HasPrefix(entry.Name(), "."):
			return filepath.SkipDir
		case entry.IsDir() || !isYAML(file):
			return nil
		case entry.Name() == FileName:
			files = append(files, file)
			return nil
		}
		data, err := yamlfile.ReadAll(file, func() (fs.File, error) { return os.Open(file) })
		if text, _ := textfile.Decode(data); declaresScenario.Match(text) {
			files = append(files, file)
		}
		return err
	})
	return files, err
}
