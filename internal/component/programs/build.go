package programs

import (
	"bytes"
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

// require makes work a module that depends on a release, and returns where the
// release's source is. `go install` refuses a module that replaces others with
// folders of its repository, so ours replaces those with their tag, siblings.
func (b build) require(ctx context.Context, module, version, siblings string) (source string, err error) {
	goMod := filepath.Join(b.work, "go.mod")
	if err := os.WriteFile(goMod, []byte("module build\n"), 0o644); err != nil {
		return "", err
	}
	if err := b.findGo(); err != nil {
		return "", err
	}
	b.store.say("downloading the source of %s", b.what)
	var download struct{ Dir, GoMod, Error string }
	if err := b.query(ctx, &download, "mod", "download", "-json", module+"@"+version); err != nil {
		if download.Error != "" {
			err = errors.New(download.Error)
		}
		return "", fmt.Errorf("download %s: %w", b.what, err)
	}
	var theirs struct {
		Go      string
		Replace []struct {
			Old, New struct{ Path, Version string }
		}
	}
	if err := b.query(ctx, &theirs, "mod", "edit", "-json", download.GoMod); err != nil {
		return "", err
	}
	ours := fmt.Sprintf("module build\ngo %s\nrequire %s %s\n", theirs.Go, module, version)
	for _, r := range theirs.Replace {
		if r.New.Version == "" {
			r.New.Path, r.New.Version = r.Old.Path, siblings
		}
		ours += fmt.Sprintf("replace %s => %s %s\n", r.Old.Path, r.New.Path, r.New.Version)
	}
	return download.Dir, os.WriteFile(goMod, []byte(ours), 0o644)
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
	env := []string{"CGO_ENABLED=0", "GOOS=" + runtime.GOOS, "GOARCH=" + runtime.GOARCH, "GOTMPDIR=" + b.work}
	if dir == b.work {
		env = append(env, "GOWORK=off")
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
