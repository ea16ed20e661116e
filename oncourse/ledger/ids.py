"""Lists the ids in an event, which are stored as they are even if one looks like a key."""

from collections.abc import Iterator

from oncourse.records import events as ev


def ids_in(event: ev.Event) -> Iterator[str]:
    """The names that other events, or the agent's code, must match exactly."""
    if event.subgoal:
        # The ids of its children and its findings start with this.
        yield event.subgoal.partition("[")[0]
    match event:
        case ev.Started() | ev.Opened():
            yield from (*event.setup.executors, *event.setup.steps)
        case ev.Planned() | ev.StepRan():
            yield from (subgoal.id for subgoal in event.add)
        case ev.Reopened():
            yield from (name.partition("[")[0] for name in event.subgoals)
        case ev.Intended() | ev.ToolCalled():
            yield event.tool
        case ev.Paused() if event.pause.tool:
            yield event.pause.tool
        case ev.Forked():
            yield event.parent
