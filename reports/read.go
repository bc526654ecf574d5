package reports

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/relapse/relapse/internal/results/junit"
	"github.com/relapse/relapse/internal/text/textfile"
)

// Read loads a run.json. It refuses a file that is cut short, of a newer
// format, or holds a verdict that it does not know, and ignores unknown fields.
func Read(path string) (Run, error) {
	file, err := os.Open(path)
	if err != nil {
		return Run{}, err
	}
	defer file.Close()
	run, err := decode(file)
	if err != nil {
		return Run{}, fmt.Errorf("%s: %w", path, err)
	}
	return run, nil
}

func decode(r io.Reader) (Run, error) {
	r, err := asUTF8(r)
	if err != nil {
		return Run{}, err
	}
	decoder := json.NewDecoder(r)
	var run Run
	if err := run.decodeFields(decoder); err != nil {
		var syntax *json.SyntaxError
		switch {
		case run.Format > Format: // a newer format may well have other types
			return Run{}, run.validate()
		case decoder.InputOffset() == 0 && errors.Is(err, io.EOF):
			return Run{}, errors.New("the file is empty")
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return Run{}, errors.New("the file is truncated: it ends in the middle of the record")
		case errors.As(err, &syntax):
			return Run{}, fmt.Errorf("not valid JSON after byte %d: %w", decoder.InputOffset(), err)
		}
		return Run{}, err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return Run{}, errors.New("more follows the record; keep each run in a file of its own")
	}
	return run, run.validate()
}

// asUTF8 streams a plain file, since a record can run to hundreds of megabytes.
func asUTF8(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(r)
	if start, _ := buffered.Peek(2); len(start) == 2 && start[0] == '{' && start[1] != 0 {
		return buffered, nil
	}
	data, err := io.ReadAll(buffered)
	if err == nil {
		data, err = textfile.Decode(data)
	}
	return bytes.NewReader(data), err
}

// decodeFields holds the JSON of one result at a time.
func (r *Run) decodeFields(decoder *json.Decoder) error {
	if err := expect(decoder, '{', "not a run record: it is not a JSON object"); err != nil {
		return err
	}
	fields := map[string]any{
		"format": &r.Format, "id": &r.ID, "startedAt": &r.StartedAt, "meta": &r.Meta, "version": &r.Version, "shard": &r.Shard,
		"interrupted": &r.Interrupted, "errors": &r.Errors, "merged": &r.Merged, "tests": &r.Tests,
	}
	seen := map[string]bool{}
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return err
		}
		name, _ := token.(string)
		if seen[name] {
			return fmt.Errorf("the record has %q twice", name)
		}
		seen[name] = true
		field, known := fields[name]
		switch {
		case name == "results":
			if err := r.decodeResults(decoder); err != nil {
				return err
			}
			continue
		case !known:
			field = new(json.RawMessage)
		}
		if err := decoder.Decode(field); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	_, err := decoder.Token()
	return err
}

func (r *Run) decodeResults(decoder *json.Decoder) error {
	if err := expect(decoder, '[', "results is not a list"); err != nil {
		return err
	}
	if r.Results == nil {
		r.Results = []Result{}
	}
	for decoder.More() {
		var result Result
		if err := decoder.Decode(&result); err != nil {
			return fmt.Errorf("results[%d]: %w", len(r.Results), err)
		}
		r.Results = append(r.Results, result)
	}
	_, err := decoder.Token()
	return err
}

func expect(decoder *json.Decoder, want json.Delim, otherwise string) error {
	token, err := decoder.Token()
	if err == nil && token != want {
		return errors.New(otherwise)
	}
	return err
}

func (r Run) validate() error {
	switch {
	case r.Format > Format:
		return fmt.Errorf("the record has format %d, and this relapse reads up to %d; upgrade it", r.Format, Format)
	case r.Format < 1:
		return errors.New(`not a run record: it has no "format"`)
	case r.Results == nil:
		return errors.New(`the record has no "results"`)
	}
	sources := r.sources()
	for _, source := range sources {
		switch shard := source.Shard; {
		case source.ID == "":
			return errors.New(`the record has no "id"`)
		case source.StartedAt.IsZero():
			return errors.New(`the record has no "startedAt"`)
		case len(source.Results)+len(source.Tests)+len(source.Merged) > 0:
			return fmt.Errorf(`run %s under "merged" holds results of its own; they belong in the record's "results"`, source.ID)
		case shard != nil && (shard.Index < 0 || shard.Index >= shard.Count):
			return fmt.Errorf("there is no shard %d of %d", shard.Index, shard.Count)
		}
	}
	for i, result := range r.Results {
		switch {
		case result.Scenario == "":
			return fmt.Errorf(`results[%d] has no "scenario"`, i)
		case result.Verdict.rank() < 0:
			return fmt.Errorf("results[%d] has the unknown verdict %q; it must be one of %q", i, result.Verdict, worstFirst)
		case result.From < 0 || result.From >= len(sources):
			return fmt.Errorf(`results[%d] is from a run that "merged" does not list`, i)
		}
	}
	outcomes := []junit.Outcome{junit.Passed, junit.Failed, junit.Errored, junit.Skipped, junit.Flaky}
	for i, test := range r.Tests {
		switch {
		case !slices.Contains(outcomes, junit.Outcome(test.Outcome)):
			return fmt.Errorf("tests[%d] has the unknown outcome %q", i, test.Outcome)
		case test.From < 0 || test.From >= len(sources):
			return fmt.Errorf(`tests[%d] is from a run that "merged" does not list`, i)
		}
	}
	return nil
}
