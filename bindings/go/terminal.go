package verbatim

// #include <verbatim.h>
import "C"

import (
	"context"
	"io"
	"sync"
)

// A Terminal is a session with a remote terminal.
type Terminal struct {
	*running
	wait func() (*TerminalRecord, error)
}

// A TerminalRecord says what happened in a terminal. It has one stream, and so cannot be parsed.
type TerminalRecord struct {
	Facts
	Terminal   Stream
	Dimensions struct{ Columns, Rows int }
}

// Terminal starts a command in a remote terminal, or the login shell if command is empty. Call
// [Terminal.Wait] in the end.
func (c *Client) Terminal(ctx context.Context, destination, command string, given ...Option) (*Terminal, error) {
	options := gather(given, setting{"destination", destination})
	if command != "" {
		options = options.withCommand(command, false)
	}
	running, err := c.start(ctx, options, startTerminal)
	if err != nil {
		return nil, err
	}
	return &Terminal{running, sync.OnceValues(func() (*TerminalRecord, error) {
		defer running.release()
		handle, err := running.record()
		if err != nil {
			return nil, err
		}
		return newTerminalRecord(handle), nil
	})}, nil
}

func newTerminalRecord(handle *C.verbatim_record) *TerminalRecord {
	type fields TerminalRecord // without UnmarshalJSON
	record := &TerminalRecord{}
	record.fill(handle, (*fields)(record), &record.Terminal)
	return record
}

// Write types data. It enters the record only if the terminal echoes it.
func (t *Terminal) Write(data []byte) (int, error) { return t.write(data) }

// WaitFor returns the output up to the end of text, or any output if that is empty. It fails with
// [io.EOF] if the session ends first. If ctx ends first, the session goes on. Of a long wait, only
// the last MiB or two are returned.
func (t *Terminal) WaitFor(ctx context.Context, text string) ([]byte, error) {
	var output C.verbatim_buffer
	status, err := t.await(ctx, C.VERBATIM_FOR_OUTPUT, func(timeout C.int64_t) C.int32_t {
		return C.verbatim_call_wait_for(t.handle, start([]byte(text)), C.size_t(len(text)), timeout, &output)
	})
	if err == nil && status == C.VERBATIM_END {
		err = io.EOF
	}
	if err != nil {
		return nil, err
	}
	return take(output), nil
}

// Resize tells the server of a new size.
func (t *Terminal) Resize(columns, rows uint16) error {
	return do(func() C.int32_t { return C.verbatim_call_resize(t.handle, C.uint16_t(columns), C.uint16_t(rows)) })
}

// Wait returns the record.
func (t *Terminal) Wait() (*TerminalRecord, error) { return t.wait() }
