// Package evidence gathers run records and JUnit files into one record, in
// which nothing counts twice.
package evidence

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/relapse/relapse/internal/results/junit"
	"github.com/relapse/relapse/internal/text/textfile"
	"github.com/relapse/relapse/reports"
)

// Set is what some files and folders hold.
type Set struct {
	// Run is everything that could be read, as reports.Merge returns it.
	Run reports.Run
	// Unreadable has an error for each file that could not be.
	Unreadable []error
	// Empty lists the folders and JUnit files that held no results.
	Empty []string
	// Undated lists the JUnit files that were dated by their modification time.
	Undated []string
}

// Load reads run records, JUnit files, and folders of them at any depth. Each
// record passes through trim, if given, so that a caller can let go of the
// parts that it has no use for.
func Load(paths []string, trim func(*reports.Run)) Set {
	l := loader{trim: trim, visited: map[string]int{}}
	for _, path := range paths {
		if l.visit(path, true) == 0 {
			l.Empty = append(l.Empty, path)
		}
	}
	// relapse's own JUnit is a rendering, and adds nothing to its record.
	recorded := map[string]bool{}
	for _, run := range l.records {
		recorded[run.ID] = true
		for _, source := range run.Merged {
			recorded[source.ID] = true
		}
	}
	l.rendered = slices.DeleteFunc(l.rendered, func(run reports.Run) bool { return recorded[run.ID] })
	if runs := slices.Concat(l.records, l.rendered, l.tests); len(runs) > 0 {
		l.Run = reports.Merge(runs...)
	}
	return l.Set
}

// WithGaps is Run, with what could not be read or held nothing as the errors
// of one more source. Otherwise a merged report would pass a gate that its
// inputs do not.
func (s Set) WithGaps() reports.Run {
	gaps := reports.Run{ID: "merge-" + uuid.NewString(), StartedAt: time.Now().UTC()}
	for _, err := range s.Unreadable {
		gaps.Errors = append(gaps.Errors, "unreadable input: "+err.Error())
	}
	for _, path := range s.Empty {
		gaps.Errors = append(gaps.Errors, path+" holds no results")
	}
	if len(gaps.Errors) == 0 {
		return s.Run
	}
	return reports.Merge(s.Run, gaps)
}

type loader struct {
	Set
	trim func(*reports.Run)
	// rendered comes from relapse's own JUnit, and tests from that of other tools.
	records, rendered, tests []reports.Run
	// visited holds what visit returned for each real path.
	visited map[string]int
}

// visit returns how many files of results it met, readable or not.
func (l *loader) visit(path string, named bool) int {
	extension := strings.ToLower(filepath.Ext(path))
	candidate := named || extension == ".json" || extension == ".xml" || extension == ".junit" || extension == ".trx"
	info, err := os.Stat(path)
	switch {
	case err != nil && candidate:
		return l.refuse(path, err)
	case err != nil, !info.IsDir() && (!candidate || !info.Mode().IsRegular() && !named):
		return 0
	case !info.IsDir() && !info.Mode().IsRegular():
		return l.refuse(path, errors.New("not a regular file; save the results to one first"))
	case !info.IsDir():
		return l.file(path, named, info)
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil {
		return l.refuse(path, err)
	}
	if found, seen := l.visited[resolved]; seen {
		return found
	}
	l.visited[resolved] = 0 // a link may lead back here
	l.visited[resolved] = l.folder(path)
	return l.visited[resolved]
}

func (l *loader) folder(dir string) int {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return l.refuse(dir, err)
	}
	found := 0
	for _, entry := range entries {
		// A volume's lost+found is not ours to read, and macOS leaves "._" files.
		if name := entry.Name(); name != "lost+found" && !strings.HasPrefix(name, "._") {
			found += l.visit(filepath.Join(dir, name), false)
		}
	}
	return found
}

func (l *loader) refuse(path string, err error) int {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	l.Unreadable = append(l.Unreadable, fmt.Errorf("%s: %w", path, err))
	return 1
}

// file passes over a sound document of another kind, such as a cluster's dump,
// but never over a damaged one: that may be what is left of a failure's record.
func (l *loader) file(path string, named bool, info fs.FileInfo) int {
	base := strings.ToLower(filepath.Base(path))
	if isXML(path) {
		err := l.junitFile(path, info)
		switch {
		case errors.Is(err, junit.ErrOtherXML) && !named && !strings.HasPrefix(base, "junit"):
			return 0
		case err != nil:
			return l.refuse(path, err)
		}
		return 1
	}
	run, err := reports.Read(path)
	switch {
	case err == nil:
		if l.trim != nil {
			l.trim(&run)
		}
		l.records = append(l.records, run)
	case !named && base != "run.json" && isOtherJSON(path):
		return 0
	default:
		l.Unreadable = append(l.Unreadable, err)
	}
	return 1
}

// isXML goes by the first character, and by the name where that says nothing.
func isXML(path string) bool {
	start := make([]byte, 512)
	if file, err := os.Open(path); err == nil {
		defer file.Close()
		n, _ := io.ReadFull(file, start)
		text, _ := textfile.Decode(start[:n])
		if text = bytes.TrimSpace(text); len(text) > 0 && (text[0] == '<' || text[0] == '{') {
			return text[0] == '<'
		}
	}
	return strings.EqualFold(filepath.Ext(path), ".xml")
}

// isOtherJSON is true of sound JSON, in one value or many, that holds no run
// record and no result at any depth.
func isOtherJSON(path string) bool {
	data, err := os.ReadFile(path)
	if err == nil {
		data, err = textfile.Decode(data)
	}
	if err != nil {
		return false
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	for values := 0; ; values++ {
		var value any
		if err := decoder.Decode(&value); err != nil {
			return errors.Is(err, io.EOF) && values > 0
		}
		if holdsResults(value, true) {
			return false
		}
	}
}

// holdsResults asks more of an inner object than of the outermost, since a dump
// of a cluster may hold objects with fields of any name.
func holdsResults(value any, outermost bool) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return holdsResults(item, false) })
	case map[string]any:
		has := map[string]bool{}
		for key, field := range value {
			if has[strings.ToLower(key)] = true; holdsResults(field, false) {
				return true
			}
		}
		// Ginkgo writes the first with --json-report, and go test -json the second.
		if has["suitesucceeded"] || outermost && has["action"] && has["package"] {
			return true
		}
		return has["scenario"] && has["verdict"] || has["format"] && has["id"] && has["startedat"] ||
			outermost && has["results"] && (has["format"] || has["startedat"])
	}
	return false
}
