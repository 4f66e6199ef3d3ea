package producer

import (
	"strings"
	"sync"
	"time"

	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// chainGauges holds the figures of the chains that this replica applies, by applier.
type chainGauges struct{ chains sync.Map }

type chainFigures struct {
	gid string
	// hasTip is false before the chain's first head.
	hasTip                            bool
	tipHeight                         uint64
	tipAt, incompleteSince            int64
	gaps, waiting, incomplete, stored int
}

func (g *chainGauges) set(a *chainApplier) {
	tip := a.status.GetTip()
	figures := chainFigures{gid: a.gid, hasTip: tip != nil, tipHeight: tip.GetHeight(), tipAt: a.status.GetTipAt()}
	figures.gaps, figures.waiting = a.state.Gaps()
	figures.incomplete, figures.incompleteSince = a.incomplete()
	figures.stored = len(a.stored.blocks)
	g.chains.Store(a, figures)
}

func secondsSince(at int64) float64 {
	if at == 0 {
		return 0
	}
	return time.Since(time.Unix(0, at)).Seconds()
}

func (g *chainGauges) forget(a applier) { g.chains.Delete(a) }

func (g *chainGauges) register() (stop func()) {
	var stops []func()
	gauge := func(name, unit, description string, value func(chainFigures) float64) {
		stops = append(stops, telemetry.Gauge(name, unit, description, func(observe telemetry.Observe) {
			for _, stored := range g.chains.Range {
				figures := stored.(chainFigures)
				if figures.hasTip || figures.incomplete > 0 && !strings.HasPrefix(name, "chainbell.chain.") {
					observe(value(figures), "chain", figures.gid)
				}
			}
		}))
	}
	gauge(
		"chainbell.chain.tip.height",
		"",
		"The height of the chain's tip.",
		func(f chainFigures) float64 { return float64(f.tipHeight) },
	)
	gauge(
		"chainbell.chain.tip.age",
		"s",
		"Time since the chain's tip was published.",
		func(f chainFigures) float64 { return secondsSince(f.tipAt) },
	)
	gauge(
		"chainbell.chain.gaps",
		"",
		"Unread gaps up to the tip, and at least 1 while a block waits for missing heads.",
		func(f chainFigures) float64 { return float64(f.gaps) },
	)
	gauge(
		"chainbell.chain.gap.waiting_blocks",
		"",
		"Blocks with tracked transactions that wait for a gap to close.",
		func(f chainFigures) float64 { return float64(f.waiting) },
	)
	gauge(
		"chainbell.chain.stored_blocks",
		"",
		"Blocks whose tracked transactions the broker holds.",
		func(f chainFigures) float64 { return float64(f.stored) },
	)
	gauge(
		"chainbell.transactions.incomplete",
		"",
		"Large transactions whose parts have not all come.",
		func(f chainFigures) float64 { return float64(f.incomplete) },
	)
	gauge(
		"chainbell.transactions.incomplete.age",
		"s",
		"Time since the first part of the oldest such transaction.",
		func(f chainFigures) float64 { return secondsSince(f.incompleteSince) },
	)
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}
