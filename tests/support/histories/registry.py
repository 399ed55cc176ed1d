"""The lists of histories, and the decorators that add to them."""

VALID = {}
ATTACKS = {}  # each returns the seq to be blamed
NOT_SAMPLES = set()  # too large, or beyond what git's text export can hold


def valid(build):
    VALID[build.__name__] = build
    return build


def attack(code, sample=True):
    def register(build):
        ATTACKS[build.__name__] = build, code
        if not sample:
            NOT_SAMPLES.add(build.__name__)
        return build

    return register
