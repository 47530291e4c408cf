"""The case for several computers."""

from functools import partial

from computers import DELAY_SECONDS, FAR, NAMES, other_computers
from harness import ALL_OFF, CLI, GIB, Bench, in_turn, show_target, show_times
from speed import speed_up
from speedups import DRAFT, MODEL


def over(names: list[str], budget: int) -> list[object]:
    """The flags for this computer and those others, each with that much RAM and no GPU."""
    budgets = [f"{prefix}0=0,{prefix}cpu={budget}" for prefix in ["", *(f"{name}/" for name in names)]]
    flags: list[object] = [word for name in names for word in ("--host", name)]
    return [*flags, *(["--host-program", CLI] if names else []), "--max-memory", ",".join(budgets)]


def hosts(bench: Bench) -> None:
    """SmolLM2-1.7B over three computers of 1.25 GiB, which are network namespaces of this one; needs root"""
    model, budget = (DRAFT, GIB // 4) if bench.simulates else (MODEL, 5 * GIB // 4)
    far = f"three, {DELAY_SECONDS * 1000:g} ms away"
    ways = {
        "one, with its disk": over([], budget),
        "one that holds it all": over([], 4 * budget),
        "three": over(list(NAMES), budget),
        "three, direct links": [*over(list(NAMES), budget), "--direct-links"],
        far: over([name + FAR for name in NAMES], budget),
    }
    bench.cli("calibrate", model)
    with other_computers(bench):
        contenders = {name: partial(bench.layerlane, model, 16, 48, *ALL_OFF, *flags) for name, flags in ways.items()}

        def with_prediction(name: str) -> dict[str, object]:
            run = contenders[name]()
            return run | {"predicted_per_token": run["predicted"]["seconds_per_token"]}

        results = in_turn(bench.rounds, {name: partial(with_prediction, name) for name in ways})
    show_times("SmolLM2-1.7B-Instruct, bf16, packing and drafts off, over computers of 1.25 GiB", results)
    for name in ("three", "three, direct links", far):
        each = results[name]
        print(f"  {name}: {each['network_share']:.1%} on the network, {each['predicted_per_token']:.4f} s predicted")
    tokens = [each["token_ids"] for each in results.values()]
    show_target("all give the same tokens", tokens.count(tokens[0]) == len(tokens), at_least=1)
    show_target(
        "per token, three against one with its disk", speed_up(results, "three", "one, with its disk"), at_least=2.5
    )
    show_target(
        "time per token, three against one that holds it",
        speed_up(results, "one that holds it all", "three"),
        at_most=1.25,
    )
    error = abs(results[far]["predicted_per_token"] / results[far]["seconds_per_token"] - 1)
    show_target("error of the prediction, with the delay", error, at_most=0.2)
