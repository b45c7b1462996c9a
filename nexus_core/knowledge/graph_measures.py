"""Measures of an undirected graph, in time that grows with its size and no faster."""

import random
from collections import deque
from collections.abc import Mapping, Sequence

Neighbours = Mapping[str, Sequence[str]]

EXACT_UP_TO = 200
_SOURCES = 48
_ROUNDS = 30


def components(graph: Neighbours) -> list[list[str]]:
    seen: set[str] = set()
    found = []
    for start in graph:
        if start not in seen:
            seen.add(start)
            members = [start]
            for node in members:
                new = [other for other in graph[node] if other not in seen]
                seen.update(new)
                members += new
            found.append(members)
    return found


def betweenness(graph: Neighbours) -> dict[str, float]:
    """How many shortest paths pass through each node (Brandes). A large component is estimated from a fixed sample."""
    scores = dict.fromkeys(graph, 0.0)
    for members in components(graph):
        sources = members if len(members) <= EXACT_UP_TO else random.Random(0).sample(members, _SOURCES)
        scale = len(members) / len(sources) / 2
        for source in sources:
            for node, share in _dependencies(graph, source).items():
                scores[node] += share * scale
    return scores


def _dependencies(graph: Neighbours, source: str) -> dict[str, float]:
    distance, routes, queue = {source: 0}, {source: 1}, deque([source])
    while queue:
        node = queue.popleft()
        for other in graph[node]:
            if other not in distance:
                distance[other], routes[other] = distance[node] + 1, 0
                queue.append(other)
            if distance[other] == distance[node] + 1:
                routes[other] += routes[node]
    shares = dict.fromkeys(distance, 0.0)
    for node in reversed(distance):
        for other in graph[node]:
            if distance[other] == distance[node] - 1:
                shares[other] += routes[other] / routes[node] * (1 + shares[node])
    return shares | {source: 0.0}


def eigenvector(graph: Neighbours) -> dict[str, float]:
    """How well linked each node's neighbours are, with the best at 1. Each keeps its own score, or a tree would never
    settle."""
    scores = dict.fromkeys(graph, 1.0)
    for _ in range(_ROUNDS):
        scores = {node: scores[node] + sum(map(scores.__getitem__, others)) for node, others in graph.items()}
        top = max(scores.values(), default=1.0)
        scores = {node: score / top for node, score in scores.items()}
    return scores
