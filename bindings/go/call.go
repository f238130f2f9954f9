package verbatim

// #include <verbatim.h>
import "C"

import (
	"context"
	"io"
	"iter"
	"runtime"
	"slices"
	"strings"
	"sync"
)

// A Call is a command in progress.
type Call struct {
	*running
	wait func() (*Record, error)

	mutex   sync.Mutex
	readers int
	// reader is the latest goroutine to range over the events, unless it is stuck in Wait.
	reader   string
	waiting  bool
	finished bool
	// unread means that there are events that a late reader could still ask for.
	unread bool
}

// LiveKind says what a [Live] event is.
type LiveKind int

// The kinds of live event.
const (
	// Started means that the command has started.
	Started LiveKind = C.VERBATIM_EVENT_STARTED
	// Output is passed on whether or not the record keeps it.
	Output LiveKind = C.VERBATIM_EVENT_OUTPUT
	// Missed output was not passed on, because the reader lagged. The record is unaffected.
	Missed LiveKind = C.VERBATIM_EVENT_MISSED
)

// Live is something that a running call has just observed.
type Live struct {
	Kind                LiveKind
	Stream              string
	Seq, Offset, Length uint64
	Data                []byte
}

var noEvents = setting{"events", "0"}

var streamNames = [...]string{"stdout", "stderr"}

func (c *Client) startCall(ctx context.Context, options options) (*Call, error) {
	running, err := c.start(ctx, options, startCommand)
	if err != nil {
		return nil, err
	}
	call := &Call{running: running, unread: !slices.Contains(options.settings, noEvents)}
	call.wait = sync.OnceValues(call.finish)
	call.update(func() {})
	if options.stdin != nil {
		go func() {
			_, err := io.Copy(writerFunc(running.write), options.stdin)
			C.verbatim_call_close_stdin(running.handle, err != nil)
		}()
	}
	return call, nil
}

type writerFunc func([]byte) (int, error)

func (write writerFunc) Write(data []byte) (int, error) { return write(data) }

// update keeps events for as long as someone may read them, and frees the call after that.
func (c *Call) update(change func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	change()
	if c.finished && c.readers == 0 && !c.unread {
		c.release()
	} else {
		C.verbatim_call_keep_events(c.handle, C.bool((c.readers > 0 && c.reader != "") || !c.waiting))
	}
}

// Events yields the live events. If [Call.Wait] is called while no other goroutine is ranging over
// them, output past the first MiB is reported as missed.
func (c *Call) Events() iter.Seq[Live] {
	return func(yield func(Live) bool) {
		c.update(func() { c.readers, c.reader, c.unread = c.readers+1, goroutine(), false })
		defer c.update(func() { c.readers-- })
		for {
			var event C.verbatim_live
			status, err := c.await(context.Background(), C.VERBATIM_FOR_OUTPUT, func(timeout C.int64_t) C.int32_t {
				return C.verbatim_call_next_event(c.handle, timeout, &event)
			})
			if err != nil || status == C.VERBATIM_END {
				return
			}
			live := Live{LiveKind(event.kind), streamNames[event.stream], uint64(event.seq), uint64(event.offset), uint64(event.length), take(event.output)}
			if !yield(live) {
				return
			}
		}
	}
}

// Wait returns the record.
func (c *Call) Wait() (*Record, error) {
	c.update(func() {
		c.waiting = true
		if c.readers > 0 && c.reader == goroutine() {
			c.reader = ""
		}
	})
	return c.wait()
}

// goroutine names the current one. Nothing else tells a Wait inside the loop over the events, which
// would deadlock, from a Wait beside a slow reader, who must miss nothing.
func goroutine() string {
	trace := make([]byte, 32)
	return strings.Fields(string(trace[:runtime.Stack(trace, false)]))[1]
}

func (c *Call) finish() (*Record, error) {
	defer c.update(func() { c.finished = true })
	handle, err := c.record()
	if err != nil {
		return nil, err
	}
	return newRecord(handle), nil
}
