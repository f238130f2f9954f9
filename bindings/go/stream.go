package verbatim

// #include <verbatim.h>
import "C"

import (
	"bytes"
	"io"
	"iter"
	"runtime"
)

// A Stream is what one stream carried, and what was kept of it.
type Stream struct {
	source *source
	index  C.uint32_t

	Truncated      bool
	BytesSeen      *uint64 `json:"bytes_seen"`
	BytesRetained  uint64  `json:"bytes_retained"`
	BytesDiscarded *uint64 `json:"bytes_discarded"`
	// End is eof, abandoned, lost or not_opened.
	End string
	// EndChosen means that [Linger] is why it was abandoned.
	EndChosen bool `json:"end_chosen"`
	// Tail is set if the last bytes were kept, after a gap.
	Tail   *struct{ Offset uint64 }
	Policy string
	CutBy  string `json:"cut_by"`
	// CutReason is why a spool file failed, if that is what cut it.
	CutReason string `json:"cut_reason"`
	SHA256    string
}

// A Line is without its newline. It is unfinished if a gap or the end came before that.
type Line struct {
	Offset   uint64
	Data     []byte
	Finished bool
}

// Borrow lends the whole stream, without a copy, until use returns; it must not be written to. It
// fails with [ErrOutcome] if the stream was cut or was not seen to end.
func (s *Stream) Borrow(use func(whole []byte) error) error {
	source := s.source.orNone()
	source.borrowers.RLock()
	defer source.borrowers.RUnlock()
	var whole C.verbatim_bytes
	if err := do(func() C.int32_t { return C.verbatim_record_bytes(source.handle, s.index, &whole) }); err != nil {
		return err
	}
	return use(borrow(whole))
}

// Bytes is a copy of the whole stream. It fails as [Stream.Borrow] does.
func (s *Stream) Bytes() (copied []byte, err error) {
	err = s.Borrow(func(whole []byte) error {
		copied = make([]byte, len(whole))
		if len(whole) == 0 {
			return nil
		}
		return do(func() C.int32_t {
			return C.verbatim_record_copy(s.source.handle, s.index, start(copied), C.size_t(len(copied)))
		})
	})
	return copied, err
}

// WriteTo writes the whole stream, without a copy. It fails as [Stream.Borrow] does.
func (s *Stream) WriteTo(writer io.Writer) (int64, error) {
	var count int
	err := s.Borrow(func(whole []byte) (err error) {
		count, err = writer.Write(whole)
		return err
	})
	return int64(count), err
}

// Kept is a copy of whatever was kept: the bytes from offset 0, and those after any gap.
func (s *Stream) Kept() (head, tail []byte, err error) {
	source := s.source.orNone()
	source.borrowers.RLock()
	defer source.borrowers.RUnlock()
	var kept C.verbatim_stream
	err = do(func() C.int32_t { return C.verbatim_record_stream(source.handle, s.index, &kept) })
	return bytes.Clone(borrow(kept.data)), bytes.Clone(borrow(kept.tail)), err
}

// Lines yields the lines that were kept. None spans a gap. It fails only if the record is closed.
func (s *Stream) Lines() iter.Seq2[Line, error] {
	return func(yield func(Line, error) bool) {
		defer runtime.KeepAlive(s.source)
		for next, more := uint64(0), true; more; {
			var list C.verbatim_list
			if err := do(func() C.int32_t {
				return C.verbatim_record_lines(s.source.orNone().handle, s.index, C.uint64_t(next), 4096, &list)
			}); err != nil {
				yield(Line{}, err)
				return
			}
			more = list.count > 0
			for _, line := range takeList(list, func(item C.verbatim_item, data []byte) Line {
				return Line{uint64(item.offset), data, bool(item.finished)}
			}) {
				if !yield(line, nil) {
					return
				}
				if next = line.Offset + uint64(len(line.Data)); line.Finished {
					next++
				}
			}
		}
	}
}
