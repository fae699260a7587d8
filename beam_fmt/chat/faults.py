"""Defines the problems of a call that gave nothing that a row can use."""

from beam_fmt.core.problems import Problem


class CutOffReply(Problem):
    """The model reached its token limit before it ended its reply.

    Fix: raise `max_tokens`. The limit also covers a model's reasoning.
    """


class FilteredReply(Problem):
    """The server's content filter blocked the prompt or the reply.

    Fix: reword the prompt, or leave the row out.
    """


class RefusedReply(Problem):
    """The model declined to answer, and the server marked its reply as a refusal.

    Fix: reword the prompt, or leave the row out.
    """


class EmptyReply(Problem):
    """The model's reply has no text, or only reasoning.

    Fix: reword the prompt, or use another model.
    """


class UnreadableReply(Problem):
    """The reply lacks the tags, the label or the JSON that the stage asks for.

    Fix: use a stronger model, or a `prompt_template` that asks for what the message names.
    """


class PromptTooLong(Problem):
    """The prompt does not fit in the model's context.

    Fix: shorten the row, or lower `max_tokens`, which some servers count as part of the prompt.
    """


class CallFailed(Problem):
    """The server gave no reply for this row, even after the retries.

    Fix: run the same command again with --overwrite. Only the calls that failed are made again.
    """
