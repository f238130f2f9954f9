package verbatim

/*
#include <verbatim.h>
extern int64_t verbatimAnswer(size_t, verbatim_prompt *, char *, size_t);
*/
import "C"

import (
	"context"
	"iter"
	"runtime"
	"unsafe"
)

// A Client runs commands, and keeps connections open for the next ones.
type Client struct {
	handle    *C.verbatim_client
	promptKey uint64
}

// NewClient makes a client, which by default reads the same configuration as ssh.
func NewClient(given ...Option) (*Client, error) {
	options, client := gather(given), Client{promptKey: promptKeys.Add(1)}
	var answer C.verbatim_answer
	if options.remove(promptMark) {
		answer = C.verbatim_answer(C.verbatimAnswer)
	}
	err := withSettings(options.settings, func(settings *C.verbatim_setting, count C.size_t) C.int32_t {
		return C.verbatim_client_new(settings, count, answer, C.size_t(client.promptKey), &client.handle)
	})
	if err != nil {
		return nil, err
	}
	if answer != nil {
		prompts.Store(client.promptKey, options.prompt)
	}
	runtime.AddCleanup(&client, Client.release, client)
	return &client, nil
}

// Close cancels the running calls, and waits until they have been stopped.
func (c *Client) Close() error {
	defer runtime.KeepAlive(c)
	return do(func() C.int32_t { return C.verbatim_client_close(c.handle, -1) })
}

func (c Client) release() {
	prompts.Delete(c.promptKey)
	free(unsafe.Pointer(c.handle))
}

// SetBudget sets the bytes that all calls and records in the process share (256 MiB and 4 GiB).
func SetBudget(memory, spool uint64) {
	C.verbatim_set_budget(C.uint64_t(memory), C.uint64_t(spool))
}

// Run runs a line for the remote shell, or with [Args] a program. When ctx ends, the command is
// stopped and the record says so; an error means that nothing was sent.
func (c *Client) Run(ctx context.Context, destination, command string, given ...Option) (*Record, error) {
	return c.run(ctx, gather(given, setting{"destination", destination}).withCommand(command, false))
}

// RunLocal runs a program, with its [Args], without a shell and in a process group of its own.
func (c *Client) RunLocal(ctx context.Context, program string, given ...Option) (*Record, error) {
	return c.run(ctx, gather(given).withCommand(program, true))
}

// Start is [Client.Run] with live events. Call [Call.Wait] in the end.
func (c *Client) Start(ctx context.Context, destination, command string, given ...Option) (*Call, error) {
	return c.startCall(ctx, gather(given, setting{"destination", destination}).withCommand(command, false))
}

// StartLocal is [Client.RunLocal] with live events. Call [Call.Wait] in the end.
func (c *Client) StartLocal(ctx context.Context, program string, given ...Option) (*Call, error) {
	return c.startCall(ctx, gather(given).withCommand(program, true))
}

func (c *Client) run(ctx context.Context, options options) (*Record, error) {
	options.settings = append(options.settings, noEvents)
	call, err := c.startCall(ctx, options)
	if err != nil {
		return nil, err
	}
	return call.Wait()
}

// RunMany runs a command on every destination, and yields each record with the position of its
// destination, as they finish. When ctx ends, every host still gets a record. Range over the
// result once; breaking off cancels the rest.
func (c *Client) RunMany(ctx context.Context, destinations []string, command string, given ...Option) (iter.Seq2[int, *Record], error) {
	options := gather(append([]Option{set("destination", destinations...)}, given...)).withCommand(command, false)
	many, err := c.start(ctx, options, startMany)
	if err != nil {
		return nil, err
	}
	return func(yield func(int, *Record) bool) {
		defer many.release()
		for {
			var index C.size_t
			var handle *C.verbatim_record
			status, err := many.await(context.Background(), C.VERBATIM_FOR_OUTPUT, func(timeout C.int64_t) C.int32_t {
				return C.verbatim_call_next_record(many.handle, timeout, &index, &handle)
			})
			if err != nil || status == C.VERBATIM_END || !yield(int(index), newRecord(handle)) {
				return
			}
		}
	}, nil
}
