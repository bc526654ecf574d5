package main

import (
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/relapse/relapse/internal/experiment/scenario"
)

//go:embed new.yaml
var starter string

func newCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "new NAME",
		Short: "Make NAME/scenario.yaml, a scenario that passes as it is",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			dir := filepath.Clean(args[0])
			if err := scenario.CheckName(filepath.Base(dir)); err != nil {
				return err
			}
			if err := os.MkdirAll(dir, 0o755); err != nil {
				return err
			}
			path := filepath.Join(dir, scenario.FileName)
			if err := create(path, strings.Replace(starter, "NAME", strconv.Quote(filepath.Base(dir)), 1)); errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s exists; choose another name", path)
			} else if err != nil {
				return err
			}
			// The first line of the scenario points editors at this file.
			schema, err := schemas.ReadFile("schemas/scenario.json")
			if err == nil {
				err = create(filepath.Join(dir, "scenario.schema.json"), string(schema))
			}
			if err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "made %s; try it with: relapse run %s\n", path, shellescape.Quote(path))
			return nil
		},
	}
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
