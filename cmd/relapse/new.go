package main

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/relapse/relapse/internal/experiment/scenario"
)

//go:embed new.yaml
var starter string

func newCommand() *cobra.Command {
	var controller string
	cmd := &cobra.Command{
		Use:   "new NAME",
		Short: "Make NAME/scenario.yaml, a scenario that passes as it is",
		Example: `  relapse new my-incident
  relapse new --controller ../my-operator`,
		Args: func(cmd *cobra.Command, args []string) error {
			if controller != "" {
				return cobra.MaximumNArgs(1)(cmd, args)
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			dir := filepath.Clean(append(args, componentName(controller)+"-restart")[0])
			if err := scenario.CheckName(filepath.Base(dir)); err != nil {
				return err
			}
			files := map[string]string{scenario.FileName: strings.Replace(starter, "NAME", strconv.Quote(filepath.Base(dir)), 1)}
			if controller != "" {
				if files, err = controllerScenario(controller, dir, cmd.ErrOrStderr()); err != nil {
					return err
				}
			}
			if err := writeScenario(dir, files); err != nil {
				return err
			}
			path := filepath.Join(dir, scenario.FileName)
			fmt.Fprintf(cmd.OutOrStdout(), "made %s; try it with: relapse run %s\n", path, shellescape.Quote(path))
			return nil
		},
	}
	cmd.Flags().StringVar(&controller, "controller", "", "write a scenario that builds and runs the kubebuilder project in `DIR`; NAME is then optional")
	return cmd
}

// writeScenario writes nothing if one of the files exists.
func writeScenario(dir string, files map[string]string) error {
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(files))) {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return fmt.Errorf("%s exists; choose another name", filepath.Join(dir, name))
		}
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, text := range files {
		if err := create(filepath.Join(dir, name), text); err != nil {
			return err
		}
	}
	// The first line of the scenario points editors at this file.
	schema, err := schemas.ReadFile("schemas/scenario.json")
	if err == nil {
		err = create(filepath.Join(dir, "scenario.schema.json"), string(schema))
	}
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}

// create never overwrites.
func create(path, text string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}
