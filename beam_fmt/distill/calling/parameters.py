"""Declares the parameters that the model stages share. They have EasyDistill's names."""

from collections.abc import Mapping
from typing import Any, TypeVar

from beam_fmt.core.options import Options, field_key, option
from beam_fmt.core.problems import UsageError, nearest
from beam_fmt.distill.inlining import ImageParameters
from beam_fmt.distill.stage import Amount, Count, Positive


class CallParameters(Options):
    """Holds the settings of one kind of call."""

    model_id: str | None = option(default=None, help="This stage's model, in place of --model.")
    temperature: Amount | None = option(default=None, help="How freely the model samples.")
    max_tokens: Positive | None = option(default=None, help="The longest reply, with reasoning.")
    retry_attempts: Count = option(default=3, help="How often to try again after a passing fault.")
    retry_backoff_base: Amount = option(default=1.0, help="The first wait, which then doubles.")
    retry_max_wait: Amount = option(
        default=30.0, help="The longest wait in seconds, unless the server asks for more."
    )


class TemplateParameters(Options):
    """Holds the user's prompt, which replaces the bundled one."""

    prompt_template: str | None = option(default=None, help="Your own prompt.")
    prompt_template_file: str | None = option(
        default=None, metavar="FILE", help="Your own prompt, from a file."
    )


class ModelParameters(CallParameters, ImageParameters):
    """Holds the parameters that every model stage takes."""

    max_workers: Positive | None = option(
        default=None, help="The most requests at once, unless --concurrency is given."
    )
    raise_on_error: bool = option(default=False, help="Stop the run if a call fails.")
    show_progress: bool = option(default=True, help="Has no effect: see --quiet.")


class PromptParameters(TemplateParameters, ModelParameters):
    """Holds the parameters of a stage with one prompt."""

    system_prompt: str | None = option(default=None, help="The system prompt to send.")


S = TypeVar("S", bound=CallParameters)


def call_parameters(
    stage: CallParameters, name: str, group: type[S], defaults: Mapping[str, Any]
) -> S:
    """Returns the settings under `name`, for one of the several kinds of call that a stage makes.

    What they leave out is taken from the stage's own settings, and then from `defaults`.
    """
    own, known = getattr(stage, name) or {}, group.declared()
    for key in own:
        if field_key(key) not in known:
            raise UsageError(f"{name} has no parameter {key!r}. {nearest(key, known)}")
    shared = CallParameters.pick(stage.values()).values()
    layers = (defaults, shared, own)
    return group.pick({k: v for layer in layers for k, v in layer.items() if v is not None})
