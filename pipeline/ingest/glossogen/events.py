"""What a run's event log says of it."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pipeline.ingest.cells import cell_text
from pipeline.ingest.glossogen.folders import RunFiles
from pipeline.ingest.run_lists import whole_number

Event = dict[str, Any]

_USAGE = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


@dataclass
class RunEvents:
    first: Event | None = None
    started: Event = field(default_factory=dict)
    ended: Event | None = None
    agents: dict[str, tuple[str, str, str]] = field(default_factory=dict)  # role, model and provider
    current_round: int = 0
    messages: int = 0
    tokens: dict[str, list[int]] = field(default_factory=dict)  # by model, in the order of tables.TOKENS
    _billed: dict[str, str] = field(default_factory=dict)  # each agent's model at this point of the log

    def register(self, event: Event) -> None:
        agent = cell_text(event.get("agent_id"))
        if not agent:
            raise ValueError("agent_registered has no agent_id")
        role, model, provider = (cell_text(event.get(name)) for name in ("role_name", "model", "provider"))
        self.agents[agent] = (role, model, provider)
        self._billed[agent] = model

    def swap(self, event: Event) -> None:
        self._billed[cell_text(event.get("agent_id"))] = cell_text(event.get("new_model"))

    def advance(self, event: Event) -> None:
        reached = whole_number(event.get("round_number"))
        if reached is None:
            raise ValueError("round_advanced has no round_number")
        self.current_round = max(self.current_round, reached)

    def spend(self, event: Event) -> None:
        usage = event.get("usage")
        # Most responses carry zeros in place of their usage, which comes with the last one of the agent's turn.
        if not isinstance(usage, dict) or not any(usage.values()):
            return
        prompt, output, read, written = (max(whole_number(usage.get(name)) or 0, 0) for name in _USAGE)
        model = self._billed.get(cell_text(event.get("agent_id")), "")
        totals = self.tokens.setdefault(model, [0, 0, 0, 0])
        # GlossoGen's input tokens include the cached ones.
        for place, count in enumerate((max(prompt - read - written, 0), output, read, written)):
            totals[place] += count

    def start(self, event: Event) -> None:
        self.started = self.started or event

    def end(self, event: Event) -> None:
        self.ended = event


_HANDLERS = {
    "simulation_started": RunEvents.start,
    "agent_registered": RunEvents.register,
    "agent_swapped_mid_run": RunEvents.swap,
    "round_advanced": RunEvents.advance,
    "llm_response_received": RunEvents.spend,
    "simulation_ended": RunEvents.end,
}


def read_events(files: RunFiles) -> RunEvents:
    """Raises OSError."""
    log, name = RunEvents(), f"{files.folder.scenario}.jsonl"
    for line, event in files.lines(name):
        log.first = log.first or event
        kind = event.get("event_type")
        if kind == "message_sent":
            log.messages += 1
        elif isinstance(kind, str) and kind in _HANDLERS:
            try:
                _HANDLERS[kind](log, event)
            except ValueError as fault:
                files.note(name, str(fault), line)
    return log


def seconds_of(event: Event | None) -> float | None:
    """The event's time, in seconds since 1970."""
    try:
        moment = datetime.fromisoformat(event["timestamp"] if event else "")
    except (KeyError, TypeError, ValueError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
