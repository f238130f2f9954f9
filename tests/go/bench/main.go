// Verbatim's Go binding, x/crypto/ssh and encoding/json as contenders. ../../bench/harness.py
// describes what a contender does.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/crypto/ssh"
	"verbatim"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func number(name string) int { return must(strconv.Atoi(os.Getenv(name))) }

var (
	work, host, line = os.Getenv("WORK"), os.Getenv("HOST"), os.Getenv("LINE")
	input, output    = make([]byte, number("INPUT")), number("OUTPUT")
	ctx              = context.Background()
)

// An operation returns how many bytes of output it saw.
type operation func() int

type counter struct{ atomic.Int64 }

func (c *counter) Write(data []byte) (int, error) {
	c.Add(int64(len(data)))
	return len(data), nil
}

func logIn(link net.Conn) *ssh.Client {
	key := must(ssh.ParsePrivateKey(must(os.ReadFile("id"))))
	config := ssh.ClientConfig{User: "lab", Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, HostKeyCallback: ssh.InsecureIgnoreHostKey()}
	// Dropbear offers RSA even when it has no such key.
	config.HostKeyAlgorithms = []string{ssh.KeyAlgoED25519}
	connection, channels, requests, err := ssh.NewClientConn(link, "lab", &config)
	return ssh.NewClient(must(connection, err), channels, requests)
}

func peer() operation {
	address := "127.0.0.1:" + os.Getenv("PORT")
	client := logIn(must(net.Dial("tcp", address)))
	if strings.HasSuffix(host, "jumped") {
		client = logIn(must(client.Dial("tcp", address)))
	}
	for range 3 {
		must(0, must(client.NewSession()).Run("true"))
	}
	open := func() *ssh.Session {
		session := must(client.NewSession())
		if work != "run" {
			must(0, session.RequestPty("xterm", 24, 80, nil))
		}
		return session
	}
	if work == "keys" {
		session := open()
		keyboard, screen := must(session.StdinPipe()), must(session.StdoutPipe())
		must(0, session.Start(line))
		return func() int {
			must(keyboard.Write([]byte("x")))
			return must(screen.Read(make([]byte, 1)))
		}
	}
	return func() int {
		session, count := open(), &counter{}
		defer session.Close()
		session.Stdin, session.Stdout, session.Stderr = bytes.NewReader(input), count, count
		must(0, session.Run(line))
		return int(count.Load())
	}
}

func decode() int {
	var record struct{ Stdout, Stderr struct{ Data []byte } }
	must(0, json.Unmarshal(must(os.ReadFile(line)), &record))
	return len(record.Stdout.Data) + len(record.Stderr.Data)
}

func seen(record *verbatim.Record, err error) int {
	defer must(record, err).Close()
	return int(*record.Stdout.BytesSeen + *record.Stderr.BytesSeen)
}

func ours() operation {
	client, options := must(verbatim.NewClient(verbatim.SSHConfig("config"), verbatim.Link(os.Getenv("LINK")))), []verbatim.Option{}
	for range 3 {
		seen(client.Run(ctx, host, "true"))
	}
	if output > 1<<20 {
		options = append(options, verbatim.StdoutLimit(0, 0), verbatim.StderrLimit(0, 0))
	}
	switch work {
	case "load":
		return func() int { return seen(verbatim.Load(line, "")) }
	case "unsent":
		options = append(options, verbatim.Timeout(0))
	case "terminal":
		return func() int {
			record := must(must(client.Terminal(ctx, host, line, options...)).Wait())
			defer record.Close()
			return int(*record.Terminal.BytesSeen)
		}
	case "keys":
		terminal := must(client.Terminal(ctx, host, line))
		return func() int {
			must(terminal.Write([]byte("x")))
			return len(must(terminal.WaitFor(ctx, "x")))
		}
	}
	return func() int {
		if len(input) > 0 {
			return seen(client.Run(ctx, host, line, append(options, verbatim.Stdin(bytes.NewReader(input)))...))
		}
		return seen(client.Run(ctx, host, line, options...))
	}
}

func cpu() time.Duration {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	once, count := operation(decode), number("COUNT")
	switch os.Getenv("NAME") {
	case "Go":
		once = ours()
	case "x/crypto":
		once = peer()
	}
	if work == "keys" {
		once()
	}
	began, used := time.Now(), cpu()
	for range count {
		if once() != output {
			panic("wrong output")
		}
	}
	fmt.Printf(`{"wall": %g, "cpu": %g}`+"\n", time.Since(began).Seconds()/float64(count), (cpu()-used).Seconds()/float64(count))
}
