package verbatim

/*
#include <verbatim.h>
extern void verbatimLog(size_t, int32_t, char *);
*/
import "C"

import (
	"context"
	"log/slog"
	"sync/atomic"
)

var logger atomic.Pointer[slog.Logger]

// SetLogger sends every client's banners to a logger at level Info, and the trace of its connections at
// level Debug. By default, and with nil, nothing is logged.
func SetLogger(to *slog.Logger) {
	logger.Store(to)
	level := C.int32_t(C.VERBATIM_LOG_DEBUG)
	if to == nil {
		level = C.VERBATIM_LOG_OFF
	}
	C.verbatim_set_logger(level, C.verbatim_logger(C.verbatimLog), 0)
}

//export verbatimLog
func verbatimLog(_ C.size_t, level C.int32_t, line *C.char) {
	severity := slog.LevelDebug
	if level == C.VERBATIM_LOG_INFO {
		severity = slog.LevelInfo
	}
	if to := logger.Load(); to != nil {
		to.Log(context.Background(), severity, C.GoString(line))
	}
}
