package notifications

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/api/internal/ingest"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/api/internal/problem"
	"github.com/chainbell/chainbell/services/api/internal/rest"
	"github.com/chainbell/chainbell/services/internal/history"
)

const maxBuckets = 1500

func (a *API) stats(ctx context.Context, call *rest.Call, q model.StatsQuery) (answer model.One[model.Stats], err error) {
	until := cmp.Or(q.Until, call.Now)
	since := cmp.Or(q.Since, until.Add(-24*time.Hour).Truncate(time.Minute).Add(time.Minute))
	step := cmp.Or(time.Duration(q.Step)*time.Second, time.Hour)
	span := until.Sub(since)
	switch {
	case span <= 0:
		return answer, problem.Invalid("since", "must be before until")
	case span/step > maxBuckets:
		return answer, problem.Invalid("step", "gives more than the limit of %d buckets", maxBuckets)
	}
	scope := a.scope(call)
	buckets, err := a.History.Stats(ctx, scope, since, until, step)
	if err != nil {
		return answer, err
	}
	backlog, err := a.History.Backlog(ctx, scope)
	if err != nil {
		return answer, err
	}
	stats := model.Stats{Buckets: showAll(buckets, showBucket), Backlog: model.Backlog(backlog.Counts)}
	for _, id := range slices.Sorted(maps.Keys(backlog.Channels)) {
		endpoint := a.Catalog.Channels.Get(id)
		stats.Channels = append(stats.Channels, model.ChannelBacklog{
			ChannelID: id, IsOutbound: endpoint != nil && endpoint.Outbound, Backlog: model.Backlog(backlog.Channels[id]),
		})
	}
	stats.Replays, err = a.replaysUnderWay(ctx, call)
	if err != nil {
		return answer, err
	}
	stats.Tips, err = a.tips(ctx)
	return model.One[model.Stats]{Item: stats}, err
}

func (a *API) tips(ctx context.Context) ([]model.Tip, error) {
	var tips []model.Tip
	for _, chain := range a.Catalog.Blockchains.All() {
		tip, err := ingest.Tip(ctx, a.Broker, chain.GID)
		if err != nil {
			return nil, err
		}
		if tip != nil {
			tips = append(tips, *tip)
		}
	}
	slices.SortFunc(tips, func(a, b model.Tip) int { return cmp.Compare(a.ChainGID, b.ChainGID) })
	return tips, nil
}

func showBucket(b history.Bucket) model.StatsBucket {
	milliseconds := func(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }
	return model.StatsBucket{
		Start: b.Start, Succeeded: b.Succeeded, Failed: b.Failed, Delivered: b.Delivered,
		MeanLatencyMs: milliseconds(b.MeanLatency), MeanDurationMs: milliseconds(b.MeanDuration),
	}
}
