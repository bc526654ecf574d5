package audit_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rogpeppe/go-internal/txtar"
	"golang.org/x/text/encoding/unicode"

	"github.com/relapse/relapse/internal/diagnose/audit"
	"github.com/relapse/relapse/internal/diagnose/inventory"
)

func archives(t testing.TB) map[string]*txtar.Archive {
	paths, _ := filepath.Glob("testdata/*.txtar")
	found := map[string]*txtar.Archive{}
	for _, path := range paths {
		archive, err := txtar.ParseFile(path)
		if err != nil {
			t.Fatal(err)
		}
		found[filepath.Base(path)] = archive
	}
	if len(found) == 0 {
		t.Fatal("no cases in testdata")
	}
	return found
}

// outline gives a line to each finding and each unchecked entry.
func outline(r audit.Report) []string {
	lines := []string{fmt.Sprint("exit ", r.ExitCode(false))}
	for _, f := range r.Findings {
		lines = append(lines, fmt.Sprintf("%s %s: %s", f.Severity, f.Rule, f.Object))
	}
	for _, u := range r.NotChecked {
		lines = append(lines, fmt.Sprintf("unchecked %s: %s", u.Rule, u.Object))
	}
	return lines
}

// TestCases runs the cases at the head of each archive in testdata. A case is
// "$ FILE..." and the outline that those files must give, however they are saved.
func TestCases(t *testing.T) {
	crlf := func(data []byte) []byte { return bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n")) }
	savings := map[string]func([]byte) []byte{
		"as written": func(data []byte) []byte { return data },
		"BOM, CRLF":  func(data []byte) []byte { return append([]byte("\uFEFF"), crlf(data)...) },
		"PowerShell": func(data []byte) []byte {
			data, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(crlf(data))
			return data
		},
		"below a warning": func(data []byte) []byte {
			return append([]byte("WARNING: this command is in preview: beware\n"), data...)
		},
	}
	for name, archive := range archives(t) {
		for _, c := range strings.Split("\n"+string(archive.Comment), "\n$ ")[1:] {
			lines := slices.DeleteFunc(strings.Split(c, "\n"), func(line string) bool { return line == "" || line[0] == '#' })
			for saving, save := range savings {
				var inv inventory.Inventory
				for _, file := range strings.Fields(lines[0]) {
					i := slices.IndexFunc(archive.Files, func(f txtar.File) bool { return f.Name == file })
					if i < 0 {
						t.Fatalf("%s has no file %s", name, file)
					}
					if err := inv.Add(file, save(archive.Files[i].Data)); err != nil {
						t.Fatalf("%s: %s, %s: %v", name, file, saving, err)
					}
				}
				if diff := cmp.Diff(lines[1:], outline(audit.Run(&inv, nil))); diff != "" {
					t.Errorf("%s: %s, %s (-want +got):\n%s", name, lines[0], saving, diff)
					break
				}
			}
		}
	}
}

// FuzzCheck takes two files, since most rules join two, through every reader, rule and output.
func FuzzCheck(f *testing.F) {
	for _, archive := range archives(f) {
		for _, file := range archive.Files {
			f.Add(archive.Files[0].Data, file.Data)
		}
	}
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var inv inventory.Inventory
		_, _ = inv.Add("first", first), inv.Add("second", second)
		report := audit.Run(&inv, nil)
		for _, f := range report.Findings {
			if f.Message == "" || f.Fix == "" || f.Scenario == "" || f.File == "" {
				t.Errorf("a finding lacks a part: %+v", f)
			}
		}
		if err := errors.Join(report.WriteText(io.Discard), report.WriteJSON(io.Discard), report.WriteJUnit(io.Discard, true)); err != nil {
			t.Error(err)
		}
	})
}

func TestTheManagedSystemPoolOfAKSAutomaticIsNotAskedFor(t *testing.T) {
	for pool, asked := range map[string]bool{"hostedpool": false, "work": true} {
		var inv inventory.Inventory
		var text strings.Builder
		if err := errors.Join(
			inv.Add("node", []byte(`{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "aks-`+pool+`-16652789-vms1"}}`)),
			audit.Run(&inv, nil).WriteText(&text),
		); err != nil {
			t.Fatal(err)
		}
		if strings.Contains(text.String(), "az aks nodepool list") != asked || !strings.Contains(text.String(), pool) {
			t.Errorf("%s:\n%s", pool, &text)
		}
	}
}

func TestNamedInputThatHoldsNothingIsNotChecked(t *testing.T) {
	for stdin, want := range map[string]int{"": 1, "ERROR: not found\nCode: NotFound\n": 1, `{"apiVersion": "v1", "kind": "List", "items": []}`: 0} {
		good := filepath.Join(t.TempDir(), "cluster.json")
		if err := os.WriteFile(good, []byte(`{"name": "c", "kubernetesVersion": "1.30.1", "agentPoolProfiles": []}`), 0o600); err != nil {
			t.Fatal(err)
		}
		var inv inventory.Inventory
		if report := audit.Run(&inv, inv.Load(t.Context(), []string{good, "-"}, strings.NewReader(stdin))); report.ExitCode(true) != want {
			t.Errorf("%q: %q", stdin, outline(report))
		}
	}
}

func TestStrictFailsWhatWouldBeSkipped(t *testing.T) {
	judged := map[audit.Rule]int{audit.StartupTaint: 1}
	for name, report := range map[string]audit.Report{
		"a warning":   {Judged: judged, Findings: []audit.Finding{{Rule: audit.StartupTaint, Severity: audit.Warning}}},
		"not checked": {Judged: judged, NotChecked: []audit.Unchecked{{Rule: audit.StartupTaint}}},
	} {
		for code, strict := range []bool{false, true} {
			var junit strings.Builder
			err := report.WriteJUnit(&junit, strict)
			if err != nil || report.ExitCode(strict) != code || strings.Contains(junit.String(), "<failure") != strict {
				t.Errorf("%s, strict %t: exit %d, %v:\n%s", name, strict, report.ExitCode(strict), err, &junit)
			}
		}
	}
}
