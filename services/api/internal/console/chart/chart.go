// Package chart lays out a series of statistics for a template to draw.
package chart

import (
	"fmt"
	"strconv"

	"github.com/chainbell/chainbell/services/api/internal/console/format"
	"github.com/chainbell/chainbell/services/api/internal/model"
)

// Chart is one series over time. Places are percentages, so the drawing stretches to any width and its text doesn't.
type Chart struct {
	Title, Summary, Tone string
	// Scale runs from the top down, and Times from the left.
	Scale, Times []string
	Marks        []Mark
	IsLine       bool
	IsEmpty      bool
}

// Mark is one bucket: a bar, or a point joined to the one before.
type Mark struct {
	Left, Width, Middle, Top, Height string
	// FromX and FromY are empty after a gap.
	FromX, FromY string
	Tip          string
	Drawn        bool
}

// Series picks a chart's numbers out of the buckets.
type Series struct {
	// Value reports false where there is nothing to draw.
	Value  func(model.StatsBucket) (float64, bool)
	Format func(float64) string
}

// Counts is a series of whole numbers, which draws nothing for 0.
func Counts(of func(model.StatsBucket) int) Series {
	return Series{
		Value:  func(b model.StatsBucket) (float64, bool) { return float64(of(b)), of(b) > 0 },
		Format: func(n float64) string { return format.Grouped(strconv.Itoa(int(n))) },
	}
}

// Of returns the chart with a series drawn in it.
func (c Chart) Of(s Series, buckets []model.StatsBucket, timeLayout string) Chart {
	var highest float64
	c.IsEmpty = true
	for _, b := range buckets {
		if value, drawn := s.Value(b); drawn {
			highest, c.IsEmpty = max(highest, value), false
		}
	}
	top := ceiling(highest)
	c.Scale = []string{s.Format(top), s.Format(top / 2), "0"}
	percent := func(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) }
	step := 1 / float64(len(buckets))
	var before Mark
	for i, b := range buckets {
		value, drawn := s.Value(b)
		// One failure beside a thousand must still show.
		left, height := float64(i)*step, max(value/top, 0.015)
		m := Mark{
			Left: percent(left + step*0.15), Width: percent(step * 0.7), Middle: percent(left + step/2),
			Top: percent(1 - height), Height: percent(height), Drawn: drawn,
			Tip: b.Start.UTC().Format("2 Jan 15:04 UTC: ") + s.Format(value),
		}
		if before.Drawn {
			m.FromX, m.FromY = before.Middle, before.Top
		}
		c.Marks = append(c.Marks, m)
		before = m
		if i == 0 || i == len(buckets)/2 || i == len(buckets)-1 {
			c.Times = append(c.Times, b.Start.UTC().Format(timeLayout))
		}
	}
	return c
}

// ceiling is a round number at or above the value, whose half is whole.
func ceiling(value float64) float64 {
	for power := 1.0; ; power *= 10 {
		for _, leading := range []float64{2, 4, 6, 8, 10} {
			if leading*power >= value {
				return leading * power
			}
		}
	}
}
