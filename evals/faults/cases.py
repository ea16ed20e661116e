"""What Hypothesis draws: a program for the run, and the faults that it meets."""

from dataclasses import dataclass

from hypothesis import strategies as st

EFFECTS = ("post", "order", "publish", "append")
WAITS = ("ask", "result", "watch", "poll")
# Each has this part, which no escaping changes.
SECRET_PART = "MadeUp77body"
SECRETS = [
    f"made-up-{SECRET_PART}",
    f"/Starts7With9Slash{SECRET_PART}",
    f'Tr0ub4dor"{SECRET_PART}',
    f"Tr0ub4dor\\{SECRET_PART}",
    f"FirstLine11\n{SECRET_PART}\nThirdLine33",
    f"pässwörd{SECRET_PART}",
]

TOOL_FAULTS = ("tool 429", "tool error", "timeout")
MODEL_FAULTS = ("model overloaded", "model cut off", "model key refused")
KILLS = ("kill in a call", "kill after a write")
LIVE_EVENTS = ("live pause", "live goal edit", "live note", "live source change", "live clock jump")


@dataclass(frozen=True)
class Action:
    """A wait, or a tool call that takes the `inner` actions.

    `post` is an effect, `order` one with an idempotency key, `publish` one that needs approval,
    and `append` a repeatable one. `wrap` is a plain tool, and `dead` one whose service is down.
    `note` is a further argument: nothing, the secret, or one that changes with each fault.
    """

    kind: str
    note: str = ""
    inner: tuple["Action", ...] = ()


@dataclass(frozen=True)
class Job:
    """A subgoal. If its executor `insists`, it makes a call that failed once more."""

    actions: tuple[Action, ...]
    executor: str
    insists: bool
    parallel: bool
    after: bool
    each: bool


@dataclass(frozen=True)
class Program:
    jobs: tuple[Job, ...]
    model_roles: str
    concurrency: int
    max_attempts: int
    agent_budget: str | None
    goal_budget: str | None
    secret: str

    def has(self, *, kind: str = "", note: str = "") -> bool:
        actions = [action for job in self.jobs for action in job.actions]
        for action in actions:
            actions += action.inner
        return any(each.kind == kind if kind else each.note == note for each in actions)


@dataclass
class Fault:
    """It lets `skips` of its chances pass, and then takes the next ones, `times` in a row."""

    kind: str
    skips: int
    times: int = 1


def _action(kind: str, note: str, inner: list[Action] | None = None) -> Action:
    # A repeatable effect may be repeated with other arguments: that is what the flag is for.
    return Action(kind, "" if (kind, note) == ("append", "varies") else note, tuple(inner or ()))


def _calls(inner: st.SearchStrategy[Action]) -> st.SearchStrategy[Action]:
    kinds = st.sampled_from(["wrap", "wrap", "wrap", "order", "post"])
    return st.builds(_action, kinds, _notes, st.lists(inner, min_size=1, max_size=2))


_notes = st.sampled_from(["", "", "secret", "varies"])
_effects = st.builds(_action, st.sampled_from(EFFECTS), _notes)
_leaves = _effects | st.builds(Action, st.sampled_from([*WAITS, "watch", "dead"]))
_actions = st.one_of(_leaves, _calls(_effects), _calls(_leaves | _calls(_effects)))
_seldom = st.sampled_from([False, False, False, True])
_jobs = st.builds(
    Job,
    actions=st.lists(_actions, min_size=1, max_size=2).map(tuple),
    executor=st.sampled_from(["sync", "async", "async", "model"]),
    insists=st.booleans(),
    parallel=st.booleans(),
    after=_seldom,
    each=st.sampled_from([False] * 9 + [True]),
)
programs = st.builds(
    Program,
    jobs=st.sampled_from([1, 1, 1, 2, 2, 2, 2, 3]).flatmap(lambda n: st.tuples(*[_jobs] * n)),
    model_roles=st.sampled_from(["none"] * 8 + ["judge", "all"]),
    concurrency=st.sampled_from([3, 1]),
    max_attempts=st.sampled_from([2, 1]),
    agent_budget=st.sampled_from([None, "2 calls", "30 calls"]),
    goal_budget=st.sampled_from([None, "100 calls, 8h", "1h", "30000 tokens, $5"]),
    secret=st.sampled_from(SECRETS),
)


def _faults(kinds: tuple[str, ...], skips: int, times: int = 1) -> st.SearchStrategy[Fault]:
    counts = st.sampled_from(range(skips)), st.sampled_from(range(1, times + 1))
    return st.builds(Fault, st.sampled_from(kinds), *counts)


_fault = st.one_of(
    _faults(("tool 429",), skips=4, times=4),
    _faults(("tool error", "tool error", "timeout"), skips=4),
    _faults(MODEL_FAULTS, skips=3, times=4),
    _faults(("kill in a call",), skips=5),
    _faults(("kill after a write",), skips=50),
    _faults(LIVE_EVENTS, skips=3),
)
faults = st.sampled_from([0, 1, 1, 2, 3]).flatmap(lambda n: st.tuples(*[_fault] * n))
