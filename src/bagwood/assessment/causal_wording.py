"""A causal forest's findings in sentences, for the report, the terminal and a notebook."""

import math
from dataclasses import dataclass

from .predictor import Facts

LEVEL = 0.05  # of every test behind a claim
NO_EVALUATION = (
    "No row shows its own effect, so new rows cannot score a causal forest. To check its findings, "
    "fit another to those rows. What its own rows say is given by bagwood inspect, or by assess."
)


@dataclass(frozen=True)
class Wording:
    facts: Facts
    assumption = (
        "This assumes that the treatment was given at random, or that the columns hold everything "
        "that influenced both it and the outcome, and that it changed none of those columns."
    )

    @property
    def treatment(self) -> str:
        name = self.facts["labels"].get("treatment", "treatment")
        if not self.facts["treatments"]:
            return f"One more unit of {name}"
        untreated, treated = self.facts["treatments"]
        return f"Having {name} “{treated}” in place of “{untreated}”"

    @property
    def outcome(self) -> str:
        name, outcomes = self.facts["target"], self.facts["outcomes"]
        return f"the chance that {name} is “{outcomes[1]}”" if outcomes else str(name)

    @property
    def unit(self) -> str:
        return " percentage points" if self.facts["outcomes"] else ""

    @property
    def average(self) -> Facts | None:
        """Of all the rows, or else of those with overlap."""
        found: Facts | None = self.facts["average_effect"] or self.facts["overlap_effect"]
        return found

    @property
    def rows(self) -> str:
        return "rows" if self.facts["average_effect"] else "rows with overlap"

    def figure(self, effect: Facts, key: str = "estimate", sign: str = "+", rows: float = 0) -> str:
        """Rounded by the width of its interval. With `rows`, the total for so many."""
        scale = rows or (100 if self.facts["outcomes"] else 1)
        value, width = scale * effect[key], scale * (effect["upper"] - effect["lower"])
        width = max(width, abs(value) / 1e4)
        places = -math.floor(math.log10(width / 3)) if 0 < width < math.inf else 0
        if not -12 < places < 9:
            return f"{value:{sign}z.3g}"
        return f"{round(value, places):{sign}z,.{max(places, 0)}f}"

    def interval(self, effect: Facts, sign: str = "+") -> str:
        return " to ".join(self.figure(effect, end, sign) for end in ("lower", "upper"))

    def size(self) -> list[str]:
        """Here and below, the first sentence is the answer."""
        said, effect = [], self.average
        if effect is None:
            return [
                "No effect can be estimated.",
                "The columns all but decide the treatment, so hardly any rows are alike and yet "
                "were treated differently. Drop any column that records the treatment or follows "
                "from it. If there is none, it takes a trial to learn the effect.",
            ]
        if not self.facts["average_effect"]:
            share = self.facts["overlap_share"]
            said += [
                "No average effect can be given for all the rows.",
                f"{1 - share:.0%} of them lack overlap: hardly any row like them was treated "
                f"differently. What follows is for the other {share:.0%} alone.",
            ]
        span = f"{self.interval(effect)}{self.unit} (95% interval)"
        if effect["p_value"] >= LEVEL:
            return [
                *said,
                f"{self.treatment} has no clear effect on {self.outcome}, on average.",
                f"That is no proof of none: the data fits any change from {span}.",
            ]
        verb = "raises" if effect["estimate"] > 0 else "lowers"
        amount = self.figure(effect)[1:] + self.unit
        headline = f"{self.treatment} {verb} {self.outcome} by {amount}, on average."
        return [*said, headline, f"The data fits any change from {span}."]

    def differences(self) -> list[str]:
        if not self.facts["differs"]:
            return [
                "The effect does not clearly differ between rows.",
                "The differences that the model predicts could be chance, so there is no reason "
                "here to treat some rows before others.",
            ]
        said = ["The effect differs between rows, by more than chance explains."]
        if not self.facts["differences"]:
            return [*said, "No single column clearly tells for whom."]
        first = self.facts["differences"][0]
        ordered = sorted(first["segments"], key=lambda part: part["estimate"])
        low, high = ordered[0], ordered[-1]
        return [
            *said,
            f"It is {self.figure(high)}{self.unit} where {first['column']} is {high['label']}, "
            f"and {self.figure(low)} where it is {low['label']}.",
        ]

    def gain(self, direction: str) -> str:
        """Of treating the largest share at the top whose effect is clear."""
        *tops, everyone = self.facts["top_rows"][direction]
        top = [x for x in tops if x["lower"] > 0][-1]
        start = f"Treating only the top {top['share']:.0%} of the {self.rows}"
        said = f"{start} {direction} {self.outcome} by {self.figure(top, sign='')}{self.unit} each."
        if everyone["lower"] <= 0:
            return f"{said} Treating all of them does not clearly do so."
        part = top["share"] * top["estimate"] / everyone["estimate"]
        amount = "about all" if 0.95 < part < 1.1 else f"about {round(20 * part) / 20:.0%}"
        return f"{said} That is {amount} of what treating all of them does."

    def summary(self) -> list[tuple[str, str]]:
        lines = [("How large", " ".join(self.size()))]
        if self.average:
            lines.append(("For whom", " ".join(self.differences())))
            lines += [("Top rows", self.gain(direction)) for direction in self.facts["top_rows"]]
            lines.append(("Assumption", self.assumption))
        return lines
