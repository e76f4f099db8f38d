"""What Dagster loads: the project that READOUT_CONFIG names, or else the checkout's example."""

import os

import dagster as dg

from pipeline.assets import build_defs
from pipeline.errors import UserError


@dg.definitions
def definitions() -> dg.Definitions:
    """Each run loads this anew, and so sees the project file as it is then."""
    try:
        ours = build_defs(os.environ.get("READOUT_CONFIG", "config/readout.yaml"), prefix=None)
        return dg.Definitions.merge(ours, dg.Definitions(executor=dg.in_process_executor))
    except UserError as error:
        mistake = str(error)
    # It is raised outside the handler, or Dagster would also log its causes, which may quote a secret.
    raise dg.Failure(mistake)
