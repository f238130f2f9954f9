// Verbatim's Go binding and x/crypto/ssh as contenders. ../../bench/harness.py describes what a
// contender does.
package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"strconv"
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

type counter int

func (c *counter) Write(data []byte) (int, error) {
	*c += counter(len(data))
	return len(data), nil
}

// A runner returns how many bytes a line wrote.
type runner func(line string, input io.Reader) int

func peer(lab, port string) runner {
	key := must(ssh.ParsePrivateKey(must(os.ReadFile(lab + "/id"))))
	config := ssh.ClientConfig{User: "lab", Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, HostKeyCallback: ssh.InsecureIgnoreHostKey()}
	client := must(ssh.Dial("tcp", "127.0.0.1:"+port, &config))
	return func(line string, input io.Reader) int {
		session, count := must(client.NewSession()), counter(0)
		defer session.Close()
		session.Stdin, session.Stdout = input, &count
		must(0, session.Run(line))
		return int(count)
	}
}

func ours(lab, port string) runner {
	client := must(verbatim.NewClient(verbatim.SSHConfig(lab+"/config"), verbatim.SSHOption("Port="+port)))
	return func(line string, input io.Reader) int {
		options := []verbatim.Option{verbatim.StdoutLimit(64, 0)}
		if input != nil {
			options = append(options, verbatim.Stdin(input))
		}
		// A deadline that has already passed: the whole way through the binding, and nothing else.
		if line == "" {
			line, options = "true", append(options, verbatim.Timeout(0))
		}
		record := must(client.Run(context.Background(), "bench", line, options...))
		defer record.Close()
		return int(*record.Stdout.BytesSeen)
	}
}

func cpu() time.Duration {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func main() {
	name, work, amount := os.Args[1], os.Args[2], must(strconv.Atoi(os.Args[3]))
	run := map[string]func(lab, port string) runner{"go": ours, "x/crypto": peer}[name](os.Getenv("VERBATIM_LAB"), os.Args[4])
	for range 3 {
		run("echo hi", nil)
	}
	line, input, expected, count := "echo hi", io.Reader(nil), 3, amount
	switch work {
	case "nothing":
		line, expected = "", 0
	case "download":
		line, expected, count = fmt.Sprintf("head -c %d /dev/zero", amount), amount, 1
	case "upload":
		line, input, expected, count = "wc -c", bytes.NewReader(make([]byte, amount)), len(os.Args[3])+1, 1
	}
	began, used := time.Now(), cpu()
	for range count {
		if run(line, input) != expected {
			panic("wrong output")
		}
	}
	fmt.Printf(`{"wall": %g, "cpu": %g}`+"\n", time.Since(began).Seconds()/float64(count), (cpu()-used).Seconds()/float64(count))
}
