"""Banners (INFO) and the trace of connections (DEBUG), through the logger `verbatim_ssh`."""

import atexit
import logging
from typing import Any

from . import _abi
from ._abi import ffi, lib

logger = logging.getLogger("verbatim_ssh")
logger.addHandler(logging.NullHandler())

_LEVELS = {lib.VERBATIM_LOG_DEBUG: logging.DEBUG, lib.VERBATIM_LOG_INFO: logging.INFO}
_level: int = lib.VERBATIM_LOG_OFF


def _forward(_context: int, level: int, line: Any) -> None:
    logger.log(_LEVELS[level], "%s", _abi.text(line))


_forward_from_c = ffi.callback("verbatim_logger", _forward)


def follow_level() -> None:
    """Has the library make just the lines that the logger would pass on."""
    global _level
    wanted = (ours for ours, level in _LEVELS.items() if logger.isEnabledFor(level))
    if (level := next(wanted, lib.VERBATIM_LOG_OFF)) != _level:
        _level = level
        lib.verbatim_set_logger(level, _forward_from_c, 0)


# A thread of the library's must not call into an interpreter that has gone.
atexit.register(lib.verbatim_set_logger, lib.VERBATIM_LOG_OFF, ffi.NULL, 0)
