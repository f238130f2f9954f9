package verbatim

// #include <verbatim.h>
import "C"

import (
	"encoding/json"
	"runtime"
	"unsafe"
)

// A Format is a way to cut stdout into pieces.
type Format string

// The formats. Frames each follow their length, as four big-endian bytes.
const (
	Lines  Format = "lines"
	NDJSON Format = "ndjson"
	Frames Format = "frames"
)

// A ParseError means that stdout is not the command's whole answer, or is not in the format.
type ParseError struct {
	// Record is nil for live output, before there is one.
	Record *Record
	// Offset is the byte of stdout at fault, if parsing got that far.
	Offset *uint64
	error
}

// Unwrap gives the cause.
func (e *ParseError) Unwrap() error { return e.error }

func pieces(record *Record, parse func(*C.verbatim_list, *C.int64_t) error) ([][]byte, error) {
	defer runtime.KeepAlive(record)
	var list C.verbatim_list
	at := C.int64_t(-1)
	if err := parse(&list, &at); err != nil {
		failure := &ParseError{Record: record, error: err}
		if offset := uint64(at); at >= 0 {
			failure.Offset = &offset
		}
		return nil, failure
	}
	return takeList(list, func(_ C.verbatim_item, data []byte) []byte { return data }), nil
}

// Parse cuts stdout into pieces, if the record shows it to be the command's whole answer.
// Otherwise it returns a [*ParseError]. The options are [Status], [AllowEmpty] and [StartAfter].
func (r *Record) Parse(format Format, given ...Option) ([][]byte, error) {
	return pieces(r, func(list *C.verbatim_list, at *C.int64_t) error {
		options := gather(given, setting{"format", string(format)})
		return withSettings(options.settings, func(settings *C.verbatim_setting, count C.size_t) C.int32_t {
			return C.verbatim_record_parse(r.library().handle, settings, count, list, at)
		})
	})
}

// ParseJSON is [Record.Parse] for one JSON value, which it stores in value.
func (r *Record) ParseJSON(value any, given ...Option) error {
	found, err := r.Parse("json", given...)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(found[0], value); err != nil {
		return &ParseError{Record: r, error: err}
	}
	return nil
}

// A Framer cuts a call's live stdout into messages. They are provisional until [Framer.Finish].
type Framer struct{ handle *C.verbatim_framer }

// NewFramer makes one for [NDJSON] or [Frames], with the options of [Record.Parse].
func NewFramer(format Format, given ...Option) (*Framer, error) {
	framer, options := &Framer{}, gather(given, setting{"format", string(format)})
	if err := withSettings(options.settings, func(settings *C.verbatim_setting, count C.size_t) C.int32_t {
		return C.verbatim_framer_new(settings, count, &framer.handle)
	}); err != nil {
		return nil, err
	}
	runtime.AddCleanup(framer, free, unsafe.Pointer(framer.handle))
	return framer, nil
}

// Push returns the messages that a live event completes.
func (f *Framer) Push(event Live) ([][]byte, error) {
	defer runtime.KeepAlive(f)
	if event.Kind != Output || event.Stream != "stdout" {
		return nil, nil
	}
	return pieces(nil, func(list *C.verbatim_list, at *C.int64_t) error {
		return do(func() C.int32_t {
			return C.verbatim_framer_push(f.handle, C.uint64_t(event.Offset), start(event.Data), C.size_t(len(event.Data)), list, at)
		})
	})
}

// Finish checks the ending and that nothing was missed, and returns any last message.
func (f *Framer) Finish(record *Record) ([][]byte, error) {
	defer runtime.KeepAlive(f)
	return pieces(record, func(list *C.verbatim_list, at *C.int64_t) error {
		return do(func() C.int32_t { return C.verbatim_framer_finish(f.handle, record.library().handle, list, at) })
	})
}
