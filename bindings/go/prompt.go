package verbatim

// #include <verbatim.h>
import "C"

import (
	"sync"
	"sync/atomic"
	"unsafe"
)

// A Prompt is a question that comes up while logging in.
type Prompt struct {
	// Kind is host_key (answer "yes" to trust it), passphrase, password or challenge.
	Kind, Host, User, Text string
	// Echo says whether the answer may be shown as it is typed.
	Echo bool
}

// A login can outlast its client, so it finds the function by a key that may be gone.
var (
	prompts    sync.Map
	promptKeys atomic.Uint64
)

//export verbatimAnswer
func verbatimAnswer(key C.size_t, asked *C.verbatim_prompt, answer *C.char, capacity C.size_t) C.int64_t {
	function, found := prompts.Load(uint64(key))
	if !found {
		return -1
	}
	prompt := Prompt{C.GoString(asked.kind), C.GoString(asked.host), C.GoString(asked.user), C.GoString(asked.text), bool(asked.echo)}
	text, given := function.(func(Prompt) (string, bool))(prompt)
	if !given || len(text) > int(capacity) {
		return -1
	}
	return C.int64_t(copy(unsafe.Slice((*byte)(unsafe.Pointer(answer)), capacity), text))
}
