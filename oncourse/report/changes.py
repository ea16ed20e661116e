"""The part that leads a series' report: what is new, changed or gone since the last run."""

from collections.abc import Iterator, Sequence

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
        first = f"This is the first run of the series {inline(review.series)}."
        return paragraphs(heading, f"{first} The next will be compared with its {kept}.")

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
    tally = ", ".join(f"{number:,} {what}" for what, number in numbers.items() if number)
    lead = (
        f"**{say(tally or 'No change')}** {say(f'since the last run, on {review.since:%Y-%m-%d}.')}"
    )
    if not complete:
        lead += " " + say("This run is incomplete, so it may have missed something.")
    return paragraphs(
        heading,
        " ".join([lead, *_rest(review, say)]),
        _part(say("New"), [told(each) for each in new[:LISTED]], len(new)),
        _part(say("Changed"), [told(e) + _before(e, fit) for e in changed[:LISTED]], len(changed)),
        _part(say("Gone"), [f"- {_old(old)}" for old in gone if old.id in fit], len(gone)),
        _part(
            say("Found for the first time, in text that had not changed"),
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
        more = f" and {len(uris) - _FILES_NAMED:,} more" if len(uris) > _FILES_NAMED else ""
        yield f"Files {what}: {', '.join(map(inline, uris[:_FILES_NAMED]))}{more}."


def _part(title: str, lines: Sequence[str], total: int) -> str:
    more = [f"- And {total - len(lines):,} more, which `oncourse memory` lists."]
    return "\n".join([f"### {title}\n", *lines, *more * (total > len(lines))]) if total else ""


def _before(each: Sighting, fit: set[str]) -> str:
    return "".join(f"  \n  Before: {_old(old)}" for old in each.replaces if old.id in fit)


def _old(entry: Memory) -> str:
    where = inline(line(", ".join(entry.sources), 200))
    return f"{_said(entry)} ({where}, first seen {entry.first_seen:%Y-%m-%d})"


def _said(entry: Memory) -> str:
    return inline(line(entry.text, 600))
