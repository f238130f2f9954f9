"""Makes a record with asyncssh, which reports more of a signal than libssh2 does.

python record_asyncssh.py SSH_CONFIG HOST COMMAND
"""

import asyncio
import sys

import asyncssh
from verbatim_ssh import Record, Recorder


class Feeder(asyncssh.SSHClientSession[bytes]):
    """Tells a recorder what happens on a channel, and does what it says."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.done = asyncio.Event()
        self.timer: asyncio.TimerHandle | None = None

    def feed(self, kind: str, **fields: object) -> None:
        actions = self.recorder.feed(kind, **fields)  # type: ignore[arg-type]
        for signal in actions.signals:
            self.channel.send_signal(signal)
        if actions.close:
            self.channel.close()
        if actions.terminate:
            self.done.set()
        if self.timer:
            self.timer.cancel()
        if actions.tick_in is not None:
            self.timer = asyncio.get_running_loop().call_later(actions.tick_in, self.feed, "tick")

    def connection_made(self, chan: asyncssh.SSHClientChannel[bytes]) -> None:
        self.channel, self.connection = chan, chan.get_connection()
        self.feed("dispatched")

    def session_started(self) -> None:
        self.feed("started")
        self.channel.write_eof()
        self.feed("stdin_closed")

    def data_received(self, data: bytes, datatype: int | None) -> None:
        self.feed("data", stream="stderr" if datatype else "stdout", data=data)

    def eof_received(self) -> bool:
        self.feed("end_of_stream", stream="stdout")
        self.feed("end_of_stream", stream="stderr")
        return True

    def exit_status_received(self, status: int) -> None:
        self.feed("exit_status", number=status)

    def exit_signal_received(self, signal: str, core_dumped: bool, msg: str, lang: str) -> None:
        self.feed("exit_signal", name=signal, number=1 + core_dumped, text=msg)

    def connection_lost(self, exc: Exception | None) -> None:
        # A server's disconnect ends a channel just as a close does, and the connection a moment later.
        asyncio.get_running_loop().call_soon(self.end, exc)

    def end(self, exc: Exception | None) -> None:
        if exc or self.connection.is_closed():
            text = str(exc or "the server ended the connection")
            self.feed("transport_failed", name="stream", code="connection_lost", text=text)
        else:
            self.feed("closed")


async def run(config: str, host: str, command: str) -> Record:
    async with asyncssh.connect(host, config=config) as connection:
        feeder = Feeder(Recorder(host, command, timeout=30))
        await connection.create_session(lambda: feeder, command, encoding=None)
        await feeder.done.wait()
        return feeder.recorder.finish()


if __name__ == "__main__":
    print(asyncio.run(run(*sys.argv[1:])).to_json())
