package scenario

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/google/shlex"

	"github.com/relapse/relapse/internal/text/textfile"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// folder is where relative paths start: in the catalog, or else on disk.
type folder struct {
	catalog fs.FS
	dir     string
}

func (f folder) path(name string) string {
	switch {
	case f.catalog != nil:
		return path.Join(f.dir, name)
	case filepath.IsAbs(name):
		return name
	}
	return filepath.Join(f.dir, name)
}

func (f folder) open(name string) (fs.File, error) {
	if f.catalog != nil {
		return f.catalog.Open(f.path(name))
	}
	return os.Open(f.path(name))
}

// files remembers what has been read.
type files struct {
	mu   sync.Mutex
	text map[string][]byte
}

func (c *files) read(home folder, name string) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if data, ok := c.text[home.path(name)]; ok {
		return data, nil
	}
	data, err := yamlfile.ReadAll(home.path(name), func() (fs.File, error) { return home.open(name) })
	if err != nil {
		return nil, err
	}
	if c.text == nil {
		c.text = map[string][]byte{}
	}
	c.text[home.path(name)] = data
	return data, nil
}

// noteScripts reads those words of a command that name a text file, so that the
// digest changes with the script.
func (c *files) noteScripts(home folder, command []string) {
	for _, word := range fileWords(command) {
		if info, err := os.Stat(home.path(word)); home.catalog == nil && (err != nil || !info.Mode().IsRegular() || isSystemProgram(word)) {
			continue
		}
		_, _ = c.read(home, word) // a word that names no small file is just a word
	}
}

var (
	// output is a file that a line of shell writes, which is no part of the scenario.
	output    = regexp.MustCompile(`(>+|\btee( +-a)?) *[^\s;&|]+`)
	separator = regexp.MustCompile(`[\s;&|<()'"=@]+`)
)

// fileWords returns what may name a file in a command, whose arguments may be
// lines of shell.
func fileWords(command []string) []string {
	words := slices.Clone(command)
	for _, arg := range command {
		line := output.ReplaceAllString(arg, "")
		quoted, _ := shlex.Split(line) // what is not shell has no such words
		words = slices.Concat(words, quoted, separator.Split(line, -1))
	}
	return slices.DeleteFunc(words, func(word string) bool { return word == "" })
}

func isSystemProgram(word string) bool {
	return slices.Contains([]string{"/bin", "/usr/bin", "/usr/local/bin"}, filepath.Dir(word))
}

// Digest identifies the scenario's files and the cure on trial. It does not
// depend on where they lie, on their encoding or on their line ends.
func (s *Scenario) Digest() string {
	s.files.mu.Lock()
	defer s.files.mu.Unlock()
	var sums []string
	for _, data := range s.files.text {
		if text, err := textfile.Decode(data); err == nil {
			data = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
		}
		sums = append(sums, fmt.Sprintf("%x", sha256.Sum256(data)))
	}
	slices.Sort(sums)
	return fmt.Sprintf("sha256:%x", sha256.Sum256(fmt.Appendf(nil, "%q %t %t %q", sums, s.cure.Guard != "", s.cure.Guard == None, s.cure.Remedy)))
}

// Unpack returns the scenario's folder on disk. One from the catalog is first
// copied into the folder that spare returns.
func (s *Scenario) Unpack(spare func() (string, error)) (string, error) {
	if s.home.catalog == nil {
		return filepath.Abs(s.home.dir)
	}
	dir, err := spare()
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, s.home.dir), os.CopyFS(dir, s.home.catalog)
}
