"""Fills in the templates, and adds a content security policy that allows only the page's own style and script."""

import base64
import hashlib
from typing import NamedTuple

from markupsafe import Markup

from ledger.audit.incremental import Verified
from ledger.queries.status import Fault, RemoteState
from ledger.web.facts import Facts
from ledger.web.templating import fill, joined


class PageContext(NamedTuple):
    """What the page knows besides the ledger's events."""

    audit: Verified
    fault: Fault | None
    remote: RemoteState | None
    is_past: bool
    is_watched: bool


def render(facts: Facts | None, context: PageContext) -> bytes:
    """Render the page. `facts` is None if not even the first event could be read."""
    style, script = joined("shared.css", "report.css"), joined("shared.js", "report.js")
    policy = f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; base-uri 'none'"
    policy += "; form-action 'none'; img-src data:" + ("; frame-src 'self' file:" if context.is_watched else "")
    linked = {one.view.hypothesis for one in facts.trails.shown} if facts else set()

    def link(name: str) -> str | None:
        """A hypothesis has a place on the page if its trail is there."""
        hypothesis = name.partition(".")[0]
        return f"#{hypothesis}" if hypothesis in linked else None

    charts = []
    if facts and facts.series.shown:
        from ledger.web.charts import chart

        charts = [
            chart(series, str(place), lambda row: link(row.hypothesis or ""))
            for place, series in enumerate(facts.series.shown)
        ]
    inline = {"style": Markup(style), "script": Markup(script), "policy": policy}
    page = fill(
        "page.html", facts=facts, charts=charts, link=link, linked=linked, is_app=False, **inline, **context._asdict()
    )
    return page.encode()


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
