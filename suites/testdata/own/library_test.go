package chaos_test

import (
	"io/fs"
	"os"
	"testing"

	"github.com/relapse/relapse/reports"
	"github.com/relapse/relapse/scenarios"
)

// Another module can name these types.
var (
	_ scenarios.Step                                = &EmptyConfig{}
	_ func(*scenarios.Arm) (scenarios.Azure, error) = (*scenarios.Arm).Azure
)

// TestWithoutGinkgo plays a scenario of its own, and its own copy of a built-in one.
func TestWithoutGinkgo(t *testing.T) {
	copied := t.TempDir()
	builtIn, err := fs.Sub(scenarios.Catalog(), "admission-fail-closed-removed")
	if err == nil {
		err = os.CopyFS(copied, builtIn)
	}
	if err != nil {
		t.Fatal(err)
	}
	record, err := scenarios.Run(t.Context(), scenarios.Steps{"emptyConfig": &EmptyConfig{}}, "./scenarios", copied)
	if err == nil {
		err = reports.Write(os.Getenv("RELAPSE_OUT"), record)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, result := range record.Results {
		if result.Verdict != reports.Held {
			t.Error(result.Text(false))
		}
	}
}
