"""Defines the problems that keep a row out of a stage's output, and the stages' warnings."""

from beam_fmt.core.problems import Problem


class InvalidShape(Problem):
    """An EasyDistill row lacks a key of its shape, or has a value of the wrong type or range.

    Fix: correct the key that the message names. If the rows are of another shape, name it with
    --shape NAME; if they are not EasyDistill's, use --shape none.
    """


class WrongShape(Problem):
    """The row is not of a shape that the stage takes.

    Fix: run the stage that comes before this one, or name your keys with the stage's parameters.
    """


class UnusableRow(Problem):
    """A value that the stage needs is blank, or of the wrong kind.

    Fix: correct the key that the message names.
    """


class BelowThreshold(Problem):
    """A score of the row is under its threshold, or outside the bins.

    Fix: none is needed. To keep such rows, change `min_scores`, `min_correctness` or `cd_bins`.
    """

    outcome = "filtered"


class NotScored(Problem):
    """The row lacks a score that the stage selects by.

    Fix: have the row judged again. With `require_all_metrics: false`, a missing score passes its
    threshold.
    """

    outcome = "filtered"


class OverQuota(Problem):
    """The row is valid, but others took the places in its category, bin or scene, or at the top.

    Fix: none is needed. To keep more, raise `keep_top_k`, `keep_top_ratio`, `samples_per_bin` or
    the category's weight.
    """

    outcome = "filtered"


class UnlistedCategory(Problem):
    """The row's category is not in `target_distribution`.

    Fix: give the category a weight. Names are compared exactly, letter case included.
    """

    outcome = "filtered"


class OutsideLength(Problem):
    """A text is shorter or longer than the stage's limits.

    Fix: none is needed. To keep such rows, change the limit that the message names.
    """

    outcome = "filtered"


class NoPair(Problem):
    """No two of the row's candidates make a preference pair.

    Fix: none is needed. Generate more candidates, or lower `min_margin`.
    """

    outcome = "filtered"


class SolutionChanged(Problem):
    """The rewritten response no longer holds the original's solution.

    Fix: rewrite the response again, or turn `verify_solution_tags` off.
    """

    outcome = "filtered"


class TiedPair(Problem):
    """A pair's two answers have the same score, so it teaches no real preference.

    Fix: set `min_margin` above 0 to leave such pairs out.
    """

    outcome = "warning"


class PairWithoutPrompt(Problem):
    """A pair was made of a row that has nothing under `instruction_key`. No export will take it.

    Fix: set `instruction_key` in this stage and in export-dpo, usually to `problem`.
    """

    outcome = "warning"


class NoReferenceAnswer(Problem):
    """The row has no reference answer, so every candidate is scored as wrong.

    Fix: add the answer, or name its key with `answer_key`.
    """

    outcome = "warning"


class BestNotFound(Problem):
    """`best_solution_id` names none of the row's trajectories, so the first was taken.

    Fix: correct the id, or have the task judged again.
    """

    outcome = "warning"


class PartLeftOut(Problem):
    """The stage has no room for a part of the row, such as a second pair of tags in one text.

    Fix: none is needed if that part does not matter. Otherwise, do as the message says.
    """

    outcome = "warning"


class UnscoredMetric(Problem):
    """The judge gave no clear score in range for a metric, so that score is null.

    Fix: use a stronger judge, or raise `max_tokens` if the message says that a reply was cut off.
    """

    outcome = "warning"


class CandidateLeftOut(Problem):
    """One of a row's candidates could not be generated or judged, so the row goes on without it.

    Fix: none is needed. The message has the code of what went wrong.
    """

    outcome = "warning"


class StepSkipped(Problem):
    """A call that a stage can do without has failed, such as one round of an expansion.

    Fix: none is needed. The message has the code of what went wrong.
    """

    outcome = "warning"


class UnfinishedRollout(Problem):
    """An agent reached a limit before it gave its answer. `task_finished` names the limit.

    Fix: raise `max_steps` or `max_tool_calls`.
    """

    outcome = "warning"


class DiscardedTask(Problem):
    """The judge found that a task's rollouts do not fit its workflow.

    Fix: none is needed.
    """

    outcome = "filtered"
