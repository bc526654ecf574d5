package hunt

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/relapse/relapse/internal/component/apitrace"
	"github.com/relapse/relapse/internal/component/programs"
	"github.com/relapse/relapse/internal/hunt/oracle"
	"github.com/relapse/relapse/internal/hunt/report"
	"github.com/relapse/relapse/internal/text/plaintext"
)

// The most that a summary and the page show.
const shownSymptoms, shownEntries = 5, 150

// describe words a suspect as a bug report.
func (h *Hunt) describe(s *suspect) report.Finding {
	lead, stages := s.symptoms.Lead(), h.workload.only(s.Steps).stages
	f := report.Finding{Oracle: string(lead.Oracle), Title: "Without any fault, " + h.short(lead.Text) + "."}
	if s.Plan != nil {
		f.Title = fmt.Sprintf("When %s, %s.", s.Plan.Fault(), h.short(lead.Text))
	}
	lines := []string{f.Title, "", "To reproduce, let each step settle before the next:"}
	for i := 1; i < len(stages); i++ {
		line := fmt.Sprintf("%d. %s", i, h.short(stages[i].String()))
		if s.Plan != nil && i == s.Plan.Stage {
			line += "; meanwhile " + s.Plan.Fault()
		} else if s.Plan != nil && i == s.Plan.Last() {
			line += "; the fault ends after this step"
		}
		lines = append(lines, line)
	}
	if s.followsRestart() {
		lines = append(lines, fmt.Sprintf("%d. restart %s", len(stages), strings.Join(h.subjects, " and ")))
	}
	lines = append(lines, "", "What is wrong then:")
	for _, symptom := range s.symptoms[:min(len(s.symptoms), shownSymptoms)] {
		lines = append(lines, "- "+h.short(symptom.Text))
	}
	if more := len(s.symptoms) - shownSymptoms; more > 0 {
		lines = append(lines, fmt.Sprintf("- and %d more", more))
	}
	if s.mended {
		lines = append(lines, "", "A restart puts it right, so the controller misses a wake-up or trusts what it holds in memory.")
	}
	f.Summary = strings.Join(lines, "\n")
	f.Stages = h.traces(s, stages)
	h.mu.Lock()
	defer h.mu.Unlock()
	f.FoundAfter, f.PlansTried = seconds(time.Since(h.began)), h.record.Count().Tried
	return f
}

// evidence says how often, and with which programs, a suspect was seen again.
func (h *Hunt) evidence(t *tally) string {
	text := fmt.Sprintf("Seen in %d of %d runs on fresh control planes", t.shown, t.with)
	if t.without > 0 && t.doubt == "" {
		text += fmt.Sprintf(", and in none of %d without the fault", t.without)
	}
	var used []string
	for _, c := range t.components {
		switch {
		case !c.Real:
			used = append(used, c.Name+" (a model)")
		case c.Name == programs.APIServer || slices.Contains(h.subjects, c.Name):
			used = append(used, strings.TrimSpace(c.Name+" "+c.Version))
		}
	}
	if len(used) > 0 {
		text += ", with " + strings.Join(used, ", ")
	}
	return text + "."
}

// traces sets a suspect's trace beside the fault-free one, step by step.
func (h *Hunt) traces(s *suspect, stages []stage) (all []report.Stage) {
	for i := 1; i < len(s.run.Stages); i++ {
		shown := report.Stage{Step: h.short(stages[i].String()), Faulty: h.lines(s.run.Stages[i])}
		if i < len(s.reference.Stages) {
			shown.FaultFree = h.lines(s.reference.Stages[i])
			markSurplus(shown.Faulty, shown.FaultFree)
			markSurplus(shown.FaultFree, shown.Faulty)
		}
		all = append(all, shown)
	}
	if s.run.Restart != nil {
		all = append(all, report.Stage{Step: "restart", Faulty: h.lines(*s.run.Restart)})
	}
	return all
}

// lines leaves out reads, and the events with which a restarted subject fills its caches.
func (h *Hunt) lines(stage oracle.Stage) (lines []report.Line) {
	written := map[string]bool{}
	for _, e := range stage.Trace {
		written[e.Resource] = written[e.Resource] || e.Verb.IsWrite()
	}
	entries := slices.DeleteFunc(slices.Clone(stage.Trace), func(e apitrace.Entry) bool {
		return e.Fault == "" && !e.Verb.IsWrite() && (e.Event == "" || e.Event == "ADDED" && !written[e.Resource])
	})
	for _, e := range entries[:min(len(entries), shownEntries)] {
		line := report.Line{At: seconds(e.At.Sub(stage.Began)), Text: e.String(), Fault: e.Fault, IsEvent: e.Event != "", Detail: plaintext.Enumerate(e.ChangedPaths())}
		if e.Verb != "" && e.Status != 0 && !e.Succeeded() {
			line.Detail = fmt.Sprint("answered ", e.Status)
		}
		if e.Verb.IsWrite() && e.Changes() {
			line.Request = fmt.Sprint(e.Verb, e.Resource, e.Subresource)
		}
		lines = append(lines, line)
	}
	if more := len(entries) - shownEntries; more > 0 {
		lines = append(lines, report.Line{At: seconds(stage.Ended.Sub(stage.Began)), Text: fmt.Sprintf("and %d more", more), IsEvent: true})
	}
	return lines
}

// markSurplus marks the writes of one trace that the other has fewer of.
func markSurplus(lines, others []report.Line) {
	counts := map[string]int{}
	for _, line := range others {
		counts[line.Request]++
	}
	for i, line := range lines {
		counts[line.Request]--
		lines[i].Surplus = line.Request != "" && counts[line.Request] < 0
	}
}
