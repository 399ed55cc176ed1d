"""Finds the names and values that one line holds. `numbers` decides whether a value is a number."""

import re
from collections.abc import Collection, Iterator

from ledger.lab.metrics.documents import decode_at, values_in
from ledger.lab.metrics.found import BROKEN_JSON, MAX_NAME, SPLIT, Form, Found, label_in
from ledger.lab.metrics.numbers import NUMBER
from ledger.lab.metrics.steps import is_counter, is_heading, step_in_line
from ledger.lab.metrics.tables import BARS
from ledger.lab.metrics.tools import INTERVAL, benchmark_row
from ledger.lab.metrics.units import known_unit

_LOOK_AHEAD = 400
_EXPLICIT = re.compile(r"(?<!\w)METRIC:?\s+")
_SEPARATOR = re.compile(r"(?<![<>!=:])[:=：](?![=:]|//)")
# A name is matched on the reversed text before its separator, so that the work per separator is bounded.
_WORD = r"[^\s\x00-\x1f\x7f-\x9f=:：|,;<>(){}\[\]\"'*]+"
_NAME_REVERSED = re.compile(rf"\s*[\"'*]*((?:[)\]]{_WORD}[(\[] ?)?{_WORD}(?: (?:s')?{_WORD})*)")
_ENDS_PREFIX = re.compile(r"[^\w]+|nan|inf|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR")
_COUNT = re.compile(r"[-+.#]?[0-9]")
_COUNTER = re.compile(r"epoch|step|iter|iteration|batch|round|run|episode|trial|update|[-+.]?[0-9].*", re.IGNORECASE)
_STARTS_WITH_KEY = re.compile(r"""\s+["'][^"']*["']\s*:""")
_DOCUMENT = re.compile(r"(?:\[\s*+)?\{")
_AMOUNT = re.compile(rf"\s*+{NUMBER} (?!min )(\S++)")
_INTERVAL = re.compile(INTERVAL)
_FIRST_WORD = re.compile(r"""\s*["']?([^\s"',;|]*)""")
# A split labels the values after it when it stands as a label does, and not as a word in a sentence.
_SPLIT_LABEL = re.compile(
    rf"""[\[(<]\ *+({SPLIT})\ *+[\])>] | \[({SPLIT})\ [^\]]{{0,40}}\]
       | (?<![\w./:-])({SPLIT})(?=(?:\ (?i:set|results|metrics))?\ *+(?:[:|>]|-+>?\ )|\ (?i:epoch|step|iter))""",
    re.VERBOSE,
)
_STARTS_WITH_SPLIT = re.compile(rf"{SPLIT}(?=[ _/.])")
# A row has a number with no separator before it, nor one in the words just after it. This rules most lines out quickly.
_MAY_BE_ROW = re.compile(rf"[^\s:=][\s{BARS}]++(?:[-+.]*+[0-9]|(?i:nan|-?inf))[^:=,;{BARS}]*+(?![:=])")
_CELLS = re.compile(rf"[{BARS};]|,(?![0-9])")
_ROW_PAIR = re.compile(
    rf"""\s*+((?:[^\W\d][\w/.@%-]*+\s)??(?:[^\W\d][\w/.@%-]*+\s)??[^\W\d][\w/.@%-]*+)\s++
         ({NUMBER}|(?i:nan|-?inf)\b)(?:/[0-9]++)?(%|[^\W\d_]++(?:/\w++)?)?(?=\s|\.?$)""",
    re.VERBOSE,
)
_ROW_UNIT = re.compile(r"\s++([\w/%]++)")
_BOX_ROW = re.compile(
    rf"\s*+[{BARS}]\s*+([^\W\d][^{BARS}]{{0,100}}?)[\s{BARS}]*?[{BARS}]\s*+"
    rf"((?:{NUMBER}|(?i:nan|-?inf))[^{BARS}]{{0,40}}+)[{BARS}][\s{BARS}]*+"
)
_REPORTED_ACCURACY = re.compile(r" ++(accuracy) {10,}+([01]\.[0-9]++) ++[0-9.]++\s*")  # The last number is a count.
_CONCLUSION = re.compile(rf"(?i)\b(final [\w/ .@-]{{1,60}}?) (?:is|was|of) ((?:{NUMBER}|nan|-?inf)(?!\w).{{0,40}})")


def values_in_line(line: str, wanted: Collection[str]) -> list[Found]:
    """Return the values in a line, each with the line's step."""
    found: list[Found] = []
    if _SEPARATOR.search(line):
        for index, part in enumerate(_EXPLICIT.split(line)):
            found += _in_part(part, "explicit" if index else "pair", wanted)
    if len(line) <= 4 * _LOOK_AHEAD and "{" not in line and _MAY_BE_ROW.search(line):
        found += _in_row(line)
    if is_heading(line):
        found.append(Found("", "", "heading"))
    step = step_in_line(line) if found else None
    return [one if one.step or one.form == "item" else one._replace(step=step) for one in found] if step else found


def _in_part(line: str, form: Form, wanted: Collection[str]) -> Iterator[Found]:
    end, split = 0, ""
    while opening := _DOCUMENT.search(line, end):
        yield from _pairs(line[end : opening.end() - 1], form)
        split = _last_split(line[end : opening.start()]) or split
        if not (decoded := decode_at(line, opening.start()) or decode_at(line, opening.end() - 1)):
            # A dict that holds other objects can be read pair by pair, unless it is cut off or nested.
            rest = line[opening.end() - 1 :]
            is_sound = rest.count("{") == rest.count("}") == 1
            yield from (one if is_sound else one._replace(text=BROKEN_JSON) for one in _pairs(rest, form))
            return
        document, end = decoded
        for one in values_in(document, wanted):
            one = one._replace(form=form) if one.form == "pair" else one
            yield one._replace(full_name=f"{split}.{one.name}") if split and not one.full_name else one
    is_fragment = end == 0 and _STARTS_WITH_KEY.match(line)  # Its object began on an earlier line, and may be nested.
    yield from (one._replace(text=BROKEN_JSON) if is_fragment else one for one in _pairs(line[end:], form))


def _pairs(line: str, form: Form) -> Iterator[Found]:
    """Yield names and values, with the label that the line gives them."""
    benchmark, start = benchmark_row(line)
    pairs = list(_names(line := line[start:], is_explicit=form == "explicit"))
    label = benchmark or label_in(
        {name.lower(): word[1] for name, at in pairs if (word := _FIRST_WORD.match(line, at, at + _LOOK_AHEAD))}
    )
    split, previous = "", 0
    for name, at in pairs:
        own = _STARTS_WITH_SPLIT.match(name)
        # In `val loss: 1, acc: 2` the split goes for both, while in `val_loss: 1, lr: 2` it does not.
        split = own[0].lower() if own and name[own.end()] == " " else _last_split(line[previous:at]) or split
        previous, owner = at, label or ("" if own else split)
        if not _INTERVAL.match(line, at):
            full_name = f"{owner}.{name}" if owner and not is_counter(name) else ""
            yield Found(name, line[at : at + _LOOK_AHEAD], form, full_name)


def _names(line: str, is_explicit: bool) -> Iterator[tuple[str, int]]:
    """Yield names, and where their values start. A name is all the words before the separator."""
    previous = 0
    for separator in _SEPARATOR.finditer(line):
        before = line[max(previous, separator.start() - 2 * MAX_NAME) : separator.start()]
        after_equals, previous = line[previous - 1 : previous] == "=", separator.end()
        match = _NAME_REVERSED.match(before[::-1])
        if match is None:
            continue
        *earlier, last = match[1][::-1].split(" ")
        if after_equals and earlier and match.end() >= len(before.lstrip()):
            earlier.pop(0)  # That word is the value of the previous pair.
        if (amount := _AMOUNT.match(before)) and amount[1] in earlier[:2] and known_unit(amount[1]):
            earlier = earlier[earlier.index(amount[1]) + 1 :]  # That word is the previous value's unit.
        if any(map(str.isalpha, last)) and (is_explicit or not re.match(r"[-0-9]+T[0-9]|--", last)):
            yield " ".join([*_qualifiers(earlier), last]), previous


def _qualifiers(words: list[str]) -> list[str]:
    """Return the preceding words that belong to a name: `top 5` does, while `Epoch 3` and `INFO` do not."""
    for at in reversed(range(len(words))):
        counts = _COUNT.match(words[at]) and (
            at == 0 or _ENDS_PREFIX.fullmatch(words[at - 1]) or _COUNTER.fullmatch(words[at - 1])
        )
        if counts or _ENDS_PREFIX.fullmatch(words[at]):
            return words[at + 1 :]
    return words


def _last_split(text: str) -> str:
    labels = _SPLIT_LABEL.findall(text)
    return "".join(labels[-1]).lower() if labels else ""


def _in_row(line: str) -> list[Found]:
    """Return the values of a line that has no separators, but is nothing else than names and numbers."""
    if row := _BOX_ROW.fullmatch(line) or _REPORTED_ACCURACY.fullmatch(line):
        return [Found(row[1], row[2], "row")]
    if row := _CONCLUSION.search(line):
        return [Found(row[1], row[2], "row", is_listed=False)]
    pairs: list[tuple[str, str]] = []
    for cell in _CELLS.split(line):
        prefix = max(cell.rfind(": "), cell.rfind("] "), cell.rfind(" - "))
        own = _row_pairs(cell[prefix + 2 :] if prefix >= 0 else cell)
        is_label = re.fullmatch(SPLIT, cell.strip())
        if own is None and not is_label and any(map(str.isalpha, cell)) and not _SEPARATOR.search(cell):
            return []
        pairs += own or []
    if not pairs:
        return []
    split, has_step = _last_split(line), step_in_line(line) is not None
    return [
        Found(name, text, "row", split and f"{split}.{name}", is_listed=has_step)
        for name, text in pairs
        if not is_counter(name)
    ]


def _row_pairs(cell: str) -> list[tuple[str, str]] | None:
    pairs, position = [], 0
    while pair := _ROW_PAIR.match(cell, position):
        after = None if pair[3] else _ROW_UNIT.match(cell, pair.end())
        is_minimum = after and after[1] == "min" and cell[after.end() :].strip()
        position = after.end() if after and known_unit(after[1]) and not is_minimum else pair.end()
        pairs.append((" ".join(_qualifiers(pair[1].split())), cell[pair.start(2) : position]))
    return None if cell[position:].strip(" \t.") else pairs
