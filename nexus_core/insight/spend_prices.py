"""What tokens cost: the dated table in `prices.toml`, under the user's own file of that name."""

import os
import re
from collections.abc import Mapping
from datetime import date
from typing import Any

from nexus_core.adapters import toml_text
from nexus_core.errors import Invalid
from nexus_core.insight.spend_scan import COUNTS
from nexus_core.store.fields import shown

FILE = "prices.toml"
FREE = ("lmstudio:", "ollama:")
"""How the names of models start that run on the user's own hardware."""

_LONG = ("long_above", "long_input", "long_output")
_VERSION = re.compile(r"(-\d+)+$")
_EXAMPLE = 'Under [models], write "my-model" = { input = 3, output = 15, cache_read = 0.3, cache_write = 3.75 }.'


class Prices:
    def __init__(self, home: str) -> None:
        self.as_of, self._models = _load(os.path.join(os.path.dirname(__file__), FILE))
        self.user_file = os.path.join(home, FILE)
        if os.path.exists(self.user_file):
            self._models |= _load(self.user_file)[1]
        rates = [rate for periods in self._models.values() for rate in periods]
        self.thresholds = {int(rate["long_above"]) for rate in rates if "long_above" in rate}

    def cost(self, row: Mapping[str, Any]) -> float | None:
        """Dollars for a row of `spend_days`, or None if its model, or a kind of token that it used, has no price."""
        if row["model"].startswith(FREE):
            return 0.0
        tokens = {name: row[name] for name in COUNTS}
        tokens["cache_write"] -= tokens["cache_write_1h"]
        rate = next((rate for rate in self._periods(row["model"]) if rate["from"] <= row["day"]), {})
        if any(number and name not in rate for name, number in tokens.items()):
            return None
        output = tokens.pop("output") * rate.get("output", 0)
        prompt = sum(number * rate.get(name, 0) for name, number in tokens.items())
        if row["above"] and row["above"] >= rate.get("long_above", float("inf")):
            prompt, output = prompt * rate.get("long_input", 1), output * rate.get("long_output", 1)
        return (prompt + output) / 1e6

    def family(self, model: str) -> list[str]:
        """The priced models whose names differ from this one only in the version at their end."""
        return [name for name in self._models if _VERSION.sub("", name) == _VERSION.sub("", model.lower())]

    def _periods(self, model: str) -> list[dict[str, Any]]:
        """A dated snapshot costs what its model does. Any other likeness of names would be a guess."""
        name = model.lower()
        return self._models.get(name) or self._models.get(re.sub(r"[-@]20\d\d-?\d\d-?\d\d$", "", name), [])


def _load(path: str) -> tuple[str, dict[str, list[dict[str, Any]]]]:
    """The table's date, and each model's rates, latest first."""
    try:
        table = {name.lower(): value for name, value in toml_text.read(path).items()}
    except (OSError, ValueError) as error:
        raise Invalid(f"{path} cannot be read: {error}.", "Correct it, and save it as UTF-8.") from error
    models = table.get("models", {})
    if table.keys() - {"as_of", "models"} or not isinstance(models, dict):
        raise Invalid(f"{path} may hold only as_of and a [models] table.", _EXAMPLE)
    return str(table.get("as_of", "")), {
        model.strip().lower(): sorted(
            (_rate(f"{path}: {shown(model)}", rate) for rate in (rates if isinstance(rates, list) else [rates])),
            key=lambda rate: rate["from"],
            reverse=True,
        )
        for model, rates in models.items()
    }


def _rate(where: str, given: Any) -> dict[str, Any]:
    if not isinstance(given, dict):
        raise Invalid(f"{where} must be a table of prices.", _EXAMPLE)
    rate = {name.lower().replace("-", "_"): value for name, value in given.items()}
    try:
        start = date.fromisoformat(str(rate.pop("from"))[:10]).isoformat() if "from" in rate else ""
    except ValueError:
        raise Invalid(f"{where} has a from that is not a date.", "Write it as 2026-03-14.") from None
    for name, value in rate.items():
        if name not in COUNTS + _LONG:
            advice = f"Use from, {', '.join(COUNTS + _LONG)}. Put quotes around a model's name if it has a dot."
            raise Invalid(f"{where} has an unknown key, {shown(name)}.", advice)
        if type(value) not in (int, float) or not 0 <= value <= 10**9:
            raise Invalid(f"{where} cannot have {name} = {shown(value)}.", "Use a number, 0 or more, without quotes.")
    return rate | {"from": start}
