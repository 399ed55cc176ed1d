"""The `init`, `key`, `demo` and `completion` commands."""

import os
import shlex

import click

import ledger
from ledger.events.keys import key_fingerprint
from ledger.events.terms import ActorKind

from ..common import options
from ..common.receipts import about_suspicion
from ..common.session import Session


@options.command('ledger init --goal "Lower the validation loss" --as ada')
@click.option("--goal", default="", metavar="TEXT", help="Say what the project is for.")
@click.option("--as", "name", metavar="NAME", help="Your name in the ledger. The default is your login name.")
@click.option("--agent", is_flag=True, help="Record that you are a program, not a person.")
def init(session: Session, goal: str, name: str | None, agent: bool) -> None:
    """Start a ledger for this repository.

    The ledger is the signed record of what was tried and decided. It lives inside .git, unless --ledger names another
    folder. You become its administrator, and may do every kind of work. Without --key, a signing key in your config
    folder is used, and is made if there is none.
    """
    kind: ActorKind = "agent" if agent else "human"
    with ledger.Ledger.init(session.ledger_dir, key=session.key_file, name=name, kind=kind, goal=goal) as book:
        ledger_id, founder = book.status().ledger, book.actors().actors[0]
    session.say(
        {"ledger": ledger_id, "path": str(book.path), "actor": founder.name, "fingerprint": founder.fingerprint},
        f"Started ledger {ledger_id[:12]} in {book.path}",
        f"You are {founder.name}, signing with {book.key_path}. Keep a copy of that key.",
        "Next: ledger objective set NAME --metric METRIC --minimize|--maximize --command CMD",
    )


@options.group("ledger key new gpu-agent.key")
def key() -> None:
    """Make and replace the keys that people and agents sign with."""


@options.subcommand(key, "new", "ledger key new gpu-agent.key")
@click.argument("file", type=click.Path())
def new_key(session: Session, file: str) -> None:
    """Make a new signing key.

    The private Ed25519 key is written to FILE, and the public key to FILE.pub. Give the public key to an administrator,
    who enrols it with `ledger actor add`.
    """
    public = ledger.new_key(file)
    session.say(
        {"key": file, "public_key": public, "fingerprint": key_fingerprint(public)},
        f"Wrote {file} and {file}.pub ({key_fingerprint(public)}).",
        f"An administrator enrols it: ledger actor add NAME --public-key {file}.pub --role ROLE",
    )


@options.subcommand(key, "replace", "ledger key replace ~/keys/2027.key")
@click.argument("file", type=click.Path())
@options.compromised_since
@options.optional_reason
def replace_key(session: Session, file: str, compromised_since: str | None, reason: str) -> None:
    """Replace your own key in this ledger, signing with the old one.

    FILE is the new private key, which is made if it does not exist. You keep your name, roles and reserved work. Only
    an administrator may use --compromised-since.
    """
    from ledger.storage.keys import usable_key

    name = session.book.whoami().name
    done = session.book.set_actor(name, public_key=usable_key(file), compromised_since=compromised_since, reason=reason)
    session.say(
        done,
        f"{name} now signs with {file} ({done.actor.fingerprint}). This ledger refuses the old key, and others do not.",
        *(about_suspicion(done) if compromised_since else ()),
        f"To use it: export LEDGER_KEY={shlex.quote(os.path.abspath(file))}",
    )


@options.command("ledger demo\nledger demo ./tour")
@click.argument("folder", required=False, type=click.Path(), metavar="[DIR]")
def demo(session: Session, folder: str | None) -> None:
    """See the whole workflow run on a small example project.

    A simulated team proposes, measures, reviews and merges real patches to a small language model. The demo works in
    DIR, which must be new or empty, or else in a temporary folder. It makes its own keys.
    """
    from ledger.demo import run_demo

    from ..audit.screens import audit
    from ..history.screens import why
    from ..results.screens import leaderboard

    done = run_demo(folder, narrate=session.tell)
    session.ledger_dir = str(done.ledger)
    if not session.as_json:
        click.echo("\n$ ledger leaderboard --all")
        session.show(session.book.leaderboard(everything=True), leaderboard)
        click.echo(f"\n$ ledger why {done.overturned}")
        session.show(session.book.why(done.overturned), why)
        click.echo("\n$ ledger verify")
        session.show(ledger.verify(done.ledger), audit)
    result = {
        "ledger": str(done.ledger),
        "target": str(done.target),
        "keys": str(done.keys),
        "report": str(done.report),
    }
    around = f"Look around: cd {done.target} && ledger status"
    session.say(result, "", around, f"See it all in a browser: {done.report.as_uri()}")


@options.command('eval "$(ledger completion bash)"    # in ~/.bashrc\nledger completion fish | source')
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(session: Session, shell: str) -> None:
    """Print the script that sets up tab completion in a shell."""
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer is not None
    script = completer(click.get_current_context().find_root().command, {}, "ledger", "_LEDGER_COMPLETE").source()
    session.say({"script": script}, *script.splitlines())
