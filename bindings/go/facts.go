package verbatim

import (
	"encoding/json"
	"time"
)

// Facts are what both kinds of record have. Unknown is nil, or an empty string.
type Facts struct {
	*source `json:"-"`

	ID             string
	Command        Text
	Argv           []Text
	Cwd            Text
	EnvNames       []string `json:"env_names"`
	Notes          []string
	Target         *Target
	Dispatch       string
	Stdin          *StdinFacts
	Termination    Termination
	TimedOut       *bool `json:"timed_out"`
	Cancelled      *bool
	Intervention   *Intervention
	TransportError *TransportError `json:"transport_error"`
	StartedAt      Timestamp       `json:"started_at"`
	FinishedAt     Timestamp       `json:"finished_at"`
	DurationMs     *uint64         `json:"duration_ms"`
	// Derived is set on a redacted copy.
	Derived *Derived

	// Success means that the command exited with status 0, the transport held, and both streams ended
	// or were left by the caller's choice.
	Success bool `json:"-"`
	// RetrySafe means that the command certainly did not start.
	RetrySafe bool `json:"-"`
	// MayBeRunning means that it was sent, and nothing shows that all of it has ended.
	MayBeRunning bool `json:"-"`
}

// Termination is the first cause of the ending, and the facts that arrived with or after it.
type Termination struct {
	// Kind is exit, signal, unknown, timeout, cancelled or transport_error.
	Kind          string
	ExitStatus    *uint32 `json:"exit_status"`
	ExitSignal    string  `json:"exit_signal"`
	CoreDumped    *bool   `json:"core_dumped"`
	SignalMessage string  `json:"signal_message"`
}

// TransportError is a failure of SSH or of the spawn.
type TransportError struct{ Phase, Code, Message, Diagnostics string }

// Intervention is what was done to stop the command.
type Intervention struct {
	By, Phase string
	Signals   []string
	Closed    bool
	GroupKill bool `json:"group_kill"`
}

// Target is where the command was to run. A local one has only its kind.
type Target struct {
	Kind, Alias, User, Host string
	Port                    *uint16
	HostKey                 string `json:"host_key"`
	Jumps                   []Target
	// Link is libssh2 or openssh.
	Link string
	// Destination is as a fleet's list had it.
	Destination string
	Fleet       *FleetPlace
}

// StdinFacts say how much input was sent, and whether that was all of it.
type StdinFacts struct {
	BytesSent uint64 `json:"bytes_sent"`
	End       string
}

// Derived says what was overwritten in a redacted copy.
type Derived struct {
	Kind   string
	Fields []string
	Masked []struct {
		Stream         string
		Offset, Length uint64
	}
}

// An Event is a run of retained bytes in one stream, at its place in the observed order.
type Event struct {
	Seq            *uint64
	Stream         string
	Offset, Length uint64
	// Unordered means that its place relative to the other stream was not observed.
	Unordered Negated `json:"ordered"`
}

// Negated is a flag that JSON gives the other way round, so that its absence is Go's zero.
type Negated bool

// UnmarshalJSON implements [json.Unmarshaler].
func (n *Negated) UnmarshalJSON(data []byte) error {
	*n = string(data) == "false"
	return nil
}

// Text is a string whose bytes need not be UTF-8.
type Text string

// UnmarshalJSON implements [json.Unmarshaler].
func (t *Text) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(t))
	}
	var raw struct{ Base64 []byte }
	err := json.Unmarshal(data, &raw)
	*t = Text(raw.Base64)
	return err
}

// A Timestamp is a reading of the wall clock, as its producer wrote it.
type Timestamp string

// Time parses it.
func (t Timestamp) Time() (time.Time, error) { return time.Parse(time.RFC3339, string(t)) }

// A FleetPlace says which of a fleet's calls a record is of.
type FleetPlace struct {
	ID    string
	Index int
	Hosts int
}
