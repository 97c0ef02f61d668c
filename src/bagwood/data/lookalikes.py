"""Text that looks like numbers, dates or times, in forms that `fit` does not read."""

import re
from collections import Counter
from collections.abc import Sequence

# A category of fewer levels loses little by having no order, and may well be codes.
MANY_VALUES = 25
_FEW_STRAYS, _STRAY_SHARE, _FEW_UNITS = 3, 0.1, 4

_SIGN = r"[-+−–<>≤≥~(]?"
_MONEY = (
    r"[a-z]{0,3}[$¢-¥₠-₿]|rs\.?|kr\.?"
    r"|usd|eur|gbp|jpy|cny|rmb|inr|chf|cad|aud|nzd|brl|mxn|sek|nok|dkk|pln|rub|zar|krw|sgd|hkd"
)
_DIGITS = (
    r"\d{1,3}([,']\d{2,3})+(\.\d+)?|\d{1,3}(\.\d{3})+(,\d+)?|\d{1,3}(\s\d{3})+([.,]\d+)?"
    r"|(\d*[.,])?\d+(e[-+]?\d+)?"
)
_ADDRESS = r"\+?(\d{3}|\d+[. ]\d{3})([. ]\d{3}){2,}$"  # of a telephone or a computer
_UNIT = r"(?-i:(?![A-F]$))\s?(?![-._\d])[\w%°/$¢-¥₠-₿]{1,12}\.?(?-i:\s[a-z]+)?"  # 12A is a seat
_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|(nov|dec)(ember)?)\.?"
)
_DAY = (
    r"\d{4}([-/](0\d|1[012])|[- ]?q[1-4]|[-/.]\d\d?[-/.]\d\d?|年.+)|(0?\d|1[012])/\d{4}"
    r"|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|[0-3]\d[-.][0-3]\d[-.]\d\d"
    rf"|(\d+\w{{0,2}}\W{{0,2}})?{_MONTH}\W{{0,2}}(\d\d?(st|nd|rd|th)?(,? \d{{4}})?|\d{{4}})"
)
_CLOCK = r"\d{1,3}:[0-5]\d(:\d\d([.,]\d+)?)?( ?[a-z.]{1,4})?( ?[-+]\d\d:?\d\d)?"
_SPAN = r"\d+ ?(d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?),? ?"
_LOOKS = {
    "dates": rf"((mon|tue|wed|thu|fri|sat|sun)\w*,? )?({_DAY})(,?[ T:](at )?\d\d?:\d\d.*)?",
    "numbers": rf"(?!{_ADDRESS}){_SIGN}({_MONEY})?\s?{_SIGN}({_DIGITS})(?P<unit>{_UNIT})?\)?",
    "times": rf"[-+]?(({_SPAN})?\+?{_CLOCK}|(PT?)?({_SPAN})+)",
}


def looks_like(texts: Sequence[str]) -> str | None:
    """Which of "numbers", "dates" and "times" nearly all of these many texts are, if any.

    A number may have any unit after it, if the texts share a few. A word before it makes a code.
    """
    needed = max(MANY_VALUES, len(texts) - max(_FEW_STRAYS, _STRAY_SHARE * len(texts)))
    for kind, pattern in _LOOKS.items() if len(texts) >= needed else ():
        matches = map(re.compile(pattern, re.IGNORECASE).fullmatch, texts)
        units = Counter(match.groupdict().get("unit") for match in matches if match)
        if sum(count for _, count in units.most_common(_FEW_UNITS)) >= needed:
            return kind
    return None
