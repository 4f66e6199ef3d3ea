package direct

import (
	"slices"
	"sync"
	"time"
)

// maxIdle bounds all of a pool's idle connections.
const maxIdle = 4096

// Pool keeps idle connections. The zero value is ready to use.
type Pool struct {
	mu sync.Mutex
	// idle has each peer's connections, the longest idle first. No list is empty.
	idle  map[peer][]*conn
	count int
}

// take returns a connection that is fit for a request, or nil.
func (p *Pool) take(to peer) *conn {
	for {
		p.mu.Lock()
		c := p.remove(to, len(p.idle[to])-1)
		p.mu.Unlock()
		if c == nil || c.isQuiet() {
			return c
		}
		c.close()
	}
}

func (p *Pool) put(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.idle == nil {
		p.idle = map[peer][]*conn{}
	}
	if p.count == maxIdle {
		// Turning the newcomer away would let one project's thousands of hosts cost the others their connections.
		for some := range p.idle {
			p.remove(some, 0).close()
			break
		}
	}
	c.idleSince, p.count = time.Now(), p.count+1
	p.idle[c.peer] = append(p.idle[c.peer], c)
}

// remove returns nil for a negative place.
func (p *Pool) remove(from peer, place int) *conn {
	if place < 0 {
		return nil
	}
	c := p.idle[from][place]
	if p.idle[from], p.count = slices.Delete(p.idle[from], place, place+1), p.count-1; len(p.idle[from]) == 0 {
		delete(p.idle, from)
	}
	return c
}

// CloseIdle closes the connections that have been idle for at least a time.
func (p *Pool) CloseIdle(least time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for from := range p.idle {
		for len(p.idle[from]) > 0 && time.Since(p.idle[from][0].idleSince) >= least {
			p.remove(from, 0).close()
		}
	}
}
