"""Ending a run at a chosen write, as a kill or a full disk would."""

from itertools import count

from pipeline.store.blobs import Folder
from pipeline.store.catalog.databases import Direct


class Killed(BaseException):
    pass


def fail_from(patch, step, failure):
    """From the given step on, each write fails: first just before it takes effect, and at the next step just after."""
    steps = count()

    def failing(write):
        def attempt(*arguments, **options):
            if next(steps) >= step:
                raise failure
            result = write(*arguments, **options)
            if next(steps) >= step:
                raise failure
            return result

        return attempt

    for owner, name in [*((Folder, name) for name in ("create", "put", "persist", "delete")), (Direct, "write")]:
        patch.setattr(owner, name, failing(getattr(owner, name)))
