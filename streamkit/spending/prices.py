"""Prices and context sizes: the user's, the server's, or those of genai-prices. Unknown is never zero."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from streamkit.events import Usage
from streamkit.jsontext import as_dict
from streamkit.providers import Provider
from streamkit.spending.ledger import Entry


@dataclass(frozen=True, slots=True, kw_only=True)
class Price:
    """Dollars for a million tokens."""

    input: float
    """For the prompt."""
    output: float
    """For the answer, with its reasoning."""
    cached: float | None = None
    """By default as `input`."""

    def __post_init__(self) -> None:
        if not all(value >= 0 for value in (self.input, self.output, self.cached or 0)):
            raise ValueError("A price cannot be below zero.")


@dataclass(frozen=True, slots=True)
class Tariff:
    provider: Provider
    model: str
    price: Price | None

    def dollars(self, read: int, written: int = 0, cached: int = 0, cache_written: int = 0) -> float | None:
        if price := self.price:
            for_cached = price.input if price.cached is None else price.cached
            return ((read - cached) * price.input + cached * for_cached + written * price.output) / 1e6
        listed = self._listed(
            input_tokens=read, output_tokens=written, cache_read_tokens=cached, cache_write_tokens=cache_written
        )
        return float(listed.total_price) if listed else None

    @property
    def context_size(self) -> int | None:
        return listed.model.context_window if (listed := self._listed()) else None

    def entry(self, usage: Usage, seconds: float, error: str | None, *, estimated: bool = False) -> Entry:
        extra, read, written = usage.extra, usage.prompt_tokens, usage.completion_tokens
        details = as_dict(extra.get("prompt_tokens_details"))
        cached = min(_count(details.get("cached_tokens") or extra.get("prompt_cache_hit_tokens")), read)
        cache_written = min(_count(details.get("cache_write_tokens")), read - cached)
        thinking = as_dict(extra.get("completion_tokens_details")) or extra  # SGLang has the count at the top
        reasoning = _count(thinking.get("reasoning_tokens"))
        if self.provider.usage_omits_reasoning and (left_out := usage.total_tokens - read - written) > 0:
            written, reasoning = written + left_out, reasoning or left_out
        ticks = extra.get("cost_in_usd_ticks")  # xAI's own bill, in units of 1e-10 dollars
        if isinstance(ticks, int) and not self.price:
            dollars: float | None = ticks / 1e10
        else:
            dollars = self.dollars(read, written, cached, cache_written) if read + written else 0
        return Entry(
            time=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            model=f"{self.provider.name}:{self.model}",
            input_tokens=read,
            cached_tokens=cached,
            output_tokens=written,
            reasoning_tokens=reasoning,
            estimated=estimated,
            dollars=dollars,
            seconds=round(seconds, 3),
            error=error,
        )

    def _listed(self, **counts: int) -> Any:
        if self.provider.priced_as:
            with suppress(ImportError, LookupError):
                import genai_prices

                # Vertex names the publisher too, and the table does not.
                model = self.model.removeprefix("google/")
                return genai_prices.calc_price(genai_prices.Usage(**counts), model, provider_id=self.provider.priced_as)
        return None


def _count(value: object) -> int:
    return max(value, 0) if isinstance(value, int) else 0
