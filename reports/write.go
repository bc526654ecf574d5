package reports

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/relapse/relapse/internal/results/outdir"
	"github.com/relapse/relapse/internal/text/atomicfile"
)

// Write merges runs, and puts run.json, junit.xml, report.md and report.html
// in dir, which it makes if need be. Each file is replaced atomically, and one
// that cannot be written does not hold back the others. If one of those names is
// taken by a file that relapse did not write, nothing is written.
//
// A record from Merge is taken to be all there is, so a shard that it lacks is
// an error in junit.xml. A shard that writes its own record has no such error.
func Write(dir string, runs ...Run) error {
	run := Merge(runs...)
	var missingShards []string
	if slices.ContainsFunc(runs, func(r Run) bool { return len(r.Merged) > 0 }) {
		missingShards = run.missingShards()
	}
	if len(run.Merged) == 1 {
		run.Merged = nil // the header says the same
	}
	return run.writeFiles(dir, missingShards)
}

func (r Run) writeFiles(dir string, missingShards []string) error {
	if err := errors.Join(os.MkdirAll(dir, 0o755), outdir.CheckReports(dir)); err != nil {
		return err
	}
	write := func(name string, render func(io.Writer) error) error {
		return atomicfile.Stream(filepath.Join(dir, name), 0o644, render)
	}
	return errors.Join(
		write("run.json", r.writeJSON),
		write("junit.xml", func(w io.Writer) error { return r.writeJUnit(w, missingShards) }),
		write("report.md", r.writeMarkdown),
		write("report.html", r.writePage),
	)
}

// writeJSON encodes one result at a time, to keep a large record out of memory.
func (r Run) writeJSON(w io.Writer) error {
	results := r.Results
	r.Results = []Result{}
	header, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	// Results is the last field, so the header ends with its empty list.
	if _, err := w.Write(bytes.TrimSuffix(header, []byte("]\n}"))); err != nil {
		return err
	}
	separator := ""
	for _, result := range results {
		data, err := json.MarshalIndent(result.withoutNulls(), "    ", "  ")
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(w, "%s\n    %s", separator, data); err != nil {
			return err
		}
		separator = ","
	}
	_, err = io.WriteString(w, "\n  ]\n}\n")
	return err
}

// withoutNulls spares scripts a null where they expect a list or a map.
func (r Result) withoutNulls() Result {
	if r.Params == nil {
		r.Params = map[string]string{}
	}
	r.Components = append([]Component{}, r.Components...)
	r.Arms = append([]Arm{}, r.Arms...)
	for i := range r.Arms {
		r.Arms[i].Checks = append([]Check{}, r.Arms[i].Checks...)
	}
	return r
}
