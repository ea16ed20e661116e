"""The commands on a series: memory and schedule."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from oncourse.cli.options import AsJson, HomePath
from oncourse.cli.output import columns, say, say_json, say_lines
from oncourse.records.errors import InputError
from oncourse.text.bounded import line

if TYPE_CHECKING:
    from oncourse.memory.membership import Schedule
    from oncourse.records.memory import Memory
    from oncourse.runtime.home import Home

Name = Annotated[str | None, Argument(metavar="[SERIES]", hidden=True)]
_HOW = "oncourse memory [SERIES], with --search TEXT or --forget ID"


def memory(
    name: Name = None,
    search: Annotated[
        str | None, Option("--search", metavar="TEXT", help="Only the 20 best matches.")
    ] = None,
    history: Annotated[
        bool, Option("--all", help="Include entries that are superseded or gone.")
    ] = False,
    forget: Annotated[
        list[str] | None,
        Option("--forget", metavar="ID", help="Delete this entry, or `all`. Repeatable."),
    ] = None,
    home: HomePath = None,
    as_json: AsJson = False,
) -> None:
    """List, search or forget what a series remembers.

    With no SERIES it lists the series, or searches them all.
    """
    from oncourse.agent.series import Series, series_in
    from oncourse.runtime.home import Home

    place = Home(home)
    if name in ("list", "search", "forget") and name not in series_in(place):
        raise InputError(f"There is no series {name!r}. The command is: {_HOW}.")
    if forget:
        if search is not None or name is None:
            raise InputError("To forget, name the series and no search: memory SERIES --forget ID.")
        ids, series = [each for text in forget for each in text.split(",")], Series(place, name)
        number = series.forget_all() if ids == ["all"] else series.forget(*ids)
        if as_json:
            return say_json({"series": series.name, "forgotten": number})
        return say(f"Forgot {number:,} {'entry' if number == 1 else 'entries'} of {series.name}.")
    if name is None and search is None:
        return _list_series(place, as_json)
    found = [
        entry
        for each in (Series(place, n) for n in (series_in(place) if name is None else [name]))
        for entry in (
            each.memory(history=history) if search is None else each.search(search, history=history)
        )
    ]
    if as_json:
        return say_json(found)
    if not found:
        return say("Nothing is remembered." if search is None else "Nothing in memory matches.")
    return say_lines(_entries(found, named=name is None))


def _list_series(home: "Home", as_json: bool) -> None:
    from oncourse.agent.series import Series, series_in

    rows = [(name, runs, Series(home, name).counts) for name, runs in series_in(home).items()]
    if as_json:
        return say_json([{"series": name, "runs": runs, **counts} for name, runs, counts in rows])
    if not rows:
        advice = "Put `series: NAME` in a goal's settings."
        return say(f"There is no series in {home.address}. {advice}")
    table = [["SERIES", "RUNS", "FINDINGS", "LESSONS", "LATEST RUN"]]
    for name, runs, counts in rows:
        table.append([name, *(f"{n:,}" for n in (len(runs), *counts.values())), runs[-1]])
    return say_lines(columns(table))


def _entries(found: Sequence["Memory"], named: bool) -> Iterator[str]:
    table = [["SERIES", "ID", "FIRST SEEN", "LAST SEEN", "STATE", "ENTRY"]]
    for entry in found:
        state: str = "lesson" if entry.kind == "lesson" and not entry.ended else entry.status
        state += f" {entry.ended:%Y-%m-%d}" if entry.ended else ""
        about = line(", ".join(entry.sources) or entry.detail, 160)
        text = line(entry.text, 300) + (f" ({about})" if about else "")
        dates = f"{entry.first_seen:%Y-%m-%d}", f"{entry.last_seen:%Y-%m-%d}"
        table.append([entry.series, entry.id, *dates, state, text])
    yield from columns([row[not named :] for row in table])


def schedule(
    name: Name = None,
    stop: Annotated[bool, Option("--stop", help="Start no more runs of SERIES.")] = False,
    home: HomePath = None,
    as_json: AsJson = False,
) -> None:
    """List the schedules, or stop one."""
    from oncourse.agent.series import Series
    from oncourse.runtime.home import Home
    from oncourse.runtime.scheduled_runs import schedules

    place = Home(home)
    series = None if name is None else Series(place, name)
    if stop:
        if not series:
            raise InputError("Name the series to stop. `oncourse schedule` lists them.")
        stopped = series.unschedule()
        if as_json:
            return say_json({"series": series.name, "stopped": stopped})
        again = "Its memory is kept. Run its goal again to start the schedule anew."
        return say(
            f"Stopped {series.name}. {again}" if stopped else f"{series.name} has no schedule."
        )
    found = [each for each in schedules(place) if not series or each.series == series.name]
    if as_json:
        return say_json(found)
    if not found:
        return say(f"{series.name} has no schedule." if series else "There are no schedules.")
    table = [["SERIES", "SCHEDULE", "NEXT", "REPEATS RUN"], *map(_row, found)]
    return say_lines([*columns(table), "Runs start only while `oncourse serve` is running."])


def _row(each: "Schedule") -> list[str]:
    from oncourse.records.recurrence import Recurrence

    due = f"{each.next.astimezone(Recurrence.parse(each.schedule).zone):%Y-%m-%d %H:%M %Z}"
    return [
        each.series,
        each.schedule,
        due,
        f"{each.run}, once it ends" if each.waits_for else each.run,
    ]
