// Makes a record with golang.org/x/crypto/ssh and the bare core.
//
//	go run ./xcrypto HOST:PORT USER KEY_FILE KNOWN_HOSTS COMMAND
package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
	"verbatim"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	if len(os.Args) != 6 {
		log.Fatal("usage: xcrypto HOST:PORT USER KEY_FILE KNOWN_HOSTS COMMAND")
	}
	address, command := os.Args[1], os.Args[5]
	client := must(ssh.Dial("tcp", address, &ssh.ClientConfig{
		User:              os.Args[2],
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(must(ssh.ParsePrivateKey(must(os.ReadFile(os.Args[3])))))},
		HostKeyCallback:   must(knownhosts.New(os.Args[4])),
		HostKeyAlgorithms: []string{ssh.KeyAlgoED25519},
	}))
	defer client.Close()
	recorder := must(verbatim.NewRecorder("ssh://"+address, command, verbatim.Timeout(30*time.Second)))
	channel, requests, err := client.OpenChannel("session", nil)
	if err != nil {
		log.Fatal(err)
	}

	messages := make(chan verbatim.Message)
	go observe(client, channel, requests, command, messages)
	var tick <-chan time.Time
	for actions := (verbatim.Actions{}); !actions.Terminate; {
		message := verbatim.Message{Kind: "tick"}
		select {
		case message = <-messages:
		case <-tick:
		}
		actions, tick = must(recorder.Feed(message)), nil
		if actions.SendTerm {
			channel.SendRequest("signal", false, ssh.Marshal(struct{ Name string }{"TERM"}))
		}
		if actions.SendKill {
			channel.SendRequest("signal", false, ssh.Marshal(struct{ Name string }{"KILL"}))
		}
		if actions.Close {
			channel.Close()
		}
		if !actions.TickAt.IsZero() {
			tick = time.After(time.Until(actions.TickAt))
		}
	}
	fmt.Printf("%s\n", must(must(recorder.Finish()).MarshalJSON()))
}

func observe(client *ssh.Client, channel ssh.Channel, requests <-chan *ssh.Request, command string, messages chan<- verbatim.Message) {
	messages <- verbatim.Message{Kind: "dispatched"}
	if accepted, err := channel.SendRequest("exec", true, ssh.Marshal(struct{ Line string }{command})); accepted {
		messages <- verbatim.Message{Kind: "started"}
	} else if err == nil {
		messages <- verbatim.Message{Kind: "refused", Code: "exec_refused", Text: "the server refused the command"}
	}
	channel.CloseWrite()
	messages <- verbatim.Message{Kind: "stdin_closed"}

	// The library buffers each stream apart, so their order is not observed.
	var readers sync.WaitGroup
	for index, stream := range []io.Reader{channel, channel.Stderr()} {
		readers.Add(1)
		go func() {
			defer readers.Done()
			for err := error(nil); err == nil; {
				buffer, count := make([]byte, 32<<10), 0
				count, err = stream.Read(buffer)
				messages <- verbatim.Message{Kind: "unordered_data", Stderr: index == 1, Data: buffer[:count]}
			}
		}()
	}
	for request := range requests {
		var status struct{ Number uint32 }
		var signal struct {
			Name           string
			CoreDumped     bool
			Text, Language string
		}
		if request.Type == "exit-status" && ssh.Unmarshal(request.Payload, &status) == nil {
			messages <- verbatim.Message{Kind: "exit_status", Number: uint64(status.Number)}
		} else if request.Type == "exit-signal" && ssh.Unmarshal(request.Payload, &signal) == nil {
			dumped := map[bool]uint64{false: 1, true: 2}[signal.CoreDumped]
			messages <- verbatim.Message{Kind: "exit_signal", Name: signal.Name, Number: dumped, Text: signal.Text}
		}
		request.Reply(false, nil)
	}
	readers.Wait()

	// A lost connection ends a channel just as a close does. Only a live one still answers.
	if _, _, err := client.SendRequest("keepalive@openssh.com", true, nil); err != nil {
		messages <- verbatim.Message{Kind: "transport_failed", Name: "stream", Code: "connection_lost", Text: err.Error()}
	} else {
		messages <- verbatim.Message{Kind: "closed"}
	}
}
