"""The pages of the Python API: an index, a page for each subject, and a page of the types that they mention."""

from collections import Counter
from functools import cache
from itertools import groupby

import griffe

from tools.reference import api
from tools.reference.api import Annotation, Entry, Item
from tools.reference.markdown import blocks, fenced, prose, slug, table

# The modules whose public names each page describes. A name goes to the longest of these that its module starts with.
_SUBJECTS = {
    "Opening a ledger": ("ledger.api.opened", "ledger.api.ledger", "ledger.storage"),
    "Running code": (
        "ledger.lab.trials",
        "ledger.lab.preparing",
        "ledger.lab.assessing",
        "ledger.lab.base",
        "ledger.lab",
        "ledger.target",
    ),
    "Looking things up": (
        "ledger.api.queries",
        "ledger.api.attempts",
        "ledger.target.diffs",
        "ledger.api.code",
        "ledger.queries",
    ),
    "Objectives, settings and actors": ("ledger.api.direction", "ledger.api.actors"),
    "Hypotheses and leases": ("ledger.api.hypotheses", "ledger.api.leases"),
    "Measuring and deciding": (
        "ledger.api.measurements",
        "ledger.api.experiments",
        "ledger.api.decisions",
        "ledger.api.inputs",
        "ledger.queries.experiments.measurements",
    ),
    "Plans and campaigns": ("ledger.lab.plans", "ledger.api.plans", "ledger.api.campaigns"),
    "Studies": ("ledger.lab.studies", "ledger.api.studies", "ledger.api.study_runs", "ledger.api.study_predictions"),
    "Agents": ("ledger.agents", "ledger.api.traces", "ledger.queries.agents"),
    "Adopting results": ("ledger.adoption", "ledger.api.integration"),
    "Importing and exporting": ("ledger.imports", "ledger.exports", "ledger.web"),
    "Sharing, upgrading and auditing": (
        "ledger.api.sharing",
        "ledger.api.lifecycle",
        "ledger.api.redactions",
        "ledger.audit",
    ),
    "Statistics": ("ledger.stats",),
    "Errors": ("ledger.errors",),
    "Other names": ("ledger",),
}

_SET_UP = """\
from ledger import Lab, Ledger

book = Ledger.open()
lab = Lab(book)"""

_INTRODUCTION = f"""\
# The Python API

The package `ledger` can do everything that [the commands](commands.md) do. A `Ledger` reads and writes the record, and
a `Lab` runs and measures code. The examples on these pages assume this beginning, and that any other name in the index
below is imported from `ledger`, or from the module that its page gives:

{fenced("python", _SET_UP)}

Most calls return a frozen [result](python/results.md), whose fields are the keys that the matching command prints with
`--json`. Every error that the library raises on purpose is [a `LedgerError`](python/errors.md) with a stable `code`.
[The glossary](../concepts/glossary.md) defines the terms, and
[the compatibility promise](scripting.md#the-compatibility-promise) covers every name here."""

_TYPES_INTRODUCTION = """\
# Python: results and other types

These are the types that [the Python API](../python.md) returns or takes, in alphabetical order. Rely on their fields,
but do not import them, since the modules that define them may change."""

_TYPES_PAGE = "results.md"
_LINE_WIDTH = 100


def pages() -> dict[str, str]:
    index, made = [_INTRODUCTION], {}
    for subject in _SUBJECTS:
        entries = sorted((one for one in api.entries() if _subject(one) == subject), key=_position)
        if entries:
            page = f"python/{slug(subject)}.md"
            rows = [(f"[`{one.name}`]({page}#{slug(one.name)})", _summary(one)) for one in entries]
            index += [f"## {subject}", table(("name", "purpose"), rows)]
            note = "The examples assume [the usual beginning](../python.md)."
            made[page] = blocks(f"# Python: {subject.lower()}", note, *map(_describe, entries))
    types = blocks(_TYPES_INTRODUCTION, *(_describe_record(*found) for found in _records().items()))
    return {"python.md": blocks(*index), **made, f"python/{_TYPES_PAGE}": types}


def _home(entry: Entry) -> tuple[str, str]:
    """Give the entry's subject, and the module by which it belongs there."""
    module = f"{entry.definition.module.path}."
    homes = ((subject, home) for subject, homes in _SUBJECTS.items() for home in homes if module.startswith(f"{home}."))
    return max(homes, key=lambda found: len(found[1]))


def _subject(entry: Entry) -> str:
    return _home(entry)[0]


def _position(entry: Entry) -> tuple[int, str, int]:
    subject, home = _home(entry)
    return _SUBJECTS[subject].index(home), entry.definition.module.path, entry.definition.lineno or 0


def _summary(entry: Entry) -> str:
    return prose(entry.docstring.text.partition("\n\n")[0])


def _describe(entry: Entry) -> str:
    docstring, is_record = entry.docstring, api.is_record(entry.definition)
    bases = [base.name for base in api.lineage(entry.definition)[:-1] if base in _public()]
    is_property = isinstance(entry.definition, griffe.Attribute)
    result = f"**{'Type' if is_property else 'Returns'}** {_linked(entry.result)}. {prose(docstring.returns)}"
    raises = [f"- `{name}`: {prose(' '.join(text.split()))}" for name, text in docstring.raises]
    return blocks(
        f"## `{entry.name}`",
        _signature(entry),
        prose(docstring.text),
        f"It is a kind of `{bases[-1]}`." if bases else "",
        _item_table("field" if is_record else "argument", entry.items, with_defaults=is_record),
        "" if entry.items else table(("attribute", "meaning"), _attributes(entry)),
        result.rstrip() if entry.result else "",
        blocks("**Raises**", "\n".join(raises)) if raises else "",
        blocks("**Example**", fenced("python", docstring.example)) if docstring.example else "",
    )


def _attributes(entry: Entry) -> list[tuple[str, str]]:
    return [(f"`{name}`", prose(text)) for name, text in entry.docstring.described.items()]


def _signature(entry: Entry) -> str:
    lines = []
    if "." not in entry.name and entry.definition.path.startswith("ledger.stats."):
        module = "ledger.stats" if entry.definition.is_class else entry.definition.module.path
        lines.append(f"from {module} import {entry.name}\n")
    if entry.function is not None:
        words = _parameter_list(entry.parameters)
        line = f"{entry.name}({', '.join(words)})"
        is_short = len(line) <= _LINE_WIDTH
        lines.append(line if is_short else "\n".join([f"{entry.name}(", *(f"    {word}," for word in words), ")"]))
    return fenced("text", "\n".join(lines).rstrip()) if lines else ""


def _parameter_list(parameters: list[griffe.Parameter]) -> list[str]:
    kinds, words = griffe.ParameterKind, list[str]()
    for one in parameters:
        if one.kind is kinds.keyword_only and not any(word.startswith("*") for word in words):
            words.append("*")
        if one.kind in (kinds.var_positional, kinds.var_keyword):
            words.append(f"{'*' if one.kind is kinds.var_positional else '**'}{one.name}")
        else:
            words.append(one.name if one.default is None else f"{one.name}={api.default_text(one.default)}")
    return words


def _item_table(noun: str, items: list[Item], *, with_defaults: bool = False) -> str:
    rows = (
        (
            f"`{item.name}`",
            _linked(item.annotation),
            f"`{item.default}`" if with_defaults and item.default else "",
            prose(item.description),
        )
        for item in items
    )
    return table((noun, "type", "default", "meaning"), rows)


def _describe_record(definition: griffe.Class, title: str) -> str:
    text = prose(api.parse_docstring(definition).text)
    return blocks(f"## {title}", text, _item_table("field", api.fields(definition)))


def _linked(annotation: Annotation) -> str:
    """Show an annotation as code, with a link on each type that has a description."""
    pieces = [(part, "") if isinstance(part, str) else (part.name, _address(part)) for part in api.parts(annotation)]
    if not any(address for _, address in pieces):
        return f"`{''.join(text for text, _ in pieces)}`" if pieces else ""
    runs = ((address, "".join(text for text, _ in run)) for address, run in groupby(pieces, lambda piece: piece[1]))
    linked = (f"[{text}]({address})" if address else text.replace("[", "\\[") for address, text in runs)
    return f"<code>{''.join(linked)}</code>"


def _address(definition: griffe.Class) -> str:
    if entry := _public().get(definition):
        return f"{slug(_subject(entry))}.md#{slug(entry.name)}"
    return f"{_TYPES_PAGE}#{slug(_records()[definition])}" if definition in _records() else ""


@cache
def _public() -> dict[griffe.Object, Entry]:
    return {entry.definition: entry for entry in api.entries()}


@cache
def _records() -> dict[griffe.Class, str]:
    """Find the classes with fields that the public names lead to, and give each a title of its own."""
    found: list[griffe.Class] = []
    waiting = [entry.result for entry in api.entries()]
    waiting += [item.annotation for entry in api.entries() for item in entry.items]
    while waiting:
        for one in api.classes_in(waiting.pop()):
            if one not in found and one not in _public() and api.is_record(one):
                found.append(one)
                waiting += [item.annotation for item in api.fields(one)]
    uses = Counter(one.name for one in found)
    return {
        one: f"`{one.name}`" + (f" ({one.module.path.removeprefix('ledger.')})" if uses[one.name] > 1 else "")
        for one in sorted(found, key=lambda one: (one.name.lower(), one.path))
    }
