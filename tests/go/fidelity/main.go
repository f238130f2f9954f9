// Command fidelity prints all that x/crypto/ssh tells of a command: fidelity HOST PORT LINE
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"golang.org/x/crypto/ssh"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	key := must(ssh.ParsePrivateKey(must(os.ReadFile(os.Getenv("VERBATIM_LAB") + "/id"))))
	config := ssh.ClientConfig{User: "lab", Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, HostKeyCallback: ssh.InsecureIgnoreHostKey()}
	session := must(must(ssh.Dial("tcp", "127.0.0.1:"+os.Args[2], &config)).NewSession())
	var stdout, stderr strings.Builder
	session.Stdout, session.Stderr = &stdout, &stderr
	err := session.Run(os.Args[3])
	report := map[string]any{"stdout": stdout.String(), "stderr": stderr.String(), "error": fmt.Sprint(err)}
	if exit := (*ssh.ExitError)(nil); errors.As(err, &exit) {
		report["status"] = exit.ExitStatus()
	} else if err == nil {
		report["status"] = 0
	}
	must(0, json.NewEncoder(os.Stdout).Encode(report))
}
