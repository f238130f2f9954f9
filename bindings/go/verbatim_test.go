// These tests run under verbatim-lab.
package verbatim_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"verbatim"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v, want %#v", got, want)
	}
}

func newClient(t *testing.T, options ...verbatim.Option) *verbatim.Client {
	config := verbatim.SSHConfig(filepath.Join(os.Getenv("VERBATIM_LAB"), "config"))
	client := must(verbatim.NewClient(append(options, config)...))
	t.Cleanup(func() { client.Close() })
	return client
}

func TestConcurrentCallsGetTheirOwnRecords(t *testing.T) {
	client := newClient(t)
	var group sync.WaitGroup
	for number := range 100 {
		group.Add(1)
		go func() {
			defer group.Done()
			text := fmt.Sprint(number)
			record := must(client.Run(t.Context(), "openssh", "cat; exit "+text, verbatim.Stdin(strings.NewReader(text))))
			runtime.GC()
			equal(t, string(must(record.Stdout.Bytes())), text)
			equal(t, *record.Termination.ExitStatus, uint32(number))
		}()
	}
	group.Wait()
}

func TestAContextStopsTheCommandAndTheRecordSaysWhy(t *testing.T) {
	client := newClient(t)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	equal(t, must(client.RunLocal(ctx, "sleep", verbatim.Args("300"))).String(), "timed out, then was killed by signal TERM")
	_, err := client.RunLocal(ctx, "true")
	equal(t, err, context.DeadlineExceeded)

	ctx, cancel = context.WithCancel(t.Context())
	defer cancel()
	call := must(client.Start(ctx, "openssh", "echo up; exec sleep 300"))
	for event := range call.Events() {
		if event.Kind == verbatim.Output {
			cancel()
		}
	}
	record := must(call.Wait())
	equal(t, []string{record.Termination.Kind, record.Intervention.By}, []string{"cancelled", "caller"})
	equal(t, record.Termination.ExitStatus, (*uint32)(nil))
}

func TestEventsAreWholeBesideAWaitAndCanBeAbandoned(t *testing.T) {
	client, input := newClient(t), bytes.Repeat([]byte("0123456789"), 2<<20)
	call := must(client.Start(t.Context(), "openssh", "cat", verbatim.Stdin(bytes.NewReader(input))))
	var received []byte
	for event := range call.Events() {
		if event.Kind == verbatim.Started {
			go call.Wait()
			time.Sleep(300 * time.Millisecond)
		}
		received = append(received, event.Data...)
	}
	equal(t, bytes.Equal(received, input), true)

	call = must(client.StartLocal(t.Context(), "cat", verbatim.Input(input), verbatim.Timeout(time.Minute)))
	received = nil
	for event := range call.Events() {
		equal(t, must(call.Wait()).Success, true)
		received = append(received, event.Data...)
	}
	equal(t, bytes.Equal(received, input), true)

	call = must(client.StartLocal(t.Context(), "cat", verbatim.Input(input)))
	for range call.Events() {
		break
	}
	equal(t, must(must(call.Wait()).Stdout.WriteTo(io.Discard)), int64(len(input)))
}

func TestInputHasOneSourceOrNone(t *testing.T) {
	client := newClient(t)
	equal(t, must(client.RunLocal(t.Context(), "cat", verbatim.Stdin(nil))).Success, true)
	_, err := client.RunLocal(t.Context(), "cat", verbatim.Input([]byte("a")), verbatim.Stdin(strings.NewReader("b")))
	equal(t, errors.Is(err, verbatim.ErrInvalid), true)
}

func TestAFailingReaderCancels(t *testing.T) {
	source := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(errors.New("on fire")))
	record := must(newClient(t).RunLocal(t.Context(), "wc", verbatim.Stdin(source)))
	equal(t, []any{record.Termination.Kind, record.Stdout.BytesRetained}, []any{"cancelled", uint64(0)})
}

func TestErrors(t *testing.T) {
	client := newClient(t)
	for _, option := range []verbatim.Option{verbatim.Env("A=B", "c"), verbatim.Timeout(-1), verbatim.AllowEmpty(), verbatim.OnPrompt(nil)} {
		_, err := client.Run(t.Context(), "openssh", "true", option)
		equal(t, errors.Is(err, verbatim.ErrInvalid), true)
	}
	record := must(client.Run(t.Context(), "openssh", "printf abcdef; exit 3", verbatim.StdoutLimit(2, 1)))
	var failure *verbatim.CheckError
	equal(t, errors.As(record.Check(), &failure) && failure.Record == record, true)
	_, err := record.Stdout.Bytes()
	equal(t, errors.Is(err, verbatim.ErrOutcome), true)
	head, tail, _ := record.Stdout.Kept()
	equal(t, fmt.Sprintf("%s %d %s", head, record.Stdout.Tail.Offset, tail), "ab 5 f")
	record.Close()
	_, _, err = record.Stdout.Kept()
	equal(t, errors.Is(err, verbatim.ErrClosed), true)
}

func TestViewsAndParsers(t *testing.T) {
	client := newClient(t)
	record := must(client.Run(t.Context(), "scripted", `out ["hun; err !; out ter2"]; status 0; close`))
	var words []string
	equal(t, record.ParseJSON(&words), nil)
	equal(t, words, []string{"hunter2"})
	equal(t, *must(record.Search("hunter2", -1))[0].Seq, uint64(1))
	equal(t, strings.Contains(must(record.Transcript()), "2  stderr : !"), true)
	equal(t, strings.Contains(must(record.Excerpt(4, 4)), "kept first 3 and last 1 of 11 bytes"), true)
	copied := must(verbatim.FromJSON(must(record.Redact("hunter2")), ""))
	equal(t, string(must(copied.Stdout.Bytes())), `["*******"]`)
	var failure *verbatim.ParseError
	_, err := record.Parse(verbatim.NDJSON, verbatim.StartAfter("hun"))
	equal(t, errors.As(err, &failure) && *failure.Offset == 6, true)

	path := filepath.Join(t.TempDir(), "record.json")
	equal(t, record.Save(path), nil)
	equal(t, must(json.Marshal(must(verbatim.Load(path, "")))), must(json.Marshal(record)))
	var decoded verbatim.Record
	equal(t, json.Unmarshal(must(json.Marshal(record)), &decoded), nil)
	equal(t, decoded.Success && string(must(decoded.Stdout.Bytes())) == `["hunter2"]`, true)

	call, framer := must(client.StartLocal(t.Context(), "seq", verbatim.Args("9000"))), must(verbatim.NewFramer(verbatim.NDJSON))
	count := 0
	for event := range call.Events() {
		count += len(must(framer.Push(event)))
	}
	record = must(call.Wait())
	count += len(must(framer.Finish(record)))
	for range record.Stdout.Lines() {
		count++
	}
	equal(t, count, 18000)
}

func TestManyHostsATerminalAndAPrompt(t *testing.T) {
	client := newClient(t, verbatim.OnPrompt(func(prompt verbatim.Prompt) (string, bool) { return "sesame", prompt.Kind == "password" }))
	outcomes := map[int]bool{}
	for index, record := range must(client.RunMany(t.Context(), []string{"openssh", "closed", "dropbear"}, "true", verbatim.Parallel(2))) {
		outcomes[index] = record.Success
	}
	equal(t, outcomes, map[int]bool{0: true, 1: false, 2: true})
	equal(t, must(client.Run(t.Context(), "password@scripted", "status 0; close")).Success, true)

	terminal := must(client.Terminal(t.Context(), "openssh", "read -rsp 'Secret: ' it; stty size"))
	brief, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := terminal.WaitFor(brief, "never")
	equal(t, err, context.DeadlineExceeded)
	equal(t, string(must(terminal.WaitFor(t.Context(), "Secret: "))), "Secret: ")
	equal(t, terminal.Resize(100, 30), nil)
	must(io.WriteString(terminal, "hunter2\r"))
	equal(t, string(must(must(terminal.Wait()).Terminal.Bytes())), "Secret: 30 100\r\n")
}

func TestUnmarshallingKeepsTheModesApart(t *testing.T) {
	data := must(json.Marshal(must(must(newClient(t).Terminal(t.Context(), "openssh", "printf hi")).Wait())))
	var decoded verbatim.TerminalRecord
	equal(t, json.Unmarshal(data, &decoded), nil)
	equal(t, json.Unmarshal([]byte("null"), &decoded), nil)
	equal(t, string(must(decoded.Terminal.Bytes())), "hi")
	equal(t, errors.Is(json.Unmarshal(data, &verbatim.Record{}), verbatim.ErrRecord), true)
}

func TestBreakingOffLetsTheRunningHostsFinish(t *testing.T) {
	client := newClient(t)
	records := must(client.RunMany(t.Context(), []string{"closed", "openssh", "dropbear"}, "sleep 1", verbatim.Parallel(2)))
	for range records {
		break
	}
	client.Close()
	rest := map[int][2]bool{}
	for index, record := range records {
		rest[index] = [2]bool{record.Success, record.RetrySafe}
	}
	equal(t, rest, map[int][2]bool{1: {true, false}, 2: {false, true}})
}

func TestAFleetStopsAtAFailureAndIsRetried(t *testing.T) {
	client, file := newClient(t), t.TempDir()+"/run.jsonl"
	equal(t, must(verbatim.Hosts("web[08-10],db", verbatim.Exclude("web09"))), []string{"web08", "web10", "db"})
	commands := []verbatim.HostCommand{{Destination: "openssh", Command: "echo one; exit 3"}, {Destination: "dropbear", Command: "echo two"}}
	var lines []string
	live := verbatim.OnLine(func(line verbatim.HostLine) { lines = append(lines, line.Host+" "+line.Stream+" "+string(line.Data)) })
	safe := map[int]bool{}
	for index, record := range must(client.RunEach(t.Context(), commands, verbatim.Parallel(1), verbatim.MaxFailures(1), verbatim.RecordTo(file), live)) {
		safe[index] = record.RetrySafe
		equal(t, record.Target.Fleet.Index, index)
	}
	equal(t, safe, map[int]bool{0: false, 1: true})
	equal(t, must(verbatim.Hosts("", verbatim.Retry(file))), []string{"dropbear"})
	_, err := client.RunEach(t.Context(), commands, verbatim.Retry(file))
	equal(t, errors.Is(err, verbatim.ErrInvalid), true)
	for _, record := range must(client.RunEach(t.Context(), commands[1:], verbatim.Retry(file), live)) {
		equal(t, record.Success, true)
	}
	equal(t, lines, []string{"openssh stdout one", "dropbear stdout two"})
}
