package retrygrpc

import (
	"context"
	"io"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/retrying/retrying/retry"
)

// A serverStream is a stream that is opened again until its first message has
// come. An attempt runs from the opening to that message, so the caller's own
// calls of Header and RecvMsg step the loop.
type serverStream struct {
	interceptor *Interceptor
	ctx         context.Context
	method      string
	opts        []grpc.CallOption
	open        func(context.Context) (grpc.ClientStream, error)

	stepping   sync.Mutex // guards the fields below
	call       *retry.Call
	attemptCtx context.Context
	disarm     func() bool
	release    func()
	unwatch    func() bool
	err        error       // what ended the stream before any message
	finished   atomic.Bool // the call has ended

	mu       sync.Mutex // guards the fields below, as the caller may send while it receives
	current  grpc.ClientStream
	requests []any
	sentAll  bool
}

func (i *Interceptor) stream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, streamer grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	if desc.ClientStreams || !desc.ServerStreams {
		return streamer(ctx, desc, conn, method, opts...)
	}
	policy, err := i.policyFor(ctx, method)
	if err != nil {
		return nil, withStatus(err)
	}
	s := &serverStream{
		interceptor: i, ctx: ctx, method: method, opts: opts, call: retry.Begin(ctx, policy), release: func() {},
		open: func(ctx context.Context) (grpc.ClientStream, error) {
			return streamer(ctx, desc, conn, method, opts...)
		},
	}

	s.stepping.Lock()
	defer s.stepping.Unlock()
	// A caller may cancel and never receive. The attempt must not keep its probe or its gates.
	s.unwatch = context.AfterFunc(ctx, func() {
		s.step(func() { s.fail(status.FromContextError(ctx.Err()).Err(), nil) })
	})
	s.abandonOnPanic(s.reopen)
	if s.err != nil {
		return nil, s.err
	}
	return s, nil
}

// step runs f, unless the call has ended.
func (s *serverStream) step(f func()) {
	s.stepping.Lock()
	defer s.stepping.Unlock()
	if !s.finished.Load() {
		s.abandonOnPanic(f)
	}
}

// abandonOnPanic abandons the call if f panics.
func (s *serverStream) abandonOnPanic(f func()) {
	returned := false
	defer func() {
		if !returned {
			s.call.Abandon()
			s.finish()
		}
	}()
	f()
	returned = true
}

// reopen starts the next attempt that gets as far as a stream, or ends the call.
func (s *serverStream) reopen() {
	for s.call.Next() {
		if s.disarm != nil {
			clearOutputs(nil, s.opts)
		}
		s.attemptCtx, s.disarm, s.release = s.call.Keep()
		stream, err := s.open(s.attemptCtx)
		if err == nil {
			s.replay(stream)
			return
		}
		s.report(nil, &ending{err: err, unsent: true})
	}
	s.finish()
}

// replay makes stream the current one, and sends it what the caller has sent. An
// error in that shows when the stream is read.
func (s *serverStream) replay(stream grpc.ClientStream) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = stream
	for _, req := range s.requests {
		_ = stream.SendMsg(req)
	}
	if s.sentAll {
		_ = stream.CloseSend()
	}
}

// report ends the attempt with its first message, or else with e.
func (s *serverStream) report(message any, e *ending) (again bool) {
	var f *failure
	if e != nil {
		e.timedOut = ranOutOfTime(s.attemptCtx, s.ctx)
		f = s.interceptor.classify(*e)
	}
	if again = s.interceptor.decide(s.call, s.method, message, f); again || f != nil {
		s.release()
	}
	return again
}

// fail ends the attempt with err, and goes on to the next.
func (s *serverStream) fail(err error, trailer metadata.MD) {
	s.report(nil, &ending{err: err, trailer: trailer})
	s.reopen()
}

func (s *serverStream) finish() {
	if s.err = withStatus(s.call.Err()); s.err != nil {
		s.release()
	}
	s.unwatch()
	s.finished.Store(true)
}

// receiveFirst reads the first message of the current attempt into m, and reports
// whether the caller is to have it.
func (s *serverStream) receiveFirst(m any) (delivered bool) {
	stream := s.stream()
	err := stream.RecvMsg(m)
	inTime := s.disarm()
	switch {
	case err == io.EOF: //nolint:errorlint // gRPC returns it as it is
		s.report(nil, nil)
		s.release()
		if s.reopen(); s.finished.Load() && s.err == nil {
			s.err = io.EOF
		}
	case err != nil:
		s.fail(err, stream.Trailer())
	case !inTime: // the rest of the stream is lost
		clearOutputs(m, nil)
		s.fail(status.FromContextError(context.DeadlineExceeded).Err(), nil)
	default:
		again := s.report(m, nil)
		s.reopen()
		return !again && s.err == nil
	}
	return false
}

func (s *serverStream) stream() grpc.ClientStream {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

func (s *serverStream) RecvMsg(m any) error {
	for !s.finished.Load() {
		delivered := false
		if s.step(func() { delivered = s.receiveFirst(m) }); delivered {
			return nil
		}
	}
	if s.err != nil {
		return s.err
	}
	err := s.stream().RecvMsg(m)
	if err != nil {
		s.release()
	}
	return err
}

// Header waits for an attempt that has headers. One that ends without any has no
// message either, so reading it only fetches its status.
func (s *serverStream) Header() (metadata.MD, error) {
	for {
		stream := s.stream()
		header, err := stream.Header()
		if header != nil || s.finished.Load() && stream == s.stream() {
			return header, err
		}
		s.step(func() {
			if stream == s.stream() {
				s.receiveFirst(new(emptypb.Empty))
			}
		})
	}
}

func (s *serverStream) SendMsg(m any) error {
	kept := m
	if message, ok := m.(proto.Message); ok {
		kept = proto.Clone(message) // the caller may change it once it is sent
	}
	s.mu.Lock()
	s.requests = append(s.requests, kept)
	stream := s.current
	s.mu.Unlock()

	err := stream.SendMsg(m)
	if err == nil || err == io.EOF { //nolint:errorlint // it means that RecvMsg has the status
		return nil
	}
	s.step(func() { // the request is at fault, and callers do not go on to RecvMsg
		s.call.Fail(err)
		s.finish()
	})
	return err
}

func (s *serverStream) CloseSend() error {
	s.mu.Lock()
	s.sentAll = true
	stream := s.current
	s.mu.Unlock()
	return stream.CloseSend()
}

func (s *serverStream) Trailer() metadata.MD     { return s.stream().Trailer() }
func (s *serverStream) Context() context.Context { return s.stream().Context() }
