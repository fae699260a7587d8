"""Makes training rows of judged agent trajectories."""

from typing import Any

from beam_fmt.core import jsontext
from beam_fmt.core.batch import Batch
from beam_fmt.core.jsontext import Row
from beam_fmt.core.options import option
from beam_fmt.distill.faults import BestNotFound, NoPair, PartLeftOut, UnusableRow
from beam_fmt.distill.replies import LengthParameters
from beam_fmt.distill.stage import Builder, Stage
from beam_fmt.distill.stages.export import Exporter, ExportParameters
from beam_fmt.distill.stages.pairs import PairParameters
from beam_fmt.distill.values import as_content, flattened, wrong_kind
from beam_fmt.formats.shapes.shape import shown
from beam_fmt.formats.shapes.value_types import MESSAGES, OBJECTS
from beam_fmt.formats.shapes.vocabulary import TEACHER_SOURCE

_TASK_KEYS = ("task", "fuzzy_task", "restriction", "workflow")
_SEARCH_ROLLOUT_KEYS = ("solution_id", "predicted_answer", "is_correct", "turns")
_SEARCH_TASK_KEYS = (
    *("question", "answer", "hops", "seed_id", "seed_question", "difficulty_report", "final_eval"),
)
_READ = ("trajectories", "best_solution_id")


def _rollouts(stage: Stage[Any], row: Row, key: str = "trajectories") -> list[Row]:
    rollouts = stage.needed_list(row, key)
    if not OBJECTS.holds(rollouts):
        raise wrong_kind(key, OBJECTS.words, rollouts)
    return rollouts


def _named(rollouts: list[Row], solution_id: Any) -> Row | None:
    return next((each for each in rollouts if each.get("solution_id") == solution_id), None)


def _messages(rollout: Row) -> list[Row]:
    messages = rollout.get("trajectory") or []
    if not OBJECTS.holds(messages):
        raise wrong_kind("trajectory", "a list of messages", messages)
    return messages


def _usable(listed: list[Row], limits: LengthParameters) -> list[Row]:
    messages = [
        message
        for message in listed
        if message.get("role") and (message.get("content") is not None or message.get("tool_calls"))
    ]
    if not messages:
        raise UnusableRow("the trajectory has no messages")
    if not MESSAGES.holds(messages):
        raise UnusableRow(f"the trajectory must be {MESSAGES.words}")
    if limits.min_length or limits.max_length is not None:
        length = sum(len(flattened(message.get("content") or "")) for message in messages)
        limits.check_length(length, "the trajectory")
    return messages


class SftParameters(LengthParameters):
    use_rubrics: bool = option(
        default=True, help="If false, a task with no best_solution_id gives its first trajectory."
    )


class BuildAgentSft(Builder[SftParameters]):
    """Make a conversation of each task's best trajectory.

    The length limits apply to all of its messages together.
    """

    name = "build-agent-sft"
    takes = ("agent-rubrics",)
    parameters = SftParameters
    used = ("id", *_READ, *_TASK_KEYS)

    def build(self, batch: Batch, row: Row) -> Row:
        rollouts, best_id = _rollouts(self, row), row.get("best_solution_id")
        if not best_id and self.given.use_rubrics:
            raise self.lacks(row, "best_solution_id", advice=". Or set use_rubrics=false")
        best = _named(rollouts, best_id) if best_id else None
        rollout = best or rollouts[0]
        listed = _messages(rollout)
        messages = _usable(listed, self.given)
        if best_id and not best:
            batch.warn(BestNotFound(f"{shown(best_id)} names no trajectory"))
        if len(messages) < len(listed):
            batch.warn(PartLeftOut("a message has no role or no content. Fill it in"))
        metadata = {
            "task_id": row.get("id"),
            "solution_id": rollout.get("solution_id"),
            "task_finished": rollout.get("task_finished"),
            "source": TEACHER_SOURCE,
            "model": "agent_distill",
            **{key: row[key] for key in _TASK_KEYS if row.get(key)},
        }
        return {"messages": messages, "metadata": metadata}


class BuildSearchSft(Stage[LengthParameters]):
    """Make a conversation of each selected trajectory of a search agent.

    It reads selected_trajectories, or else trajectories. The length limits apply to all of a
    trajectory's messages together.
    """

    name = "build-search-sft"
    takes = ("rows with `trajectories`",)
    parameters = LengthParameters
    multiplies = True

    def __call__(self, batch: Batch) -> Batch:
        return batch.flat_map(self._rollouts).map(self._conversation)

    def _rollouts(self, row: Row) -> list[tuple[Row, Row]]:
        key = "selected_trajectories" if row.get("selected_trajectories") else "trajectories"
        return [(row, rollout) for rollout in _rollouts(self, row, key)]

    def _conversation(self, pair: tuple[Row, Row]) -> Row:
        row, rollout = pair
        listed = [{**each, "role": each.get("role") or "user"} for each in _messages(rollout)]
        metadata = {
            "task_id": row.get("id"),
            **{key: rollout.get(key) for key in _SEARCH_ROLLOUT_KEYS},
            **{key: row.get(key) for key in _SEARCH_TASK_KEYS},
        }
        return {"messages": _usable(listed, self.given), "metadata": metadata}


class DpoParameters(ExportParameters, PairParameters):
    pass


class BuildAgentDpo(Exporter[DpoParameters]):
    """Pair each task's best trajectory with the last of its others.

    Each side is a whole trajectory as JSON text, which `beam-fmt convert` reads as turns. The best
    scores 1 and the others 0. Only the best is ever chosen, so a task gives one pair at most.
    """

    name = "build-agent-dpo"
    takes = ("agent-rubrics",)
    parameters = DpoParameters
    used = ("fuzzy_task", *_READ)

    def build(self, batch: Batch, row: Row) -> Row:
        rollouts = _rollouts(self, row)
        best_id, task = self.needed(row, "best_solution_id"), self.needed(row, "fuzzy_task")
        if not (best := _named(rollouts, best_id)):
            raise UnusableRow(f"`best_solution_id` {shown(best_id)} names no trajectory")
        if not (chosen := _messages(best)):
            raise UnusableRow("the best trajectory has no messages")
        others = (_messages(each) for each in rollouts[::-1] if each.get("solution_id") != best_id)
        if not (rejected := next(filter(None, others), None)):
            raise NoPair("there is no other trajectory")
        if rejected == chosen:
            raise NoPair("the best and the last trajectory are the same")
        if self.given.min_margin > 1:
            raise NoPair("the margin is 1, under min_margin")
        prompt, sides = as_content(task, "fuzzy_task"), map(jsontext.to_text, (chosen, rejected))
        return self.exported(batch, self.given.system_prompt, prompt, *sides)
