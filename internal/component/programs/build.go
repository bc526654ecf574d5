package programs

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/relapse/relapse/internal/component/child"
)

// build makes programs with the user's Go toolchain.
type build struct {
	store Store
	what  string
	// work holds the build's own module and its temporary files.
	work string
}

// download is a version of a module in Go's module cache.
type download struct{ Dir, GoMod, Version, Error string }

// download makes work a module, and fetches another's source.
func (b build) download(ctx context.Context, module, version string) (got download, err error) {
	if err := os.WriteFile(filepath.Join(b.work, "go.mod"), []byte("module build\n"), 0o644); err != nil {
		return got, err
	}
	if err := b.findGo(); err != nil {
		return got, Unavailable{err}
	}
	if err := b.query(ctx, &got, "mod", "download", "-json", module+"@"+version); err != nil {
		if got.Error != "" {
			err = errors.New(got.Error)
		}
		if err = fmt.Errorf("download %s: %w", b.what, err); ctx.Err() == nil {
			err = Unavailable{err}
		}
		return got, err
	}
	return got, nil
}

// require makes work a module that depends on a release, and returns where the
// release's source is. The modules in folders of its repository have the tag siblings.
func (b build) require(ctx context.Context, module, version, siblings string) (source string, err error) {
	b.store.say("downloading the source of %s", b.what)
	got, err := b.download(ctx, module, version)
	if err != nil {
		return "", err
	}
	return got.Dir, b.dependOn(ctx, module, got, nil, func(string) string { return siblings })
}

// dependOn writes work's go.mod. `go install` refuses a module that has replace
// directives, so ours repeats them. One that names a folder gets the version
// that tagOf gives, or is dropped if that is empty. Those in swapped beat them all.
func (b build) dependOn(ctx context.Context, module string, got download, swapped map[string]string, tagOf func(sibling string) string) error {
	var theirs struct {
		Go      string
		Require []struct{ Path, Version string }
		Replace []struct {
			Old, New struct{ Path, Version string }
		}
	}
	if err := b.query(ctx, &theirs, "mod", "edit", "-json", got.GoMod); err != nil {
		return err
	}
	ours := fmt.Sprintf("module build\ngo %s\nrequire %s %s\n", cmp.Or(theirs.Go, "1.16"), module, got.Version)
	if swapped[module] != "" { // its go.mod is swapped with it
		for _, r := range theirs.Require {
			ours += fmt.Sprintf("require %s %s\n", r.Path, r.Version)
		}
	}
	for path, version := range swapped {
		ours += fmt.Sprintf("replace %s => %[1]s %s\n", path, version)
	}
	for _, r := range theirs.Replace {
		if swapped[r.Old.Path] != "" {
			continue
		}
		if r.New.Version == "" {
			r.New.Path, r.New.Version = r.Old.Path, tagOf(r.Old.Path)
		}
		if r.New.Version != "" {
			ours += fmt.Sprintf("replace %s %s => %s %s\n", r.Old.Path, r.Old.Version, r.New.Path, r.New.Version)
		}
	}
	return os.WriteFile(filepath.Join(b.work, "go.mod"), []byte(ours), 0o644)
}

// compile builds packages of the module in dir.
func (b build) compile(ctx context.Context, dir, out, ldflags string, packages ...string) error {
	if err := b.findGo(); err != nil {
		return err
	}
	b.store.say("building %s; the first time takes minutes", b.what)
	args := []string{"build", "-v", "-ldflags=-s -w" + ldflags, "-o", out}
	if dir == b.work {
		args = append(args, "-mod=mod")
	}
	progress := &progress{build: b, started: time.Now(), told: time.Now()}
	if err := b.run(ctx, dir, nil, progress, append(args, packages...)); err != nil {
		return fmt.Errorf("build %s: %w", b.what, err)
	}
	return nil
}

func (b build) findGo() error {
	if _, err := exec.LookPath("go"); err != nil {
		return fmt.Errorf("building %s needs Go, and there is no go on PATH; install it from https://go.dev/dl", b.what)
	}
	return nil
}

func (b build) query(ctx context.Context, into any, args ...string) error {
	var stdout bytes.Buffer
	err := b.run(ctx, b.work, &stdout, nil, args)
	if decodeErr := json.Unmarshal(stdout.Bytes(), into); err == nil {
		return decodeErr
	}
	return err
}

func (b build) run(ctx context.Context, dir string, stdout, log io.Writer, args []string) error {
	env := []string{"GOOS=" + runtime.GOOS, "GOARCH=" + runtime.GOARCH, "GOTMPDIR=" + b.work}
	// A checkout is built as its owner builds it, so that their build cache serves it.
	if dir == b.work {
		env = append(env, "CGO_ENABLED=0", "GOWORK=off")
	}
	return child.Run(ctx, child.Spec{Command: append([]string{"go"}, args...), Dir: dir, Env: env, Stdout: stdout, Log: log})
}

// progress counts the lines of `go build -v`, which names each module that it
// downloads and each package that it compiles.
type progress struct {
	build
	started, told     time.Time
	modules, packages int
}

func (p *progress) Write(output []byte) (int, error) {
	downloads := strings.Count(string(output), "go: downloading ")
	p.modules += downloads
	p.packages = max(0, p.packages+bytes.Count(output, []byte("\n"))-downloads)
	if time.Since(p.told) >= 15*time.Second {
		p.told = time.Now()
		p.store.say("building %s: %d modules downloaded, %d packages compiled, %s",
			p.what, p.modules, p.packages, time.Since(p.started).Round(time.Second))
	}
	return len(output), nil
}
