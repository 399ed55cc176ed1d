"""The options that make a language model the agent, and the program that they stand for."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import click

from ledger.agents.model.credentials import take_credentials
from ledger.agents.model.settings import SMALLEST_PROMPT, Settings
from ledger.events.times import format_duration, parse_duration
from ledger.extras import needing

from .options import LIMIT, together

_USUAL = Settings(model="", base_url="")
_DURATIONS = {"max_time": "max_seconds", "script_timeout": "script_seconds"}

model_options = together(
    click.option(
        "--model",
        metavar="NAME",
        help="Use this language model as the agent. Its scripts run as you: this is not a sandbox.",
    ),
    click.option(
        "--base-url", metavar="URL", help="Its OpenAI-compatible server. A key, if needed, is read from OPENAI_API_KEY."
    ),
    click.option("--no-memory", is_flag=True, default=None, help="Hide earlier attempts and its research log from it."),
    click.option("--max-steps", type=LIMIT, metavar="N", help=f"Its steps on one task [{_USUAL.max_steps}]."),
    click.option(
        "--max-time", metavar="DURATION", help=f"Its time on one task [{format_duration(_USUAL.max_seconds)}]."
    ),
    click.option("--max-tokens", type=LIMIT, metavar="N", help=f"Its tokens on one task [{_USUAL.max_tokens}]."),
    click.option(
        "--max-reply-tokens", type=LIMIT, metavar="N", help=f"Its output in one step [{_USUAL.max_reply_tokens}]."
    ),
    click.option(
        "--max-prompt-chars",
        type=click.IntRange(SMALLEST_PROMPT),
        metavar="N",
        help=f"The size of its prompt [{_USUAL.max_prompt_chars}].",
    ),
    click.option(
        "--script-timeout",
        metavar="DURATION",
        help=f"The time for each of its scripts [{format_duration(_USUAL.script_seconds)}].",
    ),
)


class ModelProgram(NamedTuple):
    command: list[str]
    name: str  # of the set-up, for traces and scores
    secrets: dict[str, str]  # variables for this program alone
    seconds: int  # after which it has ended itself


def model_program(options: Mapping[str, Any], ledger: Path) -> ModelProgram | None:
    """From the values of `model_options`; None without --model.

    The key leaves this process's environment, since evaluators and plans run code that the model wrote.
    """
    given = {name: value for name, value in options.items() if value is not None}
    if "model" not in given:
        if given:
            raise click.UsageError(f"--{next(iter(given)).replace('_', '-')} needs --model.")
        return None
    if not given["model"].strip() or "base_url" not in given:
        raise click.UsageError("--model needs a name and --base-url, such as http://127.0.0.1:8080/v1")
    memory = not given.pop("no_memory", False)
    for name in _DURATIONS.keys() & given.keys():
        given[_DURATIONS[name]] = parse_duration(given.pop(name))
    settings = Settings(**given, memory=memory, ledger=str(ledger.absolute()) if memory else None)
    command = settings.command()
    with needing("model"):
        import_module("openai")  # now, before any work is leased
    name = settings.model if memory else f"{settings.model}, no memory"
    return ModelProgram(command, name, take_credentials(), settings.max_seconds)
