package reports

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// addPlots plots the most informative checks: first those that broke in the guarded
// arm, then those that broke in the control.
func (t *timeline) addPlots(arms []Arm) {
	var checks []Check
	interest := map[string]int{}
	for _, arm := range arms {
		for _, c := range arm.Checks {
			if !plottable(c) {
				continue
			}
			if _, known := interest[c.Name]; !known {
				checks = append(checks, c)
			}
			interest[c.Name] = max(interest[c.Name], interestOf(arm, c))
		}
	}
	slices.SortStableFunc(checks, func(a, b Check) int { return cmp.Compare(interest[b.Name], interest[a.Name]) })
	for i, c := range checks[:min(len(checks), maxPlots)] {
		if i == 0 || interest[c.Name] > 0 {
			t.Plots = append(t.Plots, t.plot(arms, c, float64(i)*plotPitch+28))
		}
	}
}

func interestOf(arm Arm, c Check) int {
	switch {
	case c.State != StateBroken:
		return 0
	case arm.Name == Guarded:
		return 2
	}
	return 1
}

func (t *timeline) plot(arms []Arm, of Check, top float64) plot {
	p := plot{Y: top, Quantity: cmp.Or(of.Quantity, "objects"), Check: of.Name}
	series, highest := make([][]Point, len(arms)), 1
	for i, arm := range arms {
		if j := slices.IndexFunc(arm.Checks, func(c Check) bool { return c.Name == of.Name }); j >= 0 {
			series[i] = arm.Checks[j].Series
		}
		for _, point := range series[i] {
			highest = max(highest, point.Value)
		}
	}
	step := max(niceStep(float64(highest)/4), 1)
	steps := math.Ceil(float64(highest) / step)
	y := func(value float64) float64 { return round(plotHeight * (1 - max(value, 0)/(steps*step))) }
	for i := 0.0; i <= steps; i++ {
		p.Ticks = append(p.Ticks, tick{At: y(i * step), Label: strconv.FormatFloat(i*step, 'f', -1, 64), Zero: i == 0})
	}
	for i, points := range series {
		if len(points) == 0 {
			continue
		}
		lane := t.Lanes[i]
		var path strings.Builder
		fmt.Fprintf(&path, "M%g %g", t.x(points[0].At-lane.zero), y(float64(points[0].Value)))
		for _, point := range thin(points)[1:] {
			fmt.Fprintf(&path, "H%gV%g", t.x(point.At-lane.zero), y(float64(point.Value)))
		}
		last := points[len(points)-1]
		l := line{Arm: lane.Arm, X: t.x(max(lane.end, last.At) - lane.zero), Y: y(float64(last.Value)), Label: fmt.Sprintf("%s: %d", lane.Arm, last.Value)}
		l.Path, l.LabelY = fmt.Sprintf("%sH%g", &path, l.X), l.Y
		if n := len(p.Lines); n > 0 && math.Abs(p.Lines[n-1].LabelY-l.Y) < 15 {
			middle, apart := (p.Lines[n-1].Y+l.Y)/2, math.Copysign(7.5, l.Y-p.Lines[n-1].Y)
			p.Lines[n-1].LabelY, l.LabelY = round(middle-apart), round(middle+apart)
		}
		p.Lines = append(p.Lines, l)
	}
	return p
}

// thin downsamples a long series. It keeps each stretch's minimum and maximum, since a
// spike from a single write may be what broke the check.
func thin(points []Point) []Point {
	const stretches = 150
	if len(points) <= 3*stretches {
		return points
	}
	byValue := func(a, b Point) int { return cmp.Compare(a.Value, b.Value) }
	kept := []Point{points[0]}
	for stretch := range slices.Chunk(points, len(points)/stretches+1) {
		kept = append(kept, slices.MinFunc(stretch, byValue), slices.MaxFunc(stretch, byValue), stretch[len(stretch)-1])
	}
	slices.SortStableFunc(kept, func(a, b Point) int { return cmp.Compare(a.At, b.At) })
	return kept
}
