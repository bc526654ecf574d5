package reports

import (
	"cmp"
	"embed"
	"fmt"
	"html/template"
	"io"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/relapse/relapse/internal/text/plaintext"
)

//go:embed page
var pageFiles embed.FS

// The page is bounded, so that it opens as fast for 20,000 results as for 200.
const (
	maxPageRows   = 150
	maxPagePlaces = 64
	// maxDetails is how many results are shown in full: at least one for each scenario.
	maxDetails         = maxPageRows
	maxScenarioDetails = 24
	// maxListed is how many further failures get a line each.
	maxListed = 600
)

type page struct {
	grid
	Run             Run
	Verdict         Verdict
	Title, Headline string
	Warnings        []string
	Trends          []string
	Simulated       []string
	// Uncontrolled counts the results that held with no control arm.
	Uncontrolled int
	Sections     []*section
	Tests        []Test
	MoreTests    int
	Sources      []Run
	MoreSources  int
}

// section is the part of the page about one scenario.
type section struct {
	Row     *row
	Anchor  string
	About   *Result
	Details []detail
	Listed  []*Result
	// Unshown counts the results that are in neither Details nor Listed.
	Unshown int
	chosen  map[*Result]bool
}

func (r Run) writePage(w io.Writer) error {
	t, err := template.New("page.html").Funcs(template.FuncMap{
		"text":    func(text string) string { return plaintext.Cap(plaintext.Clean(text), 2<<10) },
		"command": plaintext.Clean,
		"join":    strings.Join,
		"count":   plaintext.Count,
		"seconds": func(s float64) string { return fmt.Sprintf("%.1fs", s) },
		"date":    func(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04 UTC") },
		"ordinal": func(i int) int { return i + 1 },
		"isLink": func(text string) bool {
			return strings.HasPrefix(text, "https://") || strings.HasPrefix(text, "http://")
		},
		"verdict":  Test.verdict,
		"interval": intervalOf,
	}).ParseFS(pageFiles, "page/*")
	if err != nil {
		return err
	}
	return t.Execute(w, r.page())
}

func (r Run) page() page {
	p := page{
		grid: newGrid(r.Results, maxPageRows, maxPagePlaces), Run: r, Verdict: r.verdict(),
		Headline: r.headline(), Warnings: r.warnings(), Trends: r.trends(), Simulated: simulated(r.Results...), Sources: r.sources(),
	}
	if p.Verdict == Held && len(p.Warnings) > 0 {
		p.Verdict = Inconclusive
	}
	p.Title = r.title(p.Verdict)
	for i := range r.Results {
		if r.Results[i].Verdict == Held && !r.Results[i].Controlled {
			p.Uncontrolled++
		}
	}
	p.Tests, p.MoreTests = r.unpassedTests(200)
	p.Sources, p.MoreSources = p.Sources[:min(len(p.Sources), 200)], max(len(p.Sources)-200, 0)
	for i, row := range p.Rows {
		p.Sections = append(p.Sections, &section{Row: row, Anchor: fmt.Sprintf("s%d", i), About: row.results[0], chosen: map[*Result]bool{}})
	}
	choose(p.Sections)
	listed := 0
	for i, s := range p.Sections {
		listed += s.fill(min(50, maxListed-listed))
		s.Details[0].Open = i < 10 && (s.Row.failures() > 0 || len(p.Sections) <= 3)
	}
	return p
}

func (r Run) title(verdict Verdict) string {
	t := tallyOf(r.Results)
	var tests tally
	for _, test := range r.Tests {
		*tests.of(test.verdict())++
	}
	switch {
	case t.failures() > 0:
		return fmt.Sprintf("%d of %s did not hold", t.failures(), plaintext.Count(t.runs(), "result"))
	case tests.failures() > 0:
		return fmt.Sprintf("%d of %s failed", tests.failures(), plaintext.Count(tests.runs(), "JUnit case"))
	case t.runs()+tests.runs() == 0:
		return "Nothing ran"
	case verdict != Held:
		return "No result failed, but the run is incomplete"
	case t.runs() == 0:
		return plaintext.Count(tests.held, "JUnit case") + " passed"
	}
	if _, onModel, _ := tallyBySubject(r.Results); onModel.held > 0 {
		return fmt.Sprintf("%s held, %d on a model", plaintext.Count(t.held, "result"), onModel.held)
	}
	return plaintext.Count(t.held, "result") + " held"
}

// choose picks the results to show in full, up to maxDetails, in this order: each
// scenario's worst result, each place that failed, a pass to compare with, the other
// failures, and then the other places.
func choose(sections []*section) {
	for _, s := range sections {
		s.chosen[s.About] = true
	}
	budget := maxDetails - len(sections)
	for _, wanted := range []func(s *section, r *Result, firstHere bool) bool{
		func(_ *section, r *Result, firstHere bool) bool { return firstHere && r.Verdict.failed() },
		func(s *section, r *Result, _ bool) bool {
			return s.Row.held > 0 && r == s.Row.results[s.Row.failures()]
		},
		func(_ *section, r *Result, _ bool) bool { return r.Verdict.failed() },
		func(_ *section, _ *Result, firstHere bool) bool { return firstHere },
	} {
		for _, s := range sections {
			seen := map[place]bool{}
			for _, r := range s.Row.results {
				if budget > 0 && len(s.chosen) < maxScenarioDetails && !s.chosen[r] && wanted(s, r, !seen[r.place()]) {
					s.chosen[r] = true
					budget--
				}
				seen[r.place()] = true
			}
		}
	}
}

// fill builds the chosen details, and returns how many more failures it listed.
func (s *section) fill(maxList int) int {
	for _, r := range s.Row.results {
		c := s.Row.byPlace[r.place()]
		switch {
		case s.chosen[r]:
			d := newDetail(r, fmt.Sprintf("%s-%d", s.Anchor, len(s.Details)))
			s.Details = append(s.Details, d)
			c.Anchor = cmp.Or(c.Anchor, d.Anchor)
		case r.Verdict.failed() && len(s.Listed) < maxList:
			s.Listed = append(s.Listed, r)
		default:
			s.Unshown++
		}
	}
	for _, c := range s.Row.byPlace {
		c.Anchor = cmp.Or(c.Anchor, s.Anchor)
	}
	return len(s.Listed)
}

// interval places a cell's rate and bounds on a bar 100 wide.
type interval struct {
	From, Width, Rate float64
	// Heat runs from 0, no failure, to 4.
	Heat int
}

func intervalOf(c *cell) interval {
	n := c.count()
	i := interval{From: round(100 * n.Lower()), Width: round(100 * (n.Upper() - n.Lower())), Rate: round(100 * n.Rate())}
	i.Heat, _ = slices.BinarySearch([]float64{0, 0.05, 0.2, 0.5}, n.Rate())
	return i
}

func round(x float64) float64 { return math.Round(x*10) / 10 }
