//go:build unix

package faults_test

import (
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/chainbell/chainbell/test/harness"
)

// relay carries one process's connections to the cluster. While stalled it loses nothing and passes nothing, as TCP does
// in a partition, so what was written meanwhile arrives late.
type relay struct {
	URL  string
	gate gate
}

func newRelay(t *testing.T, servers []string) *relay {
	r := &relay{}
	var urls []string
	for _, server := range servers {
		listener, err := net.Listen("tcp", harness.FreeAddr(t))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			listener.Close()
			r.gate.open()
		})
		urls = append(urls, "nats://"+listener.Addr().String())
		go func() {
			for {
				client, err := listener.Accept()
				if err != nil {
					return
				}
				go r.carry(client, server)
			}
		}()
	}
	r.URL = strings.Join(urls, ",")
	return r
}

func (r *relay) carry(client net.Conn, server string) {
	<-r.gate.opened()
	upstream, err := net.Dial("tcp", server)
	if err != nil {
		client.Close()
		return
	}
	go r.copy(client, upstream)
	r.copy(upstream, client)
}

func (r *relay) copy(to, from net.Conn) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, readErr := from.Read(buffer)
		<-r.gate.opened()
		if _, err := to.Write(buffer[:n]); err != nil || readErr != nil {
			return
		}
	}
}

// gate is open until it is shut.
type gate struct {
	mu      sync.Mutex
	waiting chan struct{}
}

func (g *gate) shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.waiting == nil {
		g.waiting = make(chan struct{})
	}
}

func (g *gate) open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.waiting != nil {
		close(g.waiting)
		g.waiting = nil
	}
}

// opened returns a channel that is closed once the gate is open.
func (g *gate) opened() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.waiting != nil {
		return g.waiting
	}
	open := make(chan struct{})
	close(open)
	return open
}
