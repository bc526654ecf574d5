package inventory

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/diagnose/document"
	"github.com/relapse/relapse/internal/diagnose/hazards"
	"github.com/relapse/relapse/internal/text/textfile"
)

// Unreadable is an input file that could not be read or parsed.
type Unreadable struct {
	hazards.Source
	Reason string
}

func (u Unreadable) Error() string {
	if u.Line == 0 {
		return u.File + ": " + u.Reason
	}
	return fmt.Sprintf("%s:%d: %s", u.File, u.Line, u.Reason)
}

var errOtherKind = errors.New("neither JSON, YAML objects nor the output of kubectl describe node; save it with -o json or -o yaml")

// Add reads the contents of one file. The name is empty for what came from an API.
func (inv *Inventory) Add(name string, data []byte) error {
	text, err := textfile.Decode(data)
	if err != nil {
		return err
	}
	if bytes.IndexByte(text[:min(len(text), 8192)], 0) >= 0 {
		return errOtherKind
	}
	r := reader{inv, name}
	if !document.IsJSON(text) && mayBeDescribeOutput(text) {
		if text = r.extractDescribedNodes(text); text == nil {
			return nil
		}
	}
	file, err := document.Parse(text)
	if err != nil {
		return err
	}
	structured := len(file.Documents) == 0
	for _, v := range file.Documents {
		structured = structured || v.Kind() >= document.Object
		r.document(v)
	}
	for _, t := range file.Templates {
		r.unrendered(t)
	}
	if !structured && len(file.Templates) == 0 {
		return errOtherKind
	}
	return nil
}

// Load reads files, folders and, for "-", standard input. It continues after a file
// that it cannot read, and returns all such files.
func (inv *Inventory) Load(ctx context.Context, paths []string, stdin io.Reader) []Unreadable {
	l := loader{Inventory: inv, seen: map[string]bool{}}
	for _, path := range paths {
		if path == "-" {
			data, err := readAll(stdin)
			l.add("<stdin>", data, err, true)
			continue
		}
		l.visit(ctx, path, true)
	}
	l.noteSources()
	return l.unreadable
}

type loader struct {
	*Inventory
	// seen keeps a file that is reached twice from counting twice, and stops symlink loops.
	seen       map[string]bool
	unreadable []Unreadable
	// sources are the Bicep and Terraform files in folders that declare something a rule judges.
	sources []string
}

// extensions are those of the files in a folder that are worth opening.
var extensions = []string{".json", ".jsonc", ".yaml", ".yml", ".txt", ".log", ".out", ".template", ".tfstate", ""}

func (l *loader) visit(ctx context.Context, path string, named bool) {
	info, err := os.Stat(path)
	if err != nil {
		l.add(path, nil, err, named)
		return
	}
	identity := path
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		identity, _ = filepath.Abs(resolved)
	}
	switch {
	case ctx.Err() != nil || l.seen[identity]:
	case info.IsDir():
		l.seen[identity] = true
		entries, err := os.ReadDir(path)
		if err != nil {
			l.add(path, nil, err, true)
		}
		for _, entry := range entries {
			if !entry.IsDir() || !strings.HasPrefix(entry.Name(), ".") {
				l.visit(ctx, filepath.Join(path, entry.Name()), false)
			}
		}
	case !named && info.Mode().IsRegular() && (bicep.hasExtensionOf(path) || hcl.hasExtensionOf(path)):
		l.seen[identity] = true
		if data, err := readFile(path, info, false); err == nil && judgedResource.Match(data) {
			l.sources = append(l.sources, path)
		}
		l.PassedOver++
	case !named && (!info.Mode().IsRegular() || !slices.Contains(extensions, strings.ToLower(filepath.Ext(path)))):
		l.PassedOver++
	default:
		l.seen[identity] = true
		data, err := readFile(path, info, named)
		l.add(path, data, err, named)
	}
}

// relevantContent matches Kubernetes or Azure content. In a folder, a file that fails to parse is
// reported only if it has such content.
var relevantContent = regexp.MustCompile(`(?im)^\W*apiVersion"?\s*:|"Microsoft\.(Network|Compute|ContainerService)/|deploymentTemplate\.json|"(nodeLabels|nodeTaints|dataDisks|subnets|terraform_version|changeType)"`)

func (l *loader) add(name string, data []byte, err error, named bool) {
	before, emptyLists := l.recognised, l.emptyLists
	if err == nil {
		err = l.Add(name, data)
	}
	if named && l.recognised == before && l.emptyLists == emptyLists {
		if format, known := identify(name, data); known {
			err = errors.New(format.reason() + "; give it " + format.supply)
		}
	}
	syntaxErr, isSyntax := errors.AsType[*document.Error](err)
	if !named && err != nil {
		head, _ := textfile.Decode(data[:min(len(data), 1<<20)])
		relevant := isData(name) && (data == nil && !errors.Is(err, fs.ErrNotExist) || relevantContent.Match(head))
		if !relevant && (!document.IsJSON(head) || !relevantContent.Match(head)) {
			err = nil
		}
	}
	switch {
	case err != nil:
		u := Unreadable{Source: hazards.Source{File: name}, Reason: err.Error()}
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			u.Reason = pathErr.Err.Error()
		} else if isSyntax {
			u.Line = syntaxErr.Line
		}
		l.unreadable = append(l.unreadable, u)
	case l.recognised > before:
		l.Read++
	default:
		l.PassedOver++
		// An empty list from kubectl is valid input, so do not report it as unrecognised.
		if named && l.emptyLists == emptyLists {
			l.Unrecognised = append(l.Unrecognised, name)
		}
	}
}

func isData(name string) bool {
	return slices.Contains([]string{".json", ".jsonc", ".yaml", ".yml", ".tfstate"}, strings.ToLower(filepath.Ext(name)))
}

// readFile looks at the start of a file before it spends time and memory on the rest.
func readFile(path string, info fs.FileInfo, named bool) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if !info.Mode().IsRegular() {
		return readAll(f)
	}
	if info.Size() > 1<<20 {
		head := make([]byte, 64<<10)
		if _, err := f.ReadAt(head, 0); err != nil {
			return nil, err
		}
		head, _ = textfile.Decode(head)
		switch limit := sizeLimit(head); {
		case info.Size() > int64(limit):
			return nil, document.TooLarge(limit)
		case !named && !isData(path) && !document.IsJSON(head) && !relevantContent.Match(head) && !describeStart.Match(head):
			return nil, errOtherKind
		}
	}
	buffer := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	_, err = buffer.ReadFrom(f)
	return buffer.Bytes(), err
}

func sizeLimit(head []byte) int {
	if document.IsJSON(head) {
		return document.MaxJSONBytes
	}
	return document.MaxYAMLBytes
}

// readAll reads a stream up to the limit for what it starts with.
func readAll(r io.Reader) ([]byte, error) {
	start, err := io.ReadAll(io.LimitReader(r, 64<<10))
	if err != nil {
		return nil, err
	}
	head, _ := textfile.Decode(start)
	limit := sizeLimit(head)
	data, err := io.ReadAll(io.LimitReader(io.MultiReader(bytes.NewReader(start), r), int64(limit)+1))
	if len(data) > limit {
		return nil, document.TooLarge(limit)
	}
	return data, err
}
