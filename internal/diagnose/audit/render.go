package audit

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/results/junit"
	"github.com/relapse/relapse/internal/text/plaintext"
)

func (p Place) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// WriteJSON writes the report for scripts.
func (r Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(r)
}

// WriteText writes the report for people. It omits unreadable files, which the caller
// reports as errors.
func (r Report) WriteText(w io.Writer) error {
	return r.writeEntries(w, r.summary())
}

// WritePreflight is WriteText with a last line that says whether to go on.
func (r Report) WritePreflight(w io.Writer) error {
	var objects []string
	for _, f := range r.Findings {
		if f.Severity == Error {
			objects = append(objects, plaintext.Line(f.Object))
		}
	}
	return r.writeEntries(w, map[int]string{
		ExitClean:      "Go on: no subnet or association is at risk.",
		ExitFindings:   "Stop. At risk: " + strings.Join(objects, ", ") + ".",
		ExitUnreadable: "Stop: a file could not be read.",
		ExitNoVerdict:  "Stop: not everything could be checked.",
	}[r.PreflightExitCode()])
}

func (r Report) writeEntries(w io.Writer, summary string) error {
	out := bufio.NewWriter(w)
	for _, f := range r.Findings {
		fmt.Fprintf(out, "%s  %s  %s\n%s\n", strings.ToUpper(string(f.Severity)), f.Rule, plaintext.Line(f.Object), f.details())
	}
	for _, u := range r.NotChecked {
		if u.Rule != "" {
			fmt.Fprintf(out, "NOT CHECKED  %s  %s\n%s\n", u.Rule, plaintext.Line(u.Object), u.details())
		}
	}
	fmt.Fprintln(out, summary)
	return out.Flush()
}

func (f Finding) details() string {
	return rows("at", f.String(), "what", f.Message, "fix", f.Fix, "replay", "relapse run "+f.Scenario)
}

func (u Unchecked) details() string {
	return rows("at", u.String(), "why", u.Reason, "supply", u.Supply)
}

// rows formats alternating labels and values, one pair per line. It omits empty values.
func rows(cells ...string) string {
	var text strings.Builder
	for row := range slices.Chunk(cells, 2) {
		if row[1] != "" {
			fmt.Fprintf(&text, "  %-7s %s\n", row[0], plaintext.Line(row[1]))
		}
	}
	return text.String()
}

func (r Report) summary() string {
	text := "No verdict: the input holds nothing that a rule could judge"
	if r.hasVerdict() {
		var judged []string
		for _, rule := range slices.Sorted(maps.Keys(r.Judged)) {
			judged = append(judged, fmt.Sprintf("%s %d", rule, r.Judged[rule]))
		}
		text = fmt.Sprintf("%s, %s, %d not checked", plaintext.Count(r.count(Error), "error"), plaintext.Count(r.count(Warning), "warning"), len(r.NotChecked))
		if len(judged) > 0 {
			text += ". Judged: " + strings.Join(judged, ", ")
		}
	}
	if r.Files != (Files{}) {
		text += fmt.Sprintf(". Files: %d read, %d passed over", r.Files.Read, r.Files.PassedOver)
	}
	if r.Files.Unreadable > 0 {
		text += fmt.Sprintf(", %d unreadable", r.Files.Unreadable)
	}
	return text + "."
}

// WriteJUnit writes a case for each finding and unchecked entry, and a pass for each
// rule that judged and found nothing. A case fails only if it would also make the exit
// code non-zero.
func (r Report) WriteJUnit(w io.Writer, strict bool) error {
	suite := junit.Suite{Name: "relapse check"}
	add := func(rule Rule, name string, outcome junit.Outcome, kind, message, text string) {
		if outcome == junit.Skipped && strict {
			outcome = junit.Failed
		}
		suite.Cases = append(suite.Cases, junit.Case{Class: cmp.Or(string(rule), "input"), Name: name, Outcome: outcome, Type: kind, Message: message, Text: text})
	}
	clean := maps.Clone(r.Judged)
	for _, f := range r.Findings {
		delete(clean, f.Rule)
		outcome := junit.Failed
		if f.Severity == Warning {
			outcome = junit.Skipped
		}
		add(f.Rule, f.Object, outcome, string(f.Severity), string(f.Severity)+": "+f.Message, f.details())
	}
	for _, u := range r.NotChecked {
		if u.Rule == "" {
			add("", u.File, junit.Errored, "unreadable", u.Reason, u.details())
		} else {
			add(u.Rule, u.Object, junit.Skipped, "notChecked", "not checked: "+u.Reason, u.details())
		}
	}
	if r.hasVerdict() {
		for _, rule := range slices.Sorted(maps.Keys(clean)) {
			add(rule, "no finding", junit.Passed, "", "", "")
		}
	} else {
		add("", "something to judge", junit.Errored, "inconclusive", r.summary(), r.summary())
	}
	return junit.Write(w, suite.Name, suite)
}
