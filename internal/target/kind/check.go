package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/relapse/relapse/internal/target/kindcluster"
	"github.com/relapse/relapse/internal/target/readiness"
	"github.com/relapse/relapse/internal/target/world"
)

const (
	routeSubject   = "route back"
	inotifySubject = "inotify"
	inotifyDir     = "/proc/sys/fs/inotify/"
)

// Check implements readiness.Checker. It pulls nothing, so without the node image it cannot try the route.
func (t *target) Check(ctx context.Context, _ readiness.Demand) readiness.Report {
	report, nodes := readiness.Report{readiness.Fine("engine", "%s answers", t.engine)}, t.config.KindWorkers+1
	if !t.engine.HasImage(ctx, t.config.KindImage) {
		absent := fmt.Errorf("it is tried from the node image, which the engine does not have yet: %s pull %s", t.engine, t.config.KindImage)
		return append(report, readiness.Unknown(routeSubject, absent), ownInotify(nodes))
	}
	container := t.engine.Throwaway(ctx, t.config.KindImage)
	limits, err := container(ctx, `cat "$1"max_user_instances "$1"max_user_watches`, nil, inotifyDir)
	return append(report, checkRoute(ctx, container, ourAddresses()), checkInotify(limits, err, nodes))
}

// WithoutEngine is the report where Open has found no engine.
func WithoutEngine(config world.Config, err error) readiness.Report {
	return readiness.Report{
		{State: readiness.Stops, Subject: "engine", Seen: strings.ReplaceAll(err.Error(), "\n", "; "), Mend: "install Docker or Podman, start it, and check that this user may use it"},
		ownInotify(cmp.Or(config.KindWorkers, defaultWorkers) + 1),
	}
}

func checkRoute(ctx context.Context, container kindcluster.Shell, ours []string) readiness.Finding {
	found, err := findHost(ctx, container, ours)
	switch err = cmp.Or(err, found.unreachable); {
	case errors.Is(err, errNoRoute):
		return readiness.Finding{State: readiness.Stops, Subject: routeSubject, Seen: err.Error(), Mend: mendRoute}
	case err != nil:
		return readiness.Unknown(routeSubject, err)
	}
	return readiness.Fine(routeSubject, "containers reach this machine's %s at %s", found.bind, found.address)
}

// ownInotify reads this machine's limits, which are the nodes' where the engine shares its kernel.
func ownInotify(nodes int) readiness.Finding {
	if engine := os.Getenv("DOCKER_HOST"); engine != "" && !strings.HasPrefix(engine, "unix:") {
		return readiness.Unknown(inotifySubject, errors.New("DOCKER_HOST names an engine whose kernel may not be this machine's"))
	}
	instances, err := os.ReadFile(inotifyDir + "max_user_instances")
	watches, _ := os.ReadFile(inotifyDir + "max_user_watches")
	if errors.Is(err, os.ErrNotExist) {
		err = errors.New("the limits are those of the engine's virtual machine")
	}
	return checkInotify(string(instances)+string(watches), err, nodes)
}

// What one node is allowed of the limits, which all of them share. With these, the
// common default of 128 instances is enough for four nodes and not for five.
const (
	instancesPerNode = 32
	watchesPerNode   = 8192
)

// checkInotify takes the two limits as text, instances first.
func checkInotify(limits string, err error, nodes int) readiness.Finding {
	var instances, watches int
	if err == nil {
		_, err = fmt.Sscan(limits, &instances, &watches)
	}
	if err != nil {
		return readiness.Unknown(inotifySubject, err)
	}
	seen := fmt.Sprintf("%d instances and %d watches", instances, watches)
	if instances >= nodes*instancesPerNode && watches >= nodes*watchesPerNode {
		return readiness.Fine(inotifySubject, "%s", seen)
	}
	return readiness.Finding{
		State: readiness.Likely, Subject: inotifySubject, Seen: fmt.Sprintf(`%s are few for %d nodes, which may fail with "too many open files"`, seen, nodes),
		Mend: fmt.Sprintf("run `sudo sysctl fs.inotify.max_user_instances=%d fs.inotify.max_user_watches=%d` where the engine runs, or lower --kind-workers",
			max(instances, 512, nodes*instancesPerNode), max(watches, 524288, nodes*watchesPerNode)),
	}
}
