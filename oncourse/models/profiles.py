"""What a model is asked to do, given what it can do. A small one is given fewer choices."""

from dataclasses import dataclass

# A model that does not state its context is taken to be a small one.
UNKNOWN_WINDOW = 8_000
SMALL_WINDOW = 8_192
SMALL_PARAMETERS = 5_000_000_000
SMALL_PAGES = 2
PAGE_BYTES, SMALL_PAGE_BYTES = 12_000, 2_400
FEW_CASES, MANY_CASES = 12, 40
# The context that it takes for a reply to have room for one verdict.
_TOKENS_FOR_A_CASE = 800


@dataclass(frozen=True)
class Profile:
    """Each way in which a role treats one model differently from another.

    Attributes:
        window: Its context, in tokens.
        native_tools: It makes tool calls itself. If not, it acts through a JSON schema.
        copies_quotes: `finish` takes exact words too. Otherwise it cites only passages' numbers.
        flat_plans: As planner, it is asked only for a list of steps, since a small model fills
            every field that it is offered.
        joins_answers: As writer, it sums up the criteria's answers in one. A small model gives
            the first and drops the rest.
        cases: As judge, the most that it rules on in one call.
        exact_verdicts: As judge, its schema sets how many verdicts it gives, and has no reason for
            an acceptance. A small model skips cases, and is slow to explain the rest.
        optional_calls: It is asked to scope, outline, review, repair and translate.
        writes_markdown: As writer, it sees quotes and writes Markdown. A small model sees only
            claims, and lists sentences.
        spare_tools: As executor, it is offered tools and arguments that it could do without.
        page_bytes: The most that it is shown of a result at once. A small model picks well among
            a few passages, and badly among many.
        surveys: As executor, it is told how to research, and is shown a catalogue, header fields
            and sections. A small model reads too slowly for those.
        short_finish: `finish` takes only a few findings, unless it can write files, and notes
            only a few facts. A small model goes on listing until it is cut off.
        preload_item: Code opens its subgoal's document, since a small model garbles the name.
        restate_subgoal: Each result ends with the subgoal, since it answers what it read last.
            After a refused call it is told not to repeat it.
        most_pages: How often in an attempt it is offered `page`, or None for no limit. A small
            model pages on past the answer, to the document's end.
        finish_on_repeat: It must finish once it repeats a call and sees nothing new.
    """

    window: int
    native_tools: bool
    copies_quotes: bool
    flat_plans: bool
    joins_answers: bool
    cases: int
    exact_verdicts: bool
    optional_calls: bool
    writes_markdown: bool
    spare_tools: bool
    page_bytes: int
    surveys: bool
    short_finish: bool
    preload_item: bool
    restate_subgoal: bool
    most_pages: int | None
    finish_on_repeat: bool


def profile_for(window: int, native_tools: bool = True) -> Profile:
    """The profile of a model with this context. Only an executor's depends on `native_tools`."""
    small = window <= SMALL_WINDOW
    guided = small and not native_tools
    return Profile(
        window=window,
        native_tools=native_tools,
        copies_quotes=native_tools,
        flat_plans=small,
        joins_answers=not small,
        cases=min(max(window // _TOKENS_FOR_A_CASE, FEW_CASES), MANY_CASES),
        exact_verdicts=small,
        optional_calls=not small,
        writes_markdown=not small,
        spare_tools=not small,
        page_bytes=SMALL_PAGE_BYTES if guided else PAGE_BYTES,
        surveys=not small,
        short_finish=guided,
        preload_item=guided,
        restate_subgoal=guided,
        most_pages=SMALL_PAGES if guided else None,
        finish_on_repeat=guided,
    )
