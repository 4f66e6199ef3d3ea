package producer

import (
	"sync"
	"time"

	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// chainGauges holds the figures of the chains that this replica applies, by applier.
type chainGauges struct{ chains sync.Map }

type chainFigures struct {
	gid           string
	tipHeight     uint64
	tipAt         time.Time
	gaps, waiting int
}

func (g *chainGauges) set(a *chainApplier) {
	if tip := a.status.GetTip(); tip != nil {
		figures := chainFigures{gid: a.gid, tipHeight: tip.GetHeight(), tipAt: time.Unix(0, a.tipAt)}
		figures.gaps, figures.waiting = a.state.Gaps()
		g.chains.Store(a, figures)
	}
}

func (g *chainGauges) forget(a applier) { g.chains.Delete(a) }

func (g *chainGauges) register() (stop func()) {
	var stops []func()
	gauge := func(name, unit, description string, value func(chainFigures) float64) {
		stops = append(stops, telemetry.Gauge(name, unit, description, func(observe telemetry.Observe) {
			for _, stored := range g.chains.Range {
				figures := stored.(chainFigures)
				observe(value(figures), "chain", figures.gid)
			}
		}))
	}
	gauge("chainbell.chain.tip.height", "", "The height of the chain's tip.", func(f chainFigures) float64 { return float64(f.tipHeight) })
	gauge("chainbell.chain.tip.age", "s", "Time since the chain's tip was published.", func(f chainFigures) float64 { return time.Since(f.tipAt).Seconds() })
	gauge("chainbell.chain.gaps", "", "Breaks in the chain's heads.", func(f chainFigures) float64 { return float64(f.gaps) })
	gauge("chainbell.chain.gap.waiting_blocks", "", "Blocks with tracked transactions that wait for a gap to close.", func(f chainFigures) float64 { return float64(f.waiting) })
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}
