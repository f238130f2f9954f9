package verbatim

// #include <verbatim.h>
import "C"

import (
	"context"
	"errors"
	"os"
	"runtime"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

// A short wait inside the library needs no descriptor, but holds a thread.
const brieflyMs = 10

// running is any kind of call in progress.
type running struct {
	handle *C.verbatim_call
	client *Client
	// unwatch stops the context from cancelling the call.
	unwatch func() bool
	// users is held for reading while the handle's descriptors are being fetched.
	users sync.RWMutex
}

type starter func(*C.verbatim_client, *C.verbatim_setting, C.size_t, **C.verbatim_call) C.int32_t

func startCommand(client *C.verbatim_client, settings *C.verbatim_setting, count C.size_t, call **C.verbatim_call) C.int32_t {
	return C.verbatim_start(client, settings, count, call)
}

func startTerminal(client *C.verbatim_client, settings *C.verbatim_setting, count C.size_t, call **C.verbatim_call) C.int32_t {
	return C.verbatim_start_terminal(client, settings, count, call)
}

func startMany(client *C.verbatim_client, settings *C.verbatim_setting, count C.size_t, call **C.verbatim_call) C.int32_t {
	return C.verbatim_start_many(client, settings, count, call)
}

func (c *Client) start(ctx context.Context, options options, start starter) (*running, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var handle *C.verbatim_call
	err := withSettings(options.settings, func(settings *C.verbatim_setting, count C.size_t) C.int32_t {
		return start(c.handle, settings, count, &handle)
	})
	if err != nil {
		return nil, err
	}
	call := &running{handle: handle, client: c, unwatch: context.AfterFunc(ctx, func() {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			C.verbatim_call_cancel(handle, terminated("deadline"))
		} else {
			C.verbatim_call_cancel(handle, nil)
		}
	})}
	runtime.AddCleanup(call, free, unsafe.Pointer(handle))
	return call, nil
}

// Cancel has the command stopped: TERM, the grace period, then KILL. It returns at once.
func (r *running) Cancel() {
	C.verbatim_call_cancel(r.handle, nil)
}

// release frees the handle. Using or freeing it again is an error that the library catches.
func (r *running) release() {
	r.unwatch()
	r.users.Lock()
	defer r.users.Unlock()
	free(unsafe.Pointer(r.handle))
}

// await repeats attempt until it is no longer pending or ctx ends, asleep in Go's own poller.
func (r *running) await(ctx context.Context, purpose C.uint32_t, attempt func(timeoutMs C.int64_t) C.int32_t) (C.int32_t, error) {
	defer runtime.KeepAlive(r)
	var status C.int32_t
	var err error
	var bell *os.File
	// With no descriptor to be had, a call that has been sent must still get its record.
	for bell == nil {
		status, err = try(func() C.int32_t { return attempt(brieflyMs) })
		if status != C.VERBATIM_PENDING {
			return status, err
		} else if ctx.Err() != nil {
			return status, ctx.Err()
		}
		bell, _ = r.bell(purpose)
	}
	defer bell.Close()
	defer context.AfterFunc(ctx, func() { bell.SetReadDeadline(time.Unix(1, 0)) })()
	raw, _ := bell.SyscallConn()
	waitErr := raw.Read(func(uintptr) bool {
		status, err = try(func() C.int32_t { return attempt(0) })
		return status != C.VERBATIM_PENDING
	})
	if waitErr != nil && ctx.Err() != nil {
		return status, ctx.Err()
	}
	return status, errors.Join(err, waitErr)
}

// bell is our own copy of one of the call's descriptors.
func (r *running) bell(purpose C.uint32_t) (*os.File, error) {
	r.users.RLock()
	defer r.users.RUnlock()
	var descriptor C.int
	if err := do(func() C.int32_t { return C.verbatim_call_descriptor(r.handle, purpose, &descriptor) }); err != nil {
		return nil, err
	}
	copied, _, errno := syscall.Syscall(syscall.SYS_FCNTL, uintptr(descriptor), syscall.F_DUPFD_CLOEXEC, 0)
	if errno != 0 {
		return nil, errno
	}
	// Only a non-blocking file goes to the poller.
	err := syscall.SetNonblock(int(copied), true)
	return os.NewFile(copied, "verbatim"), err
}

func (r *running) write(data []byte) (int, error) {
	sent := 0
	for sent < len(data) {
		var count C.size_t
		_, err := r.await(context.Background(), C.VERBATIM_FOR_INPUT, func(timeout C.int64_t) C.int32_t {
			return C.verbatim_call_write(r.handle, start(data[sent:]), C.size_t(len(data)-sent), timeout, &count)
		})
		if err != nil {
			return sent, err
		}
		sent += int(count)
	}
	return sent, nil
}

func (r *running) record() (*C.verbatim_record, error) {
	var handle *C.verbatim_record
	_, err := r.await(context.Background(), C.VERBATIM_FOR_RECORD, func(timeout C.int64_t) C.int32_t {
		return C.verbatim_call_wait(r.handle, timeout, &handle)
	})
	return handle, err
}
