"""Seeded English and Chinese text, with the texture of model answers.

What costs a JSON parser time is kept at the rates of real instruction data: sentences of about 100
bytes, four in ten ending in a line break, one in twenty with quotes, and one English sentence in
forty with a character beyond ASCII.
"""

import functools
import json
import random
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

import msgspec

MARK = "~"
"""One sentence of each language has this. The rows that hold it are the sample that is compared."""

_SENTENCES = 6000
_TAPE = 200_000
_LONGEST_PASSAGE = 400


@dataclass(frozen=True)
class Language:
    words: dict[str, str]
    """For each kind of slot, its fillers, separated by bars."""
    patterns: dict[str, float]
    """With their weights."""
    space: str
    marked: str


ENGLISH = Language(
    words={
        "who": "the team|a careful reader|every student|the city council|a new customer|the author"
        "|our neighbour|an engineer|the committee|a small business|the gardener|each traveller"
        "|the night shift|a good teacher|the museum|your doctor|the orchestra|a local farmer",
        "does": "reviews|measures|explains|rebuilds|compares|protects|questions|simplifies|records"
        "|estimates|translates|collects|ignores|improves|describes|schedules|tests|shares|sorts",
        "how": "carefully|quickly|by hand|once a week|in plain words|without help|step by step"
        "|at little cost|with some doubt|from memory|in the open|ahead of time|twice|at random",
        "which": "renewable|ordinary|seasonal|fragile|unexpected|digital|ancient|reliable|shared"
        "|missing|local|expensive|quiet|detailed|temporary|public|crowded|final|simple|hidden",
        "what": "budget|recipe|algorithm|harvest|contract|melody|database|river|schedule|argument"
        "|vaccine|bridge|portfolio|poem|network|climate model|library|engine|survey|map|password"
        "|market|telescope|lesson|battery|forest|invoice|theory|workout|headline|sensor|journey",
        "when": "before the winter begins|after a long delay|while prices are low|if time allows"
        "|when the results disagree|as soon as the data arrives|until the pattern is clear"
        "|because demand keeps growing|although nobody asked|unless the weather turns",
        "odd": "it’s|that’s|they’re|café owners say it is|at 20°C it is|“almost” always it is",
    },
    patterns={
        "{who} {does} the {which} {what} {how}, and then {does} the {what} that {who} {does} "
        "{when}.": 22,
        "{when}, {who} {does} a {which} {what} and {does} the {which} {what} {how}.": 20,
        "the {what} is {which} {when}, so {who} {does} it {how}, while {who} {does} the {which} "
        "{what}, the {what} and the {what} {how}.": 16,
        "{who} {does} the {which} {what} {how}.": 10,
        "why is the {what} so {which}?": 6,
        "{which} {what}: {who} {does} about {number} of them {how}, or {number} {when}.": 11,
        "{what} and {what}\n\n{number}.": 6,
        '{who} calls this "the {which} {what}", and {does} it {how} {when}.': 5,
        "{odd} a {which} {what}, which {who} {does} {how} {when}.": 3,
        "keep the {what} < {number} {when}!": 0.3,
    },
    space=" ",
    marked=f"The whole job takes {MARK}5 minutes 🙂.",
)

CHINESE = Language(
    words={
        "who": "研究人员|这家公司|每位学生|市政部门|新来的顾客|作者|我们的邻居|工程师|评审小组"
        "|小型企业|园丁|旅行者|值班护士|好老师|博物馆|医生|乐团|当地农民",
        "does": "检查|测量|解释|重建|比较|保护|质疑|简化|记录|估算|翻译|收集|忽略|改进|描述|安排"
        "|测试|分享|整理",
        "how": "仔细地|迅速地|亲手|每周一次|用简单的话|独立地|一步一步地|以很低的成本|凭记忆"
        "|公开地|提前|反复|随机地",
        "which": "可再生的|普通的|季节性的|脆弱的|意外的|数字化的|古老的|可靠的|共享的|缺失的"
        "|本地的|昂贵的|安静的|详细的|临时的|拥挤的|最终的|隐藏的",
        "what": "预算|食谱|算法|收成|合同|旋律|数据库|河流|日程|论点|疫苗|桥梁|投资组合|诗歌|网络"
        "|气候模型|图书馆|发动机|问卷|地图|密码|市场|望远镜|课程|电池|森林|发票|理论|传感器",
        "when": "在冬天到来之前|经过长时间的等待|趁价格较低时|如果时间允许|当结果不一致时"
        "|一旦拿到数据|由于需求不断增长|尽管没有人要求|除非天气变化",
        "odd": "Python|machine learning|HTTP API|SQL|Wi-Fi|open source",
    },
    patterns={
        "{when}，{who}{how}{does}{which}{what}，然后{does}{what}和{what}。": 27,
        "{what}往往是{which}，所以{who}会{how}{does}它，而{who}则{does}{which}{what}、{what}"
        "以及{what}。": 18,
        "{who}{how}{does}了{which}{what}。": 15,
        "为什么{what}总是{which}？": 6,
        "{number}. {which}{what}：{when}，{who}大约{does}了 {number} 个{what}。": 16,
        "{who}把它称为“{which}{what}”，并且{how}{does}它。": 5,
        '{when}，{who}用 "{odd}" 来{does}{what}。': 3,
        "借助 {odd} 和 {odd}，{who}可以{how}{does}{which}{what}！": 10,
    },
    space="",
    marked=f"整个过程需要 {MARK}5 分钟🙂。",
)


def sentences(language: Language, rng: random.Random) -> list[str]:
    words = {kind: fillers.split("|") for kind, fillers in language.words.items()}
    words["number"] = [str(number) for number in range(1, 100)]
    patterns = rng.choices(list(language.patterns), list(language.patterns.values()), k=_SENTENCES)
    filled = (re.sub(r"{(\w+)}", lambda slot: rng.choice(words[slot[1]]), p) for p in patterns)
    return [language.marked, *(sentence[0].upper() + sentence[1:] for sentence in filled)]


class Tape:
    """A long run of sentences, already escaped for JSON, so that a passage costs one slice."""

    def __init__(self, language: Language, seed: int, escaped: bool) -> None:
        def encode(text: str) -> bytes:
            return json.dumps(text, ensure_ascii=escaped)[1:-1].encode()

        rng = random.Random(seed)
        drawn = rng.choices([encode(text) for text in sentences(language, rng)], k=_TAPE)
        gaps = rng.choices([*map(encode, (language.space, "\n\n", "\n"))], [62, 32, 6], k=_TAPE)
        pieces = [piece for pair in zip(drawn, gaps, strict=True) for piece in pair]
        edges = [0, *accumulate(map(len, pieces))]
        self.text, self.starts, self.ends = b"".join(pieces), edges[::2], edges[1::2]


class Writer:
    """Draws passages of one language."""

    def __init__(self, tape: Tape, chance: Callable[[], float]) -> None:
        self._tape = tape
        self.chance = chance

    def number(self, low: int, high: int) -> int:
        return low + int(self.chance() * (high - low + 1))

    def passage(self, fewest: int, most: int) -> bytes:
        """Some sentences, as the inside of a JSON string."""
        tape, count = self._tape, self.number(fewest, most)
        first = 1 + int(self.chance() * (_TAPE - _LONGEST_PASSAGE))
        return tape.text[tape.starts[first] : tape.ends[first + count - 1]]

    def text(self, fewest: int, most: int) -> msgspec.Raw:
        return string(self.passage(fewest, most))


def string(inside: bytes) -> msgspec.Raw:
    return msgspec.Raw(b'"%b"' % inside)


@functools.lru_cache(maxsize=1)
def tapes(seed: int, escaped: bool) -> tuple[Tape, ...]:
    """To choose from evenly: a third of the rows are in Chinese."""
    english = Tape(ENGLISH, seed, escaped)
    return english, english, Tape(CHINESE, seed, escaped)
