package hunt

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/relapse/relapse/internal/cleanup/scratch"
	"github.com/relapse/relapse/internal/experiment/scenario"
	"github.com/relapse/relapse/internal/hunt/report"
)

const (
	// A scenario's own folder is copied whole, unless it has more entries than this.
	smallFolder = 200
	// Files up to this size are searched for the names of further files.
	smallFile = 256 << 10
)

var (
	pathWord = regexp.MustCompile(`(\$\{\{.*?\}\}|[^\s;&|<>()'"=,\[\]{}])+`)
	param    = regexp.MustCompile(`\$\{\{.*?\}\}`)
)

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func isCheckout(path string) bool { return path != "" && exists(filepath.Join(path, "go.mod")) }

// copier gives a finding the files of its input.
type copier struct {
	from, to, out string
	copied        map[string]bool
	err           error
}

// copyInputs copies the files that a document names into folder, and returns a document
// that works from there. A checkout is not copied, since that is where the bug will be
// fixed. Like a program outside the scenario's folder, it is named by its full path.
func copyInputs(input *scenario.Scenario, document *yaml.Node, folder, out string) (*yaml.Node, error) {
	spare, err := scratch.New()
	if err != nil {
		return nil, err
	}
	c := &copier{to: folder, copied: map[string]bool{}}
	c.from, err = input.Unpack(func() (string, error) { return spare.Join("catalog"), nil })
	if err == nil {
		c.out, err = filepath.Abs(out)
	}
	if err != nil {
		return nil, errors.Join(err, spare.Remove())
	}
	if input.Source != "" {
		c.copied[filepath.Base(input.Source)] = true
	}
	document = c.rewrite(document, "")
	// Another value of a param may name another file there.
	if filepath.Base(input.Source) == scenario.FileName && !isCheckout(c.from) && len(c.below(".", smallFolder+1)) <= smallFolder {
		c.copy(".")
	}
	return document, errors.Join(c.err, spare.Remove())
}

// rewrite returns a copy of a node that stands under key.
func (c *copier) rewrite(n *yaml.Node, key string) *yaml.Node {
	// What stands under these is never a path.
	if slices.Contains([]string{"object", "objects", "merge", "of", "with", "each", "all", "when", "name", "summary", "labels", "needs", "package", "subject", "injectAPIFault", "waitQuiet"}, key) {
		return n
	}
	n = new(*n)
	n.Content = slices.Clone(n.Content)
	for i, child := range n.Content {
		if n.Kind != yaml.MappingNode {
			n.Content[i] = c.rewrite(child, key)
		} else if i%2 == 1 {
			n.Content[i] = c.rewrite(child, n.Content[i-1].Value)
		}
	}
	switch whole := filepath.Join(c.from, n.Value); {
	case n.Kind != yaml.ScalarNode || n.Value == "" || filepath.IsAbs(n.Value):
	case exists(whole) && (key == "source" || isCheckout(whole)):
		n.Value = whole
	case exists(whole):
		n.Value = c.take(n.Value)
	default:
		n.Value = pathWord.ReplaceAllStringFunc(n.Value, c.take)
	}
	return n
}

// take copies what a word names, if anything, and returns the word to use from now on.
func (c *copier) take(word string) string {
	pattern := param.ReplaceAllString(word, "*")
	if filepath.IsAbs(word) || strings.Trim(pattern, "*./") == "" {
		return word
	}
	matches, _ := filepath.Glob(filepath.Join(c.from, pattern)) // a malformed pattern names nothing
	if exists(filepath.Join(c.from, word)) {
		matches = []string{filepath.Join(c.from, word)}
	}
	switch {
	case len(matches) == 0:
	case filepath.IsLocal(pattern):
		for _, match := range matches {
			c.copy(strings.TrimPrefix(match, c.from+string(filepath.Separator)))
		}
	case pattern == word && slices.Contains([]string{".yaml", ".yml", ".json"}, filepath.Ext(word)):
		inside := filepath.Join("outside", strings.ReplaceAll(filepath.Clean(word), ".."+string(filepath.Separator), ""))
		c.copyFile(matches[0], inside)
		return filepath.ToSlash(inside)
	default:
		return filepath.Join(c.from, word)
	}
	return word
}

// below lists up to limit files of a file or a folder, less hidden ones and what relapse has written.
func (c *copier) below(name string, limit int) (files []string) {
	root := filepath.Join(c.from, name)
	if info, err := os.Stat(root); err == nil && info.IsDir() {
		root += string(filepath.Separator) // so that the walk follows a link
	}
	// What cannot be read is left out. If the finding needs it, its replay fails and says so.
	_ = filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
		hidden := err != nil || file != root && strings.HasPrefix(entry.Name(), ".")
		info, statErr := os.Stat(file)
		switch {
		case len(files) == limit:
			return filepath.SkipAll
		case err == nil && entry.IsDir() && (hidden || c.isOutput(file)):
			return filepath.SkipDir
		case !hidden && statErr == nil && info.Mode().IsRegular():
			files = append(files, strings.TrimPrefix(file, c.from+string(filepath.Separator)))
		}
		return nil
	})
	return files
}

func (c *copier) isOutput(dir string) bool {
	dir = filepath.Clean(dir)
	return dir == c.out || dir != c.from && (exists(filepath.Join(dir, report.FileName)) || exists(filepath.Join(dir, "run.json")))
}

// copy also takes the files that a script or a kustomization names in turn.
func (c *copier) copy(name string) {
	for _, file := range c.below(name, -1) {
		if c.copied[file] || filepath.Base(file) == scenario.FileName {
			continue
		}
		c.copied[file] = true
		source := filepath.Join(c.from, file)
		if c.copyFile(source, file) > smallFile {
			continue
		}
		text, _ := os.ReadFile(source) // copyFile has reported it
		for _, word := range pathWord.FindAllString(string(text), -1) {
			beside := filepath.Join(filepath.Dir(file), word)
			for _, named := range []string{filepath.Clean(word), beside} {
				// A plain word is too likely to name a folder by chance.
				if strings.ContainsAny(word, "./") && filepath.IsLocal(named) && named != "." && exists(filepath.Join(c.from, named)) {
					c.copy(named)
				}
			}
		}
	}
}

func (c *copier) copyFile(source, name string) (size int64) {
	err := func() error {
		in, err := os.Open(source)
		if err != nil {
			return err
		}
		defer in.Close()
		info, err := in.Stat()
		if err != nil {
			return err
		}
		target := filepath.Join(c.to, name)
		if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
			return err
		}
		out, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, info.Mode().Perm()|0o200)
		if err != nil {
			return err
		}
		size, err = io.Copy(out, in)
		return errors.Join(err, out.Close())
	}()
	if !errors.Is(err, fs.ErrPermission) {
		c.err = errors.Join(c.err, err)
	}
	return size
}
