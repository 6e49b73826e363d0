package retrygrpc

import (
	"context"
	"errors"
	"sync"

	"google.golang.org/grpc"
)

// A streamAttempt is one opening of a serverStream.
type streamAttempt struct {
	grpc.ClientStream
	ctx     context.Context
	disarm  func() bool
	release func()
	over    chan struct{} // closed when another has taken its place, or the call has ended

	mu         sync.Mutex
	committed  bool // the caller has its header, so no other may follow
	superseded bool // another may follow, so the caller must not get its header
	ended      bool // gRPC has finished it, with err
	err        error
	onEnd      func(error)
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
