"""Commands that look up one item, its history or its files."""

import sys

import click

from ledger.api.queries import QueryMethods

from ..common import options
from ..common.escaping import lines_of
from ..common.session import Session
from . import screens

_subject = click.argument("name", metavar="ID")


@options.command("ledger why H3\nledger why HEAD~2")
@click.argument("name", metavar="ID|COMMIT")
@options.at
def why(session: Session, name: str, at: str | None) -> None:
    """Tell who decided what, when, why and on which evidence.

    ID names what you ask about, such as the proposed change H3 or the experiment X12. For a COMMIT of your
    repository, this tells who proposed, measured, reviewed and merged it, and at which assurance.
    """
    from ledger.adoption import explaining

    session.show(explaining.why(session.methods(QueryMethods), name, at=at), screens.why)


@options.command("ledger log -n 20\nledger log H3 --type measurement")
@click.argument("about", required=False, metavar="[ID]")
@click.option("--actor", metavar="NAME", help="List only the events that this person or agent signed.")
@click.option(
    "--type", "event_type", metavar="TYPE", help="List only events of this type, such as lease.granted or lease."
)
@click.option("-n", "--limit", type=options.LIMIT, metavar="N", help="List only the newest N events.")
@options.at
def log(
    session: Session, about: str | None, actor: str | None, event_type: str | None, limit: int | None, at: str | None
) -> None:
    """List the ledger's events, oldest first.

    An event is one signed entry, such as a proposal, a measurement or a decision. With ID, only the events about that
    item are listed.
    """
    view = session.methods(QueryMethods).log(about, actor=actor, event_type=event_type, limit=limit, at=at)
    session.show(view, screens.log)


@options.command("ledger search out of memory")
@click.argument("words", nargs=-1, required=True, metavar="TEXT")
@click.option(
    "--limit", type=options.LIMIT, default=20, show_default=True, metavar="N", help="Show at most this many matches."
)
@options.at
def search(session: Session, words: tuple[str, ...], limit: int, at: str | None) -> None:
    """Search all that was written, failed attempts included."""
    session.show(session.book.search(" ".join(words), limit=limit, at=at), screens.search)


@options.command("ledger evidence I2")
@click.argument("integration")
@options.at
def evidence(session: Session, integration: str, at: str | None) -> None:
    """Show the evidence on which changes were offered for merging.

    INTEGRATION is an id from `ledger integrate start`, such as I2. The events that were recorded as its evidence are
    shown first, and then any later events about the same changes.
    """
    session.show(session.book.evidence(integration, at=at), screens.evidence)


@options.command("ledger cat X12 run.log\nledger cat H3 change.patch | git apply")
@_subject
@click.argument("file")
@options.at
def cat(session: Session, name: str, file: str, at: str | None) -> None:
    """Print a file that is kept in the ledger, such as a log or a patch.

    ID is the item or event that FILE is attached to. When the output is piped, its bytes are unchanged.
    """
    content = session.book.attachment(name, file, at=at)
    if session.as_json or sys.stdout.isatty():
        text = content.decode(errors="replace")
        session.say({"name": file, "size": len(content), "text": text}, *lines_of(text))
    else:
        session.pipe(content)
