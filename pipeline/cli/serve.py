"""`readout serve`: the site, the dashboard builder and its API."""

import socket
from typing import Annotated

import typer

from pipeline.cli.options import DEFAULT_CONFIG, ConfigOption
from pipeline.cli.runs_dir import RunsDirOption, project_for
from pipeline.cli.terminal import say
from pipeline.errors import UserError


def serve(
    context: typer.Context,
    config: ConfigOption = DEFAULT_CONFIG,
    runs_dir: RunsDirOption = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. Beyond localhost, `server.tokens` is required.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option("--port", min=0, max=65535, metavar="PORT", help="0 picks a free port.")] = 8000,
) -> None:
    """Start a local server with the dashboard builder, the site and the HTTP API."""
    import uvicorn

    from pipeline.server.app import create_app
    from pipeline.server.guard import is_loopback
    from pipeline.server.workspace import Workspace

    project = project_for(context, config, runs_dir)
    if not project.server.tokens and (project.server.hosts or not is_loopback(host)):
        raise UserError(
            f"Other machines could reach the server {'by `server.hosts`' if is_loopback(host) else f'on {host!r}'}, so "
            "it needs tokens. Add this to the project file (beside --runs-dir, name one with -c):\n"
            '  server:\n    tokens:\n      - {token: "${READOUT_TOKEN}", groups: [default]}'
        )
    with listening(host, port) as listener:
        workspace = Workspace.open(project, runs_dir)
        own_names = [] if is_loopback(host) else [host, socket.gethostname()]
        shown = socket.gethostname() if host in ("0.0.0.0", "::", "") else f"[{host}]" if ":" in host else host
        address = f"http://{shown}:{listener.getsockname()[1]}"
        loaded = workspace.runs.current()
        for note in (*loaded.failures, *loaded.notes):
            say(note, colour="yellow")
        say(f"Builder  {address}/builder", bold=True)
        if workspace.site:
            say(f"Site     {address}/")
        say(f"API      {address}/docs")
        if project.server.tokens and workspace.site:
            say("Tokens guard this server only: whoever can read the site's folder or bucket sees every dashboard.")
        say("Press Ctrl-C to stop.")
        settings = uvicorn.Config(
            create_app(workspace, own_names), log_level="warning", server_header=False, ws="none", lifespan="off"
        )
        uvicorn.Server(settings).run([listener])


def listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise UserError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --host or --port."
        ) from None
    # Connections inherit this. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
