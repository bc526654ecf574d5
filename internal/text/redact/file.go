package redact

import (
	"io"
	"os"

	"github.com/relapse/relapse/internal/text/atomicfile"
)

// File masks again a file that was written through Writer, for the secrets that
// have become known since. One that holds none is left as it is.
func (s *Set) File(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text := string(data)
	found := s.findKnown(text, nil)
	if len(found) == 0 {
		return nil
	}
	return atomicfile.Stream(path, 0o644, func(w io.Writer) error {
		_, err := io.WriteString(w, maskSpans(text, found))
		return err
	})
}
