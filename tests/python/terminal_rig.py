"""A program at a real terminal of a given size, which tmux provides."""

import shlex
import subprocess

from mcp_rig import VERBATIM, until


class Terminal:
    def __init__(self, rig, *arguments, size=(100, 30)):
        self.tmux, self.env = ["tmux", "-u", "-S", rig.home / "tmux"], dict(rig.env)
        # It is none of the server's processes.
        del self.env["RIG"]
        line = f'{shlex.join(map(str, [VERBATIM, *arguments]))}; echo "ended $?"; sleep 600'
        self.run("new-session", "-d", "-x", str(size[0]), "-y", str(size[1]), "sh", "-c", line)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.run("kill-server")

    def run(self, *arguments):
        return subprocess.check_output([*self.tmux, *arguments], env=self.env, text=True)

    def screen(self, *flags):
        return self.run("capture-pane", "-p", *flags).rstrip()

    async def at(self, *prompts):
        """The screen, once its last line ends in one of `prompts`."""
        await until(lambda: self.screen("-J").endswith(prompts))
        return self.screen()

    async def type(self, line):
        def progress():
            return self.run("display", "-p", "#{history_size} #{cursor_y}"), self.screen()

        before = progress()
        self.run("send-keys", "-l", f"{line}\n")
        await until(lambda: progress() != before)

    async def answer(self, prompt, line):
        screen = await self.at(prompt)
        await self.type(line)
        return screen
