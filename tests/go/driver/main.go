// Makes the conformance suite's call, from stdin, and prints its record.
package main

import (
	"context"
	"encoding/json"
	"os"
	"strings"
	"time"

	"verbatim"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	var call struct {
		SSHConfig          string `json:"ssh_config"`
		Host, Command, Cwd string
		Argv               []string
		Env                map[string]string
		TimeoutMs          time.Duration `json:"timeout_ms"`
		GraceMs            time.Duration `json:"grace_ms"`
		LingerMs           time.Duration `json:"linger_ms"`
		KillGroup          bool          `json:"kill_group"`
		StdoutLimit        []int64       `json:"stdout_limit"`
		StderrLimit        []int64       `json:"stderr_limit"`
		SpoolDir           string        `json:"spool_dir"`
		InputFile          string        `json:"input_file"`
	}
	must(0, json.NewDecoder(os.Stdin).Decode(&call))

	var options []verbatim.Option
	if call.Argv != nil {
		call.Command, options = call.Argv[0], append(options, verbatim.Args(call.Argv[1:]...))
	}
	for name, value := range call.Env {
		options = append(options, verbatim.Env(name, value))
	}
	if call.Cwd != "" {
		options = append(options, verbatim.Dir(call.Cwd))
	}
	if call.GraceMs > 0 {
		options = append(options, verbatim.Grace(call.GraceMs*time.Millisecond))
	}
	if call.LingerMs > 0 {
		options = append(options, verbatim.Linger(call.LingerMs*time.Millisecond))
	}
	if call.KillGroup {
		options = append(options, verbatim.KillGroup())
	}
	if call.StdoutLimit != nil {
		options = append(options, verbatim.StdoutLimit(call.StdoutLimit[0], call.StdoutLimit[1]))
	}
	if call.StderrLimit != nil {
		options = append(options, verbatim.StderrLimit(call.StderrLimit[0], call.StderrLimit[1]))
	}
	if call.SpoolDir != "" {
		options = append(options, verbatim.SpoolDir(call.SpoolDir))
	}
	if call.InputFile != "" {
		options = append(options, verbatim.Stdin(must(os.Open(call.InputFile))))
	}
	ctx := context.Background()
	if call.TimeoutMs > 0 {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, call.TimeoutMs*time.Millisecond)
		defer cancel()
	}

	client := must(verbatim.NewClient(verbatim.SSHConfig(call.SSHConfig)))
	var record *verbatim.Record
	if call.Host == "" {
		record = must(client.RunLocal(ctx, call.Command, options...))
	} else {
		record = must(client.Run(ctx, call.Host, call.Command, options...))
	}

	// The typed fields must say what the JSON says.
	text := string(must(record.MarshalJSON()))
	head, tail, err := record.Stdout.Kept()
	status := string(must(json.Marshal(record.Termination.ExitStatus)))
	if err != nil || uint64(len(head)+len(tail)) != record.Stdout.BytesRetained ||
		!strings.Contains(text, `"kind":"`+record.Termination.Kind+`","exit_status":`+status) {
		panic("the typed fields differ from the JSON")
	}
	must(os.Stdout.WriteString(text))
}
