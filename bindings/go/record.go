package verbatim

// #include <verbatim.h>
import "C"

import (
	"cmp"
	"encoding/json"
	"runtime"
	"sync"
	"unsafe"
)

// A Record says what happened when a command ran. Its output stays in the library's memory or
// spool files, and counts against the process's budget until [Record.Close] or garbage collection.
type Record struct {
	Facts
	Stdout, Stderr Stream
	// Order is whose observation the events are: wire or collector.
	Order  string
	Events []Event
	// UnusedEvents is set if the events of a loaded record did not fit its streams.
	UnusedEvents *struct{ Reason string } `json:"unused_events"`
}

// source is the library's side of a record.
type source struct {
	// borrowers is held for reading while the library's memory is in use.
	borrowers sync.RWMutex
	handle    *C.verbatim_record
	labels    [2]string
	summary   string
	// err is why there is no handle.
	err error
}

// orNone stands in for the source of a record that the library did not make, such as a zero one.
// Everything that needs its handle then fails with [ErrInvalid].
func (s *source) orNone() *source {
	if s == nil {
		return &source{summary: "has no record"}
	}
	return s
}

// unreadRecord stands in for the record of a call that was started, and could not be waited for.
func unreadRecord(err error) *Record {
	record := &Record{}
	record.source = &source{summary: "has no record: " + err.Error(), err: err}
	record.Termination.Kind, record.MayBeRunning = "transport_error", true
	record.TransportError = &TransportError{Code: "internal", Message: err.Error()}
	return record
}

func newRecord(handle *C.verbatim_record) *Record {
	type fields Record // without UnmarshalJSON
	record := &Record{}
	record.fill(handle, (*fields)(record), &record.Stdout, &record.Stderr)
	return record
}

func (f *Facts) fill(handle *C.verbatim_record, whole any, streams ...*Stream) {
	var ending C.verbatim_ending
	C.verbatim_record_ending(handle, &ending)
	source := &source{handle: handle, labels: streamNames, summary: C.GoString(ending.summary)}
	if ending.is_terminal {
		source.labels[0] = "terminal"
	}
	runtime.AddCleanup(source, free, unsafe.Pointer(handle))
	outline, err := source.view("outline")
	if err == nil {
		err = json.Unmarshal(outline, whole)
	}
	if err != nil {
		panic("verbatim: the library's own record cannot be read: " + err.Error())
	}
	f.source = source
	f.Success, f.RetrySafe, f.MayBeRunning = bool(ending.success), bool(ending.retry_safe), bool(ending.may_be_running)
	for index, stream := range streams {
		stream.source, stream.index = source, C.uint32_t(index)
	}
}

// Load reads the record in a file. Spool files are looked for in spoolDir, or else beside it.
func Load(path, spoolDir string) (*Record, error) {
	handle, err := load(path, spoolDir, false)
	if err != nil {
		return nil, err
	}
	return newRecord(handle), nil
}

// LoadTerminal is [Load] for a terminal's record.
func LoadTerminal(path, spoolDir string) (*TerminalRecord, error) {
	handle, err := load(path, spoolDir, true)
	if err != nil {
		return nil, err
	}
	return newTerminalRecord(handle), nil
}

// FromJSON reads a record. Spool files are looked for in spoolDir, which may be empty.
func FromJSON(data []byte, spoolDir string) (*Record, error) {
	handle, err := fromJSON(data, spoolDir, false)
	if err != nil {
		return nil, err
	}
	return newRecord(handle), nil
}

// UnmarshalJSON is [FromJSON] for a record without spool files.
func (r *Record) UnmarshalJSON(data []byte) error { return unmarshal(r, data, false, newRecord) }

// UnmarshalJSON reads a terminal's record that has no spool file.
func (r *TerminalRecord) UnmarshalJSON(data []byte) error {
	return unmarshal(r, data, true, newTerminalRecord)
}

func unmarshal[R any](into *R, data []byte, isTerminal bool, wrap func(*C.verbatim_record) *R) error {
	if string(data) == "null" {
		return nil
	}
	handle, err := fromJSON(data, "", isTerminal)
	if err == nil {
		*into = *wrap(handle)
	}
	return err
}

func fromJSON(data []byte, spoolDir string, isTerminal bool) (handle *C.verbatim_record, err error) {
	err = withText(spoolDir, func(dir *C.char) C.int32_t {
		return C.verbatim_record_from_json(start(data), C.size_t(len(data)), dir, &handle)
	})
	return handle, checkMode(handle, isTerminal, err)
}

func load(path, spoolDir string, isTerminal bool) (handle *C.verbatim_record, err error) {
	if err = checkText(spoolDir); err != nil {
		return nil, err
	}
	err = withText(path, func(path *C.char) C.int32_t {
		return C.verbatim_record_load(path, terminated(spoolDir), &handle)
	})
	return handle, checkMode(handle, isTerminal, err)
}

func checkMode(handle *C.verbatim_record, isTerminal bool, err error) error {
	var ending C.verbatim_ending
	if err == nil && C.verbatim_record_ending(handle, &ending) == C.VERBATIM_OK && bool(ending.is_terminal) != isTerminal {
		free(unsafe.Pointer(handle))
		return &libraryError{ErrRecord, "the record is of the other mode: terminal, or structured"}
	}
	return err
}

// Close gives the record's output back at once. Its fields stay readable.
func (s *source) Close() error {
	s = s.orNone()
	s.borrowers.Lock()
	defer s.borrowers.Unlock()
	free(unsafe.Pointer(s.handle))
	return nil
}

// String is the ending, in words that follow "the command".
func (s *source) String() string { return s.orNone().summary }

// A CheckError is a record that is not a success, or whose stdout was cut unasked.
type CheckError struct {
	Record *Record
	error
}

// Unwrap gives [ErrOutcome].
func (e *CheckError) Unwrap() error { return e.error }

// Check returns a [*CheckError] unless the command succeeded and its stdout is as whole as asked for.
func (r *Record) Check() error {
	defer runtime.KeepAlive(r)
	source := r.library()
	if err := do(func() C.int32_t { return C.verbatim_record_check(source.handle) }); err != nil {
		return &CheckError{r, cmp.Or(source.err, err)}
	}
	return nil
}

func (r *Record) library() *source {
	if r == nil {
		r = &Record{}
	}
	return r.source.orNone()
}
