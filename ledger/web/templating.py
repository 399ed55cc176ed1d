"""The Jinja environment of the report and the app, in which users' text stays text."""

from functools import cache
from importlib.resources import files

import jinja2
from markupsafe import escape

from ledger.events.study_terms import spell
from ledger.queries.experiments.assurances import MEANINGS
from ledger.queries.experiments.repeats import holdout_in_words, reproduction_in_words
from ledger.queries.gain_text import gain_in_words, margin, signed_gain
from ledger.queries.plain_text import count, file_size, moment, number, rough
from ledger.queries.plans.wording import criteria_in_words, finding_in_words
from ledger.queries.studies.findings import estimate_in_words, left_out_in_words
from ledger.web import limits, wording


def fill(template: str, **context: object) -> str:
    return _environment().get_template(template).render(context)


def joined(*names: str) -> str:
    """Return the text of these style sheets or scripts, one after the other."""
    return "\n".join(files("ledger.web").joinpath("templates", name).read_text(encoding="utf-8") for name in names)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ledger.web"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_printed,
    )
    environment.globals.update(
        cached=cache, count=count, first=limits.first, limits=limits, ruler=wording.IntervalScale.over, zip=zip
    )
    spellings = (
        file_size,
        number,
        spell,
        wording.clipped,
        wording.log_name,
        wording.short_id,
        wording.with_titles,
        margin,
        moment,
        rough,
        gain_in_words,
        signed_gain,
    )
    sentences = (
        criteria_in_words,
        estimate_in_words,
        finding_in_words,
        holdout_in_words,
        left_out_in_words,
        reproduction_in_words,
    )
    environment.globals.update(assurance_meanings=MEANINGS, what_was_verified=wording.what_was_verified)
    environment.filters.update({function.__name__: function for function in (*spellings, *sentences)})
    environment.filters.update(whole=lambda text: escape(wording.visible(text)))
    environment.tests.update(web_address=wording.is_web_address)
    return environment


def _printed(value: object) -> object:
    """Shorten each text that a template prints and make its control characters visible. Jinja then escapes it."""
    if type(value) is str:
        is_plain = len(value) <= limits.CHARACTERS and value.isprintable()
        return value if is_plain else wording.visible(wording.clipped(value))
    return "" if value is None else value
