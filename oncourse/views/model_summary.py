"""Says who fills each role of a run, and what each model was taken to be able to do."""

from oncourse.models.profiles import SMALL_WINDOW
from oncourse.records.setup import OWN_CODE, ROLE_NAMES, Abilities, Setup

_SOURCES = {
    "given": "as given",
    "profile": "from its profile",
    "server": "from its server",
    "genai-prices": "from genai-prices",
    "assumed": "assumed; set it with --context",
}


def roles_line(setup: Setup) -> str:
    """Such as "offline as planner, judge; your code as executor"."""
    played: dict[tuple[str, str], list[str]] = {}
    for role in ROLE_NAMES:
        models = setup.abilities.get(role, [])
        players = {each.model: abilities_line(each, setup.effort.get(role)) for each in models}
        if name := setup.roles.get(role):
            players = {name: ""} | players
        for player in players.items():
            played.setdefault(player, []).append(role)
    parts = []
    for (name, able), roles in played.items():
        part = f"{'your code' if name == OWN_CODE else name} as {', '.join(roles)}"
        parts.append(f"{part} ({able})" if able else part)
    return "; ".join(parts)


def abilities_line(able: Abilities, effort_given: str | None) -> str:
    parts = [f"context {able.context:,} tokens, {_SOURCES[able.context_from]}"]
    if able.context <= SMALL_WINDOW:
        parts.append("driven as a small model")
    if not able.native_tools:
        parts.append("no native tool calls")
    if effort_given:
        parts.append(f"effort {able.effort}" if able.effort else "it takes no effort level")
    return "; ".join(parts)
