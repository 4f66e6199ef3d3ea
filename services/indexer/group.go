package indexer

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"golang.org/x/sync/errgroup"
)

var errTwoChains = errors.New("a first or last block can't apply to two chains of one family; run `chainbell index` for one of them")

// Group runs an indexer for each chain that some nodes serve. Nodes of one chain are each other's fallbacks.
type Group struct {
	indexers []*Indexer

	mu sync.Mutex
	// families holds the family of each chain that has an indexer.
	families map[string]string
}

// member is an indexer's place in a group. There is one for each node, since a node that is down can't say which chain
// it serves. The first to name a chain follows it, and the others stop.
type member struct {
	group *Group
	cfg   Config
}

// NewGroup takes a configuration for each family, whose nodes may serve several chains. It makes no request.
func NewGroup(configs ...Config) (*Group, error) {
	g := &Group{families: map[string]string{}}
	for _, cfg := range configs {
		cfg.setDefaults()
		for anchor := range max(len(cfg.RPCURLs), 1) {
			ix, err := New(cfg)
			if err != nil {
				return nil, err
			}
			ix.member = &member{group: g, cfg: cfg}
			ix.nodes.current = ix.nodes.all[anchor]
			g.indexers = append(g.indexers, ix)
		}
	}
	return g, nil
}

// Run is [Indexer.Run] for them all. The first error stops the rest.
func (g *Group) Run(ctx context.Context) error {
	running, ctx := errgroup.WithContext(ctx)
	for _, ix := range g.indexers {
		running.Go(func() error { return ix.Run(ctx) })
	}
	return running.Wait()
}

// Problems returns what [Indexer.Ready] and [Indexer.Remark] say of the running indexers.
func (g *Group) Problems() (problems error) {
	for _, ix := range g.indexers {
		if err := errors.Join(ix.Ready(), ix.Remark()); err != nil && !errors.Is(err, errStopped) {
			problems = errors.Join(problems, fmt.Errorf("%s indexer: %w", ix.cfg.Family, err))
		}
	}
	return problems
}

// claim returns errDone if the chain has an indexer already. Outside a group, m is nil.
func (m *member) claim(chainGID string) error {
	if m == nil {
		return nil
	}
	m.group.mu.Lock()
	defer m.group.mu.Unlock()
	if _, taken := m.group.families[chainGID]; taken {
		return errDone
	}
	for other, family := range m.group.families {
		if family == m.cfg.Family && (m.cfg.FromBlock != nil || m.cfg.ToBlock != nil) {
			return fmt.Errorf("%s and %s: %w", other, chainGID, errTwoChains)
		}
	}
	m.group.families[chainGID] = m.cfg.Family
	return nil
}
