package component

import (
	"fmt"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/component/egress"
)

func (s *Spec) isolated() bool { return s.Isolated || s.Azure != nil }

// validateEnv refuses a variable that would lead an isolated program elsewhere.
func (s *Spec) validateEnv() error {
	var reserved []string
	if s.isolated() {
		reserved = []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY"}
	}
	if s.Azure != nil {
		reserved = append(reserved, azureVariables()...)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Env)) {
		if slices.Contains(reserved, strings.ToUpper(name)) {
			return fmt.Errorf("%s cannot be set: relapse decides which hosts an isolated component reaches", name)
		}
	}
	return nil
}

// isolatedEnv returns what an isolated program has in place of this process's
// environment and the arm's. The proxy outlives restarts and upgrades.
func (c *Instance) isolatedEnv() (env []string, err error) {
	server, err := url.Parse(c.site.Kube.Config.Host)
	if err != nil {
		return nil, err
	}
	if c.proxy == nil {
		if c.proxy, err = egress.Start(); err != nil {
			return nil, err
		}
		c.down.Do(func() { _ = c.proxy.Close() })
	}
	// The user's home holds az's and kubectl's credentials.
	return append(c.proxy.Env(server.Hostname()), "PATH="+os.Getenv("PATH"), "HOME="+c.Program.Dir, "RELAPSE_NAMESPACE="+c.site.Namespace), nil
}

// CheckEgress fails if an isolated program has asked for a host outside. What it
// did without that host says nothing of how it works.
func (c *Instance) CheckEgress() error {
	if c.proxy == nil {
		return nil
	}
	if hosts := c.proxy.Refused(); len(hosts) > 0 {
		return c.spec.wrap(fmt.Errorf("it is isolated, and was refused when it tried to reach %s", strings.Join(hosts, ", ")))
	}
	c.site.Note(c.spec.Name + " is isolated, and its proxy saw no request")
	return nil
}
