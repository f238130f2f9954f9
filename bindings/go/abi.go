// Package verbatim runs a command over SSH, or as a local helper, and returns a [Record] of what
// happened.
//
// A failed command, a timeout and a dead host are all records. An error is for a mistake that is
// found before anything is sent, or for asking a record for what it does not show. Everything here
// is safe for concurrent use.
package verbatim

// #cgo pkg-config: verbatim
// #include <verbatim.h>
import "C"

import (
	"bytes"
	"errors"
	"runtime"
	"strings"
	"unsafe"
)

// The kinds of error, for [errors.Is].
var (
	ErrInvalid = errors.New("invalid argument")
	ErrClosed  = errors.New("closed")
	ErrIO      = errors.New("file error")
	ErrRecord  = errors.New("invalid record")
	// ErrOutcome means that a record does not show a success, a whole stream or parsable output.
	ErrOutcome = errors.New("not the expected outcome")
)

func init() {
	if C.verbatim_abi() != C.VERBATIM_ABI {
		panic("verbatim: the library is not the version that this program was built for")
	}
}

type libraryError struct {
	kind    error
	message string
}

func (e *libraryError) Error() string { return e.message }
func (e *libraryError) Unwrap() error { return e.kind }

var errorKinds = map[C.int32_t]error{
	C.VERBATIM_ERROR_NULL:    ErrInvalid,
	C.VERBATIM_ERROR_HANDLE:  ErrClosed,
	C.VERBATIM_ERROR_INVALID: ErrInvalid,
	C.VERBATIM_ERROR_CLOSED:  ErrClosed,
	C.VERBATIM_ERROR_IO:      ErrIO,
	C.VERBATIM_ERROR_RECORD:  ErrRecord,
	C.VERBATIM_ERROR_OUTCOME: ErrOutcome,
}

// try runs one function of the library, on one thread, since that is where its error is kept.
func try(function func() C.int32_t) (C.int32_t, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	status := function()
	if status < 0 {
		return status, &libraryError{errorKinds[status], C.GoString(C.verbatim_last_error())}
	}
	return status, nil
}

func do(function func() C.int32_t) error {
	_, err := try(function)
	return err
}

func free(handle unsafe.Pointer) {
	C.verbatim_free(handle)
}

func checkText(text string) error {
	if strings.ContainsRune(text, 0) {
		return &libraryError{ErrInvalid, "a path or a pattern cannot contain a NUL byte"}
	}
	return nil
}

// withText lends a terminated copy of text, or null for an empty one.
func withText(text string, function func(*C.char) C.int32_t) error {
	if err := checkText(text); err != nil {
		return err
	}
	return do(func() C.int32_t { return function(terminated(text)) })
}

func terminated(text string) *C.char {
	if text == "" {
		return nil
	}
	return (*C.char)(unsafe.Pointer(unsafe.StringData(text + "\x00")))
}

func start(data []byte) *C.uint8_t {
	return (*C.uint8_t)(unsafe.SliceData(data))
}

// borrow is valid for as long as the handle that it came from.
func borrow(borrowed C.verbatim_bytes) []byte {
	return unsafe.Slice((*byte)(borrowed.data), borrowed.length)
}

func take(buffer C.verbatim_buffer) []byte {
	defer C.verbatim_free(buffer.owner)
	return bytes.Clone(borrow(buffer.bytes))
}

// takeList converts each item of a list, and frees it.
func takeList[T any](list C.verbatim_list, convert func(item C.verbatim_item, data []byte) T) []T {
	defer C.verbatim_free(list.owner)
	converted := make([]T, list.count)
	for index, item := range unsafe.Slice(list.items, list.count) {
		converted[index] = convert(item, bytes.Clone(borrow(item.bytes)))
	}
	return converted
}

type setting struct{ name, value string }

func withSettings(settings []setting, function func(*C.verbatim_setting, C.size_t) C.int32_t) error {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	array := make([]C.verbatim_setting, len(settings))
	for index, it := range settings {
		name, value := terminated(it.name), (*C.char)(unsafe.Pointer(unsafe.StringData(it.value)))
		pinner.Pin(name)
		pinner.Pin(value)
		array[index] = C.verbatim_setting{name: name, value: value, length: C.size_t(len(it.value))}
	}
	return do(func() C.int32_t { return function(unsafe.SliceData(array), C.size_t(len(array))) })
}
