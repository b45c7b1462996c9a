"""Qwen's built-in web search. It is a model call, so the budgets apply and `nexus spend` counts it."""

from typing import Literal

from nexus_core.agents import calls, models
from nexus_core.errors import Unavailable
from nexus_core.gateway.keys.usage import Call
from nexus_core.gateway.search import answers
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation

_INSTRUCTIONS = "Search the web and answer from what you find. Say so where the results do not settle the question."


def _text(result: Result) -> str:
    cost = "from the cache" if result["cached"] else calls.describe(result)
    return f"A model's answer, without source links ({cost}).\n{answers.LABEL}\n{result['answer'] or '(empty)'}"


@operation("web_search_dashscope", "read", "network", toolset="gateway", text=_text, atomic=False)
def web_search_dashscope(
    ctx: Context, *, query: str, model: str = "", search_strategy: Literal["turbo", "max", "agent"] | None = None
) -> Result:
    """Have Qwen search the web and answer in prose, without source links. Needs DASHSCOPE_API_KEY.

    Args:
        model: Default: NEXUS_SEARCH_MODEL, or qwen3-max.
        search_strategy: Some models and regions take only agent.
    """
    query = answers.wanted("query", query)
    if not models.key(ctx, "dashscope"):
        lack = models.with_extra("DASHSCOPE_API_KEY is not set.")
        raise Unavailable(lack, "Set the key, or use web_search, which needs none.")
    name = (model.strip() or ctx.settings.text("search_model").strip()).removeprefix("dashscope:")
    endpoint = models.resolve(ctx, f"dashscope:{name}")
    options = {"forced_search": True} | ({"search_strategy": search_strategy} if search_strategy else {})

    def fetch(call: Call) -> Result:
        extra = {"enable_search": True, "search_options": options}
        reply = calls.ask(ctx, query, instructions=_INSTRUCTIONS, model=endpoint, account="search", extra=extra)
        call.providers.add("dashscope")
        return {"query": query, "answer": reply.text, "partial": reply.truncated} | reply.figures()

    arguments = options | {"model": endpoint.model, "url": endpoint.url}
    result = answers.answer(ctx, "web_search_dashscope", query, arguments, fetch)
    return result | ({"requests": 0, "tokens": 0, "usage": {}, "cost_usd": 0} if result["cached"] else {})
