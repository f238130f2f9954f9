package verbatim

// #include <verbatim.h>
import "C"

import (
	"context"
	"iter"
	"strings"
	"sync"
)

// many is a command in progress on many hosts.
type many struct {
	*running
	mutex sync.Mutex
	// owed holds the positions of the destinations whose records have not been taken.
	owed map[int]bool
	// left holds the records that came after a loop had been broken off.
	left   []finished
	names  []string
	onLine func(HostLine)
}

type finished struct {
	index  int
	record *Record
}

// A HostLine is a line of one host's output, without its newline. One of over 64 KiB comes in pieces.
type HostLine struct {
	// Index is the position of its destination.
	Index        int
	Host, Stream string
	Data         []byte
	// Finished says whether a newline followed.
	Finished bool
}

// A HostCommand is a command for one host of many, with any options of its own.
type HostCommand struct {
	Destination, Command string
	Options              []Option
}

// Hosts expands a list such as "web[01-12],db1". It takes [HostFile], [Retry] and [Exclude].
func Hosts(list string, given ...Option) ([]string, error) {
	var names C.verbatim_buffer
	err := withSettings(gather(given, setting{"hosts", list}).settings, func(settings *C.verbatim_setting, count C.size_t) C.int32_t {
		return C.verbatim_hosts(settings, count, &names)
	})
	if err != nil {
		return nil, err
	}
	return strings.Fields(string(take(names))), nil
}

// RunEach is [Client.RunMany] with a different command for each host.
func (c *Client) RunEach(ctx context.Context, commands []HostCommand, given ...Option) (iter.Seq2[int, *Record], error) {
	if len(commands) == 0 {
		return c.RunMany(ctx, nil, "true", given...)
	}
	options, names := gather(given), make([]string, len(commands))
	for index, it := range commands {
		names[index] = it.Destination
		options.settings = append(options.settings, setting{"host", it.Destination})
		options.settings = append(options.settings, gather(it.Options).withCommand(it.Command, false).settings...)
	}
	hosts, err := c.startFleet(ctx, names, options)
	if err != nil {
		return nil, err
	}
	return hosts.all, nil
}

// RunMany runs a command on every destination, and yields each record with the position of its
// destination, as they finish. When ctx ends, every host still gets a record.
//
// Breaking off starts no more hosts, and lets the running ones finish. Ranging again then gives their
// records, and one for each other host which says that nothing was sent. If an error keeps a host's
// record from being read, its stand-in has an unknown outcome, and [Record.Check] returns the error.
func (c *Client) RunMany(ctx context.Context, destinations []string, command string, given ...Option) (iter.Seq2[int, *Record], error) {
	hosts, err := c.startMany(ctx, destinations, command, given)
	if err != nil {
		return nil, err
	}
	return hosts.all, nil
}

func (c *Client) startMany(ctx context.Context, destinations []string, command string, given []Option) (*many, error) {
	options := gather(append([]Option{set("destination", destinations...)}, given...)).withCommand(command, false)
	return c.startFleet(ctx, destinations, options)
}

func (c *Client) startFleet(ctx context.Context, destinations []string, options options) (*many, error) {
	running, err := c.start(ctx, options, startMany)
	hosts := &many{running: running, owed: map[int]bool{}, names: destinations, onLine: options.onLine}
	for index := range destinations {
		hosts.owed[index] = true
	}
	return hosts, err
}

func (m *many) all(yield func(int, *Record) bool) {
	// Deferred, since the loop's body may also panic.
	defer m.leave()
	for {
		next, ok := m.next()
		if !ok || !yield(next.index, next.record) {
			return
		}
	}
}

// leave collects the remaining records, so that the context stays in force until the last.
func (m *many) leave() {
	C.verbatim_call_stop_many(m.handle)
	m.mutex.Lock()
	go func() {
		defer m.mutex.Unlock()
		defer m.release()
		for len(m.owed) > 0 {
			m.left = append(m.left, m.receive())
		}
	}()
}

func (m *many) next() (next finished, ok bool) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	switch {
	case len(m.left) > 0:
		next, m.left = m.left[0], m.left[1:]
	case len(m.owed) > 0:
		next = m.receive()
	}
	return next, next.record != nil
}

// receive waits for one of the records that are owed.
func (m *many) receive() (next finished) {
	var event C.verbatim_fleet_event
	var err error
	for event.record == nil {
		_, err = m.await(context.Background(), C.VERBATIM_FOR_OUTPUT, func(timeout C.int64_t) C.int32_t {
			return C.verbatim_call_next_fleet_event(m.handle, timeout, &event)
		})
		if err != nil {
			break
		}
		if data := take(event.line); event.record == nil && m.onLine != nil {
			m.onLine(HostLine{int(event.index), m.names[event.index], streamNames[event.stream], data, bool(event.finished)})
		}
	}
	if err == nil {
		next = finished{int(event.index), newRecord(event.record)}
	} else {
		m.Cancel()
		// Every later try then fails too, so no host gets a second record.
		m.release()
		next.record = unreadRecord(err)
		for next.index = range m.owed {
			break
		}
	}
	delete(m.owed, next.index)
	return next
}
