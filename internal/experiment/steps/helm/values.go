package helm

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/relapse/relapse/internal/cleanup/scratch"
	"github.com/relapse/relapse/internal/experiment/step"
	"github.com/relapse/relapse/internal/text/redact"
	"github.com/relapse/relapse/internal/text/textfile"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

// values is the values files of a release, in order.
type values []valuesFile

type valuesFile struct {
	// text goes to helm as it was written, since helm reads yes and on as booleans.
	text []byte
	docs []yamlfile.Node
}

func readValues(files step.Files, n yamlfile.Node) (all values, err error) {
	switch {
	case n.IsNull():
		return nil, nil
	case n.IsMapping():
		text, err := json.Marshal(n.JSON())
		return values{{text, []yamlfile.Node{n}}}, err
	case n.IsList():
		for _, item := range n.Items() {
			more, err := readValues(files, item)
			if err != nil {
				return nil, item.Locate(err)
			}
			all = append(all, more...)
		}
		return all, nil
	case n.Value == "":
		return nil, nil // a param that is not set
	}
	var file valuesFile
	data, err := files.Read(n.Value)
	if err == nil {
		file.docs, err = yamlfile.Parse(n.Value, data)
	}
	if err != nil {
		return nil, err
	}
	for _, doc := range file.docs {
		if !doc.IsMapping() {
			return nil, doc.Errorf("expected a mapping of values")
		}
	}
	file.text, err = textfile.Decode(data)
	return values{file}, err
}

// write saves the files in dir, and returns the flags that name them.
func (v values) write(arm *step.Arm, dir *scratch.Dir) (flags []string, err error) {
	for i, file := range v {
		for _, doc := range file.docs {
			addSecrets(arm, doc)
		}
		path := dir.Join(fmt.Sprintf("values-%d.yaml", i+1))
		if err := os.WriteFile(path, file.text, 0o600); err != nil {
			return nil, err
		}
		flags = append(flags, "--values", path)
	}
	return flags, nil
}

// addSecrets keeps a value such as auth.password out of the logs, where a chart's notes may print it.
func addSecrets(arm *step.Arm, n yamlfile.Node) {
	for _, item := range n.Items() {
		addSecrets(arm, item)
	}
	for key, value := range n.Pairs() {
		if text, ok := value.JSON().(string); ok && redact.FieldSaysSecret(key.Value) {
			arm.AddSecret(text)
		}
		addSecrets(arm, value)
	}
}
