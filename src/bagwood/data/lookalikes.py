"""Text that looks like numbers, dates or times, in forms that may be beyond reading."""

import re
from collections import Counter
from collections.abc import Sequence

# A category of fewer levels loses little by having no order, and may well be codes.
MANY_VALUES = 25
_FEW_STRAYS, _STRAY_SHARE, _FEW_UNITS = 3, 0.1, 4

_SIGN = r"[-+−–(]?"
_BEFORE = r"([<>≤≥~≈=*'\"]{1,2}|(ca|approx)\.?)?\s?"
_AFTER = r"\s?([*†‡#+?!'\"]{1,3}|[(\[][^()]{1,16}[)\]]|(±|\+/-).{1,12})?"  # flags and footnotes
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
_YEAR = r"(19|20)\d\d"
_PART = (
    r"([qhst][1-4]|[1-4](st|nd|rd|th)?\.? ?(q|h|qtr|quarter|half)|spring|summer|fall|autumn|winter"
    r"|(w|wk|kw|cw|week|m|month|p|qtr|quarter)\W?\d\d?"
    # Months, as western Europe writes them. The endings keep out words such as "Marketing".
    r"|(janv?|ene|genn?|f[eé][bv]r?|m[aä][rijy]|ma[ag]|mei|a[pbv]r|jun|ju[il]l?|giu|lug|a[uog][gûo]"
    r"|se[pt]t?|o[ckut]t|nov|d[eéi][cz])"
    r"([nlszt]|[zçh]?o|[iye]|i?le?|ch|let|rt|gio|gno|lio|u?st(o|us)?|uar[iy]?|[ia]er|a?io"
    r"|ro|braio|e?r?ei?ro|i?emb(er|r[eo])|[ou]b(er|r[eo]))?\.?( de)?)"
)
_PERIOD = (
    rf"(fy ?)?{_YEAR}([-/_ ]{{0,3}}{_PART}|[-/_][0-5]\d|[-/–]{_YEAR})|(0[1-9]|1[012])/\d\d"
    r"|19[5-9]\d[-/–][6-9]\d"
    rf"|({_PART}[-/_, ]{{0,3}}(fy ?)?|fy ?|[0-5]?\d/){_YEAR}|\d\d[- ]?(q[1-4]|w\d\d)"
    r"|(q[1-4] )?fy ?\d\d([-/]\d\d| ?q[1-4])?"
)
_DAY = (
    rf"{_PERIOD}|\d{{4}}([-/](0\d|1[012])|[- ]?q[1-4]|[-/._:]\d\d?[-/._:]\d\d?|[年년].+)"
    r"|\d\d?[-/._]\d\d?[-/._]\d{4}|\d\d?/\d\d?/\d\d|[0-3]\d[-.][0-3]\d[-.]\d\d"
    rf"|(\d+\w{{0,2}}\W{{0,2}})?{_MONTH}\W{{0,2}}(\d\d?(st|nd|rd|th)?(,? (\d\d)?\d\d)?|\d{{4}})"
    rf"|\d\d?[- ]{_MONTH}|{_YEAR}[01]\d[0-3]\d(t\d{{2,6}}z?|_\d{{4,6}}|-[0-2]\d([0-5]\d){{2}})"
    rf"|[0-3]?\d\.?[- ](de )?[^\W\d]{{3,12}}\.?[- ](de )?{_YEAR}"  # with a month in any language
)
_UNTIL = r"( ?[/–] ?| - | to )\d{1,4}[-/.]\d\d?[-/.]\d{1,4}"
_CLOCK = r"\d{1,3}:[0-5]\d(:\d\d([.,]\d+)?)?( ?[a-z.]{1,4})?( ?[-+]\d\d:?\d\d)?"
_WEEKDAY = r"(mon|tue|wed|thu|fri|sat|sun)\w*"
_LEAD = rf"({_WEEKDAY}|{_CLOCK}|week (of|ending|beginning|commencing)|w/[ce]|as (of|at))"
_DAY_OF_YEAR = re.compile(rf"{_YEAR}-\d{{3}}")
_SPAN = r"\d+ ?(d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?),? ?"
_LOOKS = {
    "dates": rf"({_LEAD},? )?({_DAY})({_UNTIL})?( \(?{_WEEKDAY}\)?)?"
    r"(,?[ T:_-](at )?\d\d?([-:.h]\d\d.*| ?[ap]m|h)?)?|\\?/date\(-?\d+([-+]\d{4})?\)\\?/",
    "numbers": (
        rf"(?!{_ADDRESS}){_BEFORE}{_SIGN}({_MONEY})?\s?{_SIGN}({_DIGITS})(?P<unit>{_UNIT})?\)?{_AFTER}"
        r"|(day|week|wk|month)\W?\d+|[\d.]+ out of \d+|\d+ [1-7]/[248]|\d' ?\d\d?(\"|'')"
    ),
    "times": rf"[-+]?(({_SPAN})?\+?{_CLOCK}|(PT?)?({_SPAN})+)",
}


def looks_like(texts: Sequence[str], least: int = MANY_VALUES) -> str | None:
    """Which of "numbers", "dates" and "times" nearly all of these many texts are, if any.

    A number may have any unit after it, if the texts share a few or most have none. A word
    before it makes a code.
    """
    needed = max(least, len(texts) - max(_FEW_STRAYS, _STRAY_SHARE * len(texts)))
    for kind, pattern in _LOOKS.items() if len(texts) >= needed else ():
        matches = map(re.compile(pattern, re.IGNORECASE).fullmatch, texts)
        units = Counter(match.groupdict().get("unit") for match in matches if match)
        counted = units.most_common(None if 2 * units[None] > len(texts) else _FEW_UNITS)
        if sum(count for _, count in counted) >= needed:
            return kind
    # Serial numbers such as 2021-036 look like days of a year, but seldom end where a year does.
    days = [int(text[5:]) for text in texts if _DAY_OF_YEAR.fullmatch(text)]
    return "dates" if len(days) >= max(needed, MANY_VALUES) and 335 < max(days) <= 366 else None
