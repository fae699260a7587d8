"""Where a JSON value ends, judged by its quotes and brackets alone."""

import re

STRING = rb'"(?:[^"\\\n]++|\\.)*+"'

_TO_BRACKET = re.compile(rb'(?:[^"{}\[\]]++|%s)*+' % STRING).match
_TO_QUOTE = re.compile(rb'(?:[^"\\\n]++|\\.)*+').match
_QUOTE, _BACKSLASH, _NEWLINE = b'"\\\n'


class Brackets:
    """Follows one list or object from its first byte, over any number of calls."""

    def __init__(self, max_depth: float = float("inf")) -> None:
        self.closed = False
        self.torn = False
        """A line ended inside a string, or the nesting passed `max_depth`."""
        self._max_depth = max_depth
        self._depth = 0
        self._in_string = False

    def follow(self, data: bytes | bytearray, position: int, stop: int) -> int:
        """Go on until the value closes or tears, or to `stop`. Returns where to resume."""
        self.torn = False
        while position < stop:
            found = (_TO_QUOTE if self._in_string else _TO_BRACKET)(data, position, stop)
            assert found
            position = found.end()
            if position == stop:
                break
            byte = data[position]
            if byte == _BACKSLASH and position + 1 == stop:
                break
            position += 1
            if byte == _QUOTE:
                self._in_string = not self._in_string
            elif byte != _BACKSLASH:
                self.torn = byte == _NEWLINE
                if not self.torn:
                    self._depth += 1 if byte in b"{[" else -1
                    self.closed, self.torn = self._depth == 0, self._depth > self._max_depth
                if self.closed or self.torn:
                    break
        return position
