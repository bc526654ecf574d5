package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
)

const (
	// format is the newest that can be read. Format 2 adds the entry for a pool's
	// capacity, and only that line says so: an older relapse can clean all other journals.
	format    = 2
	extension = ".journal"
)

// errLive is the answer for a journal that another process holds.
var errLive = errors.New("its run is alive")

// record is one line of the file, after the CRC-32 of its JSON.
type record struct {
	// Format and Run open the file.
	Format int    `json:"format,omitempty"`
	Run    string `json:"run,omitempty"`
	// Entry replaces any earlier one with its ID. The first of a scope comes with Place.
	Entry *entry `json:"entry,omitempty"`
	Place *place `json:"place,omitempty"`
	Done  []int  `json:"done,omitempty"`
}

// Dir is the folder of the journals.
func Dir() (string, error) {
	if dir := os.Getenv("RELAPSE_STATE"); dir != "" {
		return filepath.Abs(dir)
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "relapse"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("no folder for the journal: %w; set RELAPSE_STATE", err)
	}
	return filepath.Join(home, ".local", "state", "relapse"), nil
}

// file is a journal on disk, locked for as long as this process holds it.
type file struct {
	f *os.File
	// size is where the last whole record ends.
	size int64
	// torn means that part of a record may lie beyond size.
	torn bool
	// damage lists the lines that could not be read.
	damage error
}

var unsafeInName = regexp.MustCompile(`[^\w.-]`)

func createFile(run string) (*file, error) {
	dir, err := Dir()
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("%w; set RELAPSE_STATE to a folder that can be written", err)
	}
	for {
		f, err := os.CreateTemp(dir, unsafeInName.ReplaceAllString(run, "_")+"-*"+extension)
		if err != nil {
			return nil, err
		}
		// A clean may take the empty file before it is locked.
		if err = lock(f); errors.Is(err, errLive) || errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		made := &file{f: f}
		if err = made.append(record{Format: 1, Run: run}, false); err == nil {
			err = errors.Join(syncDir(dir), syncDir(filepath.Dir(dir)))
		}
		if err != nil {
			return nil, errors.Join(err, made.remove())
		}
		return made, nil
	}
}

// lock closes f if it fails. The kernel lets go when the holder dies.
func lock(f *os.File) error {
	err := syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		err = errLive
	} else if err == nil {
		_, err = os.Stat(f.Name())
	}
	if err != nil {
		f.Close()
	}
	return err
}

// syncDir does what it can: not every folder can be opened, or synced.
func syncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer dir.Close()
	if err := dir.Sync(); errors.Is(err, syscall.EIO) || errors.Is(err, syscall.ENOSPC) {
		return err
	}
	return nil
}

func (f *file) append(r record, sync bool) error {
	body, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if f.torn {
		if err := f.f.Truncate(f.size); err != nil {
			return err
		}
	}
	line := fmt.Appendf(nil, "%08x %s\n", crc32.ChecksumIEEE(body), body)
	if _, err = f.f.WriteAt(line, f.size); err == nil && sync {
		err = f.f.Sync()
	}
	if f.torn = err != nil; !f.torn {
		f.size += int64(len(line))
	}
	return err
}

// openFile locks the journal of a dead run.
func openFile(path string) (*file, error) {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	return &file{f: f}, lock(f)
}

// read returns the records that are whole. A bad last line is a write that
// never finished, so its change was never made.
func (f *file) read() ([]record, error) {
	data, err := io.ReadAll(f.f)
	if err != nil {
		return nil, err
	}
	var records []record
	number := 0
	for line := range bytes.Lines(data) {
		number++
		var r record
		sum, body, _ := bytes.Cut(bytes.TrimSpace(line), []byte(" "))
		whole := bytes.HasSuffix(line, []byte("\n")) && string(sum) == fmt.Sprintf("%08x", crc32.ChecksumIEEE(body)) && decode(body, &r) == nil
		switch {
		case !whole && int(f.size)+len(line) == len(data):
			f.torn = true
			return records, nil
		case !whole:
			f.damage = errors.Join(f.damage, fmt.Errorf("%s:%d: the line is damaged, so a change may not have been undone; check, then delete the file", f.f.Name(), number))
		case r.Format > format:
			return nil, fmt.Errorf("%s has format %d; clean it with the newer relapse that wrote it", f.f.Name(), r.Format)
		default:
			records = append(records, r)
		}
		f.size += int64(len(line))
	}
	return records, nil
}

func (f *file) close() error {
	if err := f.f.Close(); !errors.Is(err, os.ErrClosed) {
		return err
	}
	return nil
}

func (f *file) remove() error {
	err := os.Remove(f.f.Name())
	if errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	return errors.Join(err, f.close())
}

// decode keeps numbers as they were written.
func decode(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode(into)
}
