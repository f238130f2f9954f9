package verbatim

/*
#include <verbatim.h>
extern int64_t verbatimAnswer(size_t, verbatim_prompt *, char *, size_t);
*/
import "C"

import (
	"context"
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

// Close cancels the running calls, and waits for them and for any that [Client.RunMany] has left to
// finish.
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
