// Package textfile turns text files, as people save them, into plain UTF-8.
package textfile

import (
	"bytes"
	"fmt"

	"golang.org/x/text/encoding/unicode"
)

// Decode drops a byte order mark, and converts UTF-16 with or without one.
// Plain UTF-8 comes back uncopied. Line ends are left to the parser.
func Decode(data []byte) ([]byte, error) {
	if len(data) >= 2 {
		little := data[0] == 0xFF && data[1] == 0xFE || data[0] != 0 && data[1] == 0
		big := data[0] == 0xFE && data[1] == 0xFF || data[0] == 0 && data[1] != 0
		if little || big {
			order := unicode.BigEndian
			if little {
				order = unicode.LittleEndian
			}
			var err error
			if data, err = unicode.UTF16(order, unicode.UseBOM).NewDecoder().Bytes(data); err != nil {
				return nil, fmt.Errorf("not valid UTF-16: %w", err)
			}
		}
	}
	return bytes.TrimPrefix(data, []byte("\xEF\xBB\xBF")), nil
}
