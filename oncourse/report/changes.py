"""The part that leads a series' report: what is new, changed or gone since the last run."""

from collections.abc import Iterator, Sequence
from functools import partial

from oncourse.records.memory import LISTED, Memory, Review, Sighting
from oncourse.report.citations import Citations
from oncourse.report.labels import Labels
from oncourse.text.bounded import count, line, paragraphs
from oncourse.text.markdown import inline

_FILES_NAMED = 5


def changes(review: Review, citations: Citations, say: Labels, complete: bool) -> str:
    """The section, in Markdown."""
    heading = f"## {say('What changed')}"
    if not review.since:
        kept = count(len(review.sightings), "finding")
        first = say("This is the first run of the series {name}.", name=review.series)
        return paragraphs(heading, f"{first} {say(f'The next will be compared with its {kept}.')}")

    def told(each: Sighting) -> str:
        return f"- {_said(each.entry)} {citations.marks([each.finding], each.entry.text)}"

    unknown = [each for each in review.sightings if not each.same]
    new = [each for each in unknown if each.fresh and not each.replaces]
    changed = [each for each in unknown if each.replaces]
    overlooked = [each for each in unknown if not (each.fresh or each.replaces)]
    # Only so many old entries were held to this goal, and no other may be shown.
    replaced = [old.id for each in changed for old in each.replaces]
    fit = {*replaced[:LISTED], *(old.id for old in review.gone[:LISTED])} - set(review.unfit)
    gone = [old for old in review.gone if old.id not in review.unfit]
    numbers = {"new": len(new), "changed": len(changed), "gone": len(gone)}
    tally = ", ".join(say(f"{number:,} {what}") for what, number in numbers.items() if number)
    since = say("since the last run, on {date}.", date=f"{review.since:%Y-%m-%d}")
    lead = f"**{tally or say('No change')}** {since}"
    if not complete:
        lead += " " + say("This run is incomplete, so it may have missed something.")
    part = partial(_part, say)
    return paragraphs(
        heading,
        " ".join([lead, *_rest(review, say)]),
        part("New", [told(each) for each in new[:LISTED]], len(new)),
        part("Changed", [told(e) + _before(e, fit, say) for e in changed[:LISTED]], len(changed)),
        part("Gone", [f"- {_old(old, say)}" for old in gone if old.id in fit], len(gone)),
        part(
            "Found for the first time, in text that had not changed",
            [told(each) for each in overlooked[:LISTED]],
            len(overlooked),
        ),
    )


def _rest(review: Review, say: Labels) -> Iterator[str]:
    if standing := review.standing:
        yield say(f"{count(standing, 'earlier finding')} still stand{'s' * (standing == 1)}.")
    if unchecked := review.unchecked:
        yield say(f"This run did not check the sources of {count(unchecked, 'earlier finding')}.")
    for what, uris in review.sources.items():
        more = f" {say(f'and {len(uris) - _FILES_NAMED:,} more')}" if uris[_FILES_NAMED:] else ""
        yield f"{say(f'Files {what}:')} {', '.join(map(inline, uris[:_FILES_NAMED]))}{more}."


def _part(say: Labels, title: str, lines: Sequence[str], total: int) -> str:
    if not total:
        return ""
    if total > len(lines):
        more = say(f"And {total - len(lines):,} more, listed by")
        lines = [*lines, f"- {more} `oncourse memory`."]
    return "\n".join([f"### {say(title)}\n", *lines])


def _before(each: Sighting, fit: set[str], say: Labels) -> str:
    shown = (old for old in each.replaces if old.id in fit)
    return "".join(f"  \n  {say('Before:')} {_old(old, say)}" for old in shown)


def _old(entry: Memory, say: Labels) -> str:
    where = inline(line(", ".join(entry.sources), 200))
    return f"{_said(entry)} ({where}, {say('first seen')} {entry.first_seen:%Y-%m-%d})"


def _said(entry: Memory) -> str:
    return inline(line(entry.text, 600))
