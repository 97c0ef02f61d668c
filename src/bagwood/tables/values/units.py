"""What stands before and after the digits of a number: a sign, a currency, a unit."""

import re
from functools import lru_cache

_SYMBOL = "[$¢-¥֏؋৲৳૱௹฿៛₠-⃀]"
_CURRENCY = re.compile(
    rf"[A-Z]{{0,3}} ?{_SYMBOL}(?: ?[A-Z]{{2,3}})?|(?i:kr|rs|fr|zł|kč|руб|грн|lei)\.?|Rp\.?|RM|Ft"
    "|S/\\.?|[元円원]|USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|NZD|HKD|SGD|TWD|KRW|INR|IDR|MYR|THB|PHP"
    "|VND|PKR|SEK|NOK|DKK|PLN|CZK|HUF|RON|RUB|UAH|TRY|BRL|MXN|ARS|CLP|COP|ZAR|NGN|KES|EGP|AED|SAR"
)
# A few words with no digit, but for a power as in m2. "2nd" and "3 pm" are not amounts.
_UNIT = re.compile(
    rf"(?!(?i:st|nd|rd|th|[ap]\.?m\.?)$)(?:[^\W\d_]|{_SYMBOL}|[°‰/\"'′])"
    rf"(?:[^\W\d_]|{_SYMBOL}|[°/.·′ ]){{0,15}}(?:(?<=[mstn])[23])?"
)
# Any unit is read. These are surely units, where the A of seat 12A is not.
_COMMON = re.compile(
    r"(?i)[mk]?g|lbs?|oz|t|[mck]?m[23]?|mi|ft|in|[mcd]?l|[kmgt]i?b|[km]?wh?|°[cf]|m?s|h|hrs?|km/h"
    r"|mph|sq\.? ?(ft|m)\.?|(sec|second|min|minute|hour|day|week|month|year|mile|acre|ton)s?"
    r"|[kmb]|bn|mio\.?|mrd\.?|million|billion|la(c|kh)s?|cr|crores?|[千万萬亿億만억]+[元円원]?"
    r"|千?克|公?斤|吨|[千厘毫]?米|公里"
)


def is_currency(unit: str) -> bool:
    return bool(_CURRENCY.fullmatch(unit))


def is_symbol(unit: str) -> bool:
    return bool(re.fullmatch(_SYMBOL, unit))


def is_common(unit: str) -> bool:
    return bool(_COMMON.fullmatch(unit) or _has_currency(unit))


def _has_currency(unit: str) -> bool:
    return bool(re.search(_SYMBOL, unit)) or any(map(is_currency, re.split("[ /]", unit)))


@lru_cache(maxsize=4096)
def read_affixes(before: str, after: str) -> tuple[int, str] | None:
    """What to divide the digits by, and their unit. None if the cell is not an amount."""
    signs = re.findall("[-+]", before)
    if "(" in before and ")" in after:  # as accountants write a negative
        signs.append("-")
        before, after = before.replace("(", "", 1), after.replace(")", "", 1)
    if re.sub(f"{_SYMBOL}| ", "", after) == "-":
        signs.append("-")
        after = after.replace("-", "")
    before, after = re.sub("[-+]", "", before).strip(), after.strip()
    divisor = -1 if signs == ["-"] else 1
    if after == "%":
        divisor, after = 100 * divisor, ""
    if len(signs) > 1 or (before and not is_currency(before)):
        return None
    if after and not _UNIT.fullmatch(after):
        return None
    return divisor, f"{before} {_usual_spelling(after)}".strip()


def _usual_spelling(unit: str) -> str:
    """One spelling for "Year" and "years". Case is kept where it tells milli from mega."""
    if _has_currency(unit) or (len(unit) <= 3 and unit.startswith(("m", "M"))):
        return unit
    unit = unit.lower().removesuffix(".")
    return unit.removesuffix("s") if len(unit) > 2 and unit.isalpha() else unit
