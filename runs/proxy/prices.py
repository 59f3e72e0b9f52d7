"""What a call costs: at an admin's own prices, else at list prices."""

import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec

from results.errors import Refused
from results.records.calls import Usage
from runs.proxy.providers import split_model

FILE_NAME = "prices.toml"

# The upper bound keeps out `inf`, which TOML allows.
Rate = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class Price(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    """US dollars per million tokens. A cache rate that is left out is the input rate."""

    input: Rate
    output: Rate
    cache_read: Rate | None = None
    cache_write: Rate | None = None

    def cost(self, usage: Usage) -> float:
        cache_read = self.input if self.cache_read is None else self.cache_read
        cache_write = self.input if self.cache_write is None else self.cache_write
        cached = usage.cache_read * cache_read + usage.cache_write * cache_write
        return (usage.input * self.input + cached + usage.output * self.output) / 1e6


class Prices:
    def __init__(self, home: Path) -> None:
        self.path = home / FILE_NAME
        self._own = _read(self.path)

    def knows(self, model: str) -> bool:
        """`model` is named as `-m` names it."""
        return self.cost(Usage(input=1, output=1), "/".join(split_model(model))) is not None

    def cost(self, usage: Usage, *models: str, hour_cache_write: int = 0) -> float | None:
        """The cost as the first of `models` that has a price. Own prices come before list prices.

        Each is written PROVIDER/MODEL. `hour_cache_write` is the part of `usage.cache_write` that
        is kept for an hour.
        """
        for model in map(str.lower, models):
            if price := self._own.get(model) or self._own.get(model.partition("/")[2]):
                return price.cost(usage)
        costs = (_list_cost(usage, model, hour_cache_write) for model in models)
        return next((cost for cost in costs if cost is not None), None)


def _list_cost(usage: Usage, model: str, hour_cache_write: int) -> float | None:
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input + usage.cache_read + usage.cache_write,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        cache_write_1h_tokens=min(hour_cache_write, usage.cache_write),
        output_tokens=usage.output,
    )
    provider, _, model_id = model.partition("/")
    with suppress(LookupError):
        return float(genai_prices.calc_price(counts, model_id, provider_id=provider).total_price)
    # A gateway has no list of its own, so its models are priced as their makers price them.
    with suppress(LookupError):
        return float(genai_prices.calc_price(counts, model.rpartition("/")[2]).total_price)
    return None


def _read(path: Path) -> dict[str, Price]:
    example = 'a table such as ["acme/big-1"], with input and output in dollars per million tokens'
    next_step = f"give each model {example}"
    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise Refused(f"{path} cannot be read: {error}", next_step) from error
    prices: dict[str, Price] = {}
    for model, table in tables.items():
        try:
            price = msgspec.convert(table, Price)
        except msgspec.ValidationError as error:
            raise Refused(f"{path}: the price of {model!r} is wrong: {error}", next_step) from error
        if prices.setdefault(model.strip().lower(), price) is not price:
            raise Refused(f"{path} prices {model!r} twice.", "keep one of the two tables")
    return prices
