package integration

import (
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/retrying/retrying/clock"
)

// A fault is what a proxy does at one step of an exchange. A step is one read, in
// either direction, counted from 1.
type fault struct {
	step   int
	action action
}

type action string

const (
	cutBefore action = "cut before"
	cutWithin action = "cut within"
	cutAfter  action = "cut after"
	reset     action = "reset"
	delay     action = "delay" // until a hedge starts; the bytes then arrive late
	stall     action = "stall" // until the attempt times out; the bytes then arrive late
)

var actions = []action{cutBefore, cutWithin, cutAfter, reset, delay, stall}

// These times are on the proxy's fake clock.
const hedgeDelay, attemptLimit = time.Second, time.Minute

// A proxy stands between a client and a loopback server, and does harm once it is armed.
type proxy struct {
	net.Listener
	target string
	clock  *clock.Fake
	late   chan struct{} // closed to let go of what is held
	pumps  sync.WaitGroup

	mu      sync.Mutex
	faults  []fault
	steps   int
	clients []net.Conn
}

func newProxy(target string) *proxy {
	p := &proxy{Listener: must(net.Listen("tcp", "127.0.0.1:0")), target: target, clock: clock.NewFake(), late: make(chan struct{})}
	p.pumps.Go(func() {
		for client, err := p.Accept(); err == nil; client, err = p.Accept() {
			server := must(net.Dial("tcp", target))
			p.mu.Lock()
			p.clients = append(p.clients, client)
			p.mu.Unlock()
			p.pumps.Go(func() { p.pump(server, client, client) })
			p.pumps.Go(func() { p.pump(client, server, client); server.Close() })
		}
	})
	return p
}

func (p *proxy) addr() string { return p.Addr().String() }

func (p *proxy) arm(faults []fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults, p.steps = faults, 0
}

func (p *proxy) next() action {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.steps++
	for _, f := range p.faults {
		if f.step == p.steps {
			return f.action
		}
	}
	return ""
}

// pump copies one direction. A cut is on the client's side: the server still gets
// what was on its way, and is read until it hangs up.
func (p *proxy) pump(to, from, client net.Conn) {
	defer func() { _ = to.(*net.TCPConn).CloseWrite() }()
	for buffer := make([]byte, 1<<16); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		act := p.next()
		switch act {
		case reset:
			_ = client.(*net.TCPConn).SetLinger(0)
			fallthrough
		case cutBefore:
			client.Close()
		case cutWithin, cutAfter:
			if act == cutWithin {
				n /= 2
			}
			_, _ = to.Write(buffer[:n])
			client.Close()
		case delay, stall:
			if act == delay {
				go p.clock.Advance(hedgeDelay)
			} else {
				go p.clock.Advance(attemptLimit)
			}
			select {
			case <-p.late:
			case <-time.After(30 * time.Millisecond): // some clients cannot stop waiting
			}
			fallthrough
		default:
			_, _ = to.Write(buffer[:n])
		}
	}
}

// settle delivers what is held, and returns once the server has hung up on every
// connection. It returns the number of steps since the proxy was armed.
func (p *proxy) settle() (steps int) {
	p.Close()
	close(p.late)
	p.mu.Lock()
	steps, p.faults = p.steps, nil
	p.mu.Unlock()
	done := make(chan struct{})
	go func() { p.pumps.Wait(); close(done) }()
	for {
		p.mu.Lock()
		for _, client := range p.clients {
			client.Close()
		}
		p.mu.Unlock()
		select {
		case <-done:
			return steps
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (f fault) String() string { return fmt.Sprint(f.action, " step ", f.step) }
