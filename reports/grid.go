package reports

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/relapse/relapse/internal/results/shards"
	"github.com/relapse/relapse/internal/results/stats"
	"github.com/relapse/relapse/internal/text/plaintext"
)

// grid arranges results by scenario and place (target, region and variant), for the page and for Markdown.
type grid struct {
	// Rows have the worst scenario first.
	Rows     []*row
	Places   []place
	Outliers []stats.Outlier
	// Rates is true if any cell has enough runs to show a failure rate.
	Rates bool
	// Omitted says what was left out to keep the grid readable.
	Omitted string
}

type place struct{ Target, Region, Variant string }

func (p place) String() string {
	return strings.TrimSpace(strings.TrimSpace(p.Target+" "+p.Region) + " " + p.Variant)
}

type row struct {
	Name string
	tally
	// results has the worst first.
	results []*Result
	byPlace map[place]*cell
	// Cells follows the grid's Places, with nil where nothing ran.
	Cells []*cell
}

type cell struct {
	tally
	Outlier bool
	// Model says that the subject of any of its results is a model.
	Model bool
	// Anchor is the HTML id of the cell's details on the page.
	Anchor string
}

func newGrid(results []Result, maxRows, maxPlaces int) grid {
	results = byVersion(results)
	rows := map[string]*row{}
	places := map[place]int{} // how bad the worst verdict there is
	for i := range results {
		r := &results[i]
		if rows[r.Scenario] == nil {
			rows[r.Scenario] = &row{Name: r.Scenario, byPlace: map[place]*cell{}}
		}
		row, at := rows[r.Scenario], r.place()
		if row.byPlace[at] == nil {
			row.byPlace[at] = &cell{}
		}
		*row.of(r.Verdict)++
		*row.byPlace[at].of(r.Verdict)++
		row.byPlace[at].Model = row.byPlace[at].Model || r.model() != ""
		row.results = append(row.results, r)
		places[at] = max(places[at], len(worstFirst)-r.Verdict.rank())
	}
	g := grid{Outliers: markOutliers(rows)}
	g.Rows = slices.SortedFunc(maps.Values(rows), func(a, b *row) int {
		return cmp.Or(cmp.Compare(a.worst().rank(), b.worst().rank()), cmp.Compare(a.Name, b.Name))
	})
	byName := func(a, b place) int {
		return cmp.Or(cmp.Compare(a.Target, b.Target), cmp.Compare(a.Region, b.Region), compareVariants(a.Variant, b.Variant))
	}
	g.Places = slices.SortedFunc(maps.Keys(places), func(a, b place) int { return cmp.Or(cmp.Compare(places[b], places[a]), byName(a, b)) })
	if len(g.Rows) > maxRows || len(g.Places) > maxPlaces {
		g.Rows, g.Places = g.Rows[:min(len(g.Rows), maxRows)], g.Places[:min(len(g.Places), maxPlaces)]
		column := "region"
		if g.Varies() {
			column = "column"
		}
		g.Omitted = fmt.Sprintf("This shows the worst %d of %s and %d of %s. run.json has them all.",
			len(g.Rows), plaintext.Count(len(rows), "scenario"), len(g.Places), plaintext.Count(len(places), column))
	}
	slices.SortFunc(g.Places, byName)
	for _, row := range g.Rows {
		slices.SortStableFunc(row.results, func(a, b *Result) int { return cmp.Compare(a.Verdict.rank(), b.Verdict.rank()) })
		for _, at := range g.Places {
			c := row.byPlace[at]
			row.Cells = append(row.Cells, c)
			g.Rates = g.Rates || c != nil && c.runs() > 1
		}
	}
	return g
}

// Varies says that the columns are those of a matrix.
func (g grid) Varies() bool {
	return slices.ContainsFunc(g.Places, func(at place) bool { return at.Variant != "" })
}

func (r *Result) place() place { return place{r.Target, r.Region, r.Variant.String()} }

func markOutliers(rows map[string]*row) []stats.Outlier {
	counts := map[stats.Cell]stats.Count{}
	for _, row := range rows {
		for at, c := range row.byPlace {
			counts[stats.Cell{Scenario: row.Name, Target: at.Target, Region: at.Region, Variant: at.Variant}] = c.count()
		}
	}
	outliers := stats.Outliers(counts)
	for _, o := range outliers {
		rows[o.Scenario].byPlace[place{o.Target, o.Region, o.Variant}].Outlier = true
	}
	return outliers[:min(len(outliers), 20)]
}

func (t tally) count() stats.Count { return stats.Count{Failures: t.failures(), Runs: t.runs()} }

// Verdict is the worst one.
func (t tally) Verdict() Verdict { return t.worst() }

// Label reads "held", "30 held" or "10 of 30 regressed".
func (t tally) Label() string {
	worst := t.worst()
	switch {
	case t.runs() <= 1:
		return string(worst)
	case t.failures() == 0:
		return fmt.Sprintf("%d held", t.held)
	case *t.of(worst) == t.failures():
		return fmt.Sprintf("%d of %d %s", t.failures(), t.runs(), worst)
	}
	return fmt.Sprintf("%d of %d failed", t.failures(), t.runs())
}

// Rate reads "33.3% (19.3–49.9%)", and is empty for a single run.
func (t tally) Rate() string {
	if t.runs() <= 1 {
		return ""
	}
	c := t.count()
	return fmt.Sprintf("%s (%s–%s)", stats.Percent(c.Rate()), strings.TrimSuffix(stats.Percent(c.Lower()), "%"), stats.Percent(c.Upper()))
}

// AlsoSkipped counts the skipped results that Label does not mention.
func (t tally) AlsoSkipped() int {
	if t.runs() == 0 {
		return 0
	}
	return t.skipped
}

func (r Run) missingShards() []string {
	var present shards.Set
	for _, source := range r.sources() {
		if s := source.Shard; s != nil {
			present.Add(s.Index, s.Count, s.Plan, source.Meta)
		}
	}
	var gaps []string
	for _, split := range present.Incomplete() {
		gaps = append(gaps, split.Gap())
	}
	return gaps
}

// warnings lists the reasons why the record is incomplete: an interruption, errors, missing shards.
func (r Run) warnings() []string {
	warnings := slices.Concat(r.trouble(), r.missingShards())
	const limit = 20
	if len(warnings) > limit {
		warnings = append(warnings[:limit], fmt.Sprintf("and %d more, in run.json", len(warnings)-limit))
	}
	return warnings
}

// unpassedTests returns at most limit of the JUnit cases that did not pass, the
// worst first, and how many more there are.
func (r Run) unpassedTests(limit int) (tests []Test, more int) {
	tests = slices.DeleteFunc(slices.Clone(r.Tests), func(t Test) bool { return t.verdict() == Held })
	slices.SortStableFunc(tests, func(a, b Test) int { return cmp.Compare(a.verdict().rank(), b.verdict().rank()) })
	return tests[:min(len(tests), limit)], max(len(tests)-limit, 0)
}
