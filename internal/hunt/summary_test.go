package hunt

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/relapse/relapse/internal/experiment/engine"
	"github.com/relapse/relapse/internal/hunt/oracle"
	"github.com/relapse/relapse/internal/hunt/plan"
	"github.com/relapse/relapse/internal/hunt/report"
	"github.com/relapse/relapse/internal/text/yamlfile"
)

func TestASecretInAStepStaysOutOfTheBugReport(t *testing.T) {
	for _, secret := range []string{"hunter_2*is#mine", "hunter  twice", "hunter" + strings.Repeat("2", 500)} {
		patch := mapping("patch", mapping("of", mapping("kind", "Widget"), "merge", mapping("motto", secret)))
		settings, _ := Defaults()
		h := &Hunt{settings: settings, engine: &engine.Engine{}, workload: workload{stages: []stage{{}, {steps: []yamlfile.Node{patch}}}}}
		h.engine.Secrets.Add(secret)
		s := &suspect{Case: plan.Whole(nil, 1), outcome: outcome{symptoms: oracle.Symptoms{{Text: "a Pod is missing"}}}}
		finding, folder := h.describe(s), t.TempDir()
		finding.Summary += "\nIt logged " + secret
		if err := h.writeSummary(folder, finding); err != nil {
			t.Fatal(err)
		}
		text, _ := os.ReadFile(filepath.Join(folder, report.SummaryFile))
		if got := string(text); strings.Contains(got, "hunter") || !strings.Contains(got, "motto") {
			t.Errorf("with the secret %.20q:\n%s", secret, got)
		}
	}
}
