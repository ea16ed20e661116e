"""A run's lists by name. Each takes a ledger and a `Window`, with the store's lock held."""

from oncourse.web.article import cited, output, sources
from oncourse.web.claims import evidence, findings, rejected, rulings
from oncourse.web.event_list import events
from oncourse.web.follow_ups import answers
from oncourse.web.pause_list import pauses
from oncourse.web.plan_lists import attempts, checkpoints, goals, notes, subgoals
from oncourse.web.table_list import table

LISTS = {
    each.__name__: each
    for each in (
        *(subgoals, attempts, findings, rejected, events, checkpoints, goals),
        *(evidence, rulings, pauses, notes),
        *(sources, cited, output, table, answers),
    )
}
