"""Finds where a JSON value ends, from its quotes and brackets alone."""

import re

STRING = rb'"(?:[^"\\\n]++|\\.)*+"'

_TO_BRACKET = re.compile(rb'(?:[^"{}\[\]]++|%s)*+' % STRING)
_TO_QUOTE = re.compile(rb'(?:[^"\\\n]++|\\.)*+')
_QUOTE, _BACKSLASH, _NEWLINE = b'"\\\n'
_STRIDE = 4096


def match_end(pattern: re.Pattern[bytes], data: bytes | bytearray, *span: int) -> int:
    """Gives the end of a match, for patterns that always match, if only the empty string."""
    found = pattern.match(data, *span)
    assert found
    return found.end()


def _string_end(data: bytes | bytearray, position: int, stop: int) -> int:
    """Finds where a string ends. `find` passes megabytes of base64 far faster than a pattern."""
    plain = stop
    for byte in (_QUOTE, _BACKSLASH, _NEWLINE):
        if (found := data.find(byte, position, plain)) >= 0:
            plain = found
    return match_end(_TO_QUOTE, data, plain, stop)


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
        """Goes on until the value closes or tears, or to `stop`. Returns where to resume."""
        self.torn = False
        while position < stop:
            if self._in_string:
                position = _string_end(data, position, stop)
            else:
                # A string that outlasts the stride is left to `_string_end`, which is quicker.
                stride = min(stop, position + _STRIDE)
                position = match_end(_TO_BRACKET, data, position, stride)
                if position == stride:
                    continue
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
