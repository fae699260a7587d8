"""Cleaning: bad answers, private values and broken calls. These are its options."""

from collections.abc import Collection

from beam_fmt.core.options import flag, option, parse_pairs, split_commas
from beam_fmt.core.problems import UsageError, nearest
from beam_fmt.core.step import Step
from beam_fmt.model.record import ASSISTANT, DEVELOPER, SYSTEM, TOOL, USER
from beam_fmt.quality.arguments import CheckArguments
from beam_fmt.quality.codes import FILTERS, PRIVATE, WITH_PHRASES
from beam_fmt.steps.feature import Context, Feature
from beam_fmt.tokens import TokenOptions

_ROLES = (SYSTEM, DEVELOPER, USER, ASSISTANT, TOOL)


class QualityOptions(Feature):
    """Cleaning."""

    filter: tuple[str, ...] = option(
        default=(),
        metavar="NAME,...",
        help=f"Send rows to filtered/ for: {', '.join(FILTERS)}; or all.",
    )
    redact: tuple[str, ...] = option(
        default=(),
        metavar="pii,secret",
        help="Keep the row, and replace each such value by a placeholder such as [EMAIL_1].",
    )
    language: tuple[str, ...] = option(
        default=(),
        metavar="CODE,...",
        help="Keep only rows in these languages, such as en,zh, and those too short to tell.",
    )
    drop_matching: tuple[str, ...] = option(
        default=(),
        metavar="[ROLE=]REGEX",
        help="Leave out rows in which a turn, or a turn of this role, matches.",
    )
    phrase: tuple[str, ...] = option(
        default=(), metavar="FILTER=TEXT", help="One more phrase for a filter to find, in any case."
    )
    pattern: tuple[str, ...] = option(
        default=(),
        metavar="FILTER=REGEX",
        help="One more pattern for a filter or --redact to find.",
    )

    def __post_init__(self) -> None:
        _refuse_others("filter", split_commas(self.filter), [*FILTERS, "all"])
        _refuse_others("redact", split_commas(self.redact), PRIVATE)
        for name in ("phrase", "pattern"):
            for item in getattr(self, name):
                ((owner, text),) = parse_pairs(name, [item]).items()
                _refuse_others(name, [owner], WITH_PHRASES)
                if not text:
                    raise UsageError(f"{flag(name)} {item} matches every row. Add the text.")

    def steps(self, context: Context) -> list[Step]:
        """Private values go early, so that no later message can quote one."""
        checks: list[Step] = [CheckArguments()] if context.is_last else []
        if self == QualityOptions():
            return checks
        from beam_fmt.quality.steps import ApplyFilters, DropBadArguments, Redact

        asked, redacted = split_commas(self.filter), split_commas(self.redact)
        names = tuple(name for name in FILTERS if name in asked or "all" in asked)
        names = tuple(name for name in names if name not in redacted)
        extras = self._extras([*names, *redacted], context)
        # Arguments are judged as they were written, since a placeholder may break a `pattern`.
        steps = checks
        if "bad-arguments" in names:
            steps, names = [DropBadArguments()], names[:-1]
        if redacted:
            steps.append(Redact(tuple(name for name in PRIVATE if name in redacted), extras))
        if names:
            steps.append(ApplyFilters(names, extras))
        return [*steps, *self._matching(), *self._languages()]

    def _extras(self, used: Collection[str], context: Context) -> tuple[tuple[str, str], ...]:
        """Gives the patterns that the user and the tokenizer add, each after its filter's name."""
        from beam_fmt.quality.patterns import compiled, literal
        from beam_fmt.quality.special_tokens import special_tokens

        phrases = (item.split("=", 1) for item in self.phrase)
        extras = [(name, f"(?i:{literal(text)})") for name, text in phrases]
        extras += [(name, text) for name, text in (item.split("=", 1) for item in self.pattern)]
        for name, pattern in extras:
            compiled(pattern)
            if name not in used:
                raise UsageError(f"A phrase or pattern is for {name}. Add --filter {name}.")
        if "control-tokens" in used and (model := TokenOptions.pick(context.values).tokenizer):
            extras += [("control-tokens", literal(token)) for token in special_tokens(model)]
        return tuple(extras)

    def _matching(self) -> list[Step]:
        from beam_fmt.quality.patterns import compiled
        from beam_fmt.quality.steps import DropMatching

        steps: list[Step] = []
        for given in self.drop_matching:
            role, equals, pattern = given.partition("=")
            if not (equals and role in (*_ROLES, "all")):
                role, pattern = "all", given
            if not pattern:
                raise UsageError("An empty --drop-matching matches every row. Give a pattern.")
            compiled(pattern)
            steps.append(DropMatching(None if role == "all" else role, pattern))
        return steps

    def _languages(self) -> list[Step]:
        from beam_fmt.quality.languages import KeepLanguages
        from beam_fmt.quality.patterns import data_file

        wanted = [code.lower().partition("-")[0] for code in split_commas(self.language)]
        _refuse_others("language", wanted, data_file("languages")["codes"].split())
        return [KeepLanguages(wanted)] if wanted else []


def _refuse_others(name: str, given: list[str], known: Collection[str]) -> None:
    for word in given:
        if word not in known:
            raise UsageError(f"{flag(name)} cannot name {word!r}. {nearest(word, known)}")
