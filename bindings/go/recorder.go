package verbatim

// #include <verbatim.h>
import "C"

import (
	"runtime"
	"time"
	"unsafe"
)

// A Recorder is the bare core: it decides what becomes of a command that another SSH library
// carries out, and keeps its output.
type Recorder struct {
	handle *C.verbatim_recorder
	began  time.Time
}

// A Message is an observation. The kinds and their fields are those of verbatim_message in C.
type Message struct {
	Kind             string
	Stderr           bool
	Data             []byte
	Number           uint64
	Name, Code, Text string
}

// Actions are what to do after a message.
type Actions struct {
	SendTerm, SendKill, Close bool
	// Terminate means that the record is ready.
	Terminate bool
	// TickAt is when to feed "tick", or zero if there is no need.
	TickAt time.Time
}

// NewRecorder makes one for a call that begins now. Its arguments are those of [Client.Run].
func NewRecorder(destination, command string, given ...Option) (*Recorder, error) {
	recorder := &Recorder{began: time.Now()}
	options := gather(given, setting{"destination", destination}).withCommand(command, false)
	if err := withSettings(options.settings, func(settings *C.verbatim_setting, count C.size_t) C.int32_t {
		return C.verbatim_recorder_new(settings, count, &recorder.handle)
	}); err != nil {
		return nil, err
	}
	runtime.AddCleanup(recorder, free, unsafe.Pointer(recorder.handle))
	return recorder, nil
}

// Feed takes one observation.
func (r *Recorder) Feed(message Message) (Actions, error) {
	defer runtime.KeepAlive(r)
	fed := C.verbatim_message{
		kind:   terminated(message.Kind),
		number: C.uint64_t(message.Number),
		bytes:  C.verbatim_bytes{data: start(message.Data), length: C.size_t(len(message.Data))},
		name:   terminated(message.Name),
		code:   terminated(message.Code),
		text:   terminated(message.Text),
	}
	if message.Stderr {
		fed.stream = C.VERBATIM_STDERR
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	for _, pointer := range []any{fed.kind, fed.bytes.data, fed.name, fed.code, fed.text} {
		pinner.Pin(pointer)
	}
	var todo C.verbatim_actions
	err := do(func() C.int32_t {
		return C.verbatim_recorder_feed(r.handle, C.uint64_t(time.Since(r.began).Microseconds()), &fed, &todo)
	})
	actions := Actions{SendTerm: bool(todo.send_term), SendKill: bool(todo.send_kill), Close: bool(todo.close), Terminate: bool(todo.terminate)}
	if err == nil && todo.wake_at_us >= 0 {
		actions.TickAt = r.began.Add(time.Duration(todo.wake_at_us) * time.Microsecond)
	}
	return actions, err
}

// Finish gives the record, once.
func (r *Recorder) Finish() (*Record, error) {
	defer runtime.KeepAlive(r)
	var handle *C.verbatim_record
	if err := do(func() C.int32_t { return C.verbatim_recorder_finish(r.handle, &handle) }); err != nil {
		return nil, err
	}
	return newRecord(handle), nil
}
