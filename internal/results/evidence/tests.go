package evidence

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/relapse/relapse/internal/results/junit"
	"github.com/relapse/relapse/reports"
)

// junitFile makes a run of each suite that relapse wrote, and of the other
// cases one for each date. Its id comes from the content, so that a copy has the same.
func (l *loader) junitFile(path string, info fs.FileInfo) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	suites, err := junit.Parse(data)
	if err != nil {
		return err
	}
	var foreign []junit.Suite
	var dates []time.Time
	digest := sha256.New()
	own := 0
	for _, suite := range suites {
		if id := suite.Properties[junit.RunProperty]; id != "" && !suite.Timestamp.IsZero() {
			l.rendered = append(l.rendered, ownRun(id, suite))
			own++
			continue
		}
		fmt.Fprintln(digest, suite.Name, suite.Timestamp)
		for _, c := range suite.Cases {
			fmt.Fprintf(digest, "%q %q %s %v\n", c.Class, c.Name, c.Outcome, c.Seconds)
		}
		if len(suite.Cases) > 0 {
			foreign = append(foreign, suite)
			if !suite.Timestamp.IsZero() {
				dates = append(dates, suite.Timestamp)
			}
		}
	}
	if len(foreign) == 0 {
		if own == 0 {
			l.Empty = append(l.Empty, path)
		}
		return nil
	}
	id := fmt.Sprintf("junit-%x", digest.Sum(nil)[:8])
	if len(dates) == 0 {
		l.Undated = append(l.Undated, path)
		l.tests = append(l.tests, byOutcome(id, foreign, info.ModTime().UTC())...)
		return nil
	}
	oldest, newest := slices.MinFunc(dates, time.Time.Compare), slices.MaxFunc(dates, time.Time.Compare)
	l.tests = append(l.tests, byDate(id, foreign, oldest, newest)...)
	return nil
}

// byOutcome keeps the passes of an undated file apart from its other cases.
// Files of the same content then merge into passes as old as the oldest, and
// failures as new as the newest.
func byOutcome(id string, suites []junit.Suite, modified time.Time) []reports.Run {
	passed, others := reports.Run{ID: id, StartedAt: modified}, reports.Run{ID: id + "-not-passed", StartedAt: modified}
	for _, suite := range suites {
		for _, c := range suite.Cases {
			run := &others
			if c.Outcome == junit.Passed {
				run = &passed
			}
			run.Tests = append(run.Tests, testOf(c))
		}
	}
	return slices.DeleteFunc([]reports.Run{passed, others}, func(run reports.Run) bool { return len(run.Tests) == 0 })
}

// byDate dates each case by its own suite, so that a stale suite hides no fresh
// failure. A case of an undated suite gets the date that is worse for a release.
func byDate(id string, suites []junit.Suite, oldest, newest time.Time) []reports.Run {
	var runs []reports.Run
	index := map[time.Time]int{}
	for _, suite := range suites {
		for _, c := range suite.Cases {
			date := cmp.Or(suite.Timestamp, newest)
			if c.Outcome == junit.Passed {
				date = cmp.Or(suite.Timestamp, oldest)
			}
			i, known := index[date]
			if !known {
				i, index[date] = len(runs), len(runs)
				runs = append(runs, reports.Run{ID: id, StartedAt: date})
				if i > 0 {
					runs[i].ID = fmt.Sprintf("%s-%d", id, i+1)
				}
			}
			runs[i].Tests = append(runs[i].Tests, testOf(c))
		}
	}
	return runs
}

func ownRun(id string, suite junit.Suite) reports.Run {
	run := reports.Run{ID: id, StartedAt: suite.Timestamp, Meta: map[string]string{}}
	for name, value := range suite.Properties {
		if key, ok := strings.CutPrefix(name, "meta."); ok {
			run.Meta[key] = value
		}
	}
	for _, c := range suite.Cases {
		c.Name = junit.Unnumbered(c.Name)
		run.Tests = append(run.Tests, testOf(c))
	}
	return run
}

func testOf(c junit.Case) reports.Test {
	return reports.Test{Class: c.Class, Name: c.Name, Outcome: string(c.Outcome), Message: c.Message, Text: c.Text, Seconds: c.Seconds}
}
