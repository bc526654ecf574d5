package programs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"time"
)

const (
	releaseDownloads = "https://dl.k8s.io/release"
	// stallAfter ends a download that has gone silent. A slow one may take as long as it likes.
	stallAfter = time.Minute
)

// mirror returns where releases are downloaded from, or nil if that is turned off.
func mirror() (*url.URL, error) {
	fallback := releaseDownloads
	if inOwnTests() {
		fallback = "off"
	}
	setting := cmp.Or(strings.TrimSpace(os.Getenv("RELAPSE_KUBE_MIRROR")), fallback)
	if strings.EqualFold(setting, "off") {
		return nil, nil
	}
	base, err := url.Parse(setting)
	if err != nil || base.Host == "" || base.Scheme != "https" && base.Scheme != "http" {
		// The value may hold a password, so it is not quoted.
		return nil, fmt.Errorf("RELAPSE_KUBE_MIRROR must be off, or a URL such as %s", releaseDownloads)
	}
	return base, nil
}

// inOwnTests is true in the test binaries of this module, which talk to no
// server that they have not started. It is false in a user's tests.
func inOwnTests() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && strings.HasPrefix(info.Path, "github.com/relapse/relapse/") && strings.HasSuffix(info.Path, ".test")
}

// fromMirror downloads a release's programs, and checks each against the
// SHA-256 that is published beside it.
func (s Store) fromMirror(ctx context.Context, base *url.URL, tag, out string) error {
	if base == nil {
		return notOffered{errors.New("RELAPSE_KUBE_MIRROR is off")}
	}
	for i, name := range controlPlane() {
		folder := base.JoinPath(tag, "bin", runtime.GOOS, runtime.GOARCH)
		want, err := publishedChecksum(ctx, folder.JoinPath(name+".sha256"))
		if absent, ok := errors.AsType[notOffered](err); ok && i > 0 {
			err = absent.error // a mirror with half a release is broken
		}
		if err != nil {
			return err
		}
		s.say("downloading %s", folder.JoinPath(name).Redacted())
		if err := downloadProgram(ctx, folder.JoinPath(name), want, filepath.Join(out, name)); err != nil {
			return err
		}
	}
	return nil
}

func publishedChecksum(ctx context.Context, from *url.URL) (string, error) {
	var text []byte
	status, err := get(ctx, from, func(body io.Reader) (err error) {
		text, err = io.ReadAll(io.LimitReader(body, 1<<10))
		return err
	})
	switch {
	case err != nil && (status == 0 || status == http.StatusNotFound || status == http.StatusForbidden):
		return "", notOffered{err} // object stores answer 403 for what they do not hold
	case err != nil:
		return "", err
	}
	// sha256sum writes the file's name after the digest.
	if words := strings.Fields(string(text)); len(words) > 0 {
		if digest, err := hex.DecodeString(words[0]); err == nil && len(digest) == sha256.Size {
			return hex.EncodeToString(digest), nil
		}
	}
	return "", fmt.Errorf("%s holds no SHA-256 checksum", from.Redacted())
}

func downloadProgram(ctx context.Context, from *url.URL, checksum, to string) error {
	part, err := os.Create(to + ".part")
	if err != nil {
		return err
	}
	defer os.Remove(part.Name())
	digest := sha256.New()
	_, err = get(ctx, from, func(body io.Reader) error {
		_, err := io.Copy(io.MultiWriter(part, digest), body)
		return err
	})
	if err = errors.Join(err, part.Close()); err != nil {
		return err
	}
	if got := hex.EncodeToString(digest.Sum(nil)); got != checksum {
		return fmt.Errorf("%s fails its checksum: its SHA-256 is %s, and %s is published", from.Redacted(), got, checksum)
	}
	// copyProgram holds up every fork while it writes, which a download must not.
	return copyProgram(part.Name(), to)
}

// get hands the body of a 200 to read. status is 0 if no answer came.
func get(ctx context.Context, from *url.URL, read func(io.Reader) error) (status int, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(stallAfter, func() { cancel(fmt.Errorf("nothing has arrived for %s", stallAfter)) })
	defer stall.Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, from.String(), nil)
	if err != nil {
		return 0, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if err = errors.New(response.Status); response.StatusCode == http.StatusOK {
		err = read(io.TeeReader(response.Body, keepAlive{stall}))
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", from.Redacted(), err)
	}
	return response.StatusCode, err
}

// keepAlive puts a timer back with each write.
type keepAlive struct{ timer *time.Timer }

func (k keepAlive) Write(data []byte) (int, error) {
	k.timer.Reset(stallAfter)
	return len(data), nil
}
