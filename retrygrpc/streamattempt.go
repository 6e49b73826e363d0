package retrygrpc

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/retrying/retrying/retry"
)

// A streamAttempt is one opening of a serverStream.
type streamAttempt struct {
	grpc.ClientStream
	ctx     context.Context
	disarm  func() bool
	release func()
	over    chan struct{} // closed when another has taken its place, or the call has ended

	// gRPC fills these in. They are the attempt's own, because an attempt can finish
	// after a later one.
	outputs
	gotTrailer atomic.Bool
	readToEnd  bool // RecvMsg has returned an error, so the fields above are final

	mu         sync.Mutex
	committed  bool // the caller has its header, so no other may follow
	superseded bool // another may follow, so the caller must not get its header
	ended      bool // gRPC has finished it, with err
	err        error
	onEnd      func(error)
}

// newStreamAttempt starts on the attempt that call has begun.
func newStreamAttempt(call *retry.Call) *streamAttempt {
	kept, disarm, release := call.Keep()
	ctx, cancel := context.WithCancel(kept)
	a := &streamAttempt{disarm: disarm, release: func() { cancel(); release() }, over: make(chan struct{})}
	a.ctx = watchTrailer(ctx, &a.gotTrailer)
	return a
}

var errHeaderRead = errors.New("the header of the stream has been read")

// commit reports whether the caller may have the header.
func (a *streamAttempt) commit() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.committed = !a.superseded
	return a.committed
}

// supersede returns an error if no other attempt may follow.
func (a *streamAttempt) supersede() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.superseded = !a.committed
	if a.committed {
		return errHeaderRead
	}
	return nil
}

func (a *streamAttempt) end(err error) {
	a.mu.Lock()
	a.ended, a.err = true, err
	onEnd := a.onEnd
	a.mu.Unlock()
	if onEnd != nil {
		onEnd(err)
	}
}

func (a *streamAttempt) hasEnded() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.ended
}

// whenEnded runs f when gRPC has finished the attempt, which may be now.
func (a *streamAttempt) whenEnded(f func(error)) {
	a.mu.Lock()
	a.onEnd = f
	ended, err := a.ended, a.err
	a.mu.Unlock()
	if ended {
		f(err)
	}
}

// A streamContext is the context of a whole stream, which outlives the attempts that
// fail. Its values, such as the peer, are those of the current attempt.
type streamContext struct {
	context.Context
	stream *serverStream
}

func (c streamContext) Value(key any) any { return c.stream.attempt().Context().Value(key) }
