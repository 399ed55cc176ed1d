"""An agent for every role that needs no model. It searches the numeric constants of `model.py`, one step at a time.

ledger agent --role ideator -- python examples/scripted_agent.py
ledger improve --tries 5 -- python examples/scripted_agent.py
"""

import json
import os
import random
import re
import statistics
from pathlib import Path
from typing import Any

Json = dict[str, Any]
SOURCE = Path("model.py")
CONSTANT = re.compile(r"^(?!SEED)([A-Z][A-Z_]*) = ([0-9][0-9.e-]*)", re.MULTILINE)
TITLE = re.compile(r"(Raise|Lower) ([A-Z_]+) to ([0-9.e-]+)")
FACTORS = (4, 2, 1.4)  # smaller steps come once the larger ones are tried


def constants() -> dict[str, float]:
    return {name: json.loads(value) for name, value in CONSTANT.findall(SOURCE.read_text())}


def step(name: str, value: float, factor: float) -> str:
    new = max(1, round(value * factor)) if isinstance(value, int) else float(f"{value * factor:.2g}")
    return "" if new == value else f"{'Raise' if new > value else 'Lower'} {name} to {new}"


def propose(package: Json) -> Json | None:
    """The checkout holds the best code so far. A direction that helped is followed, and one that hurt comes last."""
    known = {one["title"] for one in package["related"] + package["backlog"]}
    promise: dict[tuple[str, ...], int] = {}
    for hit in reversed(package["related"]):
        if (move := TITLE.fullmatch(hit["title"] or "")) and hit["outcome"] in ("accepted", "rejected"):
            promise[move.group(1, 2)] = 1 if hit["outcome"] == "accepted" else -1
    busy = {move[2] for one in package["backlog"] if (move := TITLE.fullmatch(one["title"]))}
    choices = []
    for name, value in constants().items():
        for factor in (*FACTORS, *(1 / one for one in FACTORS)):
            if name not in busy and (title := step(name, value, factor)) and title not in known:
                size = max(factor, 1 / factor)
                choices.append((promise.get(tuple(title.split()[:2]), 0), size * random.random(), title))
    if not choices:
        print("Every constant has a step under way, or none left to take.")
        return None
    hope, _, title = max(choices)
    return {"title": title, "expect": "That direction helped before" if hope > 0 else "It may help: this is a probe"}


def review_hypothesis(package: Json) -> Json:
    title = package["hypotheses"][0]["title"]
    move = TITLE.fullmatch(title)
    if move is None or move[2] not in constants():
        return {"verdict": "reject", "reason": f"It names no constant of {SOURCE}."}
    if twin := next((hit for hit in package["related"] if (hit["title"], hit["outcome"]) == (title, "rejected")), None):
        return {"verdict": "reject", "reason": f"{twin['hypothesis']} was the same, and was rejected."}
    return {"verdict": "accept", "reason": "One constant changes, to a value that has not been ruled out."}


def edit(title: str) -> str | None:
    """Make the change that the title names, and describe it. Return None if the title is not understood."""
    move = TITLE.fullmatch(title)
    if move is None or move[2] not in constants():
        return None
    old = constants()[move[2]]
    SOURCE.write_text(
        CONSTANT.sub(lambda one: f"{one[1]} = {move[3]}" if one[1] == move[2] else one[0], SOURCE.read_text())
    )
    with open(os.environ["LEDGER_TRACE"], "a") as trace:
        print(
            json.dumps({"action": "set", "arguments": {move[2]: move[3]}, "observation": f"It was {old}."}), file=trace
        )
    return f"Changed {move[2]} from {old} to {move[3]}."


def experiment(package: Json) -> Json:
    if reason := edit(package["hypotheses"][0]["title"]):
        return {"reason": reason}
    return {"verdict": "inconclusive", "reason": f"This agent can only set a constant of {SOURCE}."}


def improve(package: Json) -> Json:
    """One turn of `ledger improve` is a proposal and its edit together."""
    if package["kind"] == "assigned":
        idea: Json | None = {"title": package["proposal"].splitlines()[0]}
    elif package["kind"] == "own":
        related = [*reversed(package["kept"]), *package["failed"]]
        idea = propose({"related": related, "backlog": [{"title": title} for title in package["in_progress"]]})
    else:
        idea = None  # It cannot mend a crash.
    if idea and (reason := edit(idea["title"])):
        return {**idea, "reason": reason}
    return {"no_idea": True}


def verdict(package: Json) -> Json:
    """Unlike the automatic verdict, it does not try an unclear change again."""
    finding = package["finding"]
    return {"verdict": "accepted" if finding["advice"] == "better" else "rejected", "reason": finding["reason"]}


def review_result(package: Json) -> Json:
    result = package["hypotheses"][0]["revisions"][-1]["experiments"][-1]
    sign = 1 if package["objective"]["direction"] == "maximize" else -1
    if result["attested"] != "accepted":
        return {"verdict": "verify", "reason": "No clear gain was claimed."}
    if not package["base_values"] or sign * (result["value"] - statistics.mean(package["base_values"])) <= 0:
        return {"verdict": "override", "reason": "It is not shown to be better than its base."}
    if result["n"] < 2 and not package["hypotheses"][0]["revisions"][-1]["result"]:
        return {"verdict": "verify", "reason": "A gain, but from one run.", "follow_up": "confirm"}
    return {"verdict": "verify", "reason": "The gain held when the run was repeated."}


def integrate(package: Json) -> Json:
    findings = [one["finding"] for one in package["prepared"]["measured"]]
    reason = " ".join(one["reason"] for one in findings) or "They apply with no conflict."
    return {"reason": reason, "submit": all(one["advice"] == "better" for one in findings)}


def main() -> None:
    package = json.loads(Path(os.environ["LEDGER_PACKAGE"]).read_bytes())
    tasks = (propose, review_hypothesis, experiment, verdict, review_result, integrate, improve)
    by_name = {"revise": propose, **{task.__name__.replace("_", "-"): task for task in tasks}}
    if reply := by_name[package["task"]](package):
        Path(os.environ["LEDGER_REPLY"]).write_text(json.dumps(reply))


if __name__ == "__main__":
    main()
