"""The `remote`, `clone`, `sync` and `guard` commands."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

import ledger
from ledger.queries.plain_text import count

from ..common import options
from ..common.piped import piped_text
from ..common.receipts import about_sole_admin
from ..common.session import Session

if TYPE_CHECKING:
    from ledger.sync.reconciling import Synced


@options.command("ledger remote git@git.example.org:team/ledger.git\nledger remote")
@click.argument("url", required=False)
@click.option("--remove", is_flag=True, help="Stop sharing. Later writes stay in this copy.")
def remote(session: Session, url: str | None, remove: bool) -> None:
    """Share the ledger through a git repository, or show its address.

    URL is best an empty repository. It may also be the remote of your code, where only the branch `ledger` is touched.
    From then on, a write counts once that repository has accepted it.
    """
    book = session.book
    if remove and url is not None:
        raise click.UsageError("Give either a URL or --remove.")
    if url is not None:
        done = book.set_remote(url)
        joining = f"Others join with: ledger clone {done.remote}"
        session.say(done, *_about_sync(done), *about_sole_admin(book.status().sole_admin), joining)
        return
    if remove:
        book.remove_remote()
    address = book.remote.url if book.remote else None
    session.say({"remote": address}, address or "There is no remote. Set one: ledger remote URL")


@options.command("ledger clone git@git.example.org:team/ledger.git\nledger clone /srv/ledger.git ./book --as grace")
@click.argument("url")
@click.argument("folder", required=False, type=click.Path(), metavar="[DIR]")
@click.option(
    "--as", "name", metavar="NAME", help="The name that you ask to join under. The default is your login name."
)
@click.option("--agent", is_flag=True, help="Ask to join as a program, not a person.")
def clone(session: Session, url: str, folder: str | None, name: str | None, agent: bool) -> None:
    """Get a copy of a shared ledger, and verify it.

    Without DIR, the copy goes inside the .git of the repository that you are in. Without --key, a signing key in your
    config folder is used, and is made if there is none. You can read at once, and write once an administrator has
    enrolled that key.
    """
    from shlex import quote

    path = folder or session.ledger_dir
    book = ledger.Ledger.clone(url, path, key=session.key_file, progress=session.progress, fetching=session.fetching)
    session.use(book)
    joined = book.membership(name, kind="agent" if agent else "human")
    lines = [
        f"Cloned ledger {joined.ledger[:12]} into {joined.path}, and verified its {count(joined.events, 'event')}."
    ]
    if path is not None:
        lines.append(f"To use it: export LEDGER_DIR={quote(joined.path)}")
    if joined.enrol is None:
        lines.append(f"You are {joined.actor}, signing with {book.key_path}.")
    else:
        lines += [f"You can read. To write with {book.key_path}, ask an administrator to run:", joined.enrol]
    session.say(joined, *lines)


@options.command("ledger sync\nledger sync --follow")
@click.option(
    "--follow",
    is_flag=True,
    help="Accept the remote's history even if it drops events that this copy has. They are kept under a git ref.",
)
@click.option(
    "--set-aside", is_flag=True, help="Stop offering the host the results that it refuses. Their files are kept."
)
def sync(session: Session, follow: bool, set_aside: bool) -> None:
    """Fetch from the shared repository, and send what is waiting.

    Results that could not be recorded at the time wait in an outbox, and this delivers them, remote or not. If their
    reservation has ended, their numbers are kept but do not count as a result. If the remote or the local branch was
    reset to an older commit, the missing events are put back, so ask first whether it was done to remove a secret.
    A copy whose files are damaged is restored.
    """
    done = session.book.sync(follow=follow, set_aside=set_aside)
    if done.outbox:
        from ledger.agents.improving.actors import sync_for_agents

        done = sync_for_agents(session.book, done, set_aside=set_aside)
    session.say(done, *_about_sync(done))


@options.command("ledger guard    # in a bare repository's hooks/pre-receive")
@click.option("--ledger-id", metavar="ID", help="Refuse a ledger with any other id, even as the first push.")
def guard(session: Session, ledger_id: str | None) -> None:
    """Refuse invalid pushes to a shared ledger, from a server's git hook.

    It refuses invalid events, events dated over five minutes from this machine's clock, and deleting or rewriting the
    branch `ledger`, except by `ledger purge`. Other branches pass. `ledger hooks install --host` sets it up as a
    pre-receive hook.
    """
    added = ledger.guard(piped_text().split("\n"), ledger_id=ledger_id)
    if session.as_json:
        session.say({"ok": True, "events": added})


def _about_sync(done: Synced) -> Iterator[str]:
    if done.restored:
        yield "The local branch is restored."
    if done.abandoned:
        yield f"The events left behind are kept under {done.abandoned}."
    for one in done.delivered:
        yield f"Outbox: {one.subject} was {one.outcome}" + (
            f". {one.note}" if one.seq is None else f" at event {one.seq}."
        )
    for write in done.recovered:
        token = f" Its token: {write.receipt['token']}" if "token" in write.receipt else ""
        yield f"An unconfirmed write did arrive, as event {write.seq} ({', '.join(write.types)}).{token}"
    if done.outbox:
        yield f"The outbox holds {count(done.outbox, 'result')} that only another key can send: ledger sync --key FILE"
    if done.remote:
        moved = f"fetched {done.fetched}, pushed {done.pushed}"
        if sent := sum(one.outcome != "refused" for one in done.delivered):
            moved += f", and sent {count(sent, 'result')} from the outbox"
        yield f"In step with {done.remote} at {count(done.events, 'event')}: {moved}."
