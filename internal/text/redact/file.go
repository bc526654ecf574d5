package redact

import (
	"io"
	"os"

	"github.com/relapse/relapse/internal/text/atomicfile"
)

// File masks again a file that was written through Writer, for the secrets that
// have become known since. One that holds none is left as it is.
func (s *Set) File(path string) error {
	if holds, err := s.isIn(path); !holds {
		return err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text := string(data)
	return atomicfile.Stream(path, 0o644, func(w io.Writer) error {
		_, err := io.WriteString(w, maskSpans(text, s.findKnown(text, nil)))
		return err
	})
}

// isIn searches a file for known secrets in pieces, since a history can be far
// larger than all else that a run holds in memory.
func (s *Set) isIn(path string) (bool, error) {
	// A secret longer than the overlap has lines, each of which is known too.
	const piece, overlap = 512 << 10, 64 << 10
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	for at := int64(0); ; at += piece {
		data, err := io.ReadAll(io.NewSectionReader(file, at, piece+overlap))
		if found := len(s.findKnown(string(data), nil)) > 0; found || err != nil || len(data) <= piece {
			return found, err
		}
	}
}
