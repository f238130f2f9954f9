"""Fails if the engine's modules form a cycle, or one uses a layer that comes after its own."""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

Module = tuple[str, ...]

SOURCE = Path(__file__).parent.parent / "engine" / "src"
LAYERS = re.findall(r"^mod (\w+);", (SOURCE / "lib.rs").read_text(), re.MULTILINE)


def read_modules() -> dict[Module, str]:
    """Each file's code, without its comments, visibilities and unit tests."""
    modules = {}
    for path in SOURCE.rglob("*.rs"):
        parts = path.relative_to(SOURCE).with_suffix("").parts
        code = re.sub(r"//.*|pub\(in .*?\)", "", path.read_text().split("#[cfg(test)]")[0])
        modules[parts[:-1] if parts[-1] in ("mod", "lib") else parts] = code
    return modules


MODULES = read_modules()


def paths(code: str) -> Iterator[list[str]]:
    """Every path with more than one part, with each item of a `use` list as a path of its own."""
    for prefix, last in re.findall(r"((?:\w+::)+)(\w+|\{[^}]*\})", code):
        for name in re.findall(r"\w+", last):
            yield [*prefix.split("::")[:-1], name]


def home(module: Module, path: list[str]) -> Module | None:
    """The module that defines what `path` names in `module`, if that is in this crate."""
    if path[0] not in ("crate", "super", "self") and (*module, path[0]) not in MODULES:
        return None
    for name in path:
        if name in ("crate", "super", "self"):
            module = {"crate": (), "super": module[:-1], "self": module}[name]
        elif (*module, name) in MODULES:
            module = (*module, name)
        else:
            imports = paths(" ".join(re.findall(r"\buse [^;]*;", MODULES[module])))
            origins = (home(module, it) for it in imports if it[-1] == name)
            return next(filter(None, origins), module)
    return module


def faults() -> Iterator[str]:
    uses = {
        module: {home(module, path) for path in paths(code)} - {None, module}
        for module, code in MODULES.items()
        if module
    }
    for module, used in uses.items():
        name, layer = "::".join(module), LAYERS.index(module[0])
        for other in used:
            if not other or LAYERS.index(other[0]) > layer:
                yield f"{name} uses {'::'.join(other or ['crate'])}, which comes after it"
        if module[:2] != ("link", "libssh2") and re.search(
            r"\b(ssh2|libssh2_sys)::", MODULES[module]
        ):
            yield f"{name} uses libssh2, which belongs in link::libssh2"
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        yield "a cycle: " + " <- ".join("::".join(module) for module in error.args[1])


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
