package journal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/relapse/relapse/internal/cleanup/scratch"
	"github.com/relapse/relapse/internal/component/child"
)

// commandTimeout leaves time for a terraform destroy that deletes a cluster.
const commandTimeout = 30 * time.Minute

// command is the undo that a `run` step names.
type command struct {
	Args []string `json:"args"`
	Dir  string   `json:"dir"`
	Env  []string `json:"env,omitempty"`

	// credentials is the part of the environment that stays off the disk.
	credentials []string
}

// Command journals a command that the undo runs in dir, with env added to its own.
func (s *Scope) Command(args []string, dir string, env []string) error {
	if len(args) == 0 {
		return errors.New("the undo command is empty")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	c := &command{Args: slices.Clone(args), Dir: dir}
	if s.site.Namespace != "" {
		c.Env = []string{"RELAPSE_NAMESPACE=" + s.site.Namespace}
	}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		if strings.Contains(name, "TOKEN") || strings.Contains(name, "SECRET") || strings.Contains(name, "PASSWORD") {
			s.j.secrets.Add(value)
			c.credentials = append(c.credentials, variable)
		} else {
			c.Env = append(c.Env, variable)
		}
	}
	return s.announce(&entry{Command: c})
}

func (c *command) String() string { return fmt.Sprintf("the undo command %q", c.Args) }

func (s *Scope) run(ctx context.Context, c *command) error {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	spec := child.Spec{Command: c.Args, Dir: c.Dir, Env: slices.Concat(c.Env, c.credentials)}
	_, gone := os.Stat(c.Dir)
	if gone == nil && s.reach == nil {
		return child.Run(ctx, spec)
	}
	dir, err := scratch.New()
	if err != nil {
		return err
	}
	defer dir.Remove() //nolint:errcheck // the next run sweeps it
	// The folder of a built-in scenario is a temporary one.
	if gone != nil {
		spec.Dir = dir.Path
	}
	if s.reach != nil {
		env, err := s.reach.env(s, dir)
		if err != nil {
			return err
		}
		spec.Env = append(spec.Env, env...)
	}
	return child.Run(ctx, spec)
}
