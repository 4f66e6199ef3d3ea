package match

import (
	"github.com/chainbell/chainbell/services/producer/internal/chain"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/chainbell/chainbell/services/internal/catalog"
)

// Source is where the subscriptions are.
type Source interface {
	Of(projectID string) []*catalog.Subscription
	// Version changes with a project's subscriptions, and is 0 if it has none.
	Version(projectID string) uint64
}

// Projects keeps each project's index for one chain, and knows which edits the chain's blocks have been judged by.
// An index is built when first needed, so one project's subscriptions cost nothing to another's transactions.
type Projects struct {
	ChainGID string
	Source   Source
	// JudgedUntil is a time before which every edit has been followed by a head.
	JudgedUntil time.Time

	projects map[string]*project
	edited   []*project
	round    uint64
}

type project struct {
	version, round uint64
	index          *Index
	// judged and unjudged have the time of each subscription's last edit, by whether a head has followed it.
	judged, unjudged map[string]time.Time
}

// Refresh brings each index up to date at its next use. Until the next call it then stays as it is, so that an edit is
// never applied to only some of the blocks that one head moves.
func (p *Projects) Refresh() { p.round++ }

// Index returns a project's index.
func (p *Projects) Index(projectID string) *Index {
	known := p.projects[projectID]
	if known == nil {
		known = new(project)
		if p.projects == nil {
			p.projects = map[string]*project{}
		}
		p.projects[projectID] = known
	}
	if known.index != nil && known.round == p.round {
		return known.index
	}
	version := p.Source.Version(projectID)
	known.round = p.round
	if known.index != nil && known.version == version {
		return known.index
	}
	judged, unjudged := map[string]time.Time{}, map[string]time.Time{}
	known.index = NewIndex(p.ChainGID, p.Source.Of(projectID), func(s *catalog.Subscription) bool {
		at := s.Former.ChangedAt
		switch {
		case !at.After(p.JudgedUntil):
		case at.Equal(known.judged[s.ID]):
			judged[s.ID] = at
		default:
			unjudged[s.ID] = at
			return true
		}
		return false
	})
	if len(known.unjudged) == 0 && len(unjudged) > 0 {
		p.edited = append(p.edited, known)
	}
	known.version, known.judged, known.unjudged = version, judged, unjudged
	return known.index
}

// AnyAwaits returns Index.Awaits for several projects together.
func (p *Projects) AnyAwaits(projectIDs iter.Seq[string]) func(chain.Progress) bool {
	var all Index
	for id := range projectIDs {
		all.wait(p.Index(id).waits)
	}
	return all.Awaits
}

// Depths lists what some projects' block triggers wait for. It gives false if a trigger has been edited since the last
// head, since that may fire for a block at any depth.
func (p *Projects) Depths(projectIDs iter.Seq[string]) (depths []int64, ok bool) {
	for id := range projectIDs {
		x := p.Index(id)
		if len(x.all.edited) > 0 {
			return nil, false
		}
		depths = append(depths, x.depths...)
	}
	slices.Sort(depths)
	return slices.Compact(depths), true
}

// Judged says that a head has come, and that every block has been judged by the indexes as they now are.
func (p *Projects) Judged() {
	for _, known := range p.edited {
		maps.Copy(known.judged, known.unjudged)
		known.index, known.unjudged = nil, nil
	}
	p.edited = nil
}

// Tidy forgets the projects that have no subscriptions.
func (p *Projects) Tidy() {
	maps.DeleteFunc(p.projects, func(id string, _ *project) bool { return p.Source.Version(id) == 0 })
}
