"""The conditions of a release gate, such as `worst_fpr<=0.3`."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from trainers.errors import InputError, nearest
from trainers.metrics.names import METRICS

ROUNDING = 1e-12  # so that a gap of 0.4 - 0.1 is at most 0.3

_FORM = re.compile(r"([^\s<>=≤≥]+)\s*(>=|<=|≥|≤)\s*(-?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]{1,3})?)\s*(%?)", re.I)


class Requirement(NamedTuple):
    text: str  # as it was given
    metric: str
    at_least: bool
    bound: float

    def checked(self, figures: Mapping[str, Any]) -> dict[str, Any]:
        """Whether the point estimate meets it. An undefined figure meets nothing."""
        value = figures["metrics"][self.metric]
        holds = value is not None and (value - self.bound if self.at_least else self.bound - value) >= -ROUNDING
        return {"text": self.text, "holds": bool(holds), "metric": self.metric, "bound": self.bound, "value": value}


def parse_requirement(text: str) -> Requirement:
    said = f"--require {text[:80]!r}"
    if not (match := _FORM.fullmatch(text.strip())):
        unquoted = " The quotes keep a shell from reading > and < as redirections." * (text.strip() in METRICS)
        raise InputError(f"{said}: write 'METRIC>=VALUE' or 'METRIC<=VALUE', as in 'worst_fpr<=0.3'.{unquoted}")
    name, sign, number, percent = match.groups()
    if (metric := name.lower().replace("-", "_")) not in METRICS:
        raise InputError(f"{said}: there is no metric {name[:60]!r}. {nearest(name, METRICS)}")
    if not 0 <= (bound := Decimal(number) / (100 if percent else 1)) <= 1:
        advice = f" For {number}%, write {bound / 100} or {number}%." if not percent and 1 < bound <= 100 else ""
        raise InputError(f"{said}: every metric is a fraction from 0 to 1.{advice}")
    return Requirement(text, metric, sign in (">=", "≥"), float(bound))
