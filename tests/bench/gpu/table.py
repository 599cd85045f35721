"""The GPU comparison as one Markdown table, with its targets."""

from collections.abc import Callable, Sequence
from statistics import geometric_mean

from gpu.card import Acceptance
from gpu.cases import CASES
from gpu.measure import CUDA, Comparison
from harness.model import WEFT, Result
from harness.report import Column, format_grid, format_mean, format_number, speed_up, step_milliseconds

TITLES = {WEFT: "weft", CUDA: "CUDA", "jax": "JAX", "warp": "Warp"}
Target = tuple[str, Callable[[float], bool]]
# Of weft's speed as a share of a peer's.
MEAN_TARGETS: dict[str, Target] = {CUDA: ("at least 0.8", lambda x: x >= 0.8), "jax": ("over 1", lambda x: x > 1.0)}
LOWEST_TARGETS: dict[str, Target] = {CUDA: ("at least 0.5", lambda x: x >= 0.5)}


def markdown(comparison: Comparison, acceptance: Acceptance | None, results: Sequence[Result]) -> str:
    card = comparison.card
    if card.is_software:
        heading = f"NO GPU: {card.name} is a software adapter. These times say nothing about a GPU's."
    elif comparison.is_small:
        heading = f"{card.name}, at tiny sizes. These times say nothing about its speed."
    else:
        heading = f"{card.name}."
    legend = "Milliseconds a step, and then weft's speed as a share of each peer's."
    notes = "\n".join(f"- {note}" for note in _notes(comparison, acceptance, results))
    return f"{heading} {legend}\n\n{_table(comparison, results)}\n\n{notes}"


def _table(comparison: Comparison, results: Sequence[Result]) -> str:
    times = {engine: [step_milliseconds(result, engine) for result in results] for engine in TITLES}
    shares = {peer: [speed_up(result, [peer]) for result in results] for peer in TITLES if peer != WEFT}
    rows = []
    for k, result in enumerate(results):
        cells = ["FAILED" if engine in result.failed else format_number(times[engine][k]) for engine in times]
        rows.append([result.workload, *cells, *(format_number(column[k]) for column in shares.values())])

    def add_row(title: str, cell: Callable[[str, Column], str]) -> None:
        rows.append([title, *[""] * len(times), *(cell(peer, column) for peer, column in shares.items())])

    def against(target: Target | None, column: Column, summary: Callable[[Column], float]) -> str:
        if target is None:
            return ""
        wanted, is_met = target
        if comparison.is_small or len(column) < len(CASES) or None in column:
            return f"{wanted}: not judged"
        return f"{wanted}: {'met' if is_met(summary(column)) else 'MISSED'}"

    add_row("geometric mean", lambda _, column: format_mean(column))
    add_row("its target", lambda peer, column: against(MEAN_TARGETS.get(peer), column, geometric_mean))
    add_row("lowest", lambda _, column: format_number(min(filter(None, column), default=None)))
    add_row("its target", lambda peer, column: against(LOWEST_TARGETS.get(peer), column, min))
    return format_grid(["workload", *TITLES.values(), *(f"share of {TITLES[peer]}" for peer in shares)], rows)


def _notes(comparison: Comparison, acceptance: Acceptance | None, results: Sequence[Result]) -> list[str]:
    notes = [f"weft: {comparison.card.description}."]
    for peer in comparison.peers:
        backends = [result.timings[peer].backend for result in results if peer in result.timings]
        notes += [f"{TITLES[peer]}: {backend}." for backend in backends[:1]]
    if acceptance is None:
        notes.append("The acceptance scenes were not run.")
    else:
        notes.append(f"Acceptance scenes: {acceptance.passed} passed, {len(acceptance.failures)} failed.")
        notes += [f"Skipped {name}: the adapter lacks what it needs." for name in acceptance.skipped]
        notes += [f"FAILED acceptance: {failure}" for failure in acceptance.failures]
    skips: dict[tuple[str, str], list[str]] = {}
    for result in results:
        for engine, reason in result.skipped.items():
            skips.setdefault((TITLES.get(engine, engine), reason), []).append(result.workload)
    notes += [f"Skipped {title} on {', '.join(names)}: {reason}." for (title, reason), names in skips.items()]
    for result in results:
        for engine, error in result.failed.items():
            notes.append(f"FAILED {TITLES.get(engine, engine)} on {result.workload}: {error}")
    return notes
