package outdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

// signatures match the start of each report, as every release has written it.
var signatures = []struct {
	name  string
	start *regexp.Regexp
}{
	{"run.json", regexp.MustCompile(`^\{\s*"format": *\d+,\s*"id":`)},
	{"junit.xml", regexp.MustCompile(`^<\?xml [^>]*>\s*<testsuites name="relapse[" ]`)},
	{"report.md", regexp.MustCompile(`^## relapse: (\d+ (result|JUnit case)|nothing ran)`)},
	{"report.html", regexp.MustCompile(`(?s)content="default-src 'none';.*<title>relapse: `)},
}

// CheckReports fails if writing the reports into dir would replace a file that
// relapse did not write.
func CheckReports(dir string) error {
	var errs []error
	for _, s := range signatures {
		errs = append(errs, CheckOwn(filepath.Join(dir, s.name), s.start))
	}
	return errors.Join(errs...)
}

// CheckOwn fails unless path is absent, empty, or a file whose start matches signature.
func CheckOwn(path string, signature *regexp.Regexp) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if info.Mode().IsRegular() {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		start, err := io.ReadAll(io.LimitReader(file, 16<<10))
		if err != nil || len(start) == 0 || signature.Match(start) {
			return err
		}
	}
	return fmt.Errorf("%s is there already, and relapse did not write it; move it, or choose another place", path)
}
