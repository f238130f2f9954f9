package verbatim

import (
	"io"
	"strconv"
	"strings"
	"time"
)

// An Option sets something about a client, a call or a parser. One that does not apply where it is
// given is an error.
type Option func(*options)

type options struct {
	settings []setting
	stdin    io.Reader
	prompt   func(Prompt) (string, bool)
	onLine   func(HostLine)
}

func gather(given []Option, settings ...setting) options {
	gathered := options{settings: settings}
	for _, option := range given {
		option(&gathered)
	}
	return gathered
}

func set(name string, values ...string) Option {
	return func(o *options) {
		for _, value := range values {
			o.settings = append(o.settings, setting{name, value})
		}
	}
}

func number[T int | int64 | uint32](name string, value T) Option {
	return set(name, strconv.FormatInt(int64(value), 10))
}

func seconds(name string, value time.Duration) Option {
	return set(name, strconv.FormatFloat(value.Seconds(), 'f', -1, 64))
}

func both(first, second Option) Option {
	return func(o *options) { first(o); second(o) }
}

// SSHConfig has a client read this file instead of the usual ones, as ssh -F.
func SSHConfig(path string) Option { return set("ssh_config", path) }

// SSHOption gives a client or a call an ssh_config setting, as ssh -o.
func SSHOption(setting string) Option { return set("option", setting) }

// Link chooses what carries a client's connections: "auto", "libssh2" or "openssh".
func Link(name string) Option { return set("link", name) }

// MaxChannels limits a client's calls on one connection (10).
func MaxChannels(count int) Option { return number("max_channels", count) }

// MaxConnections limits a client's connections to one destination (128).
func MaxConnections(count int) Option { return number("max_connections", count) }

// IdleTimeout is how long a client keeps an unused connection (60 s).
func IdleTimeout(timeout time.Duration) Option { return seconds("idle_timeout", timeout) }

// OnPrompt has a client answer questions while logging in, one at a time. False declines.
func OnPrompt(answer func(Prompt) (string, bool)) Option {
	return func(o *options) {
		o.prompt = answer
		o.settings = append(o.settings, setting{promptMark, ""})
	}
}

// User is the login name, as ssh -l.
func User(name string) Option { return set("user", name) }

// Port is the port, as ssh -p.
func Port(port int) Option { return number("port", port) }

// Identity adds a private key file, as ssh -i.
func Identity(path string) Option { return set("identity", path) }

// Jump names jump hosts, separated by commas, as ssh -J.
func Jump(hosts string) Option { return set("jump", hosts) }

// Args makes the command a program with these arguments, each passed on literally.
func Args(words ...string) Option { return both(set(argvMark, ""), set("arg", words...)) }

// Dir is the directory to run in. If it cannot be entered, the command does not start.
func Dir(path string) Option { return set("cwd", path) }

// Env adds a variable. Its value enters no record and no command line.
func Env(name, value string) Option {
	// The library refuses such a name, which it could not otherwise tell from the value.
	return set("env", strings.ReplaceAll(name, "=", " ")+"="+value)
}

// Input sends these bytes to stdin, which by default is empty.
func Input(data []byte) Option { return set("input", string(data)) }

// Stdin streams source to the command. If it fails, the call is cancelled. Nil is no input.
func Stdin(source io.Reader) Option {
	if source == nil {
		return func(*options) {}
	}
	return both(set("pipe_stdin", "1"), func(o *options) { o.stdin = source })
}

// Timeout stops the command this long after its call begins. A context's deadline does the same,
// but for many hosts this one counts from the start of each.
func Timeout(timeout time.Duration) Option { return seconds("timeout", timeout) }

// Grace is the time from TERM to KILL (5 s).
func Grace(grace time.Duration) Option { return seconds("grace", grace) }

// Linger stops reading after this much silence once the command has exited, even if a background
// process still holds its streams. By default a call reads until they end.
func Linger(silence time.Duration) Option { return seconds("linger", silence) }

// StdoutLimit is how many of the first and the last bytes to keep (256 MiB and 64 KiB).
func StdoutLimit(head, tail int64) Option {
	return both(number("stdout_head", head), number("stdout_tail", tail))
}

// StderrLimit is how many of the first and the last bytes to keep (16 KiB and 240 KiB).
func StderrLimit(head, tail int64) Option {
	return both(number("stderr_head", head), number("stderr_tail", tail))
}

// StopAtLimit stops the command when a stream passes its limit.
func StopAtLimit() Option { return set("stop_at_limit", "1") }

// MaxEvents is how many events keep their place in the order (4,096).
func MaxEvents(count int) Option { return number("max_events", count) }

// Digest records a SHA-256 of every byte seen on each stream.
func Digest() Option { return set("digest", "1") }

// SpoolDir keeps streams past 1 MiB as files, to which the record's JSON then refers.
func SpoolDir(path string) Option { return set("spool_dir", path) }

// NoCleanup never stops a local helper's children that hold its streams open after it has exited.
func NoCleanup() Option { return set("cleanup", "0") }

// KillGroup also stops a remote command by running kill, for a server that ignores signals.
func KillGroup() Option { return set("kill_group", "1") }

// SkipWhenLagging has a slow reader of events told what it missed, instead of slowing the call.
func SkipWhenLagging() Option { return set("skip_when_lagging", "1") }

// Parallel is how many hosts [Client.RunMany] works on at once (32).
func Parallel(count int) Option { return number("parallel", count) }

// MaxFailures has [Client.RunMany] start no more hosts once so many have failed. The records of the
// others say that nothing was sent.
func MaxFailures(count int) Option { return number("max_failures", count) }

// OnLine has [Client.RunMany] call a function with each line of output as it comes, between records.
func OnLine(function func(HostLine)) Option {
	return both(set("live", "1"), func(o *options) { o.onLine = function })
}

// RecordTo has [Client.RunMany] save each host's record in a file as it finishes, one a line.
func RecordTo(path string) Option { return set("record", path) }

// Retry gives [Hosts] those that an earlier [RecordTo] file shows to be safe to retry. It has
// [Client.RunMany] refuse any other, and add the new records to that file.
func Retry(path string) Option { return set("retry", path) }

// HostFile gives [Hosts] a file with one on each line.
func HostFile(path string) Option { return set("file", path) }

// Exclude has [Hosts] leave these out.
func Exclude(hosts string) Option { return set("exclude", hosts) }

// Term is a terminal's kind and size (xterm, 80 by 24).
func Term(kind string, columns, rows int) Option {
	return both(set("term", kind), both(number("columns", columns), number("rows", rows)))
}

// MaxInput is how much may be typed into a terminal in all (1 MiB).
func MaxInput(size int64) Option { return number("max_input", size) }

// Status has a parser accept this exit status instead of 0. It may be repeated.
func Status(status uint32) Option { return number("status", status) }

// AllowEmpty has a parser take empty output as no pieces, or JSON's null.
func AllowEmpty() Option { return set("allow_empty", "1") }

// StartAfter has a parser pass over stdout up to the end of marker.
func StartAfter(marker string) Option { return set("start_after", marker) }

// These are taken out where they apply. Anywhere else, the library refuses them.
const (
	promptMark = "OnPrompt"
	argvMark   = "Args"
)

// remove takes out the settings of this name, and reports whether there were any.
func (o *options) remove(name string) bool {
	kept := o.settings[:0]
	for _, it := range o.settings {
		if it.name != name {
			kept = append(kept, it)
		}
	}
	removed := len(kept) < len(o.settings)
	o.settings = kept
	return removed
}

// withCommand puts the command in front: as a shell line, or as a program if it has Args.
func (o options) withCommand(command string, isProgram bool) options {
	name := "command"
	if o.remove(argvMark) || isProgram {
		name = "arg"
	}
	o.settings = append([]setting{{name, command}}, o.settings...)
	return o
}
