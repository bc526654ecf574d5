package attacher

import (
	"context"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/compute/armcompute/v9"

	"github.com/relapse/relapse/internal/azure"
)

// cacheLifetime is the TTL of the cloud provider's instance cache.
const cacheLifetime = 10 * time.Minute

// provider attaches and detaches as the cloud provider did: it edits a cached
// list of the instance's disks and writes the whole list back, with no ETag.
type provider struct {
	azure *azure.Client
	logf  func(format string, args ...any)
	log   io.Writer
	// evictsEarly is the regression, kubernetes/kubernetes#83102: the cache is cleared
	// before an update instead of after it.
	evictsEarly bool
	// machines holds a *machine by its id in lower case.
	machines sync.Map
}

type machine struct {
	azure.Instance
	// updating lets one operation at a time write to the instance.
	updating sync.Mutex

	mu      sync.Mutex
	disks   diskList
	expires time.Time
}

type diskList = []*armcompute.DataDisk

func newProvider(az *azure.Client, o Options) (*provider, error) {
	affected, err := evictsEarly(o.Version)
	if err != nil {
		return nil, err
	}
	return &provider{azure: az, logf: o.Logf, log: o.Log, evictsEarly: affected}, nil
}

// set attaches or detaches a disk. It calls queued if it has to wait for
// another operation on the instance.
func (p *provider) set(ctx context.Context, instance azure.Instance, disk string, attached bool, queued func()) error {
	found, _ := p.machines.LoadOrStore(strings.ToLower(instance.Path()), &machine{Instance: instance})
	m := found.(*machine)

	// Every operation reads its instance before it takes the lock. If another update is
	// running, that read caches the old list.
	disks, err := p.read(ctx, m)
	if err != nil || slices.ContainsFunc(disks, is(disk)) == attached {
		return err
	}
	if !attached && p.log != nil {
		_, _ = fmt.Fprintf(p.log, "(model) detach %s from node %s_%s\n", disk, m.ScaleSet, m.ID)
	}
	if !m.updating.TryLock() {
		queued()
		m.updating.Lock()
	}
	defer m.updating.Unlock()

	if disks, err = p.read(ctx, m); err != nil {
		return err
	}
	disks = slices.DeleteFunc(disks, is(disk))
	verb := "detach"
	if attached {
		disks, verb = append(disks, azure.DataDisk(disk, disks)), "attach"
	}
	if p.evictsEarly {
		m.evict()
	} else {
		defer m.evict()
	}
	if err := p.write(ctx, m, disks); err != nil {
		return err
	}
	var names []string
	for _, d := range disks {
		names = append(names, path.Base(azure.DiskID(d)))
	}
	p.logf("to %s %s, the attacher wrote the disk list of %s_%s: %v", verb, path.Base(disk), m.ScaleSet, m.ID, names)
	return nil
}

func is(disk string) func(*armcompute.DataDisk) bool {
	return func(d *armcompute.DataDisk) bool { return strings.EqualFold(azure.DiskID(d), disk) }
}

// read returns a copy of the cached list, filling the cache if it is empty.
func (p *provider) read(ctx context.Context, m *machine) (diskList, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Now().After(m.expires) {
		vm, err := p.azure.ReadInstance(ctx, m.Instance)
		if err != nil {
			return nil, err
		}
		m.disks, m.expires = azure.DataDisks(vm), time.Now().Add(cacheLifetime)
	}
	return slices.Clone(m.disks), nil
}

func (p *provider) write(ctx context.Context, m *machine, disks diskList) error {
	wait, err := p.azure.BeginSetDisks(ctx, m.Instance, disks, "")
	if err != nil {
		return err
	}
	return wait(ctx)
}

func (m *machine) evict() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.expires = time.Time{}
}
