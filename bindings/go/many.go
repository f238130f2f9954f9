package verbatim

// #include <verbatim.h>
import "C"

import (
	"context"
	"iter"
	"sync"
)

// many is a command in progress on many hosts.
type many struct {
	*running
	mutex sync.Mutex
	// owed holds the positions of the destinations whose records have not been taken.
	owed map[int]bool
	// left holds the records that came after a loop had been broken off.
	left []finished
}

type finished struct {
	index  int
	record *Record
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
	running, err := c.start(ctx, options, startMany)
	hosts := &many{running: running, owed: map[int]bool{}}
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
	var index C.size_t
	var handle *C.verbatim_record
	_, err := m.await(context.Background(), C.VERBATIM_FOR_OUTPUT, func(timeout C.int64_t) C.int32_t {
		return C.verbatim_call_next_record(m.handle, timeout, &index, &handle)
	})
	if err == nil {
		next = finished{int(index), newRecord(handle)}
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
