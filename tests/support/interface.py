"""Everything that a program may rely on, as names and their promises. `make interface` pins what is new."""

import inspect
import json
import pkgutil
from importlib import import_module

import click
from ledger_cli.agents.mcp_tools import Reading, Writing

import ledger
import ledger.stats
from ledger.events.formats import FORMATS
from ledger.queries.snapshot import View
from ledger.stats.grading import grade
from tests.support.shell import commands
from tests.support.tools import ROOT

PINNED = ROOT / "samples/interface.json"


def of_command(command):
    arguments = [one for one in command.params if isinstance(one, click.Argument)]
    yield "needs " + " ".join(one.name for one in command.params if one.required)
    for one in command.params:
        is_flag = getattr(one, "is_flag", False)
        names = [f"argument {arguments.index(one)}"] if one in arguments else [*one.secondary_opts, *one.opts]
        yield from (name if is_flag or one in arguments else f"{name} VALUE" for name in names)
        yield from (f"{names[-1]} {choice}" for choice in getattr(one.type, "choices", ()))
        yield from [f"${one.envvar}"] if one.envvar else ()


def of_callable(function):
    given = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    yield "needs " + " ".join(one.name for one in given if one.default is one.empty)
    for place, one in enumerate(given):
        yield f"{one.name}={one.default!r}" if isinstance(one.default, str | int | float) else one.name
        if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD):
            yield f"{one.name} at {place}"


def of_class(name, kind):
    if issubclass(kind, Exception):
        yield name, [f"exit {kind.exit_code}", *(f"is {base.__name__}" for base in kind.__mro__[1:-3])]
        return
    yield name, of_callable(kind)
    for member, value in inspect.getmembers(kind):
        if not member.startswith("_") and (inspect.isfunction(value) or inspect.ismethod(value)):
            yield f"{name}.{member}", of_callable(value)
        elif not member.startswith("_") and isinstance(value, property):
            yield f"{name}.{member}", []


def of_schema(name, schema):
    for part, definition in {"": schema, **schema.get("$defs", {})}.items():
        needs = "needs " + " ".join(definition.get("required", ()))
        yield f"{name} {part}".strip(), [needs, *definition.get("properties", ())]


def descendants(kind):
    for child in kind.__subclasses__():
        yield child
        yield from descendants(child)


def entries():
    for path, command in commands():
        yield " ".join(("ledger", *path)), of_command(command)
    public = [getattr(module, name) for module in (ledger, ledger.stats) for name in module.__all__]
    for value in (*public, grade):
        name = f"python {value.__name__}"
        yield from of_class(name, value) if inspect.isclass(value) else [(name, of_callable(value))]
    for tools in (Reading, Writing):
        yield from ((f"mcp {name}", of_callable(tool)) for name, tool in vars(tools).items() if name[0] != "_")
    for module in pkgutil.walk_packages(ledger.__path__, "ledger."):
        if not module.name.endswith(("__main__", "sitecustomize")):
            import_module(module.name)
    yield from ((f"json {view.__name__}", view.__struct_fields__) for view in descendants(View))
    yield from ((f"format {number}", one.types) for number, one in FORMATS.items())
    for path in (ROOT / "schemas").rglob("*.json"):
        yield from of_schema(f"schema {path.name.partition('.')[0]}", json.loads(path.read_text()))


def current():
    found = {}
    for name, promises in entries():
        found.setdefault(name, set()).update(one.strip() for one in promises)
    return found


def pinned():
    return {name: set(promises) for name, promises in json.loads(PINNED.read_text()).items()}


def lacking(wanted, offered):
    return {
        name: sorted(promises - offered.get(name, set()))
        for name, promises in wanted.items()
        if name not in offered or promises - offered[name]
    }


if __name__ == "__main__":
    old, new = pinned(), current()
    lines = (
        f"{json.dumps(name)}: {json.dumps(sorted({*old.get(name, ()), *new.get(name, ())}))}"
        for name in sorted(old | new)
    )
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
