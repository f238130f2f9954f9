package verbatim

import (
	"errors"
	"testing"
)

func newLocalClient(t *testing.T) *Client {
	client, err := NewClient(SSHConfig("none"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { client.Close() })
	return client
}

func TestAnErrorDuringEventsIsReturned(t *testing.T) {
	call, _ := newLocalClient(t).StartLocal(t.Context(), "sleep", Args("300"))
	call.release()
	for range call.Events() {
	}
	if _, err := call.Wait(); !errors.Is(call.Err(), ErrClosed) || err == nil {
		t.Errorf("got %v and %v", call.Err(), err)
	}
}

func TestAnErrorDuringRunManyIsEachHostsRecord(t *testing.T) {
	hosts, _ := newLocalClient(t).startMany(t.Context(), []string{"127.0.0.1", "127.0.0.2"}, "true", []Option{Port(1)})
	hosts.release()
	told := map[int]bool{}
	for index, record := range hosts.all {
		told[index] = errors.Is(record.Check(), ErrClosed) && record.MayBeRunning && !record.RetrySafe
	}
	if !told[0] || !told[1] {
		t.Errorf("got %v", told)
	}
}

func TestAZeroRecordGivesErrors(t *testing.T) {
	record := &Record{}
	_, bytesErr := record.Stdout.Bytes()
	_, _, keptErr := record.Stderr.Kept()
	_, viewErr := record.Transcript()
	_, searchErr := record.Search("a", -1)
	_, parseErr := record.Parse(Lines)
	for _, err := range []error{record.Check(), (*Record)(nil).Check(), record.Save(t.TempDir() + "/r"), bytesErr, keptErr, viewErr, searchErr, parseErr} {
		if !errors.Is(err, ErrInvalid) {
			t.Errorf("got %v", err)
		}
	}
	if record.String() != "has no record" || record.Close() != nil {
		t.Error("it cannot be described or closed")
	}
}
