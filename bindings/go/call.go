package verbatim

// #include <verbatim.h>
import "C"

import (
	"context"
	"errors"
	"io"
	"iter"
	"slices"
	"sync"
	"unsafe"
)

// A Call is a command in progress.
type Call struct {
	*running
	wait func() (*Record, error)

	mutex sync.Mutex
	// loops counts those that are ranging over the events.
	loops    int
	finished bool
	// unread means that there are events that a late reader could still ask for.
	unread bool
	// err is what ended a loop over the events before the last.
	err error
}

// LiveKind says what a [Live] event is.
type LiveKind int

// The kinds of live event.
const (
	// Started means that the command has started.
	Started LiveKind = C.VERBATIM_EVENT_STARTED
	// Output is passed on whether or not the record keeps it.
	Output LiveKind = C.VERBATIM_EVENT_OUTPUT
	// Missed output was not passed on, because no one was reading. The record is unaffected.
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
	// The events wait for a loop over them, or for Wait, however fast the input goes.
	C.verbatim_call_keep_events(running.handle, C.bool(call.unread))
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

// update frees the call once it has finished and no one can want its events.
func (c *Call) update(change func()) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	change()
	if c.finished && c.loops == 0 && !c.unread {
		c.release()
	}
}

// Events yields the live events. A loop over them misses nothing. Once it has been left, or if
// [Call.Wait] comes first, output past the first unread MiB is reported as missed. If an error ends
// the loop, [Call.Err] and Wait return it.
func (c *Call) Events() iter.Seq[Live] {
	return func(yield func(Live) bool) {
		var isOver bool
		var err error
		c.update(func() {
			isOver = c.finished && c.loops == 0 && !c.unread
			c.loops, c.unread = c.loops+1, false
		})
		defer c.update(func() { c.loops, c.err = c.loops-1, errors.Join(c.err, err) })
		if !isOver {
			err = c.read(yield)
		}
	}
}

func (c *Call) read(yield func(Live) bool) error {
	var reader *C.verbatim_reader
	if err := do(func() C.int32_t { return C.verbatim_call_reader(c.handle, &reader) }); err != nil {
		return err
	}
	defer free(unsafe.Pointer(reader))
	C.verbatim_call_keep_events(c.handle, false)
	for {
		var event C.verbatim_live
		status, err := c.await(context.Background(), C.VERBATIM_FOR_OUTPUT, func(timeout C.int64_t) C.int32_t {
			return C.verbatim_reader_next(reader, timeout, &event)
		})
		if err != nil || status == C.VERBATIM_END {
			return err
		}
		live := Live{LiveKind(event.kind), streamNames[event.stream], uint64(event.seq), uint64(event.offset), uint64(event.length), take(event.output)}
		if !yield(live) {
			return nil
		}
	}
}

// Err is the error that ended a loop over [Call.Events] before the last event, if one did.
func (c *Call) Err() error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.err
}

// Wait returns the record, and beside it any [Call.Err].
func (c *Call) Wait() (*Record, error) {
	record, err := c.wait()
	if err == nil {
		err = c.Err()
	}
	return record, err
}

func (c *Call) finish() (*Record, error) {
	defer c.update(func() { c.finished = true })
	C.verbatim_call_keep_events(c.handle, false)
	handle, err := c.record()
	if err != nil {
		return nil, err
	}
	return newRecord(handle), nil
}
