package stats

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"
)

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s = %.9f, want %.9f", what, got, want)
	}
}

func TestBoundsAgreeWithPublishedValues(t *testing.T) {
	// The NIST/SEMATECH e-Handbook's example of exact limits, 7.2.4.1: 4
	// defective in 20, with 5% in each tail.
	near(t, "lower", Count{4, 20}.Lower(), 0.071354, 1e-6)
	near(t, "upper", Count{4, 20}.Upper(), 0.401029, 1e-6)
	// The least runs that show a rate under 5%, with 0 to 4 failures.
	for failures, runs := range []int{59, 93, 124, 153, 181} {
		if enough, short := (Count{failures, runs}), (Count{failures, runs - 1}); enough.Upper() > 0.05 || short.Upper() <= 0.05 {
			t.Errorf("%v gives %v and %v gives %v; 5%% must lie between", enough, enough.Upper(), short, short.Upper())
		}
		if got := (Count{failures, 10}).MoreNeeded(0.05); got != runs-10 {
			t.Errorf("%d failures in 10 need %d more runs, want %d", failures, got, runs-10)
		}
	}
}

func TestFisherAgreesWithPublishedValues(t *testing.T) {
	near(t, "the lady gets all four cups", fisher(Count{4, 4}, Count{0, 4}), 1.0/70, 1e-12)
	near(t, "the lady gets three", fisher(Count{3, 4}, Count{1, 4}), 17.0/70, 1e-12)
	// The example in SciPy's reference for fisher_exact, alternative="greater".
	near(t, "[[6, 2], [1, 4]]", fisher(Count{6, 8}, Count{1, 5}), 0.0862470862470862, 1e-12)
}

func counts(maxRuns int) *rapid.Generator[Count] {
	return rapid.Custom(func(t *rapid.T) Count {
		runs := rapid.IntRange(0, maxRuns).Draw(t, "runs")
		return Count{rapid.IntRange(0, runs).Draw(t, "failures"), runs}
	})
}

func TestFisherAgreesWithWholeNumberArithmetic(t *testing.T) {
	choose := func(n, k int) *big.Int { return new(big.Int).Binomial(int64(n), int64(k)) }
	rapid.Check(t, func(t *rapid.T) {
		a, b := counts(200).Draw(t, "a"), counts(200).Draw(t, "b")
		failures, ways := a.Failures+b.Failures, new(big.Int)
		for k := a.Failures; k <= failures; k++ {
			ways.Add(ways, new(big.Int).Mul(choose(a.Runs, k), choose(b.Runs, failures-k)))
		}
		want, _ := new(big.Rat).SetFrac(ways, choose(a.Runs+b.Runs, failures)).Float64()
		if got := fisher(a, b); !(math.Abs(got-want) <= want*1e-9) {
			t.Fatalf("got %g, want %g", got, want)
		}
	})
}

func TestMoreNeededIsTheLeastThatWillDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, rate := counts(20000).Draw(t, "count"), rapid.Float64Range(0.001, 0.999).Draw(t, "rate")
		more := c.MoreNeeded(rate)
		if (Count{c.Failures, c.Runs + more}).Upper() > rate || more > 0 && (Count{c.Failures, c.Runs + more - 1}).Upper() <= rate {
			t.Fatalf("%d more is not the least", more)
		}
		if !(c.Lower() <= c.Rate() && c.Rate() <= c.Upper()) {
			t.Fatalf("%v is outside %v to %v", c.Rate(), c.Lower(), c.Upper())
		}
	})
}

func TestOutliersAreCorrectedForComparisons(t *testing.T) {
	cells := map[Cell]Count{{"a", "aks", "bad", ""}: {6, 30}, {"a", "aks", "good", ""}: {0, 30}, {"a", "aks", "", ""}: {30, 30}, {"a", "local", "good", ""}: {30, 30}}
	got := Outliers(cells)
	if len(got) != 1 || got[0].Region != "bad" || got[0].Comparisons != 2 || got[0].Elsewhere != (Count{0, 30}) {
		t.Fatalf("got %v, want only the bad region, held against its own target", got)
	}
	for i := range 5 {
		cells[Cell{fmt.Sprint(i), "aks", "bad", ""}], cells[Cell{fmt.Sprint(i), "aks", "good", ""}] = Count{0, 30}, Count{0, 30}
	}
	if got := Outliers(cells); len(got) != 0 {
		t.Errorf("among 12 comparisons that is chance, but got %v", got)
	}
}

func TestEqualRegionsAreRarelyNamed(t *testing.T) {
	const nights = 400
	random, named := rand.New(rand.NewPCG(1, 2)), 0
	for range nights {
		cells := map[Cell]Count{}
		for i := range 30 {
			c := Count{Runs: 30}
			for range c.Runs {
				if random.Float64() < 0.2 {
					c.Failures++
				}
			}
			cells[Cell{fmt.Sprint(i / 6), "aks", fmt.Sprint(i % 6), ""}] = c
		}
		if len(Outliers(cells)) > 0 {
			named++
		}
	}
	if named > nights/20 {
		t.Errorf("a region was named on %d of %d nights, over 5%%", named, nights)
	}
}

func TestPercent(t *testing.T) {
	for rate, want := range map[float64]string{0: "0%", 1: "100%", 0.05: "5%", 0.050339: "5.03%", 1.0 / 3: "33.3%", 0.00015: "0.015%"} {
		if got := Percent(rate); got != want {
			t.Errorf("Percent(%v) = %s, want %s", rate, got, want)
		}
	}
}
