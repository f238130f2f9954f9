package verbatim

// #include <verbatim.h>
import "C"

import (
	"math"
	"runtime"
)

// A Hit is a match. It may span events, and never spans a gap.
type Hit struct {
	Stream string
	Offset uint64
	// Seq is the event in which it starts, if that was kept.
	Seq  *uint64
	Data []byte
}

func (s *source) view(name string, given ...Option) ([]byte, error) {
	defer runtime.KeepAlive(s)
	var text C.verbatim_buffer
	err := withSettings(gather(given).settings, func(settings *C.verbatim_setting, count C.size_t) C.int32_t {
		return C.verbatim_record_view(s.orNone().handle, terminated(name), settings, count, &text)
	})
	return take(text), err
}

// MarshalJSON gives the record in its standard form.
func (s *source) MarshalJSON() ([]byte, error) { return s.view("json") }

// Save writes the JSON to a private file, without holding it in memory.
func (s *source) Save(path string) error {
	defer runtime.KeepAlive(s)
	return withText(path, func(path *C.char) C.int32_t {
		return C.verbatim_record_save(s.orNone().handle, terminated("json"), nil, 0, path)
	})
}

// Transcript is text for a person: the status strip, then labelled rows in observed order.
func (s *source) Transcript() (string, error) {
	text, err := s.view("transcript")
	return string(text), err
}

// Excerpt is text for an agent, with at most so many bytes of each stream.
func (s *source) Excerpt(stdout, stderr int) (string, error) {
	text, err := s.view("excerpt", number("stdout", stdout), number("stderr", stderr))
	return string(text), err
}

// Redact gives the JSON of a copy, marked as derived, in which every match is overwritten with *.
func (s *source) Redact(patterns ...string) ([]byte, error) {
	return s.view("redacted", set("pattern", patterns...))
}

// Search finds up to limit matches, or all if that is negative, of a regular expression in the
// syntax of Rust's regex crate.
func (s *source) Search(pattern string, limit int) ([]Hit, error) {
	defer runtime.KeepAlive(s)
	if limit < 0 {
		limit = math.MaxInt
	}
	var list C.verbatim_list
	err := withText(pattern, func(pattern *C.char) C.int32_t {
		return C.verbatim_record_search(s.orNone().handle, pattern, C.size_t(limit), &list)
	})
	return takeList(list, func(item C.verbatim_item, data []byte) Hit {
		hit := Hit{Stream: s.labels[item.stream], Offset: uint64(item.offset), Data: data}
		if seq := uint64(item.seq); seq > 0 {
			hit.Seq = &seq
		}
		return hit
	}), err
}
