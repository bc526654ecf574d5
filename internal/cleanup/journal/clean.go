package journal

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/azure"
)

// Cleaner finishes the clean-up of runs that died.
type Cleaner struct {
	// Kubeconfig, if set, is read in place of the files that a run read.
	Kubeconfig string
	// Azure holds the token for one endpoint, which no journal keeps.
	Azure azure.Settings
	// Report hears of each thing that is put back or left, one line a call. It
	// may be called from several goroutines.
	Report func(text string)
}

// Clean undoes what the dead runs have left: those named, or all. It leaves
// live runs alone, and returns how many it dealt with.
func (c Cleaner) Clean(ctx context.Context, runs ...string) (int, error) {
	return c.each(ctx, runs, func(j *Journal) error {
		err := j.Close(ctx)
		if err != nil && len(j.scopes) > 0 {
			err = fmt.Errorf("run %s: %w\nIf that cluster or subscription is gone for good: relapse clean --forget %[1]s", j.run, err)
		}
		return err
	})
}

// Preview reports what Clean would see to, and changes nothing.
func (c Cleaner) Preview(ctx context.Context) (int, error) {
	return c.each(ctx, nil, func(j *Journal) error {
		c.list(j, "run "+j.run+" left ")
		return errors.Join(j.file.damage, j.file.close())
	})
}

func (c Cleaner) list(j *Journal, prefix string) {
	for _, s := range j.scopes {
		for _, e := range s.pending() {
			line := prefix + e.String()
			if change := e.change(); change != nil {
				line += ", " + string(change.Action)
			}
			c.Report(j.secrets.String(line))
		}
	}
}

// Forget drops the journals of dead runs, and undoes nothing.
func (c Cleaner) Forget(ctx context.Context, runs ...string) (int, error) {
	return c.each(ctx, runs, func(j *Journal) error {
		c.list(j, "forgot ")
		return j.file.remove()
	})
}

func (c Cleaner) each(ctx context.Context, runs []string, deal func(*Journal) error) (count int, _ error) {
	paths, err := files(runs)
	if err != nil {
		return 0, err
	}
	var errs []error
	for _, path := range paths {
		j, err := c.load(ctx, path)
		switch {
		case errors.Is(err, errLive):
			c.Report(fmt.Sprintf("left %s alone: another relapse is using it", filepath.Base(path)))
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			errs = append(errs, err)
		default:
			if count++; j.file.torn {
				c.Report(fmt.Sprintf("ignored the unfinished last line of %s", filepath.Base(path)))
			}
			errs = append(errs, deal(j))
		}
	}
	return count, errors.Join(errs...)
}

// files lists the journals of the runs named, or of all, latest first.
func files(runs []string) ([]string, error) {
	dir, err := Dir()
	if err != nil {
		return nil, err
	}
	listed, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var found []fs.FileInfo
	for _, item := range listed {
		name, isJournal := strings.CutSuffix(item.Name(), extension)
		run := name[:max(0, strings.LastIndex(name, "-"))]
		wanted := len(runs) == 0 || slices.ContainsFunc(runs, func(r string) bool { return unsafeInName.ReplaceAllString(r, "_") == run })
		if info, err := item.Info(); err == nil && isJournal && wanted {
			found = append(found, info)
		}
	}
	slices.SortFunc(found, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var paths []string
	for _, info := range found {
		paths = append(paths, filepath.Join(dir, info.Name()))
	}
	return paths, nil
}

// Alive reports whether a process on this machine holds a journal of the run.
func Alive(run string) bool { return anyOpens(run, errLive) }

// Dead reports whether the run has a journal on this machine that nobody holds.
func Dead(run string) bool { return anyOpens(run, nil) }

func anyOpens(run string, with error) bool {
	paths, _ := files([]string{run})
	return slices.ContainsFunc(paths, func(path string) bool {
		f, err := openFile(path)
		if err == nil {
			_ = f.close() // nothing was written
		}
		return errors.Is(err, with)
	})
}

func (c Cleaner) load(ctx context.Context, path string) (*Journal, error) {
	f, err := openFile(path)
	if err != nil {
		return nil, err
	}
	records, err := f.read()
	if err != nil {
		return nil, errors.Join(err, f.close())
	}
	j := New(ctx, "")
	j.file = f
	j.secrets.Add(c.Azure.Token)
	scopes, entries := map[int]*Scope{}, map[int]*entry{}
	for _, r := range records {
		if r.Run != "" {
			j.run = r.Run
		}
		for _, id := range r.Done {
			if e := entries[id]; e != nil {
				s := scopes[e.Scope]
				s.entries = slices.DeleteFunc(s.entries, func(other *entry) bool { return other == e })
			}
		}
		e := r.Entry
		if e == nil {
			continue
		}
		if r.Place != nil {
			s := j.Scope(Site{Note: c.Report})
			s.id, s.place, s.marking = e.Scope, *r.Place, r.Place.Marking
			s.reach, s.undone = &reach{Cleaner: c}, c.Report
			scopes[e.Scope] = s
		}
		// A scope is unknown only if its line is damaged, which is reported.
		if earlier := entries[e.ID]; earlier != nil {
			*earlier = *e
		} else if s := scopes[e.Scope]; s != nil {
			entries[e.ID], s.entries = e, append(s.entries, e)
		}
	}
	return j, nil
}
